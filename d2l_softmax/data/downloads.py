"""Fetch a file over a connection that may drop, stall or drip."""

import contextlib
import http.client
import os
import shutil
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..base import folders, notebook
from ..base.errors import InputError, notify

TIMEOUT = 15  # seconds in which a server must send something, and on average SLOWEST a second
SLOWEST = 4096  # bytes
TRIES = 4  # in a row that bring next to nothing
LARGE = 2**23  # bytes, which take long enough to be worth a notice
LARGEST = 2**28  # bytes; the largest file is 163 MiB


@contextlib.contextmanager
def session(name: str, files: str, url: str, cache: Path) -> Iterator[tuple[str, Path]]:
    """The address to use, and a folder for the parts. One process downloads at a time.

    `files` says what a user would have to fetch by hand.
    """
    url = (os.environ.get("D2L_SOFTMAX_MIRROR") or url).rstrip("/")
    staging = cache / ".download-parts"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with folders.lock(cache):
            for left in cache.glob(".download-*"):  # by a process that was killed
                shutil.rmtree(left)
            staging.mkdir()
            try:
                yield url, staging
            finally:
                shutil.rmtree(staging)
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = str(error).replace(f"{staging}{os.sep}", "")
        raise InputError(
            f"{name} is not on disk and could not be downloaded from {url} ({cause}); "
            f"try again online, or put {files} in {cache}"
        ) from error


def fetch(url: str, name: str, folder: Path) -> Path:
    """After a break, go on from the last byte received."""
    path, failures, most = folder / name, 0, 0
    path.touch()
    while True:
        try:
            _continue(f"{url}/{name}", path)
            return path
        except (
            ConnectionError,
            TimeoutError,
            http.client.HTTPException,
            urllib.error.URLError,
        ) as error:
            size = path.stat().st_size
            failures, most = 0 if size > most + SLOWEST * TIMEOUT else failures + 1, max(most, size)
            # A server that was never reached, or that says no, will do the same again.
            passing = (
                not isinstance(error, urllib.error.URLError) or getattr(error, "code", 0) >= 500
            )
            if failures >= TRIES or not (passing or size):
                raise
            time.sleep(TIMEOUT / 30 * failures)


def _continue(url: str, path: Path) -> None:
    have = path.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urllib.request.urlopen(request, timeout=TIMEOUT) as reply:
        length, got = int(reply.headers.get("Content-Length", 0)), 0
        if length > LARGE and not have:
            notify(f"Downloading {path.name}, {length / 1e6:.0f} MB")
        before = have if reply.status == 206 else 0  # a server may send the whole file again
        with path.open("ab" if before else "wb") as file, _bar(path, before, length) as bar:
            since, then = time.monotonic(), 0
            while block := reply.read1(2**16):
                got += file.write(block)
                bar.update(len(block))
                if file.tell() > LARGEST:
                    raise ValueError(f"{path.name} is larger than it should be")
                if (elapsed := time.monotonic() - since) > TIMEOUT:
                    if got - then < SLOWEST * elapsed:
                        raise ValueError(f"the server sends under {SLOWEST // 1024} KB a second")
                    since, then = since + elapsed, got
    if got < length:
        raise ConnectionError(f"{path.name} was cut off")


def _bar(path: Path, done: int, to_come: int) -> Any:
    """Progress on standard error, in a terminal or a notebook but not in a log file."""
    from tqdm import tqdm

    total = done + to_come if to_come else None
    hidden = not (sys.stderr and sys.stderr.isatty()) and not notebook.cell()
    return tqdm(
        desc=path.name,
        initial=done,
        total=total,
        unit="B",
        unit_scale=True,
        leave=False,
        disable=hidden,
    )
