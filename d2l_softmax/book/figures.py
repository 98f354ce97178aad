"""The book's still figures, on pyplot."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from torch import Tensor

from ..base import notebook

Limits = Sequence[float] | None
FORMATS = "-", "m--", "g-.", "r:"
SIZE = 3.5, 2.5


def use_svg_display() -> None:
    """Show figures as SVG in a notebook. In a script there is nothing to change."""
    if notebook.cell() is not None:
        from matplotlib_inline.backend_inline import set_matplotlib_formats

        set_matplotlib_formats("svg")


def set_figsize(figsize: tuple[float, float] = SIZE) -> None:
    use_svg_display()
    plt.rcParams["figure.figsize"] = figsize


def set_axes(
    axes: Axes, xlabel: str | None, ylabel: str | None, xlim: Limits, ylim: Limits,
    xscale: str, yscale: str, legend: Sequence[str] | None,
) -> None:  # fmt: skip
    axes.set(xlabel=xlabel, ylabel=ylabel, xscale=xscale, yscale=yscale)
    limits = dict(xlim=xlim, ylim=ylim)
    axes.set(**{name: ends for name, ends in limits.items() if ends is not None})
    axes.grid(True)
    if legend:
        axes.legend(legend)


def plot(
    X: Any, Y: Any = None, xlabel: str | None = None, ylabel: str | None = None,
    legend: Sequence[str] | None = None, xlim: Limits = None, ylim: Limits = None,
    xscale: str = "linear", yscale: str = "linear", fmts: Sequence[str] = FORMATS,
    figsize: tuple[float, float] = SIZE, axes: Axes | None = None,
) -> None:  # fmt: skip
    """Draw one series or several, against one X or one each. With no Y, X is the series."""

    def series(values: Any) -> list[Any]:
        return [plain(v) for v in (values if several(values[0]) else [values])]

    set_figsize(figsize)
    axes = axes or plt.gca()
    axes.clear()
    for k, y in enumerate(series(X if Y is None else Y)):
        across = [] if Y is None else series(X)
        axes.plot(*across[k : k + 1] or across[:1], y, fmts[k % len(fmts)])
    set_axes(axes, xlabel, ylabel, xlim, ylim, xscale, yscale, legend)


def show_images(
    imgs: Iterable[object],
    num_rows: int,
    num_cols: int,
    titles: Sequence[str] | None = None,
    scale: float = 1.5,
) -> np.ndarray:
    """Draw tensors, arrays or PIL images in a grid, and return the axes."""
    size = num_cols * scale, num_rows * scale
    axes = plt.subplots(num_rows, num_cols, figsize=size, squeeze=False)[1].flatten()
    for ax in axes:
        ax.set_axis_off()
    for i, (ax, image) in enumerate(zip(axes, imgs)):
        ax.imshow(np.squeeze(plain(image)))
        if titles is not None and i < len(titles):
            ax.set_title(titles[i], parse_math=False)
    return axes


def several(values: object) -> bool:
    return hasattr(values, "__len__") and bool(getattr(values, "ndim", 1))


def plain(values: object) -> np.ndarray:
    if isinstance(values, list | tuple):
        return np.array(list(map(plain, values)))
    return np.asarray(values.detach().cpu() if isinstance(values, Tensor) else values)
