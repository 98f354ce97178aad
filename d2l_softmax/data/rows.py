"""What every reader returns, what a model expects of its input, and the size limits."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.errors import InputError

MAX_BYTES = 8 * 2**30
MAX_CLASSES = 10_000


@dataclass
class Rows:
    """One split as a reader found it."""

    source: str  # names the file in messages
    X: np.ndarray  # features (N, D) or images (N, channels, height, width)
    labels: np.ndarray | None  # (N,), numbers or text
    columns: list[str] | None = None  # a table's feature names
    label: str | None = None  # a table's label column
    classes: list[str] | None = None  # what the labels 0, 1, ... stand for, where the source says
    files: list[str] | None = None  # the image file behind each row
    resized: bool = False  # some of those files had another size


@dataclass
class Schema:
    """The form of the training data, to which all later input is brought."""

    shape: tuple[int, ...]  # of one example
    pixels: bool  # values are intensities from 0 to 255
    classes: list[str]
    numbered: bool = False  # the label k also means classes[k]
    columns: list[str] | None = None
    label: str | None = None
    framing: dict[str, Any] | None = None  # how a light-on-black set places its objects

    def features(self) -> list[str]:
        return self.columns or [str(j + 1) for j in range(math.prod(self.shape))]


def check_size(source: object, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source}: {size / 2**30:,.1f} GiB of data is past the limit of "
            f"{MAX_BYTES / 2**30:g} GiB"
        )
