"""Judge the tracks as the concise one trains: a scratch shadow repeats each step at its weights.

The step is judged link by link. The shadow's logits are compared with concise's, and then take
their values, so that rounding in a product cannot carry a row over a tie or a kink in one track.
"""

import math
import time

import numpy as np
import torch
from torch import Tensor

from ..base.config import Config
from ..tracks import scratch
from .differences import Agreement, Differences, Step, flat
from .learners import Batches, Concise, Scratch
from .limits import Limits
from .problem import Problem
from .traces import Scores, StepLog

SMOOTH = {"cross-entropy", "squared", "huber"}  # any other loss may have kinks
WILD = 1e15  # where both tracks pass this, the run has diverged and there is nothing to judge


class Shadow(Scratch):
    """Takes a scratch step that goes on from the concise track's logits, and keeps its values."""

    def __init__(self, W: Tensor, b: Tensor, config: Config, rounding: float) -> None:
        super().__init__(W, b, config)
        self.own_loss = self.loss
        self.loss = self.pinned_loss
        self.has_kinks, self.rounding = config.loss not in SMOOTH, rounding
        self.kink = W.new_zeros(())  # 1 after a step in which the tracks chose different slopes

    def repeat(self, X: Tensor, y: Tensor, concise_O: Tensor) -> Step:
        self.concise_O = concise_O
        loss, count = self.step(X, y)
        return Step(self.O, loss, count, self.grad, flat(self.parameters()))

    def pinned_loss(self, O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        self.O = O.clone()
        O.copy_(self.concise_O)  # in place, as the trainer counts right answers from it too
        losses, self.dO = self.own_loss(O, y)
        if self.has_kinks and self.concise_O.grad is not None:
            self.dO = self.excuse_kinks(O, y, self.concise_O.grad * len(y))
        return losses, self.dO

    def excuse_kinks(self, O: Tensor, y: Tensor, concise_dO: Tensor) -> Tensor:
        """Within rounding of a kink either slope is right, so there concise's is taken."""
        size = self.rounding * O.abs().amax(1, keepdim=True).clamp(min=1)
        nudge = size * (1 - 2 * scratch.losses.targets(O, y))  # moves every residual and margin
        jump = self.own_loss(O + nudge, y)[1] - self.own_loss(O - nudge, y)[1]
        on_a_kink = jump.abs() > 0.5  # there a slope jumps by 1 or more
        excused = torch.where(on_a_kink, concise_dO, self.dO)
        self.kink = ((excused - self.dO).abs().max() > 0.25).to(O)
        return excused

    def update(self, dW: Tensor, db: Tensor) -> None:
        self.grad = flat([dW, db])
        super().update(dW, db)


class Lockstep(Concise):
    """The concise run, which takes each epoch after `scratch_run` has.

    The scratch run goes its own way, on the code that the shadow shows to be right.
    """

    def __init__(self, problem: Problem, scratch_run: Scratch) -> None:
        W, b, config = problem.W, problem.b, problem.config
        super().__init__(W, b, config)
        self.own_loss = self.loss
        self.loss = self.watched_loss
        self.live_weights = self.parameters()  # the parameters' memory, outside autograd

        self.limits = Limits(config, problem.dtype, problem.extent)
        self.shadow = Shadow(W, b, config, self.limits.rounding)
        self.scratch_run = scratch_run
        self.scratch_rate = scratch_run.rate()  # for the coming epoch

        self.agreement, self.differences = Agreement(), Differences()
        self.agreement.differences["drift"] = []
        self.evaluations: list[Tensor] = []
        self.steps_judged, self.kinks, self.diverged = 0, 0, False

        self.weights = flat([W, b])
        for learner in self, scratch_run:
            self.judge_values("start", 1, flat(learner.parameters()).cpu(), self.weights.cpu())

    # One step in both tracks

    def watched_loss(self, O: Tensor, y: Tensor) -> Tensor:
        self.O = O
        if self.shadow.has_kinks and O.requires_grad:
            O.retain_grad()
        return self.own_loss(O, y)

    def step(self, X: Tensor, y: Tensor) -> Scores:
        self.align_shadow()
        loss, count = super().step(X, y)
        start = time.perf_counter()
        with torch.inference_mode():
            norm_before = torch.linalg.vector_norm(self.weights)
            self.weights = flat(self.live_weights)
            grads = [self.model.weight.grad, self.model.bias.grad]
            grad = flat(grad for grad in grads if grad is not None)
            self.differences.add(
                self.shadow.repeat(X, y, self.O),
                Step(self.O.detach(), loss, count, grad, self.weights),
                slope=self.shadow.dO,
                weight_norm=norm_before,
                kink=self.shadow.kink,
            )
        self.judging_seconds += time.perf_counter() - start
        return loss, count

    def align_shadow(self) -> None:
        for shadows, own in zip(self.shadow.parameters(), self.live_weights):
            shadows.copy_(own)

    # One epoch in both tracks

    def epoch(self, batches: Batches) -> Scores:
        self.judging_seconds = 0.0
        rates = [self.shadow.rate()]
        if self.scratch_run.log:  # or else it has diverged, and took no epoch
            rates.append(self.scratch_rate)
        if not all(math.isclose(self.rate(), rate, rel_tol=1e-6) for rate in rates):
            self.agreement.fail("schedule", self.steps_judged + 1)
        means = super().epoch(batches)
        self.shadow.schedule()
        self.scratch_rate = self.scratch_run.rate()
        return means

    def evaluate(self, batches: Batches) -> Scores:
        """Scratch scores the concise model, so that here too both go on from the same logits."""
        scores = super().evaluate(batches)
        with torch.inference_mode():
            by_hand = scratch.evaluate(self.model, self.shadow.own_loss, batches)  # type: ignore[arg-type]
        self.evaluations.append(torch.stack([*scores, *by_hand]))
        return scores

    # The verdict on an epoch

    def end_epoch(self) -> None:
        assert self.log
        with np.errstate(all="ignore"):
            loss_limit = self.judge_steps(np.array(self.log.rows))
            self.judge_averages(self.log)
            if theirs := self.scratch_run.log:
                self.judge_averages(theirs)
                drift = np.abs(self.log.batch_losses() - theirs.batch_losses())
                self.agreement.differences["drift"] += drift[:, 0].tolist()  # which fails nothing
        for loss, accuracy, their_loss, their_accuracy in torch.stack(self.evaluations).cpu():
            self.judge_values("evaluation", self.steps_judged, loss, their_loss, loss_limit)
            self.judge_values("evaluation", self.steps_judged, accuracy, their_accuracy, loss_limit)
        self.evaluations, self.scratch_run.log = [], None

    def judge_steps(self, rows: np.ndarray) -> float:
        """Judge the steps before any divergence, and return the largest limit of their losses."""
        steps = self.differences.read()
        tame = np.all([size < WILD for size in steps.size.values()], axis=0)
        sound = np.logical_and.accumulate(tame) & (not self.diverged)
        self.diverged = not sound.all()
        steps.gap["loss"] /= rows
        steps.size["loss"] /= rows
        limits = self.limits.of_steps(steps)
        for name, gaps in steps.gap.items():
            quantity = "update" if name == "weights" else name
            self.agreement.judge(quantity, gaps[sound], limits[name][sound], self.steps_judged + 1)
        self.steps_judged += len(rows)
        self.kinks += int(steps.scale["kink"][sound].sum())
        return float(limits["loss"][sound].max(initial=0))

    def judge_averages(self, log: StepLog) -> None:
        """A track's figures for the epoch must be the means of its own steps."""
        reported = torch.tensor([log.mean_loss[0], log.accuracy[0]])
        true = torch.tensor([log.losses.sum(), log.counts.sum()]) / sum(log.rows)
        rounding = len(log.rows) * self.limits.eps * max(1, float(true.max()))  # at each addition
        self.judge_values("average", self.steps_judged, reported, true, rounding)

    def judge_values(
        self, name: str, step: int, ours: Tensor, theirs: Tensor, slack: float = 0
    ) -> None:
        """Two tensors on the CPU must be equal, but for the tolerance and `slack`."""
        gap = float((ours - theirs).abs().max())
        size = float(torch.fmin(ours.abs().max(), theirs.abs().max()))
        if size < WILD and not self.diverged and not gap <= self.limits.relative(size) + slack:
            self.agreement.fail(name, step)
