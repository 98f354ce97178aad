"""Find the functions to judge in a file that has run: by name, or else by what they do."""

import contextlib
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType, MethodType
from typing import Any

from ..findings import COURSE, KNOWN, OTHER_CONTRACT, Result
from ..functions.calling import code_of, ignored_argument, names_used, parameters
from ..functions.diagnosis import diagnose, named_kind
from .loading import Submission

# By kind: its number of parameters, and names of which it uses at least one.
SIGNS = {
    "softmax": ({1}, {"exp", "softmax"}),
    "cross_entropy": ({2}, {"log", "log_softmax", "logsumexp", "cross_entropy", "nll_loss"}),
    "accuracy": ({2}, {"argmax", "max", "topk"}),
    "sgd": ({2, 3}, {"grad"}),
}


@dataclass
class Candidate:
    name: str
    function: Callable[..., Any]
    kind: str | None = None  # a guess from its body, where the name is not a known one
    sound: bool | None = None  # the verdict of training that went through it


def candidates(submission: Submission, sound: dict[CodeType, bool]) -> list[Candidate]:
    """Each name's last version, and an earlier one that training used."""
    source, last = submission.source, {name: f for f, name in submission.functions.items()}
    named: list[tuple[str, Any]] = [
        (name, function)
        for function, name in submission.functions.items()
        if (last[name] is function or code_of(function) in sound)
        and parameters(function)[:1] != ["self"]
    ]
    named += _methods(submission)
    for name in KNOWN:  # as in `softmax = partial(...)`
        assigned = re.search(rf"(?m)^{name}\s*=", source.text) and name not in last
        if assigned and not source.is_program and callable(submission.scope.get(name)):
            named.append((name, submission.scope[name]))

    # A `softmax` that the course's functions call is a helper, with a contract of its own.
    course = bool(last.keys() & set(COURSE))
    callers = (f for name, f in last.items() if name in COURSE or name not in KNOWN)
    helpers = set().union(*map(names_used, callers)) - set(COURSE) if course else set()
    found = []
    for name, function in named:
        own, verdict = name.rpartition(".")[2].lower(), sound.get(code_of(function))
        if inspect.isclass(function) or (own in KNOWN and name not in helpers):
            found.append(Candidate(name, function, None, verdict))
            continue
        count, used = len(parameters(function, required=True)), names_used(function)
        for kind, (counts, signs) in SIGNS.items():
            if not course and count in counts and used & signs:
                found.append(Candidate(name, function, kind, verdict))
    return found


def _methods(submission: Submission) -> Iterator[tuple[str, Any]]:
    """The file's methods, bound, including those that it attached to the book's classes."""
    values = list(submission.scope.values())
    classes = {cls: None for v in values for cls in (v if inspect.isclass(v) else type(v)).__mro__}
    for cls in classes:
        for name, member in list(vars(cls).items()):
            if not submission.defines(function := getattr(member, "__func__", member)):
                continue
            if cls.__name__ == "LinearClassifier" and name in ("train", "predict"):
                yield f"{cls.__name__}.{name}", cls
            elif isinstance(member, staticmethod):
                yield f"{cls.__name__}.{name}", function
            elif name[0] != "_" and parameters(function):
                owners = [value for value in values if type(value) is cls]
                with contextlib.suppress(TypeError):  # an abstract class has no instance
                    owner = owners[0] if owners else object.__new__(cls)
                    yield f"{cls.__name__}.{name}", MethodType(function, owner)


def judge(candidate: Candidate, file: str, program: bool, kind: str | None) -> Result | None:
    """None if the function turns out to be for another job."""
    name, function = candidate.name, candidate.function
    row = diagnose(function, Result(file, name), kind or candidate.kind)
    failed, other = row.verdict == "fail", OTHER_CONTRACT & set(row.codes)
    named = failed and not other and row.kind == named_kind(name)  # a known mistake, in that job
    if candidate.kind and row.verdict not in ("pass", "warn") and not named:
        return None
    if name == "svm_loss" and row.verdict == "todo":
        return None  # CS231n's starter has this layer, and its assignment no longer asks for it
    if program:  # whose loop is judged for clearing the gradients
        row.findings = [f for f in row.findings if f["code"] != "grad-not-cleared"]
        if slip := ignored_argument(function):
            return Result(file, name, kind=row.kind).add("ignored-argument", slip)
    trained = candidate.sound is not None
    if failed and trained and row.kind != "accuracy" and "wrong-factor" not in row.codes:
        right = Result(file, name, [], ["right as training calls it"], row.kind)
        return right if candidate.sound else None  # its arguments are not the probes'
    if other and row.kind in SIGNS and (program or "." in name):
        names = parameters(function, required=True)
        whole = re.search("net|model|iter|load", " ".join(names))  # as evaluate_accuracy takes
        if whole or len(names) not in SIGNS[row.kind][0] or (trained and other - {"wrong-value"}):
            return None
    return row
