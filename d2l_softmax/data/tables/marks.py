"""Settle whether `1.250` is one and a quarter or over a thousand."""

import numpy as np

from .column import Column
from .numbers import is_currency
from .table import Table

OTHER = {".": ",", ",": "."}


def shown(table: Table, column: Column) -> str | None:
    """The decimal mark by the user's word, or by the column's other cells, or by the table's."""
    marks = column.amounts.marks
    if table.given_mark:
        return table.given_mark
    if marks:
        return next(iter(marks)) if len(marks) == 1 else None
    if table.mark and _looks_grouped(column) and table.mark == _sign(column):
        return None  # the column contradicts the others
    return table.mark


def likely(table: Table, column: Column) -> str | None:
    """The mark of a column whose cells all leave it open, where the file's habits tell."""
    if column.amounts.marks or table.mark:
        return None  # there is evidence, and it conflicts
    sign = _sign(column)
    if _looks_grouped(column):
        return OTHER[sign]
    # Where commas mark decimals, files are separated by semicolons.
    if sign == "." and table.separator not in (";", None):
        return "."
    if all(map(is_currency, set(column.amounts.units[column.amounts.ambiguous]))):
        return OTHER[sign]  # money has two decimals, not three
    if sign == "," and table.separator is None and (table.numbers % 1 > 0).any():
        return "."  # whatever parsed the table's other numbers did not take this comma for a mark
    return None


def _sign(column: Column) -> str:
    """The sign in the column's ambiguous cells."""
    amounts = column.amounts
    by_point, by_comma = amounts.by_point[amounts.ambiguous], amounts.by_comma[amounts.ambiguous]
    return "." if np.abs(by_point).sum() < np.abs(by_comma).sum() else ","


def _looks_grouped(column: Column) -> bool:
    """As in 950 beside 1.250: whoever pads decimals with zeros writes 950.000."""
    amounts = column.amounts
    if not amounts.ambiguous.any():
        return False
    as_thousands = np.abs(amounts.values(OTHER[_sign(column)])[amounts.ambiguous])
    bare = np.abs(amounts.by_point[amounts.readable & ~amounts.ambiguous])
    if not (as_thousands % 10 == 0).any() or not bare.any():
        return False
    return bool(np.median(bare[bare > 0]) > 3 * as_thousands.min() / 1000)
