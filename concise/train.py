"""Minibatch stochastic gradient descent."""

from torch import Tensor, optim

from .losses import Loss, cross_entropy_loss
from .metrics import Batches, average, correct
from .model import Model


class Trainer:
    """`optim.SGD` on autograd's gradient."""

    def __init__(self, model: Model, loss: Loss = cross_entropy_loss, lr: float = 0.1) -> None:
        self.model = model
        self.loss = loss
        self.optimizer = optim.SGD(model.parameters(), lr=lr)

    def gradients(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor, list[Tensor | None]]:
        """The summed loss, the number correct, and the mean loss's gradients [dW, db]."""
        O = self.model(X)
        y = y.to(O.device)
        loss = self.loss(O, y)
        self.optimizer.zero_grad()
        loss.backward()
        grads = [self.model.weight.grad, self.model.bias.grad]
        return loss.detach() * len(y), correct(O, y), grads

    def step(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Learn from one batch, and return its summed loss and number correct."""
        loss, count, _ = self.gradients(X, y)
        self.optimizer.step()
        return loss, count

    def epoch(self, batches: Batches) -> tuple[Tensor, Tensor]:
        """One pass over the data: the running mean loss and accuracy."""
        return average(self.step, batches)
