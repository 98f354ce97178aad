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
from .folders import NOTHING, Job
from .source import Source
from .worker import warm_up, work

MEMORY = 2**31  # bytes
LOADING = 120  # seconds, in all, for which a worker may wait for libraries


class Worker:
    def __init__(self, job: Job, context: Any, timeout: float, folder: str) -> None:
        self.job, self.timeout, self.home = job, timeout, tempfile.mkdtemp(dir=folder)
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=work, args=(job, self.home, theirs))
        self.process.start()
        theirs.close()
        self.spent, self.counting, self.since = [0.0, 0.0], False, time.monotonic()
        self.task: str | None = None
        self.resumable, self.measured = False, 0.0

    def family(self) -> list[psutil.Process]:
        with contextlib.suppress(psutil.Error):
            own = psutil.Process(self.process.pid)
            return [own, *own.children(recursive=True)]
        return []

    def memory(self, processes: list[psutil.Process]) -> int:
        total = 0
        for process in processes:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def tick(self) -> None:
        self.spent[self.counting] += time.monotonic() - self.since
        self.since = time.monotonic()

    def listen(self) -> Stop | bool:
        """Take in what has been sent. True once it has finished; a Stop if it never will."""
        try:
            while self.pipe.poll():
                what, value = json.loads(self.pipe.recv_bytes(2**24))
                if what == "end":
                    return True
                if what == "clock":
                    self.tick()
                    self.counting = value
                elif what == "row":
                    self.job.rows += [Result(**value)] if value else []
                    self.job.done, self.task = self.job.done + 1, None
                else:
                    self.task, self.resumable = value, what == "task"
        except (EOFError, OSError, ValueError):
            return Stop("crash", "it ended its process")
        self.tick()
        if self.spent[True] > self.timeout or self.spent[False] > LOADING:
            return Stop("timeout", f"it did not finish within the time limit of {self.timeout:g} s")
        if self.since > self.measured + 0.1:
            self.measured = self.since
            if self.memory(self.family()) > MEMORY:
                return Stop("memory", f"it used more than {MEMORY >> 30} GB of memory")
        return False

    def end(self) -> None:
        for process in self.family():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.join()
        self.pipe.close()
        shutil.rmtree(self.home, ignore_errors=True)


def run(jobs: list[Job], timeout: float, start: str, folder: str, cores: int) -> None:
    context, waiting = multiprocessing.get_context(start), list(jobs)
    workers: list[Worker] = []
    for job in jobs if start == "fork" else []:
        with contextlib.suppress(Stop, OSError):
            warm_up(Source(Path(job.file)))
        if f"{__package__}.program" in sys.modules:
            break
    while waiting or workers:
        while waiting and len(workers) < cores:
            workers.append(Worker(waiting.pop(0), context, timeout, folder))
        wait([worker.pipe for worker in workers], 0.1)
        for worker in list(workers):
            if not (ending := worker.listen()):
                continue
            worker.end()
            workers.remove(worker)
            job = worker.job
            if isinstance(ending, Stop):
                job.ends(ending.code, ending.message, worker.task)
                if worker.task and worker.resumable:
                    job.done += 1
                    waiting.insert(0, job)  # for the file's other functions
            elif not job.rows:
                job.ends("no-function", NOTHING)


def main() -> None:
    request = json.load(sys.stdin)
    jobs = [Job(**job) for job in request.pop("jobs")]
    run(jobs, **request)
    print(json.dumps([[asdict(row) for row in job.rows] for job in jobs]), flush=True)
    os._exit(0)  # there is nothing to tidy, and torch's exit is slow
