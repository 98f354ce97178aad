"""Minibatch stochastic gradient descent."""

import math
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

    def __init__(
        self,
        model: Model,
        loss: Loss = cross_entropy_loss,
        lr: float = 0.1,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        cosine_epochs: int | None = None,
    ) -> None:
        self.model, self.loss = model, loss
        self.lr, self.weight_decay, self.momentum = lr, weight_decay, momentum
        self.velocities = [torch.zeros_like(param) for param in model.parameters()]
        self.first_lr, self.cosine_epochs, self.epochs_done = lr, cosine_epochs, 0

    def gradients(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """The summed loss, the number correct, and the mean loss's gradients [dW, db]."""
        O = self.model(X)
        y = y.to(O.device)
        loss, dO = self.loss(O, y)
        return loss.sum(), correct(O, y), self.model.backward(X, dO)

    def update(self, dW: Tensor, db: Tensor) -> None:
        """Add the penalty's gradient and the momentum, then take the step."""
        if self.weight_decay:
            dW = dW + self.weight_decay * self.model.W
        params = self.model.parameters()
        for param, grad, v in zip(params, (dW, db), self.velocities):
            if self.momentum:
                grad = self.momentum * v + grad
                v.copy_(grad)
            param.grad = grad
        sgd(params, self.lr)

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
            self.lr = self.first_lr * (1 + math.cos(angle)) / 2

    def epoch(self, batches: Batches) -> tuple[Tensor, Tensor]:
        """One pass over the data: the running mean loss and accuracy."""
        result = average(self.step, batches)
        self.schedule()
        return result
