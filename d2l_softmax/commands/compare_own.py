"""`compare(net=, loss=, updater=)`: a user's own version against PyTorch's parts."""

import inspect
import traceback
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
import torch.nn.functional as F

from ..base.errors import InputError
from ..base.folders import Destination
from ..base.report import Json, Progress, Table
from ..book.chinese import take_step
from ..engine.differences import WORDS, Agreement
from ..engine.fit import Training
from ..engine.problem import Problem
from ..engine.traces import Trace
from ..grader.findings import CODES, TRAINING, Mistake, Result, Stop
from ..grader.functions.calling import describe
from ..grader.training.pieces import BuiltIn, Network, Own, Pieces, Reference
from ..grader.training.same_point import SamePoint
from ..grader.training.sites import LIBRARIES
from ..grader.training.snapshot import StateSnapshot
from ..grader.training.update_check import Rule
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
    judge: SamePoint | None = None
    update_is_ours: bool = False  # only a gradient was given

    @property
    def findings(self) -> list[Json]:
        """Each has a `code` and a `message`."""
        return self.row.findings

    @property
    def agree(self) -> bool | None:
        return False if self.row.verdict not in ("pass", "warn") else super().agree

    def conclude(self, problem: Problem) -> None:
        if self.row.verdict == "fail" or not self.first_failures:
            return
        name, step = min(self.first_failures.items(), key=lambda failure: failure[1])
        if self.judge and self.judge.first_infinite_loss == step:
            cause = "exp overflows, or a probability is 0 before its logarithm"
            self.row.add("infinite-loss", f"the loss turns infinite at step {step:,}: {cause}")
        else:
            self.row.add(CAUSES[name], f"the {WORDS[name]} departs from PyTorch's at step {step:,}")

    def verdict(self) -> str:
        if self.agree is False and self.findings:
            lines = [f"{self.subject} DISAGREE:"]
        elif self.agree and not self.differences["update"]:
            lines = [f"{super().verdict()[:-1]}: in the loss and the gradient."]
            if not self.update_is_ours:
                lines[0] += " The update is not plain SGD, and was not compared."
        else:
            lines = [super().verdict()]
        for finding in self.findings:
            warning = "warning, " if CODES[finding["code"]] == "warn" and self.agree else ""
            lines.append(f"  {warning}{finding['code']}: {finding['message']}")
        return "\n".join(lines)

    def as_dict(self) -> Json:
        return super().as_dict() | {
            "findings": self.findings,
            "conventions": self.row.conventions,
            "settings": self.settings,
        }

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
    data: object,
    net: Any,
    loss: Any,
    updater: Any,
    destination: Destination,
    progress: Progress | None,
    **options: object,
) -> OwnComparison:
    _check_arguments(net, loss, updater, options)
    snapshot = StateSnapshot(net, loss, updater)
    problem = Problem(data, **{"device": snapshot.device()} | options)
    config, classes = problem.config, len(problem.data.encoder.classes)
    runs = {name: Trace(asdict(config), *problem.start) for name in ("yours", "PyTorch")}
    subject = f"your version on {data_title(problem.data.name)}"
    title = f"{subject}, batch size {config.batch_size}, {problem.device}"
    result = OwnComparison(title, runs, Agreement())

    snapshot.take([])
    try:
        network = Network(net, next(iter(problem.batches()))[0], classes)
        params = network.parameters()
        snapshot.restore()
        snapshot.take(params)  # lazy layers have theirs only now
        loss = loss or _usual_loss(network, config.label_smoothing)
        pieces = Pieces(network, loss, updater or torch.optim.SGD(params, config.lr))
        reference = pieces.watch(problem.batches(), result.row)
        snapshot.restore()
        _require_what_was_stated(reference, options, result.row)

        own = Own(pieces, reference, result.agreement)
        optimizer = _reference_optimizer(params, reference, pieces.updater, result, config.lr)
        result.judge, result.settings = own.judge, _settings(problem, params, optimizer)
        learners = {"PyTorch": BuiltIn(network, reference, optimizer), "yours": own}
        with monitored(result, problem, destination, progress, rounds=2) as monitor:
            for name, learner in learners.items():
                snapshot.restore()
                monitor.fit([Training(problem, learner, [runs[name]])])
            result.conclude(problem)  # also if no epoch was finished
    except Stop as stop:
        result.row.add(stop.code, stop.message)
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:
        result.row.add(error.code if isinstance(error, Mistake) else "exception", _blame(error))
    finally:
        snapshot.restore()
    return result


def _check_arguments(net: Any, loss: Any, updater: Any, options: Json) -> None:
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


def _require_what_was_stated(reference: Reference, options: Json, row: Result) -> None:
    """The setup is inferred, but `lr=` and `label_smoothing=` say what it should be."""
    setup, lr = reference.setup, options.get("lr")
    if options.get("label_smoothing") is not None:
        setup.smoothing = options["label_smoothing"]
    if lr is not None:
        for rule in filter(None, setup.rules):
            if abs(rule.meant / lr - 1) > 1e-3 and row.verdict != "fail":
                row.add("wrong-factor", f"the rate is {rule.meant:g}, not {lr:g}")
            rule.meant = lr
    row.conventions = setup.conventions()


def _blame(error: Exception) -> str:
    """The innermost line of the user's own, or else the piece that led into a library."""
    frames = traceback.extract_tb(error.__traceback__)
    if own := [frame for frame in frames if not frame.filename.startswith(LIBRARIES)]:
        return f"in {own[-1].name}, {describe(error, own[-1].filename)[0]}"
    functions = {frame.name for frame in frames}
    piece = "the loss"
    if functions & {Network.__init__.__name__, Network.run.__name__}:
        piece = "the net"
    elif take_step.__name__ in functions:
        piece = "the update"
    return describe(error, "", otherwise=piece)[0]


def _usual_loss(network: Network, smoothing: float) -> Any:
    def loss(y_hat: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        logits = y_hat.log() if network.gives_probabilities else y_hat
        return F.cross_entropy(logits, y, reduction="none", label_smoothing=smoothing)

    return loss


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
    reference: Reference,
    updater: object,
    result: OwnComparison,
    lr: float,
) -> torch.optim.Optimizer:
    """The user's optimizer if it is PyTorch's and sound, or else the SGD that was meant."""
    rules, is_sound = reference.setup.rules, result.row.verdict != "fail"
    result.title = ", ".join([result.title, *reference.setup.loss_words()])
    is_built_in = type(updater).__module__.startswith("torch.optim")
    if isinstance(updater, torch.optim.Optimizer) and is_built_in and (is_sound or not any(rules)):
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
