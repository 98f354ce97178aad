"""Fit SGD to one parameter's changes, and name what is wrong with them.

SGD obeys: change = -rate gradient + momentum last change - shrink parameter.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .loss_check import slope_of, solve
from .steps import WEIGHT, OptimizerCall, Parameter, Step

Report = Callable[[str, str], None]  # takes a finding's code and words
SLOW, FAST = 0.01, 2  # a rate outside these on pixels is a slip, if the batch size explains it
EXACT, CLOSE = 1e-5, 0.005  # the share of the changes that a rule may leave unexplained
NEVER_CLEARED = 0.995  # gradients that are never cleared act as a momentum of 1


@dataclass
class Rule:
    """One parameter's SGD. On n rows of a full batch's N, its rate is meant (n / N)^power."""

    rate: float
    momentum: float = 0
    shrink: float = 0
    power: int = 0
    meant: float = 0  # the rate without the slip, if there is one
    precise: bool = True  # the changes were well above the parameter's own rounding


@dataclass
class History:
    """One parameter through the steps whose changes were seen. Tensors are on the CPU."""

    parameters: Sequence[Parameter]
    rows: list[int]
    changes: list[Tensor]
    downhill: list[Tensor]  # minus the gradient of the mean loss
    values: list[Tensor]

    @classmethod
    def of(
        cls, steps: Sequence[Step], parameters: Sequence[Parameter], scales: Sequence[float]
    ) -> "History":
        history = cls(parameters, [], [], [], [])
        for step, param, scale in zip(steps, parameters, scales):
            if param.change is None or not param.change.isfinite().all():
                continue
            if step is steps[-1] and not param.moved:  # a loop that makes new tensors hides it
                continue
            history.rows.append(len(step.y))
            history.changes.append(param.change.cpu())
            history.downhill.append(-mean_gradient(step, param, scale))
            history.values.append(param.before.cpu())
        return history

    @property
    def full(self) -> int:
        """The number of steps before any short last batch."""
        return next((k for k, rows in enumerate(self.rows) if rows != self.rows[0]), len(self.rows))


def mean_gradient(step: Step, param: Parameter, scale: float) -> Tensor:
    """From autograd, it includes any penalty in the learner's loss."""
    if param.gradient is not None and not param.by_hand:
        return param.gradient.cpu() / scale
    dO, H = slope_of(F.cross_entropy, step), step.forward.H.detach().cpu().double().flatten(1)
    return H.T @ dO if param.name == WEIGHT else dO.sum(0)


def judge(
    history: History, call: OptimizerCall | None, stated_rates: set[float], report: Report
) -> Rule | None:
    """None if the update is not SGD. `call` is that of the optimizer, if one made it."""
    if not history.changes:
        name = history.parameters[0].name
        report("wrong-update", f"{name} becomes NaN or infinite at the first step")
        return None
    rule = _fit(history)
    if _never_cleared(history, rule):
        report("grad-not-cleared", "the gradients are never cleared, so they add up")
    elif not rule:
        _judge_other_than_sgd(history, call, report)
    if not rule:
        return None
    rule.power = _power(history, rule)
    rule.meant = _meant_rate(rule, history.rows[0], stated_rates, report)
    if rule.momentum >= NEVER_CLEARED:
        rule.momentum = 0
    if not math.isclose(rule.meant, abs(rule.rate), rel_tol=0.01):
        rule.power = 0
    return rule


def _fit(history: History) -> Rule | None:
    changes, full, first = history.changes, history.full, history.parameters[0]
    size = torch.finfo(history.values[0].dtype).eps * history.values[0].norm()
    rounding = min(0.2, float(size / changes[0].norm()))
    plain = [history.downhill]
    with_momentum = [history.downhill, [changes[0], *changes], [-v for v in history.values]]
    start = 1 if first.stale and full > 1 else 0  # an old gradient may be in the first step
    for begin, terms, slack in (
        (start, plain, EXACT),
        (1, with_momentum, CLOSE),
        (start, plain, CLOSE),
    ):
        if begin >= full:
            continue
        fitted, unexplained = solve(changes[begin:full], *(term[begin:full] for term in terms))
        if unexplained >= slack + rounding:
            continue
        # A wrong gradient can pass for momentum, but not at the first step.
        if first.by_hand and solve(changes[:1], history.downhill[:1], history.values[:1])[1] > 0.01:
            return None
        rate, momentum, shrink = (*fitted, 0.0, 0.0)[:3]
        return Rule(rate, round(momentum, 4), shrink, precise=rounding < CLOSE)
    return None


def _never_cleared(history: History, rule: Rule | None) -> bool:
    if rule and abs(rule.momentum - 1) < 1 - NEVER_CLEARED:
        return True
    later = history.parameters[1:]
    always_stale = bool(later) and all(param.stale for param in later)
    accumulates = not all(change.any() for change in history.changes)  # several batches a step
    decays = rule is not None and 0.3 < rule.momentum < NEVER_CLEARED  # momentum, kept in `.grad`
    return always_stale and not accumulates and not decays


def _power(history: History, rule: Rule) -> int:
    """How the rate goes with the number of rows, as the short last batch shows."""
    if history.full == len(history.rows):
        return 0
    own = (
        history.changes[-1] - rule.momentum * history.changes[-2] + rule.shrink * history.values[-1]
    )
    [rate], _ = solve([own], [history.downhill[-1]])
    if rate / rule.rate <= 0 or history.rows[-1] == history.rows[0]:
        return 0
    power = math.log(rate / rule.rate) / math.log(history.rows[-1] / history.rows[0])
    return round(power) if abs(power - round(power)) < 0.05 else 0


def _judge_other_than_sgd(history: History, call: OptimizerCall | None, report: Report) -> None:
    """Under Adam and its kin, or with clipping, each weight first moves with its own gradient."""
    param = history.parameters[0]
    # At zero weights and with balanced classes, the bias's gradient is mere rounding.
    least = 1e-4 * max(slope.norm() for slope in history.downhill)
    telling = (
        change.any() and slope.norm() > least
        for change, slope in zip(history.changes, history.downhill)
    )
    first = next((k for k, tells in enumerate(telling) if tells), 0)
    change = history.changes[first].flatten()
    wanted = torch.stack(history.downhill[: first + 1]).sum(0).flatten()
    agreeing = float(wanted.abs()[change * wanted > 0].sum() / wanted.abs().sum())
    proportional = min(solve([change], [form])[1] for form in (wanted, wanted.sign())) < 0.05
    if agreeing <= 0.05 and (proportional or not param.by_hand):
        report("wrong-sign", "the update goes uphill: subtract the gradient")
    elif param.by_hand and not (agreeing > 0.95 and proportional):
        report("wrong-gradient", f"{param.name} does not move along its gradient")
    elif agreeing <= _least_agreement(call):
        report("wrong-update", f"{param.name} does not move along its gradient")


def _least_agreement(call: OptimizerCall | None) -> float:
    """The share of the gradient that a right first step goes along with. Chance gives a half."""
    if not (call and call.built_in):
        return 0.95
    return 0.6 if call.is_first else 0  # its weight decay, and then its momentum, pull elsewhere


def _meant_rate(rule: Rule, N: int, stated_rates: set[float], report: Report) -> float:
    """People choose round rates, so one that is round, or stated, only without N holds a slip."""

    def is_round(value: float) -> bool:
        return math.isclose(value, float(f"{value:.2g}"), rel_tol=3e-4)

    def is_stated(value: float) -> bool:
        return any(math.isclose(value, number, rel_tol=3e-4) for number in stated_rates)

    def is_likelier(value: float) -> bool:
        if is_stated(rate):
            return False
        return is_stated(value) or (is_round(value) and not is_round(rate))

    rate = meant = abs(rule.rate)
    steps = f"each step is {rate:.3g} times the mean gradient"
    if rule.rate < 0:
        report("wrong-sign", "the update goes uphill: the loss or the step has the wrong sign")
    if rule.shrink > 0.5:
        report("wrong-update", "the update replaces the parameters instead of adding to them")
    elif N > 1 and rate > 0.99 * N and (is_round(rate / N) or is_round(rate / N**2)):
        report("batch-size-as-rate", f"the batch size, {N}, is used as the rate: {steps}")
        meant = 0.1
    elif rate > FAST and (rule.power > 0 or is_likelier(rate / N)):
        report("missing-mean", f"the summed gradient is never divided by {N}: {steps}")
        meant = rate / N
    elif rate < SLOW and (rule.power < 0 or is_likelier(rate * N)):
        report("double-mean", f"the gradient is divided by the batch size twice: {steps}")
        meant = rate * N
    return float(f"{meant:.4g}")
