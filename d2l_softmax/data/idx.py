"""Read MNIST's IDX files."""

import gzip
import math
import re
import zlib
from pathlib import Path

import numpy as np

from ..base.errors import InputError
from .rows import Rows, check_size

NAME = re.compile(r"(train|t10k|test)[-_](images|labels)[-.]idx\d-ubyte(\.gz)?$", re.IGNORECASE)


def find(folder: Path) -> dict[tuple[str, str], Path]:
    """The IDX files in a folder or its raw/, by ("train" or "test", "images" or "labels")."""
    files: dict[tuple[str, str], Path] = {}
    for path in [*sorted(folder.glob("*")), *sorted(folder.glob("raw/*"))]:
        if (match := NAME.search(path.name)) and path.is_file() and path.name[0] != ".":
            key = match[1].lower().replace("t10k", "test"), match[2].lower()
            first = files.setdefault(key, path)  # an unpacked file sorts before its .gz
            if NAME.sub("", first.name).lower() != NAME.sub("", path.name).lower():
                raise InputError(f"{folder}: holds two data sets, {first.name} and {path.name}")
    return files


def read(folder: Path) -> list[Rows]:
    files, splits = find(folder), []
    for split in ("train", "test"):
        images, labels = files.get((split, "images")), files.get((split, "labels"))
        if images and labels:
            X, y = read_file(images, 3), read_file(labels, 1)
            if len(X) != len(y):
                raise InputError(
                    f"{images}: {len(X)} images, but {labels.name} has {len(y)} labels"
                )
            splits.append(Rows(str(images), X[:, None], y))
        elif images or labels:
            raise InputError(
                f"{folder}: the {split} {'labels' if images else 'images'} are missing"
            )
    return splits


def header(shape: tuple[int, ...]) -> bytes:
    """Two zeros, the code for unsigned bytes, the number of axes, then each axis's length."""
    return bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()


def read_file(path: Path, axes: int) -> np.ndarray:
    packed = path.suffix.lower() == ".gz"
    try:
        with gzip.open(path) if packed else path.open("rb") as file:
            start = file.read(4 + 4 * axes)
            shape = tuple(int.from_bytes(start[4 + 4 * i : 8 + 4 * i], "big") for i in range(axes))
            if start != header(shape):
                raise InputError(f"{path}: not an IDX file of {'images' if axes > 1 else 'labels'}")
            size = math.prod(shape)
            wrong = InputError(f"{path}: its header claims {size:,} bytes, unlike what follows it")
            if size > path.stat().st_size * (1032 if packed else 1):  # gzip's best ratio
                raise wrong
            check_size(path, max(size, *shape))
            values = np.empty(size, np.uint8)
            filled = sum(file.readinto(values.data[i : i + 2**20]) for i in range(0, size, 2**20))
            if filled < size or file.read(1):
                raise wrong
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: cut off, or not a gzip file ({error})") from error
    return values.reshape(shape)
