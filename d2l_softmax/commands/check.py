"""Find what is to be checked, and report on it."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from ..base import config
from ..base.errors import InputError, printable
from ..base.report import Report, Table
from ..grader.findings import KINDS, KNOWN, VERDICTS, Result

DEFINITION = re.compile(
    rf"^[ \t]*def\s+({'|'.join(KNOWN)})\b|^({'|'.join(KNOWN)})\s*=", re.MULTILINE
)


@dataclass(repr=False, eq=False)
class Check(Report):
    results: list[Result]

    @property
    def verdict(self) -> str:
        return max((row.verdict for row in self.results), key=VERDICTS.index)

    @property
    def ok(self) -> bool:
        return self.verdict in ("pass", "warn")

    def files(self) -> dict[str, "Check"]:
        files: dict[str, Check] = {}
        for row in self.results:
            files.setdefault(row.file, Check([])).results.append(row)
        return files

    def summary(self) -> dict[str, int]:
        """How many files have each verdict as their worst."""
        counts = Counter(file.verdict for file in self.files().values())
        return {verdict: counts[verdict] for verdict in VERDICTS}

    def as_dict(self) -> dict[str, Any]:
        return {
            "results": [asdict(row) | {"verdict": row.verdict} for row in self.results],
            "summary": self.summary(),
        }

    def blocks(self) -> list[str | Table]:
        if len(files := self.files()) == 1:
            return list(map(_details, self.results))
        rows = [
            [
                name,
                file.verdict,
                ", ".join(dict.fromkeys(f["code"] for row in file.results for f in row.findings)),
            ]
            for name, file in files.items()
        ]
        counts = ", ".join(f"{count} {verdict}" for verdict, count in self.summary().items())
        return [
            Table(["file", "verdict", "findings"], rows),
            f"{len(files)} files: {counts}. Check one file to see its details.",
        ]


def _details(row: Result) -> str:
    conventions = f"  ({'; '.join(row.conventions)})" if row.conventions else ""
    lines = [f"{row.verdict}  {row.function or row.file}{conventions}"]
    for finding in row.findings:
        lines.append(f"  {finding['code']}: {finding['message']}")
        if shown := finding["example"]:
            lines += [f"    {name} = {value}" for name, value in shown["input"].items()]
            lines += [f"    {shown['of']}:"] if "of" in shown else []
            lines += [f"    expected {shown['expected']}", f"    got      {shown['got']}"]
    return "\n".join(map(printable, lines))


def check(*targets: Any, kind: str | None = None, timeout: float = 10) -> Check:
    """Check functions, files, "file.py:function" or folders. The code is run.

    A function runs in this process, with no time limit. Each file has a process of its own.
    """
    if kind:
        config.require("kind", kind, config.one_of(KINDS))
    config.require("timeout", timeout, (Real, lambda v: v > 0, "a number of seconds above 0"))
    if not targets:
        raise InputError("there is nothing to check: give a function, a file or a folder")
    found = [item for target in targets for item in _expand(target, kind)]
    jobs = [
        [item.file, item.function, kind]
        for item in found
        if not item.findings and not item.conventions
    ]
    done = iter(_run(jobs, timeout) if jobs else [])
    return Check(
        [
            row
            for item in found
            for row in ([item] if item.findings or item.conventions else next(done))
        ]
    )


def _expand(target: Any, kind: str | None) -> list[Result]:
    """Finished rows, and blank ones for the files that have yet to be run."""
    if callable(target):
        from ..grader.diagnosis import diagnose

        return [
            diagnose(
                target,
                Result("<function>", getattr(target, "__name__", type(target).__name__)),
                kind,
            )
        ]
    if not isinstance(target, str | os.PathLike):
        raise InputError(f"check takes a function, a file or a folder, not {type(target).__name__}")
    path, function = Path(target).expanduser(), None
    if not path.exists() and (match := re.fullmatch(r"(.+):(\w+)", str(path))):
        path, function = Path(match[1]), match[2]
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_file():
        if path.suffix.lower() != ".py":
            raise InputError(
                f"{path}: not a .py file (in a notebook, call d2l_softmax.check(function))"
            )
        return [Result(str(path), function)]

    rows = []  # only files that define a known function are run
    for entry in sorted(path.iterdir()):
        if entry.name.startswith((".", "__")) or not (files := _python_files(entry)):
            continue
        defining = [
            file for file in files if DEFINITION.search(file.read_text("utf-8-sig", "replace"))
        ]
        rows += [Result(str(file), function) for file in defining]
        if not defining:
            rows.append(Result(str(entry), None))
            rows[-1].add("no-function", f"it defines none of {', '.join(KNOWN)}")
    if not rows:
        raise InputError(f"{path}: holds no Python files")
    return rows


def _python_files(entry: Path) -> list[Path]:
    def wanted(file: Path) -> bool:
        parts = file.relative_to(entry.parent).parts
        hidden = any(
            part.startswith((".", "__MACOSX")) or part == "site-packages" for part in parts
        )
        return file.suffix.lower() == ".py" and file.is_file() and not hidden

    return list(filter(wanted, sorted(entry.rglob("*")) if entry.is_dir() else [entry]))


def _run(jobs: list[Any], timeout: float) -> list[list[Result]]:
    # The working folder leaves the path, or a student's random.py there would shadow Python's.
    home = str(Path(__file__).parents[2])
    program = f"import sys; sys.path = [*filter(None, sys.path), {home!r}]\n"
    program += "from d2l_softmax.grader.pool import main; main()"
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg"}
    request = json.dumps({"jobs": jobs, "timeout": timeout})
    pool = subprocess.run(
        [sys.executable, "-c", program],
        input=request,
        capture_output=True,
        text=True,
        env=os.environ | threads,
    )
    if pool.returncode:
        raise InputError(
            f"the checking process stopped: {pool.stderr.strip().rpartition(chr(10))[2]}"
        )
    return [[Result(**row) for row in rows] for rows in json.loads(pool.stdout)]
