"""Make one validated data set of a source, and find a saved run's rows again."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..base.errors import InputError, notify
from ..base.report import Json
from . import image_folders, labels, photos, pixels, readers, sources
from .rows import Rows, Schema, spread
from .splits import Split, held_out
from .tables import encoding, roles

TEST_SHARE = 0.2


@dataclass
class Dataset:
    name: str
    schema: Schema
    train: Split
    test: Split
    origin: Json  # how to read the rows again, with "arrays" for what was in memory
    notes: Json  # what was done to the training source, and under "test" to a separate test source


def load(
    data: object = None,
    test_data: object = None,
    label: str | int | None = None,
    seed: int = 0,
    *,
    drop: object = None,
    keep: object = None,
    validation: float = 0,
) -> Dataset:
    """Read a name, a path or `(X, y)`. With no `data`: Fashion-MNIST, or else its sample."""
    column = None if label is None else str(label)
    found: readers.Found
    if data is None:
        try:
            data, found = "fashion-mnist", sources.read("fashion-mnist")
        except InputError as error:
            notify(f"Using the bundled sample: {error}")
            data, found = "sample", sources.read("sample")
    else:
        found = readers.read(data, column)
    if isinstance(found, tuple):
        (first, schema), second = (
            roles.for_training(found[0], column, _names(drop), _names(keep), found[1]),
            None,
        )
    elif drop or keep:
        raise InputError(f"--drop and --keep are for tables, and {found[0].source} is not one")
    else:
        first, schema = found[0], Schema((), False, [], numbered=bool(found[0].classes))
        second = next((rows for rows in found[1:] if rows.labels is not None), None)
    del found

    # A table's encoding must not see the held-out rows, so those are chosen first.
    X = None if first.words is not None else readers.numbers(first, schema)
    whole = second is not None or test_data is not None
    schema.classes = labels.class_names(first, whole)
    y = labels.encode(first, schema)
    held = np.zeros(len(y), bool) if whole else held_out(y, TEST_SHARE, seed)
    if X is None:
        training = ~held
        if validation:
            training[~held] = ~held_out(y[~held], validation, seed)
        encoding.fit(first, training, schema)
        X = readers.numbers(first, schema)
    pixels.recognise(first, X, schema)
    if first.words is not None and not schema.pixels:
        first.notes["giveaways"] = encoding.giveaways(first, y, schema.inputs())
    train = Split(readers.features(first, schema, X), y, readers.places(first))
    first.X = X = np.empty(0)  # the source's copy may be the larger one

    origin: Json = {"data": readers.describe(data), "test_data": None, "label": label, "seed": seed}
    if origin["data"] == "arrays":  # which have no path to be told apart by
        origin["rows_fingerprint"] = train.fingerprint()
    name = readers.title(data)
    if test_data is not None:
        second = readers.read_like(
            test_data, schema, None if schema.layout and _is_number(column) else label
        )[-1]
        origin["test_data"] = readers.describe(test_data)
    if second:
        if extra := labels.only_in(second, schema):
            notify(f"{name}: {', '.join(map(repr, extra[:3]))}: test rows but no training rows")
            trained, schema.classes = schema.classes, labels.ordered(schema.classes + extra)
            train.y = np.array(labels.find(trained, schema.classes), np.int64)[y]
        test = readers.split(second, schema)
        first.notes["test"] = second.notes
    else:
        train, test = train.part(~held), train.part(held)
        notify(f"{name} has no test set, so {len(test):,} rows are held out (seed {seed})")
    if schema.pixels:
        schema.framing = photos.learn_framing(train.X, first.resized)
        schema.contrast = min(8.0, float(pixels.contrast(spread(train.X, 1000)).min()) / 2)
    origin["test_fingerprint"] = test.fingerprint()
    return Dataset(name, schema, train, test, origin, first.notes)


def reread(origin: Json, schema: Schema, training: bool = False) -> Split:
    """A run's test rows or training rows, unless its source has changed."""
    source = origin["data"] if training else origin["test_data"] or origin["data"]
    if source == "arrays":
        raise InputError("this run was given arrays, which it did not save")
    own = source == origin["data"] or not (schema.layout and _is_number(origin["label"]))
    found: list[Rows] = readers.read_like(source, schema, origin["label"] if own else None)
    found = [rows for rows in found if rows.labels is not None] or found
    if training and not found[0].X.size:  # an image folder's is read only on request
        found[0] = image_folders.training_rows(Path(source), schema)
    split = readers.split(found[0 if training else -1], schema)
    if len(found) == 1 and not origin["test_data"]:
        split = split.hold_out(TEST_SHARE, origin["seed"])[not training]
    # Version 1 kept a table as floats if its label column did not fit a byte.
    forms = (split, replace(split, X=split.X.astype(float))) if not schema.pixels else (split,)
    if not training and origin["test_fingerprint"] not in (form.fingerprint() for form in forms):
        raise InputError(f"{source} has changed since training")  # a new split could leak rows
    return split


def _is_number(label: object) -> bool:
    """A column's number holds for the training table. Another may have its columns elsewhere."""
    return str(label).lstrip("-").isdigit()


def _names(columns: object) -> list[str]:
    if isinstance(columns, str):
        return [name.strip() for name in columns.split(",") if name.strip()]
    several = columns if isinstance(columns, Iterable) else [] if columns is None else [columns]
    return list(map(str, several))
