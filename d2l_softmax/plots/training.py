"""Figures of training: curves, the comparison and the sweep."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from .style import COLOURS, MARKERS, Figure, font, literal, new, tidy

if TYPE_CHECKING:
    from ..comparison import Comparison
    from ..grid import Sweep
    from ..runs import Run

DASHES = {"train": "-", "val": ":", "test": "--"}


def curves(runs: Sequence["Run"]) -> Figure:
    """Loss and accuracy by epoch, for one run or several overlaid."""
    several = len(runs) > 1
    title = "Runs compared" if several else f"{runs[0].track}: {runs[0].headline()}"
    legend = 0.22 * len(runs) * several
    figure = new(title, 10, 3.8 + legend)
    margins = dict(
        left=0.08, right=0.98, top=1 - 0.4 / (3.8 + legend), bottom=(0.55 + legend) / (3.8 + legend)
    )
    handles = _curves(figure.subplots(1, 2, gridspec_kw=margins), runs)
    if several:
        names = [
            literal(
                f"{run.folder.name + ': ' if run.folder else ''}{run.track}, {run.headline()}", 140
            )
            for run in runs
        ]
        figure.legend(
            handles,
            [f" {name}" for name in names],
            loc="lower center",
            frameon=False,
            prop=font() | {"size": 8},
        )
    return figure


def comparison(result: "Comparison") -> Figure:
    """Both tracks' curves, which coincide, and their differences by step."""
    runs = list(result.runs.values())
    figure = new(runs[0].headline(), 12.5, 4)
    margins = dict(left=0.06, right=0.99, top=0.84, bottom=0.13, wspace=0.26)
    *axes, ax = figure.subplots(1, 3, gridspec_kw=margins)
    axes[1].legend(_curves(axes, runs), result.runs, frameon=False, loc="lower right")
    names = {"drift": "loss, free runs", "loss": "loss", "grad": "gradient", "update": "update"}
    for (key, name), colour, marker in zip(
        names.items(), ("#999999", *COLOURS[2:4], "#000000"), "so^x"
    ):
        values = np.array(result.differences[key], float)
        starts = np.arange(0, len(values), math.ceil(len(values) / 120) or 1)
        peaks = np.maximum.reduceat(values, starts) if len(values) else values  # no spike is lost
        exponents = np.log10(peaks, where=peaks > 0, out=np.full_like(peaks, np.nan))
        ax.plot(starts + 1, exponents, marker, color=colour, markersize=2.5, label=name)
    low, high = ax.get_ylim()
    ax.set_ylim(math.floor(low), math.ceil(high + 0.35 * (high - low)))
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    ax.yaxis.set_major_formatter("1e{x:.0f}")
    ax.legend(frameon=False, ncols=2, markerscale=2, loc="upper left", fontsize=9)
    ax.set_title(result.verdict().partition(":")[0], fontsize=10)
    tidy(ax, "step", "largest difference between the tracks")
    return figure


def sweep(result: "Sweep") -> Figure:
    """Validation accuracy over the grid, and each member's curves."""
    figure = new(result.headline, 14, 4.6)
    margins = dict(
        left=0.06, right=0.99, top=0.84, bottom=0.17, wspace=0.22, width_ratios=[1.5, 1, 1]
    )
    ax, *axes = figure.subplots(1, 3, gridspec_kw=margins)
    lrs, penalties = (sorted({m[name] for m in result.results}) for name in ("lr", result.penalty))
    scores = np.full((len(lrs), len(penalties)), np.nan)
    places = [(lrs.index(m["lr"]), penalties.index(m[result.penalty])) for m in result.results]
    for place, member in zip(places, result.results):
        scores[place] = np.nan if member["diverged"] else member["val_acc"]
    image = ax.imshow(scores, cmap="cividis", origin="lower", aspect="auto")
    figure.colorbar(image, ax=ax)
    winner = result.best
    for (i, j), member in zip(places, result.results):
        best = member is winner
        if best:
            ax.fill(
                j + np.array([-1, 1, 1, -1]) * 0.48,
                i + np.array([-1, -1, 1, 1]) * 0.48,
                fill=False,
                ec=COLOURS[1],
                lw=2.5,
            )
        if max(scores.shape) <= 10:
            dark = not member["diverged"] and image.norm(scores[i, j]) < 0.5
            text = (
                ("diverged" if len(penalties) < 7 else "div.")
                if member["diverged"]
                else f"{scores[i, j]:.3f}"
            )
            ax.text(
                j, i, text, ha="center", va="center", fontsize=8, color="white" if dark else "black"
            )
        if not member["diverged"]:
            style = (
                dict(color=COLOURS[1], zorder=3, marker="o", label="best")
                if best
                else dict(color=COLOURS[0], alpha=0.35, lw=1, marker=".", ms=2)
            )
            for panel, name in zip(axes, ("train_loss", "val_acc")):
                panel.plot(*_series(member["history"], name), **style)
    for axis, values in ((ax.xaxis, penalties), (ax.yaxis, lrs)):
        ticks = range(0, len(values), math.ceil(len(values) / 10))
        axis.set_ticks(
            ticks, [f"{values[k]:.3g}" for k in ticks], fontsize=8, rotation=30 * (axis is ax.xaxis)
        )
    ax.set(xlabel=result.penalty.replace("_", " "), ylabel="learning rate")
    ax.set_title("validation accuracy (blank: diverged)", fontsize=10)
    for panel, name in zip(axes, ("train loss", "validation accuracy")):
        _epoch_axis(panel, name)
    if winner:
        ceiling = 3 * max(_series(winner["history"], "train_loss")[1])
        if axes[0].get_ylim()[1] > ceiling > 0:  # a wild member must not flatten the others
            axes[0].set_ylim(0, ceiling)
        axes[0].legend(frameon=False)
    return figure


def _curves(axes: Any, runs: Sequence["Run"]) -> list[Line2D]:
    """Draw the runs, and return a legend handle for each. Open markers let equal curves show."""
    handles, splits = [], {}
    for k, run in enumerate(runs):
        style: dict[str, Any] = dict(
            color=COLOURS[k % 7],
            marker=MARKERS[(k + k // 7) % 7],
            mfc="none",
            ms=8 if len(runs) > 1 else 4,
        )
        if len(runs) == 2:
            style |= dict(lw=3.5, alpha=0.55) if k == 0 else dict(lw=1.2, ms=5)
        handles.append(Line2D([], [], **style))
        for n, (split, dash) in enumerate(DASHES.items()):
            if run.history and f"{split}_loss" in run.history[-1]:
                if len(runs) == 1:
                    style |= dict(color=COLOURS[(0, 2, 1)[n]], marker="o^s"[n])
                splits[split] = Line2D(
                    [], [], ls=dash, **(style if len(runs) == 1 else {"color": "black"})
                )
                for ax, score in zip(axes, ("loss", "acc")):
                    x, y = _series(run.history, f"{split}_{score}")
                    ax.plot(x, y, ls=dash, markevery=math.ceil(len(x) / 20) or 1, **style)
    for ax, name in zip(axes, ("loss", "accuracy")):
        _epoch_axis(ax, name)
    axes[0].legend(splits.values(), splits, frameon=False, loc="upper right")
    return handles


def _series(history: list[dict[str, Any]], name: str) -> tuple[list[int], list[float]]:
    rows = [row for row in history if row[name] is not None]
    return [row["epoch"] for row in rows], [row[name] for row in rows]


def _epoch_axis(ax: Any, name: str) -> None:
    tidy(ax, "epoch", name)
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
