"""Diagnose the rest of CS231n's assignment: the loss layers, its sgd and LinearClassifier."""

from typing import Any

import numpy as np

from ..findings import Result, Stop
from . import extremes, formulas
from .book import report, scores, sizes
from .calling import Subject, first_that_works, pair, subjects, to_array
from .course import FORMULAS, probes
from .fitting import close, example

LAYOUTS = np.array, np.transpose  # today's, then 2015's, in which W and X are transposed


def layer(kind: str, function: Any, result: Result) -> Subject:
    """(x, y) -> (the mean loss, its gradient by the scores x)."""

    def call(subject: Subject, S: np.ndarray, y: np.ndarray) -> list[Any]:
        loss, dx = pair(subject(x=S, y=y), "loss, dx")
        return [to_array(loss, "the loss").squeeze(), to_array(dx, "dx")]

    def tables(S: np.ndarray, y: np.ndarray) -> list[formulas.Formulas]:
        losses, slopes = (table(S, np.eye(S.shape[1])[y]) for table in FORMULAS[kind])
        return [[(c, v.mean()) for c, v in losses], [(c, v / len(y)) for c, v in slopes]]

    def measure(S: np.ndarray, y: np.ndarray) -> tuple[dict[str, Any], list[Any], list[Any]]:
        expected = [table[0][1] for table in tables(S, y)]
        return {"x": S, "y": y}, expected, extremes.outputs(lambda: call(subject, S, y), expected)

    subject, got = first_that_works(subjects(function), lambda f: [call(f, *s) for s in scores()])
    result.conventions.append("a layer on scores")
    inputs, known = [{"x": S, "y": y} for S, y in scores()], [tables(*s) for s in scores()]
    for part, values, table in zip(("the loss", "the gradient"), zip(*got), zip(*known)):
        report(result, inputs, values, formulas.across(list(table)), sizes(), part)
    if kind == "softmax_loss" and not result.findings:
        extremes.probe(measure, result)
    return subject


def sgd(function: Any, result: Result) -> Subject:
    """(w, dw, config) -> (the next w, config). It may change w in place."""
    w, dw = np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([[2.0, -4, 6], [1, 0, -3]])
    inputs = [{"w": w, "dw": dw, "learning_rate": lr} for lr in (0.5, 0.3)]

    def attempt(subject: Subject) -> list[np.ndarray]:
        configs = ({"learning_rate": given["learning_rate"]} for given in inputs)
        values = [subject.run(subject.convert(w), subject.convert(dw), c) for c in configs]
        updated = [pair(value, "next_w, config")[0] for value in values]
        if updated[0] is None:
            raise Stop("todo", "it is not written yet")
        return [to_array(value) - w for value in updated]

    subject, got = first_that_works(subjects(function), attempt)
    result.conventions.append("CS231n's (w, dw, config)")
    table: formulas.Formulas = [
        (None, [-0.5 * dw, -0.3 * dw]),
        (("missing-lr", "ignores the learning rate"), [-dw, -dw]),
    ]
    report(result, inputs, got, table, [(2, 3, 5), (7, 11, 13)], "the change in w")
    return subject


def train(cls: type, result: Result) -> Subject:
    """Its loss is replaced by one that notes each call, so the loop alone is judged."""
    W, X, y = (probes()[2][name] for name in "WXy")
    lr, reg, steps, size = 0.3, 0.7, 6, 9

    def attempt(facing: Any) -> tuple[list[Any], Any]:
        calls, model = [], cls()

        def loss(X_batch: Any, y_batch: Any, given: float) -> tuple[float, np.ndarray]:
            if X_batch is None:
                raise NotImplementedError
            calls.append((facing(X_batch), np.array(y_batch), given, facing(model.W).copy()))
            return float(len(calls)), facing(np.cos(W * len(calls)))

        model.W, model.loss = facing(W).copy(), loss
        options = dict(learning_rate=lr, reg=reg, num_iters=steps, batch_size=size)
        subject = Subject(lambda: model.train(facing(X).copy(), y.copy(), **options), "NumPy")
        history = subject.run(file=cls.train)  # type: ignore[attr-defined]
        if any(batch.shape[1:] != X.shape[1:] for batch, *_ in calls):
            raise Stop("wrong-shape", f"a batch has shape {calls[0][0].shape}", 0)
        return [*calls, (X, y, reg, facing(model.W))], history

    _, (calls, history) = first_that_works(LAYOUTS, attempt)
    batches, labels, regs, weights = zip(*calls)
    rows = [(batch[:, None] == X).all(2).argmax(1) for batch in batches[:-1]]
    if list(history or ()) != list(range(1, steps + 1)) or set(regs) != {reg}:
        result.add("wrong-value", "it must call loss with reg once a step, and return each loss")
    elif any(len(batch) != size for batch in rows):
        result.add("wrong-batch", f"a batch has {len(rows[0])} rows, but batch_size is {size}")
    elif not all(np.array_equal(y[batch], own) for batch, own in zip(rows, labels)):
        result.add("wrong-batch", "X_batch and y_batch are not the same rows")
    elif len(np.unique(rows)) <= size:
        result.add("one-batch", "every step draws from the same few rows")
    elif not (changes := np.diff(weights, axis=0)).any():
        result.add("no-update", "W does not change")
    else:
        grads = [np.cos(W * k) for k in range(1, steps + 1)]
        table: formulas.Formulas = [
            (None, [-lr * grad for grad in grads]),
            (("missing-lr", "ignores the learning rate"), [-grad for grad in grads]),
        ]
        inputs = [{"learning_rate": lr, "grad": grad} for grad in grads]
        report(result, inputs, list(changes), table, [(size, *W.shape)] * steps, "the change in W")
    return Subject(cls, "NumPy")


def predict(cls: type, result: Result) -> Subject:
    W, X = probes()[1]["W"], probes()[1]["X"]

    def attempt(facing: Any) -> np.ndarray:
        model = cls()
        model.W = facing(W).copy()
        got = to_array(Subject(model.predict, "NumPy").run(facing(X).copy()))
        if got.shape != (len(X),):
            raise Stop("wrong-shape", f"it gives shape {got.shape} for {len(X)} examples")
        return got

    _, got = first_that_works(LAYOUTS, attempt)
    if not got.any():
        raise Stop("todo", "it is not written yet: every prediction is 0")
    if not close(got, expected := (X @ W).argmax(1)):
        shown = example([{"scores": X @ W}], [expected], [got])
        result.add("wrong-index", "it does not give each row's highest-scoring class", shown)
    return Subject(cls, "NumPy")
