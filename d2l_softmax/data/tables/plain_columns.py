"""Choose the columns of a text file that pandas may parse as numbers, since it loses nothing.

Every other column is kept as it was written, which is slower. A sample of the rows decides.
"""

import re
from dataclasses import dataclass

from ..options import Options
from . import names
from .column import GAPS
from .layout import Layout
from .table import key, matches

WHOLE = r"-?(?:0|[1-9]\d{0,14})"  # with no leading zero, and short enough for a float
MANY_VALUES = 100  # in the sample: such a column holds no labels


def _column_of(cell: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?:{cell})\n)*")


WHOLE_NUMBERS = _column_of(WHOLE)
DECIMALS = {mark: _column_of(rf"{WHOLE}(?:[{mark}]\d+)?(?:[eE][+-]?\d+)?") for mark in ".,"}
# A number that needs this decimal mark, as 1.250 does not.
PROOF = {mark: re.compile(rf"(?m)^(?!-?[1-9]\d{{0,2}}[{mark}]\d{{3}}$).*[{mark}]") for mark in ".,"}
BARE_NUMBER = re.compile(r"(?m)^-?[1-9]\d*$")


@dataclass(frozen=True)
class Plain:
    columns: list[int]
    mark: str | None  # their decimal mark. Without one, they must all be whole numbers


def choose(sample: list[list[str]], layout: Layout, options: Options) -> Plain:
    whole = []
    decimal: dict[str, dict[int, str]] = {".": {}, ",": {}}  # by mark: each column's cells
    for j, cells in enumerate(zip(*sample)):
        text = "".join([cell + "\n" for cell in cells if cell not in GAPS])
        if WHOLE_NUMBERS.fullmatch(text):
            whole.append(j)
            continue
        for mark in decimal:
            if DECIMALS[mark].fullmatch(text):
                decimal[mark][j] = text
    proven = [mark for mark in decimal if any(map(PROOF[mark].search, decimal[mark].values()))]
    if len(proven) != 1 or options.decimal not in (None, proven[0]):
        return Plain(whole, None)

    mark, verbatim = proven[0], _verbatim(sample, layout, options)
    fractional = [
        j
        for j, text in decimal[mark].items()
        if j not in verbatim and (PROOF[mark].search(text) or not BARE_NUMBER.search(text))
    ]
    return Plain(sorted(whole + fractional), mark)


def _verbatim(sample: list[list[str]], layout: Layout, options: Options) -> set[int]:
    """Columns that may hold labels, ids or categories, where 3.10 is not 3.1."""
    header = layout.names or []
    ends = {0, layout.width - 1}
    found = {j for j in ends if len({cells[j] for cells in sample}) <= MANY_VALUES}
    for j, name in enumerate(header):
        if key(name) in names.LABELS or names.ID.fullmatch(name):
            found.add(j)
    for name in filter(None, [options.label, *options.categorical, *options.expected.verbatim]):
        found.update(matches(header, layout.width, name))
    return found
