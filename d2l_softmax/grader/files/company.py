"""Which files are a submission's own. So it has the same company alone and in a class."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

CODE = ".py", ".ipynb"
LARGEST = 50 * 2**20
HIDDEN = re.compile(r"\.|__MACOSX|__pycache__|site-packages$|\.?venv$")
IMPORT = re.compile(r"(?m)^\s*(?:from +([\w.]+) +import +(.*)|import +(.*)|sys\.path.*?\((.*))")


def code_in(entry: Path) -> Iterator[Path]:
    if entry.is_file() and entry.suffix.lower() in CODE:
        yield entry
    for folder, inner, files in os.walk(entry):
        inner[:] = sorted(name for name in inner if not HIDDEN.match(name))
        paths = (Path(folder, name) for name in sorted(files) if not HIDDEN.match(name))
        yield from (path for path in paths if path.suffix.lower() in CODE and path.is_file())


def imported(text: str) -> set[str]:
    """The words of the lines that import, or that extend the import path."""
    modules = (a if a.strip(".") else f"{b} {c} {d}" for a, b, c, d in IMPORT.findall(text))
    return set(re.findall(r"\w+", re.sub(r"\bas +\w+", "", " ".join(modules))))


def _importable(entry: Path, names: set[str]) -> bool:
    """A folder that only shares a module's name, as /sys does, is not walked."""
    inside = os.listdir(entry) if os.path.isdir(entry) and os.access(entry, os.R_OK) else []
    return os.path.isfile(entry) or any(name.endswith(".py") or name in names for name in inside)


def helpers(path: Path, text: str) -> dict[Path, str]:
    """The modules that a file imports, from its own folder or the two above, and their text."""
    found: dict[Path, str] = {}
    waiting, seen = imported(text), set()
    while waiting:
        seen.add(name := waiting.pop())
        entries = (base / entry for base in path.parents[:3] for entry in (f"{name}.py", name))
        for file in (
            f for entry in entries if _importable(entry, seen | waiting) for f in code_in(entry)
        ):
            with contextlib.suppress(OSError):
                if file.suffix == ".py" and file != path and file.stat().st_size <= LARGEST:
                    found[file] = file.read_text("utf-8", "replace")
                    waiting |= imported(found[file]) - seen
    return found


def copy(path: Path, text: str, modules: list[Path], home: Path) -> Path:
    """Copy the file to home/a/b/c, with its modules and the data that it names."""
    names = re.findall(r"""["']((?:\./)?\w[^"'\n:]{0,99})["']""", text)
    data = [path.parent / name for name in names if ".." not in name]
    for file in path, *modules, *data:
        with contextlib.suppress(OSError, ValueError):
            for up, base in enumerate(path.parents[:3]):
                if file.is_relative_to(base) and file.is_file() and file.stat().st_size <= LARGEST:
                    target = home.joinpath(*"abc"[: 3 - up], file.relative_to(base))
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, target)
    return home / "a/b/c" / path.name
