"""Work out a table's separator, decimal mark and header from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...base.errors import InputError
from ..rows import Schema
from .columns import LABEL_NAMES, key
from .sheet import GAPS, THOUSANDS

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
VERBATIM = re.compile(r"0\d+|\d{16,}")  # digits that a number would not keep


@dataclass
class Layout:
    separator: str
    mark: str | None  # the decimal mark, if the first lines show it
    start: int  # the number of lines above the first data row
    width: int
    names: list[str] | None
    numeric: list[int]  # columns that start with plain numbers
    verbatim: list[int]  # columns to read as text, though they hold digits


def records(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank: the number of lines above it, and its trimmed cells."""
    trimmed = (line.strip() + "\n" for line in lines) if separator == " " else lines
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    above = 0
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield above, cells
        above = reader.line_num


def infer(source: str, lines: list[str], label: str | None, like: Schema | None) -> Layout:
    separator = max("\t;|, ", key=lambda separator: _fit(lines[-20:], separator))
    rows = list(records(lines, separator))
    if not rows:
        raise InputError(f"{source}: has no rows")
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    body = [cells for _, cells in rows if len(cells) == width]
    columns = [[cell for cell in column if cell not in GAPS] for column in zip(*body[-40:])]
    filled = sum(map(bool, columns))
    numeric = [j for j, cells in enumerate(columns) if cells and 2 * _numbers(cells) >= len(cells)]

    # A row with many gaps is as sparse as a title, but has the table's width and a number.
    while len(rows) > 1 and _is_title(rows[0][1], width, filled, numeric):
        del rows[0]
    names = None
    if _is_header(rows[0][1], [cells for _, cells in rows[1:]], numeric, label, like):
        line, names = rows.pop(0)
        names[0] = names[0].removeprefix("# ")  # numpy.savetxt's comment mark
        if not rows:
            raise InputError(f"{source}: has a header but no rows")
        if len(names) == width - 1 and len({cells[0] for _, cells in rows}) == len(rows):
            names.insert(0, "")  # R leaves the row names' column unnamed
        elif len(names) == width - 1 and not columns[-1]:
            names.append("")  # only the rows end in a separator
        if len(names) != width:
            raise InputError(
                f"{source}, line {line + 1}: {len(names)} column names for rows of {width} values"
            )
    verbatim = [j for j in numeric if any(map(VERBATIM.fullmatch, columns[j]))]
    cells = [cell for j in numeric[:200] for cell in columns[j] if NUMBER.fullmatch(cell)]
    commas = sum(
        "," in cell and (separator == ";" or not THOUSANDS.fullmatch(cell)) for cell in cells
    )
    points = sum("." in cell and not THOUSANDS.fullmatch(cell) for cell in cells)
    mark = "," if commas > points else "." if any("." in cell for cell in cells) else None
    return Layout(
        separator, mark, rows[0][0], width, names, sorted(set(numeric) - set(verbatim)), verbatim
    )


def _fit(lines: list[str], separator: str) -> tuple[bool, int, bool, int]:
    """The separator cuts the rows evenly, and into the most numbers."""
    rows = [cells for _, cells in records(lines, separator)] if separator in "".join(lines) else []
    width, count = Counter(map(len, reversed(rows))).most_common(1)[0] if rows else (1, 0)
    if width == 1 or 2 * count < len(rows):
        return False, 0, separator == ",", 0
    return True, sum(_numbers(cells[:500]) for cells in rows), separator != " ", width


def _numbers(cells: list[str]) -> int:
    return sum(map(bool, map(NUMBER.fullmatch, cells)))


def _is_title(cells: list[str], width: int, filled: int, numeric: list[int]) -> bool:
    content = [cell for cell in cells if cell]
    if content == cells[:1] and (filled > 2 or len(cells) < width):
        return True
    sparse = len(content) <= filled / 2 or (len(cells) != width and len(content) <= 2)
    measured = _numbers([cells[j] for j in numeric[-1:] if j < len(cells)])
    return sparse and not NUMBER.fullmatch(content[0]) and not measured


def _is_header(
    cells: list[str],
    below: list[list[str]],
    numeric: list[int],
    label: str | None,
    like: Schema | None,
) -> bool:
    """Names are words above numbers, or words that their columns never repeat."""
    known = {key(label or "label"), *LABEL_NAMES - {"digit", "category", "outcome"}}
    known |= set(map(key, like.columns or [])) if like else set()
    again = [any(row[j : j + 1] == [cell] for row in below) for j, cell in enumerate(cells[:50])]
    pairs = zip(cells, again + [False] * len(cells))
    if any(key(cell) in known and not seen and not NUMBER.fullmatch(cell) for cell, seen in pairs):
        return True
    above = [cells[j] for j in numeric if j < len(cells) and cells[j] not in GAPS]
    if numeric:
        counted = [cell for cell in above if NUMBER.fullmatch(cell)]  # pandas names them 0, 1, 2
        counting = len(counted) > 2 and counted == list(map(str, range(len(counted))))
        return 2 * len(counted) < len(above) or counting
    if like and set(cells) & {word for words in like.categories.values() for word in words}:
        return False
    return 3 * sum(again) < len(again)
