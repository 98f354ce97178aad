"""The files of a saved run, in today's format and in the earlier ones."""

import contextlib
import io
import json
import math
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from ..base import folders
from ..base.errors import InputError, notify
from ..base.report import Json, dumps
from ..data.scaling import Scaling
from ..engine.traces import StepLosses
from . import schema
from .model import TrainedModel

FORMAT_VERSION = 3
METRICS = "data", "track", "device", "status", "message", "config", "history"


def metrics(run: TrainedModel) -> Json:
    """The content of metrics.json."""
    return {
        "format_version": FORMAT_VERSION,
        **{name: getattr(run, name) for name in METRICS},
        "classes": run.classes,
        "summary": run.summary,
        "steps": run.steps and vars(run.steps),
    }


def files(run: TrainedModel) -> dict[str, bytes]:
    state = {
        "format_version": FORMAT_VERSION,
        "state_dict": {"weight": run.weight.clone(), "bias": run.bias.clone()},
        "mean": run.scaling.mean,
        "scale": run.scaling.scale,
        "schema": schema.of(run.encoder),
        "origin": run.origin,
    }
    torch.save(state, model := io.BytesIO())
    contents = {"model.pt": model.getvalue(), "metrics.json": dumps(metrics(run)).encode()}
    if run.seen is not None:  # apart from the model, so that sharing that reveals no row
        np.save(hashes := io.BytesIO(), run.seen)
        contents["rows.npy"] = hashes.getvalue()
    return contents


def locate(name: str | os.PathLike[str]) -> Path:
    """The folder of the newest run that was saved under this name."""
    folder = Path(name).expanduser()
    if folder.name in ("model.pt", "metrics.json"):
        return folder.parent
    # A run goes into a dated folder if the name holds other files, or a run that is in use.
    dated = sorted(filter(folders.saved_at, folder.glob("[0-9]" * 8 + "-[0-9]*")))
    dated.sort(key=lambda place: folders.saved_at(place) or 0)
    if not dated:
        return folder
    # Version 1 put all later runs there, and moved none aside. Its files' times may be a copy's.
    is_newer = (folders.saved_at(folder) or 0) >= (folders.saved_at(dated[-1]) or 0)
    if is_newer and any(folder.glob("earlier-*")):
        return folder
    notify(f"Opening {dated[-1]}, the newest run in {folder}")
    return dated[-1]


def model_folder(folder: Path) -> Path:
    """The folder itself, or that of a comparison's scratch run."""
    if (folder / "scratch/model.pt").is_file() and not (folder / "model.pt").exists():
        folder /= "scratch"
    for name in ("model.pt", "metrics.json"):
        if not (folder / name).is_file():
            raise InputError(f"{folder} is not a run: it has no {name}")
    return folder


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Within this, any error means that the folder's files are damaged."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # torch.load raises many kinds on a damaged file
        message = f"{folder}: one of its files is damaged, or is not from d2l-softmax"
        raise InputError(message) from error


def read(folder: Path) -> Json:
    """The fields of a TrainedModel."""
    saved = json.loads((folder / "metrics.json").read_bytes())
    with zipfile.ZipFile(folder / "model.pt") as archive:
        if archive.testzip():  # torch writes checksums, and never reads them
            raise ValueError("a checksum fails")
    state = torch.load(folder / "model.pt", map_location="cpu", weights_only=True)
    version = state["format_version"]
    if version > FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}; upgrade d2l-softmax")
    if version == 1:
        state["schema"] = schema.from_version_1(state)
    if version <= 2:
        state["schema"] = schema.from_version_2(state)
    encoder = schema.encoder(state["schema"])
    if state["state_dict"]["weight"].shape != (len(saved["classes"]), math.prod(encoder.shape)):
        raise ValueError("the weights do not fit the classes")
    return {
        **{name: saved[name] for name in METRICS},
        **state["state_dict"],
        "origin": state["origin"],
        "encoder": encoder,
        "scaling": Scaling(state["mean"], state["scale"]),
        "summary": saved.get("summary", {}),
        "steps": step_losses(saved),
        "seen": np.load(folder / "rows.npy") if (folder / "rows.npy").exists() else None,
    }


def step_losses(saved: Json) -> StepLosses | None:
    return StepLosses(**saved["steps"]) if saved.get("steps") else None
