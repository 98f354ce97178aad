"""Probe a function that is right on ordinary scores with scores of a thousand."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..findings import Result, Stop
from .fitting import close, example

Measured = tuple[dict[str, Any], list[Any], list[Any]]  # inputs, right results, and the function's
Measure = Callable[[np.ndarray, np.ndarray], Measured]  # at some scores (N, C) and labels

ORDINARY = np.array([[1.0, 2, 0], [0, 1, 3], [2, 0, 1], [1, 0, 0]])
LABELS = np.array([0, 1, 2, 0])


class Raised(np.ndarray):
    """NaN in place of a result. math.exp and math.log raise where NumPy gives inf or NaN."""

    message: str


def outputs(call: Callable[[], list[Any]], expected: list[Any]) -> list[Any]:
    try:
        return call()
    except Stop as stop:
        values = [np.full(np.shape(value), np.nan).view(Raised) for value in expected]
        values[0].message = stop.message
        return values


def probe(measure: Measure, result: Result) -> None:
    def wrong(scores: np.ndarray) -> tuple[dict[str, Any], list[Any], list[bool]] | None:
        inputs, expected, got = measure(scores, LABELS)
        right = [close(a, b, 1e-3) for a, b in zip(got, expected)]
        if all(right):
            return None
        i = right.index(False)
        return example([inputs], [expected[i]], [got[i]]), got, right

    high, low = wrong(ORDINARY + 1000), wrong(ORDINARY - 1000)
    if high and low and not all(np.isfinite(value).all() for value in high[1]):
        result.add(
            "no-max-shift",
            "exp overflows on large scores: subtract each row's maximum first",
            high[0],
        )
    elif found := high or low:
        result.add("unstable", "it is wrong when all scores are far from zero", found[0])
    elif found := wrong(ORDINARY + np.array([[1000], [0], [-1000], [0]])):
        message = "low rows underflow: subtract each row's own maximum, not the matrix's"
        result.add("global-max", message, found[0])

    # Each row peaks at 0, so a missing shift does no harm. One class is out of reach.
    distant = ORDINARY - ORDINARY.max(1, keepdims=True)
    distant[0, 0] = -1000
    if found := wrong(distant):
        shown, (value, *_), right = found
        if np.ndim(value) == 0 and not right[0] and 0 < value < shown["expected"]:
            result.add(
                "clipped",
                "tiny probabilities are clipped or padded, which caps the loss: use log-sum-exp",
                shown,
            )
        elif np.ndim(value) == 0 and not np.isfinite(value) and all(right[1:]):
            result.add(
                "log-after-softmax",
                "log after softmax meets probabilities of 0: use log(sum(exp(s))) - s_y",
                shown,
            )
        else:
            result.add("unstable", "it is wrong when one score lies far below the others", shown)
