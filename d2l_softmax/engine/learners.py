"""What `fit` asks of anything that learns, and each track's trainer in that form."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from torch import Tensor

from ..base.config import Config
from ..base.errors import InputError
from ..tracks import TRACKS, concise, scratch
from .traces import Scores, StepLog

Batches = Iterable[tuple[Tensor, Tensor]]


class Learner(ABC):
    """One model, or K of them, whose tensors then all have a leading axis of K."""

    autograd: bool  # without it, `fit` runs the learner in inference mode
    judging_seconds = 0.0  # the part of the last epoch that did not go into its own training
    log: StepLog | None = None  # `fit` gives its learners a new one for each epoch

    @abstractmethod
    def parameters(self) -> list[Tensor]:
        """W (C, D) and b (C,)."""

    @abstractmethod
    def logits(self, X: Tensor) -> Tensor: ...

    @abstractmethod
    def step(self, X: Tensor, y: Tensor) -> Scores:
        """Learn from one batch, read nothing back from the device, and return `logged` scores."""

    @abstractmethod
    def epoch(self, batches: Batches) -> Scores:
        """Step through the batches, then set the next learning rate."""

    @abstractmethod
    def evaluate(self, batches: Batches) -> Scores: ...

    def end_epoch(self) -> None:  # noqa: B027
        """Called once the epoch has been scored and the log has been read."""

    def logged(self, scores: Scores, y: Tensor) -> Scores:
        if self.log is not None:
            self.log.add(scores, len(y))
        return scores


class Optimising(Learner):
    """A learner whose step can be captured, as all that the step depends on is known."""

    @abstractmethod
    def state(self) -> list[Tensor]:
        """Every tensor that a step changes. Some may not exist before the first."""

    @abstractmethod
    def rate(self) -> float: ...

    @abstractmethod
    def schedule(self) -> None: ...


def loss_function(track: str, config: Config) -> Callable[..., Any]:
    package = TRACKS[track]
    if config.label_smoothing:
        return partial(package.more.smoothed_loss, smoothing=config.label_smoothing)
    if config.loss not in package.LOSSES:
        raise InputError(
            f"the {track} track has no {config.loss} loss: add it to LOSSES in {track}/more.py"
        )
    return package.LOSSES[config.loss]


def _settings(config: Config) -> tuple[float, float, float, int | None]:
    cosine_epochs = config.epochs if config.schedule == "cosine" else None
    return config.lr, config.weight_decay, config.momentum, cosine_epochs


class Scratch(scratch.Trainer, Optimising):
    autograd = False

    def __init__(self, W: Tensor, b: Tensor, config: Config) -> None:
        super().__init__(scratch.Model(W, b), loss_function("scratch", config), *_settings(config))

    def parameters(self) -> list[Tensor]:
        return self.model.parameters()

    def logits(self, X: Tensor) -> Tensor:
        return self.model(X)

    def step(self, X: Tensor, y: Tensor) -> Scores:
        return self.logged(super().step(X, y), y)

    def evaluate(self, batches: Batches) -> Scores:
        return scratch.evaluate(self.model, self.loss, batches)

    def state(self) -> list[Tensor]:
        return [*self.model.parameters(), *self.velocities]

    def rate(self) -> float:
        return self.lr


class Concise(concise.Trainer, Optimising):
    autograd = True

    def __init__(self, W: Tensor, b: Tensor, config: Config) -> None:
        super().__init__(concise.Model(W, b), loss_function("concise", config), *_settings(config))

    def parameters(self) -> list[Tensor]:
        return [self.model.weight.detach(), self.model.bias.detach()]

    def logits(self, X: Tensor) -> Tensor:
        return self.model(X)

    def step(self, X: Tensor, y: Tensor) -> Scores:
        return self.logged(super().step(X, y), y)

    def evaluate(self, batches: Batches) -> Scores:
        return concise.evaluate(self.model, self.loss, batches)

    def state(self) -> list[Tensor]:
        buffers = [state["momentum_buffer"] for state in self.optimizer.state.values()]
        return [*self.parameters(), *buffers]

    def rate(self) -> float:
        return self.optimizer.param_groups[0]["lr"]


LEARNERS: dict[str, type[Scratch | Concise]] = {"scratch": Scratch, "concise": Concise}
