"""Beyond the chapter: weight decay, momentum and a cosine schedule."""

from torch import Tensor, optim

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
        if weight_decay or momentum:
            groups: list[dict] = [
                {"params": model.weight, "weight_decay": weight_decay},  # on W alone
                {"params": model.bias},
            ]
            self.optimizer = optim.SGD(groups, lr=lr, momentum=momentum)
        self.scheduler = None
        if cosine_epochs:
            self.scheduler = optim.lr_scheduler.CosineAnnealingLR(self.optimizer, cosine_epochs)

    def schedule(self) -> None:
        """Set the next epoch's learning rate."""
        if self.scheduler:
            self.scheduler.step()

    def epoch(self, batches: Batches) -> tuple[Tensor, Tensor]:
        scores = super().epoch(batches)
        self.schedule()
        return scores
