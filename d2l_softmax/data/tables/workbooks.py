"""Read an Excel workbook as it shows on the screen."""

import re
import warnings
import zipfile
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas

from ...base.errors import InputError, notify
from ..options import Options
from ..rows import check_size
from . import frames, layout
from .column import written
from .table import Table

HEAD_ROWS = 200  # in which the header is looked for
LITERAL = re.compile(r'"[^"]*"|\\.')  # a number format's text, which changes no value


def read(path: Path, options: Options) -> Table:
    rows = _largest_sheet(path)
    head = [(above, list(map(written, cells))) for above, cells in rows[:HEAD_ROWS]]
    found = layout.find_header(str(path), head, options)
    body = [(above, cells) for above, cells in rows if above >= found.start]
    frame = pandas.DataFrame([cells for _, cells in body])

    def locate(numbers: Any) -> list[str]:
        return [f"line {body[number - 1][0] + 1}" for number in numbers]

    return replace(frames.read(frame, str(path), found.names), locate=locate)


def _largest_sheet(path: Path) -> list[tuple[int, list[object]]]:
    """The rows that are not blank, each with the number of rows above it."""
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of styles and extensions, which hold no values
            book = openpyxl.load_workbook(path, data_only=True)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile and the XML parser each have their own kinds
        raise InputError(f"{path}: cut off, or not a .xlsx file ({error})") from error
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    sheets = {sheet.title: values for sheet in visible if (values := _values(sheet))}
    if not sheets:
        raise InputError(f"{path}: has no rows on a visible sheet")
    name = max(sheets, key=lambda name: len(sheets[name]))
    if len(sheets) > 1:
        notify(f"{path}: reading {name!r}, the largest of its sheets")

    width = max(column for _, column in sheets[name])
    lines = sorted({row for row, _ in sheets[name]})
    check_size(path, np.dtype(object).itemsize * width * len(lines))
    columns = range(1, width + 1)
    return [(row - 1, [sheets[name].get((row, column)) for column in columns]) for row in lines]


def _values(sheet: Any) -> dict[tuple[int, int], object]:
    """By row and column. Cells that are merged downwards all hold the value that they show."""
    # iter_rows would make every cell up to the last one with a style, which may be a billion.
    values = {
        place: _shown(cell.value, cell.number_format)
        for place, cell in sheet._cells.items()
        if cell.value is not None and str(cell.value).strip()
    }
    used_rows = {row for row, _ in values}
    for merged in sheet.merged_cells.ranges:
        if (top := (merged.min_row, merged.min_col)) in values:
            for row in used_rows.intersection(range(merged.min_row, merged.max_row + 1)):
                values[row, merged.min_col] = values[top]
    return values


def _shown(value: object, number_format: str) -> object:
    """A percentage, or a code that is padded with zeros, as a CSV export would give it."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if "%" in LITERAL.sub("", number_format):
        return written(float(100 * Decimal(repr(value)))) + "%"
    if re.fullmatch("000+", number_format) and value == int(value):
        return str(int(value)).zfill(len(number_format))
    return value
