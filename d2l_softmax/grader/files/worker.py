"""Check one file, in the process that the pool gave it."""

import contextlib
import json
import os
import random
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from ..findings import TRAINING, Result, Stop
from ..functions.calling import describe
from ..functions.diagnosis import diagnose
from . import errors, search
from .confinement import confine
from .loading import Output, Submission
from .source import Source
from .submissions import NOTHING, Job

Task = tuple[str | None, Callable[[], Result | None]]  # a row's name, and what gives that row


class Reporter:
    """Sends [what, value] to the pool: the clock's state, a task's name, its row, and the end."""

    def __init__(self, pipe: Connection) -> None:
        self.pipe = pipe

    def send(self, what: str, value: object = None) -> None:
        self.pipe.send_bytes(json.dumps([what, value]).encode())

    def set_clock(self, running: bool) -> None:
        self.send("clock", [running, time.process_time()])

    @contextlib.contextmanager
    def clock_stopped(self) -> Iterator[None]:
        self.set_clock(False)
        try:
            yield
        finally:
            self.set_clock(True)


def warm_up(source: Source) -> None:
    """Load the libraries that the file will need."""
    if source.uses_torch:
        import torch

        torch.set_num_threads(1)
    if source.is_program:
        from . import patches, program  # noqa: F401

        patches.apply()


def work(job: Job, home: str, pipe: Connection) -> None:
    reporter, silence = Reporter(pipe), os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    sys.stdout = sys.stderr = Output()
    warnings.simplefilter("ignore")
    try:
        source = Source(Path(job.file))
        warm_up(source)
        copy = source.workspace.copy(Path(home).resolve(), source.text, list(source.helpers))
        confine(copy.home, copy.file.parent)
        submission = Submission(source, copy, reporter.clock_stopped)
        reporter.set_clock(True)
        for name, task in list(_tasks(job, submission, reporter))[job.done :]:
            reporter.send("task", name)
            row = task()
            reporter.send("row", row and asdict(row))
    except Stop as stop:
        reporter.send("row", asdict(Result(job.file, job.function).add(stop.code, stop.message)))
    except Exception as error:
        row = Result(job.file, job.function).add("not-judged", f"check itself failed: {error!r}")
        reporter.send("row", asdict(row))
    reporter.send("end")
    pipe.poll(60)  # stay, so that the pool can find this process's children


def _tasks(job: Job, submission: Submission, reporter: Reporter) -> Iterator[Task]:
    random.seed(0)
    np.random.seed(0)
    source, notes, training, sound = submission.source, Result(job.file, None), None, {}
    if source.is_program:
        from .program import Program

        reporter.send("running", TRAINING)
        program = Program(submission, job.file)
        training, sound = program.run(), program.sound
    elif source.trains:
        _load_definitions(submission)
        training = Result(job.file, TRAINING, kind=TRAINING)
        if source.uses_torch:
            training.add("no-training", "it defines its training, and nothing in it starts that")
        else:
            training.add("not-judged", errors.NOT_TORCH)
    else:
        _load(submission, job.function, notes)

    def with_notes(task: Callable[[], Result | None]) -> Result | None:
        if row := task():
            row.findings += notes.findings
        return row

    if job.function == TRAINING and training:
        yield TRAINING, lambda: training
        return
    if job.function:
        function = submission.scope.get(job.function)
        if not callable(function):
            raise Stop("no-function", f"it defines no function {job.function}")
        task = partial(diagnose, function, Result(job.file, job.function), job.kind)
        yield job.function, partial(with_notes, task)
        return
    found = search.candidates(submission, sound)
    for candidate in found:
        judge = partial(
            search.judge, candidate, job.file, source.is_program or source.trains, job.kind
        )
        yield candidate.name, partial(with_notes, judge)
    if training:
        yield TRAINING, lambda: training
    elif not found and submission.errors and submission.errors[0].excused:
        raise Stop("not-judged", submission.errors[0].message)
    elif not found:
        cause = (
            submission.errors[0].message if notes.findings else "name another with FILE:FUNCTION"
        )
        raise Stop("no-function", f"{NOTHING} ({cause})")


def _load(submission: Submission, wanted: str | None, notes: Result) -> None:
    """Run a file of functions. Errors after the first most likely follow from it."""
    for number, statement in enumerate(submission.needed(wanted)):
        try:
            submission.run(number, statement)
        except SystemExit as error:
            message = describe(error, str(submission.path))[0]
            raise Stop("exception", f"while loading, {message}") from None
    if submission.errors:
        first = submission.errors[0]
        if not (first.excused or submission.source.notebook):
            raise Stop("exception", f"while loading, {first.message}")
        notes.add("skipped-line", f"{first.message}; the rest of the file was run without it")


def _load_definitions(submission: Submission) -> None:
    """Training that cannot be followed is not run, as it would only use up the time."""
    for number, statement in enumerate(submission.needed(None)):
        if statement.only_defines:
            submission.run(number, statement)
