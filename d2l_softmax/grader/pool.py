"""Check files, each in its own process with a time limit.

`main` runs as a program: the jobs arrive as JSON on standard input, and the rows leave on standard
output. Workers fork from here, so NumPy, and torch if any file uses it, is imported once.
"""

import json
import multiprocessing
import os
import re
import sys
import time
from dataclasses import asdict, dataclass, field
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from .calling import Stop
from .course import probes
from .diagnosis import diagnose
from .findings import Result
from .loading import load


@dataclass
class Job:
    file: str
    function: str | None
    kind: str | None
    rows: list[Result] = field(default_factory=list)
    current: str | None = None  # the function being checked
    deadline: float = 0


def work(job: Job, pipe: Connection) -> None:
    """Send each function's name and then its row. Rows that the job has already are skipped."""
    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    notes = Result(job.file, job.function)
    try:
        functions = load(Path(job.file), job.function, notes)
    except Stop as stop:
        functions, notes.findings = {}, []
        notes.add(stop.code, stop.message)
        pipe.send(notes)
    for name, function in list(functions.items())[len(job.rows) :]:
        pipe.send(name)
        pipe.send(diagnose(function, Result(job.file, name, list(notes.findings)), job.kind))
    pipe.send(None)


def uses_torch(job: Job) -> bool:
    source = Path(job.file).read_bytes()
    return bool(re.search(rb"(import|from)\s+torch", source)) or b"numpy" not in source


def run(jobs: list[Job], timeout: float) -> None:
    context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "fork")
    waiting = sorted(jobs, key=uses_torch)
    running: dict[Any, tuple[Job, Any]] = {}
    probes()
    while waiting or running:
        while waiting and len(running) < (os.cpu_count() or 1):
            if uses_torch(waiting[0]) and "torch" not in sys.modules and len(waiting) > 1:
                if running:
                    break  # an import here would use up their time
                __import__("torch")
            job = waiting.pop(0)
            ours, theirs = context.Pipe(duplex=False)
            process = context.Process(target=work, args=(job, theirs), daemon=True)
            process.start()
            theirs.close()
            job.current, job.deadline = None, time.monotonic() + timeout
            running[ours] = job, process
        wait(list(running), min(0.1, timeout))
        for pipe, (job, process) in list(running.items()):
            ending = _listen(pipe, job, timeout)
            if ending:
                process.kill()
                process.join()
                pipe.close()
                del running[pipe]
            if isinstance(ending, Stop):
                job.rows.append(Result(job.file, job.current or job.function))
                job.rows[-1].add(ending.code, ending.message)
                if job.current:
                    waiting.insert(0, job)  # for the file's other functions


def _listen(pipe: Connection, job: Job, timeout: float) -> Stop | bool:
    """Take in what a worker has sent. True once it has finished; a Stop if it never will."""
    try:
        while pipe.poll():
            message = pipe.recv()
            if message is None:
                return True
            job.current = message if isinstance(message, str) else None
            if not job.current:
                job.rows.append(message)
    except (EOFError, OSError):
        return Stop("crash", "it ended its process")
    return time.monotonic() > job.deadline and Stop(
        "timeout", f"it did not finish within the time limit of {timeout:g} s"
    )


def main() -> None:
    request = json.load(sys.stdin)
    jobs = [Job(*job) for job in request["jobs"]]
    run(jobs, request["timeout"])
    print(json.dumps([[asdict(row) for row in job.rows] for job in jobs]), flush=True)
    os._exit(0)  # there is nothing to tidy, and torch's exit is slow
