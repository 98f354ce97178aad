"""A table as it was read, whether from a file or a DataFrame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...base.errors import InputError, listed
from .column import Column


def by_row(numbers: Sequence[int]) -> list[str]:
    return [f"row {number}" for number in numbers]


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of plain numbers share one matrix, since pixels come by the million."""

    source: str
    names: list[str] | None
    numbers: np.ndarray  # (N, width), with NaN for a gap, and 0 in the columns of `texts`
    texts: dict[int, Column]  # every other column, as it was written
    row_numbers: np.ndarray  # (N,), from 1
    locate: Callable[[Sequence[int]], list[str]] = by_row  # row numbers as a message gives them
    labels: np.ndarray | None = None  # (N,), if they came apart from the table
    categorical: frozenset[int] = frozenset()  # by a DataFrame's dtypes
    skipped: dict[str, str] = field(default_factory=dict)  # rows that are no examples, and why
    unlabelled: int = 0  # rows that were skipped for having no label
    # What tells 1.250 from 1,250:
    given_mark: str | None = None  # by --decimal
    plain_mark: str | None = None  # the decimal mark that the plain numbers were written with
    separator: str | None = None  # None for a workbook or a DataFrame, whose numbers have no mark
    encoding: str | None = None
    open_ended: bool = False  # its file has no last line break, so it may be cut off

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return self.numbers.shape[1]

    def name(self, j: int) -> str:
        return (self.names and self.names[j]) or f"column {j + 1}"

    def describe(self, j: int) -> str:
        return f"column {self.names[j]!r}" if self.names and self.names[j] else self.name(j)

    def place(self, row: int | np.integer) -> str:
        return self.locate([int(self.row_numbers[row])])[0]

    def column(self, j: int) -> Column:
        if j in self.texts:
            return self.texts[j]
        values, codes = np.unique(self.numbers[:, j], return_inverse=True)
        return Column.of(values.tolist(), codes)

    def holds_text(self, j: int) -> bool:
        column = self.texts.get(j)
        return column is not None and not column.holds_numbers and not column.holds_dates

    def rough_values(self, j: int) -> np.ndarray:
        """Its numbers, or else a code for each word, with NaN for a gap. No option is asked for."""
        if j not in self.texts:
            return self.numbers[:, j].astype(float)
        column = self.texts[j]
        if column.holds_numbers:
            mark = next(iter(sorted(column.amounts.marks)), self.given_mark or self.mark)
            return column.amounts.values(mark)[column.codes]
        return np.where(column.gaps[column.codes], np.nan, column.codes)

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, if the table's numbers show just one."""
        marks = {self.plain_mark} if self.plain_mark else set()
        for column in self.texts.values():
            if column.holds_numbers:
                marks |= column.amounts.marks
        return marks.pop() if len(marks) == 1 else None

    def take(self, rows: np.ndarray) -> "Table":
        """The rows of a mask."""
        if rows.all():
            return self
        return replace(
            self,
            numbers=self.numbers[rows],
            texts={j: column.take(rows) for j, column in self.texts.items()},
            row_numbers=self.row_numbers[rows],
            labels=None if self.labels is None else self.labels[rows],
        )

    def find(self, name: str, option: str) -> int:
        """The column that an option means."""
        found = matches(self.names or [], self.width, name)
        if len(found) > 1:
            numbers = listed([str(j + 1) for j in found])
            raise InputError(f"{self.source}: {option} {name} matches columns {numbers}; give one")
        if not found:
            known = f" of {listed(self.names)}" if self.names else ""
            raise InputError(f"{self.source}: {option} {name} matches no column{known}")
        return found[0]

    def fault(self, j: int, word: int | np.integer, cause: str) -> InputError:
        """An error about the first cell that holds this word of the column."""
        column = self.column(j)
        place = self.place(np.argmax(column.codes == word))
        cell = column.words[word][:40]
        return InputError(f"{self.source}, {place}, {self.describe(j)}: {cell!r} {cause}")


def key(name: str) -> str:
    """Names match whatever their letter case, and whether spaced or joined with underscores."""
    return " ".join(name.replace("_", " ").split()).casefold()


def matches(names: Sequence[str], width: int, name: str) -> list[int]:
    """The columns of this name, or of this number from 1 (or from -1 at the end)."""
    if name in names:
        return [j for j, other in enumerate(names) if other == name]
    if alike := [j for j, other in enumerate(names) if key(other) == key(name)]:
        return alike
    return [j for j in range(width) if name in (str(j + 1), str(j - width), f"column {j + 1}")]
