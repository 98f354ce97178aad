"""What `fit` asks of anything that learns, and each track's trainer in that form."""

from functools import partial
from typing import TYPE_CHECKING, Protocol

from torch import Tensor

from ..base.config import Config
from ..tracks import concise, scratch

if TYPE_CHECKING:
    from scratch.losses import Loss
    from scratch.metrics import Batches

Scores = tuple[Tensor, Tensor]  # loss and right answers: sums from a step, means from a pass


class Learner(Protocol):
    """One model, or K of them, whose tensors then all have a leading axis of K."""

    autograd: bool  # without it, `fit` runs the learner in inference mode
    aside: float = 0.0  # the seconds of the last epoch that did not go into its own training

    def parameters(self) -> list[Tensor]:
        """W (C, D) and b (C,)."""

    def logits(self, X: Tensor) -> Tensor: ...

    def step(self, X: Tensor, y: Tensor) -> Scores:
        """Learn from one batch, and read nothing back from the device."""

    def epoch(self, batches: "Batches") -> Scores:
        """Step through the batches, then set the next learning rate."""

    def evaluate(self, batches: "Batches") -> Scores: ...

    def end_epoch(self) -> None:
        """Called once the epoch has been scored."""
        return


class Optimising(Learner, Protocol):
    """A learner whose step can be captured, as all that the step depends on is known."""

    def state(self) -> list[Tensor]:
        """Every tensor that a step changes. Some may not exist before the first."""

    def rate(self) -> float: ...

    def schedule(self) -> None: ...


def scratch_loss(config: Config) -> "Loss":
    if config.label_smoothing:
        return partial(scratch.more.smoothed_loss, smoothing=config.label_smoothing)
    return scratch.LOSSES[config.loss]


def _settings(config: Config) -> tuple[float, float, float, int | None]:
    cosine_epochs = config.epochs if config.schedule == "cosine" else None
    return config.lr, config.weight_decay, config.momentum, cosine_epochs


class Scratch(scratch.Trainer, Optimising):
    autograd = False

    def __init__(self, W: Tensor, b: Tensor, config: Config) -> None:
        super().__init__(scratch.Model(W, b), scratch_loss(config), *_settings(config))

    def parameters(self) -> list[Tensor]:
        return self.model.parameters()

    def logits(self, X: Tensor) -> Tensor:
        return self.model(X)

    def evaluate(self, batches: "Batches") -> Scores:
        return scratch.evaluate(self.model, self.loss, batches)

    def state(self) -> list[Tensor]:
        return [*self.model.parameters(), *self.velocities]

    def rate(self) -> float:
        return self.lr


class Concise(concise.Trainer, Optimising):
    autograd = True

    def __init__(self, W: Tensor, b: Tensor, config: Config) -> None:
        loss = concise.LOSSES[config.loss]
        if config.label_smoothing:
            loss = partial(concise.more.smoothed_loss, smoothing=config.label_smoothing)
        super().__init__(concise.Model(W, b), loss, *_settings(config))

    def parameters(self) -> list[Tensor]:
        return [self.model.weight.detach(), self.model.bias.detach()]

    def logits(self, X: Tensor) -> Tensor:
        return self.model(X)

    def evaluate(self, batches: "Batches") -> Scores:
        return concise.evaluate(self.model, self.loss, batches)

    def state(self) -> list[Tensor]:
        buffers = [state["momentum_buffer"] for state in self.optimizer.state.values()]
        return [*self.parameters(), *buffers]

    def rate(self) -> float:
        return self.optimizer.param_groups[0]["lr"]


LEARNERS: dict[str, type[Scratch | Concise]] = {"scratch": Scratch, "concise": Concise}
