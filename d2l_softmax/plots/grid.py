"""The figure of a sweep."""

import math

import numpy as np
from matplotlib.axes import Axes

from ..base.report import Json
from .style import COLOURS, MARKERS, Figure, frame, log_scale, new, plot_epochs, tidy, wild

PANELS = {
    "train_loss": "train loss",
    "val_loss": "validation loss",
    "val_acc": "validation accuracy",
}
WORDS = {"lr": "learning rate", "weight_decay": "weight decay", "batch_size": "batch size"}
MOST_DRAWN = 9  # more curves than this cannot be told apart


def sweep(
    title: str, members: list[Json], varied: list[str], ranked: list[Json], log: bool = False
) -> Figure:
    """Validation accuracy over the grid, and the curves of the leading members.

    `varied` names the settings that differ, and `ranked` has the sound members, best first.
    """
    figure = new(title, 12, 8.4)
    figure.subplots_adjust(0.07, 0.19, 0.98, 0.91, 0.18, 0.3)
    ax, *panels = figure.subplots(2, 2).flat
    _heat_map(ax, members, [name for name in varied if name != "lr"], ranked[:1])
    for panel, words in zip(panels, PANELS.values()):
        tidy(panel, "epoch", words)
    drawn = ranked[:MOST_DRAWN]
    if not drawn:
        return figure

    differing = [name for name in varied if len({member[name] for member in members}) > 1]
    peaks = [max(row["train_loss"] for row in member["history"]) for member in drawn]
    off_scale = [False] * len(drawn) if log else wild(peaks)
    colours = [COLOURS[1], COLOURS[0], *COLOURS[2:], "#777777", "#882255"]  # the winner's is first
    for k, member in enumerate(drawn):
        words = ", ".join(
            f"{WORDS.get(name, name)} {member[name]:g}" for name in differing or varied
        )
        style: Json = dict(color=colours[k], marker=MARKERS[k % len(MARKERS)])
        style |= dict(label=f"best: {words}", lw=2.5) if k == 0 else dict(label=words, lw=1.2)
        if off_scale[k]:
            style["label"] += " (off the scale)"
        for panel, name in zip(panels, PANELS):
            plot_epochs(panel, member["history"], name, ms=4, mfc="none", zorder=12 - k, **style)

    heading = f"All {len(members)} members, best first"
    if len(drawn) < len(members):
        heading = f"The best {len(drawn)} of {len(members):,} members"
    place: Json = dict(loc="lower center", ncols=3, frameon=False, fontsize=9)
    figure.legend(handles=list(panels[0].lines), title=heading, **place)
    for panel, name in zip(panels[:2], PANELS):
        if log:
            log_scale(panel)
        elif any(off_scale):
            calm = [member for member, off in zip(drawn, off_scale) if not off]
            frame(panel, [row[name] for member in calm for row in member["history"]])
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
