"""Run a whole program under watch, and give its `training` row."""

import ast
import contextlib
import inspect
import itertools
import re
import sys
from collections.abc import Callable
from types import CodeType

import matplotlib.pyplot as plt
import torch

from ... import book
from ...book import first
from ..findings import TRAINING, Result
from ..functions.calling import code_of, ignored_argument, place
from ..training import epochs
from ..training.watching import Pass
from . import stage
from .loading import Error, Output, Submission
from .source import Statement

UNFOLLOWED = (
    "its training could not be followed: that takes labelled batches from a DataLoader, "
    "and a matrix product as the last layer"
)


class Program:
    def __init__(self, submission: Submission, file: str) -> None:
        self.submission, self.watcher = submission, stage.prepare()
        self.result = Result(file, TRAINING, kind=TRAINING)
        self.judged: list[Pass] = []
        self.sound: dict[CodeType, bool] = {}  # functions that training has judged, and how
        self.count = 0  # of statements run

    def run(self) -> Result | None:
        """None for a file that only defines functions."""
        submission = self.submission
        torch.manual_seed(0)
        statements = list(submission.needed(None))
        with contextlib.suppress(SystemExit):
            for statement in statements:
                self.execute(statement)
            if submission.source.notebook and not self.judged:  # cells may have run out of order
                early = [error for error in submission.errors if error.missing]
                if any(error.missing in submission.scope for error in early):
                    for error in early:
                        submission.errors.remove(error)
                        self.execute(statements[error.statement])
            if not self.judged and not any(map(self.attempts, submission.errors)):
                self.rehearse()
        self.judge_errors()
        if not self.judged and not self.result.findings:
            used, errors = submission.importer.used, submission.errors
            if used or self.watcher.differentiated or self.watcher.unwatched.total() > 5:
                self.result.add("not-judged", _lacks(used) if used else UNFOLLOWED)
            elif self.watcher.passes or "mnist" in submission.source.text.lower():
                why = "".join(f", and {error.message}" for error in errors[:1])
                self.result.add("no-training", f"it never trains{why}")
            else:
                return None
        return self.result

    def execute(self, statement: Statement) -> None:
        watcher, used = self.watcher, self.submission.importer.used
        watcher.statement, watcher.current, calls = self.count, None, len(used)
        self.count += 1
        sys.stdout = output = Output()
        try:
            with watcher:
                self.submission.run(watcher.statement, statement)
        except stage.Enough:
            self.result.note("cut short after enough epochs")
        finally:
            passes = [served for served in self.passes(watcher.statement) if served.steps]
            if passes:
                self.judge(passes, statement.text, output.text, used[calls:])
                plt.close("all")
            elif self.judged and watcher.statement not in watcher.unwatched:
                last = [served for served in self.passes(watcher.statement - 1) if served.steps]
                if last and watcher.statement - 1 not in watcher.unwatched:  # a closing summary
                    epochs.judge_log(last, output.text, self.submission.source.whole, self.result)

    def passes(self, statement: int) -> list[Pass]:
        return [served for served in self.watcher.passes if served.statement == statement]

    def judge(self, passes: list[Pass], code: str, printed: str, missing: list[str]) -> None:
        submission, number, found = self.submission, passes[0].statement, Result("", TRAINING)
        raised = any(error.statement == number for error in submission.errors)
        idle = not self.judged and bool(re.search(r"epoch|train\w*\(", code))
        if trained := epochs.training(passes, raised, idle):
            epochs.judge(trained, found)
            self.judged += trained
            if not found.findings or trained[0].steps[0].forward.turned:  # which no probe is
                self.sound |= dict.fromkeys(trained[0].code, not found.findings)
            for function in submission.functions:
                if code_of(function) in trained[0].code and (slip := ignored_argument(function)):
                    self.result.add("ignored-argument", slip)
        if self.judged and number not in self.watcher.unwatched:
            epochs.judge_log(passes, printed, submission.source.whole, found)

        # Learners rewrite the first edition's helper, and theirs may not divide.
        guess = any(inspect.unwrap(first.sgd).__code__ in served.code for served in trained)
        if guess and found.codes == ["double-mean"] and "d2lzh" in submission.source.text:
            missing = ["the sgd of its d2lzh package"]
        if missing and found.findings:
            found = Result("", TRAINING).add("not-judged", _lacks(missing))
        sites = (site for site in passes[0].site if site[0].startswith(str(submission.path)))
        where = "".join(f"{place(*site)}: " for site in itertools.islice(sites, 1))
        for finding in found.findings:
            placed = not finding["code"].startswith("reported")
            self.result.add(finding["code"], where * placed + finding["message"])
        for convention in found.conventions:
            self.result.note(convention)

    def rehearse(self) -> None:
        """A file that defines its training and never starts it is started, if its names say how."""
        scope = self.submission.scope
        train, test = book.load_data_fashion_mnist(scope.get("batch_size", 256))
        usual = dict(
            train_iter=train, test_iter=test, num_epochs=2, loss=scope.get("cross_entropy")
        )
        given = {name: value for name, value in usual.items() if value} | scope
        own: list[Callable[..., object]] = [
            f for f, name in self.submission.functions.items() if name.lower().startswith("train")
        ]
        for function in [*reversed(own), book.train_epoch_ch3]:
            wanted = inspect.signature(function).parameters.values()
            names = [p.name for p in wanted if p.default is p.empty or p.name in scope]
            if names and set(names) <= given.keys():
                scope["_train"] = lambda f=function, names=names: f(**{n: given[n] for n in names})
                self.execute(
                    Statement("<started by check>", "_train()", ast.parse("_train()").body[0])
                )
                self.result.conventions += ["started by check"] * bool(self.judged)
                return

    def attempts(self, error: Error) -> bool:
        """Whether the statement that raised was meant to train."""
        started = any(served.trained for served in self.passes(error.statement))
        return (
            error.in_loop
            or started
            or bool(re.search(r"(train|fit)\w*\(|\.backward\(", error.text))
        )

    def judge_errors(self) -> None:
        """An error fails the file if it keeps training from starting, or from finishing."""
        errors, script = self.submission.errors, not self.submission.source.notebook
        start = self.judged[0].statement if self.judged else self.count
        for error in errors:
            passes = self.passes(error.statement)
            whole = sum(served.trained and served.finished for served in passes)
            if error.assertion and any(served in self.judged for served in passes):
                continue
            cause = self.cause(error)
            cut_short = whole < 2 and self.attempts(error) and (passes or not self.judged)
            if cut_short and not (cause.excused and whole):
                self.result.add("not-judged" if cause.excused else cause.code, cause.message)
            elif script and error.statement < start and not cause.excused:
                self.result.add(cause.code, cause.message)
            elif self.judged:
                self.result.add("skipped-line", f"{cause.message}; training did not need it")
        worst = [f for f in self.result.findings if f["code"] != "skipped-line"]
        self.result.findings = (worst or self.result.findings[:3])[:8]

    def cause(self, error: Error) -> Error:
        """A name may be missing because the statement that makes it failed."""
        name = rf"\b{error.missing}\b"
        binds = re.compile(rf"(?m)\b(def|class|import|as) +{name}|^[\w, ()]*{name}[\w, ()]*=[^=]")
        for earlier in self.submission.errors:
            if error.missing and earlier.statement < error.statement and binds.search(earlier.text):
                return self.cause(earlier)
        return error


def _lacks(missing: list[str]) -> str:
    return f"it needs {missing[-1]}, which is not there"
