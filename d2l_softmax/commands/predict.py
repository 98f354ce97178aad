"""`predict`: label pictures or rows with a saved run."""

import itertools
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ..base import summary
from ..base.errors import InputError, listed, notify
from ..base.folders import Destination, Out
from ..base.report import Json, Report, Table, to_csv
from ..data import arrays, idx, images, pixels, readers, torch_data
from ..data.rows import Rows, Schema
from ..engine import threads
from ..runs import Run, load

if TYPE_CHECKING:
    from ..plots import Figure

BLANK = "it is blank, or too faint to read"


@dataclass(repr=False, eq=False)
class Prediction(Report):
    run: Run
    inputs: list[str]
    X: np.ndarray  # what the model saw, before scaling
    labels: list[str | None]  # None for a blank picture
    probabilities: np.ndarray | None  # (N, C), from a cross-entropy model only
    ids: dict[str, list[str]]  # the id column's name and values, if the tables have one
    notes: Json  # the gaps and unseen categories, counted by column

    @property
    def predictions(self) -> list[Json]:
        found = []
        for i, (name, label) in enumerate(zip(self.inputs, self.labels)):
            row: Json = dict(zip(("input", "id"), [name, *(ids[i] for ids in self.ids.values())]))
            row |= {"label": label, "probabilities": None}
            if label is None:
                row["reason"] = BLANK
            elif self.probabilities is not None:
                row["probabilities"] = dict(zip(self.run.classes, self.probabilities[i].tolist()))
            found.append(row)
        return found

    def as_dict(self) -> Json:
        return {"classes": self.run.classes, "notes": self.notes, "predictions": self.predictions}

    def rows(self, P: np.ndarray) -> list[list[object]]:
        rows = zip(zip(self.inputs, *self.ids.values()), self.labels, P.tolist())
        return [[*names, y, *(p if y else [None] * len(p))] for names, y, p in rows]

    def blocks(self) -> list[str | Table]:
        header, lines = ["input", *self.ids, "label"], summary.lines(self.notes)
        if self.probabilities is None:
            table = Table(header, self.rows(np.empty((len(self.labels), 0))))
            lines.append(
                f"A model trained on the {self.run.config['loss']} loss gives no probabilities."
            )
        else:
            table = Table(
                [*header, "probability"], self.rows(self.probabilities.max(1, keepdims=True))
            )
        if None in self.labels:
            lines.append(f"A picture has no label where {BLANK}.")
        return [table, *["\n".join(lines)] * bool(lines)]

    def to_csv(self) -> str:
        P = np.empty((len(self.labels), 0)) if self.probabilities is None else self.probabilities
        classes = [f"p({name})" for name in self.run.classes[: P.shape[1]]]
        return to_csv([["input", *self.ids, "label", *classes], *self.rows(P)])

    def contents(self) -> dict[str, bytes]:
        return {"predictions.csv": self.to_csv().encode(errors="backslashreplace")}

    def figure(self) -> "Figure | None":
        if not self.run.schema.pixels:
            return None
        from ..plots import gallery

        captions = [
            [Path(name).name, y or "(blank)"] for name, y in zip(self.inputs[:24], self.labels)
        ]
        more = f" (the first 24 of {len(self.labels):,})" * (len(self.labels) > 24)
        return gallery(f"What the model saw{more}", self.X[:24], captions)

    def figures(self) -> Json:
        return {"seen.png": self.figure()}


@threads.one_thread()
def predict(
    run: str | Path | Run,
    *inputs: object,
    label: str | int | None = None,
    device: str = "auto",
    out: Out = None,
    save: bool = True,
) -> Prediction:
    """Label image files, folders of images, tables, .npz files, PIL images, arrays or tensors.

    `label` names a table's column to pass over.
    """
    run, destination = load(run), Destination(out, "predict", save)
    if len(inputs) == 1 and isinstance(inputs[0], list) and all(map(_is_path, inputs[0])):
        one_row = run.schema.categories and not any(map(os.path.exists, inputs[0]))
        inputs = inputs if one_row else tuple(inputs[0])
    if not inputs:
        raise InputError("there is nothing to label: name image files, folders or tables")
    parts = [_read(item, label, run.schema) for item in inputs]
    X = np.concatenate([readers.features(rows, run.schema) for rows in parts])
    names = [
        name
        for rows in parts
        for name in rows.files or (f"{rows.source} row {i}" for i in readers.places(rows))
    ]
    values = [name for rows in parts for name in (rows.ids[1] if rows.ids else [""] * len(rows.X))]
    ids = next(({rows.ids[0]: values} for rows in parts if rows.ids), {})
    notes: Json = {"filled": Counter(), "unseen": Counter()}
    for rows, kind in itertools.product(parts, notes):
        notes[kind].update(rows.notes.get(kind))

    logits = run.logits(X, device)
    labels: list[str | None] = [run.classes[k] for k in logits.argmax(1).tolist()]
    result = Prediction(run, names, X, labels, run.probabilities(logits), ids, notes)
    if (
        run.schema.pixels
        and (blank := np.flatnonzero(pixels.contrast(X) < run.schema.contrast)).size
    ):
        notify(f"No label for {listed([names[i] for i in blank])}: {BLANK}")
        for i in blank:
            labels[i] = None
        if result.probabilities is not None:
            result.probabilities[blank] = np.nan
    destination.save(result)
    return result


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _read(item: object, label: str | int | None, schema: Schema) -> Rows:
    if isinstance(item, Image.Image):
        return images.read_files(getattr(item, "filename", "") or "image", [item], schema)
    if isinstance(item, str | os.PathLike):
        path = Path(item).expanduser()
        if path.is_dir() and not idx.find(path):
            return images.read_files(str(path), images.files_in(path), schema)
        if path.is_file() and images.SUFFIX.search(path.name):
            return images.read_files(str(path), [str(path)], schema)
    elif hasattr(item, "to_frame") and len(np.asarray(item)) >= len(schema.inputs()) > 1:
        item = item.to_frame().T  # one row of a DataFrame
    elif not hasattr(item, "columns") and not torch_data.is_torch_data(item):
        X = arrays.to_array(item) if hasattr(item, "shape") else np.array(item, object)
        one = X.ndim == 1 or (
            X.ndim < 4 and X.shape[:-1] != (1,) and X.size == len(schema.inputs())
        )
        item = (X[None] if one else X), None
    return readers.read_like(item, schema, label, labelled=False)[-1]
