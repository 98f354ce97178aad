"""Judge the errors that a program raised: whose they are, and whether training needed the line."""

import difflib
import re
import types
from collections.abc import Sequence
from dataclasses import dataclass

from ..findings import Result

HOW_TO_GET_A_VERDICT = (
    "for a verdict, write the step as gradient(W, b, X, y) -> (loss, dW, db) and call "
    "d2l_softmax.compare(gradient=gradient), or judge one function with FILE:FUNCTION"
)
NOT_TORCH = f"training is followed only in PyTorch; {HOW_TO_GET_A_VERDICT}"
UNFOLLOWED = (
    "its training could not be followed: that takes batches of class labels, and a matrix "
    f"product as the last layer; {HOW_TO_GET_A_VERDICT}"
)
# What a machine with the learner's packages, data and GPU would not have raised.
ELSEWHERE = re.compile(r"(?i)cuda|\bStubModule\b|\b[156]0000\b")
SLICED = re.compile(r"\[:?\d\d_?000\b|= *[45]\d_?000\b")  # at a row that the sample lacks
STARTS_TRAINING = re.compile(r"(train|fit)\w*\(|\.backward\(")
MOST_WARNINGS, MOST_FINDINGS = 3, 8


@dataclass
class Error:
    statement: int
    text: str  # of the statement
    code: str
    message: str
    excused: bool = False  # it comes of this machine, or of the few batches served
    in_loop: bool = False  # it was raised within a function that trains
    assertion: bool = False
    missing: str | None = None  # a NameError's name


@dataclass
class Progress:
    """How far the training of one statement got."""

    passes: int = 0
    started: bool = False
    epochs: int = 0  # that were finished
    judged: bool = False


def comes_of_this_machine(error: Exception, source: str) -> bool:
    """Of the small data, the CPU or today's libraries."""
    if isinstance(error, ZeroDivisionError | IndexError | ValueError) and SLICED.search(source):
        return True
    if isinstance(error, AttributeError) and isinstance(error.obj, types.ModuleType):
        # A module's missing name is from another version, unless it is a near miss of one there.
        if not difflib.get_close_matches(error.name or "", dir(error.obj), 1, 0.8):
            return True
    return bool(ELSEWHERE.search(str(error)))


def meant_to_train(error: Error, progress: Progress) -> bool:
    return error.in_loop or progress.started or bool(STARTS_TRAINING.search(error.text))


def judge(
    errors: Sequence[Error], progress: Sequence[Progress], script: bool, result: Result
) -> None:
    """An error fails the file if it keeps training from starting, or from finishing."""
    judged = [number for number, statement in enumerate(progress) if statement.judged]
    start = judged[0] if judged else len(progress)
    for error in errors:
        own, cause = progress[error.statement], first_cause(error, errors)
        if error.assertion and own.judged:  # on an accuracy that a few batches cannot reach
            continue
        stops_training = (
            own.epochs < 2 and meant_to_train(error, own) and (own.passes or not judged)
        )
        if stops_training and not (cause.excused and own.epochs):
            result.add("not-judged" if cause.excused else cause.code, cause.message)
        elif script and error.statement < start and not cause.excused:
            result.add(cause.code, cause.message)
        elif judged:
            result.add("skipped-line", f"{cause.message}; training did not need it")
    worst = [finding for finding in result.findings if finding["code"] != "skipped-line"]
    result.findings = worst[:MOST_FINDINGS] or result.findings[:MOST_WARNINGS]


def first_cause(error: Error, errors: Sequence[Error]) -> Error:
    """A name may be missing because the statement that binds it failed."""
    if not error.missing:
        return error
    name = rf"\b{error.missing}\b"
    binds = re.compile(
        rf"(?m)\b(def|class|import|as|for) +{name}|^[\w, ()]*{name}[\w, ()]*(=[^=]| in )"
    )
    for earlier in errors:
        if earlier.statement < error.statement and binds.search(earlier.text):
            return first_cause(earlier, errors)
    return error
