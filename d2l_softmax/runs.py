"""A trained model with its history, and the folder that it is saved in."""

import json
import math
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import concise
import scratch

from . import config, devices, folders
from .data.dataset import Split
from .data.loaders import Loader, Resident, Scaling
from .data.rows import Schema
from .errors import InputError, notify
from .report import Report, Table, printable, thinned

FORMAT_VERSION = 1
TRACKS = {"scratch": scratch, "concise": concise}
SCORES = [f"{split}_{score}" for split in ("train", "val", "test") for score in ("loss", "acc")]


@dataclass(repr=False, eq=False)
class Run(Report):
    data: str
    track: str
    device: str
    config: dict[str, Any]
    origin: dict[str, Any]  # how to read the test rows again
    schema: Schema
    scaling: Scaling
    weight: Tensor  # (C, D), on the CPU, after the last finished epoch
    bias: Tensor
    history: list[dict[str, Any]] = field(default_factory=list)
    status: str = "finished"  # or "interrupted" or "diverged"
    message: str | None = None
    test: Split | None = None  # kept in memory only

    @property
    def ok(self) -> bool:
        return self.status == "finished"

    @property
    def classes(self) -> list[str]:
        return self.schema.classes

    def model(self, track: str | None = None, device: str | torch.device = "cpu") -> Any:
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

    def logits(self, X: Any, device: str | torch.device = "auto") -> Tensor:
        """(N, C) on the CPU, for an array in the form that `schema` describes."""
        model = self.model("scratch", device)
        rows = Resident(Split(X, np.zeros(len(X))), self.scaling, model.W.device, model.W.dtype)
        return torch.cat([model(batch).cpu() for batch, _ in Loader(rows, 1024)])

    def probabilities(self, logits: Tensor) -> np.ndarray | None:
        """Only cross-entropy's logits stand for probabilities."""
        if self.config["loss"] != "cross-entropy":
            return None
        return scratch.softmax(logits.double()).numpy()

    def headline(self, without: tuple[str, ...] = ()) -> str:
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

    def as_dict(self) -> dict[str, Any]:
        names = "data", "track", "device", "status", "message", "config", "classes", "history"
        return {"format_version": FORMAT_VERSION} | {name: getattr(self, name) for name in names}

    def blocks(self) -> list[str | Table]:
        blocks: list[str | Table] = [f"{self.track}: {self.headline()}"]
        if self.history:
            names = [name for name in ("epoch", *SCORES, "seconds") if name in self.history[-1]]
            rows = [[row[name] for name in names] for row in thinned(self.history)]
            blocks.append(Table([name.replace("_", " ") for name in names], rows))
        return blocks

    def figure(self) -> Any:
        from .plots import curves

        return curves([self]) if self.history else None

    def save(self, folder: Path, figure: str | None = "curves.png") -> None:
        state = {
            "format_version": FORMAT_VERSION,
            "state_dict": {"weight": self.weight, "bias": self.bias},
            "mean": self.scaling.mean,
            "scale": self.scaling.scale,
            "schema": asdict(self.schema),
            "origin": self.origin,
        }
        folder.mkdir(exist_ok=True)
        with folders.atomic(folder / "model.pt") as path, path.open("wb") as file:
            torch.save(state, file)
        folders.write(self, folder, figure)


def load(run: str | os.PathLike[str] | Run) -> Run:
    """Open a run's folder. A comparison's folder gives its scratch run."""
    if isinstance(run, Run):
        return run
    folder = Path(run).expanduser()
    folder = folder.parent if folder.name in ("model.pt", "metrics.json") else folder
    inside = sorted(path.parent for path in folder.glob("[0-9]*/metrics.json"))
    if inside and (folder / "metrics.json").exists():
        notify(f"Opening the first run saved in {folder}; the latest is {inside[-1]}")
    if (folder / "scratch/model.pt").is_file() and not (folder / "model.pt").exists():
        folder /= "scratch"
    for name in ("model.pt", "metrics.json"):
        if not (folder / name).is_file():
            hint = f"; did you mean {inside[-1]}?" if inside else ""
            raise InputError(f"{folder} is not a run: it has no {name}{hint}")
    try:
        metrics = json.loads((folder / "metrics.json").read_text())
        state = torch.load(folder / "model.pt", map_location="cpu", weights_only=True)
        if state["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} has format version {state['format_version']}; upgrade d2l-softmax"
            )
        loaded = Run(
            **{
                name: metrics[name]
                for name in ("data", "track", "device", "config", "history", "status", "message")
            },
            **state["state_dict"],
            origin=state["origin"],
            schema=Schema(**state["schema"]),
            scaling=Scaling(state["mean"], state["scale"]),
        )
        if loaded.weight.shape != (len(metrics["classes"]), math.prod(loaded.schema.shape)):
            raise ValueError("the weights do not fit the classes")
        loaded.blocks()  # fails here, not later, on a history or configuration with parts missing
    except InputError:
        raise
    except Exception as error:  # torch.load raises many kinds on a damaged file
        raise InputError(
            f"{folder}: model.pt or metrics.json is damaged, or is not from d2l-softmax"
        ) from error
    loaded.folder = folder
    return loaded
