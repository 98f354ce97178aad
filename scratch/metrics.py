"""Accuracy, and averages over a data set."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from .losses import Loss, targets
from .model import Model

Batches = Iterable[tuple[Tensor, Tensor]]
Step = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # X, y -> summed loss, number correct


def correct(O: Tensor, y: Tensor) -> Tensor:
    """How many rows of O (N, C) peak at their label. The count stays on the device."""
    labels = y.argmax(1) if y.is_floating_point() else y
    return (O.max(1).indices == labels).sum()


def accuracy(y_hat: Tensor, y: Tensor) -> float:
    """The book's accuracy: a count, from scores (N, C) or predicted classes (N,)."""
    y = y.to(y_hat.device)
    if y_hat.ndim == 1:
        return float((y_hat == y.view_as(y_hat)).sum())
    return float(correct(y_hat, targets(y_hat, y)))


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
        losses, _ = loss(O, y)
        return losses.sum(), correct(O, y)

    return average(score, batches)
