"""Minibatch stochastic gradient descent."""

from torch import Tensor, optim

from .losses import Loss, cross_entropy_loss
from .metrics import Batches, average, correct
from .model import Model


class Trainer:
    """`optim.SGD` on autograd's gradient."""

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
        groups: list[dict] = [{"params": model.parameters()}]
        if weight_decay:  # on W alone
            W, b = model.parameters()
            groups = [{"params": W, "weight_decay": weight_decay}, {"params": b}]
        self.optimizer = optim.SGD(groups, lr, momentum)
        self.scheduler = None
        if cosine_epochs:
            self.scheduler = optim.lr_scheduler.CosineAnnealingLR(self.optimizer, cosine_epochs)

    def gradients(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor, list[Tensor | None]]:
        """The summed loss, the number correct, and the mean loss's gradients [dW, db]."""
        O = self.model(X)
        y = y.to(O.device)
        loss = self.loss(O, y)
        W, b = self.model.weight, self.model.bias
        W.grad = b.grad = None  # backward() adds to what is there
        loss.backward()
        return loss.detach() * len(y), correct(O, y), [W.grad, b.grad]

    def step(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Learn from one batch, and return its summed loss and number correct."""
        loss, count, _ = self.gradients(X, y)
        self.optimizer.step()
        return loss, count

    def schedule(self) -> None:
        """Set the next epoch's learning rate."""
        if self.scheduler:
            self.scheduler.step()

    def epoch(self, batches: Batches) -> tuple[Tensor, Tensor]:
        """One pass over the data: the running mean loss and accuracy."""
        result = average(self.step, batches)
        self.schedule()
        return result
