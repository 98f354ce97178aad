"""Give each result a folder of its own, and write files whole or not at all."""

import contextlib
import itertools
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
    marker = parent / ".in-use"
    with contextlib.ExitStack() as cleanup:
        try:
            if not parent.is_dir():
                parent.mkdir(parents=True, exist_ok=True)
                cleanup.callback(_remove_if_empty, parent)
            folder = None
            with contextlib.suppress(FileExistsError):
                if out is not None:
                    marker.touch(exist_ok=False)
                    cleanup.callback(marker.unlink, missing_ok=True)
                    folder = parent if os.listdir(parent) == [marker.name] else None
            for n in itertools.takewhile(lambda _: folder is None, itertools.count(1)):
                dated = parent / f"{time.strftime('%Y%m%d-%H%M%S')}-{name}{f'-{n}' * (n > 1)}"
                with contextlib.suppress(FileExistsError):
                    dated.mkdir(parents=True)
                    cleanup.callback(_remove_if_empty, folder := dated)
        except OSError as error:
            raise InputError(
                f"cannot save in {parent}: {error.strerror}; choose another --out"
            ) from error
        yield folder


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
