"""Read arrays and tensors, from memory or from an .npz file."""

import math
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import InputError
from .rows import Rows, Schema, check_size
from .table_columns import match

ROLES = {"x": "X", "images": "X", "data": "X", "features": "X"}
ROLES |= {"y": "y", "labels": "y", "target": "y"}


def from_memory(X: Any, y: Any = None, source: str = "arrays") -> Rows:
    """Images become channel-first, and labels shaped (N, 1) or one-hot become (N,)."""
    columns = [str(name) for name in X.columns] if hasattr(X, "columns") else None
    classes = getattr(y, "columns", None)  # of one-hot rows
    try:
        X = _array(X)
        if X.dtype.kind not in "uif":  # booleans, or a DataFrame of mixed types
            X = X.astype(float, casting="unsafe" if X.dtype == object else "safe")
        y = None if y is None else _array(y)
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: X must be a rectangular array of numbers ({error})") from error
    if not 2 <= X.ndim <= 4:
        raise InputError(f"{source}: X has shape {X.shape}, but needs one row or image an example")
    check_size(source, X.nbytes)
    if X.ndim == 3:
        X = X[:, None]
    elif X.ndim == 4 and X.shape[1] not in (1, 3) and X.shape[3] in (1, 3):
        X = X.transpose(0, 3, 1, 2)
    if y is not None:
        if y.ndim == 2 and y.shape[1] == 1:
            y = y[:, 0]
        elif y.ndim == 2 and y.size and y.dtype.kind in "buif" and _is_one_hot(y):
            y = y.argmax(1) if classes is None else np.array(classes)[y.argmax(1)]
        if y.shape != X.shape[:1]:
            raise InputError(f"{source}: {len(X)} rows, but the labels have shape {y.shape}")
    return Rows(source, X, y, columns)


def from_frame(frame: Any, label: str | int | None, like: Schema | None) -> Rows:
    """A DataFrame with its label column named. Given a schema, other columns are ignored."""
    names = [str(name) for name in frame.columns]
    label = None if label is None else str(label)
    label = label or (like.label if like and like.label in names else None)
    if (label and label not in names) or not (label or like):
        raise InputError(f"give the DataFrame's label column as label=, one of {names[:10]}")
    wanted = [i for i, name in enumerate(names) if name != label]
    if like and like.columns:
        wanted = match("arrays", names, like.columns)
    rows = from_memory(frame.iloc[:, wanted], frame.iloc[:, names.index(label)] if label else None)
    rows.label = label
    return rows


def read(path: Path) -> list[Rows]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            check_size(path, sum(member.file_size for member in archive.infolist()))
            arrays = {}
            for name in names:
                parts = re.fullmatch(r"(train|test)?_?(.+?)_?(train|test)?\.npy", name.lower())
                if parts and parts[2] in ROLES:
                    key = parts[1] or parts[3] or "train", ROLES[parts[2]]
                    if key in arrays:
                        raise InputError(f"{path}: more than one array could be {key[1]}")
                    arrays[key] = _read_member(archive, name)
    except InputError:
        raise
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own kinds
        raise InputError(f"{path}: cut off, or not an .npz of plain arrays ({error})") from error
    splits = [
        from_memory(arrays[split, "X"], arrays.get((split, "y")), f"{path} ({split})")
        for split in ("train", "test")
        if (split, "X") in arrays
    ]
    if not splits:
        found = ", ".join(name.removesuffix(".npy") for name in names) or "nothing"
        raise InputError(f"{path}: holds {found}; name the arrays x_train, y_train, x_test, y_test")
    return splits


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    npy = np.lib.format
    with archive.open(name) as file:
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise InputError(f"{archive.filename}: {name} is pickled; save text with .astype(str)")
        if math.prod(shape) * dtype.itemsize > archive.getinfo(name).file_size:
            raise ValueError(f"the header of {name} claims more than it holds")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _array(values: Any) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _is_one_hot(y: np.ndarray) -> bool:
    return bool(np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all())
