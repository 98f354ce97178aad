"""`predict`: label pictures or rows with a saved run."""

import os
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ..base import summary
from ..base.errors import InputError, listed, notify
from ..base.folders import Destination, Out
from ..base.report import Json, Report, Table, for_a_spreadsheet, to_csv
from ..data import arrays, dataset, idx, images, pixels, torch_data
from ..data.encoder import Encoder
from ..data.images import Pictures
from ..data.options import Options
from ..data.rows import Rows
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

    def unlabel(self, blank: np.ndarray) -> None:
        if blank.size:
            notify(f"No label for {listed([self.inputs[i] for i in blank])}: {BLANK}")
        for i in blank:
            self.labels[i] = None
        if self.probabilities is not None:
            self.probabilities[blank] = np.nan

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
        return [table, "\n".join(lines)] if lines else [table]

    def to_csv(self) -> str:
        P = np.empty((len(self.labels), 0)) if self.probabilities is None else self.probabilities
        classes = [f"p({name})" for name in self.run.classes[: P.shape[1]]]
        return to_csv([["input", *self.ids, "label", *classes], *self.rows(P)])

    def contents(self) -> dict[str, bytes]:
        return {"predictions.csv": for_a_spreadsheet(self.to_csv())}

    def figure(self) -> "Figure | None":
        if not self.run.encoder.pixels:
            return None
        from ..plots import gallery, legible

        shown = dict(zip(self.run.classes, legible(self.run.classes)))
        captions = [
            [Path(name).name, "(blank)" if label is None else shown[label]]
            for name, label in zip(self.inputs[:24], self.labels)
        ]
        more = f" (the first 24 of {len(self.labels):,})" if len(self.labels) > 24 else ""
        return gallery(f"What the model saw{more}", self.X[:24], captions)

    def figures(self) -> Json:
        return {"seen.png": self.figure()}


@threads.one_thread()
def predict(
    run: str | Path | Run,
    *inputs: object,
    label: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    device: str = "auto",
    out: Out = None,
    save: bool = True,
) -> Prediction:
    """Label image files, folders of images, tables, .npz files, PIL images, arrays or tensors.

    `label` names a table's column to pass over.
    """
    run, destination = load(run), Destination(out, "predict", save)
    if len(inputs) == 1 and isinstance(inputs[0], list) and all(map(_is_path, inputs[0])):
        one_row = run.encoder.one_hot and not any(map(os.path.exists, inputs[0]))
        inputs = inputs if one_row else tuple(inputs[0])
    if not inputs:
        raise InputError("there is nothing to label: name image files, folders or tables")
    options = replace(Options.given(label, encoding=encoding, decimal=decimal), labelled=False)
    parts = [_read(item, run.encoder, options) for item in inputs]
    X = np.concatenate([rows.X for rows in parts])
    names = [name for rows in parts for name in _names(rows)]
    logits = run.logits(X, device)
    labels: list[str | None] = [run.classes[k] for k in logits.argmax(1).tolist()]
    result = Prediction(
        run, names, X, labels, run.probabilities(logits), _ids(parts), _notes(parts)
    )
    if run.encoder.images:
        result.unlabel(np.flatnonzero(pixels.contrast(X) < run.encoder.images.contrast))
    destination.save(result)
    return result


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def _read(item: object, encoder: Encoder, options: Options) -> Rows:
    if isinstance(item, Image.Image):
        return encoder.transform(
            Pictures(getattr(item, "filename", "") or "image", [item]), options
        )
    if isinstance(item, str | os.PathLike):
        path = Path(item).expanduser()
        if path.is_dir() and not idx.find(path):
            return encoder.transform(Pictures(str(path), images.files_in(path)), options)
        if path.is_file() and images.SUFFIX.search(path.name):
            return encoder.transform(Pictures(str(path), [str(path)]), options)
    elif hasattr(item, "to_frame") and len(np.asarray(item)) >= len(encoder.inputs()) > 1:
        item = item.to_frame().T  # one row of a DataFrame
    elif not hasattr(item, "columns") and not torch_data.is_torch_data(item):
        X = arrays.to_array(item) if hasattr(item, "shape") else np.array(item, object)
        is_one_image = X.ndim < 4 and X.shape[:-1] != (1,) and X.size == len(encoder.inputs())
        item = (X[None] if X.ndim == 1 or is_one_image else X), None
    return dataset.read_for(encoder, item, options)


def _names(rows: Rows) -> list[str]:
    return rows.files or [f"{rows.source} row {number}" for number in rows.places()]


def _ids(parts: list[Rows]) -> dict[str, list[str]]:
    """Under the first id column's name, with "" for the rows of an input that has none."""
    names = [rows.ids[0] for rows in parts if rows.ids]
    values: list[str] = []
    for rows in parts:
        values += rows.ids[1] if rows.ids else [""] * len(rows.X)
    return {names[0]: values} if names else {}


def _notes(parts: list[Rows]) -> Json:
    notes: Json = {"filled": Counter(), "unseen": Counter()}
    for rows in parts:
        for topic in "filled", "unseen":
            notes[topic].update(rows.notes.get(topic))
        for topic in "not_examples", "unreadable":
            if skipped := rows.notes.get(topic):
                notes[topic] = notes.get(topic, {}) | skipped
    return notes
