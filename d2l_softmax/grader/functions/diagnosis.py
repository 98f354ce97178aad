"""Decide what a function is meant to be, and send it to that diagnosis."""

import contextlib
import functools
import io
import re
import warnings
from typing import Any

import numpy as np

from ..findings import COURSE, KINDS, UNEXPLAINED, Result
from . import book, classifier, course, update
from .calling import parameters
from .kind import FunctionKind, examine

BY_NAME: dict[str, type[FunctionKind]] = {
    "softmax_loss": course.SoftmaxLoss,
    "svm_loss": course.SvmLoss,
    "softmax": book.Softmax,
    "cross_entropy": book.CrossEntropy,
    "accuracy": book.Accuracy,
    "sgd": update.Sgd,
    "LinearClassifier.train": classifier.Train,
    "LinearClassifier.predict": classifier.Predict,
}
LAYERS: dict[str, type[FunctionKind]] = {
    "softmax_loss": course.SoftmaxLayer,
    "svm_loss": course.SvmLayer,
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
            best = _with_the_label_first(function, best) or best
    return best


def _as_kind(function: Any, name: str, blank: Result) -> Result:
    result, kind, names = (
        Result(blank.file, blank.function, kind=name),
        BY_NAME[name],
        parameters(function),
    )
    if name in LAYERS and len(names) == 2:
        kind = LAYERS[name]
    elif name == "sgd" and names[2:] == ["config"]:
        kind = update.CourseSgd
    examine(kind, function, result)
    return result


def _with_the_label_first(function: Any, failed: Result) -> Result | None:
    """If that makes it right, or its parameters' names say so."""
    swapped = functools.wraps(function)(lambda y_hat, y: function(y, y_hat))
    result = _as_kind(swapped, failed.kind or "", failed)
    is_a_label = [name in LABELS for name in parameters(function)[:2]]
    if result.verdict == "fail" and is_a_label != [True, False]:
        return None
    result.conventions.append("the label first")
    return result


def named_kind(name: str) -> str | None:
    own = name.rpartition(".")[2].lower()
    return next((kind for kind, pattern in NAMES.items() if re.search(pattern, own)), None)


def _kinds(function: Any, name: str) -> list[str]:
    """By the name, then by the number of parameters. Of two kinds, the better fit is kept."""
    names, kind = parameters(function), named_kind(name)
    if name in BY_NAME:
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
