"""`predict`: label pictures or rows with a saved run."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ..base.errors import InputError, notify
from ..base.folders import Destination, Out
from ..base.report import Report, Table, to_csv
from ..data import arrays, dataset, idx, images
from ..data.rows import Rows, Schema
from ..runs import Run, load

if TYPE_CHECKING:
    from ..plots import Figure


@dataclass(repr=False, eq=False)
class Prediction(Report):
    run: Run
    inputs: list[str]
    X: np.ndarray  # what the model saw, before scaling
    labels: list[str]
    probabilities: np.ndarray | None  # (N, C), from a cross-entropy model only

    @property
    def predictions(self) -> list[dict[str, Any]]:
        rows = (
            [None] * len(self.labels) if self.probabilities is None else self.probabilities.tolist()
        )
        return [
            {
                "input": name,
                "label": label,
                "probabilities": row and dict(zip(self.run.classes, row)),
            }
            for name, label, row in zip(self.inputs, self.labels, rows)
        ]

    def as_dict(self) -> dict[str, Any]:
        return {"classes": self.run.classes, "predictions": self.predictions}

    def blocks(self) -> list[str | Table]:
        if self.probabilities is None:
            note = f"A model trained on the {self.run.config['loss']} loss gives no probabilities."
            return [Table(["input", "label"], list(zip(self.inputs, self.labels))), note]
        rows = zip(self.inputs, self.labels, self.probabilities.max(1).tolist())
        return [Table(["input", "label", "probability"], list(rows))]

    def to_csv(self) -> str:
        P = np.empty((len(self.labels), 0)) if self.probabilities is None else self.probabilities
        header = ["input", "label", *(f"p({name})" for name in self.run.classes[: P.shape[1]])]
        rows = zip(self.inputs, self.labels, P.tolist())
        return to_csv([header, *([name, label, *row] for name, label, row in rows)])

    def contents(self) -> dict[str, bytes]:
        return {"predictions.csv": self.to_csv().encode(errors="backslashreplace")}

    def figure(self) -> "Figure | None":
        if not self.run.schema.pixels:
            return None
        from ..plots import gallery

        captions = [[Path(name).name, label] for name, label in zip(self.inputs[:24], self.labels)]
        more = f" (the first 24 of {len(self.labels):,})" * (len(self.labels) > 24)
        return gallery(f"What the model saw{more}", self.X[:24], captions)

    def figures(self) -> dict[str, Any]:
        return {"seen.png": self.figure()}


def predict(
    run: str | Path | Run,
    *inputs: Any,
    label: str | int | None = None,
    device: str = "auto",
    out: Out = None,
    save: bool = True,
) -> Prediction:
    """Label image files, folders of images, tables, .npz files, PIL images, arrays or tensors.

    `label` names a table's column to pass over.
    """
    run = load(run)
    if len(inputs) == 1 and isinstance(inputs[0], list) and all(map(_is_path, inputs[0])):
        inputs = tuple(inputs[0])
    if not inputs:
        raise InputError("there is nothing to label: name image files, folders or tables")
    destination = Destination(out, "predict", save)
    if True:
        parts = [_read(item, label, run.schema) for item in inputs]
        names = [
            name
            for rows in parts
            for name in rows.files or (f"{rows.source} row {i + 1}" for i in range(len(rows.X)))
        ]
        X = np.concatenate([dataset.features(rows, run.schema) for rows in parts])
        if run.schema.framing:
            for i in np.flatnonzero(~X.any((1, 2, 3)))[:5]:
                notify(f"{names[i]} is blank, so its label means nothing")
        logits = run.logits(X, device)
        P = run.probabilities(logits)
        result = Prediction(run, names, X, [run.classes[k] for k in logits.argmax(1).tolist()], P)
    destination.save(result)
    return result


def _is_path(item: Any) -> bool:
    return isinstance(item, str | os.PathLike)


def _read(item: Any, label: str | int | None, schema: Schema) -> Rows:
    if isinstance(item, Image.Image):
        return images.read_files(getattr(item, "filename", "") or "image", [item], schema)
    if hasattr(item, "columns"):
        return arrays.from_frame(item, label, schema)
    if not _is_path(item):
        item = item if hasattr(item, "shape") else np.array(item, object)
        one = item.ndim != 2 or item.shape[0] != 1
        if one and item.ndim < 4 and math.prod(item.shape) == math.prod(schema.shape):
            item = item.to_frame().T if hasattr(item, "to_frame") else item[None]
        return arrays.from_memory(item)
    path = Path(item).expanduser()
    if path.is_dir() and not idx.find(path):
        return images.read_files(str(path), images.files_in(path), schema)
    if path.is_file() and images.SUFFIX.search(path.name):
        return images.read_files(str(path), [str(path)], schema)
    return dataset.read(item, label, schema, labelled=False)[-1]
