"""CS231n's losses: (W, X, y, reg) -> (loss, dW), and the layers (x, y) -> (loss, dx)."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np

from ..findings import Result, Stop
from . import extremes, formulas, penalty
from .calling import Subject, pair, subjects, to_array
from .fitting import all_close, close, example
from .formulas import Formulas
from .kind import FunctionKind, Probe, Results, first_rows, linear_probes, one_hot

Table = Callable[[np.ndarray, np.ndarray], Formulas]  # of scores and one-hot labels
SOFTMAX = formulas.softmax_losses, formulas.softmax_slopes
SVM = formulas.svm_losses, formulas.svm_slopes
REGS = 1.0, 0.7, 2.5, 900.0  # for each probe
LAST = "last-example", "comes from the last example alone: the loop assigns where it should add"


class LinearLoss(FunctionKind):
    """The data term is judged at reg = 0, and then what a penalty adds to it."""

    parts = {"the loss": "wrong-loss", "the gradient": "wrong-gradient"}
    tables: ClassVar[tuple[Table, Table]]

    def __init__(self, subject: Subject, transposed: bool) -> None:
        super().__init__(subject)
        self.transposed = transposed
        if transposed:
            self.words.append("the 2015 layout, W (C, D) and X (D, N)")

    @classmethod
    def conventions(cls, function: Any) -> Iterator[FunctionKind]:
        return itertools.starmap(cls, itertools.product(subjects(function), (False, True)))

    def turned(self, value: Any) -> Any:
        """A matrix from today's layout to the function's, or back."""
        return value.T.copy() if self.transposed and np.ndim(value) == 2 else value

    def probes(self) -> list[Probe]:
        return [probe | {"reg": 0.0} for probe in linear_probes()]

    def inputs(self, probe: Probe) -> Probe:
        return {name: self.turned(value) for name, value in probe.items()}

    def sizes(self, probe: Probe) -> tuple[int, ...]:
        return len(probe["y"]), *probe["W"].shape

    def call(self, inputs: Probe) -> Results:
        loss, dW = pair(self.subject(**inputs), "loss, dW")
        loss, dW = to_array(loss, "the loss"), to_array(dW, "dW")
        if loss.size != 1:
            words = f"the loss has shape {loss.shape}, but must be one number, returned before dW"
            raise Stop("wrong-shape", words)
        if dW.shape != inputs["W"].shape:
            raise Stop("wrong-shape", f"dW has shape {dW.shape}, but W has {inputs['W'].shape}")
        return [loss.reshape(()), dW]

    def formulas(self, probe: Probe) -> list[Formulas]:
        W, X, y = probe["W"], probe["X"], probe["y"]
        losses, slopes = (table(X @ W, one_hot(y, W.shape[1])) for table in self.tables)
        N, right_losses, right_slopes = len(y), losses[0][1], slopes[0][1]
        gradients = [(cause, X.T @ dS / N) for cause, dS in slopes]
        gradients.append((LAST, X[-1:].T @ right_slopes[-1:] / N))
        return [
            [*formulas.averaged(losses), (LAST, right_losses[-1] / N)],
            [(cause, self.turned(dW)) for cause, dW in gradients],
        ]

    def read_results(self, got: list[Results]) -> None:
        """The course's templates return zeros, or a finished loss beside a gradient of zeros."""
        self.plain = got
        self.penalised = [probe | {"reg": reg} for probe, reg in zip(self.probes(), REGS)]
        self.full = [self.call(self.inputs(probe)) for probe in self.penalised]
        if any(dW.any() for _, dW in self.plain + self.full):
            return
        if not any(loss for loss, _ in self.plain + self.full):
            raise Stop("todo", "it is not written yet: the loss and the gradient are both zero")
        right = [self.formulas(probe)[0][0][1] for probe in self.probes()]
        if all_close([loss for loss, _ in got], right):
            raise Stop("todo", "the gradient is not written yet: it is all zeros")

    def examine_further(self, result: Result) -> None:
        data_term_is_right = not result.findings
        if all(np.isfinite(value).all() for results in self.plain for value in results):
            added = [
                [self.turned(full - plain) for full, plain in zip(*both)]
                for both in zip(self.full, self.plain)
            ]
            penalty.diagnose(self.penalised, added, result, self._example)
        if data_term_is_right:
            self.examine_edges(result)

    def _example(self, probes: list[Probe], expected: Any, got: Any) -> dict[str, Any]:
        turned = (list(map(self.turned, values)) for values in (expected, got))
        return example(list(map(self.inputs, probes)), *turned)

    def examine_edges(self, result: Result) -> None:
        tiny = self.probes()[0]
        cases = {
            "a batch that lacks a class": tiny | {"y": np.array([1, 1, 0, 0])},
            "a batch of one example": first_rows(tiny, 1),
            "as many examples as classes": first_rows(tiny, 3),
            "equal scores": tiny | {"W": 0 * tiny["W"]},
        }
        for name, probe in cases.items():
            inputs, expected, got = self.measure(probe)
            if not all(map(close, got, expected)):
                shown = example([inputs] * 2, expected, got)
                result.add("edge-case", f"it is wrong, or raises, for {name}", shown)


class SvmLoss(LinearLoss):
    tables = SVM


class SoftmaxLoss(LinearLoss):
    tables = SOFTMAX
    reduces_rows = True

    def examine_edges(self, result: Result) -> None:
        def with_scores(S: np.ndarray, y: np.ndarray) -> extremes.Measured:
            X = np.eye(len(S), len(S) + 1)  # so that X @ W is S
            return self.measure({"W": X.T @ S, "X": X, "y": y, "reg": 0.0})

        super().examine_edges(result)
        extremes.probe(with_scores, result)


class Layer(FunctionKind):
    parts = {"the loss": "wrong-value", "the gradient": "wrong-value"}
    tables: ClassVar[tuple[Table, Table]]

    def inputs(self, probe: Probe) -> Probe:
        return {"x": probe["S"], "y": probe["y"]}

    def call(self, inputs: Probe) -> Results:
        loss, dx = pair(self.subject(**inputs), "loss, dx")
        return [to_array(loss, "the loss").squeeze(), to_array(dx, "dx")]

    def read_results(self, got: list[Results]) -> None:
        self.words.append("a layer on scores")

    def formulas(self, probe: Probe) -> list[Formulas]:
        S, y = probe["S"], probe["y"]
        losses, slopes = (table(S, one_hot(y, S.shape[1])) for table in self.tables)
        return [formulas.averaged(losses), [(cause, dS / len(y)) for cause, dS in slopes]]


class SvmLayer(Layer):
    tables = SVM


class SoftmaxLayer(Layer):
    tables = SOFTMAX
    reduces_rows = True

    def examine_further(self, result: Result) -> None:
        if not result.findings:
            extremes.probe(lambda S, y: self.measure({"S": S, "y": y}), result)
