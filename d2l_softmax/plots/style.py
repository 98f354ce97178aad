"""What all figures share: colours that colour-blind readers can tell apart, and literal text."""

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib.figure
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ..base.errors import notify, printable

# Okabe and Ito's palette. Lines differ in dash or marker too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "ox^sv+D"
WIDE_FONTS = ["Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "PingFang SC"]
WIDE_FONTS += ["Hiragino Sans GB", "Microsoft YaHei", "SimHei", "Arial Unicode MS"]


class Figure(matplotlib.figure.Figure):
    """Shows itself in a notebook without pyplot."""

    path: Path | None = None  # where `plot` saved it
    noticed = False

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """One notice for characters that no font has, where matplotlib warns of each."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph")
            super().savefig(*arguments, **options)
        for other in (w for w in caught if not str(w.message).startswith("Glyph")):
            warnings.warn(other.message, stacklevel=2)
        if not Figure.noticed and any(str(w.message).startswith("Glyph") for w in caught):
            Figure.noticed = True
            notify("Some names show as boxes in the figure: install a font such as Noto Sans CJK")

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


def tidy(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)


def plot_epochs(ax: Axes, history: list[dict[str, float]], name: str, **style: Any) -> None:
    rows = [row for row in history if row[name] is not None]
    every = 1 + len(rows) // 21
    ax.plot([row["epoch"] for row in rows], [row[name] for row in rows], markevery=every, **style)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
