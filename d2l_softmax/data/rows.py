"""Rows of numbers with their labels, the size limits, and ways to work within those limits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..base.errors import InputError
from ..base.report import Json

MAX_BYTES = 8 * 2**30
MAX_CLASSES = 10_000
LARGEST = 1e38  # float32 ends a little above this
BLOCK_VALUES = 2**21  # 16 MB as float64


@dataclass(frozen=True)
class Rows:
    source: str  # names the file in messages
    X: np.ndarray  # features (N, D) or images (N, channels, height, width)
    labels: np.ndarray | None  # (N,), numbers or text
    classes: list[str] | None = None  # what the labels 0, 1, ... stand for, where the source says
    files: list[str] | None = None  # the image file behind each row
    resized: bool = False  # some of those files had another size
    numbers: np.ndarray | None = None  # from a table: each row's number in it, from 1
    ids: tuple[str, list[str]] | None = None  # from a table: the column that identifies the rows
    notes: Json = field(default_factory=dict)  # what was skipped or filled

    def place(self, i: int | np.integer) -> str:
        return f"{self.source}, row {i + 1 if self.numbers is None else self.numbers[i]}"

    def places(self) -> np.ndarray:
        """Each row's file, or its number in the source."""
        if self.files:
            return np.array(self.files, object)
        return np.arange(1, len(self.X) + 1) if self.numbers is None else self.numbers

    def check_values(self) -> None:
        """Refuse no rows at all, and values that a model cannot take."""
        if not self.X.size:
            raise InputError(f"{self.source}: has no {'features' if len(self.X) else 'rows'}")
        if self.X.dtype.kind != "f":
            return
        for part in blocks(self.X):
            block = self.X[part].reshape(-1, self.X[0].size)
            if not -LARGEST < float(block.min()) <= float(block.max()) < LARGEST:
                i, j = np.argwhere(~(np.abs(block, dtype=float) < LARGEST))[0]
                place = f"{self.place(part.start + i)}, feature {j + 1}"
                raise InputError(f"{place}: {block[i, j]} is not a usable number")


def check_size(source: object, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source}: {size / 2**30:,.1f} GiB of data is past the limit of "
            f"{MAX_BYTES / 2**30:g} GiB"
        )


def blocks(X: np.ndarray, width: int | None = None) -> Iterator[slice]:
    """Runs of rows that take little memory, also if each row grows to `width` values."""
    size = max(1, BLOCK_VALUES // max(1, width or math.prod(X.shape[1:])))
    return (slice(i, i + size) for i in range(0, len(X), size))


def spread(X: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows from throughout X, since a file may be sorted by class."""
    return X[:: math.ceil(len(X) / most) or 1]


def narrowed(X: np.ndarray) -> np.ndarray:
    """Bytes if every value is one, and float64 if not."""
    if X.dtype == np.uint8:
        return X
    if X.size and 0 <= X.min() <= X.max() <= 255:
        whole = X.dtype.kind != "f" or all((X[part] == X[part].round()).all() for part in blocks(X))
        if whole:
            return X.astype(np.uint8)
    return X.astype(float, copy=False)
