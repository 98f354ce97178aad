"""A user's (net, loss, updater) as a Learner, and PyTorch's own parts on the same net."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ...book.chinese import Batches, Loss, Net, Updater, take_step
from ...engine import differences, threads
from ...engine.autograd import leaves
from ...engine.differences import Agreement, flat
from ...engine.learners import Learner
from ...engine.traces import Scores
from ...tracks import concise
from ..findings import Result, Stop
from . import learning
from .forward import Forward, Forwards
from .inference import Findings, Setup, infer
from .loss_check import solve
from .passes import Origin
from .same_point import SamePoint, unjudged
from .watching import Watcher

FULL_BATCHES = 5  # that are watched before training, with a short one after them


class Following(TorchFunctionMode):
    def __init__(self, forwards: Forwards) -> None:
        self.forwards = forwards

    def __torch_function__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> object:
        out = func(*args, **kwargs or {})
        self.forwards.see(getattr(func, "__name__", ""), [*args, *(kwargs or {}).values()], out)
        return out


class Network:
    """A net's logits, taken from inside it so that they do not pass through its own softmax."""

    def __init__(self, net: Net, X: Tensor, classes: int) -> None:
        self.net, self.X, self.classes = net, X, classes
        self.set_mode(training=False)
        with Watcher():  # which names some mistakes that raise
            out = net(X)
        is_a_matrix = isinstance(out, Tensor) and out.ndim == 2
        if not is_a_matrix or out.shape[0] != len(X) or out.shape[1] < classes:
            got = tuple(out.shape) if isinstance(out, Tensor) else type(out).__name__
            raise Stop("wrong-shape", f"the net gives {got}, not ({len(X)}, {classes})")
        self.gives_probabilities = bool(out.min() >= 0 and (out.sum(1) - 1).abs().max() < 1e-3)
        if not leaves(out):
            raise Stop("no-update", "nothing in the net has requires_grad=True")

    def set_mode(self, training: bool) -> None:
        if isinstance(self.net, torch.nn.Module):
            self.net.train(training)

    def run(self, X: Tensor, watched: Forwards | None = None) -> tuple[Tensor, Tensor]:
        """The net's output and its logits. `watched` is what a Watcher is filling already."""
        forwards = watched or Forwards(len(X), self.classes)
        if watched:
            out = self.net(X)
        else:
            with Following(forwards):
                out = self.net(X)
        if forwards.all and forwards.main.logits.shape == out.shape:
            return out, forwards.main.by_rows(forwards.main.live)
        O = out.log() if self.gives_probabilities else out  # no matrix product gave them
        forwards.all = [Forward(X, X.new_empty(0, O.shape[1]), None, O, False)]
        return O.softmax(1) if self.gives_probabilities else O, O

    def parameters(self) -> list[Tensor]:
        return leaves(self.run(self.X)[1])


@dataclass
class Reference:
    """The user's setup, in PyTorch's parts."""

    setup: Setup
    penalties: list[list[float]]  # for each parameter p: the factors of sum(p^2) / 2 and sum(|p|)

    def loss(self, O: Tensor, y: Tensor, params: list[Tensor]) -> Tensor:
        loss = self.setup.mean_loss(O, y)
        for param, (squares, sizes) in zip(params, self.penalties):
            loss = loss + squares * param.square().sum() / 2 + sizes * param.abs().sum()
        return loss


class NetLearner(Learner):
    autograd = True

    def __init__(self, network: Network, reference: Reference) -> None:
        self.network, self.reference = network, reference

    def logits(self, X: Tensor) -> Tensor:
        return self.network.run(X)[1]

    def parameters(self) -> list[Tensor]:
        """All of them as one row, as `fit` only looks that they are finite."""
        return [flat(self.network.parameters()).detach()[None], torch.zeros(1)]

    def score(self, X: Tensor, y: Tensor) -> Scores:
        O = self.logits(X)
        params = leaves(O) if O.requires_grad else self.params
        return self.reference.loss(O, y, params) * len(y), concise.metrics.correct(O, y)

    def epoch(self, batches: Batches) -> Scores:
        # `fit` sees the parameters as one row, and so no kernels.
        threads.suit(len(self.network.X), self.network.parameters())
        self.network.set_mode(training=True)
        return concise.average(self.step, batches)

    def evaluate(self, batches: Batches) -> Scores:
        self.network.set_mode(training=False)
        self.params = self.network.parameters()
        with torch.no_grad():
            return concise.average(self.score, batches)


class BuiltIn(NetLearner):
    def __init__(
        self, network: Network, reference: Reference, optimizer: torch.optim.Optimizer
    ) -> None:
        super().__init__(network, reference)
        self.optimizer = optimizer

    def step(self, X: Tensor, y: Tensor) -> Scores:
        loss, count = self.score(X, y)
        take_step(loss / len(y), self.optimizer, len(y))
        return self.logged((loss.detach(), count), y)


@dataclass
class Pieces:
    network: Network
    loss: Loss
    updater: Updater
    sums: bool = False  # the loss gives one number, the sum over the batch
    factor: float = 1  # of the loss over cross-entropy, such as a half
    batch_size: int = 0

    def mean_loss(self, values: Tensor, y: Tensor) -> Tensor:
        return (values.sum() / len(y) if self.sums else values.mean()) / self.factor

    def watch(self, batches: Batches, result: Result) -> Reference:
        """Train on a few batches, and judge them as `check` judges a program's."""
        X, y = first = next(iter(batches))
        self.batch_size = len(y)
        full = (batch for _ in range(FULL_BATCHES) for batch in batches if len(batch[1]) == len(y))
        few = [first, *itertools.islice(full, FULL_BATCHES - 1)]
        if len(y) > 1:
            few.append((X[::3], y[::3]))
        self.network.set_mode(training=True)
        with Watcher() as watcher:
            for X, y in watcher.serve(few, Origin()):
                assert watcher.step
                values = self.loss(self.network.run(X, watcher.step.forwards)[0], y)
                take_step(values, self.updater, len(y))

        [served] = watcher.passes
        findings = Findings(result, served, None)
        setup = infer(served, findings)
        if result.verdict != "fail":
            learning.judge([served], setup, findings)
        self._find_reduction(setup, values.numel() > 1, is_sound=result.verdict != "fail")
        reference = Reference(setup, [])
        if setup.penalised:
            reference.penalties = self._fit_penalties(*first, setup)
        return reference

    def _find_reduction(self, setup: Setup, one_an_example: bool, is_sound: bool) -> None:
        """`take_step` sums the examples' losses for a function, and averages for an optimizer."""
        N, scale = self.batch_size, abs(setup.scale)
        self.sums = not one_an_example and scale > N**0.5
        is_summed = self.sums or (one_an_example and callable(self.updater))
        if is_sound:
            self.factor = float(f"{scale / N if is_summed else scale:.6g}")

    def _fit_penalties(self, X: Tensor, y: Tensor, setup: Setup) -> list[list[float]]:
        out, O = self.network.run(X)
        params = leaves(O)
        extra = self.mean_loss(self.loss(out, y), y) - setup.mean_loss(O, y)
        grads = torch.autograd.grad(extra, params, materialize_grads=True)
        values = [param.detach() for param in params]
        return [solve([grad], [value], [value.sign()])[0] for grad, value in zip(grads, values)]


class Own(NetLearner):
    """At each step, PyTorch's loss, gradient and update are taken at the same weights."""

    def __init__(self, pieces: Pieces, reference: Reference, agreement: Agreement) -> None:
        super().__init__(pieces.network, reference)
        self.pieces, rules = pieces, reference.setup.rules
        self.judge = SamePoint(agreement, judges_the_update=all(rules))
        # Rate, momentum, shrink and power, for each entry of the flat parameters:
        rows = [(r.meant, r.momentum, r.shrink, r.power) if r else (0, 0, 0, 0) for r in rules]
        params = self.network.parameters()
        entries = [p.new_tensor(row).expand(p.numel(), 4) for p, row in zip(params, rows)]
        self.rule = torch.cat(entries).T.contiguous()
        self.pending: tuple[differences.Step, differences.Step, int] | None = None
        self.last_change: Tensor | None = None

    def score(self, X: Tensor, y: Tensor) -> Scores:
        out = self.network.run(X)[0]
        loss = self.pieces.mean_loss(self.pieces.loss(out, y), y)
        return loss * len(y), concise.metrics.correct(out, y)

    def step(self, X: Tensor, y: Tensor) -> Scores:
        out, O = self.network.run(X)
        params, values = leaves(O), self.pieces.loss(out, y)
        weights = flat(params).detach()
        self._judge_pending(weights)

        def step_of(loss: Tensor) -> differences.Step:
            grads = torch.autograd.grad(loss, params, retain_graph=True, materialize_grads=True)
            return differences.Step(unjudged(O), loss.detach(), unjudged(O), flat(grads), weights)

        ours = step_of(self.pieces.mean_loss(values, y))
        self.pending = ours, step_of(self.reference.loss(O, y, params)), len(y)
        take_step(values, self.pieces.updater, len(y))
        return self.logged((ours.loss * len(y), concise.metrics.correct(out, y)), y)

    def _judge_pending(self, now: Tensor) -> None:
        """A step's change shows in the next forward pass, even if it made new tensors."""
        if not self.pending:
            return
        (ours, theirs, rows), (rate, momentum, shrink, power) = self.pending, self.rule
        before = ours.weights
        expected = -rate * (rows / self.pieces.batch_size) ** power * theirs.grad - shrink * before
        if self.last_change is None:  # momentum may be under way, from steps that were not seen
            expected = (now - before).where(momentum > 0, expected)
        else:
            expected += momentum * self.last_change
        ours.weights, theirs.weights = now, before + expected
        self.judge.add(ours, theirs, expected)
        self.pending, self.last_change = None, now - before

    def end_epoch(self) -> None:
        self._judge_pending(flat(self.network.parameters()).detach())
        self.judge.end_epoch()
