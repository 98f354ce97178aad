"""The book's sgd, and CS231n's."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..findings import Result, Stop
from . import formulas
from .calling import Subject, is_empty, pair, parameters, subjects, to_array
from .formulas import Formulas
from .kind import FunctionKind, Probe, Results

START = [np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([0.5, -1])]
GRADS = [np.array([[2.0, -4, 6], [1, 0, -3]]), np.array([8.0, 3])]


class WithGrad(np.ndarray):
    """An array with a `.grad`, as the book's parameters have."""

    grad: np.ndarray


class Sgd(FunctionKind):
    """sgd(params, lr, batch_size), perhaps with `grads` second or with no batch size."""

    parts = {"the change in the parameters": "wrong-value"}

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        names = parameters(subject.function)
        self.takes_grads = len(names) > 1 and names[1].startswith("grad")
        self.divides = len(names) != (3 if self.takes_grads else 2)
        self.cleared: list[bool] = []  # for each gradient of each call
        if self.takes_grads:
            self.words.append("gradients as an argument")
        if not self.divides:
            self.words.append("no batch size: the gradient is a mean")

    @classmethod
    def conventions(cls, function: Any) -> Iterator[FunctionKind]:
        """`.grad` is torch's, so torch goes first unless the gradients are passed in."""
        if is_empty(function):
            raise Stop("todo", "it is not written yet")
        ways = list(map(cls, subjects(function)))
        return iter(sorted(ways, key=lambda w: not w.takes_grads and w.subject.library == "NumPy"))

    def probes(self) -> list[Probe]:
        return [
            {"params": flat(START), "grads": flat(GRADS), "lr": lr, "batch_size": N}
            for lr, N in ((0.5, 4), (0.3, 7))
        ]

    def sizes(self, probe: Probe) -> tuple[int, ...]:
        return (probe["batch_size"],) * 3

    def call(self, inputs: Probe) -> Results:
        params: list[Any] = []
        for value, grad in zip(START, GRADS):
            param: Any = self.subject.convert(value)
            param = (
                param.view(WithGrad) if self.subject.library == "NumPy" else param.requires_grad_()
            )
            param.grad = self.subject.convert(grad)
            params.append(param)
        arguments = [params, inputs["lr"]]
        if self.takes_grads:
            arguments.insert(1, [param.grad for param in params])
        if self.divides:
            arguments.append(inputs["batch_size"])
        returned = self.subject.run(*arguments)
        self.cleared += [param.grad is None or not to_array(param.grad).any() for param in params]
        updated = returned if self.takes_grads and isinstance(returned, list | tuple) else params
        return [flat(updated) - flat(START)]

    def formulas(self, probe: Probe) -> list[Formulas]:
        gradient = probe["grads"] / probe["batch_size"] if self.divides else probe["grads"]
        return [formulas.updates(gradient, probe["lr"], START[0].size)]

    def examine_further(self, result: Result) -> None:
        if any(self.cleared) and not all(self.cleared):
            words = "only some gradients are cleared: do it inside the loop"
            result.add("grad-partly-cleared", words)
        elif not (any(self.cleared) or self.takes_grads or self.subject.library == "NumPy"):
            words = (
                "the gradients are not cleared: unless your loop does it, backward() adds to them"
            )
            result.add("grad-not-cleared", words)


class CourseSgd(FunctionKind):
    """(w, dw, config) -> (the next w, config). It may change w in place."""

    parts = {"the change in w": "wrong-value"}

    def probes(self) -> list[Probe]:
        return [{"w": START[0], "dw": GRADS[0], "learning_rate": lr} for lr in (0.5, 0.3)]

    def sizes(self, probe: Probe) -> tuple[int, ...]:
        return (2, 3, 5) if probe["learning_rate"] == 0.5 else (7, 11, 13)  # none should matter

    def call(self, inputs: Probe) -> Results:
        w, dw = (self.subject.convert(inputs[name]) for name in ("w", "dw"))
        returned = self.subject.run(w, dw, {"learning_rate": inputs["learning_rate"]})
        next_w, _ = pair(returned, "next_w, config")
        if next_w is None:
            raise Stop("todo", "it is not written yet")
        return [to_array(next_w) - inputs["w"]]

    def read_results(self, got: list[Results]) -> None:
        self.words.append("CS231n's (w, dw, config)")

    def formulas(self, probe: Probe) -> list[Formulas]:
        return [formulas.steps(probe["dw"], probe["learning_rate"])]


def flat(arrays: Any) -> np.ndarray:
    return np.concatenate([to_array(array).ravel() for array in arrays])
