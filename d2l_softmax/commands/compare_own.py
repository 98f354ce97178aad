"""`compare(net=, loss=, updater=)`: a user's own version against PyTorch's parts."""

import inspect
import sys
import traceback
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

from ..base.errors import InputError
from ..base.folders import Destination
from ..base.report import Json, Progress, Table
from ..engine.autograd import leaves
from ..engine.differences import WORDS, Agreement
from ..engine.fit import Training
from ..engine.problem import Problem
from ..engine.traces import Trace
from ..grader.findings import TRAINING, Result, Stop
from ..grader.functions.calling import describe
from ..grader.training.belongings import Belongings
from ..grader.training.pieces import BuiltIn, Own
from ..grader.training.wiring import Rule
from ..runs.report import data_title
from .comparison import Comparison, side_by_side
from .monitor import monitored

UPDATERS_OWN = {"momentum", "weight_decay", "reg", "schedule", "recipe", "compile"}
CAUSES = {"loss": "wrong-loss", "grad": "wrong-gradient", "update": "wrong-update"}


@dataclass(repr=False, eq=False)
class OwnComparison(Comparison):
    subject = "The two versions"
    row: Result = field(default_factory=lambda: Result("<pieces>", TRAINING))
    settings: Json = field(default_factory=dict)  # what is known of the run, for a legend

    @property
    def findings(self) -> list[Json]:
        """Each has a `code` and a `message`."""
        return self.row.findings

    @property
    def agree(self) -> bool | None:
        return False if self.findings else super().agree

    def conclude(self, problem: Problem) -> None:
        if self.first_failures and not self.findings:
            name, step = next(iter(self.first_failures.items()))
            self.row.add(CAUSES[name], f"the {WORDS[name]} departs from PyTorch's at step {step:,}")

    def verdict(self) -> str:
        if self.findings:
            causes = (f"  {finding['code']}: {finding['message']}" for finding in self.findings)
            return "\n".join([f"{self.subject} DISAGREE:", *causes])
        if self.agree and not self.differences["update"]:
            judged = (
                "in the loss and the gradient. The update is not plain SGD, and was not compared."
            )
            return f"{super().verdict()[:-1]}: {judged}"
        return super().verdict()

    def as_dict(self) -> Json:
        return super().as_dict() | {"findings": self.findings, "settings": self.settings}

    def blocks(self) -> list[str | Table]:
        if not self.differences["loss"]:
            return [self.title, self.verdict()]
        table = [side_by_side(self.histories())] if all(self.histories().values()) else []
        lines = [
            f"Training diverged in epoch {len(run.history) + 1}: {name}"
            for name, run in self.runs.items()
            if run.status == "diverged"
        ]
        return [self.title, *table, "\n".join([*lines, self.largest(), self.verdict()])]


def compare_own(
    data: object, net: Any, loss: Any, updater: Any, destination: Destination,
    progress: Progress | None, **options: object,
) -> OwnComparison:  # fmt: skip
    if not callable(net) or not (loss is None or callable(loss)):
        raise InputError("net and loss must be functions or modules, and net cannot be left out")
    if not (updater is None or callable(updater) or hasattr(updater, "step")):
        raise InputError("updater must be an optimizer, or a function of the batch size")
    if any(map(inspect.isclass, (net, loss, updater))):
        raise InputError("give an instance, such as nn.CrossEntropyLoss(), and not its class")
    if isinstance(getattr(updater, "__self__", None), torch.optim.Optimizer):
        raise InputError("give the optimizer itself as the updater, and not its step method")
    if taken := UPDATERS_OWN & options.keys():
        raise InputError(f"with net=, {min(taken)} is for your own updater to set")
    belongings = Belongings(net, loss, updater)
    problem = Problem(data, **{"device": belongings.device()} | options)
    config, classes = problem.config, len(problem.data.encoder.classes)
    runs = {name: Trace(asdict(config), *problem.start) for name in ("yours", "PyTorch")}
    subject = f"your version on {data_title(problem.data.name)}"
    title = f"{subject}, batch size {config.batch_size}, {problem.device}"
    result = OwnComparison(title, runs, Agreement())
    network = net, next(iter(problem.batches()))[0], classes, config.label_smoothing

    belongings.remember([])
    try:
        own, built_in = Own(*network), BuiltIn(*network)
        params = leaves(own.logits(own.X))
        belongings.restore()
        belongings.remember(params)  # lazy layers have theirs only now
        own.agreement = result.agreement
        own.loss = loss or (
            _on_probabilities if own.probabilities else partial(F.cross_entropy, reduction="none")
        )
        own.updater = updater or torch.optim.SGD(params, config.lr)
        rules = own.probe(problem.batches(), result.row)
        belongings.restore()
        for rule in filter(None, rules) if "lr" in options else ():
            if abs(rule.meant / config.lr - 1) > 1e-3 and not result.findings:
                result.row.add("wrong-factor", f"the rate is {rule.meant:g}, not {config.lr:g}")
            rule.meant = config.lr
        own.expect(rules)
        built_in.optimizer = _reference_optimizer(params, rules, own.updater, result, config.lr)
        result.settings = _settings(problem, params, built_in.optimizer)
        with monitored(result, problem, destination, progress, rounds=2) as monitor:
            for learner, trace in (built_in, runs["PyTorch"]), (own, runs["yours"]):
                belongings.restore()
                monitor.fit([Training(problem, learner, [trace])])
    except Stop as stop:
        result.row.add(stop.code, stop.message)
    except Exception as error:
        if isinstance(error, InputError | OSError | MemoryError):
            raise
        result.row.add("exception", _blame(error))
    finally:
        belongings.restore()
    return result


def _blame(error: Exception) -> str:
    """The innermost line of the user's own, or else the call that led into a library."""
    homes = tuple(
        str(Path(module.__file__ or "").parent)
        for module in (torch, sys.modules[__name__.partition(".")[0]])
    )
    frames = traceback.extract_tb(error.__traceback__)
    if own := [frame for frame in frames if not frame.filename.startswith(homes)]:
        return f"in {own[-1].name}, {describe(error, own[-1].filename)[0]}"
    calls = " ".join(frame.line or "" for frame in frames if frame.filename.startswith(homes[1]))
    piece = (
        "net"
        if "net(" in calls
        else "update"
        if "take_step" in [f.name for f in frames]
        else "loss"
    )
    return describe(error, "")[0].replace("calling it", f"the {piece}", 1)


def _on_probabilities(y_hat: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return F.nll_loss(y_hat.log(), y, reduction="none")


def _settings(
    problem: Problem, params: list[torch.Tensor], optimizer: torch.optim.Optimizer
) -> Json:
    """What tells this run from another, under the names that a run's config uses."""
    size = sum(param.numel() for param in params)
    settings = asdict(problem.config) | {"data": problem.data.name, "device": str(problem.device)}
    settings["model"] = f"your net of {size:,} parameters"
    if type(optimizer) is not torch.optim.SGD:
        settings["model"] += f" with {type(optimizer).__name__}"
    for name in "lr", "momentum", "weight_decay":
        settings[name] = float(f"{optimizer.param_groups[0].get(name, 0):.3g}")
    return settings


def _reference_optimizer(
    params: list[torch.Tensor],
    rules: list[Rule | None],
    updater: object,
    result: OwnComparison,
    lr: float,
) -> torch.optim.Optimizer:
    """The user's optimizer if it is PyTorch's and sound, or else the SGD that was meant."""
    built_in = type(updater).__module__.startswith("torch.optim")
    if (
        isinstance(updater, torch.optim.Optimizer)
        and built_in
        and not (result.findings and any(rules))
    ):
        result.title += f", against {type(updater).__name__}"
        return updater
    usual = next(filter(None, rules), Rule(lr, meant=lr))
    groups = [
        dict(
            params=[param],
            lr=rule.meant,
            momentum=max(0, rule.momentum),
            weight_decay=max(0, rule.shrink / abs(rule.rate)),
        )
        for param, rule in zip(params, (rule or usual for rule in rules))
    ]
    result.title += f", against SGD at rate {usual.meant:g}"
    return torch.optim.SGD(groups)
