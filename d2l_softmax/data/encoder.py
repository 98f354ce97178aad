"""What is learnt from the training rows, to bring any later input to a model's form."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.errors import InputError
from . import labels
from .images import Pictures
from .one_hot import OneHot
from .options import Options
from .pixels import ImageEncoder
from .rows import Rows
from .splits import Split
from .tables import frames
from .tables.encoder import TableEncoder
from .tables.table import Table

Raw = Table | Pictures | Rows  # what a reader returns


@dataclass(frozen=True)
class Encoder:
    shape: tuple[int, ...]  # of one example, as the model takes it
    classes: list[str]
    numbered: bool = False  # the label k also means classes[k]
    table: TableEncoder | None = None  # if the training data was a table
    images: ImageEncoder | None = None  # if it held pictures. A table of pixels has both

    @property
    def pixels(self) -> bool:
        return self.images is not None

    @cached_property
    def one_hot(self) -> OneHot | None:
        return self.table.one_hot() if self.table else None

    @property
    def columns(self) -> list[str] | None:
        """The names of the table's columns that the features come from."""
        return self.table.columns.names if self.table else None

    def inputs(self) -> list[str]:
        """As `columns`, with a number for any that has no name."""
        return self._table().inputs

    def features(self) -> list[str]:
        """The names of the model's inputs. A category column gives one for each category."""
        names, categories = [], self._table().categories
        for k, name in enumerate(self.inputs()):
            if k in categories:
                names += [f"{name} = {word or '(gap)'}" for word in categories[k]]
            else:
                names.append(name)
        return names

    def reading(self, options: Options) -> Options:
        """The options with which to read a source for this model."""
        return replace(options, expected=self.table.expected()) if self.table else options

    def transform(self, raw: Raw, options: Options) -> Rows:
        """The rows in the model's shape and units, though not yet scaled or one-hot encoded."""
        if isinstance(raw, Rows) and self._needs_the_table_encoder(raw):
            raw = frames.of_rows(raw)
        if isinstance(raw, Table):
            rows = self._table().transform(raw, options, self.classes)
        elif isinstance(raw, Rows):
            rows = raw
        elif self.images:
            rows = raw.decode(self.images)
        else:
            raise InputError(
                f"{raw.source}: holds pictures, but the model learnt from a table of features"
            )
        if rows.X.dtype == object:
            raise InputError(f"{rows.source}: X must be a rectangular array of numbers")
        rows.check_values()
        if self.one_hot:
            return rows
        self._check_shape(rows)
        X = self.images.transform(rows) if self.images else rows.X
        return replace(rows, X=np.ascontiguousarray(X).reshape(len(X), *self.shape))

    def split(self, rows: Rows) -> Split:
        """Transformed rows, with each label as its class's index."""
        y = labels.encode(rows, self.classes, self.numbered)
        return Split(rows.X, y, rows.places(), self.one_hot)

    def _table(self) -> TableEncoder:
        return self.table or TableEncoder.by_place(math.prod(self.shape))

    def _needs_the_table_encoder(self, rows: Rows) -> bool:
        """To a table's model, an array that needs more than scaling is a table with no header."""
        X = rows.X
        if not self.table or self.pixels or X.ndim != 2:
            return False
        if X.dtype == object or self.one_hot or X.shape[1:] != self.shape:
            return True
        has_percentages = any(getattr(kind, "unit", "") == "%" for kind in self.table.kinds)
        return has_percentages or bool(np.isnan(X).any())

    def _check_shape(self, rows: Rows) -> None:
        got = rows.X.shape[1:]
        both_are_images = len(got) == len(self.shape) == 3
        if math.prod(got) != math.prod(self.shape) or (both_are_images and got != self.shape):
            here, trained = (" x ".join(map(str, shape)) for shape in (got, self.shape))
            raise InputError(
                f"{rows.source}: an example has {here} values, but the training data had {trained}"
            )
