"""The figure of a comparison: two runs' curves, and their differences against the tolerance."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .style import COLOURS, Figure, new, tidy
from .training import History, draw_curves

QUANTITIES = {  # each one's words, colour and marker
    "loss": ("loss", COLOURS[2], "o"),
    "grad": ("gradient", COLOURS[3], "^"),
    "update": ("update", "#000000", "x"),
    "drift": ("loss, free runs", "#999999", "s"),
}
POINTS = 100  # for each quantity. A point shows the largest difference of the steps that it covers


def comparison(
    title: str,
    histories: dict[str, History],
    differences: dict[str, list[float]],
    verdict: str,
    tolerances: dict[str, list[float]] | None = None,
    log: bool = False,
) -> Figure:
    """Two runs' curves, which should coincide, and their differences by step."""
    figure = new(title, 13, 4.4)
    figure.subplots_adjust(0.055, 0.22, 0.99, 0.85, 0.24)
    loss_axes, accuracy_axes, ax = figure.subplots(1, 3, width_ratios=[1, 1, 1.25])
    groups = {name: [history] for name, history in histories.items()}
    handles = draw_curves(loss_axes, accuracy_axes, groups, log, coinciding=True)
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16)}  # a name may carry a long note
    accuracy_axes.legend(handles=handles, frameon=False, fontsize=9, **below)
    _draw_differences(ax, differences, tolerances or {})
    ax.set_title(verdict, fontsize=9.5, loc="right")
    return figure


def _draw_differences(
    ax: Axes, differences: dict[str, list[float]], tolerances: dict[str, list[float]]
) -> None:
    """The axis is logarithmic, with a row below it for exactly 0, and one above for NaN."""
    gaps = {name: _exponents(differences[name]) for name in QUANTITIES if differences.get(name)}
    limits = {name: _exponents(values) for name, values in tolerances.items() if values}
    exponents = np.concatenate([[], *(y for _, y in [*gaps.values(), *limits.values()])])
    finite = exponents[np.isfinite(exponents)]
    low, high = (math.floor(finite.min()), math.ceil(finite.max())) if len(finite) else (-9, -5)
    spacing = max(1, math.ceil((high - low) / 6))
    zero_row, infinite_row = low - spacing, high + spacing

    for k, (name, (x, y)) in enumerate(gaps.items()):
        words, colour, marker = QUANTITIES[name]
        shift = 0.11 * spacing * (k - 1.5)  # so that the quantities' zeros do not hide each other
        y = np.nan_to_num(y, neginf=zero_row + shift, posinf=infinite_row + shift)
        ax.plot(x, y, marker, color=colour, ms=2.5, label=words, zorder=2 if name == "drift" else 3)
    handles = list(ax.lines)
    for k, (name, (x, y)) in enumerate(limits.items()):
        dashes = (4 * k, (4, 8)) if name != "update" else (0, (4, 2))  # two may coincide
        marker = "_" if len(x) == 1 else ""
        ax.plot(x, y, color=QUANTITIES[name][1], ls=dashes, marker=marker, lw=1.3)
    if limits:
        handles.append(Line2D([], [], color="#555555", ls="--", label="tolerances"))

    ticks = {zero_row: "0"} | {power: f"1e{power}" for power in range(low, high + 1, spacing)}
    top = high + 0.3 * spacing
    if np.isposinf(np.concatenate([[], *(y for _, y in gaps.values())])).any():
        ticks[infinite_row], top = "NaN", infinite_row + 0.5 * spacing
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.set_ylim(zero_row - 0.45 * spacing, top)
    ax.axhspan(zero_row - 0.45 * spacing, zero_row + 0.45 * spacing, color="#f0f0f0", zorder=0)
    tidy(ax, "step", "largest difference")
    if handles:
        ax.legend(
            handles=handles,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.16),
            ncols=3,
            frameon=False,
            markerscale=2,
            fontsize=9,
        )


def _exponents(values: list[float]) -> tuple[np.ndarray, np.ndarray]:
    """Steps, and log10 of the largest value from each to the next, so that no spike is lost."""
    sizes = np.nan_to_num(np.array(values, float), nan=np.inf, posinf=np.inf)
    starts = np.arange(0, len(sizes), math.ceil(len(sizes) / POINTS))
    with np.errstate(divide="ignore"):
        return starts + 1, np.log10(np.maximum.reduceat(sizes, starts))
