"""Decide what a function is meant to be, and send it to that diagnosis."""

import contextlib
import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import book, course, update
from .calling import Stop, Subject, parameters
from .findings import COURSE, KINDS, Result

DIAGNOSES: dict[str, Callable[[Any, Result], Subject]] = {
    "softmax_loss": partial(course.diagnose, "softmax_loss"),
    "svm_loss": partial(course.diagnose, "svm_loss"),
    "softmax": book.softmax,
    "cross_entropy": book.cross_entropy,
    "accuracy": book.accuracy,
    "sgd": update.sgd,
}


def diagnose(function: Any, result: Result, kind: str | None = None) -> Result:
    kinds = [kind] if kind else _kinds(function, (result.function or "").lower())
    if not kinds:
        result.add(
            "no-function",
            f"cannot tell what it is meant to be: give --kind, one of {', '.join(KINDS)}",
        )
        return result
    with (
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.simplefilter("ignore")
        attempts = [
            _as_kind(function, kind, Result(result.file, result.function)) for kind in kinds
        ]
    best = min(
        attempts,
        key=lambda attempt: sum("no usual mistake" in f["message"] for f in attempt.findings),
    )
    best.findings += result.findings
    return best


def _as_kind(function: Any, kind: str, result: Result) -> Result:
    try:
        subject = DIAGNOSES[kind](function, result)
    except Stop as stop:
        result.add(stop.code, stop.message)
        return result
    result.conventions.insert(0, subject.library)
    if subject.changed:
        result.add(
            "changed-input",
            f"it changes its argument {subject.changed}: work on a copy, and avoid -= and /= on it",
        )
    return result


def _kinds(function: Any, name: str) -> list[str]:
    """By the name, then by the number of parameters. Of two kinds, the better fit is kept."""
    names = parameters(function)
    if "sgd" in name or (len(names) > 2 and "lr" in names):
        return ["sgd"]
    if "acc" in name:
        return ["accuracy"]
    if "svm" in name or "hinge" in name:
        return ["svm_loss"]
    if name in COURSE or (len(names) > 3 and "softmax" in name):
        return ["softmax_loss"]
    if len(names) > 3 and name != "cross_entropy":
        return ["softmax_loss", "svm_loss"]
    if "entropy" in name or "loss" in name:
        return ["cross_entropy"]
    return {1: ["softmax"], 2: ["cross_entropy"]}.get(1 if "softmax" in name else len(names), [])
