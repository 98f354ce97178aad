"""A run as `train` and `load` return it: the trained model, and what is printed of it."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
import torch

from ..base import statistics, summary
from ..base.config import Config
from ..base.errors import printable
from ..base.report import Json, Report, Table, thinned, to_csv
from ..data import overlap
from ..engine.problem import Problem
from . import storage
from .model import TrainedModel

if TYPE_CHECKING:
    from ..plots import Figure

SCORES = [f"{split}_{score}" for split in ("train", "val", "test") for score in ("loss", "acc")]


class Outcome(Report):
    """A result that training fills in."""

    def conclude(self, problem: Problem) -> None:
        """Work that waits for the last epoch, however training ends."""


def data_title(name: str) -> str:
    return "the bundled sample of Fashion-MNIST" if name == "sample" else printable(name)


class Run(TrainedModel, Outcome):
    @classmethod
    def start(cls, problem: Problem, track: str, settings: Config | None = None) -> "Run":
        W, b = problem.start
        return cls(
            config=asdict(settings or problem.config),
            weight=W,
            bias=b,
            data=problem.data.name,
            track=track,
            device=str(problem.device),
            origin=problem.data.origin,
            encoder=problem.data.encoder,
            scaling=problem.scaling,
            test=problem.data.test,
        )

    @property
    def ok(self) -> bool:
        return self.status == "finished"

    def conclude(self, problem: Problem) -> None:
        data, test, C = problem.data, problem.data.test, len(self.classes)
        if not self.history or not (problem.own_data or data.origin["test_data"]):
            return
        self.seen = np.unique(problem.hashes)
        counts = np.bincount(data.train.y, minlength=C)
        usual = int(counts.argmax())
        for name in {"test", "val"} & problem.held.keys():
            counts = counts + np.bincount(problem.held[name].dataset.y.cpu().numpy(), minlength=C)
        batches = self.batched_logits(test.X, problem.device)
        predicted = torch.cat([O.argmax(1) for O in batches]).cpu().numpy()
        equal = int(np.isin(test.hashes(self.encoder.pixels), self.seen).sum())
        chance = 0 if self.encoder.pixels else overlap.chance_of_a_twin(data.train, problem.hashes)
        right, baseline = int((predicted == test.y).sum()), float((test.y == usual).mean())
        self.summary = data.notes | {
            "classes": dict(zip(self.classes, counts.tolist())),
            "lone": [self.classes[k] for k in np.flatnonzero(counts == 1)],
            "chosen": problem.chosen,
            "chance_of_a_twin": chance,
            "shared": equal if overlap.is_a_leak(equal, len(test), chance) else 0,
            "accuracy": right / len(test),
            "accuracy_interval": statistics.interval(right, len(test)),
            "baseline": {self.classes[usual]: baseline},
            "no_better": right / len(test) <= baseline,
            "never_predicted": [self.classes[k] for k in np.setdiff1d(test.y, predicted)],
        }

    def remarks(self) -> list[str | Table]:
        return ["\n".join(summary.lines(self.summary))] if self.summary else []

    def last_line(self) -> list[str | Table]:
        return [summary.last_line(self.summary)] if self.summary else []

    def headline(self, without: Sequence[str] = ()) -> str:
        """The data and the settings that matter, in one line."""
        parts = [f"{self.config['loss']} on {data_title(self.data)}"]
        for name in "lr", "batch_size", "weight_decay", "momentum", "label_smoothing":
            if self.config[name] and name not in without:
                parts.append(f"{name.replace('_', ' ')} {self.config[name]:g}")
        return ", ".join([*parts, self.config["dtype"], self.device])

    def as_dict(self) -> Json:
        return storage.metrics(self)

    def columns(self) -> list[str]:
        """Those of the history. A run that diverged at once still has the usual ones."""
        names = ["epoch", *SCORES, "seconds"]
        return [name for name in names if self.config["validation"] or not name.startswith("val")]

    def to_csv(self) -> str:
        names = self.columns()
        return to_csv([names, *([row[name] for name in names] for row in self.history)])

    def blocks(self) -> list[str | Table]:
        blocks: list[str | Table] = [f"{self.track}: {self.headline()}"]
        if self.history:
            names = self.columns()
            rows = [[row[name] for name in names] for row in thinned(self.history)]
            blocks.append(Table([name.replace("_", " ") for name in names], rows))
        return blocks + self.remarks() + self.last_line()

    def figure(self, log: bool = False) -> "Figure | None":
        from .. import plots

        if not self.history:
            return None
        return plots.curves(f"{self.track}: {self.headline()}", [self.history], log=log)

    def contents(self) -> dict[str, bytes]:
        return storage.files(self)
