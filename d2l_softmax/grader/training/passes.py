"""One pass over the data: an epoch of training, or an evaluation."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from types import CodeType, FrameType

import torch
import torch.nn.functional as F
from torch import Tensor

from .forward import root
from .sites import Site
from .steps import Step

RATE_NAMES = "lr", "LR", "learning_rate", "LEARNING_RATE", "eta"


@dataclass(frozen=True)
class Origin:
    """Where a pass's rows come from."""

    sizes: frozenset[int] = frozenset()  # of the whole data set, and of its sampler
    held_out: bool = False  # they are the test set's
    rows: frozenset[Hashable] = frozenset()  # a name for each, the same in any other pass
    served: bool = True  # by a loader. If not, the pass's ends were only inferred


@dataclass
class Callers:
    """What is known of the code that took a pass's first step."""

    code: set[CodeType] = field(default_factory=set)  # the functions that it ran
    stated_rates: set[float] = field(default_factory=set)  # numbers that may be its learning rate

    def record(self, frame: FrameType | None) -> None:
        numbers: list[object] = []
        if frame:
            numbers += [value for value in frame.f_code.co_consts if isinstance(value, float)]
        while frame:
            self.code.add(frame.f_code)
            numbers += [frame.f_locals.get(name, frame.f_globals.get(name)) for name in RATE_NAMES]
            frame = frame.f_back
        self.stated_rates.update(number for number in numbers if isinstance(number, int | float))


@dataclass(eq=False)
class Pass:
    statement: int
    batches: int
    origin: Origin
    loop: tuple[Site, ...]  # the lines that asked for it, the innermost first
    callers: Callers = field(default_factory=Callers)
    steps: list[Step] = field(default_factory=list)
    taken: int = 0  # batches
    finished: bool = False
    moved: bool = False  # some parameter changed

    @property
    def trained(self) -> bool:
        return self.moved or any(step.backward for step in self.steps)

    @property
    def model(self) -> Tensor:
        return root(self.steps[0].forward.W)

    def close(self) -> None:
        for step, later in zip(self.steps, [*self.steps[1:], None]):
            step.link(later)
        parameters = (param for step in self.steps for param in step.parameters)
        self.moved = any(param.moved and param.before.isfinite().all() for param in parameters)

    def scores(self, which: int) -> Tensor:
        """Each step's summed loss, number right and rows, by its first (0) or last (-1) forward."""
        table = []
        for step in self.steps:
            O, y = step.forwards.all[which].logits.double(), step.y
            table.append([F.cross_entropy(O, y, reduction="sum"), (O.argmax(1) == y).sum(), len(y)])
        return torch.tensor(table)
