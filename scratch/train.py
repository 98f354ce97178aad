"""Minibatch stochastic gradient descent."""

from collections.abc import Iterable

import torch
from torch import Tensor

from .losses import Loss, cross_entropy_loss
from .metrics import Batches, average, correct
from .model import Model


def sgd(params: Iterable[Tensor], lr: float, batch_size: int = 1) -> None:
    """Step against `.grad`, then clear it. Give `batch_size` if `.grad` is a sum, not a mean."""
    with torch.no_grad():
        for param in params:
            assert param.grad is not None, "call backward() before sgd()"
            param -= lr / batch_size * param.grad
            param.grad.zero_()


class Trainer:
    """SGD on the hand-derived gradient."""

    def __init__(self, model: Model, loss: Loss = cross_entropy_loss, lr: float = 0.1) -> None:
        self.model = model
        self.loss = loss
        self.lr = lr

    def gradients(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The summed loss, the number correct, and the mean loss's gradients [dW, db]."""
        O = self.model(X)
        y = y.to(O.device)
        losses, dO = self.loss(O, y)
        grads = self.model.backward(X, dO)
        return losses.sum(), correct(O, y), grads

    def update(self, dW: Tensor, db: Tensor) -> None:
        W, b = self.model.parameters()
        W.grad = dW
        b.grad = db
        sgd([W, b], self.lr)

    def step(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Learn from one batch, and return its summed loss and number correct."""
        loss, count, (dW, db) = self.gradients(X, y)
        self.update(dW, db)
        return loss, count

    def epoch(self, batches: Batches) -> tuple[Tensor, Tensor]:
        """One pass over the data: the running mean loss and accuracy."""
        return average(self.step, batches)
