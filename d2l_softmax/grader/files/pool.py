"""Check files, each in its own process, within limits of time and memory.

`main` runs as a program: the jobs arrive as JSON on standard input, and the rows leave on standard
output. Where workers are forked from here, torch is imported once.
"""

import contextlib
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
import time
from dataclasses import asdict
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import psutil

from ..findings import Result, Stop
from . import processes
from .source import Source
from .submissions import NOTHING, Job
from .worker import warm_up, work

MEMORY = 2**31  # bytes
UNCOUNTED = 120  # seconds, in all, that a worker may spend on libraries and on the judging itself
POLL = 0.1  # seconds
IDLE = 1  # second. A process that could run gets some CPU time in this, however busy the machine
LONGEST_MESSAGE = 2**24  # bytes


class Clock:
    """A program's own time: its CPU time, and the time in which it only waits, as in a sleep."""

    def __init__(self) -> None:
        self.counted, self.uncounted, self.running = 0.0, 0.0, False
        self.cpu, self.last_progress = 0.0, time.monotonic()

    def advance(self, cpu: float) -> None:
        now, passed = time.monotonic(), 0.0
        if cpu > self.cpu:
            passed, self.cpu, self.last_progress = cpu - self.cpu, cpu, now
        elif now - self.last_progress > IDLE:
            passed, self.last_progress = now - self.last_progress, now
        if self.running:
            self.counted += passed
        else:
            self.uncounted += passed


class Worker:
    def __init__(self, job: Job, context: Any, timeout: float, folder: str) -> None:
        self.job, self.timeout, self.home = job, timeout, tempfile.mkdtemp(dir=folder)
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=work, args=(job, self.home, theirs))
        self.process.start()
        theirs.close()
        self.clock, self.last_look = Clock(), 0.0
        self.task: str | None = None  # the function that is being judged, or "training"
        self.can_resume = False  # the file's other tasks need not wait for this one

    def has_finished(self) -> bool:
        """Take in what it has sent. Raises Stop if it will never finish."""
        try:
            while self.pipe.poll():
                what, value = json.loads(self.pipe.recv_bytes(LONGEST_MESSAGE))
                if what == "end":
                    return True
                self._receive(what, value)
        except (EOFError, OSError, ValueError):
            raise Stop("crash", "it ended its process") from None
        if time.monotonic() > self.last_look + POLL:
            self._check_limits()
        return False

    def _receive(self, what: str, value: Any) -> None:
        if what == "clock":
            running, cpu = value
            self.clock.advance(cpu)
            self.clock.running = running
        elif what == "row":
            if value:
                self.job.rows.append(Result(**value))
            self.job.done, self.task = self.job.done + 1, None
        else:
            self.task, self.can_resume = value, what == "task"

    def _check_limits(self) -> None:
        self.last_look = time.monotonic()
        cpu, memory = processes.usage(processes.family(self.process.pid))
        if not self.pipe.poll():  # or else the clock may have been stopped meanwhile
            self.clock.advance(cpu)
        if self.clock.counted > self.timeout or self.clock.uncounted > UNCOUNTED:
            raise Stop("timeout", f"it did not finish within the time limit of {self.timeout:g} s")
        if memory > MEMORY:
            raise Stop("memory", f"it used more than {MEMORY >> 30} GB of memory")

    def end(self) -> None:
        processes.kill(processes.family(self.process.pid))
        self.process.kill()
        self.process.join()
        self.pipe.close()
        shutil.rmtree(self.home, ignore_errors=True)


def run(
    jobs: list[Job], timeout: float, start: str, folder: str, workers: int, parent: int
) -> None:
    context, waiting, launcher = (
        multiprocessing.get_context(start),
        list(jobs),
        psutil.Process(parent),
    )
    if start == "fork":
        _load_libraries(jobs)
    running: list[Worker] = []
    while waiting or running:
        if not launcher.is_running() or launcher.status() == psutil.STATUS_ZOMBIE:
            _clean_up_alone(folder)
        while waiting and len(running) < workers:
            running.append(Worker(waiting.pop(0), context, timeout, folder))
        wait([worker.pipe for worker in running], POLL)
        for worker in list(running):
            job = worker.job
            try:
                if not worker.has_finished():
                    continue
                if not job.rows:
                    job.ends("no-function", NOTHING)
            except Stop as stop:
                job.ends(stop.code, stop.message, worker.task)
                if worker.task and worker.can_resume:
                    job.done += 1
                    waiting.insert(0, job)
            worker.end()
            running.remove(worker)


def _load_libraries(jobs: list[Job]) -> None:
    for job in jobs:
        with contextlib.suppress(Stop, OSError):
            source = Source(Path(job.file))
            warm_up(source)
            if source.is_program:  # which needs the most
                return


def _clean_up_alone(folder: str) -> None:
    """`check` was killed outright, and so could not."""
    processes.kill(processes.family(os.getpid())[1:] + processes.marked(folder))
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(1)


def main() -> None:
    request = json.load(sys.stdin)
    jobs = [Job(**job) for job in request.pop("jobs")]
    run(jobs, **request)
    print(json.dumps([[asdict(row) for row in job.rows] for job in jobs]), flush=True)
    os._exit(0)  # there is nothing to tidy, and torch's exit is slow
