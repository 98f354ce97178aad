"""Send a source to its reader, and bring what it read to a model's form."""

import math
import os
import re
from pathlib import Path

import numpy as np

from ..base.errors import InputError
from . import arrays, cifar, idx, image_folders, labels, pixels, sources, torch_data
from .rows import Rows, Schema, blocks
from .splits import Split
from .tables import encoding, roles, sheet
from .tables.sheet import Sheet

TABLE = re.compile(
    r"\.(csv|tsv|tab|txt|data|dat|test)(\.(gz|bz2|xz))?$|\.(xlsx|zip)$", re.IGNORECASE
)
Found = (
    list[Rows] | tuple[Sheet, np.ndarray | None]
)  # splits; or a table, and labels from outside it


def is_name(data: object) -> bool:
    return isinstance(data, str) and data in sources.NAMES


def describe(data: object) -> str:
    """A name, a full path, or "arrays" for what is in memory."""
    if not isinstance(data, str | os.PathLike):
        return "arrays"
    return str(data if is_name(data) else Path(data).expanduser().resolve())


def title(data: object) -> str:
    """A short name for tables and figures."""
    first = data[0] if isinstance(data, tuple | list) and data else data
    return torch_data.name(first) if torch_data.is_torch_data(first) else Path(describe(data)).name


def read(data: object, label: str | None = None, like: Schema | None = None) -> Found:
    if is_name(data):
        return sources.read(str(data))
    X, y = data if isinstance(data, tuple | list) and len(data) == 2 else (data, None)
    if torch_data.is_torch_data(X) and (y is None or torch_data.is_torch_data(y)):
        return [torch_data.read(part, like) for part in (X, y) if part is not None]
    if hasattr(X, "iloc") and hasattr(X, "columns"):
        table = sheet.from_frame(X, "arrays", list(map(str, X.columns)))
        return table, None if y is None else arrays.labels("arrays", y, len(table.cells))
    if X is not data:
        return [arrays.from_memory(X, y, text=bool(like and like.fills))]
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            "data must be a name, a path, a DataFrame, a Dataset, a DataLoader or (X, y), "
            f"not {type(data)}"
        )
    path = Path(data).expanduser()
    if not os.fspath(data) or not path.exists():
        raise InputError(
            f"{data}: no such file or folder, and not one of {', '.join(sources.NAMES)}"
        )
    if path.is_dir():
        if idx.find(path):
            return idx.read(path)
        batches = cifar.find(path)
        return cifar.read(batches) if batches else image_folders.read(path, like)
    if path.suffix.lower() == ".npz":
        return arrays.read(path)
    if TABLE.search(path.name):
        from .tables import files  # which imports pandas

        return files.read(path, label, like), None
    raise InputError(
        f"{path}: expected .csv, .tsv, .xlsx, .npz or a folder "
        "(unpack other archives, and name the folder of IDX files or images)"
    )


def read_like(
    data: object, schema: Schema, label: object = None, labelled: bool = True
) -> list[Rows]:
    """A source's splits, with the columns that the schema's model takes."""
    name = None if label is None else str(label)
    found = read(data, name, schema)
    if isinstance(found, list):
        return [tabled(rows, schema, labelled) for rows in found]
    return [roles.for_model(found[0], schema, name, labelled, found[1])]


def tabled(rows: Rows, schema: Schema, labelled: bool) -> Rows:
    """For a table's model, an array that needs more than scaling is a table with no header."""
    X = rows.X
    if not schema.fills or X.ndim != 2 or schema.pixels:
        return rows
    if X.dtype == object:
        import pandas

        table = sheet.from_frame(pandas.DataFrame(X), rows.source, None)
    elif schema.categories or X.shape[1:] != schema.shape or np.isnan(X).any():
        table = Sheet(rows.source, None, X.astype(float))
    else:
        return rows
    return roles.for_model(table, schema, None, labelled, rows.labels)


def numbers(rows: Rows, schema: Schema) -> np.ndarray:
    """The rows as finite numbers, with any gaps filled and any text encoded."""
    if not rows.X.size:
        raise InputError(f"{rows.source}: has no {'features' if len(rows.X) else 'rows'}")
    X = rows.X if rows.words is None else encoding.apply(rows, schema)
    for part in blocks(X) if X.dtype.kind == "f" else []:
        if not -1e38 < float(X[part].min()) <= float(X[part].max()) < 1e38:
            flat = X[part].reshape(-1, X[0].size)
            i, j = np.argwhere(~(np.abs(flat, dtype=float) < 1e38))[0]
            place = f"{rows.place(part.start + i)}, feature {j + 1}"
            raise InputError(f"{place}: {flat[i, j]} is not a usable number")
    return X


def features(rows: Rows, schema: Schema, X: np.ndarray | None = None) -> np.ndarray:
    """The rows in the schema's shape and units. `X` is their `numbers`, if those are at hand."""
    X = numbers(rows, schema) if X is None else X
    other_image = X.ndim == 4 and len(schema.shape) == 3 and X.shape[1:] != schema.shape
    if other_image or X[0].size != math.prod(schema.shape):
        got, wanted = (" x ".join(map(str, shape)) for shape in (X.shape[1:], schema.shape))
        raise InputError(
            f"{rows.source}: an example has {got} values, but the training data had {wanted}"
        )
    if schema.pixels:
        X = pixels.unnormalised(X, schema)
    X = np.ascontiguousarray(X).reshape(len(X), -1)
    if schema.pixels and not rows.files:
        X = pixels.intensities(rows, X, schema.unit)
    return X.reshape(len(X), *schema.shape)


def places(rows: Rows) -> np.ndarray:
    if rows.files:
        return np.array(rows.files, object)
    return np.arange(1, len(rows.X) + 1) if rows.numbers is None else rows.numbers


def split(rows: Rows, schema: Schema) -> Split:
    return Split(features(rows, schema), labels.encode(rows, schema), places(rows))
