"""`sweep`: a grid of learning rates and penalties, trained as one stacked scratch model."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import scratch

from . import config, folders, training
from .errors import InputError, notify
from .experiment import Experiment
from .report import Progress, Report, Table, live
from .runs import Run

MAX_POINTS = 10_000
CHUNK_VALUES = 2**22  # weights and logits in one stack; a step holds a few times this

Member = dict[str, Any]
Point = tuple[float, float]  # lr and weight decay


@dataclass(repr=False, eq=False)
class Sweep(Report):
    headline: str
    penalty: str  # "weight_decay" or "reg", whichever the user gave
    results: list[Member] = field(default_factory=list)
    seconds: float = 0.0
    run: Run | None = None  # the winner

    @property
    def best(self) -> Member | None:
        """The highest validation accuracy; among equals, the lowest validation loss."""
        sound = (member for member in self.results if not member["diverged"])
        return max(sound, key=lambda m: (m["val_acc"], -m["val_loss"]), default=None)

    @property
    def ok(self) -> bool:
        return self.best is not None

    def edges(self) -> list[str]:
        """The ends of the grid that the winner lies on. No penalty is below 0."""
        found, best = [], self.best
        for name in ("lr", self.penalty):
            values = sorted({member[name] for member in self.results})
            if best and len(values) > 1:
                ends = {values[0] or None: "smallest", values[-1]: "largest"}
                if end := ends.get(best[name]):
                    found.append(f"the {end} {name.replace('_', ' ')}")
        return found

    def as_dict(self) -> dict[str, Any]:
        names = "headline", "penalty", "results", "best", "seconds"
        data = {"data": self.run.data} if self.run else {}
        return data | {name: getattr(self, name) for name in names} | {"edges": self.edges()}

    def blocks(self) -> list[str | Table]:
        penalty, best, rows = self.penalty.replace("_", " "), self.best, []
        for m in self.results:
            mark = "diverged" if m["diverged"] else "best" if m is best else ""
            scores = m["train_loss"], m["val_loss"], m["val_acc"]
            rows.append([f"{m['lr']:g}", f"{m[self.penalty]:g}", *scores, mark])
        summary = "Every member diverged: try smaller learning rates."
        if best:
            summary = (
                f"Best of {len(rows)}, trained in {self.seconds:.2f} s: lr {best['lr']:g}, "
                f"{penalty} {best[self.penalty]:g}; validation accuracy {best['val_acc']:.4f}, "
                f"test accuracy {best['test_acc']:.4f}."
            )
        if edges := " and ".join(self.edges()):
            summary += f"\nThe winner is on the grid's edge, at {edges}: try values beyond it."
        header = ["lr", penalty, "train loss", "val loss", "val acc", ""]
        return [self.headline, Table(header, rows), summary]

    def figure(self) -> Any:
        from .plots import sweep

        return sweep(self)

    def save(self, folder: Path) -> None:
        if self.run:
            self.run.save(folder, figure=None)
        folders.write(self, folder, "sweep.png", "sweep.json")
        if self.run:
            folders.draw(self.run.figure(), folder / "curves.png")


def sweep(
    data: Any = None,
    *,
    lr: Iterable[float] | float | None = None,
    weight_decay: Iterable[float] | float | None = None,
    reg: Iterable[float] | float | None = None,
    out: folders.Out = None,
    save: bool = True,
    progress: Progress | None = None,
    **options: Any,
) -> Sweep:
    """Train every pair of `lr` and penalty, choose on validation data, and save the winner."""
    lrs, decays, regs = _axis("lr", lr), _axis("weight_decay", weight_decay), _axis("reg", reg)
    config.validate({"weight_decay": decays and decays[0], "reg": regs and regs[0]}, [])
    if len(lrs or range(4)) * len(decays or regs or range(4)) > MAX_POINTS:
        raise InputError(f"the grid is past the limit of {MAX_POINTS:,} points")
    if options.get("validation") == 0:
        raise InputError("a sweep chooses on validation data, so --validation must be above 0")
    if options.get("validation") is None and options.get("recipe") != "cs231n":
        options["validation"] = 0.1
    progress = progress or live()
    with folders.claim(out, "sweep", save) as folder:
        experiment = Experiment(data, **options)
        usual = experiment.config
        decays = [2 * value for value in regs] if regs else decays
        decays = decays or _around(usual.weight_decay) or [0, 1e-4, 1e-3, 1e-2]
        chunks = _chunks(experiment, list(itertools.product(lrs or _around(usual.lr), decays)))
        title = experiment.new_run("scratch").headline(without=("lr", "weight_decay"))
        result = Sweep(title, "reg" if regs else "weight_decay")
        epochs = (epoch for points in chunks for epoch in _train(experiment, points, result))
        try:
            for done, _ in enumerate(epochs, 1):
                progress(done, len(chunks) * usual.epochs, result)
        except BaseException:
            if result.run and folder:
                result.run.status = "interrupted"
                notify(f"Keeping the best of {len(result.results)} members so far in {folder}")
            raise
        finally:
            if result.run and (best := result.best):
                model, held = result.run.model(device=experiment.device), experiment.held["test"]
                test = scratch.evaluate(model, experiment.loss("scratch"), held)
                for row in (best, result.run.history[-1]):
                    row |= training.scores("test", test, held)
            if folder and result.results:
                result.save(folder)
    return result


def _chunks(experiment: Experiment, grid: list[Point]) -> list[list[Point]]:
    C, D = experiment.W.shape
    rows = max(1024, min(experiment.config.batch_size, len(experiment.train)))
    count = math.ceil(len(grid) / max(1, CHUNK_VALUES // (C * (D + rows))))
    size = math.ceil(len(grid) / count)
    return [grid[start : start + size] for start in range(0, len(grid), size)]


def _train(experiment: Experiment, points: list[Point], result: Sweep) -> Iterator[None]:
    """Train one stack. Yields after each epoch, when `result` is complete so far."""
    trainer, batches = experiment.trainer("scratch", points), experiment.batches()
    earlier, earlier_run = result.results, result.run
    members: list[Member] = [
        {"lr": lr, "weight_decay": decay, "reg": decay / 2, "diverged": False, "history": []}
        for lr, decay in points
    ]
    for epoch in range(1, experiment.config.epochs + 1):
        scores = training.run_epoch(experiment, "scratch", trainer, batches, ["val"])
        seconds = scores.pop("seconds")
        for k, member in enumerate(members):
            row = {"epoch": epoch} | {name: values[k] for name, values in scores.items()}
            member["diverged"] |= bool(experiment.divergence(row, *points[k]))
            member |= {name: None if member["diverged"] else row[name] for name in scores}
            if not member["diverged"]:
                member["history"].append(row | {"seconds": seconds})
        result.results, result.run = earlier + members, earlier_run
        result.seconds += seconds
        if (best := result.best) in members and best:
            k, run = members.index(best), experiment.new_run("scratch")
            run.config |= {"lr": best["lr"], "weight_decay": best["weight_decay"]}
            run.weight = trainer.model.W[k].to("cpu", copy=True)
            run.bias = trainer.model.b[k, 0].to("cpu", copy=True)
            run.history = [row | {"test_loss": None, "test_acc": None} for row in best["history"]]
            result.run = run
        yield


def _axis(name: str, values: Any) -> list[float] | None:
    if values is None:
        return None
    values = values.tolist() if hasattr(values, "tolist") else values
    several = isinstance(values, Iterable) and not isinstance(values, str) and list(values)
    return sorted({config.require(name, v, config.RULES[name]) for v in several or [values]})


def _around(value: float) -> list[float]:
    return [float(f"{value * factor:.2g}") for factor in (0.1, 0.3, 1, 3) if value]
