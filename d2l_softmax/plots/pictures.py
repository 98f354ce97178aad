"""Figures of the data and of what a model makes of it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError
from .style import COLOURS, Figure, font, literal, new

if TYPE_CHECKING:
    from ..data.dataset import Dataset
    from ..data.rows import Schema
    from ..evaluation import Evaluation
    from ..prediction import Prediction
    from ..runs import Run

MOST = 24  # pictures in one figure


def samples(data: "Dataset") -> Figure:
    """Labelled training images, the classes taking turns."""
    _need_pixels(data.schema, "samples")
    y, classes = data.train.y, data.schema.classes
    firsts = [np.flatnonzero(y == k)[:30] for k in range(min(len(classes), 30))]
    rows = [rows[turn] for turn in range(30) for rows in firsts if turn < len(rows)][:30]
    return _gallery(
        f"Training images of {data.name}", data.train.X[rows], [[classes[y[i]]] for i in rows], 10
    )


def templates(run: "Run") -> Figure:
    """Each class's row of W: as a picture for pixels, as a heat map for other features."""
    W, title = run.weight.numpy(), f"Class templates: {run.config['loss']} on {run.data}"
    limit = float(np.quantile(np.abs(W), 0.995)) or 1
    if not run.schema.pixels:
        figure = new(title, 10, 6, layout="constrained")
        ax = figure.subplots()
        image = ax.imshow(W, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
        _name_ticks(ax, run.schema.columns or [str(j + 1) for j in range(W.shape[1])], run.classes)
        figure.colorbar(image, label="weight of the standardised feature")
        return figure
    pictures, names = W[:30].reshape(-1, *run.schema.shape), [[name] for name in run.classes[:30]]
    if run.schema.shape[0] == 3:
        return _gallery(title, (127.5 + 127.5 * pictures / limit).clip(0, 255), names, 5)
    figure = _gallery(title, pictures, names, 5, cmap="RdBu_r", vmin=-limit, vmax=limit)
    figure.subplots_adjust(right=0.86)
    figure.colorbar(
        figure.axes[0].images[0], figure.add_axes((0.88, 0.1, 0.015, 0.7)), label="weight"
    )
    return figure


def predictions(result: "Evaluation") -> Figure:
    """Test images from throughout the set, with what the model calls them."""
    rows = np.linspace(0, len(result.split) - 1, min(MOST, len(result.split))).astype(int)
    return _verdicts(f"Predictions on {result.data}", result, rows)


def mistakes(result: "Evaluation") -> Figure:
    """The test images that the model gets wrong most confidently."""
    return _verdicts(
        f"{'Most confident' if len(result.worst) else 'No'} mistakes on {result.data}",
        result,
        result.worst,
    )


def seen(result: "Prediction") -> Figure:
    """The inputs as the model saw them."""
    captions = [
        [Path(name).name, label] for name, label in zip(result.inputs[:MOST], result.labels)
    ]
    more = f" (the first {MOST} of {len(result.labels):,})" * (len(result.labels) > MOST)
    return _gallery(f"What the model saw{more}", result.X[:MOST], captions, 8)


def confusion(result: "Evaluation") -> Figure:
    counts = result.confusion
    shares = counts / np.maximum(1, counts.sum(1, keepdims=True))
    figure = new(f"{result.data}: accuracy {result.accuracy:.4f}", 7.5, 6.5, layout="constrained")
    ax = figure.subplots()
    figure.colorbar(
        ax.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of the true class", shrink=0.8
    )
    if len(counts) <= 20:
        for i, j in np.argwhere(counts):
            colour = "white" if shares[i, j] > 0.55 else "black"
            ax.text(
                j,
                i,
                counts[i, j],
                ha="center",
                va="center",
                fontsize=8,
                color=colour,
                in_layout=False,
            )
    _name_ticks(ax, result.classes, result.classes)
    ax.set(xlabel="predicted class", ylabel="true class")
    return figure


def _verdicts(title: str, result: "Evaluation", rows: np.ndarray) -> Figure:
    _need_pixels(result.run.schema, "predictions and mistakes")
    captions = []
    for i in rows:
        truth, guess = (result.classes[k] for k in (result.split.y[i], result.predicted[i]))
        sure = f" {result.confidence[i]:.0%}" * result.has_probabilities
        captions.append([f"{'✓' if guess == truth else '✗'} {guess}{sure}", f"true: {truth}"])
    figure = _gallery(title, result.split.X[rows], captions, 8)
    for ax, i in zip(figure.axes, rows):
        ax.title.set_color("black" if result.predicted[i] == result.split.y[i] else COLOURS[1])
    return figure


def _gallery(
    title: str, images: np.ndarray, captions: Sequence[Sequence[str]], columns: int, **colours: Any
) -> Figure:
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
        ax.set_title(
            "\n".join(literal(line, 20) for line in caption), fontsize=8.5, pad=3, **options
        )
        ax.set_axis_off()
    return figure


def _name_ticks(ax: Any, across: list[str], down: list[str]) -> None:
    for axis, names in ((ax.xaxis, across), (ax.yaxis, down)):
        ticks = range(0, len(names), math.ceil(len(names) / 30))
        slant = dict(rotation=45, ha="right", rotation_mode="anchor") if axis is ax.xaxis else {}
        axis.set_ticks(ticks, [literal(names[k]) for k in ticks], fontsize=9, **font(), **slant)


def _need_pixels(schema: "Schema", figure: str) -> None:
    if not schema.pixels:
        raise InputError(f"{figure} are drawn for images, and this data is a table of features")
