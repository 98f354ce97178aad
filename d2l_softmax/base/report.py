"""Results as text, as HTML in a notebook, and as JSON."""

import base64
import html
import json
import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    def cells(self) -> list[list[str]]:
        def show(value: Any) -> str:
            if isinstance(value, float):
                return f"{value:.4f}"
            return "-" if value is None else printable(str(value))

        return [[show(value) for value in row] for row in (self.header, *self.rows)]

    def __str__(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells)]
        words = [all(isinstance(row[i], str) for row in self.rows) for i in range(len(widths))]
        lines = (
            "  ".join(
                cell.ljust(w) if left else cell.rjust(w)
                for cell, w, left in zip(row, widths, words)
            )
            for row in cells
        )
        return "\n".join(line.rstrip() for line in lines)

    def html(self) -> str:
        rows = (
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for i, row in enumerate(self.cells())
            for tag in ["td" if i else "th"]
        )
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


class Report:
    """A command's result. It prints as the command does, and shows its figure in a notebook."""

    folder: Path | None = None  # where it was saved

    @property
    def ok(self) -> bool:
        """False after a negative verdict or a divergence."""
        return True

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        raise NotImplementedError

    def blocks(self) -> list[str | Table]:
        raise NotImplementedError

    def figure(self) -> Any:
        """A matplotlib Figure, or None if there is nothing to draw."""

    def to_json(self) -> str:
        folder = {"folder": str(self.folder)} if self.folder else {}
        return json.dumps(_finite(self.as_dict() | folder), indent=1, allow_nan=False)

    def __repr__(self) -> str:
        saved = [f"Saved in {self.folder}"] if self.folder else []
        return "\n\n".join(map(str, [*self.blocks(), *saved]))

    def _repr_html_(self) -> str:
        parts = [
            block.html()
            if isinstance(block, Table)
            else f'<pre style="white-space: pre-wrap">{html.escape(block)}</pre>'
            for block in self.blocks()
        ]
        if figure := self.figure():
            image = base64.b64encode(figure._repr_png_()).decode()
            parts.append(f'<img alt="figure" src="data:image/png;base64,{image}">')
        return "\n".join(parts)


Progress = Callable[[int, int, Report], None]  # epochs done, epochs in all, the result so far


def live() -> Progress:
    """In Jupyter, redraw the result's figure as training goes. Elsewhere, do nothing."""
    handle, drawn = None, -math.inf

    def update(done: int, total: int, report: Report) -> None:
        nonlocal handle, drawn
        if "ipykernel" in sys.modules and (done == total or time.monotonic() - drawn > 0.3):
            from IPython import display, get_ipython

            if get_ipython():
                handle = handle or display.DisplayHandle()
                (handle.update if drawn > -math.inf else handle.display)(report.figure())
                drawn = time.monotonic()

    return update


def printable(text: str) -> str:
    """Control characters spelt out, so that a label cannot break a line or steer the terminal."""
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


def thinned(rows: list[Any], most: int = 20) -> list[Any]:
    """About `most` evenly spaced rows, with the first and the last."""
    every = max(1, math.ceil(len(rows) / most))
    return [row for i, row in enumerate(rows, 1) if i % every == 0 or i in (1, len(rows))]


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
