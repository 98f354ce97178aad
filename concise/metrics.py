"""Accuracy, and averages over a data set."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from .losses import Loss
from .model import Model

Batches = Iterable[tuple[Tensor, Tensor]]
Step = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # X, y -> summed loss, number correct


def correct(O: Tensor, y: Tensor) -> Tensor:
    """How many rows of O (N, C) peak at their label. The count stays on the device."""
    labels = y.argmax(1) if y.is_floating_point() else y
    return (O.argmax(1) == labels).sum()


def average(step: Step, batches: Batches) -> tuple[Tensor, Tensor]:
    """Mean loss and accuracy over examples, so that a short batch weighs less."""
    total, right, n = torch.tensor(0.0), torch.tensor(0), 0
    for X, y in batches:
        loss, count = step(X, y)
        total = total + loss
        right = right + count
        n += len(y)
    return total / n, right.to(total) / n


def evaluate(model: Model, loss: Loss, batches: Batches) -> tuple[Tensor, Tensor]:
    """Mean loss and accuracy, with no update."""

    def score(X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        O = model(X)
        y = y.to(O.device)
        return loss(O, y) * len(y), correct(O, y)

    with torch.no_grad():
        return average(score, batches)
