"""Read an Excel workbook as it shows on the screen."""

import contextlib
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
MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
Values = dict[tuple[int, int], object]  # by row and column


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
            sheets = _visible_sheets(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # zipfile and the XML parser each have their own kinds
        raise InputError(f"{path}: cut off, or not a .xlsx file ({error})") from error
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


def _visible_sheets(path: Path) -> dict[str, Values]:
    # Read-only mode passes over charts and pivot tables, which can take a minute to load.
    book = openpyxl.load_workbook(path, read_only=True, data_only=True)
    with contextlib.closing(book):
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        return {sheet.title: values for sheet in visible if (values := _values(sheet))}


def _values(sheet: Any) -> Values:
    """Cells that are merged downwards all hold the value that they show."""
    sheet.reset_dimensions()  # the stated ones may be wrong, or span a billion styled cells
    values = {
        (cell.row, cell.column): _shown(cell.value, cell.number_format)
        for row in sheet.iter_rows()
        for cell in row
        if cell.value is not None and str(cell.value).strip()
    }
    with sheet._get_source() as xml:  # read-only mode does not list the merged ranges
        ranges = MERGED.findall(xml.read())
    used_rows = {row for row, _ in values}
    for reference in ranges:
        left, top, _, bottom = openpyxl.utils.range_boundaries(reference.decode())
        if (top, left) in values:
            for row in used_rows.intersection(range(top, bottom + 1)):
                values[row, left] = values[top, left]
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
