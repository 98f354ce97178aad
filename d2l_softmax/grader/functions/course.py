"""Diagnose CS231n's (W, X, y, reg) functions: the data term at reg = 0, then the penalty."""

import functools
import itertools
from typing import Any

import numpy as np

from ..findings import Result, Stop
from . import extremes, formulas, penalty
from .calling import Subject, first_that_works, pair, subjects, to_array
from .fitting import all_close, close, example, explain

Probe = dict[str, Any]  # W (D, C), X (N, D), y and reg
FORMULAS = {
    "softmax_loss": (formulas.softmax_losses, formulas.softmax_slopes),
    "svm_loss": (formulas.svm_losses, formulas.svm_slopes),
}


@functools.cache
def probes() -> list[Probe]:
    """Ordinary inputs with every class present and no margin near its kink."""
    tiny = (
        [[0.5, -1.0, 0.2], [-0.3, 0.4, 1.0]],
        [[1, 2], [-1, 0.5], [2, -1], [0.5, 1.5]],
        [2, 1, 0, 0],
    )
    found = [dict(zip("WXy", map(np.array, tiny)), reg=0.0)]
    random = np.random.RandomState(0)
    for N, D, C, spread in (7, 11, 5, 1.0), (23, 6, 10, 1.5), (13, 17, 4, 0.01):
        W, X = random.randn(D, C) * spread / D**0.5, random.randn(N, D)
        y = random.permutation(np.arange(N) % C)
        found.append({"W": W.round(4), "X": X.round(2), "y": y, "reg": 0.0})
    return found


def all_formulas(kind: str, probe: Probe) -> tuple[formulas.Formulas, formulas.Formulas]:
    """The data term's loss and gradient, right and wrong."""
    W, X, y = probe["W"], probe["X"], probe["y"]
    losses, slopes = (table(X @ W, np.eye(W.shape[1])[y]) for table in FORMULAS[kind])
    last = "last-example", "comes from the last example alone: the loop assigns where it should add"
    N = len(y)
    return (
        [*((cause, values.mean()) for cause, values in losses), (last, losses[0][1][-1] / N)],
        [
            *((cause, X.T @ dS / N) for cause, dS in slopes),
            (last, X[-1:].T @ slopes[0][1][-1:] / N),
        ],
    )


class Course:
    """The function under test, in one library and one layout."""

    def __init__(self, subject: Subject, transposed: bool) -> None:
        self.subject, self.transposed = subject, transposed

    def facing(self, value: Any) -> Any:
        """A matrix turned the way that the function takes and gives it."""
        return value.T.copy() if self.transposed and np.ndim(value) == 2 else value

    def inputs(self, probe: Probe) -> Probe:
        return {name: self.facing(value) for name, value in probe.items()}

    def example(self, probes: list[Probe], expected: Any, got: Any) -> dict[str, Any]:
        return example(
            list(map(self.inputs, probes)),
            *(list(map(self.facing, values)) for values in (expected, got)),
        )

    def __call__(self, probe: Probe) -> list[Any]:
        inputs = self.inputs(probe)
        value = pair(self.subject(**inputs), "loss, dW")
        loss, dW = to_array(value[0], "the loss"), to_array(value[1], "dW")
        if loss.size != 1:
            raise Stop(
                "wrong-shape",
                f"the loss has shape {loss.shape}, but must be one number, returned before dW",
            )
        if dW.shape != inputs["W"].shape:
            raise Stop("wrong-shape", f"dW has shape {dW.shape}, but W has {inputs['W'].shape}")
        return [loss.reshape(()), self.facing(dW)]


def diagnose(kind: str, function: Any, result: Result) -> Subject:
    layouts = itertools.starmap(Course, itertools.product(subjects(function), (False, True)))
    course, plain = first_that_works(layouts, lambda course: list(map(course, probes())))
    if course.transposed:
        result.conventions.append("the 2015 layout, W (C, D) and X (D, N)")
    penalised = [probe | {"reg": reg} for probe, reg in zip(probes(), (1.0, 0.7, 2.5, 900.0))]
    full = list(map(course, penalised))
    tables = [
        formulas.across(list(table))
        for table in zip(*(all_formulas(kind, probe) for probe in probes()))
    ]
    losses, grads = zip(*plain)

    # The course's templates return zeros, or a finished loss beside a gradient of zeros.
    if not any(dW.any() for _, dW in plain + full):
        if not any(loss for loss, _ in plain + full):
            raise Stop("todo", "it is not written yet: the loss and the gradient are both zero")
        if all_close(losses, tables[0][0][1]):
            raise Stop("todo", "the gradient is not written yet: it is all zeros")

    sizes = [(len(probe["y"]), *probe["W"].shape) for probe in probes()]
    for part, got, table in zip(("loss", "gradient"), (losses, grads), tables):
        causes = explain(got, table, sizes)
        if causes is None:
            words = "does not match, and no usual mistake fits the numbers"
            causes = [
                (
                    f"wrong-{part}",
                    words if any(map(np.any, got)) else "is zero apart from the penalty",
                )
            ]
        for code, words in causes:
            result.add(code, f"the {part} {words}", course.example(probes(), table[0][1], got))
    data_term_is_right = not result.findings

    extra = [[a - b for a, b in zip(*both)] for both in zip(full, plain)]
    if all(np.isfinite(value).all() for both in plain for value in both):
        penalty.diagnose(penalised, extra, result, course.example)
    if data_term_is_right:
        _probe_edges(course, kind, result)
    return course.subject


def _probe_edges(course: Course, kind: str, result: Result) -> None:
    def measure(probe: Probe) -> tuple[Probe, list[Any], list[Any]]:
        expected = [table[0][1] for table in all_formulas(kind, probe)]
        got = extremes.outputs(lambda: course(probe), expected)
        return (
            course.inputs(probe),
            list(map(course.facing, expected)),
            list(map(course.facing, got)),
        )

    def with_scores(S: np.ndarray, y: np.ndarray) -> tuple[Probe, list[Any], list[Any]]:
        X = np.eye(len(S), len(S) + 1)  # so that X @ W is S
        return measure({"W": X.T @ S, "X": X, "y": y, "reg": 0.0})

    tiny = probes()[0]
    cases = {
        "a batch that lacks a class": tiny | {"y": np.array([1, 1, 0, 0])},
        "a batch of one example": tiny | {"X": tiny["X"][:1], "y": tiny["y"][:1]},
        "as many examples as classes": tiny | {"X": tiny["X"][:3], "y": tiny["y"][:3]},
        "equal scores": tiny | {"W": 0 * tiny["W"]},
    }
    for name, probe in cases.items():
        inputs, expected, got = measure(probe)
        if not all(map(close, got, expected)):
            result.add(
                "edge-case",
                f"it is wrong, or raises, for {name}",
                example([inputs] * 2, expected, got),
            )
    if kind == "softmax_loss":
        extremes.probe(with_scores, result)
