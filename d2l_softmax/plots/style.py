"""What all figures share: colours that colour-blind readers can tell apart, and literal text."""

import io
from pathlib import Path
from typing import Any

import matplotlib.figure
from matplotlib import font_manager

from ..report import printable

# Okabe and Ito's palette. Lines differ in dash or marker too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "ox^sv+D"
WIDE_FONTS = [
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Microsoft YaHei",
    "Arial Unicode MS",
]


class Figure(matplotlib.figure.Figure):
    """Shows itself in a notebook without pyplot."""

    path: Path | None = None  # where `plot` saved it

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def new(title: str, width: float, height: float, **options: Any) -> Figure:
    figure = Figure((width, height), dpi=110, **options)
    figure.suptitle(literal(title, 130), fontsize=11, **font())
    return figure


def literal(text: str, most: int = 24) -> str:
    """Users' text, shortened, in a form that matplotlib will not read as mathematics."""
    text = printable(text)
    half = most // 2
    return (text if len(text) <= most else f"{text[:half]}…{text[1 - half :]}").replace("$", r"\$")


def font() -> dict[str, Any]:
    """Text options that add an installed Chinese or Japanese font, for users' labels."""
    installed = {entry.name for entry in font_manager.fontManager.ttflist}
    return {"family": ["DejaVu Sans", *(name for name in WIDE_FONTS if name in installed)]}


def tidy(ax: Any, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
