"""The two tracks, even where a learner's own scratch.py or concise.py stands in their way."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

FOLDER = Path(__file__).resolve().parents[1]  # holds both tracks


def _load(name: str) -> ModuleType:
    """The package beside this one: under its own name if that is free, else under a private one."""
    home = FOLDER / name / "__init__.py"
    if name in sys.modules:
        found = getattr(sys.modules[name], "__file__", None)
    else:
        found = getattr(importlib.util.find_spec(name), "origin", None)  # this runs no code
    if found and Path(found).resolve() == home.resolve():
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(f"{__package__}._{name}", home)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    import concise as concise
    import scratch as scratch
else:
    scratch, concise = _load("scratch"), _load("concise")

TRACKS = {"scratch": scratch, "concise": concise}


def describe(function: Callable[..., object]) -> str:
    """As in "`Model.backward` in scratch/model.py"."""
    function = getattr(function, "func", function)  # a partial
    if not inspect.isfunction(function):
        return f"`{type(function).__name__}`"
    file = Path(function.__code__.co_filename).resolve()
    shown = file.relative_to(FOLDER).as_posix() if file.is_relative_to(FOLDER) else file.name
    return f"`{function.__qualname__}` in {shown}"
