"""`sweep`: a grid of learning rates and penalties, trained as one stacked scratch model."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import scratch

from . import config, folders
from .errors import InputError, notify
from .experiment import Experiment
from .report import Progress, Report, Table, live
from .runs import Run
from .training import run_epoch

MAX_POINTS = 10_000
CHUNK_VALUES = 2**22  # weights and logits in one stack; a step holds a few times this


@dataclass(repr=False, eq=False)
class Sweep(Report):
    headline: str
    penalty: str  # "weight_decay" or "reg", whichever the user gave
    results: list[dict[str, Any]] = field(default_factory=list)
    best: dict[str, Any] | None = None
    seconds: float = 0.0
    run: Run | None = None  # the winner

    @property
    def ok(self) -> bool:  # type: ignore[override]
        return self.best is not None

    def edges(self) -> list[str]:
        """The ends of the grid that the winner lies on. No penalty is below 0."""
        found = []
        for name in ("lr", self.penalty):
            values = sorted({member[name] for member in self.results})
            if self.best and len(values) > 1:
                ends = {values[0] or None: "smallest", values[-1]: "largest"}
                if end := ends.get(self.best[name]):
                    found.append(f"the {end} {name.replace('_', ' ')}")
        return found

    def as_dict(self) -> dict[str, Any]:
        names = "headline", "penalty", "results", "best", "seconds"
        data = {"data": self.run.data} if self.run else {}
        return data | {name: getattr(self, name) for name in names} | {"edges": self.edges()}

    def blocks(self) -> list[str | Table]:
        penalty, best = self.penalty.replace("_", " "), self.best
        rows = [
            [f"{m['lr']:g}", f"{m[self.penalty]:g}", m["train_loss"], m["val_loss"], m["val_acc"],
             "diverged" if m["diverged"] else "best" * bool(best and m["history"] == best["history"])]
            for m in self.results
        ]  # fmt: skip
        summary = "Every member diverged: try smaller learning rates."
        if best:
            summary = (
                f"Best of {len(rows)}, trained in {self.seconds:.2f} s: lr {best['lr']:g}, {penalty} "
                f"{best[self.penalty]:g}; validation accuracy {best['val_acc']:.4f}, test accuracy {best['test_acc']:.4f}."
            )
        if edges := self.edges():
            summary += f"\nThe winner is on the grid's edge, at {' and '.join(edges)}: try values beyond it."
        return [
            self.headline,
            Table(["lr", penalty, "train loss", "val loss", "val acc", ""], rows),
            summary,
        ]

    def figure(self) -> Any:
        from .plots import sweep

        return sweep(self)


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
    if max(4, len(lrs or [])) * max(4, len(decays or regs or [])) > MAX_POINTS:
        raise InputError(f"the grid is past the limit of {MAX_POINTS:,} points")
    if options.get("validation") == 0:
        raise InputError("a sweep chooses on validation data, so --validation must be above 0")
    if options.get("validation") is None and options.get("recipe") != "cs231n":
        options["validation"] = 0.1
    with folders.claim(out, "sweep", save) as folder:
        experiment = Experiment(data, **options)
        settings = experiment.config
        lrs = lrs or _around(settings.lr)
        decays = [2 * value for value in regs] if regs else decays
        decays = decays or (
            _around(settings.weight_decay) if settings.weight_decay else [0, 1e-4, 1e-3, 1e-2]
        )
        grid = list(itertools.product(lrs, decays))
        title = experiment.new_run("scratch").headline(without=("lr", "weight_decay"))
        result = Sweep(title, "reg" if regs else "weight_decay")
        try:
            _search(experiment, grid, result, progress or live())
        except BaseException:
            if result.run:
                result.run.status = "interrupted"
                if folder:
                    notify(f"Keeping the best of {len(result.results)} members so far in {folder}")
            raise
        finally:
            if result.run and result.best:
                last = result.run.history[-1]
                scores = scratch.evaluate(
                    result.run.model(device=experiment.device),
                    experiment.loss("scratch"),
                    experiment.held["test"],
                )
                last["test_loss"], last["test_acc"] = map(float, scores)
                result.best = result.best | {"test_acc": last["test_acc"]}
                if folder:
                    result.run.save(folder, figure=None)
            if folder and result.results:
                folders.write(result, folder, "sweep.png", "sweep.json")
                if result.run:
                    folders.write(result.run, folder, "curves.png")
    return result


def _search(
    experiment: Experiment, grid: list[tuple[float, float]], result: Sweep, progress: Progress
) -> None:
    """Train the grid a chunk at a time. After each epoch `result` is complete so far."""
    settings, (C, D) = experiment.config, experiment.W.shape
    rows = max(1024, min(settings.batch_size, len(experiment.train)))
    chunks = math.ceil(len(grid) / max(1, CHUNK_VALUES // (C * (D + rows))))
    size, blank = math.ceil(len(grid) / chunks), experiment.new_run("scratch")
    starts = range(0, len(grid), size)
    for chunk, start in enumerate(starts):
        points, earlier = grid[start : start + size], (result.best, result.run)
        trainer, batches = experiment.trainer("scratch", points), experiment.batches()
        members: list[dict[str, Any]] = [
            {"lr": lr, "weight_decay": decay, "reg": decay / 2, "diverged": False, "history": []}
            for lr, decay in points
        ]
        for epoch in range(1, settings.epochs + 1):
            scores = run_epoch(experiment, "scratch", trainer, batches, ["val"])
            seconds = scores.pop("seconds")
            for k, member in enumerate(members):
                row = {"epoch": epoch} | {name: values[k] for name, values in scores.items()}
                member["diverged"] |= bool(experiment.divergence(row, *points[k]))
                member |= {name: None if member["diverged"] else row[name] for name in scores}
                if not member["diverged"]:
                    member["history"].append(row | {"seconds": seconds})
            best, run = earlier
            sound = [member for member in members if not member["diverged"]]
            leader = max(
                [best] * bool(best) + sound,
                key=lambda m: (m["val_acc"], -m["val_loss"]),
                default=None,
            )
            if leader and leader is not best:
                k = members.index(leader)
                best, run = leader, replace(
                    blank,
                    config=blank.config | {"lr": leader["lr"], "weight_decay": leader["weight_decay"]},
                    weight=trainer.model.W[k].to("cpu", copy=True),
                    bias=trainer.model.b[k, 0].to("cpu", copy=True),
                    history=[row | {"test_loss": None, "test_acc": None} for row in leader["history"]],
                )  # fmt: skip
            result.results[start:], result.best, result.run = members, best, run
            result.seconds += seconds
            progress(chunk * settings.epochs + epoch, len(starts) * settings.epochs, result)


def _axis(name: str, values: Any) -> list[float] | None:
    if values is None:
        return None
    values = values.tolist() if hasattr(values, "tolist") else values
    values = (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    return sorted({config.require(name, value, config.RULES[name]) for value in values or [values]})


def _around(value: float) -> list[float]:
    return [float(f"{value * factor:.2g}") for factor in (0.1, 0.3, 1, 3)]
