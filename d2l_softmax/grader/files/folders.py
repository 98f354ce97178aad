"""Who handed in what, and which files are a submission's own."""

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ...base.errors import InputError
from ..findings import KNOWN, Result, Stop
from .source import DEFINITION, LARGEST, Source

CODE = ".py", ".ipynb"
HANDED_IN = ".zip", ".rar", ".7z", ".tar", ".gz", ".pdf", ".doc", ".docx", ".html"
NOT_PEOPLE = {"data", "dataset", "datasets", "runs", "img", "images", "figures"}
HIDDEN = re.compile(r"\.|__MACOSX|__pycache__|site-packages$|\.?venv$")
BOOKS = re.compile(r"d2l(zh\w*)?$")  # the book's package, which is not the learner's work


def submissions(folder: Path) -> list[Result]:
    """A blank row for each file to run, and a finished one for each entry that has none."""
    entries = sorted(p for p in folder.iterdir() if not HIDDEN.match(p.name) and p.name[:2] != "__")
    package = folder if folder.resolve().name == "cs231n" else folder / "cs231n"
    if (package / "classifiers").is_dir():
        entries = [folder]  # one assignment, with the course's other scripts
    rows: list[Result] = []
    found = {
        entry: _sources(entry)
        for entry in entries
        if not BOOKS.match(entry.stem) or entry == folder
    }
    texts = [s.text for sources in found.values() for s in sources.values() if s]
    helpers = set().union(*map(imported, texts)) - sys.stdlib_module_names
    for entry, sources in found.items():
        files = [str(file) for file, source in sources.items() if not source or _has_work(source)]
        rows += [Result(file, None, student=str(entry)) for file in files]
        blank = Result(str(entry), None, student=str(entry))
        someone = entry.is_dir() and entry.name.lower() not in NOT_PEOPLE
        if entry.suffix.lower() in HANDED_IN and entry.is_file():
            rows.append(blank.add("not-judged", "it is not a .py file, a notebook or a folder"))
        elif not files and entry.stem not in helpers and (sources or someone):
            rows.append(blank.add("no-function", nothing()))
    if not any(found.values()):
        raise InputError(f"{folder}: holds no Python files or notebooks")
    return rows


def nothing() -> str:
    return f"it trains nothing, and defines none of {', '.join(KNOWN)}"


def _has_work(source: Source) -> bool:
    return source.is_program or bool(DEFINITION.search(source.text))


def _sources(entry: Path) -> dict[Path, Source | None]:
    """None for a file that cannot be read, which says why when it is run."""
    sources: dict[Path, Source | None] = {}
    for file in _code(entry):
        if not any(map(BOOKS.match, file.with_suffix("").relative_to(entry.parent).parts[1:])):
            sources[file] = None
            with contextlib.suppress(Stop, OSError):
                sources[file] = Source(file)
    return sources


def _code(entry: Path) -> Iterator[Path]:
    if entry.is_file() and entry.suffix.lower() in CODE:
        yield entry
    for folder, inner, files in os.walk(entry):
        inner[:] = sorted(name for name in inner if not HIDDEN.match(name))
        paths = (Path(folder, name) for name in sorted(files) if not HIDDEN.match(name))
        yield from (path for path in paths if path.suffix.lower() in CODE and path.is_file())


def imported(text: str) -> set[str]:
    """The words of the lines that import, or that extend the import path."""
    lines = re.findall(
        r"(?m)^\s*(?:from +([\w.]+) +import +(.*)|import +(.*)|sys\.path.*?\((.*))", text
    )
    modules = (a if a.strip(".") else f"{b} {c} {d}" for a, b, c, d in lines)
    return set(re.findall(r"\w+", re.sub(r"\bas +\w+", "", " ".join(modules))))


def copy_own_files(source: Source, home: Path) -> Path:
    """Copy the file, the modules that it imports from up to two folders above, and the data that
    it names. So a submission has the same company alone and in a class."""
    path = source.path.absolute()
    path = path.parent.resolve() / path.name
    bases = path.parents[:3]
    places = [home.joinpath(*"abc"[: 3 - up]) for up in range(3)]

    def copy(file: Path, up: int) -> bool:
        target = places[up] / file.relative_to(bases[up])
        if target.exists() or file.stat().st_size > LARGEST:
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        return bool(shutil.copyfile(file, target))

    copy(path, 0)
    waiting, seen = imported(source.text), set()
    while waiting:
        seen.add(name := waiting.pop())
        for up, base in enumerate(bases):
            for entry in base / f"{name}.py", base / name:
                with contextlib.suppress(OSError):
                    for file in _code(entry):
                        if file.suffix == ".py" and copy(file, up):
                            waiting |= imported(file.read_text("utf-8", "replace")) - seen
    for name in re.findall(r"""["']((?:\./)?\w[^"'\n:]{0,99})["']""", source.text):
        with contextlib.suppress(OSError, ValueError):
            if ".." not in name and (bases[0] / name).is_file():
                copy(bases[0] / name, 0)
    return places[0] / path.name
