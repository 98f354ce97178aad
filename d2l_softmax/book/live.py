"""The curves that grow during training: one figure, under each edition's name for it."""

import inspect
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from torch import Tensor

from ..base import notebook
from ..base.errors import notify
from .figures import FORMATS, SIZE, Limits, set_axes, several, use_svg_display

Number = float | Tensor


class HyperParameters:
    def save_hyperparameters(self, ignore: Iterable[str] = ()) -> None:
        """Keep the caller's arguments and other locals as attributes, and in `hparams`."""
        frame, skipped = inspect.currentframe(), {"self", *ignore}
        given = frame.f_back.f_locals if frame and frame.f_back else {}
        self.hparams = {k: v for k, v in given.items() if k not in skipped and k[0] != "_"}
        for name, value in self.hparams.items():
            setattr(self, name, value)


class Point(NamedTuple):
    x: float
    y: float


class ProgressBoard(HyperParameters):
    """A notebook redraws it in place. In a script it is a pyplot figure, for `plt.show()`."""

    def __init__(
        self, xlabel: str | None = None, ylabel: str | None = None, xlim: Limits = None,
        ylim: Limits = None, xscale: str = "linear", yscale: str = "linear",
        ls: Sequence[str] = ("-", "--", "-.", ":"),
        colors: Sequence[str] = ("C0", "C1", "C2", "C3"),
        fig: Figure | None = None, axes: Axes | None = None, figsize: tuple[float, float] = SIZE,
        display: bool = True,
    ) -> None:  # fmt: skip
        self.xlabel, self.ylabel, self.xlim, self.ylim = xlabel, ylabel, xlim, ylim
        self.xscale, self.yscale, self.ls, self.colors = xscale, yscale, ls, colors
        self.fig, self.axes, self.figsize, self.display = fig, axes, figsize, display
        self.data: dict[str, list[Point]] = {}
        self.raw_points: dict[str, list[tuple[float, Number]]] = {}
        self.lines: dict[str, Line2D] = {}
        self.live, self.diverged = notebook.Live(), False

    def draw(self, x: Number, y: Number, label: str, every_n: int = 1) -> None:
        """Average each `every_n` points into one. Tensors stay on their device until then."""
        raw = self.raw_points.setdefault(label, [])
        raw.append((float(x), y.detach() if isinstance(y, Tensor) else y))
        if len(raw) < every_n:
            return
        xs, ys = zip(*self.raw_points.pop(label))
        point = Point(sum(xs) / len(xs), float(sum(ys)) / len(ys))
        self.data.setdefault(label, []).append(point)
        if not math.isfinite(point.y):
            if not self.diverged:
                notify(
                    f"Training has diverged: {label} is {point.y} at {self.xlabel or 'x'} "
                    f"{point.x:.3g}. The steps may be too large, or exp may have overflowed."
                )
            self.diverged = True
        elif self.display:
            self.redraw(label)

    def redraw(self, label: str) -> None:
        if self.axes is None:
            self.fig, (self.axes,) = new_figure(1, 1, self.figsize, self.fig)
        axes, points = self.axes, list(zip(*self.data[label]))
        if label not in self.lines:
            k = len(self.lines)
            colour = self.colors[k % len(self.colors)] if self.colors else None
            (self.lines[label],) = axes.plot(*points, self.ls[k % len(self.ls)], label=label)
            self.lines[label].set_color(colour or self.lines[label].get_color())
            set_axes(
                axes, self.xlabel, self.ylabel, self.xlim, self.ylim, self.xscale, self.yscale, None
            )
            if label[0] != "_":
                axes.legend()
        self.lines[label].set(data=points, marker="." if len(points[0]) == 1 else "")
        axes.relim()
        axes.autoscale_view()
        if "inline" in plt.get_backend():
            self.live.show(lambda: axes.figure)

    def last(self) -> str:
        return ", ".join(f"{label} {points[-1].y:.4f}" for label, points in self.data.items())


class Animator:
    def __init__(
        self, xlabel: str | None = None, ylabel: str | None = None,
        legend: Sequence[str] | None = None, xlim: Limits = None, ylim: Limits = None,
        xscale: str = "linear", yscale: str = "linear", fmts: Sequence[str] = FORMATS,
        nrows: int = 1, ncols: int = 1, figsize: tuple[float, float] = SIZE,
    ) -> None:  # fmt: skip
        self.fig, self.axes = new_figure(nrows, ncols, figsize)
        self.legend = list(legend or [])
        self.board = ProgressBoard(
            xlabel, ylabel, xlim, ylim, xscale, yscale, fmts, (), self.fig, self.axes[0]
        )
        self.X: list[list[float]] = []
        self.Y: list[list[float]] = []

    def add(self, x: Any, y: Any) -> None:
        """A number for each line, or None to skip one. One x may serve them all."""
        ys = list(y) if several(y) else [y]
        for k, (at, value) in enumerate(zip(x if several(x) else [x] * len(ys), ys)):
            if k == len(self.X):
                self.X, self.Y = [*self.X, []], [*self.Y, []]
            if at is not None and value is not None:
                label = self.legend[k] if k < len(self.legend) else f"_line {k + 1}"
                self.board.draw(at, value, label)
                self.X[k].append(self.board.data[label][-1].x)
                self.Y[k].append(self.board.data[label][-1].y)


def new_figure(
    rows: int, columns: int, size: tuple[float, float], figure: Figure | None = None
) -> tuple[Figure, list[Axes]]:
    use_svg_display()
    figure = figure or plt.figure(figsize=size, layout="tight")
    if "inline" in plt.get_backend():
        plt.close(figure)  # or the end of the cell would show it again
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)
