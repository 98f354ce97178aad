"""`check`: find what is to be checked, and report on it."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from pathlib import Path

from ..base import config
from ..base.errors import InputError, notify
from ..base.folders import Destination, Out
from ..base.report import Json, Report, Table, to_csv
from ..grader import feedback as for_teachers
from ..grader.files import launch
from ..grader.files.submissions import Job, submissions
from ..grader.files.workspace import CODE
from ..grader.findings import KINDS, KNOWN, TRAINING, VERDICTS, Result

TRACK_FOLDERS = [Path(__file__).resolve().parents[2] / name for name in ("scratch", "concise")]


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

    def students(self) -> dict[str, list[Result]]:
        return {student: work.results for student, work in self.by("student").items()}

    def to_csv(self) -> str:
        return to_csv(for_teachers.gradebook(self.students()))

    def contents(self) -> dict[str, bytes]:
        return for_teachers.pages(self.students())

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
    feedback: Out = None,
) -> Check:
    """Check functions, scripts, notebooks, "file.py:function" or folders. The code is run.

    A function runs in this process, with no time limit. Each file has a process of its own.
    `feedback` names a folder for a page to each student.
    """
    if kind:
        config.require("kind", kind, config.one_of(KINDS))
    config.require("timeout", timeout, (Real, lambda v: v > 0, "a number of seconds above 0"))
    if not targets:
        raise InputError("there is nothing to check: give a function, a file or a folder")
    destination = Destination(feedback, "feedback", save=feedback is not None)
    jobs = [job for target in targets for job in _expand(target, kind)]
    if waiting := [job for job in jobs if not job.rows]:
        launch.run(waiting, timeout)
    for job in jobs:
        for row in job.rows:
            row.student = job.student
            row.kind = TRAINING if row.function == TRAINING else row.kind
    names = re.findall(r"[^,\s]+", require if isinstance(require, str) else ",".join(require))
    students = Check([row for job in jobs for row in job.rows]).by("student")
    found = {name for job in jobs for row in job.rows for name in (row.kind, row.function)}
    if unknown := [name for name in names if name not in {*found, *KNOWN, TRAINING}]:
        notify(f"Nobody has {', '.join(unknown)}: is that how it is spelt?")
    result = Check([row for work in students.values() for row in _complete(work, names)])
    destination.save(result)
    return result


def _complete(work: Check, required: list[str]) -> list[Result]:
    """One student's rows. Once one file trains, the others need not."""
    rows, student = work.results, work.results[0].student
    if any(row.kind == TRAINING and "no-training" not in row.codes for row in rows):
        rows = [row for row in rows if "no-training" not in row.codes]
    there = {name for row in rows for name in (row.kind, row.function)}
    file = rows[0].file if len(work.files()) == 1 else student
    if work.codes == ["not-judged"] and there == {None}:  # such as a .zip, which may hold it all
        return rows
    for name in required:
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
