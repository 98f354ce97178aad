"""`check`: find what is to be checked, and report on it."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from pathlib import Path

import psutil

from ..base import config
from ..base.errors import InputError, notify
from ..base.report import Json, Report, Table, to_csv
from ..grader.files.company import CODE
from ..grader.files.folders import Job, submissions
from ..grader.findings import KINDS, KNOWN, TRAINING, VERDICTS, Result

TRACK_FOLDERS = [Path(__file__).resolve().parents[2] / name for name in ("scratch", "concise")]
START = "fork" if sys.platform == "linux" else "spawn"  # forking is unsafe on macOS


@dataclass(repr=False, eq=False)
class Check(Report):
    results: list[Result]

    @property
    def verdict(self) -> str:
        return max((row.verdict for row in self.results), key=VERDICTS.index)

    @property
    def ok(self) -> bool:
        return self.verdict in ("pass", "warn")

    @property
    def codes(self) -> list[str]:
        return list(dict.fromkeys(code for row in self.results for code in row.codes))

    def by(self, name: str) -> dict[str, "Check"]:
        groups: dict[str, Check] = {}
        for row in self.results:
            groups.setdefault(getattr(row, name), Check([])).results.append(row)
        return groups

    def files(self) -> dict[str, "Check"]:
        return self.by("file")

    def summary(self) -> dict[str, int]:
        """How many files have each verdict as their worst."""
        counts = Counter(file.verdict for file in self.files().values())
        return {verdict: counts[verdict] for verdict in VERDICTS}

    def as_dict(self) -> Json:
        return {
            "results": [asdict(row) | {"verdict": row.verdict} for row in self.results],
            "summary": self.summary(),
        }

    def to_csv(self) -> str:
        """The gradebook: a row for each student, and a column for each kind of work."""
        kinds = sorted({row.kind for row in self.results if row.kind})
        rows: list[list[str]] = [["student", "verdict", *kinds, "findings"]]
        students = self.by("student")
        short = [
            Path(student).name if Path(student).is_dir() else Path(student).stem
            for student in students
        ]
        for (student, work), name in zip(students.items(), short):
            parts = work.by("kind")
            verdicts = [parts[kind].verdict if kind in parts else "" for kind in kinds]
            name = name if name and short.count(name) == 1 else student
            rows.append([name, work.verdict, *verdicts, " ".join(work.codes)])
        return to_csv(rows)

    def blocks(self) -> list[str | Table]:
        if len(files := self.files()) == 1:
            return list(map(str, self.results))
        rows = [[name, file.verdict, ", ".join(file.codes)] for name, file in files.items()]
        counts = ", ".join(f"{n} {verdict}" for verdict, n in self.summary().items() if n)
        return [
            Table(["file", "verdict", "findings"], rows),
            f"{len(files)} files: {counts}. Check one file to see its details.",
        ]


def check(
    *targets: object,
    kind: str | None = None,
    timeout: float = 10,
    require: str | Sequence[str] = (),
) -> Check:
    """Check functions, scripts, notebooks, "file.py:function" or folders. The code is run.

    A function runs in this process, with no time limit. Each file has a process of its own.
    """
    if kind:
        config.require("kind", kind, config.one_of(KINDS))
    config.require("timeout", timeout, (Real, lambda v: v > 0, "a number of seconds above 0"))
    if not targets:
        raise InputError("there is nothing to check: give a function, a file or a folder")
    jobs = [job for target in targets for job in _expand(target, kind)]
    if waiting := [job for job in jobs if not job.rows]:
        _run(waiting, timeout)
    for job in jobs:
        for row in job.rows:
            row.student = job.student
            row.kind = TRAINING if row.function == TRAINING else row.kind
    names = re.findall(r"[^,\s]+", require if isinstance(require, str) else ",".join(require))
    students = Check([row for job in jobs for row in job.rows]).by("student")
    found = {name for job in jobs for row in job.rows for name in (row.kind, row.function)}
    if unknown := [name for name in names if name not in {*found, *KNOWN, TRAINING}]:
        notify(f"Nobody has {', '.join(unknown)}: is that how it is spelt?")
    return Check([row for work in students.values() for row in _complete(work, names)])


def _complete(work: Check, required: list[str]) -> list[Result]:
    """One student's rows. Once one file trains, the others need not."""
    rows, student = work.results, work.results[0].student
    if any(row.kind == TRAINING and "no-training" not in row.codes for row in rows):
        rows = [row for row in rows if "no-training" not in row.codes]
    there = {name for row in rows for name in (row.kind, row.function)}
    file = rows[0].file if len(work.files()) == 1 else student
    for name in required if work.codes != ["not-judged"] or there != {None} else ():
        if name not in there:
            missing = Result(file, name, kind=name, student=student)
            rows = [*rows, missing.add("required", f"{name} is required, and was not found")]
    return rows


def _expand(target: object, kind: str | None) -> list[Job]:
    if callable(target):
        from ..grader.functions.diagnosis import diagnose

        name = getattr(target, "__name__", type(target).__name__)
        return [Job("<function>", "", rows=[diagnose(target, Result("<function>", name), kind)])]
    if not isinstance(target, str | os.PathLike):
        raise InputError(f"check takes a function, a file or a folder, not {type(target).__name__}")
    path, function = Path(target).expanduser(), None
    if not path.exists() and (match := re.fullmatch(r"(.+):(\w+)", str(path))):
        path, function = Path(match[1]), match[2]
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir() and not (path.is_file() and path.suffix.lower() in CODE):
        raise InputError(f"{path}: not a .py file or a notebook")
    if path.resolve() in TRACK_FOLDERS and function is None:
        return _track(path)
    jobs = submissions(path) if path.is_dir() else [Job(str(path), str(path))]
    return [replace(job, function=function, kind=kind) for job in jobs]


def _track(folder: Path) -> list[Job]:
    """A track's functions call one another, so they are probed in turn, as `compare` does it."""
    from ..grader.tracks import judge_track

    rows = judge_track(folder)
    jobs = [Job(str(folder), str(folder), rows=rows)]
    if (folder / "cs231n.py").is_file() and Check(rows).ok:  # which builds on the others
        jobs.append(Job(str(folder / "cs231n.py"), str(folder)))
    return jobs


def _run(jobs: list[Job], timeout: float) -> None:
    """Give each job its rows."""
    # The working folder leaves the path, or a student's random.py there would shadow Python's.
    home = str(Path(__file__).parents[2])
    program = f"import sys; sys.path = [*filter(None, sys.path), {home!r}]\n"
    program += "from d2l_softmax.grader.files.pool import main; main()"
    own = psutil.Process()
    cores = len(own.cpu_affinity()) if hasattr(own, "cpu_affinity") else os.cpu_count() or 1
    with tempfile.TemporaryDirectory(prefix="check-", ignore_cleanup_errors=True) as folder:
        limits = dict(timeout=timeout, start=START, folder=folder, cores=min(cores, 8))
        request = limits | {"jobs": list(map(asdict, jobs))}
        settings = dict(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PYTHONHASHSEED="0")
        settings |= dict(MPLBACKEND="agg", CUDA_VISIBLE_DEVICES="-1", D2L_SOFTMAX_CHECK=folder)
        try:
            pool = subprocess.run(
                [sys.executable, "-c", program], input=json.dumps(request), capture_output=True,
                text=True, errors="replace", env=os.environ | settings,
            )  # fmt: skip
        finally:  # a process that has left its parent still has the variable
            for process in psutil.process_iter():
                with contextlib.suppress(psutil.Error):
                    if process.environ().get("D2L_SOFTMAX_CHECK") == folder:
                        process.kill()
    if pool.returncode:
        cause = pool.stderr.strip().rpartition("\n")[2] or f"status {pool.returncode}"
        raise InputError(f"the checking process stopped: {cause}")
    for job, rows in zip(jobs, json.loads(pool.stdout)):
        job.rows = [Result(**row) for row in rows]
