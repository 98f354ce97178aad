"""Minibatch stochastic gradient descent."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from .losses import Loss, cross_entropy_loss
from .metrics import Batches, average, correct
from .model import Model


def sgd(params: Iterable[Tensor], lr: float, batch_size: int) -> None:
    """The book's update, for loops where autograd fills `.grad`. Trainer has its own."""
    with torch.no_grad():
        for param in params:
            assert param.grad is not None, "call backward() before sgd()"
            param -= lr * param.grad / batch_size
            param.grad.zero_()


class Trainer:
    """SGD on the hand-derived gradient. A stack takes `lr` and `weight_decay` as (K, 1, 1)."""

    def __init__(
        self,
        model: Model,
        loss: Loss = cross_entropy_loss,
        lr: float | Tensor = 0.1,
        weight_decay: float | Tensor = 0.0,
        momentum: float = 0.0,
        cosine_epochs: int | None = None,
    ) -> None:
        self.model, self.loss, self.momentum = model, loss, momentum
        self.first_lr, self.weight_decay = (
            torch.as_tensor(value, dtype=model.W.dtype, device=model.W.device)
            for value in (lr, weight_decay)
        )
        self.lr = self.first_lr.clone()
        self.decays = isinstance(weight_decay, Tensor) or weight_decay > 0
        self.velocities = [torch.zeros_like(param) for param in model.parameters()]
        self.cosine_epochs, self.epochs_done = cosine_epochs, 0

    def gradients(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The summed loss, the number correct, and the mean loss's gradients [dW, db]."""
        O = self.model(X)
        loss, dO = self.loss(O, y)
        return loss.sum(-1), correct(O, y), self.model.backward(X, dO)

    def update(self, dW: Tensor, db: Tensor) -> None:
        """dW += weight_decay W, then for each parameter v = momentum v + grad, p -= lr v."""
        if self.decays:
            dW.addcmul_(self.weight_decay, self.model.W)  # a.addcmul_(b, c) is a += b * c
        for param, grad, v in zip(self.model.parameters(), (dW, db), self.velocities):
            if self.momentum:
                grad = v.mul_(self.momentum).add_(grad)
            param.addcmul_(self.lr, grad, value=-1)

    def step(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Learn from one batch, and return its summed loss and number correct."""
        loss, count, grads = self.gradients(X, y)
        self.update(*grads)
        return loss, count

    def schedule(self) -> None:
        """After epoch t of T, lr = first_lr (1 + cos(pi t / T)) / 2."""
        self.epochs_done += 1
        if self.cosine_epochs:
            angle = math.pi * self.epochs_done / self.cosine_epochs
            self.lr.copy_(self.first_lr * (1 + math.cos(angle)) / 2)

    def epoch(self, batches: Batches) -> tuple[Tensor, Tensor]:
        """One pass over the data: the running mean loss and accuracy."""
        result = average(self.step, batches)
        self.schedule()
        return result
