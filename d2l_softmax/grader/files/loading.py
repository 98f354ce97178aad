"""Run a submission statement by statement, even if it was written for Python 2 or an old NumPy.

This changes the interpreter, so it belongs in a process of its own.
"""

import __future__

import ast
import builtins
import difflib
import io
import re
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..findings import Stop
from ..functions.calling import code_of, describe
from .imports import Absent, Importer, shell
from .source import Source, Statement

# Python 2's versions, which return lists.
LISTS = {f.__name__: lambda *args, f=f: list(f(*args)) for f in (range, map, zip, filter)}
LOOPS = {"train_ch3", "train_epoch_ch3", "fit"}
# What a machine with the learner's packages, data, GPU and versions would not have raised.
ELSEWHERE = re.compile(r"(?i)cuda|\bAbsent\b|\b[156]0000\b")
SLICED = re.compile(r"\[:?\d\d_?000\b|= *[45]\d_?000\b")  # at a row that the sample lacks


@dataclass
class Error:
    statement: int
    text: str  # of the statement
    code: str
    message: str
    excused: bool = False  # it comes of this machine, or of the few batches served
    in_loop: bool = False  # it was raised within a function that trains
    assertion: bool = False
    missing: str | None = None  # a NameError's name


class Output(io.TextIOWrapper):
    """What a statement prints, up to a limit."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO(), "utf-8")
        self.text = ""

    def write(self, text: str) -> int:
        self.text += text[: max(0, 10**6 - len(self.text))]
        return len(text)


class Submission:
    def __init__(self, source: Source, path: Path, clock: Callable[[bool], None]) -> None:
        """`path` is the copy to run, three folders down in a temporary one."""
        self.source, self.path, self.home = source, path, path.parents[3]
        self.statements = list(source.statements(path))
        self.errors: list[Error] = []
        self.functions: dict[types.FunctionType, str] = {}  # every version of each, and its name
        self.importer = Importer(path, self.home, source.is_program, clock)
        self.scope = _prepare(
            path, "__main__" if source.is_program else f"submission.b.c.{path.stem}"
        )
        self.scope.update(LISTS if source.python_2 else {})
        if source.notebook:
            self.scope.update(get_ipython=lambda: shell(self.scope), display=print)
        builtins.__import__ = self.importer  # type: ignore[assignment]

    def needed(self, wanted: str | None) -> Iterator[Statement]:
        """All but the unused imports, which may be missing or slow."""
        nodes = [s.node for s in self.statements if s.node]
        used = {n.id for node in nodes for n in ast.walk(node) if isinstance(n, ast.Name)}
        for statement in self.statements:
            if isinstance(node := statement.node, ast.Import | ast.ImportFrom):
                names = {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
                if not names & (used | {"*", wanted}) and "get_ipython" not in used:
                    continue
            yield statement

    def run(self, number: int, statement: Statement) -> None:
        """An error is noted, and the next statement runs all the same."""
        if not statement.node:
            self.errors.append(Error(number, statement.text, "syntax-error", statement.fault))
            return
        try:
            module, flags = ast.Module([statement.node], []), __future__.annotations.compiler_flag
            exec(compile(module, statement.file, "exec", flags), self.scope)
        except MemoryError:
            raise Stop("memory", "it asked for more memory than there is") from None
        except Exception as error:
            self.errors.append(self.explain(number, error, statement.text))
        for name, value in list(self.scope.items()):
            if self.defines(value):
                self.functions.setdefault(value, name)

    def defines(self, value: object) -> bool:
        """Whether it is a function of this very file."""
        code = code_of(value) if isinstance(value, types.FunctionType) else None
        return bool(code and code.co_filename.startswith(str(self.path)))

    def explain(self, number: int, error: Exception, text: str) -> Error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][1:]
        found = Error(number, text, "exception", describe(error, str(self.path))[0])
        found.missing = error.name if isinstance(error, NameError) else None
        found.assertion = isinstance(error, AssertionError)
        codes = [frame.f_code for frame in frames]
        found.in_loop = any(code.co_name in LOOPS or "backward" in code.co_names for code in codes)
        found.excused = isinstance(error, ImportError | OSError | EOFError)
        if self.source.is_program:
            found.excused |= self.is_ours(error, frames, found.missing)
        else:  # raised in a library, for want of data
            found.excused |= not codes or not codes[-1].co_filename.startswith(str(self.home))
        return found

    def is_ours(self, error: Exception, frames: list[types.FrameType], missing: str | None) -> bool:
        """Whether it comes of the stand-ins, the small data, the CPU or today's libraries."""
        text, importer = self.source.whole, self.importer
        for frame in frames:
            names, scope = frame.f_code.co_names + frame.f_code.co_varnames, frame.f_globals
            values = (frame.f_locals.get(name, scope.get(name)) for name in names)
            if any(isinstance(v, Absent) and v.__name__ in importer.used for v in values):
                return True
            if scope.get("__name__", "").startswith("matplotlib"):
                return True
        if missing:
            return importer.starred and not re.search(rf"(?m)(def |^){missing}\b", text)
        if isinstance(error, ZeroDivisionError | IndexError | ValueError) and SLICED.search(text):
            return True
        return _outdated(error) or bool(ELSEWHERE.search(str(error)))


def _outdated(error: Exception) -> bool:
    """A module's missing name is from another version, unless it is a near miss of one there."""
    if not (isinstance(error, AttributeError) and isinstance(error.obj, types.ModuleType)):
        return False
    return not difflib.get_close_matches(error.name or "", dir(error.obj), 1, 0.8)


def _prepare(path: Path, name: str) -> dict[str, Any]:
    """Bring back the old names, and let the file import its neighbours."""
    past = types.ModuleType("past.builtins")
    vars(past).update(LISTS, xrange=range, long=int, basestring=str)
    vars(builtins).update(xrange=range)
    sys.modules.update({"past": types.ModuleType("past"), "past.builtins": past})
    old: dict[str, Any] = dict(float=float, int=int, bool=bool, float_=np.float64, mat=np.asmatrix)
    old.update(Inf=np.inf, NaN=np.nan, asscalar=np.ndarray.item, row_stack=np.vstack)
    vars(np).update(old | vars(np))

    sys.dont_write_bytecode = True
    sys.argv[:] = [str(path)]
    sys.path += map(str, path.parents[:3])  # as in assignment1/cs231n/classifiers
    for package, folder in zip(("submission.b.c", "submission.b", "submission"), path.parents):
        sys.modules[package] = types.ModuleType(package)
        sys.modules[package].__path__ = [str(folder)]
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(__file__=str(path), __package__="submission.b.c")
    return vars(module)
