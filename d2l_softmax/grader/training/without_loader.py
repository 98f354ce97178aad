"""Find the steps of a loop that takes whole tensors or slices them, with no DataLoader.

Any matrix product may be a last layer. It is one once something that was computed from it meets
labels: as an index, as a loss's target, or as one-hot rows. The steps of one line of code are then
cut into passes where their rows begin to repeat.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .forward import PRODUCTS, Forwards, root
from .passes import Callers, Origin, Pass
from .sites import Site
from .steps import WEIGHT, WEIGHTED_LAYERS, Step, as_labels, tensors_in, trainable

MOST_DERIVED = 300  # tensors. A product that meets no labels within so many was no last layer
LARGEST_STEP = 2  # times the one before. A larger change after a pass holds more than its last step


class Candidate:
    """The latest layer, and all that has been computed from it."""

    def __init__(self, name: str, args: Sequence[Any], out: Tensor) -> None:
        tensors = list(tensors_in(args))
        # The examples are its rows, or else its columns.
        self.readings = [Forwards(rows, 2) for rows in dict.fromkeys(out.shape[:2]) if rows]
        for forwards in self.readings:
            forwards.see(name, args, out)
        self.readings = [forwards for forwards in self.readings if forwards.all]
        self.inputs = {forwards.rows: forwards.main.H for forwards in self.readings}
        if name not in PRODUCTS:  # a convolution
            self.inputs = {len(out): tensors[0]}
        self.used = trainable(tensors)
        self.derived = {id(out): out}  # which keeps them alive, and so their ids unique

    def continues(self, hidden: "Candidate") -> bool:
        """If this layer takes that one's output, it gets the net's first inputs from it."""
        shared = [rows for rows in self.inputs if rows in hidden.inputs]
        shared = [n for n in shared if hidden.touches([self.inputs[n], root(self.inputs[n])])]
        for rows in shared:
            self.inputs[rows] = hidden.inputs[rows]
        if shared:
            self.used += hidden.used
        return bool(shared)

    def touches(self, tensors: list[Tensor]) -> bool:
        return any(id(tensor) in self.derived for tensor in tensors)

    def step_with(self, args: Sequence[Any]) -> Step | None:
        """The step, if labels are among these arguments."""
        for tensor in _possible_labels(args):
            if id(tensor) in self.derived:
                continue
            for forwards in self.readings:
                layer = forwards.main
                is_turned = layer.turned and tensor.shape == layer.live.shape
                y = as_labels(tensor.T if is_turned else tensor)
                if y is None or len(y) != forwards.rows or y.max() >= layer.classes:
                    continue
                step = Step(y)
                step.forwards, step.inputs, step.used = forwards, self.inputs[len(y)], self.used
                step.copy_last_layer()
                return step
        return None


def _possible_labels(args: Sequence[Any]) -> Iterator[Tensor]:
    """In an index such as [range(N), y], the rows' own numbers come first and are no labels."""
    for arg in args:
        parts = list(arg) if isinstance(arg, tuple) else [arg]
        for part in parts:
            if isinstance(part, np.ndarray) and part.dtype.kind in "iu":
                part = torch.from_numpy(part.astype(np.int64))
            if not isinstance(part, Tensor) or part.ndim not in (1, 2):
                continue
            counts_rows = part.ndim == 1 and torch.equal(part.long(), torch.arange(len(part)))
            is_a_new_bias = part.is_floating_point() and bool((part == part.flatten()[:1]).all())
            if not (counts_rows and len(parts) > 1) and not is_a_new_bias:
                yield part


@dataclass
class Loop:
    """The steps that one line of code has taken."""

    callers: Callers
    steps: list[Step] = field(default_factory=list)
    updates: int = 0  # steps after which the weights changed before any other forward pass


class Finder:
    """Collects the steps of one statement."""

    def __init__(self) -> None:
        self.candidate: Candidate | None = None
        self.loops: dict[tuple[Site, ...], Loop] = {}
        self.latest: list[tuple[Loop, Step]] = []
        self.unlabelled: set[torch.Size] = set()  # the shapes of weights that met no labels
        self.rows = 0

    def see(self, name: str, args: Sequence[Any], out: object) -> Step | None:
        """Gives a step when this call shows its labels."""
        tensors, candidate = list(tensors_in(args)), self.candidate
        if name in WEIGHTED_LAYERS and isinstance(out, Tensor) and out.ndim > 1:
            layer = Candidate(name, args, out)
            if not (candidate and layer.continues(candidate)):
                self.drop_candidate()
            self.candidate = layer
            return None
        if not candidate or not candidate.touches(tensors):
            return None
        for forwards in candidate.readings:
            forwards.see(name, args, out)
        if step := candidate.step_with(args):
            self.candidate = None
            return step
        for result in out if isinstance(out, tuple) else [out]:
            if isinstance(result, Tensor):
                candidate.derived[id(result)] = result
        if len(candidate.derived) > MOST_DERIVED:
            self.drop_candidate()
        return None

    def drop_candidate(self) -> None:
        if self.candidate:
            self.unlabelled |= {f.main.W.shape for f in self.candidate.readings}
        self.candidate = None

    def add(self, step: Step, sites: tuple[Site, ...], callers: Callers) -> bool:
        """File a step under its line. True if it is that line's first."""
        if self.latest:
            loop, last = self.latest[-1]
            before, now = _weight(last), _weight(step)
            loop.updates += before.shape == now.shape and not torch.equal(before, now)
        loop = self.loops.setdefault(sites, Loop(callers))
        loop.steps.append(step)
        self.latest = [*self.latest[-2:], (loop, step)]
        self.rows += len(step.y)
        return len(loop.steps) == 1

    def trains(self, loop: Loop) -> bool:
        if any(step.backward for other in self.loops.values() for step in other.steps[:2]):
            return any(step.backward for step in loop.steps[:2])
        return loop.updates > max(1, len(loop.steps) / 2)

    def training_steps(self) -> int:
        return max(
            (len(loop.steps) for loop in self.loops.values() if self.trains(loop)), default=0
        )

    def passes(self, statement: int) -> list[Pass]:
        self.drop_candidate()
        found = []
        for sites, loop in self.loops.items():
            trains = self.trains(loop)
            for step, later in zip(loop.steps, loop.steps[1:]) if trains else ():
                step.link(later)
            for steps, rows in _epochs(loop.steps):
                _forget_a_jump(steps)
                origin = Origin(frozenset([len(rows)]), rows=rows, served=False)
                moved = any(param.moved for step in steps for param in step.parameters)
                found.append(
                    Pass(
                        statement,
                        len(steps),
                        origin,
                        sites,
                        loop.callers,
                        steps,
                        len(steps),
                        True,
                        moved,
                    )
                )
        return found


def _weight(step: Step) -> Tensor:
    return (step.parameter(WEIGHT) or step.parameters[0]).before


def _epochs(steps: list[Step]) -> Iterator[tuple[list[Step], frozenset[float]]]:
    """Runs of steps within which most rows are new, with a name for each of those rows."""
    epoch: list[Step] = []
    seen: set[float] = set()
    for step in steps:
        rows = _row_names(step)
        if 2 * len(rows & seen) > len(rows):
            yield epoch, frozenset(seen)
            epoch, seen = [], set()
        epoch.append(step)
        seen |= rows
    yield epoch, frozenset(seen)


def _row_names(step: Step) -> set[float]:
    assert step.inputs is not None
    X = step.inputs.detach().flatten(1)[:2000].double()
    factors = torch.arange(1.0, X.shape[1] + 1, dtype=X.dtype).sqrt()
    return set((X * factors).sum(1).round(decimals=6).tolist())


def _forget_a_jump(steps: list[Step]) -> None:
    """What happens between two epochs would be put down to the first one's last step."""
    if len(steps) < 2:
        return
    for last, before in zip(steps[-1].parameters, steps[-2].parameters):
        if last.change is not None and before.change is not None:
            if last.change.norm() > LARGEST_STEP * before.change.norm():
                last.change = None
