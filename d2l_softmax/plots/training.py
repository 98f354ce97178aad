"""Figures of training: loss and accuracy by epoch, and the loss at each step.

Runs that are given the same name are drawn as their mean, in a band from the lowest to the highest.
`kinds` names each run's loss, where the runs differ in that.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ..base.report import Json
from .style import COLOURS, MARKERS, Figure, font, frame, literal, log_scale, new, tidy, wild

History = list[Json]
DASHES = {"train": "-", "val": ":", "test": "--"}
SPLITS = {"train": "train", "val": "validation", "test": "test"}
WINDOWS = 50  # the running mean spans this share of the longest run: 1 / WINDOWS


def curves(
    title: str,
    histories: Sequence[History],
    names: Sequence[str] = (),
    log: bool = False,
    kinds: Sequence[str] = (),
) -> Figure:
    """Loss and accuracy by epoch, for one history or for several with their names."""
    groups = _grouped(histories, names)
    figure = _with_room_for_a_legend(title, len(groups) if names else 0)
    loss_axes, accuracy_axes = figure.subplots(1, 2)
    handles = draw_curves(loss_axes, accuracy_axes, groups, log, _kind_of_each_group(kinds, names))
    if names:
        _legend(figure, handles)
    return figure


def draw_curves(
    loss_axes: Axes,
    accuracy_axes: Axes,
    groups: dict[str, list[History]],
    log: bool,
    kinds: Sequence[str] = (),
    coinciding: bool = False,
) -> list[Line2D]:
    """Draw each group of histories, and return a legend handle for each.

    Where they should be `coinciding`, the first is drawn broad, so that it shows behind the second.
    """
    peaks = [max(_values(group, "loss"), default=0) for group in groups.values()]
    off_scale = [False] * len(groups) if log else wild(peaks, kinds)
    handles, split_handles = [], {}
    for k, (name, group) in enumerate(groups.items()):
        style = _style(k)
        if coinciding and k == 0:
            style |= dict(lw=3, ms=8, alpha=0.6)
        label = _off_scale(name, peaks[k]) if off_scale[k] else name
        handles.append(Line2D([], [], label=label, **style))
        for split, dash in DASHES.items():
            if not all(history and f"{split}_loss" in history[-1] for history in group):
                continue
            key: Json = {"color": "black"}
            if len(groups) == 1:  # then the colours are free to tell the splits apart
                colour, marker = {"train": (0, "o"), "val": (2, "^"), "test": (1, "s")}[split]
                key = style = style | dict(color=COLOURS[colour], marker=marker)
            split_handles[SPLITS[split]] = Line2D([], [], ls=dash, **key)
            for ax, score in (loss_axes, "loss"), (accuracy_axes, "acc"):
                runs = [[row[f"{split}_{score}"] for row in history] for history in group]
                _mean_and_band(ax, 1, runs, ls=dash, markevery=1 + len(runs[0]) // 21, **style)

    calm = [
        history for group, off in zip(groups.values(), off_scale) if not off for history in group
    ]
    for ax, score, words in (loss_axes, "loss", "loss"), (accuracy_axes, "acc", "accuracy"):
        tidy(ax, "epoch", words)
        ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if any(off_scale):
            frame(ax, _values(calm, score))
    if log:
        log_scale(loss_axes)
    loss_axes.legend(split_handles.values(), split_handles, frameon=False, loc="best")
    return handles


def steps(
    title: str,
    losses: Sequence[tuple[int, list[float]]],
    names: Sequence[str] = (),
    log: bool = False,
    kinds: Sequence[str] = (),
) -> Figure:
    """Each batch's loss, and its running mean. A run is (k, the loss at every k-th step)."""
    groups = _grouped(losses, names)
    figure = _with_room_for_a_legend(title, len(groups) if names else 0)
    ax = figure.subplots()
    span = max(1, round(max(every * len(loss) for every, loss in losses) / WINDOWS))  # in steps
    handles, peaks, everything = [], [], []
    for k, (name, group) in enumerate(groups.items()):
        every, colour = group[0][0], COLOURS[k % len(COLOURS)]
        dash = "-" if k < len(COLOURS) else "--"
        means = [running_mean(loss, max(1, round(span / every))) for _, loss in group]
        if len(group) == 1:  # the steps of several seeds would hide their band
            x = 1 + every * np.arange(len(group[0][1]))
            ax.plot(x, group[0][1], color=colour, lw=0.5, alpha=0.3 if names else 0.4, zorder=1)
        _mean_and_band(ax, every, means, color=colour, ls=dash, lw=1.8)
        handles.append(Line2D([], [], color=colour, ls=dash, lw=1.8, label=name))
        peaks.append(max(mean.max(initial=0) for mean in means))
        everything.append([value for _, loss in group for value in loss])

    tidy(ax, "step", "training loss")
    off_scale = wild(peaks, _kind_of_each_group(kinds, names))
    if log:
        log_scale(ax)
    elif any(off_scale):
        frame(ax, [value for own, off in zip(everything, off_scale) if not off for value in own])
        for handle, peak, off in zip(handles, peaks, off_scale):
            if off:
                handle.set_label(_off_scale(str(handle.get_label()), peak))

    thinning = max(every for every, _ in losses)
    each = "each batch" if thinning == 1 else f"one batch in {thinning}"
    colour = "black" if names else COLOURS[0]
    key = [Line2D([], [], color=colour, lw=1.8, label=f"running mean over {span:,} steps")]
    if any(len(group) == 1 for group in groups.values()):
        key.insert(0, Line2D([], [], color=colour, lw=0.8, alpha=0.4, label=each))
    ax.legend(handles=key, frameon=False, loc="upper right")
    if names:
        _legend(figure, handles)
    return figure


def running_mean(values: list[float], window: int) -> np.ndarray:
    """Centred on each value. The window opens slowly, so that a steep start is not smeared."""
    sums, i = np.cumsum([0.0, *values]), np.arange(len(values))
    before = np.minimum(i, window // 2)
    after = np.minimum(before, len(values) - 1 - i)
    return (sums[i + after + 1] - sums[i - before]) / (before + after + 1)


def _grouped[T](runs: Sequence[T], names: Sequence[str]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for name, run in zip(names or map(str, range(len(runs))), runs):
        groups.setdefault(name, []).append(run)
    return groups


def _mean_and_band(
    ax: Axes, every: int, runs: Sequence[Sequence[float] | np.ndarray], **style: object
) -> None:
    """A value may be None, as a sweep's winner has no test score before its last epoch."""
    length = min(map(len, runs))
    values = np.array([run[:length] for run in runs], float)
    x = 1 + every * np.arange(length)
    known = ~np.isnan(values).any(0)
    x, values = x[known], values[:, known]
    (line,) = ax.plot(x, values.mean(0), **style)  # type: ignore[arg-type]
    if len(runs) > 1:
        ax.fill_between(x, values.min(0), values.max(0), color=line.get_color(), alpha=0.18, lw=0)


def _kind_of_each_group(kinds: Sequence[str], names: Sequence[str]) -> list[str]:
    return [group[0] for group in _grouped(kinds, names).values()]


def _style(k: int) -> Json:
    """Of the k-th run. Markers are open, so that two equal curves both show."""
    marker = MARKERS[(k + k // len(COLOURS)) % len(MARKERS)]
    return dict(color=COLOURS[k % len(COLOURS)], marker=marker, mfc="none", ms=4.5, lw=1.4)


def _values(histories: list[History], score: str) -> list[float]:
    rows = (row for history in histories for row in history)
    return [v for row in rows for name, v in row.items() if name.endswith(score) and v is not None]


def _off_scale(name: str, peak: float) -> str:
    return f"{name} (off the scale: its loss reaches {peak:.3g})"


def _with_room_for_a_legend(title: str, entries: int) -> Figure:
    legend = 0.21 * entries  # inches
    height = 3.9 + legend
    figure = new(title, 10, height)
    figure.subplots_adjust(0.08, (0.6 + legend) / height, 0.98, 1 - 0.45 / height)
    return figure


def _legend(figure: Figure, handles: list[Line2D]) -> None:
    # The space keeps matplotlib from hiding a name that starts with an underscore.
    labels = [f" {literal(str(handle.get_label()), 150)}" for handle in handles]
    figure.legend(handles, labels, loc="lower center", frameon=False, prop=font() | {"size": 9})
