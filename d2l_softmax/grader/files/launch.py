"""Run the pool in a process of its own, and leave no process or folder behind it."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from ...base.errors import InputError
from ...base.signals import signals_raise
from ..findings import Result
from . import processes
from .submissions import Job

START = "fork" if sys.platform == "linux" else "spawn"  # forking is unsafe on macOS
MOST_WORKERS = 8
SETTINGS = dict(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PYTHONHASHSEED="0")
SETTINGS |= dict(MPLBACKEND="agg", CUDA_VISIBLE_DEVICES="-1")


def run(jobs: list[Job], timeout: float) -> None:
    """Give each job its rows."""
    # The working folder leaves the path, or a student's random.py there would shadow Python's.
    package_folder = str(Path(__file__).parents[3])
    program = f"import sys; sys.path = [*filter(None, sys.path), {package_folder!r}]\n"
    program += f"from {__package__}.pool import main; main()"
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    request = dict(jobs=list(map(asdict, jobs)), timeout=timeout, start=START, parent=os.getpid())
    with (
        signals_raise(),
        tempfile.TemporaryDirectory(prefix="check-", ignore_cleanup_errors=True) as folder,
    ):
        request |= dict(folder=folder, workers=min(cores or 1, MOST_WORKERS))
        pool = subprocess.Popen(
            [sys.executable, "-c", program],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            env=os.environ | SETTINGS | {processes.MARK: folder},
        )
        try:
            output, errors = pool.communicate(json.dumps(request))
        finally:
            if pool.poll() is None:
                processes.kill(processes.family(pool.pid))
                pool.wait()
            processes.kill(processes.marked(folder))
    if pool.returncode:
        cause = errors.strip().rpartition("\n")[2] or f"status {pool.returncode}"
        raise InputError(f"the checking process stopped: {cause}")
    for job, rows in zip(jobs, json.loads(output)):
        job.rows = [Result(**row) for row in rows]
