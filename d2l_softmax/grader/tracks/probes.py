"""How to call each function of the tracks, and what it should give.

A probe is a generator. Given a track and a case, it yields a Reading for each result.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch

from ...engine.differences import flat
from ...tracks import TRACKS
from ..functions import formulas
from ..functions.formulas import Formulas
from .cases import COSINE_EPOCHS, LR, MOMENTUM, SMOOTHING, WEIGHT_DECAY, Case


class Reading(NamedTuple):
    quantity: str  # completes "PyTorch's ..."
    got: Any
    formulas: Formulas  # the right value, then the known mistakes


Readings = Iterator[Reading]
Measure = Callable[[ModuleType, Case], Readings]


@dataclass
class Probe:
    track: str
    path: str  # from the track to the function, as in "model.Model.backward"
    measure: Measure
    loss: str | None  # it matters only in training with this loss


PROBES: list[Probe] = []


def probe(path: str, only: str | None = None, loss: str | None = None) -> Callable[[Any], Any]:
    """Register a probe of both tracks, or `only` of one."""

    def register(measure: Measure) -> Measure:
        PROBES.extend(Probe(track, path, measure, loss) for track in ([only] if only else TRACKS))
        return measure

    return register


def right(value: Any) -> Formulas:
    return [(None, np.asarray(value, float))]


def is_scratch(track: ModuleType) -> bool:
    return track is TRACKS["scratch"]


def weights_of(model: Any) -> np.ndarray:
    return flat(model.parameters()).detach().numpy()


def joined(W: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.concatenate([W.ravel(), b])


def loss_readings(
    track: ModuleType, case: Case, loss: Callable[..., Any], losses: Formulas, slopes: Formulas
) -> Readings:
    """Scratch gives each example's loss and derivative, and concise the mean loss."""
    O, y = case.tensors("O", "y")
    if is_scratch(track):
        values, dO = loss(O, y)
        yield Reading("loss", values, losses)
        yield Reading("gradient", dO, slopes)
    else:
        yield Reading("loss", loss(O, y), [(cause, values.mean()) for cause, values in losses])


# model.py


@probe("model.Model.__init__")
def _starting_weights(track: ModuleType, case: Case) -> Readings:
    model = case.model(track)
    W, b = (model.W, model.b) if is_scratch(track) else (model.weight, model.bias)
    yield Reading("starting weights", W, right(case.W))
    yield Reading("starting biases", b, right(case.b))


@probe("model.Model.parameters", only="scratch")
def _parameters(track: ModuleType, case: Case) -> Readings:
    yield Reading("parameters", weights_of(case.model(track)), right(joined(case.W, case.b)))


@probe("model.Model.forward", only="concise")
@probe("model.Model.__call__", only="scratch")
def _logits(track: ModuleType, case: Case) -> Readings:
    O = case.model(track)(*case.tensors("X"))
    yield Reading("logits", O, formulas.logits(case.X, case.W, case.b))


@probe("model.softmax", only="scratch")
def softmax(track: ModuleType, case: Case) -> Readings:
    P = track.softmax(*case.tensors("O"))
    yield Reading("softmax", P, formulas.known_softmax_functions(case.O))


@probe("model.log_softmax", only="scratch")
def log_softmax(track: ModuleType, case: Case) -> Readings:
    logs = track.log_softmax(*case.tensors("O"))
    yield Reading("log-softmax", logs, right(formulas.log_softmax(case.O)))


@probe("model.Model.backward", only="scratch")
def _backward(track: ModuleType, case: Case) -> Readings:
    dW, db = case.model(track).backward(*case.tensors("X", "dO"))
    yield Reading("gradient", dW, right(case.dW))
    yield Reading("gradient for b", db, right(case.db))


# losses.py


@probe("losses.one_hot", only="scratch")
def _one_hot(track: ModuleType, case: Case) -> Readings:
    yield Reading("one-hot encoding", track.one_hot(*case.tensors("y"), case.C), right(case.Y))


@probe("losses.targets")
def _targets(track: ModuleType, case: Case) -> Readings:
    yield Reading("one-hot encoding", track.losses.targets(*case.tensors("O", "y")), right(case.Y))


@probe("losses.cross_entropy", only="scratch")
def _cross_entropy(track: ModuleType, case: Case) -> Readings:
    for labels in "y", "Y":
        losses = track.cross_entropy(*case.tensors("P", labels))
        yield Reading("loss", losses, formulas.softmax_losses(case.O, case.Y))


@probe("losses.cross_entropy_loss")
def cross_entropy_loss(track: ModuleType, case: Case) -> Readings:
    losses, slopes = (
        formulas.softmax_losses(case.O, case.Y),
        formulas.softmax_slopes(case.O, case.Y),
    )
    return loss_readings(track, case, track.cross_entropy_loss, losses, slopes)


@probe("losses.cross_entropy_loss", only="scratch")
def _underflow(track: ModuleType, case: Case) -> Readings:
    O = case.O.copy()
    O[:, 0] -= 1000  # which takes the branch for a probability of 0
    losses, _ = track.cross_entropy_loss(torch.tensor(O), *case.tensors("y"))
    if np.isfinite(losses.numpy()).all():  # or else `at_extremes` will say why
        yield Reading(
            "loss where a probability is 0", losses, right(Case.of_logits(O, case.y).losses)
        )


# metrics.py


@probe("metrics.correct")
def _correct(track: ModuleType, case: Case) -> Readings:
    count = track.metrics.correct(*case.tensors("O", "y"))
    yield Reading("count of right answers", count, formulas.counts(case.O, case.y, np.sum))


@probe("metrics.average")
def _average(track: ModuleType, case: Case) -> Readings:
    def step(X: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return X.square().sum(), (y > 0).sum()

    loss, accuracy = track.average(step, case.batches())
    yield Reading("mean loss", loss, formulas.means((case.X**2).sum(1), batches=2))
    yield Reading("accuracy", accuracy, formulas.means(case.y > 0, batches=2))


@probe("metrics.evaluate")
def _evaluate(track: ModuleType, case: Case) -> Readings:
    loss, accuracy = track.evaluate(case.model(track), track.cross_entropy_loss, case.batches())
    yield Reading("mean loss", loss, right(case.losses.mean()))
    yield Reading("accuracy", accuracy, right(case.count / case.N))


# train.py


def update_reading(model: Any, case: Case) -> Reading:
    change = weights_of(model) - joined(case.W, case.b)
    return Reading("update", change, formulas.updates(joined(case.dW, case.db), LR, case.W.size))


def rate_of(trainer: Any) -> float:
    return trainer.lr if hasattr(trainer, "lr") else trainer.optimizer.param_groups[0]["lr"]


@probe("train.sgd", only="scratch")
def _sgd(track: ModuleType, case: Case) -> Readings:
    model = case.model(track)
    model.W.grad, model.b.grad = case.tensors("dW", "db")
    track.sgd(model.parameters(), LR)
    yield update_reading(model, case)


@probe("train.Trainer.__init__")
def _rate(track: ModuleType, case: Case) -> Readings:
    yield Reading("learning rate", rate_of(case.trainer(track)), right(LR))


@probe("train.Trainer.gradients")
def _gradients(track: ModuleType, case: Case) -> Readings:
    trainer, gradient = case.trainer(track), joined(case.dW, case.db)
    loss, count, grads = trainer.gradients(*case.tensors("X", "y"))
    yield Reading("summed loss", loss, right(case.losses.sum()))
    yield Reading("count of right answers", count, right(case.count))
    yield Reading("gradient", flat(grads), right(gradient))
    _, _, grads = trainer.gradients(*case.tensors("X", "y"))
    yield Reading("second gradient", flat(grads), formulas.second_gradients(gradient))


@probe("train.Trainer.update", only="scratch")
def _update(track: ModuleType, case: Case) -> Readings:
    trainer = case.trainer(track)
    trainer.update(*case.tensors("dW", "db"))
    yield update_reading(trainer.model, case)


@probe("train.Trainer.step")
def _step(track: ModuleType, case: Case) -> Readings:
    trainer = case.trainer(track)
    loss, count = trainer.step(*case.tensors("X", "y"))
    yield Reading("summed loss", loss, right(case.losses.sum()))
    yield Reading("count of right answers", count, right(case.count))
    yield update_reading(trainer.model, case)


def epoch_readings(trainer: Any, case: Case) -> Readings:
    loss, accuracy = trainer.epoch([case.tensors("X", "y")])
    yield Reading("mean loss", loss, right(case.losses.mean()))
    yield Reading("accuracy", accuracy, right(case.count / case.N))


@probe("train.Trainer.epoch")
def _epoch(track: ModuleType, case: Case) -> Readings:
    return epoch_readings(case.trainer(track), case)


# tuning.py

SECOND_RATE = LR * (1 + math.cos(math.pi / COSINE_EPOCHS)) / 2


@probe("tuning.Trainer.__init__")
def _options(track: ModuleType, case: Case) -> Readings:
    trainer = case.tuned_trainer(track)
    options = vars(trainer) if is_scratch(track) else trainer.optimizer.param_groups[0]
    yield Reading("learning rate", options["lr"], right(LR))
    yield Reading("weight decay", options["weight_decay"], right(WEIGHT_DECAY))
    yield Reading("momentum", options["momentum"], right(MOMENTUM))


@probe("tuning.Trainer.update", only="scratch")
def _two_updates(track: ModuleType, case: Case) -> Readings:
    trainer, velocity = case.tuned_trainer(track), np.zeros(case.W.size + case.C)
    for _ in range(2):
        before, W = weights_of(trainer.model), trainer.model.W.numpy().copy()
        trainer.update(*case.tensors("dW", "db"))
        velocity = MOMENTUM * velocity + joined(case.dW + WEIGHT_DECAY * W, case.db)
        yield Reading("update", weights_of(trainer.model) - before, right(-LR * velocity))


@probe("tuning.Trainer.schedule")
def _schedule(track: ModuleType, case: Case) -> Readings:
    trainer = case.tuned_trainer(track)
    trainer.step(*case.tensors("X", "y"))
    trainer.schedule()
    yield Reading("next learning rate", rate_of(trainer), right(SECOND_RATE))


@probe("tuning.Trainer.epoch")
def _tuned_epoch(track: ModuleType, case: Case) -> Readings:
    trainer = case.tuned_trainer(track)
    yield from epoch_readings(trainer, case)
    yield Reading("next learning rate", rate_of(trainer), right(SECOND_RATE))


# more.py


@probe("more.smoothed_loss", loss="cross-entropy")
def _smoothed(track: ModuleType, case: Case) -> Readings:
    def loss(O: torch.Tensor, y: torch.Tensor) -> Any:
        return track.more.smoothed_loss(O, y, SMOOTHING)

    Y = (1 - SMOOTHING) * case.Y + SMOOTHING / case.C
    losses = -(Y * formulas.log_softmax(case.O)).sum(1)
    return loss_readings(track, case, loss, right(losses), right(case.P - Y))


@probe("more.hinge_loss", loss="hinge")
def _hinge(track: ModuleType, case: Case) -> Readings:
    losses, slopes = formulas.svm_losses(case.O, case.Y), formulas.svm_slopes(case.O, case.Y)
    return loss_readings(track, case, track.more.hinge_loss, losses, slopes)


@probe("more.squared_loss", loss="squared")
def _squared(track: ModuleType, case: Case) -> Readings:
    R = case.O - case.Y
    return loss_readings(track, case, track.more.squared_loss, right((R**2).sum(1) / 2), right(R))


@probe("more.l1_loss", loss="l1")
def _l1(track: ModuleType, case: Case) -> Readings:
    R = case.O - case.Y
    return loss_readings(track, case, track.more.l1_loss, right(abs(R).sum(1)), right(np.sign(R)))


@probe("more.huber_loss", loss="huber")
def _huber(track: ModuleType, case: Case) -> Readings:
    R = case.O - case.Y
    losses = np.where(abs(R) < 1, R**2 / 2, abs(R) - 0.5).sum(1)
    return loss_readings(track, case, track.more.huber_loss, right(losses), right(R.clip(-1, 1)))
