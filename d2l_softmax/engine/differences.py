"""How far two versions of the same steps lie apart, and whether that is within given limits."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields

import numpy as np
import torch
from torch import Tensor

# What can be compared, in the order in which an epoch computes it.
WORDS = {
    "start": "starting weights",
    "schedule": "learning rate",
    "logits": "logits",
    "loss": "loss",
    "count": "count of right answers",
    "grad": "gradient",
    "update": "update",
    "average": "epoch's average",
    "evaluation": "evaluation",
}
DRAWN = "loss", "grad", "update"  # the differences that are kept for every step
# Reducing many steps at once takes few calls. Past this many values, they leave the cache.
PENDING_VALUES = 2**18


@dataclass
class Step:
    """What one version computed from one batch."""

    logits: Tensor
    loss: Tensor  # summed over the batch
    count: Tensor  # of right answers
    grad: Tensor  # of all parameters, flat
    weights: Tensor  # all parameters after the update, flat


FIELDS = [part.name for part in fields(Step)]


@dataclass
class Measured:
    """One number per step, under the name of a field of Step or of a scale."""

    gap: dict[str, np.ndarray]  # the largest difference of an entry; infinite if one is NaN
    size: dict[str, np.ndarray]  # the largest entry, in the version where that is smaller
    scale: dict[str, np.ndarray]  # the largest entry of each scale


class Differences:
    """Collects pairs of steps on the device, and gives their differences in one read."""

    def __init__(self) -> None:
        self.pending: list[list[Tensor]] = []
        self.reduced: list[Tensor] = []
        self.scale_names: list[str] = []

    def add(self, ours: Step, theirs: Step, **scales: Tensor) -> None:
        """`scales` are other tensors that the limits depend on. No tensor may change later."""
        if self.pending and self.pending[0][0].shape != ours.logits.shape:
            self.reduce_pending()  # a short batch does not stack with the others
        self.pending.append([*vars(ours).values(), *vars(theirs).values(), *scales.values()])
        self.scale_names = list(scales)
        if len(self.pending) * (ours.logits.numel() + ours.weights.numel()) > PENDING_VALUES:
            self.reduce_pending()

    def reduce_pending(self) -> None:
        """Turn each pending step into a row: three numbers per field, then one per scale."""
        if not self.pending:
            return
        stacks = [torch.stack(same).view(len(same), -1) for same in zip(*self.pending)]
        n, columns = len(FIELDS), []
        for ours, theirs in zip(stacks[:n], stacks[n : 2 * n]):
            columns += [ours - theirs, ours, theirs]
        columns += stacks[2 * n :]
        largest = [values.abs_().amax(1).to(stacks[0]) for values in columns]
        self.reduced.append(torch.stack(largest, 1))
        self.pending = []

    def read(self) -> Measured:
        """The steps that were added since the last read."""
        self.reduce_pending()
        columns = iter(torch.cat(self.reduced).cpu().double().numpy().T)
        self.reduced = []
        measured = Measured({}, {}, {})
        for name in FIELDS:
            measured.gap[name] = np.nan_to_num(next(columns), nan=np.inf, posinf=np.inf)
            measured.size[name] = np.fmin(next(columns), next(columns))
        measured.scale = dict(zip(self.scale_names, columns))
        return measured


@dataclass
class Agreement:
    """The evidence for a verdict."""

    differences: dict[str, list[float]] = field(default_factory=lambda: _by_step())
    tolerances: dict[str, list[float]] = field(default_factory=lambda: _by_step())
    first_failures: dict[str, int] = field(default_factory=dict)  # a key of WORDS -> a step from 1

    def judge(self, name: str, gaps: np.ndarray, limits: np.ndarray, first_step: int) -> None:
        """Take one quantity's gaps and limits, for consecutive steps."""
        beyond = ~(gaps <= limits)
        if beyond.any():
            self.fail(name, first_step + int(beyond.argmax()))
        if name in DRAWN:
            self.differences[name] += gaps.tolist()
            self.tolerances[name] += limits.tolist()

    def fail(self, name: str, step: int) -> None:
        self.first_failures[name] = min(step, self.first_failures.get(name, step))


def _by_step() -> dict[str, list[float]]:
    return {name: [] for name in DRAWN}


def flat(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])
