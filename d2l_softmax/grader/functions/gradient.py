"""A handwritten gradient(W, b, X, y) -> (loss, dW, db), with W shaped (D, C)."""

import numpy as np

from ..findings import Result, Stop
from . import extremes, formulas
from .calling import to_array
from .formulas import Formulas
from .kind import FunctionKind, Probe, Results, linear_probes, one_hot

ALL_SUMMED = "wrong-axis", "sums over the classes too, which gives 0: sum over the examples alone"
NO_BIAS = "missing-bias", "comes from logits that leave out the bias"


class Gradient(FunctionKind):
    parts = {"the loss": "wrong-loss", "dW": "wrong-gradient", "db": "wrong-gradient"}
    reduces_rows = True

    def probes(self) -> list[Probe]:
        return [
            {
                "W": p["W"],
                "b": np.cos(np.arange(p["W"].shape[1])).round(2),
                "X": p["X"],
                "y": p["y"],
            }
            for p in linear_probes()
        ]

    def sizes(self, probe: Probe) -> tuple[int, ...]:
        return len(probe["y"]), *probe["W"].shape

    def call(self, inputs: Probe) -> Results:
        returned = self.subject(**inputs)
        if not isinstance(returned, tuple | list) or len(returned) != len(self.parts):
            raise Stop("wrong-shape", "it must return the three values (loss, dW, db)")
        loss, dW, db = map(to_array, returned, self.parts)
        if loss.size != 1:
            raise Stop("wrong-shape", f"the loss has shape {loss.shape}, but must be one number")
        if dW.shape != inputs["W"].shape:
            raise Stop("wrong-shape", f"dW has shape {dW.shape}, but W has {inputs['W'].shape}")
        if db.size not in (1, len(inputs["b"])):
            raise Stop("wrong-shape", f"db has shape {db.shape}, but b has {inputs['b'].shape}")
        return [loss.reshape(()), dW, np.resize(db, len(inputs["b"]))]  # as `b -= db` broadcasts

    def formulas(self, probe: Probe) -> list[Formulas]:
        W, b, X, y = probe.values()
        S, Y, N = X @ W + b, one_hot(y, len(b)), len(y)
        losses, slopes = formulas.softmax_losses(S, Y), formulas.softmax_slopes(S, Y)
        losses.append((NO_BIAS, formulas.softmax_losses(S - b, Y)[0][1]))
        slopes.append((NO_BIAS, formulas.softmax(S - b) - Y))
        db = [(cause, dS.sum(0) / N) for cause, dS in slopes]
        return [
            formulas.averaged(losses),
            [(cause, X.T @ dS / N) for cause, dS in slopes],
            [*db, (ALL_SUMMED, 0 * b)],
        ]

    def examine_further(self, result: Result) -> None:
        def with_scores(S: np.ndarray, y: np.ndarray) -> extremes.Measured:
            X = np.eye(len(S), len(S) + 1)  # so that X @ W is S
            return self.measure({"W": X.T @ S, "b": np.zeros(S.shape[1]), "X": X, "y": y})

        if not result.findings:
            extremes.probe(with_scores, result)
