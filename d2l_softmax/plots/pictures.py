"""Figures of the data and of what a model makes of it."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from ..base.report import Json
from .style import COLOURS, Figure, font, literal, new, tidy

MOST_BARS = 25


def gallery(
    title: str,
    images: np.ndarray,
    captions: Sequence[Sequence[str]],
    columns: int = 8,
    marked: Sequence[bool] = (),
    colours: Json | None = None,
) -> Figure:
    """Images (N, channels, height, width) from 0 to 255, under their lines of text."""
    columns = max(1, min(columns, len(images)))
    rows, lines = max(1, math.ceil(len(images) / columns)), max(map(len, captions), default=1)
    text, options = 0.12 + 0.16 * lines, font()
    height = 0.5 + rows * (1.15 + text)
    figure = new(title, max(5, 1.45 * columns), height)
    figure.subplots_adjust(0.01, 0.08 / height, 0.99, 1 - (0.42 + text) / height, 0.1, text / 1.15)
    for k, (image, caption) in enumerate(zip(images, captions), 1):
        ax = figure.add_subplot(rows, columns, k)
        shown = image[0] if len(image) == 1 else image.transpose(1, 2, 0).astype(np.uint8)
        ax.imshow(shown, interpolation="nearest", **colours or dict(cmap="gray", vmin=0, vmax=255))
        heading = "\n".join(literal(line, 20) for line in caption)
        ax.set_title(heading, fontsize=8.5, pad=3, **options)
        ax.set_axis_off()
    for ax, mark in zip(figure.axes, marked):
        ax.title.set_color(COLOURS[1] if mark else "black")
    return figure


def templates(title: str, W: np.ndarray, classes: list[str], features: list[str]) -> Figure:
    """Each class's weights: a picture if W is shaped like images, else a row of a heat map."""
    limit = float(np.quantile(np.abs(W), 0.995)) or 1
    colours: Json = dict(cmap="RdBu_r", vmin=-limit, vmax=limit)
    if W.ndim == 2 and len(W) == 1:
        return _weight_bars(title, W[0], classes[0], features)
    if W.ndim == 2:
        figure = new(title, 10, 6, layout="constrained")
        ax = figure.subplots()
        figure.colorbar(
            ax.imshow(W, aspect="auto", **colours), label="weight of the scaled feature"
        )
        _name_ticks(ax, features, classes)
        return figure
    names = [[name] for name in classes[:30]]
    if W.shape[1] == 3:
        return gallery(title, (127.5 + 127.5 * W[:30] / limit).clip(0, 255), names, 5)
    figure = gallery(title, W[:30], names, 5, colours=colours)
    figure.subplots_adjust(right=0.86)
    bar = figure.add_axes((0.88, 0.1, 0.015, 0.7))
    figure.colorbar(figure.axes[0].images[0], bar, label="weight")
    return figure


def _weight_bars(title: str, w: np.ndarray, name: str, features: list[str]) -> Figure:
    """The largest of one row of weights."""
    shown = np.argsort(-np.abs(w), kind="stable")[:MOST_BARS][::-1]
    figure = new(title, 8, 1.5 + 0.25 * len(shown), layout="constrained")
    ax = figure.subplots()
    ax.barh(range(len(shown)), w[shown], color=[COLOURS[int(value > 0)] for value in w[shown]])
    ax.set_yticks(range(len(shown)), [literal(features[j], 40) for j in shown], **font())
    ax.axvline(0, color="black", lw=0.8)
    tidy(ax, "", f"the {MOST_BARS} largest of {len(w):,}" if len(w) > MOST_BARS else "")
    ax.set_xlabel(f"weight of the scaled feature, for {literal(name, 50)}", **font())
    return figure


def confusion(title: str, counts: np.ndarray, totals: np.ndarray, classes: list[str]) -> Figure:
    """`counts[i, j]` of class i's `totals[i]` rows were called j."""
    shares = counts / np.maximum(1, totals[:, None])
    figure = new(title, 7.5, 6.5, layout="constrained")
    ax = figure.subplots()
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="share of the true class", shrink=0.8)
    centred: Json = dict(ha="center", va="center", fontsize=8, in_layout=False)
    for i, j in np.argwhere(counts).tolist() if len(counts) <= 20 else []:
        ax.text(j, i, counts[i, j], color="white" if shares[i, j] > 0.55 else "black", **centred)
    _name_ticks(ax, classes, classes)
    ax.set(xlabel="predicted class", ylabel="true class")
    return figure


def _name_ticks(ax: Axes, across: list[str], down: list[str]) -> None:
    for axis, names in ((ax.xaxis, across), (ax.yaxis, down)):
        ticks = range(0, len(names), math.ceil(len(names) / 40))
        slant: Json = dict(rotation=45, ha="right", rotation_mode="anchor")
        options = font() | (slant if axis is ax.xaxis else {})
        axis.set_ticks(ticks, [literal(names[k]) for k in ticks], fontsize=9, **options)
