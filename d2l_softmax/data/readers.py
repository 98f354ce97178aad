"""Send a source to its reader."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..base.errors import InputError
from . import arrays, cifar, idx, image_folders, sources, torch_data
from .encoder import Raw
from .options import Options
from .tables import extra_rows, frames
from .tables.table import Table

TABLE = re.compile(
    r"\.(csv|tsv|tab|txt|data|dat|test)(\.(gz|bz2|xz))?$|\.(xlsx|zip)$", re.IGNORECASE
)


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


def read(data: object, options: Options) -> Sequence[Raw]:
    """A source's training split, and then its test split if it has one."""
    if is_name(data):
        return sources.read(str(data))
    if isinstance(data, str | os.PathLike):
        return _read_path(data, options)
    X, y = data if isinstance(data, tuple | list) and len(data) == 2 else (data, None)
    if torch_data.is_torch_data(X) and (y is None or torch_data.is_torch_data(y)):
        return [torch_data.read(part) for part in (X, y) if part is not None]
    if hasattr(X, "iloc") and hasattr(X, "columns"):
        table = frames.read(X, "arrays", list(map(str, X.columns)))
        if y is not None:
            table = replace(table, labels=arrays.labels("arrays", y, len(table)))
        table = replace(table, given_mark=options.decimal)
        return [_examples(table) if options.labelled else table]
    if X is not data:
        return [arrays.from_memory(X, y, text=options.expected.is_table)]
    raise InputError(
        "data must be a name, a path, a DataFrame, a Dataset, a DataLoader or (X, y), "
        f"not {type(data)}"
    )


def _read_path(name: str | os.PathLike[str], options: Options) -> Sequence[Raw]:
    path = Path(name).expanduser()
    if not os.fspath(name) or not path.exists():
        raise InputError(
            f"{name}: no such file or folder, and not one of {', '.join(sources.NAMES)}"
        )
    if path.is_dir():
        if idx.find(path):
            return idx.read(path)
        batches = cifar.find(path)
        return cifar.read(batches) if batches else image_folders.read(path, options)
    if path.suffix.lower() == ".npz":
        return arrays.read(path)
    if not TABLE.search(path.name):
        raise InputError(
            f"{path}: expected .csv, .tsv, .xlsx, .npz or a folder "
            "(unpack other archives, and name the folder of IDX files or images)"
        )
    if path.suffix.lower() == ".xlsx":
        from .tables import workbooks  # which imports pandas and openpyxl

        table = workbooks.read(path, options)
    else:
        from .tables import files  # which imports pandas

        table = files.read(path, options)
    table = replace(table, given_mark=options.decimal)
    return [_examples(table) if options.labelled else extra_rows.without_headers_and_notes(table)]


def _examples(table: Table) -> Table:
    return extra_rows.without_totals(extra_rows.without_headers_and_notes(table))
