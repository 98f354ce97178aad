"""A submission's own files: those in its folder, and in the two folders above that.

Only the modules that it imports are taken, so it gets the same verdict alone and within a class.
"""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

CODE = ".py", ".ipynb"
LARGEST = 50 * 2**20  # bytes
HIDDEN = re.compile(r"\.|__MACOSX|__pycache__|site-packages$|\.?venv$")
IMPORT = re.compile(r"(?m)^\s*(?:from +([\w.]+) +import +(.*)|import +(.*)|sys\.path.*?\((.*))")
QUOTED_PATH = re.compile(r"""["']((?:\./)?\w[^"'\n:]{0,99})["']""")
# In a copy, the three folders have these names, from the top. They are packages too.
COPIED_FOLDERS = "submission", "outer", "inner"


@dataclass(frozen=True)
class Workspace:
    file: Path

    @property
    def folders(self) -> tuple[Path, ...]:
        """Its own first. Two above it reach from cs231n/classifiers to the assignment's top."""
        return tuple(self.file.parents[: len(COPIED_FOLDERS)])

    @property
    def home(self) -> Path:
        """Of a copy: the temporary folder that holds it all."""
        return self.folders[-1].parent

    def packages(self) -> dict[str, Path]:
        """Of a copy: each folder by its name as a package, the file's own first."""
        return {".".join(folder.relative_to(self.home).parts): folder for folder in self.folders}

    def module(self, name: str) -> Path | None:
        """The local file that `import name` would mean."""
        for folder in self.folders:
            for path in folder / f"{name}.py", folder / name / "__init__.py":
                if path != self.file and path.is_file():
                    return path
        return None

    def local_modules(self, text: str) -> dict[Path, str]:
        """The text of each module that the file imports, itself or through another."""
        found: dict[Path, str] = {}
        waiting, seen = imported(text), set()
        while waiting:
            name = waiting.pop()
            seen.add(name)
            for path in self._files_named(name, seen | waiting):
                with contextlib.suppress(OSError):
                    if (
                        path.suffix == ".py"
                        and path != self.file
                        and path.stat().st_size <= LARGEST
                    ):
                        found[path] = path.read_text("utf-8", "replace")
                        waiting |= imported(found[path]) - seen
        return found

    def _files_named(self, name: str, imported_names: set[str]) -> Iterator[Path]:
        for folder in self.folders:
            if os.path.isfile(folder / f"{name}.py"):
                yield folder / f"{name}.py"
            package = folder / name
            inside = (
                os.listdir(package)
                if os.path.isdir(package) and os.access(package, os.R_OK)
                else []
            )
            # A folder that only shares a module's name, as /sys does, is not walked.
            if any(entry.endswith(".py") or entry in imported_names for entry in inside):
                yield from code_in(package)

    def copy(self, home: Path, text: str, modules: list[Path]) -> "Workspace":
        """Copy the file, its modules and the data files that its text names."""
        copy = Workspace(home.joinpath(*COPIED_FOLDERS, self.file.name))
        named = [self.file.parent / name for name in QUOTED_PATH.findall(text) if ".." not in name]
        for path in self.file, *modules, *named:
            for folder, copied_folder in zip(self.folders, copy.folders):
                with contextlib.suppress(OSError, ValueError):
                    if (
                        path.is_relative_to(folder)
                        and path.is_file()
                        and path.stat().st_size <= LARGEST
                    ):
                        target = copied_folder / path.relative_to(folder)
                        target.parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(path, target)
        return copy


def code_in(entry: Path) -> Iterator[Path]:
    if entry.is_file() and entry.suffix.lower() in CODE:
        yield entry
    for folder, inner, files in os.walk(entry):
        inner[:] = sorted(name for name in inner if not HIDDEN.match(name))
        paths = (Path(folder, name) for name in sorted(files) if not HIDDEN.match(name))
        yield from (path for path in paths if path.suffix.lower() in CODE and path.is_file())


def imported(text: str) -> set[str]:
    """The words of the lines that import, or that extend the import path."""
    parts = []
    for module, names, modules, added_path in IMPORT.findall(text):
        parts.append(module if module.strip(".") else f"{names} {modules} {added_path}")
    without_aliases = re.sub(r"\bas +\w+", "", " ".join(parts))
    return set(re.findall(r"\w+", without_aliases))
