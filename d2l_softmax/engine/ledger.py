"""Keep the two tracks' numbers on the device, and judge them after one read an epoch."""

import math

import numpy as np
import torch
from torch import Tensor

from ..base.config import Config

TOLERANCE = {torch.float32: 1e-5, torch.float64: 1e-12}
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
PAIRS = "logits", "loss", "count", "grad", "update"  # of every step
HELD_VALUES = 2**19  # past this, what is held is boiled down to a few numbers a step
WILD = 1e15  # where both tracks pass this, the run has diverged and there is nothing to judge


class Ledger:
    def __init__(self, config: Config, dtype: torch.dtype, extent: tuple[float, float]) -> None:
        """`extent` is the largest feature and the longest row of the training data."""
        self.config, self.extent = config, extent
        self.tolerance, self.eps = TOLERANCE[dtype], torch.finfo(dtype).eps
        self.differences: dict[str, list[float]] = dict(loss=[], grad=[], update=[], drift=[])
        self.first_failures: dict[str, int] = {}  # quantity -> step
        self.steps = self.settled = self.kinks = 0
        self.diverged, self.carried = False, 0.0
        self.held: list[list[Tensor]] = []
        self.boiled: list[Tensor] = []
        self.others: list[tuple[str, int, float, Tensor]] = []

    def step(self, ours: list[Tensor], theirs: list[Tensor], sizes: list[Tensor]) -> None:
        """Note one step's PAIRS from each track. None of them may change later.

        `sizes` set the step's limits: the loss's slope, the weights before it, and any kink.
        """
        if self.held and self.held[0][0].shape != ours[0].shape:
            self.boil()
        self.held.append(ours + theirs + sizes)
        self.steps += 1
        if len(self.held) * (ours[0].numel() + ours[-1].numel()) > HELD_VALUES:
            self.boil()

    def note(self, name: str, step: int, ours: Tensor, theirs: Tensor, slack: float = 0) -> None:
        """Two tensors that should be equal, but for the tolerance and a relative `slack`."""
        sizes = [(ours - theirs).abs().max(), ours.abs().max(), theirs.abs().max()]
        self.others.append((name, step, slack, torch.stack(sizes)))

    def fail(self, name: str, step: int) -> None:
        self.first_failures[name] = min(step, self.first_failures.get(name, step))

    def boil(self) -> None:
        """For each step: every pair's gap and both sides' sizes, the `sizes`, and the rows."""
        if not self.held:
            return
        parts = [torch.stack(same).view(len(same), -1) for same in zip(*self.held)]
        n, rows = len(PAIRS), []
        for a, b in zip(parts[:n], parts[n : 2 * n]):
            rows += [values.abs().amax(1) for values in (a - b, a, b)]
        slope, before, kink = parts[2 * n :]
        rows += [slope.abs().amax(1), before.norm(dim=1), kink[:, 0]]
        rows.append(torch.full_like(rows[0], len(self.held[0][0])))
        self.boiled.append(torch.stack([row.to(rows[0]) for row in rows], 1))
        self.held = []

    def settle(self, drift: Tensor) -> None:
        """Read what has been noted, and judge it. `drift` is shown, and fails nothing."""
        self.boil()
        parts = [torch.cat(self.boiled).flatten(), drift, *(other[-1] for other in self.others)]
        read = torch.cat(parts).cpu().double().split([len(part) for part in parts])
        self.differences["drift"] += read[1].tolist()
        with np.errstate(all="ignore"):
            limit = self.judge_steps(read[0].view(self.steps - self.settled, -1).T.numpy())
        for (name, step, slack, _), sizes in zip(self.others, read[2:]):
            gap, size = float(sizes[0]), float(np.fmin(*sizes[1:].tolist()))
            allowed = (self.tolerance + slack) * max(1, size)
            allowed += limit if name == "evaluation" else 0
            if size < WILD and not gap <= allowed and not (self.diverged and step > 1):
                self.fail(name, step)
        self.boiled, self.others, self.settled = [], [], self.steps

    def judge_steps(self, table: np.ndarray) -> float:
        """The limits are the tolerance at the numbers' own scale, plus what rounding can add."""
        pairs = table[: 3 * len(PAIRS)].reshape(len(PAIRS), 3, -1)
        gap = dict(zip(PAIRS, np.nan_to_num(pairs[:, 0], nan=np.inf, posinf=np.inf)))
        size = dict(zip(PAIRS, np.fmin(pairs[:, 1], pairs[:, 2])))
        slope, weights, kink, rows = table[3 * len(PAIRS) :]
        sound = np.logical_and.accumulate(np.all([v < WILD for v in size.values()], 0))
        sound &= not self.diverged
        self.diverged = not sound.all()
        gap["loss"], size["loss"] = gap["loss"] / rows, size["loss"] / rows

        config, (feature, row), rounding = self.config, self.extent, 4 * self.eps
        allowed = {name: self.tolerance * np.fmax(1, size[name]) for name in PAIRS}
        allowed["count"] = 0 * rows
        allowed["logits"] += rounding * weights * math.hypot(row, 1)
        allowed["loss"] += rounding * size["logits"] * np.fmax(1, slope)
        allowed["grad"] += rounding * max(1, feature) * np.fmax(1, slope)
        push = allowed["grad"] + self.tolerance * config.weight_decay * weights
        if config.momentum:  # which carries earlier steps' errors along
            push = np.fmax(self.carried, np.fmax.accumulate(push))
            self.carried = push[-1]
        allowed["update"] = config.lr * push / (1 - config.momentum) + rounding * size["update"]

        for name in PAIRS:
            for step in np.flatnonzero(sound & ~(gap[name] <= allowed[name]))[:1].tolist():
                self.fail(name, self.settled + step + 1)
            if name in self.differences:
                self.differences[name] += gap[name][sound].tolist()
        self.kinks += int(kink[sound].sum())
        return float(allowed["loss"][sound].max(initial=0))
