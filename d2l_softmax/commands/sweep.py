"""`sweep`: a grid of learning rates, penalties and batch sizes, trained in stacks."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ..base import config
from ..base.config import Config
from ..base.errors import InputError
from ..base.folders import Destination, Out
from ..base.report import Json, Progress, Table, dumps
from ..engine import threads
from ..engine.fit import Training, score
from ..engine.learners import Scratch
from ..engine.problem import Problem
from ..engine.stack import Stack
from ..runs import Run
from ..runs.report import Outcome
from .monitor import Monitor, monitored

if TYPE_CHECKING:
    from ..plots import Figure

MAX_POINTS = 10_000
CHUNK_VALUES = 2**22  # weights and logits in one stack; a step holds a few times this
SCORES = "train_loss", "train_acc", "val_loss", "val_acc"


@dataclass(repr=False, eq=False)
class Sweep(Outcome):
    headline: str
    penalty: str  # "weight_decay" or "reg", whichever the user gave
    results: list[Json] = field(default_factory=list)
    seconds: float = 0.0
    run: Run | None = None  # the winner

    def ranked(self) -> list[Json]:
        """By validation accuracy; among equals, by validation loss."""
        sound = (member for member in self.results if not member["diverged"])
        return sorted(sound, key=lambda member: (-member["val_acc"], member["val_loss"]))

    @property
    def best(self) -> Json | None:
        return next(iter(self.ranked()), None)

    @property
    def ok(self) -> bool:
        return self.best is not None

    def varied(self) -> list[str]:
        sizes = {member.get("batch_size") for member in self.results}
        return ["lr", self.penalty, "batch_size"] if len(sizes) > 1 else ["lr", self.penalty]

    def edges(self) -> list[str]:
        """The ends of the grid that the winner lies on. No penalty is below 0."""
        found, best = [], self.best
        for name in self.varied():
            values = sorted({member[name] for member in self.results})
            if best and len(values) > 1:
                ends = {values[0] or None: "smallest", values[-1]: "largest"}
                if end := ends.get(best[name]):
                    found.append(f"the {end} {name.replace('_', ' ')}")
        return found

    def conclude(self, problem: Problem) -> None:
        """Only the winner meets the test set."""
        if self.run and (best := self.best):
            W, b = self.run.weight.to(problem.device), self.run.bias.to(problem.device)
            test = score(Scratch(W, b, problem.config), "test", problem.held["test"])
            scores = {name: values[0] for name, values in test.items()}
            self.run.history = [row | dict.fromkeys(scores) for row in self.run.history]
            for row in best, self.run.history[-1]:
                row |= scores
            self.run.conclude(problem)

    def as_dict(self) -> Json:
        names = "headline", "penalty", "results", "best", "seconds"
        data = {"data": self.run.data, "summary": self.run.summary} if self.run else {}
        return data | {name: getattr(self, name) for name in names} | {"edges": self.edges()}

    def blocks(self) -> list[str | Table]:
        varied, best, rows = self.varied(), self.best, []
        header = [name.replace("_", " ") for name in varied]
        for m in self.results:
            mark = "diverged" if m["diverged"] else "best" if m is best else ""
            scores = m["train_loss"], m["val_loss"], m["val_acc"]
            rows.append([*(f"{m[name]:g}" for name in varied), *scores, mark])
        summary = "Every member diverged: try smaller learning rates."
        if best:
            settings = ", ".join(f"{words} {best[name]:g}" for words, name in zip(header, varied))
            summary = f"Best of {len(rows)}, trained in {self.seconds:.2f} s: {settings}; "
            summary += f"validation accuracy {best['val_acc']:.4f}"
            summary += f", test accuracy {best['test_acc']:.4f}." if "test_acc" in best else "."
        if edges := " and ".join(self.edges()):
            summary += f"\nThe winner is on the grid's edge, at {edges}: try values beyond it."
        table = Table([*header, "train loss", "val loss", "val acc", ""], rows)
        if not self.run:
            return [self.headline, table, summary]
        return [self.headline, table, *self.run.remarks(), summary, *self.run.last_line()]

    def figure(self, log: bool = False) -> "Figure":
        from ..plots import sweep

        return sweep(self.headline, self.results, self.varied(), self.ranked(), log)

    def figures(self) -> Json:
        return {"sweep.png": self.figure()} | (self.run.figures() if self.run else {})

    def contents(self) -> dict[str, bytes]:
        return (self.run.contents() if self.run else {}) | {
            "sweep.json": dumps(self.as_dict()).encode()
        }


def _train_stack(problem: Problem, members: list[Config], result: Sweep, monitor: Monitor) -> None:
    """After each epoch, the result is complete so far."""
    runs = [Run.start(problem, "scratch", member) for member in members]
    learner = problem.accelerate(Stack(problem.W, problem.b, members))
    training, earlier = Training(problem, learner, runs, unseen="test"), replace(result)

    def collect() -> None:
        rows = list(map(_member, runs))
        result.results = earlier.results + rows
        result.seconds = earlier.seconds + training.seconds
        best = result.best
        result.run = next((run for run, row in zip(runs, rows) if row is best), earlier.run)

    monitor.fit([training], collect)


def _member(run: Run) -> Json:
    member = {name: run.config[name] for name in ("lr", "weight_decay", "batch_size")}
    member |= {"reg": member["weight_decay"] / 2, "diverged": run.status == "diverged"}
    scores = {name: None if member["diverged"] else run.history[-1][name] for name in SCORES}
    return member | scores | {"history": run.history}


@threads.one_thread()
def sweep(
    data: object = None,
    *,
    lr: Iterable[float] | float | None = None,
    weight_decay: Iterable[float] | float | None = None,
    reg: Iterable[float] | float | None = None,
    batch_size: Iterable[int] | int | None = None,
    out: Out = None,
    save: bool = True,
    progress: Progress | None = None,
    **options: object,
) -> Sweep:
    """Train every combination of the values, choose on validation data, and save the winner."""
    lrs, decays, regs = _axis("lr", lr), _axis("weight_decay", weight_decay), _axis("reg", reg)
    sizes = list(map(int, _axis("batch_size", batch_size)))
    config.validate({"weight_decay": min(decays, default=None), "reg": min(regs, default=None)}, [])
    points = (len(lrs) or 4) * (len(decays or regs) or 4) * (len(sizes) or 1)
    if points > MAX_POINTS:
        raise InputError(f"the grid is past the limit of {MAX_POINTS:,} points")
    if options.get("validation") == 0:
        raise InputError("a sweep chooses on validation data, so --validation must be above 0")
    if options.get("validation") is None and options.get("recipe") != "cs231n":
        options["validation"] = 0.1
    destination = Destination(out, "sweep", save)
    problem = Problem(data, "scratch", points, batch_size=min(sizes, default=None), **options)
    usual = problem.config
    decays = [2 * value for value in regs] or decays
    rate = usual.lr
    if not decays:
        centre = problem.best_decay(max(lrs, default=None)) or usual.weight_decay
        decays = _around(centre) if centre else [0, 1e-4, 1e-3, 1e-2]
        if centre and not problem.data.encoder.pixels:
            rate = min(rate, config.LARGEST_SHRINK / centre)
    grid = list(itertools.product(lrs or _around(rate), decays))
    stacks = [s for size in sizes or [usual.batch_size] for s in _stacks(problem, grid, size)]
    varied = ["lr", "weight_decay", "batch_size"] if len(sizes) > 1 else ["lr", "weight_decay"]
    result = Sweep(
        Run.start(problem, "scratch").headline(varied), "reg" if regs else "weight_decay"
    )
    with monitored(result, problem, destination, progress, len(stacks)) as monitor:
        for members in stacks:
            _train_stack(problem, members, result, monitor)
    if result.run:
        result.run.folder = result.folder
    return result


def _stacks(problem: Problem, grid: list[tuple[float, float]], size: int) -> Iterator[list[Config]]:
    (C, D), rows = problem.W.shape, max(1024, min(size, len(problem.train)))
    count = math.ceil(len(grid) / max(1, CHUNK_VALUES // (C * (D + rows))))
    length, settings = math.ceil(len(grid) / count), replace(problem.config, batch_size=size)
    for start in range(0, len(grid), length):
        points = grid[start : start + length]
        yield [replace(settings, lr=lr, weight_decay=decay) for lr, decay in points]


def _axis(name: str, values: object) -> list[float]:
    if values is None:
        return []
    values = values.tolist() if hasattr(values, "tolist") else values
    several = isinstance(values, Iterable) and not isinstance(values, str) and list(values)
    return sorted({config.require(name, v, config.RULES[name]) for v in several or [values]})


def _around(value: float) -> list[float]:
    return [float(f"{value * factor:.2g}") for factor in (0.1, 0.3, 1, 3)]
