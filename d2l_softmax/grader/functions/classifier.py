"""CS231n's LinearClassifier.train and LinearClassifier.predict."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..findings import Stop
from . import formulas
from .calling import Subject, to_array
from .formulas import Formulas
from .kind import FunctionKind, Probe, Results, linear_probes

STEPS, BATCH_SIZE, REG = 6, 9, 0.7


class Method(FunctionKind):
    """Its subject is the class. In 2015's layout, W and X are transposed."""

    def __init__(self, subject: Subject, transposed: bool) -> None:
        super().__init__(subject)
        self.transposed = transposed

    @classmethod
    def conventions(cls, function: Any) -> Iterator[FunctionKind]:
        return (cls(Subject(function, "NumPy"), transposed) for transposed in (False, True))

    def turned(self, matrix: Any) -> np.ndarray:
        return np.array(np.transpose(matrix) if self.transposed else matrix)

    def model(self, W: np.ndarray) -> Any:
        model = self.subject.function()
        model.W = self.turned(W)
        return model

    def sizes(self, probe: Probe) -> tuple[int, ...]:
        return BATCH_SIZE, *probe["W"].shape


class Predict(Method):
    parts = {"the prediction": "wrong-index"}

    def probes(self) -> list[Probe]:
        return [{name: linear_probes()[1][name] for name in ("W", "X")}]

    def call(self, inputs: Probe) -> Results:
        predict = Subject(self.model(inputs["W"]).predict, "NumPy")
        got = to_array(predict.run(self.turned(inputs["X"])))
        if got.shape != (len(inputs["X"]),):
            raise Stop("wrong-shape", f"it gives shape {got.shape} for {len(inputs['X'])} examples")
        if not got.any():
            raise Stop("todo", "it is not written yet: every prediction is 0")
        return [got]

    def formulas(self, probe: Probe) -> list[Formulas]:
        S = probe["X"] @ probe["W"]
        least = "wrong-index", "is each row's lowest-scoring class"
        return [[(None, S.argmax(1)), (least, S.argmin(1))]]


class LossCall(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    reg: float
    W: np.ndarray


class Train(Method):
    """Its loss is replaced by one that notes each call, so the loop alone is judged."""

    parts = {"the change in W": "wrong-value"}

    def probes(self) -> list[Probe]:
        return [linear_probes()[2] | {"learning_rate": 0.3}]

    def inputs(self, probe: Probe) -> Probe:
        return {"learning_rate": probe["learning_rate"]}

    def gradient(self, step: int) -> np.ndarray:
        return np.cos(self.probes()[0]["W"] * step)

    def call(self, inputs: Probe) -> Results:
        """The change at each step."""
        [probe] = self.probes()
        model, calls = self.model(probe["W"]), list[LossCall]()

        def loss(X: Any, y: Any, reg: float) -> tuple[float, np.ndarray]:
            if X is None:
                raise NotImplementedError
            calls.append(LossCall(self.turned(X), np.array(y), reg, self.turned(model.W)))
            return float(len(calls)), self.turned(self.gradient(len(calls)))

        def train() -> object:
            options = dict(reg=REG, num_iters=STEPS, batch_size=BATCH_SIZE)
            return model.train(self.turned(probe["X"]), probe["y"].copy(), **inputs, **options)

        model.loss = loss
        self.history, self.calls = Subject(train, "NumPy").run(file=type(model).train), calls
        if any(call.X.shape[1:] != probe["X"].shape[1:] for call in calls):
            raise Stop("wrong-shape", f"a batch has shape {calls[0].X.shape}", progress=0)
        return [np.diff([*(call.W for call in calls), self.turned(model.W)], axis=0)]

    def read_results(self, got: list[Results]) -> None:
        [probe], calls = self.probes(), self.calls
        rows = [(call.X[:, None] == probe["X"]).all(2).argmax(1) for call in calls]
        returns_each_loss = list(self.history or ()) == list(range(1, STEPS + 1))
        if not returns_each_loss or {call.reg for call in calls} != {REG}:
            raise Stop(
                "wrong-value", "it must call loss with reg once a step, and return each loss"
            )
        if any(len(batch) != BATCH_SIZE for batch in rows):
            words = f"a batch has {len(rows[0])} rows, but batch_size is {BATCH_SIZE}"
            raise Stop("wrong-batch", words)
        if not all(np.array_equal(probe["y"][batch], call.y) for batch, call in zip(rows, calls)):
            raise Stop("wrong-batch", "X_batch and y_batch are not the same rows")
        if len(np.unique(rows)) <= BATCH_SIZE:
            raise Stop("one-batch", "every step draws from the same few rows")
        if not got[0][0].any():
            raise Stop("no-update", "W does not change")

    def formulas(self, probe: Probe) -> list[Formulas]:
        gradients = np.array([self.gradient(step) for step in range(1, STEPS + 1)])
        return [formulas.steps(gradients, probe["learning_rate"])]
