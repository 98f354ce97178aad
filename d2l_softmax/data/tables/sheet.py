"""A table's cells in one matrix, whether they came from a file or a DataFrame."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ...base.errors import InputError
from ..labels import spell
from ..rows import narrowed

if TYPE_CHECKING:
    from pandas import DataFrame

GAPS = {"", "?", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL"}
# Among numbers these are gaps too. Elsewhere they may be a class or a category.
NO_NUMBER = re.compile(r"[-.–—]+|#.*[!?]|n[./]?a\.?|nan|none|null|missing|unknown", re.IGNORECASE)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
AMOUNT = (  # with a slot for the thousands separator and one for the decimal mark
    r"(?=[^eE]*\d)([+-]?)[$€£¥]? ?(\d*|[1-9]\d{{0,2}}(?:[{} \xa0']\d{{3}})+)"
    r"(?:[{}](\d*))?([eE][+-]?\d+)? ?[%€]?"
)
AMOUNTS = {".": re.compile(AMOUNT.format(",", ".")), ",": re.compile(AMOUNT.format(".", ","))}
FLAGS = {"true": 1.0, "false": 0.0}


@dataclass
class Sheet:
    source: str
    names: list[str] | None
    cells: np.ndarray  # (N, width); NaN is a gap
    words: dict[int, list[str]] = field(default_factory=dict)  # in these columns, cells index these
    mark: str | None = None  # the decimal mark
    open_ended: bool = False  # its file has no last line break, so it may be cut off
    place: Callable[[int], str] = field(default=lambda row: f"row {row + 1}")

    def name(self, j: int) -> str:
        return (self.names and self.names[j]) or f"column {j + 1}"

    def describe(self, j: int) -> str:
        return f"column {self.names[j]!r}" if self.names and self.names[j] else self.name(j)

    @cached_property
    def amounts(self) -> dict[int, np.ndarray]:
        """For columns of numbers that came as words, each word's value: inf if it has none."""
        found = {}
        for j, words in self.words.items():
            if all(word.lower() in FLAGS for word in words):
                found[j] = np.array([FLAGS[word.lower()] for word in words])
                continue
            some = self.values(words[:: len(words) // 50 + 1])
            if np.isinf(some).mean() > 0.7:
                continue
            values, codes = self.values(words), self.cells[:, j]
            stray = np.isinf(values[codes[codes == codes].astype(int)]).mean()
            if np.isfinite(values).sum() > (10 if stray else 0) and stray < 0.1:
                found[j] = values
        return found

    @cached_property
    def text(self) -> set[int]:
        return self.words.keys() - self.amounts.keys()

    def values(self, words: list[str]) -> np.ndarray:
        """By the table's decimal mark, or by the other one if that reads more of the words."""

        def value(word: str, mark: str) -> float:
            if not (parts := AMOUNTS[mark].fullmatch(word)):
                return np.nan if NO_NUMBER.fullmatch(word) else FLAGS.get(word.lower(), np.inf)
            whole = re.sub(r"\D", "", parts[2])
            return float(f"{parts[1]}0{whole}.{parts[3] or 0}{parts[4] or ''}")

        marks = ",." if self.mark == "," else ".,"
        readings = (np.array([value(word, mark) for word in words]) for mark in marks)
        return min(readings, key=lambda values: np.isinf(values).sum())

    def column(self, j: int) -> np.ndarray:
        """Its numbers, or for text the words' codes."""
        cells = self.cells[:, j].astype(float)
        return lookup(self.amounts[j], cells, np.nan) if j in self.amounts else cells

    def spelt(self, j: int) -> np.ndarray:
        """Its cells as text, with "" for a gap."""
        if j in self.words:
            return lookup(np.array(self.words[j], object), self.cells[:, j], "")
        values, index = np.unique(self.cells[:, j], return_inverse=True)
        return np.array([spell(v) if v == v else "" for v in values.tolist()], object)[index]

    def select(self, columns: list[int], text: set[int]) -> tuple[np.ndarray, dict[int, list[str]]]:
        """Those columns as numbers, apart from the ones in `text`, which come with their words."""
        X, words = self.cells.take(columns, 1), {}
        X = X.astype(float, copy=False) if (self.words.keys() | text) & set(columns) else X
        for k, j in enumerate(columns):
            if j in text and j in self.words:
                words[k] = self.words[j]
            elif j in text:
                values, X[:, k] = np.unique(self.spelt(j).astype(str), return_inverse=True)
                words[k] = values.tolist()
            elif j in self.words:
                values = self.amounts[j] if j in self.amounts else self.values(self.words[j])
                X[:, k] = lookup(values, X[:, k], np.nan)
                unsure = [word for word in self.words[j] if "," in word or "." in word]
                if (
                    not self.mark
                    and unsure
                    and all(map(THOUSANDS.fullmatch, unsure))
                    and "," in unsure[0]
                ):
                    row = np.argmax(self.spelt(j) == unsure[0])
                    self.refuse(row, j, "could mark decimals or thousands; save it without")
        if X.dtype.kind == "f" and (wild := np.argwhere((X > 1e38) | (X < -1e38))).size:
            row, k = wild[0]
            self.refuse(row, columns[k], "is not a number; mend it, blank it, or --drop the column")
        return X, words

    def refuse(self, row: int | np.integer, j: int, cause: str) -> None:
        value = f"{self.spelt(j)[row][:40]!r}"
        raise InputError(
            f"{self.source}, {self.place(int(row))}, {self.describe(j)}: {value} {cause}"
        )


def lookup(table: np.ndarray, codes: np.ndarray, gap: object) -> np.ndarray:
    padded = np.append(table, np.array([gap], table.dtype))
    return padded[np.where(codes == codes, codes, len(table)).astype(int)]


def from_frame(frame: "DataFrame", source: str, names: list[str] | None) -> Sheet:
    import pandas

    dtypes = frame.dtypes.tolist()
    other = [j for j, dtype in enumerate(dtypes) if dtype.kind not in "uif"]
    if len(dtypes) < 1000:  # long identifiers would lose digits as floats
        other += [
            j for j, t in enumerate(dtypes) if t == np.int64 and frame.iloc[:, j].max() > 2**53
        ]
    words, frame = {}, frame.copy(deep=False)
    for j in other:
        codes, values = pandas.factorize(frame.iloc[:, j])
        spelt = [_unquote(spell(value)) for value in values]
        merged, kept = pandas.factorize(np.array([None if w in GAPS else w for w in spelt], object))
        codes = np.append(merged, -1)[codes]
        frame.isetitem(j, narrowed(np.where(codes < 0, np.nan, codes)))
        words[j] = kept.tolist()
    plain = all(isinstance(dtype, np.dtype) for j, dtype in enumerate(dtypes) if j not in words)
    cells = narrowed(frame.to_numpy() if plain else frame.to_numpy(float, na_value=np.nan))
    names = names and [_unquote(name.strip()) for name in names]
    return Sheet(source, names, np.ascontiguousarray(cells), {j: w for j, w in words.items() if w})


def _unquote(word: str) -> str:
    return word[1:-1].strip() if len(word) > 1 and word[0] == word[-1] == "'" else word
