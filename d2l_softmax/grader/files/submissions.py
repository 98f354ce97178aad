"""Who handed in what."""

import contextlib
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ...base.errors import InputError
from ..findings import KNOWN, Result, Stop
from .source import BOOKS, DEFINITION, Source
from .workspace import HIDDEN, code_in, imported

HANDED_IN = ".zip", ".rar", ".7z", ".tar", ".gz", ".pdf", ".doc", ".docx", ".html"
NOT_PEOPLE = {"data", "dataset", "datasets", "runs", "img", "images", "figures"}
NOTHING = f"it trains nothing, and defines none of {', '.join(KNOWN)}"


@dataclass
class Job:
    """A file to run, unless it has its rows already."""

    file: str
    student: str
    function: str | None = None
    kind: str | None = None
    rows: list[Result] = field(default_factory=list)
    done: int = 0  # tasks that an earlier process finished, or died in

    def ends(self, code: str, message: str, function: str | None = None) -> "Job":
        self.rows.append(Result(self.file, function or self.function).add(code, message))
        return self


def submissions(folder: Path) -> list[Job]:
    """Each entry is a student's, and gets a job even if there is nothing to run."""
    entries = [p for p in folder.iterdir() if not HIDDEN.match(p.name) and p.name[:2] != "__"]
    entries = sorted(entry for entry in entries if not BOOKS.match(entry.stem))
    package = folder if folder.resolve().name == "cs231n" else folder / "cs231n"
    if (package / "classifiers").is_dir():
        entries = [folder]  # one assignment, with the course's other scripts
    found = {entry: _sources(entry) for entry in entries}
    if not any(found.values()):
        raise InputError(f"{folder}: holds no Python files or notebooks")
    texts = [source.text for sources in found.values() for source in sources.values() if source]
    helpers = set().union(*map(imported, texts)) - sys.stdlib_module_names
    jobs = []
    for entry, sources in found.items():
        files = [file for file, source in sources.items() if not source or _has_work(source)]
        jobs += [Job(str(file), str(entry)) for file in files]
        blank = Job(str(entry), str(entry))
        someone = entry.is_dir() and entry.name.lower() not in NOT_PEOPLE
        if entry.suffix.lower() in HANDED_IN and entry.is_file():
            jobs.append(blank.ends("not-judged", "it is not a .py file, a notebook or a folder"))
        elif not files and entry.stem not in helpers and (sources or someone):
            jobs.append(blank.ends("no-function", NOTHING))
    return jobs


def _has_work(source: Source) -> bool:
    return bool(DEFINITION.search(source.text)) or source.is_program or source.trains


def _sources(entry: Path) -> dict[Path, Source | None]:
    """None for a file that cannot be read, which says why when it is run."""
    sources: dict[Path, Source | None] = {}
    for file in code_in(entry):
        if not any(map(BOOKS.match, file.with_suffix("").relative_to(entry.parent).parts[1:])):
            sources[file] = None
            with contextlib.suppress(Stop, OSError):
                sources[file] = Source(file)
    return sources
