"""Results as text, as HTML in a notebook, and as JSON."""

import base64
import csv
import html
import io
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import notebook
from .errors import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Json = dict[str, Any]


@dataclass
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    above: Sequence[str] = ()  # a heading over each pair of columns after the first

    @classmethod
    def of(cls, records: list[Json]) -> "Table":
        return cls(list(records[0]), [list(record.values()) for record in records])

    def cells(self) -> list[list[str]]:
        def show(value: object) -> str:
            if isinstance(value, float):
                return f"{value:.4f}"
            return "-" if value is None else printable(str(value))

        return [[show(value) for value in row] for row in (self.header, *self.rows)]

    def __str__(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells)]
        words = [all(isinstance(row[i], str) for row in self.rows) for i in range(len(widths))]
        pads = [str.ljust if left else str.rjust for left in words]
        lines = [[pad(cell, w) for cell, w, pad in zip(row, widths, pads)] for row in cells]
        if self.above:
            spans = zip(self.above, widths[1::2], widths[2::2])
            lines.insert(0, [" " * widths[0], *(name.center(a + 2 + b) for name, a, b in spans)])
        return "\n".join("  ".join(line).rstrip() for line in lines)

    def html(self) -> str:
        spans = "".join(f'<th colspan="2">{name}</th>' for name in self.above)
        rows = [f"<th></th>{spans}"] if spans else []
        for i, row in enumerate(self.cells()):
            tag = "td" if i else "th"
            rows.append("".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row))
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


class Report:
    """A command's result. It prints as the command does, and shows its figure in a notebook."""

    folder: Path | None = None  # where it was saved
    figure_files: Sequence[str] = ()  # the figures that were saved there
    drawn_in: str | None = None  # the notebook cell whose live figure shows it already

    @property
    def ok(self) -> bool:
        """False after a negative verdict or a divergence."""
        return True

    def as_dict(self) -> Json:
        """What `--json` prints."""
        raise NotImplementedError

    def blocks(self) -> list[str | Table]:
        raise NotImplementedError

    def contents(self) -> dict[str, bytes]:
        """The numbers to save, by file name."""
        return {}

    def figure(self) -> "Figure | None":
        return None

    def figures(self) -> dict[str, "Figure | None"]:
        """The figures to save, by file name."""
        return {"curves.png": self.figure()}

    def to_json(self) -> str:
        return dumps(self.as_dict() | ({"folder": str(self.folder)} if self.folder else {}))

    def to_csv(self) -> str:
        raise NotImplementedError

    def __repr__(self) -> str:
        blocks = self.blocks()
        if self.folder:
            lines = [f"Saved in {self.folder}"]
            lines += [f"Figure: {self.folder / name}" for name in self.figure_files]
            blocks = [*blocks, "\n".join(map(printable, lines))]
        return "\n\n".join(map(str, blocks))

    def _repr_html_(self) -> str:
        parts = [
            block.html()
            if isinstance(block, Table)
            else f'<pre style="white-space: pre-wrap">{html.escape(block)}</pre>'
            for block in self.blocks()
        ]
        if not (self.drawn_in and self.drawn_in == notebook.cell()) and (figure := self.figure()):
            figure.savefig(image := io.BytesIO(), format="png")
            data = base64.b64encode(image.getvalue()).decode()
            parts.append(f'<img alt="figure" src="data:image/png;base64,{data}">')
        return "\n".join(parts)


Progress = Callable[[int, int, Report], None]  # epochs done, epochs in all, the result so far


def dumps(value: Json) -> str:
    return json.dumps(_finite(value), indent=1, allow_nan=False)


def to_csv(rows: Sequence[Sequence[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets a leading '."""

    def inert(cell: object) -> object:
        if not isinstance(cell, str):
            return f"{cell:.6g}" if isinstance(cell, float) else cell
        formula = cell.lstrip().startswith(("=", "+", "-", "@"))
        return "'" + cell if formula and not re.fullmatch(r"[+-][\d.]+", cell) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()


def for_a_spreadsheet(text: str) -> bytes:
    """CSV in UTF-8. Excel takes that for the system's code page unless a mark comes first."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")


def thinned[T](rows: list[T], most: int = 20) -> list[T]:
    """About `most` evenly spaced rows, with the first and the last."""
    every = max(1, math.ceil(len(rows) / most))
    return [row for i, row in enumerate(rows, 1) if i % every == 0 or i in (1, len(rows))]


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
