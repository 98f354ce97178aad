"""Decide what a function is meant to be, and send it to that diagnosis."""

import contextlib
import functools
import io
import re
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..findings import COURSE, KINDS, UNEXPLAINED, Result, Stop
from . import assignment, book, course, update
from .calling import Subject, parameters

Diagnosis = Callable[[Any, Result], Subject]
DIAGNOSES: dict[str, Diagnosis] = {
    "softmax_loss": partial(course.diagnose, "softmax_loss"),
    "svm_loss": partial(course.diagnose, "svm_loss"),
    "softmax": book.softmax,
    "cross_entropy": book.cross_entropy,
    "accuracy": book.accuracy,
    "sgd": update.sgd,
    "LinearClassifier.train": assignment.train,
    "LinearClassifier.predict": assignment.predict,
}
NAMES = {
    "sgd": "sgd",
    "accuracy": "acc(uracy)?(?![a-z])",
    "svm_loss": "svm|hinge",
    "cross_entropy": "entropy|loss",
    "softmax": "^(?!.*log).*softmax",
}
LABELS = {"y", "label", "labels", "target", "targets", "y_true", "t"}


def diagnose(function: Any, result: Result, kind: str | None = None) -> Result:
    kinds = [kind] if kind else _kinds(function, result.function or "")
    if not kinds:
        choices = ", ".join(KINDS)
        return result.add("no-function", f"cannot tell what it is: give --kind, one of {choices}")
    with (
        contextlib.redirect_stdout(io.StringIO()),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.simplefilter("ignore")
        attempts = [_as_kind(function, kind, result) for kind in kinds]
        best = min(attempts, key=lambda attempt: len(UNEXPLAINED & set(attempt.codes)))
        if best.verdict == "fail" and best.kind in ("cross_entropy", "accuracy"):
            swapped = functools.wraps(function)(lambda y_hat, y: function(y, y_hat))
            other, names = _as_kind(swapped, best.kind, result), parameters(function)
            if other.verdict != "fail" or [name in LABELS for name in names[:2]] == [True, False]:
                other.conventions.append("the label first")
                best = other
    return best


def _as_kind(function: Any, kind: str, blank: Result) -> Result:
    result, diagnosis = Result(blank.file, blank.function, kind=kind), DIAGNOSES[kind]
    names = parameters(function)
    if kind in course.FORMULAS and len(names) == 2:
        diagnosis = partial(assignment.layer, kind)
    elif kind == "sgd" and names[2:] == ["config"]:
        diagnosis = assignment.sgd
    try:
        subject = diagnosis(function, result)
    except Stop as stop:
        return result.add(stop.code, stop.message)
    result.conventions.insert(0, subject.library)
    if subject.changed:
        advice = "work on a copy, and avoid -= and /= on it"
        result.add("changed-input", f"it changes its argument {subject.changed}: {advice}")
    return result


def named_kind(name: str) -> str | None:
    own = name.rpartition(".")[2].lower()
    return next((kind for kind, pattern in NAMES.items() if re.search(pattern, own)), None)


def _kinds(function: Any, name: str) -> list[str]:
    """By the name, then by the number of parameters. Of two kinds, the better fit is kept."""
    names, kind = parameters(function), named_kind(name)
    if name in DIAGNOSES:
        return [name]
    if len(names) > 2 and "lr" in names:
        return ["sgd"]
    if kind in ("sgd", "accuracy", "svm_loss"):
        return [kind]
    if name in COURSE or (len(names) > 3 and "softmax" in name.lower()):
        return ["softmax_loss"]
    if len(names) > 3 and "entropy" not in name:
        return ["softmax_loss", "svm_loss"]
    return [kind] if kind else {1: ["softmax"], 2: ["cross_entropy"]}.get(len(names), [])
