"""The right formulas in NumPy, each followed by the ways in which people get it wrong.

Each function that returns `Formulas` gives a table: the right values, whose cause is None, and then
the values of each mistake. A cause is a code, which findings.py must list, and a message.

They share no code with the tracks, and need no torch. Scores S and one-hot labels Y are (N, C).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .fitting import Cause

Formulas = list[tuple[Cause | None, Any]]

AXIS = "wrong-axis", "normalises over the examples instead of over each example's classes"
WHOLE = "wrong-axis", "normalises over the whole matrix instead of over each row"
TWICE = "softmax-twice", "applies softmax twice"
TRUE_CLASS = "hinge-true-class", "counts the true class among the margins; the sum is over j != y"
NO_LOG = "missing-log", "takes no logarithm of the probability"
NO_EXP = "missing-exp", "divides the scores by their sum, with no exp"
KEEPDIMS = (
    "missing-keepdims",
    "reduces each row without keepdims, so the result is not a column",
)
NO_MARGIN = "hinge-margin", "leaves out the margin of 1"
NO_MAX = "hinge-no-max", "includes the negative margins, which max(0, ...) should cut off"


def log_softmax(S: np.ndarray, axis: int | None = 1) -> np.ndarray:
    return S - np.logaddexp.reduce(S.ravel() if axis is None else S, axis or 0, keepdims=True)


def softmax(S: np.ndarray, axis: int | None = 1) -> np.ndarray:
    return np.exp(log_softmax(S, axis))


def known_softmaxes(S: np.ndarray) -> Formulas:
    """A mistake that is added here is also found inside a loss or a gradient."""

    def across_columns(per_row: np.ndarray) -> np.ndarray:
        """Shape (N,) broadcasts along the classes. That is possible only where N equals C."""
        return np.resize(per_row, S.shape[1])

    P, shifted_by_columns = softmax(S), S - across_columns(S.max(1))
    columns = "wrong-axis", "subtracts each column's maximum instead of each row's"
    return [
        (None, P),
        (columns, softmax(S - S.max(0))),
        (AXIS, softmax(S, 0)),
        (WHOLE, softmax(S, None)),
        (TWICE, softmax(P)),
        (KEEPDIMS, softmax(shifted_by_columns)),
        *(
            (KEEPDIMS, np.exp(Z) / across_columns(np.exp(Z).sum(1)))
            for Z in (S, S - S.max(), S - S.max(1, keepdims=True), shifted_by_columns)
        ),
    ]


def logits(X: np.ndarray, W: np.ndarray, b: np.ndarray) -> Formulas:
    return [
        (None, X @ W.T + b),
        (("missing-bias", "leave out the bias"), X @ W.T),
        (("wrong-sign", "subtract the bias"), X @ W.T - b),
    ]


def known_softmax_functions(S: np.ndarray) -> Formulas:
    """`known_softmaxes`, and the mistakes that are looked for only in a softmax of its own."""
    Z = S - S.max(1, keepdims=True)
    E = np.exp(Z)
    return [
        *known_softmaxes(S),
        (AXIS, E / E.sum(0)),
        (WHOLE, E / E.sum()),
        (NO_EXP, Z / Z.sum(1, keepdims=True)),
        (("not-normalised", "is exp(x), not divided by each row's sum"), np.exp(S)),
        (
            ("not-normalised", "is exp(x - max), not divided by each row's sum"),
            E,
        ),
        (NO_EXP, S / S.sum(1, keepdims=True)),
        (("extra-log", "is the logarithm of softmax"), log_softmax(S)),
        (("wrong-sign", "exponentiates -x instead of x"), softmax(-S)),
    ]


def softmax_losses(S: np.ndarray, Y: np.ndarray) -> Formulas:
    """One loss per example."""
    right = -(Y * log_softmax(S)).sum(1)
    wrong = [(cause, -(Y * np.log(P)).sum(1)) for cause, P in known_softmaxes(S)[1:]]
    every = "all-classes", "sums -log p over every class instead of taking the true class's"
    return [
        (None, right),
        *wrong,
        (NO_LOG, -(Y * softmax(S)).sum(1)),
        (NO_LOG, (Y * softmax(S)).sum(1)),
        (every, -log_softmax(S).sum(1)),
        (
            ("wrong-index", "picks whole columns, as p[:, y] does, instead of p[range(N), y]"),
            -log_softmax(S) @ Y.mean(0),
        ),
        (
            ("partial-shift", "shifts the scores in the sum but not the true class's"),
            right - S.max(1),
        ),
        (
            ("partial-shift", "shifts the true class's score but not those in the sum"),
            right + S.max(1),
        ),
    ]


def softmax_slopes(S: np.ndarray, Y: np.ndarray) -> Formulas:
    """The loss's derivative with respect to the scores."""
    P = softmax(S)
    outer = softmax(P) - Y
    return [
        *((cause, Q - Y) for cause, Q in known_softmaxes(S)),
        (TWICE, P * (outer - (P * outer).sum(1, keepdims=True))),
        (
            (
                "missing-one-hot",
                "lacks the one-hot term: the gradient of the scores is p - y, not p",
            ),
            P,
        ),
        (("wrong-sign", "adds the one-hot term: the gradient of the scores is p - y"), P + Y),
        (
            ("wrong-index", "counts each label once: -= through an index array skips repeats"),
            P - Y * (Y.cumsum(0) == Y.sum(0)),
        ),
        (("missing-classes", "has only the one-hot term of p - y"), -Y),
        (
            ("missing-classes", "reaches only the true class's column; every class gets p * x"),
            (P - 1) * Y,
        ),
        (
            ("missing-one-hot", "leaves out the true class's column, which gets (p - 1) * x"),
            P * (1 - Y),
        ),
        (("missing-classes", "gives the true class -x instead of (p - 1) * x"), P * (1 - Y) - Y),
        (("missing-one-hot", "subtracts 1 from every class instead of from the true one"), P - 1),
    ]


def margins(S: np.ndarray, Y: np.ndarray, margin: float = 1) -> np.ndarray:
    return (S - (S * Y).sum(1, keepdims=True) + margin) * (1 - Y)


def svm_losses(S: np.ndarray, Y: np.ndarray) -> Formulas:
    right = margins(S, Y).clip(0).sum(1)
    return [
        (None, right),
        (TRUE_CLASS, right + 1),
        (NO_MARGIN, margins(S, Y, 0).clip(0).sum(1)),
        (NO_MAX, margins(S, Y).sum(1)),
        (
            ("wrong-sign", "has the margin backwards: it is s_j - s_y + 1"),
            margins(-S, Y).clip(0).sum(1),
        ),
    ]


def svm_slopes(S: np.ndarray, Y: np.ndarray) -> Formulas:
    def slope(active: np.ndarray) -> np.ndarray:
        return active - Y * active.sum(1, keepdims=True)

    active = 1.0 * (margins(S, Y) > 0)
    count = "the true class's column gets -x once for every positive margin"
    return [
        (None, slope(active)),
        (TRUE_CLASS, slope(active) - Y),
        (TRUE_CLASS, slope(active) + Y),
        (NO_MARGIN, slope(1.0 * (margins(S, Y, 0) > 0))),
        (NO_MAX, slope(1 - Y)),
        (("missing-one-hot", f"lacks the true class's term: {count}"), active),
        (("hinge-count", f"subtracts x only once: {count}"), active - Y),
        (
            ("hinge-count", "turns the true class's count into 1, as a boolean mask does"),
            active + Y * active.any(1, keepdims=True),
        ),
        (
            ("hinge-count", f"subtracts x only once: {count}"),
            active - Y * active.any(1, keepdims=True),
        ),
        (("wrong-sign", f"adds the true class's term: {count}"), 2 * active - slope(active)),
        (
            (
                "missing-classes",
                "reaches only the true class's column; each positive margin's class gets x",
            ),
            slope(active) * Y,
        ),
    ]


def counts(S: np.ndarray, y: np.ndarray, reduce: Callable[[np.ndarray], Any]) -> Formulas:
    """The right answers, which `reduce` sums or averages."""
    predicted = S.argmax(1)
    broadcast = "compares every prediction with every label: (N, 1) == (N,) broadcasts"
    return [
        (None, reduce(1.0 * (predicted == y))),
        (("counts-mistakes", "counts the wrong predictions"), reduce(1.0 * (predicted != y))),
        (("wrong-index", broadcast), reduce(1.0 * (predicted[:, None] == y))),
        (("wrong-index", "takes the least likely class"), reduce(1.0 * (S.argmin(1) == y))),
    ]


def means(values: np.ndarray, batches: int) -> Formulas:
    by_batches = "wrong-divisor", "is divided by the number of batches instead of examples"
    return [(None, values.mean()), (by_batches, values.sum() / batches)]


def averaged(table: Formulas) -> Formulas:
    return [(cause, values.mean()) for cause, values in table]


def steps(gradient: np.ndarray, lr: float) -> Formulas:
    return [(None, -lr * gradient), (("missing-lr", "ignores the learning rate"), -gradient)]


def updates(gradient: np.ndarray, lr: float, first_size: int) -> Formulas:
    """The change in two flat parameters, of which the first has `first_size` entries."""
    change, first = -lr * gradient, np.arange(len(gradient)) < first_size
    return [
        *steps(gradient, lr),
        (("no-update", "reaches only the first parameter"), change * first),
        (("no-update", "reaches only the last parameter"), change * ~first),
        (("no-update", "never reaches the parameters: change them in place, with -="), 0 * change),
    ]


def second_gradients(gradient: np.ndarray) -> Formulas:
    """From a second backward pass at the same weights."""
    uncleared = "grad-not-cleared", "is added to the first: call zero_grad() before backward()"
    return [(None, gradient), (uncleared, 2 * gradient)]


def across(probes: list[Formulas]) -> Formulas:
    """From a list of formulas for each probe, to a list of values for each formula."""
    return [(same[0][0], [value for _, value in same]) for same in zip(*probes)]
