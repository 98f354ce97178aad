"""Send a source to its reader, and make one validated data set of the result."""

import math
import os
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import InputError, notify
from . import arrays, cifar, idx, images, labels, photos, sources, table, table_columns
from .rows import Rows, Schema

TEST_SHARE = 0.2


@dataclass
class Split:
    X: np.ndarray  # (N, *schema.shape), in the source's units
    y: np.ndarray  # (N,), int64 indices into schema.classes
    places: np.ndarray | None = None  # each row's file, or its number in the source

    def __len__(self) -> int:
        return len(self.y)

    def fingerprint(self) -> int:
        return zlib.crc32(self.X.data, zlib.crc32(self.y.data))

    def hold_out(self, size: float, seed: int) -> tuple["Split", "Split"]:
        """The rest, and `size` rows (below 1: that share) with each class in proportion."""
        count = max(1, round(size * len(self) if size < 1 else size))
        order = np.random.RandomState(seed).permutation(len(self))  # its stream never changes
        order = order[np.argsort(self.y[order], kind="stable")]
        sizes = np.bincount(self.y)
        rank = np.arange(len(self)) - np.repeat(sizes.cumsum() - sizes, sizes)
        total = np.repeat(sizes, sizes)
        spare = rank < total - 1  # each class keeps a row to train on
        if count > spare.sum():
            raise InputError(
                f"cannot hold out {count:,} of {len(self):,} rows and still train on every class"
            )
        held = np.zeros(len(self), bool)
        held[order[spare][np.argsort(((rank + 0.5) / total)[spare], kind="stable")[:count]]] = True
        return self.part(~held), self.part(held)

    def part(self, mask: np.ndarray) -> "Split":
        return Split(self.X[mask], self.y[mask], None if self.places is None else self.places[mask])


@dataclass
class Dataset:
    name: str
    schema: Schema
    train: Split
    test: Split
    origin: dict[str, Any]  # `load`'s arguments, with "arrays" for what was in memory


def load(
    data: Any = None, test_data: Any = None, label: str | int | None = None, seed: int = 0
) -> Dataset:
    """Read a name, a path or `(X, y)`. With no `data`: Fashion-MNIST, or else its sample."""
    if data is None:
        try:
            data, splits = "fashion-mnist", sources.read("fashion-mnist")
        except InputError as error:
            notify(f"Using the bundled sample: {error}")
            data, splits = "sample", sources.read("sample")
    else:
        splits = read(data, label)
    first = splits[0]
    second = next((rows for rows in splits[1:] if rows.labels is not None), None)
    shape = _pixel_shape(first)
    schema = Schema(
        shape or first.X.shape[1:], bool(shape), [], bool(first.classes), first.columns, first.label
    )
    if test_data is not None:
        second = read_test(test_data, label, schema, _describe(data))
    schema.classes = labels.class_names(first, second)
    name = short_name(data)
    train = labelled(first, schema)
    if second:
        test = labelled(second, schema)
        for k in np.setdiff1d(test.y, train.y)[:3]:
            notify(f"{name}: the class {schema.classes[k]!r} has test rows but no training rows")
    else:
        train, test = train.hold_out(TEST_SHARE, seed)
        notify(f"{name} has no test set, so {len(test):,} rows are held out (seed {seed})")
    if schema.pixels:
        schema.framing = photos.learn_framing(train.X, first.resized)
    origin = {
        "data": _describe(data),
        "test_data": None if test_data is None else _describe(test_data),
    }
    return Dataset(
        name,
        schema,
        train,
        test,
        origin | {"label": label, "seed": seed, "test_fingerprint": test.fingerprint()},
    )


def is_name(data: Any) -> bool:
    return isinstance(data, str) and data in sources.NAMES


def short_name(data: Any) -> str:
    return Path(_describe(data)).name


def read(
    data: Any, label: str | int | None = None, like: Schema | None = None, labelled: bool = True
) -> list[Rows]:
    """A source's splits: the training rows, then the test rows if it has any."""
    if is_name(data):
        return sources.read(data)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return [arrays.from_frame(data, label, like)]
    if isinstance(data, tuple | list) and len(data) == 2:
        return [arrays.from_memory(*data)]
    if not isinstance(data, str | os.PathLike):
        raise InputError(f"data must be a name, a path, a DataFrame or (X, y), not {type(data)}")
    path = Path(data).expanduser()
    if not os.fspath(data) or not path.exists():
        raise InputError(
            f"{data}: no such file or folder, and not one of {', '.join(sources.NAMES)}"
        )
    if path.is_dir():
        if idx.find(path):
            return idx.read(path)
        batches = cifar.find(path)
        return cifar.read(batches) if batches else images.read_folder(path, like)
    if path.suffix.lower() == ".npz":
        return arrays.read(path)
    if path.suffix.lower() in (".csv", ".tsv", ".tab", ".txt", ".data", ".dat"):
        return [table.read(path, None if label is None else str(label), like, labelled)]
    raise InputError(
        f"{path}: expected .csv, .tsv, .npz or a folder (unpack archives, export workbooks "
        "as CSV, and name the folder of IDX files or images)"
    )


def read_test(data: Any, label: str | int | None, like: Schema, trained_on: str) -> Rows:
    """A source's test split, or all its rows if it has no splits."""
    *others, rows = read(data, label, like)
    if not others and trained_on != "arrays" and _describe(rows.source) == trained_on:
        notify(f"{rows.source} holds the training rows too, so its score flatters the model")
    return rows


def labelled(rows: Rows, schema: Schema) -> Split:
    places = np.array(rows.files, object) if rows.files else np.arange(1, len(rows.X) + 1)
    return Split(features(rows, schema), labels.encode(rows, schema), places)


def features(rows: Rows, schema: Schema) -> np.ndarray:
    """The rows in the schema's column order, shape and units."""
    low, high = _check_values(rows)
    X = rows.X
    if rows.columns and schema.columns and rows.columns != schema.columns:
        X = X[:, table_columns.match(rows.source, rows.columns, schema.columns)]
    other_image = X.ndim == 4 and len(schema.shape) == 3 and X.shape[1:] != schema.shape
    if other_image or X[0].size != math.prod(schema.shape):
        got, wanted = (" x ".join(map(str, shape)) for shape in (X.shape[1:], schema.shape))
        raise InputError(
            f"{rows.source}: an example has {got} values, but the training data had {wanted}"
        )
    if schema.pixels and not rows.files:
        if low < 0 or high > 255:
            raise InputError(
                f"{rows.source}: pixels must be 0 to 255 or 0 to 1, not {low:g} to {high:g}"
            )
        X = _intensities(X, high)
    return np.ascontiguousarray(X).reshape(len(X), *schema.shape)


def _check_values(rows: Rows) -> tuple[float, float]:
    if not rows.X.size:
        raise InputError(f"{rows.source}: has no {'features' if len(rows.X) else 'rows'}")
    low, high = float(rows.X.min()), float(rows.X.max())
    if not -1e38 < low <= high < 1e38:
        flat = rows.X.reshape(len(rows.X), -1)
        i, j = np.argwhere(~(np.abs(flat, dtype=float) < 1e38))[0]
        raise InputError(
            f"{rows.source}, row {i + 1}, feature {j + 1}: {flat[i, j]} is not a usable number"
        )
    return low, high


def _intensities(X: np.ndarray, high: float) -> np.ndarray:
    """Pixels from 0 to 255, as bytes where that loses no more than a file's rounding."""
    if high <= 1:
        X = X.astype(np.float32) * 255
    if X.dtype == np.uint8:
        return X
    whole = X.round()
    return whole.astype(np.uint8) if np.abs(whole - X).max() < 0.02 else X


def _pixel_shape(rows: Rows) -> tuple[int, ...] | None:
    """The shape of one image, if the rows are pictures rather than measurements."""
    X, (low, high) = rows.X, _check_values(rows)
    if rows.files or rows.classes:
        return X.shape[1:]
    if low < 0 or high > 255 or 1 < high < 128:
        return None
    if X.ndim == 4:
        return X.shape[1:] if X.shape[1] in (1, 3) else None
    for channels in (1, 3):
        side = math.isqrt(X.shape[1] // channels)
        if channels * side**2 == X.shape[1] and side >= (8 if high == 255 else 16):
            some = _intensities(X[:: max(1, len(X) // 1000)], high)
            if some.dtype == np.uint8 and some.mean() > 8:  # not sparse counts
                return channels, side, side
    return None


def _describe(data: Any) -> str:
    if is_name(data):
        return data
    return (
        str(Path(data).expanduser().resolve()) if isinstance(data, str | os.PathLike) else "arrays"
    )
