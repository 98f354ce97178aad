"""Find a table's separator and its header, under any title, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ...base.errors import InputError
from ..options import Options
from . import names
from .column import GAPS, written
from .table import key

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# A category may well be called "digit" or "outcome", but hardly "label".
HEADER_WORDS = names.LABELS - {"digit", "category", "outcome"}
Record = tuple[int, list[str]]  # the number of lines above a row, and its cells


@dataclass(frozen=True)
class Layout:
    start: int  # the number of lines above the first data row
    width: int
    names: list[str] | None


def records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """Each row that is not blank, with its cells trimmed."""
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    above = 0
    for row in reader:
        cells = list(map(str.strip, row))
        if any(cells):
            yield above, cells
        above = reader.line_num


def find_separator(lines: list[str]) -> str:
    """The one that cuts the rows evenly, and into the most numbers."""

    def merit(separator: str) -> tuple[bool, int, bool, int]:
        rows = [cells for _, cells in records(lines, separator)] if separator in text else []
        width = _usual_width(rows) if rows else 1
        if width == 1 or 2 * sum(len(cells) == width for cells in rows) < len(rows):
            return False, 0, separator == ",", 0
        return True, sum(_count_numbers(cells[:500]) for cells in rows), separator != " ", width

    lines = lines[-40:]  # past any title
    text = "".join(lines)
    return max("\t;|, ", key=merit)


def find_header(source: str, rows: list[Record], options: Options) -> Layout:
    if not rows:
        raise InputError(f"{source}: has no rows")
    width = _usual_width([cells for _, cells in rows])
    last_rows = [cells for _, cells in rows if len(cells) == width][-40:]
    columns = [[cell for cell in column if cell not in GAPS] for column in zip(*last_rows)]
    filled = sum(map(bool, columns))
    numeric = [
        j for j, cells in enumerate(columns) if cells and 2 * _count_numbers(cells) >= len(cells)
    ]

    top = 0
    while top < len(rows) - 1 and _is_title(rows[top][1], width, filled, numeric):
        top += 1
    if top < len(rows) - 2 and _is_above_the_header(rows[top][1], rows[top + 1][1], options):
        top += 1
    line, header = rows[top]
    body = [cells for _, cells in rows[top + 1 :]]
    if not _is_header(header, body, numeric, options):
        while top and _could_be_data(rows[top - 1][1], width, numeric):
            top -= 1  # a row with many gaps only looked like a title
        return Layout(rows[top][0], width, None)

    if not body:
        raise InputError(f"{source}: has a header but no rows")
    header = [written(name) for name in header]
    header[0] = header[0].removeprefix("# ")  # numpy.savetxt's comment mark
    if len(header) == width - 1:
        if len({cells[0] for cells in body}) == len(body) and columns[-1]:
            header.insert(0, "")  # R leaves the row names' column unnamed
        elif not columns[-1]:
            header.append("")  # only the rows end in a separator
    while len(header) > width and not header[-1]:
        header.pop()  # only the header does
    if len(header) != width:
        raise InputError(
            f"{source}, line {line + 1}: {len(header)} column names for rows of {width} values"
        )
    return Layout(rows[top + 1][0], width, header)


def _usual_width(rows: list[list[str]]) -> int:
    """Between two that are equally common, the later row's."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _count_numbers(cells: list[str]) -> int:
    return sum(map(bool, map(NUMBER.fullmatch, cells)))


def _is_title(cells: list[str], width: int, filled: int, numeric: list[int]) -> bool:
    """`filled` counts the table's columns that hold anything."""
    content = [cell for cell in cells if cell]
    only_the_first_cell = content == cells[:1]
    if only_the_first_cell and (filled > 2 or len(cells) < width):
        return True
    is_sparse = len(content) <= filled / 2 or (len(cells) != width and len(content) <= 2)
    ends_in_a_number = _count_numbers([cells[j] for j in numeric[-1:] if j < len(cells)])
    return is_sparse and not NUMBER.fullmatch(content[0]) and not ends_in_a_number


def _is_above_the_header(cells: list[str], below: list[str], options: Options) -> bool:
    """The next row has the names that are looked for, or this row only numbers the columns."""
    wanted = {key(name) for name in [options.label or "", *options.expected.names] if name}
    wanted = {name for name in wanted if not NUMBER.fullmatch(name)}
    if wanted and wanted <= set(map(key, below)) and not wanted & set(map(key, cells)):
        return True
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    counts_columns = len(numbers) > 2 and numbers == [str(k + 1) for k in range(len(numbers))]
    return counts_columns and not _count_numbers(below)


def _could_be_data(cells: list[str], width: int, numeric: list[int]) -> bool:
    if len(cells) != width:
        return False
    return all(cells[j] in GAPS or NUMBER.fullmatch(cells[j]) for j in numeric)


def _is_header(
    cells: list[str], body: list[list[str]], numeric: list[int], options: Options
) -> bool:
    """Names are words above numbers, or words that their columns never repeat."""
    known = HEADER_WORDS | set(map(key, [options.label or "label", *options.expected.names]))

    def recurs(j: int) -> bool:
        return any(row[j : j + 1] == [cells[j]] for row in body)

    for j, cell in enumerate(cells):
        if cell and key(cell) in known and not NUMBER.fullmatch(cell) and not recurs(j):
            return True
    if numeric:
        above = [cells[j] for j in numeric if j < len(cells) and cells[j] not in GAPS]
        numbers = [cell for cell in above if NUMBER.fullmatch(cell)]
        are_pandas_names = len(numbers) > 2 and numbers == list(map(str, range(len(numbers))))
        return 2 * len(numbers) < len(above) or are_pandas_names
    if options.expected.categories & set(filter(None, cells)):
        return False
    tried = range(min(len(cells), 50))
    return 3 * sum(map(recurs, tried)) < len(tried)
