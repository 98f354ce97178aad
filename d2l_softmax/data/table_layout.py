"""Work out a table's separator, header and columns from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ..base.errors import InputError, notify

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
BOOLEANS = {"true": 1.0, "false": 0.0}
INDEX_NAME = re.compile(
    r"(?i:unnamed: ?0(\.\d+)?|index|level_0|row|no\.?|#|(.*[ _.])?id)|.*[a-z]I[dD]"
)


@dataclass
class Layout:
    separator: str
    start: int  # the number of lines above the first data row
    width: int
    names: list[str] | None
    usable: list[int]  # all columns but empty ones and row numbers
    text: list[int]  # the usable columns that hold words
    flags: list[int]  # those of them that hold only true and false

    def describe(self, column: int) -> str:
        name = self.names and self.names[column]
        return f"column {name!r}" if name else f"column {column + 1}"


def records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank: the number of lines above it, and its trimmed cells."""
    trimmed = (line.strip() + "\n" for line in lines) if separator == " " else lines
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    above = 0
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield above, cells
        above = reader.line_num


def infer(source: str, lines: list[str], label: str | None, keep: list[str]) -> Layout:
    """`keep` names columns that are features, whatever they look like."""
    separator = _separator(lines)
    rows = list(records(lines, separator))
    body = [cells for _, cells in rows if any(map(NUMBER.fullmatch, cells))]
    if not body:
        raise InputError(f"{source}: found no rows of numbers")
    width = Counter(map(len, reversed(body))).most_common(1)[0][0]
    body = [cells for cells in body if len(cells) == width]
    filled = [i for i in range(width) if any(cells[i] for cells in body)]
    numeric = [i for i in filled if _mostly_numbers([cells[i] for cells in body if cells[i]])]

    while len(rows) > 1 and _is_title(rows[0][1], width, filled, numeric):
        del rows[0]
    names = None
    if _is_header(rows[0][1], numeric, label):
        line, names = rows.pop(0)
        names[0] = names[0].removeprefix("# ")  # numpy.savetxt's comment mark
        if not rows:
            raise InputError(f"{source}: has a header but no rows")
        if len(names) == width - 1 and _counts([cells[0] for _, cells in rows]):
            names.insert(0, "")  # R leaves the row numbers' column unnamed
        if len(names) != width:
            raise InputError(
                f"{source}, line {line + 1}: {len(names)} column names for rows of {width} values"
            )
        filled = [i for i in range(width) if i in filled or names[i]]

    data = [cells for _, cells in rows if len(cells) == width]
    usable = []
    for i in filled:
        if (names and names[i] in keep) or not _is_index(
            i, names, [cells[i] for cells in data], label
        ):
            usable.append(i)
        elif not names or names[i]:
            notify(f"{source}: column {i + 1} identifies the rows, so it is not a feature")
    text = sorted(set(usable) - set(numeric))
    flags = [i for i in text if all(cells[i].lower() in BOOLEANS for cells in data)]
    return Layout(separator, rows[0][0], width, names, usable, text, flags)


def _separator(lines: list[str]) -> str:
    """The one that cuts the rows into the most numbers."""
    sample = [line for line in lines if re.search(r"\d", line)][-10:]

    def numbers(separator: str) -> int:
        cells = (cell for line in sample if separator in line for cell in line.split(separator))
        return sum(bool(NUMBER.fullmatch(cell.strip().strip('"'))) for cell in cells)

    best = max("\t;|, ", key=numbers)
    return best if numbers(best) else ","


def _mostly_numbers(cells: list[str]) -> bool:
    return 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) >= len(cells)


def _is_title(cells: list[str], width: int, filled: list[int], numeric: list[int]) -> bool:
    """A title is words, and fills too few cells to be a header or a row."""
    content = [cell for cell in cells if cell]
    if len(content) == 1 and len(filled) > 2:
        return True
    sparse = len(content) <= len(filled) / 2 or (len(cells) != width and len(content) <= 2)
    return sparse and not NUMBER.fullmatch(content[0]) and not _is_row(cells, numeric)


def _is_row(cells: list[str], numeric: list[int]) -> bool:
    return any(NUMBER.fullmatch(cells[i]) for i in numeric[-1:] if i < len(cells))


def _is_header(cells: list[str], numeric: list[int], label: str | None) -> bool:
    """Names stand above the numbers. pandas names unnamed columns 0, 1, 2, ..."""
    above = [cells[i] for i in numeric if i < len(cells)]
    words = [cell for cell in above if cell and not NUMBER.fullmatch(cell)]
    words = [word for word in words if word.lower() not in ("na", "n/a", "nan", "null", "?")]
    named = {cell.casefold() for cell in cells if not NUMBER.fullmatch(cell)}
    numbers = [cell for cell in above if NUMBER.fullmatch(cell)]
    return (
        2 * len(words) > len(above)
        or bool(named & {"label", "class", "target", "species", (label or "label").casefold()})
        or (len(numbers) > 2 and numbers[0] == "0" and _counts(numbers))
    )


def _is_index(i: int, names: list[str] | None, cells: list[str], label: str | None) -> bool:
    if not names:
        return i == 0 and len(cells) > 20 and _counts(cells)
    if label and names[i].casefold() == label.casefold():
        return False
    measured = any(
        NUMBER.fullmatch(cell) and not float(cell.replace(",", ".")).is_integer() for cell in cells
    )
    unique = len(set(cells)) == len(cells) and not measured
    if not names[i]:
        return not any(names[:i]) or (unique and all(map(str.isdigit, cells)))
    return bool(INDEX_NAME.fullmatch(names[i])) and (unique or ":" in names[i])


def _counts(cells: list[str]) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(cells == [str(first + k) for k in range(len(cells))] for first in (0, 1))
