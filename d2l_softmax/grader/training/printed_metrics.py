"""Set the losses and accuracies that a program prints or plots against the true ones."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ..findings import Result
from .passes import Pass

NAME = r"(?i)(?:([a-z]*)[ _])?(?:(loss|cost|损失值?)|(?:acc(?:uracy)?(?![a-z])|准确率|正确率|精度))"
QUALIFIER = r"(?: (?:on|of|for|after|at) [^:=,\n]{1,50}(?=[:=])| on [a-z ]+)?"  # on the test set
BEFORE_THE_NUMBER = (
    r"[ \t:=：为是(]*(?:tensor\(|\d+ ?/ ?\d+ *\()?"  # as in "Accuracy: 250/300 (83%)"
)
FIGURE = re.compile(NAME + QUALIFIER + BEFORE_THE_NUMBER + r"(-?\d+(?:\.(\d+)|(?= ?%)))(?![\de])")
HELD_OUT = re.compile(r"(?i)(?<![a-z])(test|val)|测试|验证")
TRAINING = re.compile(r"(?i)train|训练")
# The first edition's own loop divides a mean loss by the number of rows again, and prints this.
FIRST_EDITION = re.compile(r"epoch \d+, loss 0\.0\d{3}, train acc")
BY_CLASS = re.compile(
    r"(?i)\bclass\b|类|label|shirt|trouser|pullover|dress|coat|sandal|sneaker|bag|boot|of +\d\b"
)
DERIVED = re.compile(r"(?i)log|diff|change|gap|ratio|norm|grad|std")  # from a loss, but no loss
TOLERANCE = 0.03  # relative: a figure may be taken a step before or after ours
DIVERGED = 20  # a mean loss past which a plain softmax may have overflowed


@dataclass
class Series:
    """The values that a program reports under one name."""

    name: str
    is_loss: bool
    is_held_out: bool  # by its name
    place: str = ""
    values: list[float] = field(default_factory=list)
    roundings: list[float] = field(default_factory=list)
    is_the_books: bool = False  # printed as the first edition's own loop prints it

    @property
    def code(self) -> str:
        if self.is_the_books:
            return "misprint-of-the-book"
        return "reported-loss" if self.is_loss else "reported-accuracy"

    def fault(self, words: str) -> str:
        return f'{self.place}: "{self.name}" {words}' if self.place else f'"{self.name}" {words}'


def printed(lines: Sequence[tuple[str, str]]) -> list[Series]:
    """From each printed line, with the place in the program that printed it."""
    found: dict[tuple[str, bool], Series] = {}
    for line, place in lines:
        figures = list(FIGURE.finditer(line))
        if len(figures) != len(re.findall(NAME, line)) or BY_CLASS.search(line):
            continue  # as in "loss, accuracy: 0.5, 0.8", where names and numbers do not pair up
        ends = [0, *(figure.end() for figure in figures)]
        for figure, start in zip(figures, ends):
            lead = line[start : figure.start(3)]
            is_held_out = bool(HELD_OUT.search(lead)) and not TRAINING.search(lead)
            name = re.sub(
                f"{BEFORE_THE_NUMBER}$", "", line[figure.start() : figure.start(3)]
            ).strip()
            key = re.sub(r"\d+", "", name), is_held_out
            series = found.setdefault(key, Series(name, bool(figure[2]), is_held_out, place))
            series.is_the_books = start == 0 and bool(FIRST_EDITION.search(line))
            series.values.append(float(figure[3]))
            series.roundings.append(10.0 ** -len(figure[4] or ""))
    return list(found.values())


def plotted() -> list[Series]:
    """From the open figures, by each line's legend, or by the axis of a line that is alone."""
    import matplotlib.pyplot as plt

    found = {}
    for axes in (axes for number in plt.get_fignums() for axes in plt.figure(number).axes):
        legend = axes.get_legend()
        names = [text.get_text() for text in legend.get_texts()] if legend else []
        names = names or [" ".join(axes.get_ylabel().split())]
        if len(names) != len(axes.lines):
            continue
        for name, line in zip(names, axes.lines):
            values, matches = np.array(line.get_xydata())[:, 1].tolist(), re.findall(NAME, name)
            if values and len(matches) == 1 and not DERIVED.search(name):
                is_loss, is_held_out = bool(matches[0][1]), bool(HELD_OUT.search(name))
                found[name] = Series(name, is_loss, is_held_out, "", values, [0] * len(values))
    return list(found.values())


class Metrics:
    """Judges a program's figures, statement by statement."""

    def __init__(self, result: Result, source: str) -> None:
        self.result = result
        # Row counts that the program spells out, which the few batches served do not fill.
        self.stated_sizes = {int(size) for size in re.findall(r"\b\d\d?_?000\b", source)}
        self.training_rows: set[Hashable] = set()
        self.on_training_rows: list[Series] = []  # named as held out, and true only of those
        self.has_a_held_out_figure = False

    def judge(self, series: Series, passes: Sequence[Pass]) -> None:
        """A series is true if one way of averaging gives most of its values."""
        tables = [served.scores(which) for served in passes for which in (0, -1)]
        if not all((table[:, 0] / table[:, 2]).max() < DIVERGED for table in tables):
            return
        if _is_stuck(series, passes):
            words = f"is {series.values[0]:.4g} every time: is it an old variable?"
            self.result.add(series.code, series.fault(words))
            return
        unseen = [served for served in passes if not self._is_on_training_rows(served)]
        if series.is_held_out and unseen and self._is_true(series, passes, among=unseen):
            self.has_a_held_out_figure = True
        elif not self._is_true(series, passes, among=passes):
            if all(served.origin.served for served in passes) or _is_out_of_range(series, tables):
                self.result.add(series.code, series.fault(_correction(series, passes)))
            return
        elif series.is_held_out:
            self.on_training_rows.append(series)
            return
        self.result.note(f'"{series.name}" is true')

    def conclude(self) -> None:
        """A function that prints "test accuracy" may be called on each split in turn."""
        if not self.has_a_held_out_figure and "wrong-batch" not in self.result.codes:
            for series in self.on_training_rows:
                self.result.add(series.code, series.fault("is taken on training rows"))

    def _is_on_training_rows(self, served: Pass) -> bool:
        rows = served.origin.rows
        return served.trained or 2 * len(rows & self.training_rows) > len(rows)

    def _is_true(self, series: Series, passes: Sequence[Pass], among: Sequence[Pass]) -> bool:
        starts = [k for k, served in enumerate(passes) if served.trained]
        one_an_epoch = len(series.values) == len(starts) and passes[0].origin.served
        ways = [list(self._ways(served, series.is_loss)) for served in passes]
        for way in zip(*ways):
            truths = [each if p in among else each[:0] for each, p in zip(way, passes)]
            misses = 0
            for k, (value, rounding) in enumerate(zip(series.values, series.roundings)):
                near = truths
                if one_an_epoch:  # from before or after that epoch's training
                    after_the_last = starts[k - 1] + 1 if k else 0
                    near = truths[after_the_last : starts[k + 1] if k + 1 < len(starts) else None]
                misses += not _is_among(value, rounding, torch.cat(near), series.is_loss)
            if misses <= len(series.values) / 2:
                return True
        return False

    def _ways(self, served: Pass, is_loss: bool) -> Iterator[Tensor]:
        """The figure after each step, for each way of averaging that is right on the whole data."""
        for table in served.scores(0), served.scores(-1):
            sums, rows = table[:, 0 if is_loss else 1], table[:, 2]
            means, N, steps = sums / rows, rows[0], torch.arange(1, len(rows) + 1)
            yield means
            if is_loss:  # a total is a true figure too
                yield from (sums, sums.cumsum(0), means.cumsum(0))
            sizes = served.origin.sizes
            whole = 10_000 if served.origin.held_out else 60_000
            counts = torch.tensor([whole, *self.stated_sizes, *sizes, *(n // N * N for n in sizes)])
            for total in sums.cumsum(0), means.cumsum(0) * N:
                for count in rows.cumsum(0), steps * N, (steps - 1).clamp(min=1) * N:
                    yield total / count
                yield total[-1] / counts[counts > 0]


def _is_stuck(series: Series, passes: Sequence[Pass]) -> bool:
    """A loss with many digits cannot stay the same while the true one moves."""
    trained = [served.scores(0).sum(0) for served in passes if served.moved]
    if not series.is_loss or len(series.values) < 3 or len(set(series.values)) > 1 or not trained:
        return False
    means = [float(loss / rows) for loss, _, rows in trained]
    return max(means) - min(means) > max(0.01, 100 * series.roundings[0]) and series.values[0] > 0.1


def _is_among(value: float, rounding: float, truths: Tensor, is_loss: bool) -> bool:
    units = [1] if is_loss else [1, 100]  # an accuracy may be a percentage
    gaps = [(truths - value / unit).abs() - rounding / unit for unit in units]
    return any(bool((gap <= TOLERANCE * truths).any()) for gap in gaps)


def _is_out_of_range(series: Series, tables: list[Tensor]) -> bool:
    """Where we did not serve the batches, a figure may average over any run of them."""
    table = torch.cat(tables)
    means = table[:, 0 if series.is_loss else 1] / table[:, 2]
    low, high = (1 - TOLERANCE) * float(means.min()), (1 + TOLERANCE) * float(means.max())
    if series.is_loss:
        return max(series.values) + max(series.roundings) < low
    value, rounding = series.values[-1], series.roundings[-1]
    return not any(
        low - rounding / unit <= value / unit <= high + rounding / unit for unit in (1, 100)
    )


def _correction(series: Series, passes: Sequence[Pass]) -> str:
    trained = [served for served in passes if served.trained]
    meant = passes[-1] if series.is_held_out or not trained else trained[-1]
    loss, right, rows = meant.scores(0).sum(0).tolist()
    true = (loss if series.is_loss else right) / rows
    return f"is reported as {series.values[-1]:.4g}, but the true one is {true:.4g}"
