"""Read a CSV file, or one with another separator."""

import contextlib
import csv
import io
import itertools
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas

from ...base import text as decoding
from ...base.errors import InputError
from ...base.report import Json
from ..options import Options
from . import frames, layout, plain_columns, unpacking
from .column import GAPS, Column
from .layout import Layout, records
from .plain_columns import Plain
from .table import Table

PIECE = 2**24  # bytes parsed in one call
SAMPLE_CELLS = 100_000
WIDE = 2000  # columns. pandas pays for each one, so a wider table is parsed without it
# From 3.1 on, pandas parses floats exactly without being asked, and deprecates asking.
EXACT: Json = {}
if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):
    EXACT["float_precision"] = "round_trip"


def read(path: Path, options: Options) -> Table:
    content = unpacking.content(path)
    usual = options.expected.encoding
    encoding = options.encoding or decoding.certain_encoding(path, content, usual)
    if encoding != "utf-8" or not content.isascii() or b"\0" in content:  # else spare two copies
        content = decoding.decode(path, content, encoding).encode()
    try:
        file = TextFile.open(str(path), content, options)
        table = file.table(plain_columns.choose(file.sample(), file.layout, options))
    except (csv.Error, pandas.errors.ParserError) as error:
        raise InputError(f"{path}: not a table, or a quote is never closed") from error
    return replace(table, encoding=encoding, open_ended=content[-1:] not in b"\r\n")


@dataclass(frozen=True)
class Piece:
    """Some rows, parsed."""

    numbers: np.ndarray
    texts: dict[int, np.ndarray]
    not_plain: set[int]  # columns that the sample had misjudged


@dataclass(frozen=True)
class TextFile:
    source: str
    content: bytes  # in UTF-8
    separator: str
    layout: Layout
    start: int  # the byte at which the data rows begin

    @classmethod
    def open(cls, source: str, content: bytes, options: Options) -> "TextFile":
        eight_lines = len("".join(itertools.islice(_lines(content), 8)))
        count = max(8, min(200, PIECE // 2 // (1 + eight_lines)))  # fewer if they are very long
        head = list(itertools.islice(_lines(content), count))
        separator = layout.find_separator(head)
        found = layout.find_header(source, list(records(head, separator)), options)
        start = len("".join(head[: found.start]).encode())
        return cls(source, content, separator, found, start)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each data row's line number and cells."""
        lines = itertools.islice(_lines(self.content), self.layout.start, None)
        for above, cells in records(lines, self.separator):
            yield self.layout.start + above + 1, cells

    def sample(self) -> list[list[str]]:
        """The first rows, and if there are more, as many from throughout the file."""
        count = max(4, SAMPLE_CELLS // 2 // self.layout.width)
        rows = [cells for _, cells in itertools.islice(self.rows(), count)]
        if len(rows) == count:
            next_line = re.compile(rb"[\r\n]([^\r\n]+)")
            offsets = np.linspace(self.start, len(self.content), count, dtype=int).tolist()
            for found in filter(None, (next_line.search(self.content, at) for at in offsets)):
                rows += [cells for _, cells in records([found[1].decode()], self.separator)]
        return [cells for cells in rows if len(cells) == self.layout.width]

    def table(self, plain: Plain) -> Table:
        is_wide = self.layout.width > WIDE and self.layout.width > self.content.count(b"\n")
        try:
            pieces = [self._parse_wide(plain)] if is_wide else self._parse_in_pieces(plain)
        except pandas.errors.ParserError:
            self._check_widths()
            raise
        if not_plain := set().union(*(piece.not_plain for piece in pieces)):
            return self.table(replace(plain, columns=sorted(set(plain.columns) - not_plain)))

        numbers = np.concatenate([piece.numbers for piece in pieces])
        texts = {}
        for j in list(pieces[0].texts):
            codes, words = pandas.factorize(
                np.concatenate([piece.texts.pop(j) for piece in pieces])
            )
            texts[j] = Column.of([*words, None] if (codes < 0).any() else words, codes)
        table = Table(self.source, self.layout.names, numbers, texts, np.arange(len(numbers)))
        if _gaps(table, table.width - 1).any():
            self._check_widths()  # pandas pads a short row with gaps
        table = table.take(~_blank_rows(table))
        return replace(
            table,
            row_numbers=np.arange(1, len(table) + 1),
            locate=self._locate,
            plain_mark=plain.mark,
            separator=self.separator,
        )

    def _locate(self, row_numbers: Sequence[int]) -> list[str]:
        lines = (line for line, cells in self.rows() if set(cells) - GAPS)
        first_lines = dict(enumerate(itertools.islice(lines, max(row_numbers)), 1))
        return [f"line {first_lines.get(number, '?')}" for number in row_numbers]

    def _check_widths(self) -> None:
        """A line of words alone is let through, as a heading or a note may be."""
        for line, cells in self.rows():
            is_words = len(cells) == 1 and re.search(r"[^\W\d].*[ :]", cells[0])
            is_note = is_words and not re.search(r"\d[,;\t|]\d|\n", cells[0])
            if len(cells) != self.layout.width and not is_note:
                raise InputError(
                    f"{self.source}, line {line}: {len(cells)} values, "
                    f"where the other rows have {self.layout.width}"
                )

    def _parse_in_pieces(self, plain: Plain) -> list[Piece]:
        """This lets every core work, and keeps pixels as bytes."""
        content, size = self.content, max(PIECE, 2**13 * self.layout.width)
        cuts, end, quotes = [self.start], self.start, 0
        while (cut := content.find(b"\n", end + size) + 1) and content[cut : cut + 999].strip():
            quotes, end = quotes + content.count(b'"', end, cut), cut
            if quotes % 2 == 0:  # not within a quoted cell
                cuts.append(cut)
        ends = [*cuts[1:], len(content)]
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            return list(pool.map(lambda a, b: self._parse(content[a:b], plain), cuts, ends))

    def _parse(self, content: bytes, plain: Plain) -> Piece:
        width = self.layout.width
        others = sorted(set(range(width)) - set(plain.columns))
        frame = pandas.read_csv(
            io.BytesIO(content),
            sep=r"\s+" if self.separator == " " else self.separator,
            names=range(width),
            decimal=plain.mark or ".",
            dtype=dict.fromkeys(others, object),
            na_values=dict.fromkeys(plain.columns, GAPS),
            keep_default_na=False,
            skipinitialspace=True,
            low_memory=False,
            **EXACT,
        )
        if not isinstance(frame.index, pandas.RangeIndex):
            raise pandas.errors.ParserError("the first row is too long")
        kinds = [dtype.kind for dtype in frame.dtypes]
        not_plain = {j for j in plain.columns if kinds[j] not in "if"}
        if plain.mark is None:  # then only gaps should have made a column of floats
            floats = [j for j in plain.columns if kinds[j] == "f"]
            not_plain |= {j for j in floats if not frame[j].hasnans or (frame[j] % 1 > 0).any()}
        if not_plain:
            return Piece(np.empty(0), {}, not_plain)
        numbers = frames.with_blank_columns(frame[plain.columns].to_numpy(), plain.columns, width)
        return Piece(numbers, {j: frame[j].to_numpy() for j in others}, set())

    def _parse_wide(self, plain: Plain) -> Piece:
        width = self.layout.width
        others = sorted(set(range(width)) - set(plain.columns))
        numbers, texts, not_plain = [], [], set[int]()
        for _, cells in self.rows():
            if len(cells) != width:
                self._check_widths()
                cells += [""] * (width - len(cells))
            words = [cells[j] for j in plain.columns]
            values = _floats(words, plain.mark)
            not_plain.update(plain.columns[k] for k in np.flatnonzero(np.isinf(values)))
            numbers.append(values)
            texts.append([cells[j] for j in others])
        matrix = frames.with_blank_columns(np.array(numbers), plain.columns, width)
        return Piece(matrix, dict(zip(others, np.array(texts, object).T)), not_plain)


def _floats(words: list[str], mark: str | None) -> np.ndarray:
    """With infinity for a word that is no plain number under this decimal mark."""

    def value(word: str) -> float:
        if word in GAPS:
            return np.nan
        if mark != "." and "." in word:
            return np.inf
        try:
            return float(word.replace(",", ".") if mark == "," else word)
        except ValueError:
            return np.inf

    if mark == ".":
        with contextlib.suppress(ValueError):  # four times as fast, where no word is odd
            return np.array(words, float)
    return np.fromiter(map(value, words), float, len(words))


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _gaps(table: Table, j: int) -> np.ndarray:
    if j in table.texts:
        return table.texts[j].gaps[table.texts[j].codes]
    return np.isnan(table.numbers[:, j])


def _blank_rows(table: Table) -> np.ndarray:
    """`,,,` is no row."""
    blank = np.ones(len(table), bool)
    for j in range(table.width):
        blank &= _gaps(table, j)
        if not blank.any():
            break
    return blank
