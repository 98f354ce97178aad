"""Check, at every step of the concise run, what scratch would have done at the same weights."""

import math
import time
from typing import Any

import torch
from torch import Tensor

import scratch

from .experiment import Experiment

TOLERANCE = {torch.float32: 1e-5, torch.float64: 1e-12}
QUANTITIES = "loss", "grad", "update"


def gap(these: Any, those: Any) -> float:
    """The largest difference between two lists of tensors. NaN counts as infinite."""
    sizes = [float((a - b).abs().max()) for a, b in zip(these, those)]
    return math.inf if any(map(math.isnan, sizes)) else max(sizes)


class Judge:
    """Wraps a concise trainer's step. A scratch trainer, the shadow, repeats each one."""

    def __init__(self, experiment: Experiment, concise: Any) -> None:
        self.concise, self.shadow = concise, experiment.trainer("scratch")
        self.concise_step, concise.step = concise.step, self.step
        self.shadow_update, self.shadow.update = self.shadow.update, self.update
        self.params, self.config = list(concise.model.parameters()), experiment.config
        self.tolerance, self.eps = TOLERANCE[experiment.dtype], torch.finfo(experiment.dtype).eps
        self.differences: dict[str, list[float]] = {name: [] for name in QUANTITIES}
        self.first_failures: dict[str, int] = {}  # quantity -> step
        self.kinks, self.seconds, self.carried = 0, 0.0, 0.0

    def step(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        start = time.perf_counter()
        ours = self.shadow.model.parameters()
        for mine, theirs in zip(ours, self.params):
            mine.copy_(theirs.detach())
        paused = time.perf_counter()
        loss, count = self.concise_step(X, y)
        mean = float(loss) / len(y)
        resumed = time.perf_counter()
        with torch.inference_mode():
            self.batch = X, y
            loss_gap = abs(float(self.shadow.step(X, y)[0]) / len(y) - mean)
            if abs(mean) < 1e30:  # past that the run has diverged, and there is nothing to judge
                self.record(mean, loss=loss_gap, grad=self.grad_gap, update=gap(ours, self.params))
        self.seconds += paused - start + time.perf_counter() - resumed
        return loss, count

    def update(self, *grads: Tensor) -> None:
        """Called within the shadow's step, while it still has the weights from before."""
        theirs = [param.grad for param in self.params]
        self.grad_gap = gap(grads, theirs)
        if self.grad_gap > self.tolerance and (smooth := self.rows_off_kinks()) is not None:
            # Either slope is right at a kink. Judge the other rows, and go on from one gradient.
            self.kinks += 1
            grads, self.grad_gap = tuple(grad.clone() for grad in theirs), smooth
        self.shadow_update(*grads)

    def rows_off_kinks(self) -> float | None:
        """The gradients' gap without the rows that rounding alone can carry over a kink."""
        (X, y), model = self.batch, self.shadow.model
        O = model(X)
        one_hot = scratch.one_hot(y, O.shape[1], O.dtype)
        nudge = self.rounding() * (1 - 2 * one_hot)  # moves every residual and every margin
        jump = self.shadow.loss(O + nudge, y)[1] - self.shadow.loss(O - nudge, y)[1]
        smooth = jump.abs().amax(1) < 0.5
        if smooth.all():
            return None
        if not smooth.any():
            return 0.0
        with torch.inference_mode(False):
            X, y = X[smooth].clone(), y[smooth].clone()
            twin = type(self.concise.model)(model.W, model.b)
            loss = self.concise.loss(twin(X), y)
            theirs = torch.autograd.grad(loss, list(twin.parameters()))
        return gap(self.shadow.gradients(X, y)[2], theirs)

    def rounding(self) -> float:
        """How far rounding can move a logit of this batch: a few eps of sum(|w x|)."""
        X, model = self.batch[0].flatten(1), self.shadow.model
        return 4 * self.eps * max(1, float((X.abs() @ model.W.abs().T + model.b.abs()).max()))

    def record(self, mean: float, **gaps: float) -> None:
        lr, momentum = self.config.lr, self.config.momentum
        allowed = {"loss": self.tolerance, "grad": self.tolerance, "update": self.tolerance * lr}
        if not all(gaps[name] <= allowed[name] for name in gaps):
            # Large values round more coarsely, and momentum carries earlier errors along.
            unit = max(self.tolerance, self.rounding())
            grad = unit * max(1, float(self.batch[0].abs().max()))
            self.carried = max(grad, self.carried if momentum else 0)
            last_digit = 4 * self.eps * max(float(param.abs().max()) for param in self.params)
            update = lr * self.carried / (1 - momentum) + last_digit
            allowed = {"loss": unit * max(1, mean), "grad": grad, "update": update}
        for name, size in gaps.items():
            self.differences[name].append(math.inf if math.isnan(size) else size)
            if not size <= allowed[name]:
                self.first_failures.setdefault(name, len(self.differences[name]))
