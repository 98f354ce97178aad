"""Skip the rows of a table that are no examples: more headers, notes at the end, and totals."""

import re
from dataclasses import replace

import numpy as np

from .table import Table

TOTAL = re.compile(
    r"((grand|overall|general) )?(totals?|totale|totaal|sum|summe|gesamt|average|mean)"
    r"( general| geral| général)?:?|合计|总计|合計|итого|всего|razem|toplam|jumlah",
    re.IGNORECASE,
)
SUBTOTAL = re.compile(r"sub-? ?total\b.*|小计", re.IGNORECASE)
FEWEST_ROWS = 6  # with fewer, no row can be said to stand out


def without_headers_and_notes(table: Table) -> Table:
    table = _skip(table, _repeated_headers(table), "the header again")
    while _starts_with_a_header(table):
        table = _skip(table, np.arange(len(table)) == 0, "a second header")
    notes = 0
    while notes < len(table) - 1 and _is_a_note(table, len(table) - 1 - notes):
        notes += 1
    return _skip(table, np.arange(len(table)) >= len(table) - notes, "a note")


def without_totals(table: Table) -> Table:
    subtotals = np.zeros(len(table), bool)
    for column in table.texts.values():
        is_subtotal = np.array([bool(SUBTOTAL.fullmatch(word)) for word in column.words], bool)
        subtotals |= is_subtotal[column.codes]
    table = _skip(table, subtotals, "a subtotal")
    for end in -1, 0:
        while len(table) >= FEWEST_ROWS and _is_a_total(table, end):
            table = _skip(
                table, np.arange(len(table)) == end % len(table), "a summary of the others"
            )
    return table


def _skip(table: Table, rows: np.ndarray, reason: str) -> Table:
    if not rows.any() or rows.all():
        return table
    places = table.locate(table.row_numbers[rows].tolist())
    return replace(table.take(~rows), skipped=table.skipped | dict.fromkeys(places, reason))


def _cell(table: Table, row: int, j: int) -> str:
    return table.texts[j].words[table.texts[j].codes[row]]


def _repeated_headers(table: Table) -> np.ndarray:
    """As where two exports were pasted together."""
    named = [j for j, name in enumerate(table.names or []) if name]
    repeated = np.full(len(table), len(named) > 1)
    for j in named:
        if j not in table.texts or table.name(j) not in table.texts[j].words:
            return np.zeros(len(table), bool)
        repeated &= table.texts[j].codes == table.texts[j].words.index(table.name(j))
    return repeated


def _starts_with_a_header(table: Table) -> bool:
    """Units or answer types under the names: nearly every cell is unlike the rest of its column."""
    if not table.names or len(table) < FEWEST_ROWS:
        return False
    plain = np.delete(table.numbers[0], list(table.texts)).astype(float)
    like, above_values, above_categories = int((~np.isnan(plain)).sum()), 0, 0
    for column in table.texts.values():
        code = column.codes[0]
        if column.valueless[code]:
            continue
        is_alone = (column.codes == code).sum() == 1
        if column.holds_dates or column.holds_numbers:
            readings = column.dates if column.holds_dates else column.amounts
            is_unlike = is_alone and not readings.readable[code]
            above_values += is_unlike
            like += not is_unlike
        elif len(column.words) < len(table) / 10:
            above_categories += is_alone
            like += not is_alone
    unlike = above_values + above_categories
    # One odd cell is a typo, and two rare categories may be chance.
    return unlike >= (2 if above_values else 4) and unlike >= 4 * like


def _is_a_note(table: Table, row: int) -> bool:
    """Some words in the first cell and nothing else, as in `Source: the 2020 census`."""
    if (
        table.width < 3
        or 0 not in table.texts
        or not re.search(r"[^\W\d].*[ :]", _cell(table, row, 0))
    ):
        return False
    if any(_cell(table, row, j) for j in table.texts if j):
        return False
    return bool(np.isnan(np.delete(table.numbers[row], list(table.texts)).astype(float)).all())


def _is_a_total(table: Table, row: int) -> bool:
    """It says so, or it holds the sum of a column's other rows."""
    for j, column in table.texts.items():
        is_alone = (column.codes == column.codes[row]).sum() == 1
        if is_alone and TOTAL.fullmatch(_cell(table, row, j)):
            return True
    if table.numbers.dtype == np.uint8 and len(table) > 255:
        candidates = []  # bytes cannot hold the sum of so many rows
    else:
        sums = np.nansum(table.numbers, 0, float)
        candidates = np.flatnonzero(
            (sums > 0) & np.isclose(sums, 2.0 * table.numbers[row], 1e-6, 0)
        ).tolist()
    candidates += [j for j, column in table.texts.items() if column.holds_numbers]
    return sum(_holds_the_sum(table.rough_values(j), row) for j in candidates) > table.width / 100


def _holds_the_sum(values: np.ndarray, row: int) -> bool:
    others = np.delete(values, row)
    others = others[np.isfinite(others) & (others != 0)]
    # Among a few rows, or with signs that cancel, one may be the sum of the others by chance.
    if len(others) < 2 * FEWEST_ROWS or (others < 0).any():
        return False
    return bool(np.isclose(values[row], others.sum(), 1e-6, 0))
