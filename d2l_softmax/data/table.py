"""Read CSV and TSV files. NumPy parses; a slower pass takes over to explain a failure."""

import contextlib
import csv
import itertools
import math
import re
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from ..base.errors import InputError
from . import table_columns
from .rows import Rows, Schema, check_size
from .table_layout import BOOLEANS, NUMBER, Layout, infer, records

MISSING = {"", "?", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "null", "NULL"}
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def read(path: Path, label: str | None, like: Schema | None, labelled: bool) -> Rows:
    source = str(path)
    check_size(path, path.stat().st_size)
    try:
        with path.open(encoding="utf-8-sig") as file:
            head = list(itertools.islice(file, 200))
            layout = infer(source, head, label, like and like.columns or [])
            features, column = table_columns.choose(source, layout, label, like)
            if not features:
                raise InputError(f"{path}: has no feature columns")
            column = column if labelled else None
            parser, line = Parser(source, layout, features, column), layout.start
            rest = iter(lambda: file.readlines(2**20), [])
            for lines in itertools.chain([head[layout.start :]], rest):
                parser.feed(lines, line)
                line += len(lines)
                last = lines[-1]
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save the table as 'CSV UTF-8'") from error
    except csv.Error as error:
        raise InputError(f"{path}: not a table, or a quote is never closed ({error})") from error

    X, labels = parser.finish(ends_early=not last.endswith("\n"))
    names = layout.names
    if labels is None and not (like and X.shape[1] == math.prod(like.shape)):
        if like and (names or X.shape[1] != math.prod(like.shape) + 1):
            return Rows(source, X, None)  # the caller reports the wrong width
        if names:
            raise InputError(f"{path}: no column is clearly the label; {table_columns.ASK}")
        at = table_columns.from_values(source, X)
        X, labels = X[:, :-1] if at else X[:, 1:], X[:, at]
    if not names:
        return Rows(source, X, labels)
    return Rows(
        source, X, labels, [names[i] for i in features], None if column is None else names[column]
    )


class Parser:
    """Turns blocks of lines into numbers. They are kept as bytes for as long as they all fit."""

    def __init__(self, source: str, layout: Layout, features: list[int], label: int | None) -> None:
        self.source, self.layout, self.features, self.label = source, layout, features, label
        self.values, self.dtype = bytearray(), np.dtype(np.uint8)  # grows in place
        self.labels: list[str] = []
        self.marks: dict[str, str] = {}  # the first place of each kind of decimal mark

    def feed(self, lines: list[str], above: int) -> None:
        for dtype in np.uint8, np.float64:
            with contextlib.suppress(ValueError, DeprecationWarning), warnings.catch_warnings():
                warnings.simplefilter("error")  # NumPy before 2.3 only warns that 2.5 is no byte
                X, labels = self.quickly(lines, dtype)
                break
        else:
            X, labels = self.carefully(lines, above)
        if X.dtype != self.dtype == np.uint8 and (X.clip(0, 255).round() != X).any():
            check_size(self.source, len(self.values) * X.itemsize)
            self.values = bytearray(np.frombuffer(self.values, self.dtype).astype(float).data)
            self.dtype = X.dtype
        self.values += X.astype(self.dtype).tobytes()
        self.labels += labels
        check_size(self.source, len(self.values))

    def quickly(self, lines: list[str], dtype: type) -> tuple[np.ndarray, list[str]]:
        separator, width = self.layout.separator, self.layout.width
        lines = [line for line in lines if line.strip(separator + ' \n"')]
        if not lines:
            raise ValueError
        labels: list[str] = []

        def keep(cell: str) -> int:
            labels.append(cell.strip())
            return 0

        ignored = set(range(width)) - set(self.features)
        table: np.ndarray = np.loadtxt(
            lines,
            dtype,
            delimiter=separator.strip(" ") or None,
            converters={i: keep if i == self.label else bool for i in ignored},
            quotechar='"',
            comments=None,
            ndmin=2,
            encoding=None,
        )
        odd = any(label in MISSING or '"' in label or "\n" in label for label in set(labels))
        if odd or table.shape != (len(lines), width) or not np.isfinite(table).all():
            raise ValueError
        return table.take(self.features, 1), labels

    def carefully(self, lines: list[str], above: int) -> tuple[np.ndarray, list[str]]:
        rows, labels = [], []
        for offset, cells in records(lines, self.layout.separator):
            line = f"line {above + offset + 1}"
            if self.label is not None and "\n" in "".join(cells[self.label : self.label + 1]):
                raise InputError(
                    f"{self.source}, {line}: the label has a line break or an open quote"
                )
            if len(cells) != self.layout.width:
                raise InputError(
                    f"{self.source}, {line}: {len(cells)} values, "
                    f"where the other rows have {self.layout.width}"
                )
            rows.append([self.number(cells[i], line, i) for i in self.features])
            if self.label is not None:
                if cells[self.label] in MISSING:
                    raise InputError(
                        f"{self.source}, {line}: the label is missing ({cells[self.label]!r})"
                    )
                labels.append(cells[self.label])
        return np.array(rows, float).reshape(len(rows), len(self.features)), labels

    def number(self, cell: str, line: str, column: int) -> float:
        if cell.lower() in BOOLEANS and column in self.layout.flags:
            return BOOLEANS[cell.lower()]
        value = float(cell.replace(",", ".")) if NUMBER.fullmatch(cell) else math.nan
        if not math.isfinite(value):
            cause = "the value is missing" if cell in MISSING else f"{cell[:40]!r} is not a number"
            raise InputError(f"{self.source}, {line}, {self.layout.describe(column)}: {cause}")
        if "," in cell:
            unsure = self.layout.separator != ";" and THOUSANDS.fullmatch(cell)
            self.marks.setdefault("unsure" if unsure else "comma", f"{cell!r} on {line}")
        elif "." in cell:
            self.marks.setdefault("point", f"{cell!r} on {line}")
        return value

    def finish(self, ends_early: bool) -> tuple[np.ndarray, np.ndarray | None]:
        comma = self.marks.get("comma") or self.marks.get("unsure")
        if comma and ("point" in self.marks or "comma" not in self.marks):
            clash = f"{comma} and {self.marks['point']}" if "point" in self.marks else comma
            raise InputError(
                f"{self.source}: {clash} could mark decimals or thousands; "
                "save the numbers with one decimal mark and no thousands separator"
            )
        X = np.frombuffer(self.values, self.dtype).reshape(-1, len(self.features))
        if self.label is None:
            return X, None
        self.check_ends(ends_early)
        return X, np.array(self.labels, object)

    def check_ends(self, ends_early: bool) -> None:
        """A first or last label that no other row has may not be a label at all."""
        counts, first, last = Counter(self.labels), self.labels[0], self.labels[-1]
        if counts[last] == 1 and ends_early and sum(name.startswith(last) for name in counts) > 1:
            raise InputError(f"{self.source}: looks cut off within its last label, {last!r}")
        if counts[last] == 1 and re.fullmatch(r"(?i)(grand )?(totals?|sum|average|mean):?", last):
            raise InputError(f"{self.source}: the last row, {last!r}, is a summary; remove it")
        alone = [name for name in counts if counts[name] == 1]
        if alone == [first] and not self.layout.names and len(self.labels) > 5 * len(counts):
            raise InputError(
                f"{self.source}, line {self.layout.start + 1}: no other row is a {first!r}; "
                "if this is the header, name that column 'label', or give it as --label"
            )
