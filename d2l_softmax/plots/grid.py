"""The figure of a sweep."""

import math

import numpy as np
from matplotlib.axes import Axes

from ..base.report import Json
from .style import COLOURS, MARKERS, Figure, new, plot_epochs, tidy

PANELS = {
    "train_loss": "train loss",
    "val_loss": "validation loss",
    "val_acc": "validation accuracy",
}


def sweep(title: str, members: list[Json], varied: list[str], ranked: list[Json]) -> Figure:
    """Validation accuracy over the grid, and the members' curves, the leading ones labelled.

    `varied` names the settings that differ, and `ranked` has the sound members, best first.
    """
    figure = new(title, 12, 8)
    figure.subplots_adjust(0.07, 0.15, 0.98, 0.91, 0.18, 0.36)
    ax, *axes = figure.subplots(2, 2).flat
    _heat_map(ax, members, [name for name in varied if name != "lr"], ranked[:1])
    colours = [COLOURS[1], COLOURS[0], *COLOURS[2:]]
    for k, member in enumerate(ranked[:200]):
        style: Json = dict(color="#bbbbbb", lw=0.8, marker=".", ms=2, zorder=1)
        style["label"] = "the others" if k == len(colours) else None
        if k < len(colours):
            label = ", ".join(f"{name.replace('_', ' ')} {member[name]:g}" for name in varied)
            style = dict(color=colours[k], marker=MARKERS[k], ms=4, mfc="none", zorder=9 - k)
            style |= dict(label=label, lw=1.2) if k else dict(label=f"best: {label}", lw=2.5)
        for panel, name in zip(axes, PANELS):
            plot_epochs(panel, member["history"], name, **style)
    for panel, words in zip(axes, PANELS.values()):
        tidy(panel, "epoch", words)
    if ranked:
        ceiling = 3 * max(row["train_loss"] for row in ranked[0]["history"])
        for panel in axes[:2]:
            if panel.get_ylim()[1] > ceiling > 0:  # a wild member must not flatten the others
                panel.set_ylim(0, ceiling)
        figure.legend(handles=axes[0].lines[:8], loc="lower center", ncols=3, frameon=False)
    return figure


def _heat_map(ax: Axes, members: list[Json], across: list[str], winners: list[Json]) -> None:
    keys = [((m["lr"],), tuple(m[name] for name in across)) for m in members]
    rows, columns = ({v: i for i, v in enumerate(sorted(set(side)))} for side in zip(*keys))
    places = [(rows[lr], columns[rest]) for lr, rest in keys]
    scores = np.full((len(rows), len(columns)), np.nan)
    for place, member in zip(places, members):
        scores[place] = np.nan if member["diverged"] else member["val_acc"]
    image = ax.imshow(scores, cmap="cividis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax)
    for (i, j), member in zip(places, members):
        if member in winners:
            x, y = 0.48 * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])
            ax.fill(j + x, i + y, fill=False, ec=COLOURS[1], lw=2.5)
        if max(scores.shape) <= 10 and not member["diverged"]:
            colour = "white" if scores[i, j] <= sum(image.get_clim()) / 2 else "black"
            ax.text(j, i, f"{scores[i, j]:.3f}", ha="center", va="center", size=8, color=colour)
    for axis, values in (ax.xaxis, list(columns)), (ax.yaxis, list(rows)):
        ticks = range(0, len(values), math.ceil(len(values) / 10))
        labels = ["\n".join(f"{value:.4g}" for value in values[k]) for k in ticks]
        axis.set_ticks(ticks, labels, fontsize=8)
    ax.set(xlabel=", ".join(across).replace("_", " "), ylabel="learning rate")
    ax.set_title("validation accuracy (blank: diverged)", fontsize=10)
