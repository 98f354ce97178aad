"""What all figures share: colours that colour-blind readers can tell apart, and literal text."""

import io
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator

from ..base import glyphs
from ..base.errors import listed, printable

# Okabe and Ito's palette. Lines differ in dash or marker too.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = "ox^sv+D"
CHARACTERS_PER_INCH = 128  # of ordinary text in a 1-point font
# A run that learns nothing stays near log C, some three times a good run's first epoch.
WILD_FACTOR = 3.5
WIDE_FONTS = ["Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei", "PingFang SC"]
WIDE_FONTS += ["Hiragino Sans GB", "Microsoft YaHei", "SimHei", "Arial Unicode MS"]


class Figure(matplotlib.figure.Figure):
    """Shows itself in a notebook without pyplot."""

    path: Path | None = None  # where `plot` saved it

    def set_title(self, title: str) -> None:
        """On one line, in a smaller font if it is long."""
        text = literal(title, 220)
        fitting_size = CHARACTERS_PER_INCH * self.get_figwidth() / max(1, len(text))
        self.suptitle(text, fontsize=min(11, max(6, fitting_size)), **font())

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with glyphs.one_notice():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def new(title: str, width: float, height: float, **options: Any) -> Figure:
    figure = Figure((width, height), dpi=110, **options)
    figure.set_title(title)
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


def legible(names: Sequence[str], noun: str = "class") -> list[str]:
    """The names, or "class 1", "class 2", ... if no installed font has their letters."""
    files = [
        font_manager.findfont(font_manager.FontProperties(family=[name]))
        for name in font()["family"]
    ]
    fonts = [font_manager.get_font(file) for file in files]
    letters = set("".join(map(printable, names)))
    if all(any(each.get_char_index(ord(letter)) for each in fonts) for letter in letters):
        return list(names)
    numbered = [f"{noun} {k}" for k in range(1, len(names) + 1)]
    key = listed([f"{number} is {name}" for number, name in zip(numbered, names)], 40)
    glyphs.notify_once(f"No installed font has these names, so in figures {key}")
    return numbered


def tidy(ax: Axes, xlabel: str, ylabel: str) -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)


def plot_epochs(ax: Axes, history: list[dict[str, float]], name: str, **style: Any) -> None:
    rows = [row for row in history if row[name] is not None]
    every = 1 + len(rows) // 21
    ax.plot([row["epoch"] for row in rows], [row[name] for row in rows], markevery=every, **style)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


class PlainLogFormatter(LogFormatter):
    """Labels the ticks that matplotlib would, as 0.5 and not as 5 x 10^-1."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}" if super().__call__(x, pos) else ""


def log_scale(ax: Axes) -> None:
    ax.set_yscale("log", nonpositive="mask")
    ax.yaxis.set_major_formatter(PlainLogFormatter())
    ax.yaxis.set_minor_formatter(PlainLogFormatter(minor_thresholds=(2, 0.6)))
    ax.grid(which="minor", axis="y", alpha=0.12)


def wild(peaks: list[float], kinds: Sequence[str] = ()) -> list[bool]:
    """Which runs, given their highest losses, would flatten the others on a linear axis.

    Each kind of loss has its own scale, so a run is set only against those of its kind.
    """
    kinds = kinds or [""] * len(peaks)
    lowest = dict.fromkeys(kinds, math.inf)
    for kind, peak in zip(kinds, peaks):
        if peak > 0:
            lowest[kind] = min(lowest[kind], peak)
    return [peak > WILD_FACTOR * lowest[kind] for kind, peak in zip(kinds, peaks)]


def frame(ax: Axes, values: list[float]) -> None:
    """Limit the y axis to these values, and mark where any line has points beyond it."""
    low, high = min(values), max(values)
    margin = 0.08 * (high - low) or 0.05
    low, high = low - margin, high + margin
    ax.set_ylim(low, high)
    for line in list(ax.lines):
        x, y = np.asarray(line.get_xydata()).T
        for beyond, edge, marker in (y > high, high, "^"), (y < low, low, "v"):
            places = x[beyond][:: 1 + len(x) // 20]
            style: Any = dict(color=line.get_color(), ms=5, clip_on=False, zorder=9)
            if len(places):
                ax.plot(places, np.full(len(places), edge), marker, **style)
