"""Save results whole, where their name finds the newest and no earlier one is lost."""

import contextlib
import hashlib
import json
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError, notify
from .report import Report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Out = str | os.PathLike[str] | None
RUN = ["model.pt", "metrics.json", "rows.npy"]
RUN += [f"{track}/{name}" for track in ("scratch", "concise") for name in RUN]
RUN += ["sweep.json", "sweep.png", "curves.png"]


class Destination:
    """Where a result will go. Until `save`, nothing is left there, so a killed run leaves none."""

    def __init__(self, out: Out, name: str, save: bool = True) -> None:
        self.parent, self.named = Path("runs" if out is None else out).expanduser(), out is not None
        self.name, self.wanted = name, save
        if save:
            with self._writing():  # fail before the work, not after it
                places = self.parent, *self.parent.parents
                nearest = next(
                    filter(os.path.exists, places), self.parent
                )  # none, on a missing drive
                with _staging(nearest):
                    pass

    def save(self, report: Report) -> None:
        """The numbers, then the figures, so that a failure to draw loses nothing."""
        if not self.wanted:
            return
        with self._writing():
            files = report.contents()
            self.parent.mkdir(parents=True, exist_ok=True)
            with _staging(self.parent) as staging:
                for name, content in files.items():
                    (staging / name).parent.mkdir(exist_ok=True)
                    (staging / name).write_bytes(content)
                with lock(self.parent):
                    report.folder = folder = self._make_room(bool(set(files) & set(RUN)))
                    _move(list(files), staging, folder)
            for name, figure in report.figures().items():
                if figure:
                    draw(figure, folder / name)
                    report.figure_files = [*report.figure_files, name]

    def _make_room(self, for_a_run: bool) -> Path:
        folder = self.parent
        if self.named and all(name.startswith(".") for name in os.listdir(folder)):
            return folder
        if self.named and for_a_run and (when := saved_at(folder)):
            earlier = _new(folder, f"earlier-{_stamp(when)}")
            try:
                _move([name for name in RUN if (folder / name).is_file()], folder, earlier)
                notify(f"The earlier run is now in {earlier}")
                return folder
            except PermissionError as error:  # Windows does not move a file that is open
                shutil.rmtree(earlier)
                notify(f"The earlier run stays where it is, as {error.filename} is in use")
        return _new(folder, f"{_stamp(time.time())}-{self.name}")

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"cannot save in {self.parent}: {error.strerror}; choose another --out"
            raise InputError(message) from error


def saved_at(folder: Path) -> float | None:
    """When this program saved a run in the folder. Another program's metrics.json is not one."""
    for name, keys in ("metrics.json", {"history", "runs"}), ("sweep.json", {"results"}):
        with contextlib.suppress(OSError, ValueError, TypeError):
            found = set(json.loads((folder / name).read_bytes()))
            if found & keys and found & {"format_version", "differences", "weight_drift", "edges"}:
                return (folder / name).stat().st_mtime
    return None


def lock(folder: Path) -> contextlib.AbstractContextManager[object]:
    """Keeps other processes out. The system frees it if its holder is killed."""
    from filelock import FileLock

    key = hashlib.sha256(os.fsencode(Path.home() / "-") + os.fsencode(folder.resolve()))
    return FileLock(Path(tempfile.gettempdir(), f"d2l-softmax-{key.hexdigest()[:16]}.lock"))


def draw(figure: "Figure", file: Path) -> None:
    """Replace the file once the picture is whole."""
    partial = file.with_name(f".{os.getpid()}-{file.name}")
    try:
        figure.savefig(partial)
        os.replace(partial, file)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def _staging(parent: Path) -> Iterator[Path]:
    """A temporary folder. On Windows, tempfile's tries for ever in a folder that is read-only."""
    folder = parent / f".saving-{uuid.uuid4().hex[:12]}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _move(names: list[str], source: Path, target: Path) -> None:
    """All of the files, or none."""
    moved = []
    try:
        for name in names:
            (target / name).parent.mkdir(exist_ok=True)
            os.replace(source / name, target / name)
            moved.append(name)
    except OSError as error:
        try:
            for name in moved:
                os.replace(target / name, source / name)
        except OSError as worse:  # nothing may now be removed, and no caller expects this kind
            raise InputError(f"some files of {source} are left in {target}: {worse}") from error
        raise
    for folder in {(source / name).parent for name in names} - {source}:
        with contextlib.suppress(OSError):  # it holds other files too
            folder.rmdir()


def _stamp(when: float) -> str:
    return time.strftime("%Y%m%d-%H%M%S", time.localtime(when))


def _new(parent: Path, name: str) -> Path:
    """A folder of this name, or else with -2, -3, ... after it."""
    folder, attempt = parent / name, 1
    while True:
        try:
            folder.mkdir()
            return folder
        except FileExistsError:
            attempt += 1
            folder = parent / f"{name}-{attempt}"
