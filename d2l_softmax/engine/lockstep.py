"""Judge the scratch run as it goes: a concise shadow repeats each step at the same weights.

The step is judged link by link. The shadow's logits are compared with scratch's, and then take
their values, so that rounding in a product cannot carry a row over a tie or a kink in one track.
"""

import math
import time
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from ..base.config import Config
from ..tracks import scratch
from .learners import Concise, Scores, Scratch
from .ledger import Ledger

if TYPE_CHECKING:
    from scratch.metrics import Batches

SMOOTH = {"cross-entropy", "squared", "huber"}  # any other loss may have kinks


def flat(tensors: list[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors])


class Tally:
    """A run's steps in one epoch, to check its averages by."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.steps = ledger, 0
        self.scores: list[Scores] = []
        self.rows: list[int] = []

    def add(self, scores: Scores, y: Tensor) -> Scores:
        self.scores.append(scores)
        self.rows.append(len(y))
        return scores

    def check(self, means: Scores) -> Scores:
        loss, count = map(torch.stack, zip(*self.scores))
        self.losses, self.steps = loss / loss.new_tensor(self.rows), self.steps + len(loss)
        sums = torch.stack([loss.sum(), count.sum().to(loss)]) / sum(self.rows)
        slack = len(loss) * self.ledger.eps  # a running sum rounds at every step
        self.ledger.note("average", self.steps, torch.stack(means), sums, slack)
        self.scores, self.rows = [], []
        return means


class Followed(Concise):
    """The concise run. It goes its own way, on the code that the shadow shows to be right."""

    def __init__(self, W: Tensor, b: Tensor, config: Config, ledger: Ledger) -> None:
        super().__init__(W, b, config)
        self.tally = Tally(ledger)
        ledger.note("start", 1, flat(self.parameters()), flat([W, b]))

    def step(self, X: Tensor, y: Tensor) -> Scores:
        return self.tally.add(super().step(X, y), y)

    def epoch(self, batches: "Batches") -> Scores:
        self.last_rate = self.rate()
        return self.tally.check(super().epoch(batches))


class Lockstep(Scratch):
    """The scratch run, which takes each epoch after `rival` has."""

    autograd = True

    def __init__(self, W: Tensor, b: Tensor, config: Config, rival: Followed) -> None:
        super().__init__(W, b, config)
        self.rival, self.ledger = rival, rival.tally.ledger
        self.tally, self.kinked = Tally(self.ledger), config.loss not in SMOOTH
        self.own_loss = self.loss
        self.loss = self.watched_loss
        self.shadow = Concise(W, b, config)
        self.shadow.model.register_forward_hook(self.pin)
        self.shadow_weights, self.zero = self.shadow.parameters(), W.new_zeros(())
        self.shadow_parameters, self.weights = list(self.shadow.model.parameters()), flat([W, b])
        self.ledger.note("start", 1, flat(self.parameters()), self.weights)

    def watched_loss(self, O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        loss, dO = self.own_loss(O, y)
        self.O, self.y, self.dO = O, y, dO
        return loss, dO

    def update(self, dW: Tensor, db: Tensor) -> None:
        self.grad = flat([dW, db])
        super().update(dW, db)

    def step(self, X: Tensor, y: Tensor) -> Scores:
        with torch.inference_mode():
            self.align()
            scores = self.tally.add(super().step(X, y), y)
        start, before, self.kink = time.perf_counter(), self.weights, self.zero
        their_scores = self.shadow.step(X, y)
        grads = [p.grad for p in self.shadow_parameters if p.grad is not None]
        with torch.inference_mode():
            self.weights = flat(self.parameters())
            ours = [self.O, *scores, self.grad, self.weights]
            theirs = [self.their_O, *their_scores, flat(grads), flat(self.shadow_weights)]
            self.ledger.step(ours, theirs, [self.dO, before, self.kink])
        self.aside += time.perf_counter() - start
        return scores

    def align(self) -> None:
        for theirs, ours in zip(self.shadow_weights, self.parameters()):
            theirs.copy_(ours)

    def pin(self, _: object, inputs: tuple[Tensor, ...], O: Tensor) -> None:
        """Keep the shadow's logits for the ledger, and let it go on from scratch's."""
        values = O.detach()
        self.their_O = values.clone()
        values.copy_(self.O if O.requires_grad else self.logits(*inputs))
        if self.kinked and O.requires_grad:
            O.register_hook(self.excuse_kinks)

    def excuse_kinks(self, grad: Tensor) -> Tensor:
        """Within rounding of a kink either slope is right, so there the shadow takes scratch's."""
        O, y, ours = self.O, self.y, self.dO / len(grad)
        size = 4 * self.ledger.eps * O.abs().amax(1, keepdim=True).clamp(min=1)
        nudge = size * (1 - 2 * scratch.losses.targets(O, y))  # moves every residual and margin
        jump = self.own_loss(O + nudge, y)[1] - self.own_loss(O - nudge, y)[1]
        excused = ours.where(jump.abs() > 0.5, grad)
        self.kink = ((excused - grad).abs().max() > 0.25 / len(grad)).to(O)
        return excused

    def epoch(self, batches: "Batches") -> Scores:
        self.aside = 0.0
        rates = [self.shadow.rate(), self.rival.last_rate]
        abreast = self.rival.tally.steps > self.ledger.steps  # or else it has diverged
        if not all(math.isclose(self.rate(), rate, rel_tol=1e-6) for rate in rates[: 1 + abreast]):
            self.ledger.fail("schedule", self.ledger.steps + 1)
        means = self.tally.check(super().epoch(batches))
        self.shadow.schedule()
        return means

    def evaluate(self, batches: "Batches") -> Scores:
        self.align()
        ours, theirs = super().evaluate(batches), self.shadow.evaluate(batches)
        for pair in zip(ours, theirs):
            self.ledger.note("evaluation", self.ledger.steps, *pair)
        return ours

    def end_epoch(self) -> None:
        drift = (self.tally.losses - self.rival.tally.losses).abs()
        self.ledger.settle(drift if self.rival.tally.steps == self.ledger.steps else drift[:0])
