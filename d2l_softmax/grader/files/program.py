"""Run a whole program under watch, and give its `training` row."""

import ast
import contextlib
import inspect
import re
import sys
from collections.abc import Callable
from types import CodeType

import matplotlib.pyplot as plt
import torch

from ... import book
from ...book import first
from ..findings import TRAINING, Result
from ..functions.calling import code_of, ignored_argument
from ..training import epochs, loss_check, printed_metrics
from ..training.passes import Pass
from ..training.watching import EpochLimitReached
from . import errors, patches
from .errors import Progress
from .imports import StubCall
from .loading import Output, Submission, lacks
from .source import Statement

SAYS_IT_TRAINS = re.compile(r"epoch|train\w*\(")
# After one of these, the program's loss is another than the one whose true value is known.
OF_THE_LOSS = {mistake.code for mistake in loss_check.MISTAKES}
OF_THE_LOSS |= {"wrong-gradient", "wrong-loss", "infinite-loss", "one-batch"}


class Program:
    def __init__(self, submission: Submission, file: str) -> None:
        self.submission, self.watcher = submission, patches.apply()
        self.result = Result(file, TRAINING, kind=TRAINING)
        self.metrics = printed_metrics.Metrics(self.result, submission.source.whole)
        self.progress: list[Progress] = []  # for each statement that has run
        self.sound: dict[CodeType, bool] = {}  # the functions that training went through, and how
        self.loss_is_known = True
        patches.choose_rows(submission.source.whole)

    @property
    def judged(self) -> bool:
        return any(statement.judged for statement in self.progress)

    def run(self) -> Result | None:
        """None for a file that only defines functions."""
        submission = self.submission
        torch.manual_seed(0)
        statements = list(submission.needed(None))
        with contextlib.suppress(SystemExit):
            for statement in statements:
                self._execute(statement)
            if submission.source.notebook and not self.judged:
                self._retry_cells(statements)
            tried = (
                errors.meant_to_train(e, self.progress[e.statement]) for e in submission.errors
            )
            if not self.judged and not any(tried):
                self._start_training()
        plt.show()
        self._judge_plots(len(self.progress) - 1)
        self.metrics.conclude()
        epochs.judge_test_inputs(self.watcher.passes, self.result, str(submission.path))
        errors.judge(submission.errors, self.progress, not submission.source.notebook, self.result)
        if self.judged or self.result.findings:
            return self.result
        return self._why_not_judged()

    def _execute(self, statement: Statement) -> None:
        number, calls = len(self.progress), self.submission.importer.calls
        earlier_calls = len(calls)
        self.progress.append(Progress())
        self.watcher.begin(number)
        sys.stdout = output = Output(str(self.submission.path))
        try:
            with self.watcher:
                self.submission.run(number, statement)
        except EpochLimitReached:
            self.result.note("cut short after enough epochs")
        finally:
            with self.submission.clock_stopped():
                if self._passes(number):
                    self._judge_training(number, statement.text, calls[earlier_calls:])
                self._judge_figures(number, output)

    def _passes(self, statement: int) -> list[Pass]:
        return [p for p in self.watcher.passes if p.statement == statement and p.steps]

    def _judge_training(self, number: int, code: str, stub_calls: list[StubCall]) -> None:
        submission, passes, progress = self.submission, self._passes(number), self.progress[number]
        progress.passes, progress.started = len(passes), any(served.trained for served in passes)
        progress.epochs = sum(served.trained and served.finished for served in passes)
        raised = any(error.statement == number for error in submission.errors)
        says_it_trains = not self.judged and bool(SAYS_IT_TRAINS.search(code))
        trained = epochs.meant_to_train(passes, raised, says_it_trains)
        if not trained:
            return
        progress.judged, found = True, Result("", TRAINING)
        setups = epochs.judge(trained, found, str(submission.path), patches.loaded_rows())
        is_plain = all(setup.is_plain_cross_entropy for setup in setups)
        self.loss_is_known = is_plain and not OF_THE_LOSS & set(found.codes)
        if not (patches.rows_repeat() and not trained[0].origin.served):
            self.metrics.training_rows.update(*(served.origin.rows for served in trained))

        callers, is_right = trained[0].callers.code, found.verdict != "fail"
        if is_right or trained[0].steps[0].forward.turned:  # which no probe of a function is
            self.sound |= dict.fromkeys(callers, is_right)
        for function in submission.functions:
            if code_of(function) in callers and (slip := ignored_argument(function)):
                self.result.add("ignored-argument", slip)
        if missing := self._missing_update(found, callers, stub_calls):
            found = Result("", TRAINING).add("not-judged", lacks(missing))
        for finding in found.findings:
            self.result.add(finding["code"], finding["message"])
        for convention in found.conventions:
            self.result.note(convention)

    def _missing_update(
        self, found: Result, callers: set[CodeType], stub_calls: list[StubCall]
    ) -> str | None:
        """A missing module that may be all that is wrong. A logger is not: it gets no parameter."""
        if not found.findings:
            return None
        # Learners rewrite the first edition's helper, and theirs may not divide.
        uses_our_sgd = inspect.unwrap(first.sgd).__code__ in callers
        if (
            uses_our_sgd
            and found.codes == ["double-mean"]
            and "d2lzh" in self.submission.source.text
        ):
            return "the sgd of its d2lzh package"
        return next((call.name for call in stub_calls if call.has_parameters), None)

    def _judge_figures(self, number: int, output: Output) -> None:
        """Printed ones are of this statement's passes or the last one's, and a plot of any."""
        since = number if self._passes(number) else number - 1
        self._judge_series(printed_metrics.printed(output.lines), since, number)
        if self._passes(number):
            plt.show()
            self._judge_series(patches.shown, number, number)
        else:
            self._judge_plots(number)
        patches.shown.clear()

    def _judge_plots(self, number: int) -> None:
        first_judged = next((k for k, each in enumerate(self.progress) if each.judged), number)
        self._judge_series(patches.shown, first_judged, number)

    def _judge_series(self, series: list[printed_metrics.Series], first: int, last: int) -> None:
        """Against the passes of these statements, unless one of them did more than was seen."""
        statements = range(first, last + 1)
        passes = (
            [served for number in statements for served in self._passes(number)] if series else []
        )
        if self.judged and passes and not self.watcher.unwatched.intersection(statements):
            for each in series:
                if self.loss_is_known or not each.is_loss:
                    self.metrics.judge(each, passes)

    def _retry_cells(self, statements: list[Statement]) -> None:
        """They may have been run out of order."""
        submission = self.submission
        early = [error for error in submission.errors if error.missing]
        if any(error.missing in submission.scope for error in early):
            for error in early:
                submission.errors.remove(error)
                self._execute(statements[error.statement])

    def _start_training(self) -> None:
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
                scope["_train"], scope["_arguments"] = function, {n: given[n] for n in names}
                call = "_train(**_arguments)"
                self._execute(Statement("<started by check>", call, ast.parse(call).body[0]))
                if self.judged:
                    self.result.note("started by check")
                return

    def _why_not_judged(self) -> Result | None:
        submission, watcher = self.submission, self.watcher
        excused = [error for error in submission.errors if error.excused]
        if submission.importer.calls:
            return self.result.add("not-judged", lacks(submission.importer.calls[-1].name))
        if excused:
            return self.result.add("not-judged", excused[0].message)
        if watcher.differentiated or submission.source.trains:
            return self.result.add("not-judged", errors.UNFOLLOWED)
        if watcher.passes or "mnist" in submission.source.text.lower():
            why = f", and {submission.errors[0].message}" if submission.errors else ""
            return self.result.add("no-training", f"it never trains{why}")
        return None
