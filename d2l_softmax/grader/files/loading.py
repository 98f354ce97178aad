"""Run a submission statement by statement, even if it was written for Python 2 or an old NumPy.

This changes the interpreter, so it belongs in a process of its own.
"""

import __future__

import ast
import builtins
import inspect
import io
import re
import sys
import traceback
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..findings import Mistake, Stop
from ..functions.calling import code_of, describe, place
from . import errors
from .errors import Error
from .imports import ClockStopper, Importer, StubModule, shell
from .source import Source, Statement
from .workspace import Workspace

# Python 2's versions, which return lists.
LISTS = {f.__name__: lambda *args, f=f: list(f(*args)) for f in (range, map, zip, filter)}
BOOKS_LOOPS = {"train_ch3", "train_epoch_ch3", "fit"}
LONGEST_OUTPUT = 10**6  # characters


class Output(io.TextIOWrapper):
    """What a statement prints, up to a limit: each line, with its place in `file`."""

    def __init__(self, file: str = "?") -> None:
        super().__init__(io.BytesIO(), "utf-8")
        self.file, self.room = file, LONGEST_OUTPUT
        self.lines: list[tuple[str, str]] = [("", "")]

    def write(self, text: str) -> int:
        if self.room > 0:
            first, *others = re.split("[\r\n]", text[: self.room])
            started, where = self.lines.pop()
            where = where if started else self._caller()
            self.lines += [(line, where) for line in [started + first, *others]]
            self.room -= len(text)
        return len(text)

    def _caller(self) -> str:
        for frame, line in traceback.walk_stack(inspect.currentframe()):
            if frame.f_code.co_filename.startswith(self.file):
                return place(frame.f_code.co_filename, line)
        return ""


class Submission:
    def __init__(self, source: Source, copy: Workspace, clock_stopped: ClockStopper) -> None:
        self.source, self.path, self.home = source, copy.file, copy.home
        self.statements, self.clock_stopped = list(source.statements(self.path)), clock_stopped
        self.errors: list[Error] = []
        self.functions: dict[types.FunctionType, str] = {}  # every version of each, and its name
        self.importer = Importer(copy, source.is_program, clock_stopped)
        _bring_back_old_names()
        self.scope = _module_scope(copy, as_main=source.is_program)
        if source.python_2:
            self.scope.update(LISTS)
        if source.notebook:
            self.scope.update(get_ipython=lambda: shell(self.scope), display=print)
        builtins.__import__ = self.importer  # type: ignore[assignment]

    def needed(self, wanted: str | None) -> Iterator[Statement]:
        """All but the unused imports, which may be missing or slow."""
        nodes = [statement.node for statement in self.statements if statement.node]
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
            self.errors.append(self._explain(number, error, statement.text))
        for name, value in list(self.scope.items()):
            if self.defines(value):
                self.functions.setdefault(value, name)

    def defines(self, value: object) -> bool:
        """Whether it is a function of this very file."""
        code = code_of(value) if isinstance(value, types.FunctionType) else None
        return bool(code and code.co_filename.startswith(str(self.path)))

    def _explain(self, number: int, error: Exception, text: str) -> Error:
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)][1:]
        codes = [frame.f_code for frame in frames]
        found = Error(number, text, "exception", describe(error, str(self.path))[0])
        found.in_loop = any(c.co_name in BOOKS_LOOPS or "backward" in c.co_names for c in codes)
        if isinstance(error, Mistake):
            found.code = error.code
            return found
        found.missing = error.name if isinstance(error, NameError) else None
        found.assertion = isinstance(error, AssertionError)
        if isinstance(error, ImportError | OSError | EOFError):
            found.excused = True
        elif not self.source.is_program:  # raised in a library, for want of data
            found.excused = not codes or not codes[-1].co_filename.startswith(str(self.home))
        elif stub := self._stub_in(frames):
            found.excused, found.message = True, lacks(stub)
        elif found.missing:
            is_bound = re.search(rf"(?m)(def |^){found.missing}\b", self.source.whole)
            found.excused = self.importer.starred and not is_bound
        else:
            modules = " ".join(frame.f_globals.get("__name__", "") for frame in frames)
            draws_or_downloads = bool(
                re.search(r"\b(matplotlib|(torchvision|sklearn)\.datasets)\.", modules)
            )
            is_ours = errors.comes_of_this_machine(error, self.source.whole)
            found.excused = draws_or_downloads or is_ours
        return found

    def _stub_in(self, frames: list[types.FrameType]) -> str | None:
        """The name of a missing thing that was called, and that these frames use."""
        called = {call.name for call in self.importer.calls}
        for frame in frames:
            for name in frame.f_code.co_names + frame.f_code.co_varnames:
                value = frame.f_locals.get(name, frame.f_globals.get(name))
                if isinstance(value, StubModule) and value.__name__ in called:
                    return value.__name__
        return None


def lacks(missing: str) -> str:
    return f"it needs {missing}, which is missing; put that module beside the file, or install it"


def _bring_back_old_names() -> None:
    past = types.ModuleType("past.builtins")
    vars(past).update(LISTS, xrange=range, long=int, basestring=str)
    vars(builtins).update(xrange=range)
    sys.modules.update({"past": types.ModuleType("past"), "past.builtins": past})
    old: dict[str, Any] = dict(float=float, int=int, bool=bool, float_=np.float64, mat=np.asmatrix)
    old.update(Inf=np.inf, NaN=np.nan, asscalar=np.ndarray.item, row_stack=np.vstack)
    vars(np).update(old | vars(np))


def _module_scope(copy: Workspace, as_main: bool) -> dict[str, Any]:
    """The file's globals, from which it can import its neighbours by any route."""
    sys.dont_write_bytecode = True
    sys.argv[:] = [str(copy.file)]
    sys.path += map(str, copy.folders)
    for name, folder in copy.packages().items():
        sys.modules[name] = types.ModuleType(name)
        sys.modules[name].__path__ = [str(folder)]
    package = next(iter(copy.packages()))
    name = "__main__" if as_main else f"{package}.{copy.file.stem}"
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(__file__=str(copy.file), __package__=package)
    return vars(module)
