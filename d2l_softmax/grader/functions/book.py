"""Diagnose the book's softmax, cross_entropy and accuracy."""

import itertools
from typing import Any

import numpy as np

from ..findings import Result, Stop
from . import extremes, formulas
from .calling import Subject, first_that_works, parameters, subjects, to_array
from .course import probes
from .fitting import all_close, example, explain

LOGIT_NAMES = {"logits", "logit", "scores", "o", "z"}


def scores() -> list[tuple[np.ndarray, np.ndarray]]:
    return [((probe["X"] @ probe["W"]).round(4), probe["y"]) for probe in probes()[:3]]


def report(
    result: Result,
    inputs: list[dict[str, Any]],
    got: Any,
    table: formulas.Formulas,
    sizes: Any,
    subject: str = "the result",
) -> bool:
    """Add what explains `got`, and say whether it is right. The table's first row is."""
    expected = table[0][1]
    causes = explain(got, table, sizes)
    if causes is None and np.shape(got[0]) != np.shape(expected[0]):
        causes = [
            ("wrong-shape", f"has shape {np.shape(got[0])} instead of {np.shape(expected[0])}")
        ]
    elif causes is None:
        causes = [("wrong-value", "does not match, and no usual mistake fits the numbers")]
    for code, words in causes:
        result.add(code, f"{subject} {words}", example(inputs, expected, got) | {"of": subject})
    return not causes


def needs_autograd(subject: Subject, inputs: dict[str, Any], result: Result) -> None:
    """The book's loop calls backward() through softmax and cross_entropy."""
    if subject.library != "NumPy" and not subject.changed:
        first, *rest = map(subject.convert, inputs.values())
        try:
            subject.run(first.requires_grad_() * 1, *rest).sum().backward()
        except (Stop, RuntimeError, AttributeError):
            result.add("no-autograd", "the value is right, but backward() cannot pass through it")


def sizes() -> list[tuple[int, ...]]:
    return [(len(S), S.shape[1], S.shape[1]) for S, _ in scores()]


def softmax(function: Any, result: Result) -> Subject:
    inputs = [{"X": S} for S, _ in scores()]
    subject, got = first_that_works(
        subjects(function), lambda f: [to_array(f(**given)) for given in inputs]
    )

    def measure(S: np.ndarray, _: Any = None) -> tuple[dict[str, Any], list[Any], list[Any]]:
        expected = [formulas.softmax(S)]
        return {"X": S}, expected, extremes.outputs(lambda: [to_array(subject(X=S))], expected)

    if report(
        result,
        inputs,
        got,
        formulas.across([formulas.softmax_function(S) for S, _ in scores()]),
        sizes(),
    ):
        needs_autograd(subject, inputs[0], result)
        extremes.probe(measure, result)
        given, expected, got = measure(np.array([[0.0, -60, -1], [-1, 0, -2]]))
        if got[0][0, 1] > 1e-20:
            result.add(
                "clipped",
                "tiny probabilities are clipped or padded",
                example([given], expected, got),
            )
    return subject


def cross_entropy(function: Any, result: Result) -> Subject:
    # On probabilities, a loss for logits is the mistake of a second softmax. Only its name tells.
    logits = bool(LOGIT_NAMES & set(parameters(function)[:1]))

    def inputs(y_hat: np.ndarray, y: np.ndarray, one_hot: bool) -> dict[str, Any]:
        return {"y_hat": y_hat, "y": np.eye(y_hat.shape[1])[y] if one_hot else y}

    def call(subject: Subject, given: dict[str, Any]) -> np.ndarray:
        return to_array(subject(**given)).squeeze()

    def attempt(choice: tuple[Subject, bool]) -> Result:
        subject, one_hot = choice
        given = [inputs(S if logits else formulas.softmax(S), y, one_hot) for S, y in scores()]
        got = [call(subject, probe) for probe in given]
        table = formulas.across(
            [formulas.softmax_losses(S, np.eye(S.shape[1])[y]) for S, y in scores()]
        )
        if mean := got[0].ndim == 0:
            table = [(cause, [value.mean() for value in values]) for cause, values in table]
        found = Result("", None, [], ["the mean" if mean else "one loss an example"])
        found.conventions += ["logits in"] * logits + ["one-hot labels"] * one_hot
        report(found, given, got, table, sizes(), "the loss")
        return found

    choices = itertools.product(subjects(function), (False, True))
    (subject, one_hot), found = first_that_works(choices, attempt)
    result.findings += found.findings
    result.conventions += found.conventions
    if found.findings:
        return subject

    def measure(y_hat: np.ndarray, y: np.ndarray) -> tuple[dict[str, Any], list[Any], list[Any]]:
        given, rows = inputs(y_hat, y, one_hot), np.arange(len(y))
        expected = [-(formulas.log_softmax(y_hat) if logits else np.log(y_hat))[rows, y].mean()]
        return given, expected, extremes.outputs(lambda: [call(subject, given).mean()], expected)

    S, y = scores()[0]
    needs_autograd(subject, inputs(formulas.softmax(S), y, one_hot), result)
    if logits:
        extremes.probe(measure, result)
        return subject
    given, expected, got = measure(np.array([[1e-30, 0.5, 0.5], [0.2, 0.3, 0.5]]), np.array([0, 2]))
    if got[0] < 0.999 * expected[0]:
        result.add(
            "clipped",
            "tiny probabilities are clipped or padded, which caps the loss",
            example([given], expected, got),
        )
    given, expected, got = measure(np.array([[0, 0.5, 0.5], [0.2, 0.3, 0.5]]), np.array([1, 2]))
    if not all_close(got, expected):
        result.add(
            "unstable",
            "a probability of 0 in another class spoils the loss: 0 * log(0) is NaN",
            example([given], expected, got),
        )
    return subject


def accuracy(function: Any, result: Result) -> Subject:
    # Most labels are the likeliest class; the others are the second or the least likely.
    pairs = []
    for S, y in scores():
        rows = np.arange(len(y))
        rank = np.select([rows % 4 == 1, rows == 6], [-2, 0], -1)
        pairs.append((formulas.softmax(S), S.argsort(1)[rows, rank]))

    def attempt(choice: tuple[Subject, bool]) -> Any:
        given = [{"y_hat": P, "y": np.eye(P.shape[1])[y] if choice[1] else y} for P, y in pairs]
        return given, [to_array(choice[0](**probe)).squeeze() for probe in given]

    (subject, one_hot), (inputs, got) = first_that_works(
        itertools.product(subjects(function), (False, True)), attempt
    )
    result.conventions += ["one-hot labels"] * one_hot
    counts = [1.0 * (P.argmax(1) == y).sum() for P, y in pairs]
    for name, unit in {"a count": None, "a fraction": 1, "a percentage": 100}.items():
        if all_close(
            got, [unit * count / len(y) if unit else count for count, (_, y) in zip(counts, pairs)]
        ):
            result.conventions.append(name)
            return subject
    whole = all(value.ndim == 0 and value % 1 == 0 for value in got)
    reduce: Any = np.sum if whole else np.mean
    table = formulas.across([formulas.counts(P, y, reduce) for P, y in pairs])
    report(result, inputs, got, table, sizes())
    return subject
