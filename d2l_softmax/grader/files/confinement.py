"""Keep a program's writes within its temporary folder, and keep it off the network.

A write to a path outside lands on a twin of that path inside, and later reads find the twin. An
audit hook refuses whatever reaches the system in another way. This changes the interpreter, so it
belongs in a process of its own. It contains accidents, not attacks.
"""

import builtins
import contextlib
import functools
import io
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

LARGEST_FILE = 2**28  # bytes
# Audit events that change a file, and which of their arguments name one.
CHANGES = {"os.remove": [0], "os.rename": [0, 1], "os.mkdir": [0], "os.rmdir": [0]}
CHANGES |= {"os.truncate": [0], "shutil.rmtree": [0], "os.symlink": [1], "os.link": [0, 1]}
CHANGES |= {"os.chmod": [0], "os.chown": [0], "os.utime": [0], "sqlite3.connect": [0]}
NETWORK = {"socket.connect", "socket.getaddrinfo", "socket.sendto"}
WRITING_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_stat, _mkdir = os.stat, os.mkdir  # the system's own


class Twins:
    def __init__(self, home: Path) -> None:
        self.home, self.any_made = home, False

    def is_outside(self, path: Any) -> bool:
        if not isinstance(path, str | bytes | os.PathLike) or os.fsdecode(path) == os.devnull:
            return False  # an open file or its number, say
        return not Path(os.path.realpath(os.fsdecode(path))).is_relative_to(self.home)

    def twin(self, path: Any) -> Path:
        whole = Path(os.path.abspath(os.fsdecode(path)))
        drive = "".join(filter(str.isalnum, whole.drive))
        return self.home.joinpath("outside", drive, *whole.parts[1:])

    def to_write(self, path: Any) -> Any:
        """The path to write to, with the folders above it made."""
        if self.is_outside(path):
            path, self.any_made = self.twin(path), True
        if isinstance(path, str | bytes | os.PathLike):
            for folder in reversed(Path(os.path.abspath(os.fsdecode(path))).parents):
                if folder.is_relative_to(self.home):
                    with contextlib.suppress(OSError):  # it is there, or the write will say why not
                        _mkdir(folder)
        return path

    def to_read(self, path: Any) -> Any:
        """The twin, if the program has written one. A folder that is really there stays itself."""
        if not self.any_made or not isinstance(path, str | bytes | os.PathLike):
            return path
        twin = self.twin(path)
        if not _exists(twin) or (_exists(os.path.join(twin, "")) and _exists(path)):
            return path
        return twin

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if event in NETWORK:
            raise OSError("check gives a program no network")
        places = [0] if event == "open" and args[2] & WRITING_FLAGS else CHANGES.get(event, [])
        for path in (args[k] for k in places):
            if self.is_outside(path):
                raise PermissionError(f"check lets a program write only in its own folder: {path}")


def _exists(path: Any) -> bool:
    try:
        _stat(path)
    except (OSError, ValueError):
        return False
    return True


def confine(home: Path, working_folder: Path) -> None:
    os.chdir(working_folder)
    tempfile.tempdir = os.environ["TMPDIR"] = str(home)
    with contextlib.suppress(ImportError):  # Windows has no such limit
        import resource

        limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if limit == resource.RLIM_INFINITY or limit > LARGEST_FILE:  # a tighter one must stay
            resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
    twins = Twins(home)
    _redirect_python(twins)
    if "torch" in sys.modules:
        _redirect_torch(twins)
    sys.addaudithook(twins.audit)


def _redirect_python(twins: Twins) -> None:
    real_open, real_os_open = io.open, os.open

    def open_file(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        writes = bool(set(mode) & set("wax+"))
        return real_open((twins.to_write if writes else twins.to_read)(file), mode, *args, **kwargs)

    def os_open(path: Any, flags: int, *args: Any, **kwargs: Any) -> int:
        if kwargs.get("dir_fd") is None:
            path = twins.to_write(path) if flags & WRITING_FLAGS else twins.to_read(path)
        return real_os_open(path, flags, *args, **kwargs)

    builtins.open = io.open = open_file
    os.open = os_open
    _redirect(os, "mkdir", twins.to_write)
    for name in "stat", "listdir", "scandir", "remove", "unlink", "chmod", "utime", "chdir":
        _redirect(os, name, twins.to_read)
    for name in "rename", "replace":
        _redirect(os, name, twins.to_read, twins.to_write)


def _redirect_torch(twins: Twins) -> None:
    """Torch opens these files in C++, where no audit hook sees it."""
    import torch

    def unchanged(value: object) -> object:
        return value

    def as_text(path: Any) -> Any:
        path = twins.to_write(path)
        return os.fspath(path) if isinstance(path, os.PathLike) else path

    native: Any = torch._C
    _redirect(native.PyTorchFileWriter, "__init__", unchanged, as_text)  # behind torch.save


def _redirect(module: Any, name: str, *changes: Callable[[Any], Any]) -> None:
    """Pass the function's first arguments through these changes."""
    real = getattr(module, name)

    @functools.wraps(real)
    def redirected(*args: Any, **kwargs: Any) -> Any:
        if not any(value is not None for key, value in kwargs.items() if key.endswith("dir_fd")):
            args = (*(change(arg) for change, arg in zip(changes, args)), *args[len(changes) :])
        return real(*args, **kwargs)

    setattr(module, name, redirected)
    for supported in os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks:
        if module is os and real in supported:  # shutil asks these sets what it may pass
            supported.add(redirected)
