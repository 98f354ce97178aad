"""Run a process, and leave nothing running that it started."""

import contextlib
import subprocess
import tempfile
import time
from typing import Any

import psutil

LOOK_SECONDS = 0.5  # between looks for children: seldom enough to leave the timings alone


def run_and_clear_up(command: list[Any], **options: Any) -> tuple[int, str]:
    """Its exit status and error output.

    A trial that runs out of time exits at once. Its children would go on using the GPU during the
    later timings, so they are noted while it lives, and killed when it has ended.
    """
    children: set[psutil.Process] = set()
    with tempfile.TemporaryFile() as errors:  # a pipe would stay open while any child lives
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, **options)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                children.update(psutil.Process(process.pid).children(recursive=True))
            time.sleep(LOOK_SECONDS)

        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        errors.seek(0)
        return process.returncode, errors.read().decode(errors="replace")
