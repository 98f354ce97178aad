"""Check one file, in the process that the pool gave it."""

import contextlib
import json
import os
import random
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from ..findings import TRAINING, Result, Stop
from ..functions.calling import describe
from ..functions.diagnosis import diagnose
from . import company, search
from .folders import NOTHING, Job
from .loading import Output, Submission
from .source import Source

# Audit events that change a file, and which of their arguments name one.
CHANGES = {"os.remove": [0], "os.rename": [0, 1], "os.mkdir": [0], "os.rmdir": [0]}
CHANGES |= {"os.truncate": [0], "shutil.rmtree": [0], "os.symlink": [1], "os.link": [0, 1]}
Task = tuple[str | None, Callable[[], Result | None]]


def warm_up(source: Source) -> None:
    """Load the libraries that the file will need."""
    if source.uses_torch:
        import torch

        torch.set_num_threads(1)
    if source.is_program:
        from . import program

        program.stage.prepare()


def work(job: Job, home: str, pipe: Connection) -> None:
    """Messages are [what, value]: the clock's state, a task's name, its row, and the end."""

    def send(*message: object) -> None:
        pipe.send_bytes(json.dumps(message).encode())

    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    sys.stdout = sys.stderr = Output()
    warnings.simplefilter("ignore")
    try:
        source = Source(Path(job.file))
        warm_up(source)
        path = company.copy(source.path, source.text, [*source.helpers], Path(home).resolve())
        confine(path)
        submission = Submission(source, path, partial(send, "clock"))
        send("clock", True)
        for name, task in list(tasks(job, submission, send))[job.done :]:
            send("task", name)
            row = task()
            send("row", row and asdict(row))
    except Exception as error:
        stop = (
            error
            if isinstance(error, Stop)
            else Stop("not-judged", f"check itself failed: {error!r}")
        )
        send("row", asdict(Result(job.file, job.function).add(stop.code, stop.message)))
    send("end", None)
    pipe.poll(60)  # stay, so that the pool can find this process's children


def tasks(job: Job, submission: Submission, send: Callable[..., None]) -> Iterator[Task]:
    random.seed(0)
    np.random.seed(0)
    notes, training, sound, source = Result(job.file, None), None, {}, submission.source
    if source.is_program:
        from .program import Program

        send("running", TRAINING)
        program = Program(submission, job.file)
        training, sound = program.run(), program.sound
    else:
        load(submission, job.function, notes)

    def judge(task: Callable[[], Result | None]) -> Result | None:
        if row := task():
            row.findings += notes.findings
        return row

    found = search.candidates(submission, sound)
    if job.function == TRAINING and training:
        found = []
    elif job.function:
        if not callable(function := submission.scope.get(job.function)):
            raise Stop("no-function", f"it defines no function {job.function}")
        yield (
            job.function,
            partial(judge, partial(diagnose, function, Result(job.file, job.function), job.kind)),
        )
        return
    for candidate in found:
        task = partial(search.judge, candidate, job.file, source.is_program, job.kind)
        yield candidate.name, partial(judge, task)
    if training:
        yield TRAINING, lambda: training
    elif not found:
        causes = [error.message for error in submission.errors if notes.findings]
        cause = [*causes, "name another with FILE:FUNCTION"][0]
        raise Stop("no-function", f"{NOTHING} ({cause})")


def load(submission: Submission, wanted: str | None, notes: Result) -> None:
    """Run a file of functions. Errors after the first most likely follow from it."""
    for number, statement in enumerate(submission.needed(wanted)):
        try:
            submission.run(number, statement)
        except SystemExit as error:
            message = describe(error, str(submission.path))[0]
            raise Stop("exception", f"while loading, {message}") from None
    for first in submission.errors[:1]:
        if not (first.excused or submission.source.notebook):
            raise Stop("exception", f"while loading, {first.message}")
        notes.add("skipped-line", f"{first.message}; the rest of the file was run without it")


def confine(path: Path) -> None:
    """Work beside the copy. Python's own calls may write nowhere else, nor reach a network."""
    home = path.parents[3]
    os.chdir(path.parent)
    tempfile.tempdir = os.environ["TMPDIR"] = str(home)
    with contextlib.suppress(ImportError):  # Windows has no such limit
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (2**28, 2**28))

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
            raise OSError("check gives a program no network")
        writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
        for name in (args[i] for i in ([0] if writes else CHANGES.get(event, ()))):
            if not isinstance(name, int) and os.fsdecode(name) != os.devnull:
                place = Path(os.path.realpath(os.fsdecode(name)))
                if home not in place.parents and not (event == "os.mkdir" and place.is_dir()):
                    raise PermissionError(
                        f"check lets a program write only in its own folder: {name}"
                    )

    sys.addaudithook(audit)
