"""What the grader knows of a kind of function, and the one driver that examines any of them."""

import contextlib
import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from ..findings import Result, Stop
from . import extremes, formulas
from .calling import Subject, first_that_works, subjects
from .fitting import Cause, example, explain
from .formulas import Formulas

Probe = dict[str, Any]
Results = list[np.ndarray]  # one for each part


@functools.cache
def linear_probes() -> list[Probe]:
    """W (D, C), X (N, D) and y, with every class present and no margin near its kink."""
    W = np.array([[0.5, -1.0, 0.2], [-0.3, 0.4, 1.0]])
    X = np.array([[1, 2], [-1, 0.5], [2, -1], [0.5, 1.5]])
    found: list[Probe] = [{"W": W, "X": X, "y": np.array([2, 1, 0, 0])}]
    random = np.random.RandomState(0)
    for N, D, C, spread in (7, 11, 5, 1.0), (23, 6, 10, 1.5), (13, 17, 4, 0.01):
        W, X = random.randn(D, C) * spread / D**0.5, random.randn(N, D)
        y = random.permutation(np.arange(N) % C)
        found.append({"W": W.round(4), "X": X.round(2), "y": y})
    return found


def score_probes() -> list[Probe]:
    """Scores S (N, C) and y."""
    return [{"S": (p["X"] @ p["W"]).round(4), "y": p["y"]} for p in linear_probes()[:3]]


def first_rows(probe: Probe, count: int) -> Probe:
    return probe | {name: probe[name][:count] for name in ("S", "X", "y") if name in probe}


def one_hot(y: np.ndarray, classes: int) -> np.ndarray:
    return np.eye(classes)[y]


class FunctionKind(ABC):
    """A subclass is a job that a function may have, such as softmax.

    An instance, called a `way`, is one learner's function with one way of calling it.
    """

    # What it returns: each part's name, and the code for a wrong value with no known cause.
    parts: ClassVar[dict[str, str]] = {"the result": "wrong-value"}
    reduces_rows: ClassVar[bool] = False  # so that it may lack a keepdims

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.words: list[str] = []  # for the convention

    @classmethod
    def conventions(cls, function: Any) -> Iterator["FunctionKind"]:
        """The ways in which it may be meant to be called, the likeliest first."""
        return map(cls, subjects(function))

    def probes(self) -> list[Probe]:
        return score_probes()

    def inputs(self, probe: Probe) -> Probe:
        """The arguments by name, as this convention has them."""
        return probe

    @abstractmethod
    def call(self, inputs: Probe) -> Results: ...

    @abstractmethod
    def formulas(self, probe: Probe) -> list[Formulas]:
        """For each part: the right value, and then each known mistake's."""

    def sizes(self, probe: Probe) -> tuple[int, ...]:
        """N, D and C, by which a result may have been wrongly divided."""
        N, C = probe["S"].shape
        return N, C, C

    def read_results(self, got: list[Results]) -> None:  # noqa: B027
        """Settle what only the results can show, such as a mean. May stop, as for a template."""

    def examine_further(self, result: Result) -> None:  # noqa: B027
        """Whatever the probes leave open. `result` has their findings."""

    def measure(self, probe: Probe) -> extremes.Measured:
        """The inputs, the right results and the function's. Where it raises, those are NaN."""
        inputs, expected = self.inputs(probe), [table[0][1] for table in self.formulas(probe)]
        return inputs, expected, extremes.outputs(lambda: self.call(inputs), expected)


def examine(kind: type[FunctionKind], function: Any, result: Result) -> FunctionKind | None:
    """Add the findings, and give the convention under which the function runs."""

    def run(way: FunctionKind) -> list[Results]:
        return [way.call(way.inputs(probe)) for probe in way.probes()]

    try:
        way, got = first_that_works(kind.conventions(function), run)
        way.read_results(got)
        result.conventions += [way.subject.library, *way.words]
        _report(way, way.probes(), got, result)
        way.examine_further(result)
    except Stop as stop:
        if stop.code == "exception" and kind.reduces_rows and _lacks_keepdims(kind, function):
            result.add("missing-keepdims", f"{stop.message}: it {formulas.KEEPDIMS[1]}")
        else:
            result.add(stop.code, stop.message)
        return None
    if way.subject.changed:
        advice = "work on a copy, and avoid -= and /= on it"
        result.add("changed-input", f"it changes its argument {way.subject.changed}: {advice}")
    return way


def _report(way: FunctionKind, probes: list[Probe], got: list[Results], result: Result) -> None:
    inputs, sizes = list(map(way.inputs, probes)), list(map(way.sizes, probes))
    tables = [formulas.across(list(table)) for table in zip(*map(way.formulas, probes))]
    for (part, code), values, table in zip(way.parts.items(), zip(*got), tables):
        expected = table[0][1]
        causes = explain(values, table, sizes)
        if causes is None:
            causes = [_unexplained(code, values, expected)]
        for code, words in causes:
            result.add(code, f"{part} {words}", example(inputs, expected, values) | {"of": part})


def _unexplained(code: str, got: Sequence[np.ndarray], expected: Sequence[Any]) -> Cause:
    if np.shape(got[0]) != np.shape(expected[0]):
        return "wrong-shape", f"has shape {np.shape(got[0])} instead of {np.shape(expected[0])}"
    if not any(map(np.any, got)):
        return code, "is zero"
    return code, "does not match, and no usual mistake fits the numbers"


def _lacks_keepdims(kind: type[FunctionKind], function: Any) -> bool:
    """Without it a function raises, unless there are as many examples as classes."""
    for way in kind.conventions(function):
        probe, found = way.probes()[0], Result("", None)
        square = first_rows(probe, way.sizes(probe)[2])
        with contextlib.suppress(Stop):
            _report(way, [square], [way.call(way.inputs(square))], found)
        if "missing-keepdims" in found.codes:
            return True
    return False
