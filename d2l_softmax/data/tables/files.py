"""Read CSV, TSV and Excel files with pandas."""

import bz2
import csv
import gzip
import io
import itertools
import lzma
import os
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO

import numpy as np
import pandas

from ...base.errors import InputError, listed, notify
from ...base.report import Json
from ...base.text import decode
from .. import rows
from ..rows import Schema, check_size, narrowed
from .layout import Layout, infer, records
from .sheet import GAPS, Sheet, from_frame

PIECE = 2**24  # bytes parsed in one call
# From 3.1 on, pandas parses floats exactly without being asked, and deprecates asking.
EXACT: Json = (
    {}
    if tuple(map(int, pandas.__version__.split(".")[:2])) >= (3, 1)
    else {"float_precision": "round_trip"}
)


def read(path: Path, label: str | None = None, like: Schema | None = None) -> Sheet:
    source, text = str(path), _text(path)

    def lines() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")

    try:
        head = list(itertools.islice(lines(), 8))
        head = list(itertools.islice(lines(), max(8, min(200, 2**23 // (1 + len("".join(head)))))))
        layout = infer(source, head, label, like)

        def body() -> Iterator[tuple[int, list[str]]]:
            for above, cells in records(
                itertools.islice(lines(), layout.start, None), layout.separator
            ):
                yield layout.start + above + 1, cells

        def check_widths() -> None:
            for line, cells in body():
                if len(cells) != layout.width:
                    raise InputError(
                        f"{source}, line {line}: {len(cells)} values, "
                        f"where the other rows have {layout.width}"
                    )

        try:
            start = len("".join(head[: layout.start]).encode())
            wide = layout.width > max(2000, text.count(b"\n"))
            frame = _parse_wide(body(), layout) if wide else None
            frame = _parse(text, start, layout) if frame is None else frame
        except pandas.errors.ParserError:
            check_widths()
            raise
        sheet = from_frame(frame, source, layout.names)
        if frame.shape[1] != layout.width or np.isnan(sheet.cells[:, -1]).any():
            check_widths()  # pandas pads a short row with gaps
    except (csv.Error, pandas.errors.ParserError) as error:
        raise InputError(f"{path}: not a table, or a quote is never closed") from error

    kept = np.arange(len(frame))
    if sheet.cells.dtype.kind == "f":  # `,,,` is no row
        kept = np.flatnonzero(~np.isnan(sheet.cells).all(1))
        sheet.cells = sheet.cells[kept] if len(kept) < len(frame) else sheet.cells

    def place(row: int) -> str:
        starts = (line for line, cells in body() if set(cells) - GAPS)
        return f"line {next(itertools.islice(starts, row, None), '?')}"

    sheet.mark, sheet.place, sheet.open_ended = layout.mark, place, text[-1:] not in b"\r\n"
    return sheet


def _text(path: Path) -> bytes:
    """The table as UTF-8 text."""
    check_size(path, path.stat().st_size)
    try:
        content = _workbook(path) if path.suffix.lower() == ".xlsx" else _unpacked(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each unpacker has its own kinds
        raise InputError(f"{path}: cut off, or not a {path.suffix} file ({error})") from error
    if (text := decode(content)) is None:
        raise InputError(f"{path}: not text in UTF-8, UTF-16, GBK or Windows-1252")
    return text.encode()


def _unpacked(path: Path) -> bytes:
    def only_member(path: Path, _: str) -> IO[bytes]:
        archive = zipfile.ZipFile(path)
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(names) != 1:
            raise InputError(f"{path}: holds {listed(names) or 'nothing'}; unpack it and name one")
        check_size(path, archive.getinfo(names[0]).file_size)
        return archive.open(names[0])

    openers: Json = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": only_member}
    with openers.get(path.suffix.lower(), open)(path, "rb") as file, io.BytesIO() as content:
        while content.write(file.read(min(PIECE, rows.MAX_BYTES))):
            check_size(path, content.tell())
        return content.getvalue()


def _workbook(path: Path) -> bytes:
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()))
    sheets = pandas.read_excel(path, None, header=None, dtype=object, na_filter=False)
    name = max(sheets, key=lambda name: sheets[name].size)
    if sum(bool(sheet.size) for sheet in sheets.values()) > 1:
        notify(f"{path}: reading {name!r}, the largest of its sheets")
    return sheets[name].to_csv(header=False, index=False).encode()


def _parse_wide(rows: Iterator[tuple[int, list[str]]], layout: Layout) -> pandas.DataFrame | None:
    """pandas pays for each column, so plain numbers go in as one block. None if they are not."""
    others, numbers, words = sorted(set(range(layout.width)) - set(layout.numeric)), [], []
    for _, row in rows:
        if len(row) != layout.width:
            return None
        cells = np.array([cell if cell not in GAPS else "nan" for cell in row], object)
        try:
            numbers.append(cells[layout.numeric].astype(float))
        except ValueError:
            return None
        words.append(cells[others])
    parts = [
        pandas.DataFrame(np.array(numbers), columns=layout.numeric),
        pandas.DataFrame(words, columns=others),
    ]
    return pandas.concat(parts, axis=1).sort_index(axis=1)


def _parse(text: bytes, start: int, layout: Layout) -> pandas.DataFrame:
    """In pieces, which lets every core work and keeps pixels as bytes."""
    cuts, quotes = [start], 0
    size = max(PIECE, 2**13 * layout.width)
    end = start
    while (found := text.find(b"\n", end + size) + 1) and text[found : found + 999].strip():
        quotes, end = quotes + text.count(b'"', end, found), found
        cuts += [end] * (quotes % 2 == 0)  # not within a quoted cell

    def piece(start: int, end: int) -> pandas.DataFrame:
        frame = pandas.read_csv(
            io.BytesIO(text[start:end]), sep=layout.separator.strip(" ") or r"\s+", header=None,
            decimal=layout.mark or ".", dtype=dict.fromkeys(layout.verbatim, str),
            na_values=list(GAPS), keep_default_na=False, skipinitialspace=True, low_memory=False,
            **EXACT,
        )  # fmt: skip
        whole = len(cuts) > 1 and frame.select_dtypes(np.int64)
        if (
            isinstance(whole, pandas.DataFrame)
            and (small := narrowed(whole.to_numpy())).dtype == np.uint8
        ):
            parts = (
                pandas.DataFrame(small, columns=whole.columns),
                frame.drop(columns=whole.columns),
            )
            return pandas.concat(parts, axis=1)
        return frame

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        pieces = list(pool.map(piece, cuts, [*cuts[1:], len(text)]))
    return (
        pieces[0]
        if len(pieces) == 1
        else pandas.concat(pieces, ignore_index=True).sort_index(axis=1)
    )
