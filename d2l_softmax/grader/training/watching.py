"""Watch any training loop from outside: serve its batches, and see torch's calls between them."""

import inspect
import os
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FrameType
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ..functions.calling import on_cpu
from .steps import PRODUCTS, Tracing, root

RATES = "lr", "LR", "learning_rate", "LEARNING_RATE", "eta"


@dataclass(eq=False)
class Pass:
    """One iteration over a loader."""

    statement: int
    batches: int
    sizes: set[int]  # of the whole data set, and of its sampler
    held_out: bool
    site: list[tuple[str, int]]  # the files and lines that asked for it, innermost first
    steps: list[Tracing] = field(default_factory=list)
    served: int = 0
    finished: bool = False
    moved: bool = False
    trained: bool = False  # it moved a parameter, or called backward()
    code: set[CodeType] = field(default_factory=set)  # the functions that its first step ran
    stated: set[float] = field(default_factory=set)  # the learning rates that those spelt out

    def overhear(self, frame: FrameType | None) -> None:
        """Note who made a call in the first step: the frame and its callers."""
        numbers: list[object] = (
            [c for c in frame.f_code.co_consts if isinstance(c, float)] if frame else []
        )
        while frame:
            self.code.add(frame.f_code)
            numbers += [frame.f_locals.get(name, frame.f_globals.get(name)) for name in RATES]
            frame = frame.f_back
        self.stated.update(number for number in numbers if isinstance(number, int | float))

    def close(self) -> None:
        """A step's change is what the next one sees, since a loop may make new tensors."""
        for step, later in zip(self.steps, [*self.steps[1:], None]):
            now = [p.before for p in later.parameters] if later else []
            now = now or [p.live.detach() for p in step.parameters]
            if [value.shape for value in now] == [p.before.shape for p in step.parameters]:
                for param, value in zip(step.parameters, now):
                    param.change = value - param.before
        sound = (p for step in self.steps for p in step.parameters if p.before.isfinite().all())
        self.moved = any(p.change is not None and bool(p.change.any()) for p in sound)
        self.trained = self.moved or any(step.backward for step in self.steps)

    @property
    def built_in(self) -> bool:
        """Whether one of PyTorch's optimizers took the step."""
        home = os.path.dirname(torch.optim.__file__)
        return any(c.co_name == "step" and c.co_filename.startswith(home) for c in self.code)

    @property
    def model(self) -> Tensor:
        return root(self.steps[0].forward.W)

    @property
    def penalised(self) -> bool:
        """Whether the loss holds more than the logits: its gradient is not theirs alone."""
        step = self.steps[0]
        found = [p.gradient for p in step.parameters if p.live is self.model]
        if step.slope is None or not found or found[0] is None:
            return False
        plain = step.forward.H.detach().flatten(1).T.to(found[0]) @ step.slope.to(found[0])
        return not torch.isclose(plain.norm(), found[0].norm(), rtol=1e-6)

    def scores(self, which: int) -> Tensor:
        """Each step's summed loss, number right and rows, by its first or last forward pass."""
        pairs = [(step.forwards[which].logits.double(), step.y) for step in self.steps]
        return torch.tensor([
            [F.cross_entropy(O, y, reduction="sum"), (O.argmax(1) == y).sum(), len(y)]
            for O, y in pairs
        ])  # fmt: skip


class Watcher(TorchFunctionMode):
    """Within this, `serve` records its batches' steps. With `cpu`, CUDA is answered by the CPU."""

    def __init__(self, cpu: bool = False) -> None:
        self.cpu, self.statement = cpu, 0
        self.passes: list[Pass] = []
        self.current: tuple[Pass, Tracing] | None = None
        self.unwatched: Counter[int] = Counter()  # by statement: products outside any served batch
        self.differentiated = False

    def serve(self, batches: Sequence[Any], sizes: set[int], held_out: bool) -> Iterator[Any]:
        site = [
            (frame.f_code.co_filename, line)
            for frame, line in traceback.walk_stack(inspect.currentframe())
        ]
        served, outer = Pass(self.statement, len(batches), sizes, held_out, site), self.current
        self.passes.append(served)
        try:
            for batch in batches:
                self.current, y = None, _labels(batch)
                step = None if y is None else Tracing(y)
                self.current = (served, step) if step else None
                served.served += 1
                try:
                    yield batch
                finally:
                    served.steps += [step] if step and step.forwards else []
            served.finished = True
        finally:
            self.current = None
            served.close()
            self.current = outer

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> object:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        call = partial(on_cpu, func, args, kwargs) if self.cpu else partial(func, *args, **kwargs)
        self.differentiated |= name in ("backward", "grad")
        if not self.current:
            self.unwatched.update([self.statement] * (name in PRODUCTS))
            return call()
        served, step = self.current
        if not served.steps and (frame := inspect.currentframe()):
            served.overhear(frame.f_back)
        if name in ("backward", "grad"):
            return step.differentiate(call)
        step.see(name, [*args, *kwargs.values()], out := call())
        return out


def _labels(batch: object) -> Tensor | None:
    """The class labels in a batch, which may be one-hot rows."""
    parts = batch.values() if isinstance(batch, dict) else batch
    for y in parts if isinstance(parts, Iterable) and not isinstance(parts, Tensor) else ():
        if isinstance(y, Tensor) and not y.is_floating_point() and y.shape[1:] in ((), (1,)):
            return y.flatten().long().clone()
        if (
            isinstance(y, Tensor)
            and y.ndim == 2
            and bool((y == y.amax(1, True)).sum() == y.sum() == len(y))
        ):
            return y.argmax(1) if y.shape[1] > 1 else None
    return None
