"""A user's (net, loss, updater) as a Learner, and PyTorch's own parts on the same net."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...book.chinese import Batches, Loss, Net, Updater, take_step
from ...engine import threads
from ...engine.autograd import leaves
from ...engine.differences import Agreement, flat
from ...engine.learners import Learner
from ...engine.traces import Scores
from ...tracks import concise
from ..findings import Result, Stop
from .steps import Forward, Step
from .watching import Watcher
from .wiring import Rule, diagnose

QUANTITIES = "loss", "grad", "update"
TOLERANCE = torch.tensor([1e-4, 1e-3, 3e-3])  # relative; the update's rule is fitted, not known


class Following(TorchFunctionMode):
    def __init__(self, step: Step) -> None:
        self.step = step

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> object:
        out = func(*args, **kwargs or {})
        self.step.see(getattr(func, "__name__", ""), [*args, *(kwargs or {}).values()], out)
        return out


class Network(Learner):
    """A net's logits, taken from inside it so that they do not pass through its own softmax."""

    autograd = True

    def __init__(self, net: Net, X: Tensor, classes: int, smoothing: float) -> None:
        self.net, self.X, self.classes, self.smoothing = net, X, classes, smoothing
        self.mode(False)
        out = net(X)
        if (
            not isinstance(out, Tensor)
            or out.ndim != 2
            or out.shape[0] != len(X)
            or out.shape[1] < classes
        ):
            got = tuple(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise Stop("wrong-shape", f"the net gives {got}, not ({len(X)}, {classes})")
        self.probabilities = bool(out.min() >= 0 and (out.sum(1) - 1).abs().max() < 1e-3)
        self.leaves = leaves(out)
        if not self.leaves:
            raise Stop("no-update", "nothing in the net has requires_grad=True")

    def mode(self, training: bool) -> None:
        if isinstance(self.net, torch.nn.Module):
            self.net.train(training)

    def run(self, X: Tensor, step: Step | None = None) -> tuple[Tensor, Tensor]:
        """The net's output and its logits. A `step` that is given is being watched already."""
        if step:
            out = self.net(X)
        else:
            with Following(step := Step(len(X), self.classes)):
                out = self.net(X)
        if step.forwards and step.forward.logits.shape == out.shape:
            return out, step.forward.facing(step.forward.live)
        O = out.log() if self.probabilities else out  # no matrix product gave them
        step.forwards = [Forward(X, X.new_empty(0, O.shape[1]), None, O, False)]
        return O.softmax(1) if self.probabilities else O, O

    def built_in(self, O: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(O, y, label_smoothing=self.smoothing)

    def logits(self, X: Tensor) -> Tensor:
        return self.run(X)[1]

    def parameters(self) -> list[Tensor]:
        """All of them as one row, as `fit` only looks that they are finite."""
        return [flat(leaves(self.logits(self.X))).detach()[None], torch.zeros(1)]

    def score(self, X: Tensor, y: Tensor) -> Scores:
        O = self.logits(X)
        return self.built_in(O, y) * len(y), concise.metrics.correct(O, y)

    def epoch(self, batches: Batches) -> Scores:
        threads.suit(len(self.X), self.leaves)  # `fit` sees them as one row, and so no kernels
        self.mode(True)
        return concise.average(self.step, batches)

    @torch.no_grad()
    def evaluate(self, batches: Batches) -> Scores:
        self.mode(False)
        return concise.average(self.score, batches)


class BuiltIn(Network):
    optimizer: torch.optim.Optimizer

    def step(self, X: Tensor, y: Tensor) -> Scores:
        loss, count = self.score(X, y)
        take_step(loss / len(y), self.optimizer, len(y))
        return self.logged((loss.detach(), count), y)


class Own(Network):
    """At each step, PyTorch's loss and gradient are taken at the same weights."""

    loss: Loss
    updater: Updater
    agreement: Agreement

    def probe(self, batches: Batches, result: Result) -> list[Rule | None]:
        """Watch five full batches and a short one, and name what is wrong with the wiring."""
        X, y = first = next(iter(batches))
        full = (batch for _ in range(5) for batch in batches if len(batch[1]) == len(y))
        few = [first, *itertools.islice(full, 4), *[(X[::3], y[::3])] * (len(y) > 1)]
        self.mode(True)
        with Watcher() as watcher:
            for X, y in watcher.serve(few, set(), False):
                assert watcher.current
                out, O = self.run(X, watcher.current[1])
                take_step(values := self.loss(out, y), self.updater, len(y))
                if X is first[0]:
                    mean = self.built_in(O, y).detach()
                    self.sums = bool(values.numel() == 1 and values.abs() > mean * len(y) ** 0.5)
        self.size = len(first[1])
        self.rows: list[Tensor] = []
        self.last: tuple[Tensor, Tensor, Tensor, int] | None = None
        self.change: Tensor | None = None
        return diagnose(watcher.passes[0], result)

    def expect(self, rules: Sequence[Rule | None]) -> None:
        """The update is judged if each parameter's is SGD."""
        params = leaves(self.logits(self.X))
        self.ruled = all(rules)
        rows = [(r.meant, r.momentum, r.shrink, r.power) if r else (0,) * 4 for r in rules]
        self.rule = torch.cat(
            [p.new_tensor(row).expand(p.numel(), 4) for p, row in zip(params, rows)]
        ).T.contiguous()

    def mean(self, values: Tensor, y: Tensor) -> Tensor:
        return values.sum() / len(y) if self.sums else values.mean()

    def score(self, X: Tensor, y: Tensor) -> Scores:
        out = self.run(X)[0]
        return self.mean(self.loss(out, y), y) * len(y), concise.metrics.correct(out, y)

    def step(self, X: Tensor, y: Tensor) -> Scores:
        out, O = self.run(X)
        params, values = leaves(O), self.loss(out, y)
        self.judge_last(weights := flat(params).detach())
        losses = self.mean(values, y), self.built_in(O, y)
        grads = [
            flat([*torch.autograd.grad(loss, params, retain_graph=True, materialize_grads=True)])
            for loss in losses
        ]
        ours, theirs = (loss.detach() for loss in losses)
        sizes = (
            (ours - theirs).abs(),
            theirs.clamp(min=1),
            (grads[0] - grads[1]).abs().max(),
            grads[1].abs().max() + 1e-3,
        )
        self.last = torch.stack(sizes), weights, grads[1], len(y)
        take_step(values, self.updater, len(y))
        return self.logged((ours * len(y), concise.metrics.correct(out, y)), y)

    def judge_last(self, now: Tensor) -> None:
        """A step's change shows in the next forward pass, even if it made new tensors."""
        if self.last:
            (sizes, before, grad, n), (rate, momentum, shrink, power) = self.last, self.rule
            expected = -rate * (n / self.size) ** power * grad - shrink * before
            change, self.last = now - before, None
            if self.change is None:  # momentum may be under way, from steps that were not seen
                expected = change.where(momentum > 0, expected)
            else:
                expected += momentum * self.change
            self.change = change
            size = expected.abs().max() + 1e-3 * before.abs().max()
            self.rows.append(
                torch.cat([sizes, torch.stack([(self.change - expected).abs().max(), size])])
            )

    def end_epoch(self) -> None:
        self.judge_last(self.parameters()[0][0])
        gaps, sizes = torch.stack(self.rows).cpu().view(-1, 3, 2).unbind(2)
        self.rows = []
        sound = sizes.isfinite().all(1, keepdim=True)  # past a divergence, nothing can be judged
        limits = torch.where(sound, TOLERANCE * sizes, torch.inf).numpy()
        gaps = gaps.nan_to_num(torch.inf)
        first_step = len(self.agreement.differences["loss"]) + 1
        for k, name in enumerate(QUANTITIES):
            if name != "update" or self.ruled:
                self.agreement.judge(name, gaps[:, k].numpy(), limits[:, k], first_step)
