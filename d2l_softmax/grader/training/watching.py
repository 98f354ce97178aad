"""Watch any training loop from outside: serve its batches, and see torch's calls between them."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode

from ...engine.autograd import depends_on
from ..findings import Mistake
from ..functions.calling import on_cpu
from .forward import PRODUCTS
from .passes import Callers, Origin, Pass
from .sites import own_sites
from .steps import OptimizerCall, Step, as_labels, tensors_in
from .without_loader import Finder

DIFFERENTIATIONS = {"backward", "grad"}
ELEMENTWISE = {"sub", "div", "sub_", "div_", "__isub__", "__itruediv__", "true_divide"}
# A loop with no DataLoader is ended after so many steps, or after fewer once it has had many rows.
MOST_STEPS, FEWEST_STEPS, MOST_ROWS = 160, 12, 60_000
MOST_RECORDED = 1000  # such steps, those of evaluation included


class EpochLimitReached(BaseException):
    """Ends a statement that has trained for long enough to be judged."""


class Watcher(TorchFunctionMode):
    """Within this, each batch's step is recorded. With `program`, CUDA calls run on the CPU."""

    def __init__(self, program: bool = False) -> None:
        self.program = program
        self.passes: list[Pass] = []
        self.unwatched: set[int] = set()  # statements that ran a model on rows of unknown labels
        self.differentiated = False
        self.begin(0)

    def begin(self, statement: int) -> None:
        self.statement = statement
        self.serving: Pass | None = None
        self.step: Step | None = None
        self.callers: Callers | None = None  # while the step is its loop's first
        self.finder, self.recent_callers = Finder(), Callers()

    def __enter__(self) -> "Watcher":
        self.hook = register_optimizer_step_pre_hook(self._see_optimizer)
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        self.hook.remove()
        super().__exit__(*error)
        self.passes += self.finder.passes(self.statement)
        models = {served.steps[0].forward.W.shape for served in self.passes if served.steps}
        if self.finder.unlabelled & models:
            self.unwatched.add(self.statement)

    def serve(self, batches: Sequence[Any], origin: Origin) -> Iterator[Any]:
        served = Pass(
            self.statement, len(batches), origin, tuple(own_sites(inspect.currentframe()))
        )
        self.passes.append(served)
        outer = self.serving, self.step, self.callers
        try:
            for batch in batches:
                with torch._C.DisableTorchFunction():
                    step = _step_for(batch)
                self.serving, self.step = served if step else None, step
                self.callers = None if served.steps else served.callers
                served.taken += 1
                try:
                    yield batch
                finally:
                    if step and step.forwards.all:
                        served.steps.append(step)
            served.finished = True
        finally:
            with torch._C.DisableTorchFunction():
                served.close()
            if served.statement == self.statement:  # or else the learner had kept the iterator
                self.serving, self.step, self.callers = outer

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> object:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        call = (
            partial(on_cpu, func, args, kwargs) if self.program else partial(func, *args, **kwargs)
        )
        frame = inspect.currentframe()
        caller = frame.f_back if frame else None
        if name in DIFFERENTIATIONS and (outputs := list(tensors_in(args[:1]))):
            return self._differentiate(outputs[0], call, caller)
        values = [*args, *kwargs.values()]
        try:
            out = call()
        except (RuntimeError, IndexError, ValueError) as error:
            _name_a_known_mistake(name, values, error)
            raise
        if name == "__get__" and not isinstance(out, Tensor):  # a shape, say, which tells nothing
            return out
        if self.serving and self.step:
            self.step.see(name, values, out)
        elif self.program:
            self._see_unserved(name, values, out, caller)
        if self.step and self.callers:
            self.callers.record(caller)
            for event in self.step.events(name, values):
                self._note_site(event, caller)
        return out

    def _differentiate(self, loss: Tensor, call: Any, caller: FrameType | None) -> object:
        self.differentiated = True
        if not self.serving:  # a forward pass for the log may have come after the loss's own
            steps = [step for _, step in self.finder.latest if depends_on(loss, step.forward.live)]
            self.step = steps[-1] if steps else None
        if not self.step or not self.step.forwards.all:
            self.unwatched.add(self.statement)
            return call()
        if self.callers:
            self._note_site("backward", caller)
        return self.step.differentiate(loss, call)

    def _see_unserved(
        self, name: str, args: list[Any], out: object, caller: FrameType | None
    ) -> None:
        finder = self.finder
        if name in PRODUCTS:
            self._end_if_enough(out)
        if sum(len(loop.steps) for loop in finder.loops.values()) > MOST_RECORDED:
            self.unwatched.add(self.statement)
            return
        step = finder.see(name, args, out)
        if finder.candidate and len(finder.latest) < 2:
            self.recent_callers.record(caller)
        if step:
            callers = Callers(set(self.recent_callers.code))
            is_first = finder.add(step, tuple(own_sites(caller)), callers)
            self.step, self.callers = step, callers if is_first else None

    def _end_if_enough(self, product: object) -> None:
        steps = self.finder.training_steps()
        # A slice past the end of the sample is empty, where the whole data set's would not be.
        is_empty = isinstance(product, Tensor) and not product.numel()
        has_had_many_rows = steps >= FEWEST_STEPS and self.finder.rows >= MOST_ROWS
        if steps >= MOST_STEPS or has_had_many_rows or (steps and is_empty):
            raise EpochLimitReached

    def _see_optimizer(self, optimizer: torch.optim.Optimizer, *_: object) -> None:
        if self.step:
            groups = [dict(group) for group in optimizer.param_groups]
            self.step.optimizer_call = OptimizerCall(optimizer, groups, not optimizer.state)
            if self.callers:
                self._note_site("update", inspect.currentframe())

    def _note_site(self, event: str, frame: FrameType | None) -> None:
        assert self.step
        if event not in self.step.sites and (site := next(own_sites(frame), None)):
            self.step.sites[event] = site


def _step_for(batch: object) -> Step | None:
    """None unless the batch holds class labels. Its inputs are its first tensor."""
    parts = batch.values() if isinstance(batch, dict) else batch
    if isinstance(parts, Tensor) or not isinstance(parts, Iterable):
        return None
    tensors = [part for part in parts if isinstance(part, Tensor)]
    # Labels usually follow the inputs, so the first tensor is tried last.
    candidates = tensors[1:] + tensors[:1]
    for tensor in candidates:
        if (y := as_labels(tensor)) is not None:
            others = [other for other in tensors if other is not tensor]
            return Step(y, others[0].clone() if others else None)
    return None


def _name_a_known_mistake(name: str, args: list[Any], error: Exception) -> None:
    """Torch's own words for these say little to a learner."""
    if len(args) < 2 or not all(isinstance(arg, Tensor) for arg in args[:2]):
        return
    first, second = args[:2]
    if name in ("cross_entropy", "nll_loss") and second.requires_grad and not first.requires_grad:
        message = "the loss's arguments are swapped: the net's output comes first, then the labels"
        raise Mistake("swapped-arguments", message) from error
    if name in ELEMENTWISE and first.ndim == 2 and second.shape == first.shape[:1]:
        message = "a row's sum or maximum needs keepdim=True, so that it is a column (N, 1)"
        raise Mistake("missing-keepdims", message) from error
