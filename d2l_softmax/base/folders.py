"""Give each result a folder of its own, and write files whole or not at all."""

import contextlib
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .errors import InputError
from .report import Report

Out = str | os.PathLike[str] | None


@contextlib.contextmanager
def claim(out: Out, name: str, save: bool = True) -> Iterator[Path | None]:
    """`out` if it is new or empty; otherwise a new dated folder in it, or in runs/."""
    if not save:
        yield None
        return
    parent = Path("runs" if out is None else out).expanduser()
    with contextlib.ExitStack() as cleanup:
        try:
            if not parent.is_dir():
                parent.mkdir(parents=True, exist_ok=True)
                cleanup.callback(_remove_if_empty, parent)
            if out is not None and _reserve(parent, cleanup):
                folder = parent
            else:
                folder = _new_dated(parent, name)
                cleanup.callback(_remove_if_empty, folder)
        except OSError as error:
            message = f"cannot save in {parent}: {error.strerror}; choose another --out"
            raise InputError(message) from error
        yield folder


def _reserve(folder: Path, cleanup: contextlib.ExitStack) -> bool:
    """Whether the folder is empty. A marker keeps other processes from finding the same."""
    marker = folder / ".in-use"
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return False
    cleanup.callback(marker.unlink, missing_ok=True)
    return os.listdir(folder) == [marker.name]


def _new_dated(parent: Path, name: str, attempt: int = 1) -> Path:
    folder = parent / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}{f'-{attempt}' * (attempt > 1)}"
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        return _new_dated(parent, name, attempt + 1)
    return folder


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary name, which becomes `path` once the block has finished."""
    partial = path.with_name(f".{os.getpid()}-{path.name}")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write(report: Report, folder: Path, figure: str | None, numbers: str = "metrics.json") -> None:
    """The report's numbers, then its figure, so that a failure to draw loses nothing."""
    with atomic(folder / numbers) as path:
        report.folder = None  # a saved file should not name its own place
        path.write_text(report.to_json() + "\n")
    report.folder = folder
    if figure:
        draw(report.figure(), folder / figure)


def draw(figure: Any, file: Path) -> None:
    if figure:
        with atomic(file) as path:
            figure.savefig(path)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
