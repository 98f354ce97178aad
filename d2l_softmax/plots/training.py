"""Figures of training: loss and accuracy curves, and the differences between two runs."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..base.report import Json
from .style import COLOURS, MARKERS, Figure, font, literal, new, plot_epochs, tidy

DASHES = {"train": "-", "val": ":", "test": "--"}


def curves(title: str, histories: Sequence[list[Json]], names: Sequence[str] = ()) -> Figure:
    """Loss and accuracy by epoch, for one history or for several with their names."""
    legend = 0.22 * len(names)
    height = 3.8 + legend
    figure = new(title, 10, height)
    figure.subplots_adjust(0.08, (0.55 + legend) / height, 0.98, 1 - 0.4 / height)
    handles = _curves(list(figure.subplots(1, 2)), histories)
    if names:
        labels = [f" {literal(name, 140)}" for name in names]
        figure.legend(handles, labels, loc="lower center", frameon=False, prop=font() | {"size": 8})
    return figure


def comparison(
    title: str, histories: dict[str, list[Json]], differences: dict[str, list[float]], verdict: str
) -> Figure:
    """Two runs' curves, which should coincide, and their differences by step."""
    figure = new(title, 12.5, 4)
    figure.subplots_adjust(0.06, 0.13, 0.99, 0.84, 0.26)
    *axes, ax = figure.subplots(1, 3)
    handles = _curves(axes, list(histories.values()))
    axes[1].legend(handles, histories, frameon=False, loc="lower right")
    names = {"drift": "loss, free runs", "loss": "loss", "grad": "gradient", "update": "update"}
    colours = "#999999", *COLOURS[2:4], "#000000"
    for (key, name), colour, marker in zip(names.items(), colours, "so^x"):
        if not len(values := np.array(differences.get(key, []), float)):
            continue
        values[~np.isfinite(values)] = 0  # which is not drawn
        starts = np.arange(0, len(values), math.ceil(len(values) / 120))
        peaks = np.maximum.reduceat(values, starts)  # no spike is lost
        exponents = np.log10(peaks, where=peaks > 0, out=np.full_like(peaks, np.nan))
        ax.plot(starts + 1, exponents, marker, color=colour, markersize=2.5, label=name)
    low, high = ax.get_ylim()
    ax.set_ylim(math.floor(low), math.ceil(high + 0.35 * (high - low)))
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.yaxis.set_major_formatter("1e{x:.0f}")
    if ax.lines:
        ax.legend(frameon=False, ncols=2, markerscale=2, loc="upper left", fontsize=9)
    ax.set_title(verdict, fontsize=10)
    tidy(ax, "step", "largest difference")
    return figure


def _curves(axes: list[Axes], histories: Sequence[list[Json]]) -> list[Line2D]:
    """Draw the histories, and return a legend handle for each. Open markers let equal ones show."""
    handles, splits, alone = [], {}, len(histories) == 1
    for k, history in enumerate(histories):
        style: Json = dict(color=COLOURS[k % 7], marker=MARKERS[(k + k // 7) % 7], mfc="none")
        style["ms"] = 4 if alone else 8
        if len(histories) == 2:
            style |= dict(lw=3.5, alpha=0.55) if k == 0 else dict(lw=1.2, ms=5)
        handles.append(Line2D([], [], **style))
        for n, (split, dash) in enumerate(DASHES.items()):
            if history and f"{split}_loss" in history[-1]:
                if alone:
                    style |= dict(color=COLOURS[(0, 2, 1)[n]], marker="o^s"[n])
                key: Json = style if alone else {"color": "black"}
                splits[split] = Line2D([], [], ls=dash, **key)
                for ax, score in zip(axes, ("loss", "acc")):
                    plot_epochs(ax, history, f"{split}_{score}", ls=dash, **style)
    for ax, name in zip(axes, ("loss", "accuracy")):
        tidy(ax, "epoch", name)
    axes[0].legend(splits.values(), splits, frameon=False, loc="upper right")
    return handles
