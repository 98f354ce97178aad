"""The book's softmax, cross_entropy and accuracy."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..findings import Result, Stop
from . import extremes, formulas
from .calling import Subject, parameters, subjects, to_array
from .fitting import all_close, example
from .formulas import Formulas
from .kind import FunctionKind, Probe, Results, one_hot, score_probes

LOGIT_NAMES = {"logits", "logit", "scores", "o", "z"}
CLIPPED = "tiny probabilities are clipped or padded"


class Softmax(FunctionKind):
    reduces_rows = True

    def inputs(self, probe: Probe) -> Probe:
        return {"X": probe["S"]}

    def call(self, inputs: Probe) -> Results:
        return [to_array(self.subject(**inputs))]

    def formulas(self, probe: Probe) -> list[Formulas]:
        return [formulas.known_softmax_functions(probe["S"])]

    def examine_further(self, result: Result) -> None:
        if result.findings:
            return
        require_autograd(self, result)
        extremes.probe(lambda S, y: self.measure({"S": S}), result)
        inputs, expected, got = self.measure({"S": np.array([[0.0, -60, -1], [-1, 0, -2]])})
        if got[0][0, 1] > 1e-20:  # it is about 1e-26
            result.add("clipped", CLIPPED, example([inputs], expected, got))


class TakesLabels(FunctionKind):
    """A function of predictions and labels, which may be one-hot rows."""

    def __init__(self, subject: Subject, one_hot_labels: bool) -> None:
        super().__init__(subject)
        self.one_hot_labels = one_hot_labels
        if one_hot_labels:
            self.words.append("one-hot labels")

    @classmethod
    def conventions(cls, function: Any) -> Iterator[FunctionKind]:
        return itertools.starmap(cls, itertools.product(subjects(function), (False, True)))

    def arguments(self, y_hat: np.ndarray, y: np.ndarray) -> Probe:
        return {"y_hat": y_hat, "y": one_hot(y, y_hat.shape[1]) if self.one_hot_labels else y}

    def inputs(self, probe: Probe) -> Probe:
        return self.arguments(formulas.softmax(probe["S"]), probe["y"])

    def call(self, inputs: Probe) -> Results:
        return [to_array(self.subject(**inputs)).squeeze()]


class CrossEntropy(TakesLabels):
    parts = {"the loss": "wrong-value"}
    gives_the_mean = False

    @property
    def takes_logits(self) -> bool:
        """Only the parameter's name tells such a loss from one that applies softmax twice."""
        return bool(LOGIT_NAMES & set(parameters(self.subject.function)[:1]))

    def inputs(self, probe: Probe) -> Probe:
        if self.takes_logits:
            return self.arguments(probe["S"], probe["y"])
        return super().inputs(probe)

    def read_results(self, got: list[Results]) -> None:
        self.gives_the_mean = got[0][0].ndim == 0
        self.words.insert(0, "the mean" if self.gives_the_mean else "one loss per example")
        if self.takes_logits:
            self.words.append("logits in")

    def formulas(self, probe: Probe) -> list[Formulas]:
        table = formulas.softmax_losses(probe["S"], one_hot(probe["y"], probe["S"].shape[1]))
        return [formulas.averaged(table) if self.gives_the_mean else table]

    def examine_further(self, result: Result) -> None:
        if result.findings:
            return
        require_autograd(self, result)
        if self.takes_logits:
            extremes.probe(lambda S, y: self._measure_mean(S, y, formulas.log_softmax(S)), result)
            return
        P = np.array([[1e-30, 0.5, 0.5], [0.2, 0.3, 0.5]])
        inputs, expected, got = self._measure_mean(P, np.array([0, 2]), np.log(P))
        if got[0] < 0.999 * expected[0]:
            result.add(
                "clipped", f"{CLIPPED}, which caps the loss", example([inputs], expected, got)
            )
        P[0, 0] = 0
        inputs, expected, got = self._measure_mean(P, np.array([1, 2]), np.log(P))
        if not all_close(got, expected):
            words = "a probability of 0 in another class spoils the loss: 0 * log(0) is NaN"
            result.add("unstable", words, example([inputs], expected, got))

    def _measure_mean(
        self, y_hat: np.ndarray, y: np.ndarray, log_P: np.ndarray
    ) -> extremes.Measured:
        inputs, expected = self.arguments(y_hat.copy(), y), [-log_P[np.arange(len(y)), y].mean()]
        return inputs, expected, extremes.outputs(lambda: [self.call(inputs)[0].mean()], expected)


class Accuracy(TakesLabels):
    UNITS: dict[str, Any] = {
        "a count": np.sum,
        "a fraction": np.mean,
        "a percentage": lambda hits: 100 * hits.mean(),
    }
    unit = "a count"

    def probes(self) -> list[Probe]:
        """Most labels are the likeliest class. The others are the second or the least likely."""
        found = []
        for probe in score_probes():
            rows = np.arange(len(probe["y"]))
            rank = np.select([rows % 4 == 1, rows == 6], [-2, 0], -1)
            found.append(probe | {"y": probe["S"].argsort(1)[rows, rank]})
        return found

    def read_results(self, got: list[Results]) -> None:
        values = [value for [value] in got]
        for unit in self.UNITS:
            self.unit = unit
            if all_close(values, [self.formulas(probe)[0][0][1] for probe in self.probes()]):
                self.words.append(self.unit)
                return
        are_whole = all(value.ndim == 0 and value % 1 == 0 for value in values)
        self.unit = "a count" if are_whole else "a fraction"

    def formulas(self, probe: Probe) -> list[Formulas]:
        return [formulas.counts(probe["S"], probe["y"], self.UNITS[self.unit])]


def require_autograd(way: FunctionKind, result: Result) -> None:
    """The book's loop calls backward() through softmax and cross_entropy."""
    subject = way.subject
    if subject.library == "NumPy" or subject.changed:
        return
    first, *rest = map(subject.convert, way.inputs(way.probes()[0]).values())
    try:
        subject.run(first.requires_grad_() * 1, *rest).sum().backward()
    except (Stop, RuntimeError, AttributeError):
        result.add("no-autograd", "the value is right, but backward() cannot pass through it")
