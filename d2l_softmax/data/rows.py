"""What every reader returns, what a model expects of its input, and the size limits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..base.errors import InputError
from ..base.report import Json

MAX_BYTES = 8 * 2**30
MAX_CLASSES = 10_000


@dataclass
class Rows:
    """One split as a reader found it."""

    source: str  # names the file in messages
    X: np.ndarray  # features (N, D) or images (N, channels, height, width)
    labels: np.ndarray | None  # (N,), numbers or text
    classes: list[str] | None = None  # what the labels 0, 1, ... stand for, where the source says
    files: list[str] | None = None  # the image file behind each row
    resized: bool = False  # some of those files had another size
    # From a table:
    words: dict[int, list[str]] | None = None  # in these columns, X holds places in the list
    numbers: np.ndarray | None = None  # each row's number in the table, from 1
    ids: tuple[str, list[str]] | None = None  # the column that identifies the rows
    notes: Json = field(default_factory=dict)  # what was skipped, dropped or filled

    def place(self, i: int | np.integer) -> str:
        return f"{self.source}, row {i + 1 if self.numbers is None else self.numbers[i]}"


@dataclass
class Schema:
    """The form of the training data, to which all later input is brought."""

    shape: tuple[int, ...]  # of one example, as the model takes it
    pixels: bool  # values are intensities from 0 to 255
    classes: list[str]
    numbered: bool = False  # the label k also means classes[k]
    columns: list[str] | None = None  # the table's columns that the features come from
    label: str | None = None
    framing: Json | None = None  # how a light-on-black set places its objects
    unit: int | None = 255  # what white was in the training data: 1 or 255
    normalised: Json | None = None  # the values of black and white, if it came normalised
    contrast: float = 1.0  # a picture with less is blank
    fills: list[float] | None = None  # for each of the columns, what a gap becomes
    categories: dict[int, list[str]] = field(default_factory=dict)  # for those that hold text
    layout: Json | None = None  # the table's width, and where its features, label and id stood

    def inputs(self) -> list[str]:
        """The names of the columns that the features come from."""
        count = len(self.fills) if self.fills else math.prod(self.shape)
        places = self.layout["features"] if self.layout else range(count)
        return self.columns or [f"column {j + 1}" for j in places]

    def features(self) -> list[str]:
        """The names of the model's inputs. A text column gives one for each category."""
        return [
            f"{name} = {word or '(gap)'}" if j in self.categories else name
            for j, name in enumerate(self.inputs())
            for word in self.categories.get(j, [""])
        ]


def check_size(source: object, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source}: {size / 2**30:,.1f} GiB of data is past the limit of "
            f"{MAX_BYTES / 2**30:g} GiB"
        )


def blocks(X: np.ndarray) -> Iterator[slice]:
    """Runs of rows, short enough that working on one takes little memory."""
    size = max(1, 2**21 // max(1, math.prod(X.shape[1:])))
    return (slice(i, i + size) for i in range(0, len(X), size))


def spread(X: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows from throughout X, since a file may be sorted by class."""
    return X[:: math.ceil(len(X) / most) or 1]


def narrowed(X: np.ndarray) -> np.ndarray:
    """Bytes if every value is one, and float64 if not."""
    if X.dtype == np.uint8:
        return X
    fits = X.size and 0 <= X.min() <= X.max() <= 255
    if fits and (
        X.dtype.kind != "f" or all((X[part] == X[part].round()).all() for part in blocks(X))
    ):
        return X.astype(np.uint8)
    return X.astype(float, copy=False)
