"""Infer what a learner's training does from one watched pass, and name its mistakes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ..findings import Result
from . import loss_check, update_check
from .loss_check import LossForm
from .passes import Pass
from .steps import BIAS, WEIGHT, Parameter, Step, describe
from .update_check import History, Rule

MOST_STEPS = 12
WILD_LOGIT = 60  # past this, a plain softmax loses the digits that the fits need
SAME_RATE = 1.05  # the largest ratio of two fitted rates that are one
# For each finding of the update, the keys of Step.sites where it may be mended.
SITES = {
    "grad-not-cleared": ["backward"],
    "missing-mean": ["backward", "update"],
    "double-mean": ["backward", "update"],
}


@dataclass
class Setup:
    """How the learner trains: the loss and the update rules, as inferred from their steps."""

    scale: float = 1  # what backward() is called on, over the mean loss of a full batch
    smoothing: float = 0
    class_weights: Tensor | None = None  # (C,), with a mean of 1
    by_total_weight: bool = False  # the weighted losses are divided by their weights' sum, not by N
    penalised: bool = False  # the loss holds a penalty on the parameters too
    rules: list[Rule | None] = field(default_factory=list)  # by parameter; None if it is not SGD
    last_layer: Rule | None = None  # its weight's rule

    def mean_loss(self, O: Tensor, y: Tensor) -> Tensor:
        """By PyTorch, without any penalty."""
        weight = None if self.class_weights is None else self.class_weights.to(O)
        if weight is None or self.by_total_weight:
            return F.cross_entropy(O, y, weight, label_smoothing=self.smoothing)
        return F.cross_entropy(O, y, weight, reduction="sum") / len(y)

    @property
    def is_plain_cross_entropy(self) -> bool:
        return not (self.smoothing or self.penalised) and self.class_weights is None

    def loss_words(self) -> list[str]:
        words = []
        if self.smoothing:
            words.append(f"label smoothing {self.smoothing:g}")
        if self.class_weights is not None:
            words.append("class weights")
        if self.penalised:
            words.append("a penalty in the loss")
        return words

    def conventions(self) -> list[str]:
        words = self.loss_words()
        if rule := next(filter(None, self.rules), None):
            momentum = f", momentum {rule.momentum:.2g}" if rule.momentum > 0.01 else ""
            words.append(f"SGD at rate {rule.rate:.3g}{momentum}")
        return words


class Findings:
    """Adds to a result, and puts the line at fault before each message."""

    def __init__(self, result: Result, served: Pass, main: str | None) -> None:
        self.result, self.served, self.main = result, served, main

    def add(self, code: str, words: str, at: Sequence[str] | None = None) -> None:
        """`at` has keys of Step.sites. If none of them is known, the loop's line stands in."""
        known = self.served.steps[0].sites
        keys = SITES.get(code, ["update"]) if at is None else at
        sites = [known[key] for key in keys if key in known]
        if not sites and self.main:
            sites = list(self.served.loop[:1])
        sites = list(dict.fromkeys(sites))
        places = [site.words(self.main) for site in sites]
        if len(sites) == 2 and (sites[0].file, sites[0].function) == (
            sites[1].file,
            sites[1].function,
        ):
            places[1] = f"line {sites[1].line}"
        where = " and ".join(places)
        if not any(found["message"].endswith(words) for found in self.result.findings):
            self.result.add(code, f"{where}: {words}" if where else words)


def infer(served: Pass, findings: Findings) -> Setup:
    steps = _sound_steps(served.steps)
    setup, scales = _infer_loss(steps, findings)
    histories = list(zip(*(step.parameters for step in steps)))
    setup.rules = [None] * len(histories)
    if not any(param.moved for history in histories for param in history):
        _say_why_nothing_moves(steps[0], findings)
        return setup

    without_effect = []
    for k, parameters in enumerate(histories):
        first = parameters[0]
        if _is_a_misshapen_bias(first, steps[0].forward.classes, findings):
            continue
        if first.gradient is not None and first.gradient.abs().max() < 1e-6 * abs(scales[0]):
            without_effect.append(k)  # such as a bias before a batch norm
        elif not any(param.moved for param in parameters):
            findings.add("no-update", f"{first.name} is never updated")
        elif all(scales):
            call, rates = steps[0].optimizer_call, served.callers.stated_rates
            history = History.of(steps, parameters, scales)
            setup.rules[k] = update_check.judge(history, call, rates, findings.add)
            if first.name == WEIGHT:
                setup.last_layer = setup.rules[k]
    _require_one_rate(steps[0], setup.rules, findings)
    _require_gradients(steps[0], findings)
    for k in without_effect:
        setup.rules[k] = next(filter(None, setup.rules), None)
    return setup


def _sound_steps(steps: list[Step]) -> list[Step]:
    """The first ones, before any divergence, and of one model."""
    steps = steps[:MOST_STEPS]
    sound = steps[:1]
    for step in steps[1:]:
        if not step.forward.logits.abs().max() < WILD_LOGIT:
            break
        if [p.before.shape for p in step.parameters] == [
            p.before.shape for p in steps[0].parameters
        ]:
            sound.append(step)
    return sound


def _infer_loss(steps: list[Step], findings: Findings) -> tuple[Setup, list[float]]:
    """The setup's loss, and what each step's mean loss was multiplied by."""
    forms = [loss_check.loss_form(step) for step in steps]
    # At zero weights the forms look alike, so a later step tells more.
    last = max(k for k, step in enumerate(steps) if len(step.y) == len(steps[0].y))
    setup = Setup(forms[last].scale, forms[last].smoothing, penalised=steps[0].penalised)
    scales = [
        form.scale if form.smoothing else form.scale / (1 - setup.smoothing) for form in forms
    ]
    mistakes = [form.mistake for form in forms if form.mistake]
    if mistakes:
        findings.add(mistakes[-1].code, mistakes[-1].words, [mistakes[-1].site])
    elif any(form.row_weights is not None for form in forms):
        scales = _infer_class_weights(setup, steps, forms)
    elif words := loss_check.wrong_value(steps[last], forms[last]):
        findings.add("wrong-loss", words, ["loss"])
    return setup, scales


def _infer_class_weights(setup: Setup, steps: list[Step], forms: list[LossForm]) -> list[float]:
    """A batch may lack a class, so each adds the weights of its own to those known so far."""
    weights, factors = torch.full([steps[0].forward.classes], torch.nan).double(), []
    for step, form in zip(steps, forms):
        y = step.y.cpu()
        own = torch.full([len(y)], form.scale) if form.row_weights is None else form.row_weights
        factors.append(float((own / weights[y]).nanmedian().nan_to_num(1.0)))
        weights[y] = own.double() / factors[-1]
    mean = float(weights.nanmean())
    setup.class_weights = (weights / mean).nan_to_num(1.0)
    full = [k for k, step in enumerate(steps) if len(step.y) == len(steps[0].y)]
    setup.by_total_weight = all(abs(forms[k].scale - 1) < 1e-4 for k in full)
    if setup.by_total_weight:
        return [form.scale for form in forms]
    setup.scale = mean * factors[0]
    return [mean * factor for factor in factors]


def _say_why_nothing_moves(step: Step, findings: Findings) -> None:
    add = partial(findings.add, "no-update")
    if "cleared early" in step.sites and "update" in step.sites:
        words = (
            "the gradients are cleared after backward() and before the step, which then has none"
        )
        add(words, ["cleared early"])
    elif step.backward:
        add("no parameter changes from one batch to the next")
    else:
        add("no parameter changes: the loop calls neither backward() nor an update")


def _is_a_misshapen_bias(param: Parameter, classes: int, findings: Findings) -> bool:
    if param.name != BIAS or param.before.numel() == classes or not param.live.is_leaf:
        return False
    words = f"the bias has shape {tuple(param.before.shape)}, not ({classes},)"
    if param.before.numel() == 1:
        words += ", and one number added to every class cancels"
    findings.add("wrong-shape", words, ["first use"])
    return True


def _require_one_rate(step: Step, rules: list[Rule | None], findings: Findings) -> None:
    """Parameters share a rate, unless they are in different groups of an optimizer."""
    firsts: dict[int, tuple[Parameter, Rule]] = {}
    for param, rule in zip(step.parameters, rules):
        if not (rule and rule.precise and rule.meant):
            continue
        group = step.optimizer_call.group_of(param.live) if step.optimizer_call else None
        other, theirs = firsts.setdefault(id(group), (param, rule))
        if not 1 / SAME_RATE < rule.meant / theirs.meant < SAME_RATE:
            rates = (
                f"{other.name} steps at rate {theirs.meant:g}, but {param.name} at {rule.meant:g}"
            )
            findings.add("unequal-rates", rates)


def _require_gradients(step: Step, findings: Findings) -> None:
    if not step.backward:
        return
    reached, used = {id(param.live) for param in step.parameters}, set(map(id, step.used))
    meant = step.used
    if step.optimizer_call:
        meant = [param for group in step.optimizer_call.groups for param in group["params"]]
    for param in meant:
        if id(param) in reached or not param.requires_grad or param is step.inputs:
            continue
        if id(param) in used:
            words = "gets no gradient: detach(), .data or no_grad() cuts it off from the loss"
            findings.add("no-gradient", f"{describe(param)} {words}", ["backward"])
        elif param.ndim > 1 and not step.penalised:
            words = "is given to the optimizer, but the net does not use it"
            findings.add("unused-parameter", f"{describe(param)} {words}", ["update"])
