"""Places in the learner's own code."""

import os
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import numpy as np
import torch

from ... import tracks
from ..functions.calling import place

_PACKAGES = [torch, np, tracks, tracks.scratch, tracks.concise]
LIBRARIES = tuple(
    folder + os.sep
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib")),
        *(os.path.dirname(package.__file__ or "") for package in _PACKAGES),
    )
)


class Site(NamedTuple):
    file: str
    line: int
    function: str

    def words(self, main: str | None) -> str:
        """`main` is the file that is being checked, if there is one."""
        if main is None:
            if self.function.startswith("<"):  # a lambda, or a cell's own statement
                return f"line {self.line}"
            return f"in {self.function}, line {self.line}"
        if self.file.startswith(main):
            return place(self.file, self.line)
        return f"{Path(self.file).name}, line {self.line}"


def own_sites(frame: FrameType | None) -> Iterator[Site]:
    """The learner's lines that led to this frame, the innermost first."""
    while frame:
        file = frame.f_code.co_filename
        if not file.startswith((*LIBRARIES, "<frozen", "<started")):
            yield Site(file, frame.f_lineno, frame.f_code.co_name)
        frame = frame.f_back
