"""Diagnose the penalty: what `reg` adds to the loss, and what it adds to the gradient."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..findings import Result
from .fitting import Cause, factor

WORDS = {0.5: "half of", 2: "twice", 0.25: "a quarter of", -1: "the negative of"}


def diagnose(
    probes: list[dict[str, Any]],
    extra: list[list[Any]],
    result: Result,
    example: Callable[..., Any],
) -> None:
    losses, grads = zip(*extra)
    weights = [probe["W"] for probe in probes]
    if not any(dW[-1].any() for dW in grads) and any(dW.any() for dW in grads):
        spared = [np.vstack([W[:-1], 0 * W[-1:]]) for W in weights]
        if factor(losses, [probe["reg"] * (W**2).sum() for probe, W in zip(probes, spared)]):
            result.conventions.append("no penalty on the bias row")
            weights = spared
    units = {
        "loss": [probe["reg"] * (W**2).sum() for probe, W in zip(probes, weights)],
        "gradient": [probe["reg"] * W for probe, W in zip(probes, weights)],
    }
    got = {"loss": losses, "gradient": grads}
    a, g = (factor(got[part], units[part]) for part in units)
    # Take the convention from the loss, or else from the gradient.
    is_halved = a == 0.5 or (a != 1 and g == 1)
    k = 0.5 if is_halved else 1
    formula = "0.5 * reg * sum(W^2)" if is_halved else "reg * sum(W^2)"
    derivative = f"the derivative of {formula} is {'reg * W' if is_halved else '2 * reg * W'}"
    if (a, g) == (k, 2 * k):
        result.conventions.append(f"penalty {formula}")

    for part, fitted, right, rule in (
        ("loss", a, k, f"it should be {formula}"),
        ("gradient", g, 2 * k, derivative),
    ):
        if fitted == right:
            continue
        code, words = _cause(part, fitted and fitted / right, got[part], units[part], probes)
        if fitted and part == "gradient" and a == k:
            words = (
                f"the gradient of the penalty is {_times(fitted / right)} what your loss implies"
            )
        shown = example(probes, [right * unit for unit in units[part]], got[part])
        result.add(code, f"{words}: {rule}", shown | {"of": f"what reg adds to the {part}"})


def _cause(part: str, ratio: float | None, got: Any, units: Any, probes: list[Any]) -> Cause:
    """`ratio` is the penalty over the right one, if that is the same on every probe."""
    subject, sizes = f"the penalty in the {part}", [len(probe["y"]) for probe in probes]
    if ratio == 0:
        return f"penalty-missing-{part}", f"the penalty is missing from the {part}"
    if ratio:
        return "penalty-factor", f"{subject} is {_times(ratio)} what it should be"
    if factor([value * N for value, N in zip(got, sizes)], units):
        return "penalty-divided-by-n", f"{subject} is divided by N, as only the data term should be"
    if factor([value / N for value, N in zip(got, sizes)], units):
        return "penalty-times-n", f"{subject} is added once for every example"
    return "wrong-penalty", f"{subject} {_other_form(got, probes)}"


def _times(ratio: float) -> str:
    return WORDS.get(ratio, f"{ratio:g} times")


def _other_form(got: Any, probes: list[dict[str, Any]]) -> str:
    forms: dict[str, Callable[[Any], Any]] = {
        "sum(W)": np.sum,
        "sum(|W|)": lambda W: np.abs(W).sum(),
        "the norm of W, unsquared": np.linalg.norm,
        "sum(W)^2": lambda W: W.sum() ** 2,
        "mean(W^2)": lambda W: (W**2).mean(),
        "sum(W^2), one number for every weight": lambda W: (W**2).sum(),
        "W^2": np.square,
        "a constant": lambda W: 1.0,
    }
    for name, form in forms.items():
        values = [probe["reg"] * form(probe["W"]) + 0 * value for probe, value in zip(probes, got)]
        if factor(got, values):
            return f"goes with {name}"
    return "does not match"
