"""A trained model with its history, and the folder that it is saved in."""

import io
import json
import math
import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from .base import config, folders, summary
from .base.config import Config
from .base.errors import InputError, notify, printable
from .base.report import Json, Table, dumps, thinned
from .data.loaders import Loader, Resident, Scaling
from .data.rows import Schema
from .data.splits import Split
from .engine import devices, speed
from .engine.fit import Outcome, Trace
from .engine.problem import Problem
from .tracks import TRACKS, concise, scratch

if TYPE_CHECKING:
    from .plots import Figure

FORMAT_VERSION = 2
SCORES = [f"{split}_{score}" for split in ("train", "val", "test") for score in ("loss", "acc")]


@dataclass(repr=False, eq=False, kw_only=True)
class Run(Trace, Outcome):
    data: str
    track: str
    device: str
    origin: Json  # how to read the test rows again
    schema: Schema
    scaling: Scaling
    summary: Json = field(default_factory=dict)  # what a user should know of their own data
    seen: np.ndarray | None = None  # a hash of each of its training rows
    test: Split | None = None  # kept in memory only

    @classmethod
    def start(cls, problem: Problem, track: str, settings: Config | None = None) -> "Run":
        data = problem.data
        return cls(
            asdict(settings or problem.config), *problem.start, data=data.name, track=track,
            device=str(problem.device), origin=data.origin, schema=data.schema,
            scaling=problem.scaling, test=data.test,
        )  # fmt: skip

    @property
    def ok(self) -> bool:
        return self.status == "finished"

    @property
    def classes(self) -> list[str]:
        return self.schema.classes

    def model(
        self, track: str | None = None, device: devices.Device = "cpu"
    ) -> "scratch.Model | concise.Model":
        """The weights in either track's Model, which takes rows scaled by `self.scaling`."""
        track = config.require("track", track or self.track, config.one_of(TRACKS))
        device = devices.choose(device, self.weight.dtype)
        return TRACKS[track].Model(self.weight.to(device), self.bias.to(device))

    def linear(self) -> nn.Linear:
        """A plain layer with the scaling folded in: raw features, or flat pixels in [0, 1]."""
        W = self.weight.double() / self.scaling.scale.flatten()
        b = self.bias.double() - (
            0 if self.scaling.mean is None else W @ self.scaling.mean.flatten()
        )
        layer = nn.Linear(W.shape[1], len(W), device="meta")
        layer.load_state_dict(
            {"weight": W * (255 if self.schema.pixels else 1), "bias": b}, assign=True
        )
        return layer.to(self.weight.dtype)

    def logits(self, X: np.ndarray, device: devices.Device = "auto") -> Tensor:
        """(N, C) on the CPU, for an array in the form that `schema` describes."""
        return torch.cat([logits.cpu() for logits in self.batched_logits(X, device)])

    def batched_logits(self, X: np.ndarray, device: devices.Device) -> Iterator[Tensor]:
        speed.keep_heap()
        device, dtype = devices.choose(device, self.weight.dtype), self.weight.dtype
        model = scratch.Model(self.weight.to(device), self.bias.to(device))
        rows = Resident(Split(X, np.zeros(len(X), np.int64)), self.scaling, device, dtype)
        return (model(batch) for batch, _ in Loader(rows, 1024))

    def probabilities(self, logits: Tensor) -> np.ndarray | None:
        """Only cross-entropy's logits stand for probabilities."""
        if self.config["loss"] != "cross-entropy":
            return None
        return scratch.softmax(logits.double()).numpy()

    def conclude(self, problem: Problem) -> None:
        data, test, C = problem.data, problem.data.test, len(self.classes)
        if not self.history or not (problem.own_data or data.origin["test_data"]):
            return
        self.seen = problem.seen
        counts = np.bincount(data.train.y, minlength=C)
        usual = int(counts.argmax())
        for name in {"test", "val"} & problem.held.keys():
            counts = counts + np.bincount(problem.held[name].dataset.y.cpu().numpy(), minlength=C)
        predicted = (
            torch.cat([O.argmax(1) for O in self.batched_logits(test.X, problem.device)])
            .cpu()
            .numpy()
        )
        shared = int(np.isin(test.hashes(self.schema.pixels), self.seen).sum())
        baseline = float((test.y == usual).mean())
        self.summary = data.notes | {
            "classes": dict(zip(self.classes, counts.tolist())),
            "lone": [self.classes[k] for k in np.flatnonzero(counts == 1)],
            "shared": shared,
            "baseline": {self.classes[usual]: baseline},
            "no_better": bool((predicted == test.y).mean() <= baseline),
            "never_predicted": [self.classes[k] for k in np.setdiff1d(test.y, predicted)],
        }

    def remarks(self) -> list[str | Table]:
        return ["\n".join(summary.lines(self.summary))] if self.summary else []

    def headline(self, without: Sequence[str] = ()) -> str:
        """The data and the settings that matter, in one line."""
        data = (
            "the bundled sample of Fashion-MNIST" if self.origin["data"] == "sample" else self.data
        )
        names = "lr", "batch_size", "weight_decay", "momentum", "label_smoothing"
        numbers = {name: self.config[name] for name in names if name not in without}
        settings = [
            f"{name.replace('_', ' ')} {value:g}" for name, value in numbers.items() if value
        ]
        subject = f"{self.config['loss']} on {printable(data)}"
        return ", ".join([subject, *settings, self.config["dtype"], self.device])

    def as_dict(self) -> Json:
        names = (
            "data",
            "track",
            "device",
            "status",
            "message",
            "config",
            "classes",
            "history",
            "summary",
        )
        return {"format_version": FORMAT_VERSION} | {name: getattr(self, name) for name in names}

    def blocks(self) -> list[str | Table]:
        blocks: list[str | Table] = [f"{self.track}: {self.headline()}"]
        if self.history:
            names = [name for name in ("epoch", *SCORES, "seconds") if name in self.history[-1]]
            rows = [[row[name] for name in names] for row in thinned(self.history)]
            blocks.append(Table([name.replace("_", " ") for name in names], rows))
        return blocks + self.remarks()

    def figure(self) -> "Figure | None":
        from .plots import curves

        return curves(f"{self.track}: {self.headline()}", [self.history]) if self.history else None

    def contents(self) -> dict[str, bytes]:
        state = {
            "format_version": FORMAT_VERSION,
            "state_dict": {"weight": self.weight.clone(), "bias": self.bias.clone()},
            "mean": self.scaling.mean,
            "scale": self.scaling.scale,
            "schema": vars(self.schema),
            "origin": self.origin,
        }
        torch.save(state, model := io.BytesIO())
        files = {"model.pt": model.getvalue(), "metrics.json": dumps(self.as_dict()).encode()}
        if self.seen is not None:  # apart from the model, so that sharing that reveals no row
            np.save(hashes := io.BytesIO(), self.seen)
            files["rows.npy"] = hashes.getvalue()
        return files


def locate(name: str | os.PathLike[str]) -> Path:
    """The folder of the newest run that was saved under this name."""
    folder = Path(name).expanduser()
    if folder.name in ("model.pt", "metrics.json"):
        return folder.parent
    # Runs go into dated folders where the name holds other files, and version 1 put all later ones
    # there. A run that has moved an earlier one aside is newer than those.
    dated = sorted(filter(folders.saved_at, folder.glob("[0-9]" * 8 + "-[0-9]*")))
    dated.sort(key=lambda place: folders.saved_at(place) or 0)
    if not dated or any(folder.glob("earlier-*")):
        return folder
    notify(f"Opening {dated[-1]}, the newest run in {folder}")
    return dated[-1]


def _migrate(state: Json) -> None:
    """Version 1 encoded nothing, and did not record its pixels' unit."""
    flat = not state["schema"]["pixels"] and len(state["schema"]["shape"]) == 1
    state["schema"] |= {"fills": state["mean"].tolist() if flat else None, "unit": None}


def load(run: str | os.PathLike[str] | Run) -> Run:
    """Open a run's folder. A comparison's folder gives its scratch run."""
    if isinstance(run, Run):
        return run
    folder = locate(run)
    if (folder / "scratch/model.pt").is_file() and not (folder / "model.pt").exists():
        folder /= "scratch"
    for name in ("model.pt", "metrics.json"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} is not a run: it has no {name}")
    try:
        metrics = json.loads((folder / "metrics.json").read_text())
        with zipfile.ZipFile(folder / "model.pt") as archive:
            if archive.testzip():  # torch writes checksums, and never reads them
                raise ValueError("a checksum fails")
        state = torch.load(folder / "model.pt", map_location="cpu", weights_only=True)
        if state["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {state['format_version']}; upgrade d2l-softmax"
            )
        if state["format_version"] == 1:
            _migrate(state)
        loaded = Run(
            **{
                name: metrics[name]
                for name in ("data", "track", "device", "config", "history", "status", "message")
            },
            **state["state_dict"],
            origin=state["origin"],
            schema=Schema(**state["schema"]),
            scaling=Scaling(state["mean"], state["scale"]),
            summary=metrics.get("summary", {}),
            seen=np.load(folder / "rows.npy") if (folder / "rows.npy").exists() else None,
        )
        if loaded.weight.shape != (len(metrics["classes"]), math.prod(loaded.schema.shape)):
            raise ValueError("the weights do not fit the classes")
        loaded.blocks()  # fails here, not later, on a history or configuration with parts missing
    except InputError:
        raise
    except Exception as error:  # torch.load raises many kinds on a damaged file
        raise InputError(
            f"{folder}: one of its files is damaged, or is not from d2l-softmax"
        ) from error
    loaded.folder = folder
    return loaded
