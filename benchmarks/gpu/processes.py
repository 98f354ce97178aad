"""Run a process, and leave nothing running that it started."""

import os
import subprocess
import tempfile
import uuid
from typing import Any

from d2l_softmax.grader.files.processes import MARK, kill, marked


def run_and_clear_up(
    command: list[Any], cwd: str | None = None, **variables: str
) -> tuple[int, str]:
    """Its exit status and error output. The variables are added to its environment.

    A trial that runs out of time exits at once, and its children would go on using the GPU during
    the later timings. They inherit a mark, by which they are found.
    """
    mark = uuid.uuid4().hex
    environment = os.environ | variables | {MARK: mark}
    with tempfile.TemporaryFile() as errors:  # a pipe would stay open while any child lives
        status = subprocess.call(
            command, cwd=cwd, env=environment, stdout=subprocess.DEVNULL, stderr=errors
        )
        kill(marked(mark))
        errors.seek(0)
        return status, errors.read().decode(errors="replace")
