"""The reliability diagram: how often a model is right when it is so sure."""

import numpy as np

from ..base.report import Json
from .style import COLOURS, Figure, new, tidy


def calibration(title: str, bins: list[Json]) -> Figure:
    """Each bin has its mean `confidence`, its `accuracy` with an `interval`, and its `rows`."""
    confidence, accuracy, interval, rows = (
        np.array([each[name] for each in bins])
        for name in ("confidence", "accuracy", "interval", "rows")
    )
    figure = new(title, 6.5, 6.5, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    above.plot([0, 1], [0, 1], "--", color="grey", lw=1, label="as often right as it says")
    errors = np.abs(interval.T - accuracy)
    label = "this model, with 95% intervals"
    above.errorbar(confidence, accuracy, errors, fmt="o-", color=COLOURS[0], capsize=3, label=label)
    above.set(xlim=(0, 1.02), ylim=(-0.02, 1.02))
    above.legend(frameon=False, loc="upper left")
    tidy(above, "", "share of right answers")

    left_edges = np.minimum(np.floor(confidence * 10), 9) / 10
    bars = below.bar(left_edges + 0.05, rows, 0.09, color=COLOURS[0])
    below.bar_label(bars, [f"{count:,}" for count in rows], fontsize=8)
    below.margins(y=0.2)
    tidy(below, "probability of the predicted class", "rows")
    return figure
