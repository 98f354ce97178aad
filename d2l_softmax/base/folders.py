"""Save results whole, where their name finds the newest and no earlier one is lost."""

import contextlib
import hashlib
import json
import os
import tempfile
import time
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
                nearest = next(p for p in (self.parent, *self.parent.parents) if p.exists())
                tempfile.TemporaryFile(dir=nearest).close()

    def save(self, report: Report) -> None:
        """The numbers, then the figures, so that a failure to draw loses nothing."""
        if not self.wanted:
            return
        with self._writing():
            files = report.contents()
            self.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.parent, prefix=".saving-") as staging:
                for name, content in files.items():
                    Path(staging, name).parent.mkdir(exist_ok=True)
                    Path(staging, name).write_bytes(content)
                with lock(self.parent):
                    report.folder = folder = self._make_room(bool(set(files) & set(RUN)))
                    _move(list(files), Path(staging), folder)
            for name, figure in report.figures().items():
                if figure:
                    draw(figure, folder / name)
                    report.figure_files = [*report.figure_files, name]

    def _make_room(self, for_a_run: bool) -> Path:
        folder = self.parent
        if self.named and all(name.startswith(".") for name in os.listdir(folder)):
            return folder
        if not (self.named and for_a_run and (when := saved_at(folder))):
            return _new(folder, f"{_stamp(time.time())}-{self.name}")
        earlier = _new(folder, f"earlier-{_stamp(when)}")
        _move([name for name in RUN if (folder / name).is_file()], folder, earlier)
        notify(f"The earlier run is now in {earlier}")
        return folder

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


def _move(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(exist_ok=True)
        os.replace(source / name, target / name)
        if "/" in name and not any((source / name).parent.iterdir()):
            (source / name).parent.rmdir()


def _stamp(when: float) -> str:
    return time.strftime("%Y%m%d-%H%M%S", time.localtime(when))


def _new(parent: Path, name: str, attempt: int = 1) -> Path:
    folder = parent / (name + f"-{attempt}" * (attempt > 1))
    try:
        folder.mkdir()
    except FileExistsError:
        return _new(parent, name, attempt + 1)
    return folder
