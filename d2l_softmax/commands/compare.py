"""`compare`: train both tracks from one start on the same batches, and judge them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from . import devices, folders
from .errors import InputError, notify
from .experiment import Experiment
from .judge import Judge, gap
from .report import Progress, Report, Table, live, thinned
from .runs import TRACKS, Run
from .training import Training

WORDS = {"loss": "loss", "grad": "gradient", "update": "update"}


@dataclass(repr=False, eq=False)
class Comparison(Report):
    runs: dict[str, Run]
    differences: dict[str, list[float]]  # by step: loss, grad and update at the same weights; drift
    first_failures: dict[str, int] = field(default_factory=dict)
    kinks: int = 0

    @property
    def agree(self) -> bool | None:
        """None if the runs diverged or were interrupted before any disagreement."""
        return False if self.first_failures else all(run.ok for run in self.runs.values()) or None

    @property
    def ok(self) -> bool:
        return bool(self.agree)

    @property
    def max_loss_diff(self) -> float:
        return max(self.differences["loss"], default=0.0)

    @property
    def max_grad_diff(self) -> float:
        return max(self.differences["grad"], default=0.0)

    @property
    def max_update_diff(self) -> float:
        return max(self.differences["update"], default=0.0)

    @property
    def weight_drift(self) -> float:
        """How far apart the two free runs' weights have ended."""
        return gap(*([run.weight, run.bias] for run in self.runs.values()))

    def verdict(self) -> str:
        if self.first_failures:
            where = (
                f"the {WORDS[name]} from step {step}" for name, step in self.first_failures.items()
            )
            return f"The tracks DISAGREE: {', '.join(where)}."
        if not self.agree:
            diverged = any(run.message for run in self.runs.values())
            return f"No verdict: the run {'diverged' if diverged else 'was interrupted'}."
        return f"The tracks agree at all {len(self.differences['loss']):,} steps."

    def as_dict(self) -> dict[str, Any]:
        names = (
            "agree max_loss_diff max_grad_diff max_update_diff weight_drift kinks first_failures"
        )
        return {
            "data": self.runs["scratch"].data,
            **{name: getattr(self, name) for name in names.split()},
            "runs": {track: run.as_dict() for track, run in self.runs.items()},
            "differences": self.differences,
        }

    def blocks(self) -> list[str | Table]:
        scores = "train_loss", "train_acc", "test_loss", "test_acc"
        pairs = thinned(list(zip(*(run.history for run in self.runs.values()))))
        rows = [[a["epoch"], *(row[name] for name in scores for row in (a, b))] for a, b in pairs]
        header = ["", *(word for name in scores for word in name.split("_"))]
        table = Table(header, [["epoch", *list(self.runs) * len(scores)], *rows])
        kinks = f" ({self.kinks} steps had rows on a kink, which were left out)" * bool(self.kinks)
        seconds = (
            f"{track} {sum(row['seconds'] for row in run.history):.2f} s"
            for track, run in self.runs.items()
        )
        summary = (
            f"Largest difference at the same weights: loss {self.max_loss_diff:.1e}, "
            f"gradient {self.max_grad_diff:.1e}, update {self.max_update_diff:.1e}{kinks}\n"
            f"The free runs' weights end {self.weight_drift:.1e} apart. "
            f"Training: {', '.join(seconds)}\n"
        )
        return [self.runs["scratch"].headline(), table, summary + self.verdict()]

    def figure(self) -> Any:
        from .plots import comparison

        return comparison(self)

    def save(self, folder: Path) -> None:
        for track, run in self.runs.items():
            if run.history:
                run.save(folder / track, figure=None)
        folders.write(self, folder, "curves.png")


def compare(
    data: Any = None,
    *,
    out: folders.Out = None,
    save: bool = True,
    progress: Progress | None = None,
    **options: Any,
) -> Comparison:
    """Train and judge both tracks. `options` are the command's, as in `dtype="float64"`."""
    if options.get("compile"):
        raise InputError("compare judges the tracks as they are written, so it has no --compile")
    progress = progress or live()
    with folders.claim(out, "compare", save) as folder, devices.full_precision():
        experiment = Experiment(data, **options)
        trainings = {track: Training(experiment, track) for track in TRACKS}
        judge = Judge(experiment, trainings["concise"].trainer)
        losses = [_record_losses(training.trainer) for training in trainings.values()]
        runs = {track: training.run for track, training in trainings.items()}
        drift: list[float] = []
        result = Comparison(runs, {}, judge.first_failures)
        epochs = experiment.config.epochs
        try:
            for done in range(1, epochs + 1):
                judge.seconds = 0
                for training in trainings.values():
                    training.advance()
                judge.shadow.schedule()
                drift += (torch.stack(losses[0]) - torch.stack(losses[1])).abs().tolist()
                result.differences, result.kinks = judge.differences | {"drift": drift}, judge.kinks
                if message := runs["concise"].message or runs["scratch"].message:
                    notify(message)
                    break
                runs["concise"].history[-1]["seconds"] -= judge.seconds
                for steps in losses:
                    steps.clear()
                progress(done, epochs, result)
        except BaseException:
            for run in runs.values():
                run.status = "interrupted"
            if folder and drift:
                notify(f"Keeping {len(runs['concise'].history)} finished epochs in {folder}")
            raise
        finally:
            if folder and drift:
                result.save(folder)
    return result


def _record_losses(trainer: Any) -> list[Tensor]:
    """A list that gains the mean loss of each step that the trainer takes."""
    losses, step = [], trainer.step

    def recording(X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        loss, count = step(X, y)
        losses.append(loss / len(y))
        return loss, count

    trainer.step = recording
    return losses
