"""The kinds of column. Each says whether it suits a column, learns, and transforms.

`suits` and `fit` get `counts`: how many training rows hold each of the column's words.
`transform` gives each row a value, with NaN for a gap and infinity for a cell that it cannot read.

A kind that gives a quantity also has `fill`, the value for a gap; `gap_words`, the words such as
`Refused` that it takes for gaps; and `expected`, which ends the message "... is not".
"""

import math
import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from .. import spellings
from . import dates, marks, numbers
from .column import GAPS, Column
from .table import Table

MOST_CATEGORIES = 200
# Numbers with words such as `3+` among them are the steps of a scale, and so categories, if they
# are few; or up to many, if such a word recurs.
FEW_STEPS, MANY_STEPS = 12, 40
MOST_UNITS = 5
MOST_TYPOS = 0.1  # of the rows. More cells that cannot be read are no accident
MEANT_ROWS = 3  # in so many, another unit or a word such as `Refused` is no typo
MULTIPLES = {"k", "m", "b", "mn", "bn", "thousand", "million", "lakh", "万"}
PADDED_CODE = re.compile(r"0\d{2,}")  # as a zip code is. 01 to 12 may well be months


@dataclass(frozen=True)
class LeftOut:
    reason: str


@dataclass(frozen=True)
class Number:
    fill: float = math.nan  # what a gap becomes: the training rows' mean
    low: float | None = None  # their range
    high: float | None = None
    unit: str = ""
    mark: str | None = None  # the decimal mark
    gap_words: list[str] = field(default_factory=list)
    shares: bool = False  # only in older runs, which saved no range: they read 95% as 0.95

    @property
    def expected(self) -> str:
        return f"a number in {self.unit}" if self.unit else "a number"

    @staticmethod
    def suits(column: Column, counts: np.ndarray) -> bool:
        if not column.holds_numbers:
            return False
        present = counts > 0
        padded = [bool(PADDED_CODE.fullmatch(word)) for word in column.words]
        if (present & padded).any() and not column.amounts.marks:
            return False
        fitting = _in_unit(column, _usual_unit(column, counts))
        if not (present & ~fitting & ~column.valueless).any():
            return True
        strays = present & _strays(column, fitting, _gap_words(column, counts))
        if len(set(column.amounts.units[strays])) > MOST_UNITS:  # street names, or flat 4B
            return False
        values = (present & column.amounts.readable).sum()
        is_meant = (counts[strays] > 1).any()  # a typo is seldom made twice
        return bool(values > (MANY_STEPS if is_meant else FEW_STEPS))

    @classmethod
    def fit(cls, table: Table, j: int, counts: np.ndarray) -> "Number | LeftOut":
        column = table.column(j)
        unit, gap_words = _usual_unit(column, counts), _gap_words(column, counts)
        strays = _strays(column, _in_unit(column, unit), gap_words)
        too_many = MOST_TYPOS * counts[~column.valueless].sum()
        in_other_units = counts * (strays & column.amounts.readable)
        if in_other_units.any() and in_other_units.sum() >= min(MEANT_ROWS, too_many):
            usual = column.words[np.argmax(counts * _in_unit(column, unit))]
            other = column.words[in_other_units.argmax()]
            return LeftOut(f"mixed units, as in {usual!r} and {other!r}")
        if counts[strays].sum() >= too_many > 0:
            stray = column.words[np.argmax(counts * strays)]
            return LeftOut(f"numbers mixed with text such as {stray[:30]!r}")
        kind = cls(unit=unit, gap_words=gap_words)
        kind = replace(kind, mark=kind._mark(table, j))
        values = np.where(strays, np.nan, column.amounts.values(kind.mark))
        fill, low, high = _statistics(values, counts)
        return replace(kind, fill=fill, low=low, high=high)

    def transform(self, table: Table, j: int) -> np.ndarray:
        column = table.column(j)
        values = column.amounts.values(self._mark(table, j))
        unit = self.unit or _usual_unit(column, column.counts())
        if not self.unit and self.high is not None and unit in MULTIPLES:
            unit = ""  # 5k is not 5
        if unit == "%":
            values = self._percentages(table, j, values)
        values[_strays(column, _in_unit(column, unit), self.gap_words)] = np.inf
        return values[column.codes]

    def _mark(self, table: Table, j: int) -> str | None:
        column = table.column(j)
        amounts, mark = column.amounts, marks.shown(table, column)
        if mark or not amounts.ambiguous.any():
            return mark
        if self.mark and not amounts.marks:
            if self._is_in_range(amounts, self.mark):
                return self.mark
            if not self._is_in_range(amounts, marks.OTHER[self.mark]):
                return self.mark
        mark = marks.likely(table, column)
        if mark is None or not self._is_in_range(amounts, mark):
            cause = "could mark decimals or thousands; give --decimal . or --decimal ,"
            raise table.fault(j, np.argmax(amounts.ambiguous), cause)
        return mark

    def _is_in_range(self, amounts: numbers.Amounts, mark: str) -> bool:
        """Within ten times the training rows' range. The wrong mark is off by a thousand."""
        if self.low is None or self.high is None:
            return True
        size = np.median(np.abs(amounts.values(mark)[amounts.ambiguous]))
        return bool(max(0, self.low) / 10 <= size <= 10 * max(-self.low, self.high))

    def _percentages(self, table: Table, j: int, values: np.ndarray) -> np.ndarray:
        """95% is 95, unless the training rows gave shares such as 0.95."""
        units = table.column(j).amounts.units
        if self.low is None or self.high is None:
            return np.where((units == "%") & self.shares, values / 100, values)
        largest = max(-self.low, self.high)
        if self.unit == "%":
            bare = np.where(units == "", np.nan_to_num(np.abs(values)), 0)
            if 0 < bare.max() <= 1 < largest:
                raise table.fault(j, bare.argmax(), "may be a share or a percentage; add a % sign")
            return values
        if largest <= 1:
            return np.where(units == "%", values / 100, values)
        if largest < 10:  # a share can pass 1, though hardly 10
            cause = "is a percentage, and the training rows had no % sign; write it as they did"
            raise table.fault(j, np.argmax(units == "%"), cause)
        return values


@dataclass(frozen=True)
class Date:
    """Days since 1 January 1970, or for a time of day alone, the part of the day."""

    fill: float
    order: str | None = None  # of day and month, if the training table showed it
    gap_words: list[str] = field(default_factory=list)

    @property
    def expected(self) -> str:
        return "a date"

    @staticmethod
    def suits(column: Column, counts: np.ndarray) -> bool:
        if not column.holds_dates:
            return False
        strays = _strays(column, column.dates.readable, _gap_words(column, counts))
        return bool(counts[strays].sum() < MOST_TYPOS * counts[~column.valueless].sum())

    @classmethod
    def fit(cls, table: Table, j: int, counts: np.ndarray) -> "Date | LeftOut":
        column = table.column(j)
        order = cls._order(table, column)
        if dates.could_start_with_the_year(column.words):
            return LeftOut("dates whose year could stand first or last; write them as 2024-01-31")
        if order is None and column.dates.ambiguous.any():
            return LeftOut("dates whose day could stand first or second; write them as 2024-01-31")
        fill, _, _ = _statistics(column.dates.values(order), counts)
        return cls(fill, order, _gap_words(column, counts))

    def transform(self, table: Table, j: int) -> np.ndarray:
        column = table.column(j)
        order = self._order(table, column, self.order)
        if order is None and column.dates.ambiguous.any():
            cause = "could have its day first or second; write dates as 2024-01-31"
            raise table.fault(j, np.argmax(column.dates.ambiguous), cause)
        values = column.dates.values(order)
        values[_strays(column, column.dates.readable, self.gap_words)] = np.inf
        return values[column.codes]

    @staticmethod
    def _order(table: Table, column: Column, trained: str | None = None) -> str | None:
        """By the whole column, or else the table's other dates, or else the training table's."""
        orders = set(column.dates.orders)
        if not orders:
            for other in table.texts.values():
                if other.holds_dates:
                    orders |= other.dates.orders
        if orders:
            return orders.pop() if len(orders) == 1 else None
        ambiguous = [word for word, open in zip(column.words, column.dates.ambiguous) if open]
        if ambiguous and all(re.match(r"\d+\.", word) for word in ambiguous):
            return dates.DAY_FIRST  # no country writes the month first with points
        return trained


@dataclass(frozen=True)
class Category:
    """A row's value is its word's index, or -1 for a word that training did not keep."""

    words: list[str]  # "" is the gap

    @staticmethod
    def suits(column: Column, counts: np.ndarray) -> bool:
        return True

    @staticmethod
    def too_scattered(counts: np.ndarray) -> bool:
        """Whether a new row would seldom have a word that training has kept."""
        rows, present = counts.sum(), np.sort(counts[counts > 0])
        return bool(len(present) > max(20, rows / 2) or present[-MOST_CATEGORIES:].sum() < rows / 2)

    @classmethod
    def fit(cls, table: Table, j: int, counts: np.ndarray) -> "Category":
        column = table.column(j)
        gaps = GAPS - {"NA"} if column.na_is_a_code() else GAPS
        seen: Counter[str] = Counter()
        for word, count in zip(column.words, counts.tolist()):
            if count:
                seen["" if word in gaps else word] += count
        merged: Counter[str] = Counter()
        for word, usual in spellings.commonest(seen).items():
            merged[usual] += seen[word]
        return cls(sorted(word for word, _ in merged.most_common(MOST_CATEGORIES)))

    def transform(self, table: Table, j: int) -> np.ndarray:
        column = table.column(j)
        words = ["" if word in GAPS and word not in self.words else word for word in column.words]
        return np.array(spellings.find(words, self.words), float)[column.codes]


Kind = Number | Date | Category
# Quantities that are written as text. All their cells may differ, and yet they are not ids.
TEXT_QUANTITIES: list[type[Kind]] = [Date]
# A column gets the first that suits it.
KINDS: list[type[Kind]] = [*TEXT_QUANTITIES, Number, Category]


def _usual_unit(column: Column, counts: np.ndarray) -> str:
    """The commonest. A few `%` or `$` among bare numbers count for all, but a few `cm` do not."""
    rows: Counter[str] = Counter()
    for k in np.flatnonzero(column.amounts.units):
        rows[column.amounts.units[k]] += counts[k]
    rows = +rows  # without the units that only other rows have
    if not rows:
        return ""
    unit, count = rows.most_common(1)[0]
    bare = counts[column.amounts.readable].sum() - rows.total()
    return unit if count >= bare or unit == "%" or numbers.is_currency(unit) else ""


def _in_unit(column: Column, unit: str) -> np.ndarray:
    """Which words are numbers, bare or in this unit."""
    units = column.amounts.units
    return column.amounts.readable & ((units == "") | (units == unit))


def _gap_words(column: Column, counts: np.ndarray) -> list[str]:
    repeated = np.flatnonzero((counts >= MEANT_ROWS) & ~column.valueless)
    words = [column.words[k] for k in repeated]
    no_values = {*numbers.FLAGS, "inf", "-inf", "infinity", "-infinity"}
    return [word for word in words if not re.search(r"\d", word) and word.lower() not in no_values]


def _strays(column: Column, readable: np.ndarray, gap_words: list[str]) -> np.ndarray:
    """Which words are neither a value nor a gap."""
    strays = ~readable & ~column.valueless
    for k in np.flatnonzero(strays):
        strays[k] = column.words[k] not in gap_words
    return strays


def _statistics(values: np.ndarray, counts: np.ndarray) -> tuple[float, float, float]:
    """The mean, lowest and highest of the training rows."""
    used = np.isfinite(values) & (counts > 0)
    if not used.any():
        return 0.0, 0.0, 0.0
    mean = np.average(values[used], weights=counts[used])
    return float(mean), float(values[used].min()), float(values[used].max())
