"""Beyond the chapter: weight decay, momentum and a cosine schedule."""

import math

import torch
from torch import Tensor

from . import train
from .losses import Loss, cross_entropy_loss
from .metrics import Batches
from .model import Model


class Trainer(train.Trainer):
    """The chapter's trainer with three options. Without them, it takes the very same steps."""

    def __init__(
        self,
        model: Model,
        loss: Loss = cross_entropy_loss,
        lr: float = 0.1,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        cosine_epochs: int | None = None,
    ) -> None:
        super().__init__(model, loss, lr)
        self.weight_decay = weight_decay
        self.momentum = momentum
        self.velocities = [torch.zeros_like(param) for param in model.parameters()]
        self.first_lr, self.cosine_epochs, self.epochs_done = lr, cosine_epochs, 0

    def update(self, dW: Tensor, db: Tensor) -> None:
        """Add the penalty's gradient and the momentum, then take the step."""
        if self.weight_decay:  # on W alone
            dW = dW + self.weight_decay * self.model.W
        if self.momentum:
            vW, vb = self.velocities
            dW = self.momentum * vW + dW
            db = self.momentum * vb + db
            vW.copy_(dW)
            vb.copy_(db)
        super().update(dW, db)

    def schedule(self) -> None:
        """After epoch t of T, lr = first_lr (1 + cos(pi t / T)) / 2."""
        self.epochs_done += 1
        if self.cosine_epochs:
            angle = math.pi * self.epochs_done / self.cosine_epochs
            self.lr = self.first_lr * (1 + math.cos(angle)) / 2

    def epoch(self, batches: Batches) -> tuple[Tensor, Tensor]:
        scores = super().epoch(batches)
        self.schedule()
        return scores
