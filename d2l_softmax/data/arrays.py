"""Read arrays and tensors, from memory or from an .npz file."""

import math
import re
import zipfile
from pathlib import Path

import numpy as np

from ..base.errors import InputError
from .rows import Rows, check_size

ROLES = {"x": "X", "images": "X", "data": "X", "features": "X"}
ROLES |= {"y": "y", "labels": "y", "target": "y"}


def from_memory(X: object, y: object = None, source: str = "arrays", text: bool = False) -> Rows:
    """Images become channel-first. With `text`, rows of numbers and words are let through."""
    try:
        array = to_array(X)
        if text and array.dtype.kind in "OUS" and array.ndim == 2:
            array = array.astype(object)
        elif array.dtype.kind not in "uif":
            array = array.astype(float, casting="unsafe" if array.dtype == object else "safe")
    except (ValueError, TypeError) as error:
        message = "X must be a rectangular array of numbers, or a DataFrame"
        raise InputError(f"{source}: {message} ({error})") from error
    if not 2 <= array.ndim <= 4:
        raise InputError(
            f"{source}: X has shape {array.shape}, but needs one row or image an example"
        )
    check_size(source, array.nbytes)
    if array.ndim == 3:
        array = array[:, None]
    elif array.ndim == 4 and array.shape[1] not in (1, 3) and array.shape[3] in (1, 3):
        array = array.transpose(0, 3, 1, 2)
    return Rows(source, array, None if y is None else labels(source, y, len(array)))


def labels(source: str, given: object, count: int) -> np.ndarray:
    """Labels shaped (N, 1) or one-hot become (N,)."""
    try:
        y, classes = to_array(given), getattr(given, "columns", None)
    except ValueError as error:
        raise InputError(f"{source}: y must be a rectangular array ({error})") from error
    if y.ndim == 2 and y.shape[1] == 1:
        y = y[:, 0]
    elif y.ndim == 2 and y.size and y.dtype.kind in "buif" and _is_one_hot(y):
        y = y.argmax(1) if classes is None else np.array(classes)[y.argmax(1)]
    if y.shape != (count,):
        raise InputError(f"{source}: {count} rows, but the labels have shape {y.shape}")
    return y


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


def to_array(values: object) -> np.ndarray:
    return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)


def _is_one_hot(y: np.ndarray) -> bool:
    return bool(np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all())
