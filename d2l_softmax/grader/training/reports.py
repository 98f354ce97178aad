"""Set the losses and accuracies that a program prints or plots against the true ones."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from ..findings import Result
from .watching import Pass

NAME = r"(?i)(?:([a-z]*)[ _])?(?:(loss|损失值?)|(?:acc(?:uracy)?(?![a-z])|准确率|正确率|精度))"
FIGURE = re.compile(NAME + r"(?: on [a-z ]+)?[ \t:=：为是(]*(?:tensor\()?(-?\d+\.(\d+))(?![\de])")
# The first edition's own loop divides a mean loss by the number of rows again, and prints this.
FIRST_EDITION = re.compile(r"epoch \d+, loss 0\.0\d{3}, train acc")
BY_CLASS = re.compile(
    r"(?i)\bclass\b|类|label|shirt|trouser|pullover|dress|coat|sandal|sneaker|bag|boot"
)
Series = dict[tuple[str, bool], list[tuple[float, float]]]  # (label, is a loss) -> value, rounding


def printed(text: str) -> Series:
    series: Series = {}
    for line in text.splitlines():
        found = list(FIGURE.finditer(line))
        paired = len(found) == len(re.findall(NAME, line))
        if paired and not BY_CLASS.search(line):
            for match in found[bool(FIRST_EDITION.search(line)) :]:
                label = line[match.start() : match.start(3)].strip(" :=：(")
                value = float(match[3]), 10.0 ** -len(match[4])
                series.setdefault((label, bool(match[2])), []).append(value)
    return series


def plotted() -> Series:
    import matplotlib.pyplot as plt

    series: Series = {}
    for axes in (axes for number in plt.get_fignums() for axes in plt.figure(number).axes):
        legend = axes.get_legend()
        names = [text.get_text() for text in legend.get_texts()] if legend else []
        for name, line in zip(names * (len(names) == len(axes.lines)), axes.lines):
            if match := re.fullmatch(NAME, name):
                series[name, bool(match[2])] = [(y, 0) for y in np.array(line.get_xydata())[:, 1]]
    return series


def judge(series: Series, passes: Sequence[Pass], sizes: set[int], result: Result) -> None:
    """A series is true if one way of averaging gives most of its values.

    `sizes` are row counts that the program spells out, which the few batches served do not fill.
    """
    starts = [i for i, served in enumerate(passes) if served.trained]
    scores = [[served.scores(which) for which in (0, -1)] for served in passes]
    if not all((table[:, 0] / table[:, 2]).max() < 20 for pair in scores for table in pair):
        return  # it has diverged, and a plain softmax has overflowed
    for (label, loss), values in series.items():
        ways = [
            [way for table in pair for way in _ways(table, served, sizes, loss)]
            for pair, served in zip(scores, passes)
        ]
        misses = []
        for way in zip(*ways):
            misses.append(0)
            for k, (value, rounding) in enumerate(values):
                near = way
                if len(values) == len(starts):  # one an epoch, from before or after its training
                    near = way[[-1, *starts][k] + 1 : [*starts, None][k + 1]]
                misses[-1] += not _among(value, rounding, torch.cat(near), loss)
        if min(misses) <= len(values) / 2:
            result.note(f'"{label}" is true')
        else:
            tested = label.lower().startswith(("test", "val")) or not starts
            total, right, rows = scores[-1 if tested else starts[-1]][0].sum(0).tolist()
            result.add(
                "reported-loss" if loss else "reported-accuracy",
                f'"{label}" is reported as {values[-1][0]:.4g}, '
                f"but the true one is {(total if loss else right) / rows:.4g}",
            )


def _among(value: float, rounding: float, truths: Tensor, loss: bool) -> bool:
    if loss:
        return bool(((truths - value).abs() <= 0.03 * truths + rounding).any())
    gaps = [(truths - value / unit).abs() - rounding / unit for unit in (1, 100)]
    return bool((torch.cat(gaps) <= torch.cat([0.03 * truths] * 2)).any())


def _ways(table: Tensor, served: Pass, sizes: set[int], loss: bool) -> Iterator[Tensor]:
    """The figure after each step, for each way of averaging that is right on the whole data."""
    sums, n = table[:, 0 if loss else 1], table[:, 2]
    means, N, k = sums / n, n[0], torch.arange(1, len(n) + 1)
    whole = 10000 if served.held_out else 60000
    counts = torch.tensor([whole, *sizes, *served.sizes, *(rows // N * N for rows in served.sizes)])
    yield means
    yield from [sums, sums.cumsum(0), means.cumsum(0)] * loss  # a total is a true figure too
    for total in sums.cumsum(0), means.cumsum(0) * N:
        yield from (total / count for count in (n.cumsum(0), k * N, (k - 1).clamp(min=1) * N))
        yield total[-1] / counts[counts > 0]
