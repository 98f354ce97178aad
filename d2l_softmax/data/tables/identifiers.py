"""Find the columns that only tell rows apart, and so cannot help with a new row.

This looks at whole columns, since holding rows out would break the pattern of 1, 2, 3, ...
"""

import numpy as np

from ..rows import spread
from . import names
from .kinds import TEXT_QUANTITIES
from .table import Table

EMPTY, AN_ID = "empty", "an id"
FEWEST_ROWS = 21  # in fewer, measurements may well all differ


def find(table: Table) -> dict[int, str]:
    """Each such column, with the reason."""
    reasons = {j: _reason(table, j) for j in _suspects(table)}
    return {j: reason for j, reason in reasons.items() if reason}


def _suspects(table: Table) -> list[int]:
    """A quick look at all columns at once, as there may be 100,000."""
    some = np.sort(spread(table.numbers, 64), 0)  # gaps sort last
    varied = (np.diff(some, axis=0) > 0).sum(0) >= 0.3 * (len(some) - 1)
    if some.dtype == np.uint8 and len(table) >= 20 * 256:  # bytes have too few values for ids
        varied[:] = False
    whole = ~(np.floor(some) < some).any(0)
    found = set(np.flatnonzero(np.isnan(some[0]) | (varied & whole)).tolist())
    found |= {j for j, name in enumerate(table.names or []) if not name or names.ID.fullmatch(name)}
    return sorted(found | table.texts.keys())


def _reason(table: Table, j: int) -> str | None:
    values = table.rough_values(j)
    values = values[~np.isnan(values)]
    if not len(values):
        return EMPTY
    column = table.texts.get(j)
    if column and any(kind.suits(column, column.counts()) for kind in TEXT_QUANTITIES):
        return None
    counts = np.sort(np.unique(values, return_counts=True)[1])
    all_differ, is_text = len(counts) == len(values), table.holds_text(j)
    if table.names and not any(table.names[: j + 1]) and (all_differ or not is_text):
        return AN_ID  # pandas and R put their row names first, with no name
    if not is_text and not _are_bare_integers(table, j, values):
        return None
    name = table.names[j] if table.names else ""
    many = len(counts) > max(20, len(values) / 20)
    if names.ID.fullmatch(name) and (all_differ or many or name.lower().startswith("unnamed")):
        return AN_ID
    if is_text:
        one_word_each = all(" " not in word for word in table.texts[j].words[:100])
        return AN_ID if all_differ and len(values) > 4 and one_word_each else None
    if len(values) < FEWEST_ROWS:
        return None
    if name:
        named_as_a_code = bool(names.CODE.fullmatch(name))
    else:
        named_as_a_code = j == 0 and values.min() >= 10_000
    if named_as_a_code and len(counts) > 0.9 * len(values):
        return AN_ID
    return AN_ID if _counts_rows(values, counts, many) else None


def _are_bare_integers(table: Table, j: int, values: np.ndarray) -> bool:
    """Nobody writes an id with a unit, a fraction or grouped thousands."""
    if np.isinf(values).any() or (values % 1).any():
        return False
    if j not in table.texts:
        return True
    amounts = table.texts[j].amounts
    return not amounts.units.any() and not amounts.ambiguous.any()


def _counts_rows(values: np.ndarray, counts: np.ndarray, many: bool) -> bool:
    steps = np.diff(values)
    if len(counts) == len(values):
        repeats_of_a_measurement = len(values) ** 2 / 2 / (np.ptp(values) + 1)  # expected
        return bool(repeats_of_a_measurement > 10 or np.ptp(steps) == 0)
    # 1, 1, 1, 2, 2, 2, ...: a sorted measurement would not repeat each value equally often.
    return many and set(steps.tolist()) <= {0, 1} and counts[1] == counts[-1]
