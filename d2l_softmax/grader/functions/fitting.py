"""Explain wrong numbers as a known formula times a known factor, on every probe at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Arrays = Sequence[Any]
Cause = tuple[str, str]  # a code, and words that complete "the loss ..." or "the gradient ..."
Variant = tuple[Cause | None, Arrays]  # None marks the right formula

TOLERANCE = 1e-4  # relative: above float32's rounding, and far below any slip in a formula


def close(got: Any, expected: Any, tolerance: float = TOLERANCE) -> bool:
    got, expected = np.asarray(got), np.asarray(expected)
    limit = tolerance * max(np.abs(expected).max(), 0.01)
    return got.shape == expected.shape and bool(
        np.isfinite(limit) and np.abs(got - expected).max() <= limit
    )


def all_close(got: Arrays, expected: Arrays) -> bool:
    return all(map(close, got, expected))


def factor(got: Arrays, expected: Arrays) -> float | None:
    """The one number k for which got = k * expected on every probe, if there is one."""
    if any(np.shape(a) != np.shape(b) for a, b in zip(got, expected)):
        return None
    k = sum(np.sum(a * b) for a, b in zip(got, expected)) / np.float64(
        sum(np.sum(b * b) for b in expected)
    )
    for rounded in (round(k, 1), float(f"{k:.4g}"), k):
        if all_close(got, [rounded * b for b in expected]):
            return float(rounded) + 0.0
    return None


# How a result can scale with the number of examples N and the other sizes.
SCALINGS: list[tuple[Cause | None, Callable[..., float]]] = [
    (None, lambda N, D, C: 1),
    (
        ("missing-mean", "is a sum over the examples: the division by N is missing"),
        lambda N, D, C: N,
    ),
    (("double-mean", "is divided by N once too often"), lambda N, D, C: 1 / N),
    (("wrong-divisor", "is divided by the number of classes instead of N"), lambda N, D, C: N / C),
    (("wrong-divisor", "is divided by the number of features instead of N"), lambda N, D, C: N / D),
    (("wrong-divisor", "is divided by N - 1 instead of N"), lambda N, D, C: N / (N - 1)),
    (("wrong-divisor", "is divided by the number of classes as well as N"), lambda N, D, C: 1 / C),
]


def explain(
    got: Arrays, variants: list[Variant], sizes: Sequence[tuple[int, ...]]
) -> list[Cause] | None:
    """The fewest causes that reproduce `got`: none if it is right, None if nothing fits."""
    for cause, values in variants:
        if all_close(got, values):
            return [cause] if cause else []
    fits = []
    for cause, values in variants:
        for scaling, scale in SCALINGS:
            k = factor(got, [scale(*size) * value for size, value in zip(sizes, values)])
            if not k or (abs(k) != 1 and cause):
                continue
            causes = [found for found in (cause, scaling) if found]
            if k < 0:
                causes.append(("wrong-sign", "has the wrong sign"))
            if abs(k) != 1:
                base = {
                    1.44: ", as with log2 in place of ln",
                    0.43: ", as with log10 in place of ln",
                }
                causes.append(
                    (
                        "wrong-factor",
                        f"is {abs(k):g} times what it should be{base.get(round(abs(k), 2), '')}",
                    )
                )
            fits.append(causes)
    return min(fits, key=len, default=None)


def example(inputs: Sequence[dict[str, Any]], expected: Arrays, got: Arrays) -> dict[str, Any]:
    """The first probe that shows the difference. The smallest probe comes first."""
    i = next((i for i in range(len(got)) if not close(got[i], expected[i])), 0)

    def plain(value: Any) -> Any:
        value = np.asarray(value)
        if value.ndim:
            return list(map(plain, value))
        return float(f"{value:.6g}") + 0.0 if value.dtype.kind == "f" else value.item()

    return {
        "input": {name: plain(value) for name, value in inputs[i].items()},
        "expected": plain(expected[i]),
        "got": getattr(got[i], "message", None) or plain(got[i]),
    }
