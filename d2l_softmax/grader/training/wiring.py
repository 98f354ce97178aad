"""Name what is wrong with a pass of training: its loss, then each parameter's update.

SGD obeys change = -rate gradient + momentum last change - shrink parameter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ..findings import Result
from .slopes import judge_loss, slope_of, solve
from .steps import Parameter, Tracing
from .watching import Pass

SLOW, FAST = 0.01, 2  # a rate outside these on pixels is a slip, if the batch size explains it


@dataclass
class Rule:
    """One parameter's SGD. On n rows of a full batch's N, its rate is meant (n / N)^power."""

    rate: float
    momentum: float = 0
    shrink: float = 0
    power: int = 0
    meant: float = 0  # the rate without the slip, if there is one


def diagnose(served: Pass, result: Result) -> list[Rule | None]:
    """Add the findings. Gives each parameter's rule, or None where that is not SGD."""
    steps = served.steps
    wild = (i for i, step in enumerate(steps) if i and not step.forward.logits.abs().max() < 60)
    shapes = [[param.before.shape for param in step.parameters] for step in steps]
    steps = [step for step, own in zip(steps[: next(wild, None)], shapes) if own == shapes[0]]
    loss = Result("", None, conventions=result.conventions)
    scales = [judge_loss(step, loss) for step in reversed(steps)][::-1]
    for finding in loss.findings[:1]:  # the last step's: at zero weights, mistakes look alike
        result.add(finding["code"], finding["message"])
    histories = list(zip(*(step.parameters for step in steps)))
    still = [not any(p.change is not None and p.change.any() for p in h) for h in histories]
    if all(still):
        why = "" if steps[0].backward else ": the loop calls neither backward() nor an update"
        result.add("no-update", f"no parameter changes from one batch to the next{why}")
    rules: list[Rule | None] = []
    idle = []
    for history, unmoved in zip(histories, still):
        first, C = history[0], steps[0].forward.W.shape[1]
        rules.append(None)
        if first.name == "the bias" and first.before.numel() != C and first.live.is_leaf:
            shape = tuple(first.before.shape)
            why = ", and one number added to every class cancels" * (first.before.numel() == 1)
            result.add("wrong-shape", f"the bias has shape {shape}, not ({C},){why}")
        elif first.gradient is not None and first.gradient.abs().max() < 1e-6 * abs(scales[0]):
            idle.append(len(rules) - 1)  # such as a bias before a batch norm
        elif unmoved and not all(still):
            result.add("no-update", f"{first.name} is never updated")
        elif all(scales) and not unmoved:
            rules[-1] = _judge_update(steps, history, scales, served, result)
    return [next(filter(None, rules), None) if k in idle else r for k, r in enumerate(rules)]


def _gradient(step: Tracing, param: Parameter, scale: float) -> Tensor:
    """The mean loss's gradient. From autograd it includes any penalty in the learner's loss."""
    if param.gradient is not None and not param.derived:
        return param.gradient.cpu() / scale
    dO, H = slope_of(F.cross_entropy, step), step.forward.H.detach().cpu().double().flatten(1)
    return H.T @ dO if param.name == "the weight" else dO.sum(0)


def _judge_update(
    steps: Sequence[Tracing],
    history: Sequence[Parameter],
    scales: list[float],
    served: Pass,
    result: Result,
) -> Rule | None:
    N, name = len(steps[0].y), history[0].name
    rows = [
        (len(step.y), param.change.cpu(), -_gradient(step, param, scale), param.before.cpu())
        for step, param, scale in zip(steps, history, scales)
        if param.change is not None and param.change.isfinite().all()
    ]
    rows = rows if rows and rows[-1][1].any() else rows[:-1]  # the last change may not be seen
    if not rows:
        result.add("wrong-update", f"{name} becomes NaN or infinite at the first step")
        return None
    sizes, changes, downhill, values = zip(*rows)
    full, stale = sizes.count(N), len(history) > 1 and all(p.stale for p in history[1:])
    rounding = torch.finfo(values[0].dtype).eps * values[0].norm() / changes[0].norm()
    start, rule = int(history[0].stale and full > 1), None
    every = [downhill, [changes[0], *changes], [-value for value in values]]
    for first, terms, slack in (
        (start, every[:1], 1e-5),
        (1, every, 0.005),
        (start, every[:1], 0.005),
    ):
        if not rule and first < full:
            fitted, left = solve(changes[first:full], *(term[first:full] for term in terms))
            rate, momentum, shrink = *fitted, *[0.0] * (3 - len(fitted))
            if left < slack + min(0.2, float(rounding)):
                rule = Rule(rate, round(momentum, 4), shrink)
    if rule and history[0].derived and solve(changes[:1], downhill[:1], values[:1])[1] > 0.01:
        rule = None  # a wrong gradient can pass for momentum, but not at the first step
    gathers = not all(change.any() for change in changes)  # several batches make one step
    decays = rule and 0.3 < rule.momentum < 0.995
    if (stale and not gathers and not decays) or (rule and abs(rule.momentum - 1) < 0.005):
        result.add("grad-not-cleared", "the gradients are never cleared, so they add up")
    elif not rule:
        _judge_other(history[0], changes, downhill, served.built_in, result)
    if not rule:
        return None
    if full < len(sizes):
        own = changes[-1] - rule.momentum * changes[-2] + rule.shrink * values[-1]
        ratio = solve([own], [downhill[-1]])[0][0] / rule.rate
        power = math.log(ratio) / math.log(sizes[-1] / N) if ratio > 0 else 0
        rule.power = round(power) if abs(power - round(power)) < 0.05 else 0
    rule.meant = _judge_rate(rule, N, served.stated, result)
    rule.momentum *= rule.momentum < 0.995
    rule.power *= math.isclose(rule.meant, abs(rule.rate), rel_tol=0.01)
    return rule


def _judge_other(
    param: Parameter,
    changes: Sequence[Tensor],
    downhill: Sequence[Tensor],
    built_in: bool,
    result: Result,
) -> None:
    """Adam and its kin, or clipped steps: each weight's first move is with its own gradient."""
    first = next(i for i, change in enumerate(changes) if change.any())
    change, wanted = changes[first].flatten(), sum(downhill[1 : first + 1], downhill[0]).flatten()
    share = float(wanted.abs()[change * wanted > 0].sum() / wanted.abs().sum())
    shaped = min(solve([change], [form])[1] for form in (wanted, wanted.sign())) < 0.05
    if share > (0.05 if built_in else 0.95) and (shaped or not param.derived):
        result.note("steps other than plain SGD's")
    elif share <= 0.05:
        result.add("wrong-sign", "the update goes uphill: subtract the gradient")
    elif param.derived:
        result.add("wrong-gradient", f"{param.name} does not move along its gradient")
    else:
        result.add("wrong-update", f"{param.name} does not move along its gradient")


def _judge_rate(rule: Rule, N: int, stated: set[float], result: Result) -> float:
    """People choose round rates, so one that is round, or stated, only without N holds a slip."""

    def is_round(value: float) -> bool:
        return math.isclose(value, float(f"{value:.2g}"), rel_tol=3e-4)

    def is_stated(value: float) -> bool:
        return any(math.isclose(value, number, rel_tol=3e-4) for number in stated)

    def is_meant(value: float) -> bool:
        return not is_stated(rate) and (
            is_stated(value) or (is_round(value) and not is_round(rate))
        )

    rate, meant = abs(rule.rate), abs(rule.rate)
    steps = f"each step is {rate:.3g} times the mean gradient"
    if rule.rate < 0:
        result.add("wrong-sign", "the update goes uphill: the loss or the step has the wrong sign")
    if rule.shrink > 0.5:
        result.add("wrong-update", "the update replaces the parameters instead of adding to them")
    elif N > 1 and rate > 0.99 * N and (is_round(rate / N) or is_round(rate / N**2)):
        result.add("batch-size-as-rate", f"the batch size, {N}, is used as the rate: {steps}")
        meant = 0.1
    elif rate > FAST and (rule.power > 0 or is_meant(rate / N)):
        result.add("missing-mean", f"the summed gradient is never divided by {N}: {steps}")
        meant = rate / N
    elif rate < SLOW and (rule.power < 0 or is_meant(rate * N)):
        result.add("double-mean", f"the gradient is divided by the batch size twice: {steps}")
        meant = rate * N
    return float(f"{meant:.4g}")
