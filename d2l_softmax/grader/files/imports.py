"""Answer a learner's imports: their own helpers first, then the book's names, then stand-ins."""

import builtins
import contextlib
import importlib.util
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import GeneratorType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from .workspace import Workspace

QUIET = {"IPython", "matplotlib_inline", "google"}  # they only display, and nothing is displayed
LIBRARIES = dict(
    torch="torch", nn="torch.nn", F="torch.nn.functional", data="torch.utils.data", np="numpy",
    torchvision="torchvision", transforms="torchvision.transforms", plt="matplotlib.pyplot",
    init="torch.nn.init", math="math", os="os", random="random", sys="sys", time="time",
    collections="collections",
)  # fmt: skip


ClockStopper = Callable[[], contextlib.AbstractContextManager[None]]


class StubCall(NamedTuple):
    name: str
    has_parameters: bool  # it was given a net's parameters, and so may have been meant to train


class StubModule(ModuleType):
    """Stands for a module that is not there, and for whatever is taken from it."""

    _calls: list[StubCall]
    _has_parameters: bool

    def __init__(
        self, name: str, calls: list[StubCall], has_parameters: bool = False, /, **known: object
    ) -> None:
        super().__init__(name)
        vars(self).update(known, __all__=list(known), _calls=calls, _has_parameters=has_parameters)

    def __getattr__(self, name: str) -> "StubModule":
        if name.startswith("__"):
            raise AttributeError(name)
        return StubModule(f"{self.__name__}.{name}", self._calls, self._has_parameters)

    def __call__(self, *args: object, **kwargs: object) -> "StubModule":
        has_parameters = self._has_parameters or any(
            map(_holds_parameters, [*args, *kwargs.values()])
        )
        self._calls.append(StubCall(self.__name__, has_parameters))
        return StubModule(self.__name__, self._calls, has_parameters)

    def __mro_entries__(self, _: object) -> tuple[type, ...]:
        self()
        return ()

    def __enter__(self) -> "StubModule":
        return self

    def __exit__(self, *_: object) -> None: ...


def _holds_parameters(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_parameters, value[:10]))
    if isinstance(value, StubModule):
        return value._has_parameters
    is_a_parameter = getattr(value, "requires_grad", False) and value.is_leaf
    is_an_optimizer = hasattr(value, "param_groups")
    return bool(is_a_parameter or is_an_optimizer or isinstance(value, GeneratorType))


class Importer:
    """Takes the place of `builtins.__import__`."""

    def __init__(self, copy: Workspace, program: bool, clock_stopped: ClockStopper) -> None:
        self.copy, self.program, self.clock_stopped = copy, program, clock_stopped
        self.calls: list[StubCall] = []  # of missing things
        self.starred = False  # names may be missing, as `from missing import *` gave none
        self.real, self.loading = builtins.__import__, False

    def __call__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> object:
        top, arguments = name.partition(".")[0], (name, globals, locals, fromlist, level)
        if level or self.loading:
            return self.real(*arguments)
        if not str((globals or {}).get("__file__")).startswith(str(self.copy.home)):
            return self.library(top, arguments)
        own = self.copy.module(top)
        if own == self.copy.file.with_name(f"{name}.py") and self.is_a_library_too(top, own):
            return self.shadowed(own, arguments)
        if self.program and top in QUIET:
            return StubModule(name, [])
        is_the_book = top.startswith("d2l") and top != "d2l_softmax" and not own
        if not (self.program and is_the_book):
            try:
                return self.real(*arguments) if own else self.library(top, arguments)
            except ImportError:
                if not self.program:
                    raise
        if "*" in (fromlist or ()) and name != "d2l.torch":
            self.starred = True
        return self.stand_in(name, bool(fromlist))

    def is_a_library_too(self, top: str, own: Path) -> bool:
        spec = importlib.util.find_spec(top)
        return bool(spec and spec.origin != str(own))

    def library(self, top: str, arguments: Any) -> object:
        """Its loading is not the learner's time."""
        if top in sys.modules:
            return self.real(*arguments)
        self.loading = True
        try:
            with self.clock_stopped():
                return self.real(*arguments)
        finally:
            self.loading = False

    def shadowed(self, file: Path, arguments: Any) -> object:
        """A helper with a library's name. Python's own names win, as it may be a classmate's."""

        def load() -> ModuleType:
            return import_module(f"{next(iter(self.copy.packages()))}.{file.stem}")

        is_starred = "*" in (arguments[3] or ())
        if is_starred or file.stem not in {*sys.stdlib_module_names, "numpy", "torch"}:
            return load()
        both = ModuleType(file.stem)
        vars(both).update(
            vars(self.real(*arguments)), __getattr__=lambda name: getattr(load(), name)
        )
        return both

    def stand_in(self, name: str, whole: bool) -> StubModule:
        """`d2l.torch` is our book, `d2lzh*` its first edition, and any other either of them."""
        from ... import book
        from ...book import first

        def public(module: ModuleType) -> dict[str, object]:
            return {k: v for k, v in vars(module).items() if k[0] != "_" and k != "first"}

        def train_ch3(*args: Any, **kwargs: Any) -> None:
            second = len(args) + len(kwargs) == 6
            (book if second else first).train_ch3(*args, **kwargs)

        def evaluate_accuracy(a: Any, b: Any) -> float:
            return (book if callable(a) else first).evaluate_accuracy(a, b)

        known = {short: import_module(full) for short, full in LIBRARIES.items()} | public(book)
        known |= dict(
            display=StubModule("display", []), backend_inline=StubModule("backend_inline", [])
        )
        second = StubModule("d2l", self.calls, **known)
        if name == "d2l.torch" and whole:
            return second
        older = public(first)
        if not name.startswith("d2lzh"):
            older |= dict(sgd=book.sgd, train_ch3=train_ch3, evaluate_accuracy=evaluate_accuracy)
        module = StubModule(name, self.calls, **known | older)
        if name.partition(".")[0] == "d2l":
            vars(module)["torch"] = second
        for part in set(name.split(".")[1:]) - {"torch"}:
            vars(module)[part] = module
        return module


def shell(scope: dict[str, Any]) -> object:
    """What a notebook's magics call. A timed line runs, and shell lines do not."""

    def line(name: str, code: str) -> None:
        if name in ("time", "timeit") and not code.startswith("-"):
            exec(code, scope)

    def cell(name: str, argument: str, text: str) -> None:
        if name == "writefile":
            Path(argument).write_text(text, "utf-8")

    return SimpleNamespace(run_line_magic=line, run_cell_magic=cell, system=len, getoutput=list)
