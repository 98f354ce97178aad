"""Answer a learner's imports: their own helpers first, then the book's names, then stand-ins."""

import builtins
import contextlib
import importlib.util
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

QUIET = {"IPython", "matplotlib_inline", "google"}  # they only display, and nothing is displayed
LIBRARIES = dict(
    torch="torch", nn="torch.nn", F="torch.nn.functional", data="torch.utils.data", np="numpy",
    torchvision="torchvision", transforms="torchvision.transforms", plt="matplotlib.pyplot",
    init="torch.nn.init", math="math", os="os", random="random", sys="sys", time="time",
    collections="collections",
)  # fmt: skip


class Absent(ModuleType):
    """Stands for a module that is not there, and for whatever is taken from it."""

    _used: list[str]

    def __init__(self, name: str, used: list[str], **known: object) -> None:
        super().__init__(name)
        vars(self).update(known, __all__=list(known), _used=used)

    def __getattr__(self, name: str) -> "Absent":
        if name.startswith("__"):
            raise AttributeError(name)
        return Absent(f"{self.__name__}.{name}", self._used)

    def __call__(self, *_: object, **__: object) -> "Absent":
        self._used.append(self.__name__)
        return self

    def __mro_entries__(self, _: object) -> tuple[type, ...]:
        self()
        return ()


class Importer:
    def __init__(
        self, path: Path, home: Path, program: bool, clock: Callable[[bool], None]
    ) -> None:
        """`clock(False)` stops the learner's time while a library loads."""
        self.path, self.home, self.program, self.clock = path, str(home), program, clock
        self.used: list[str] = []  # the missing things that were called
        self.starred = False  # names may be missing, as `from missing import *` gave none
        self.real, self.loading = builtins.__import__, False

    def __call__(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> object:
        top, arguments = name.partition(".")[0], (name, globals, locals, fromlist, level)
        if level or self.loading:
            return self.real(*arguments)
        if not str((globals or {}).get("__file__")).startswith(self.home):
            return self.library(top, arguments)
        own = self.own(top)
        if own == self.path.with_name(f"{name}.py") and self.taken(top, own):
            return self.shadowed(own, arguments)
        if self.program and top in QUIET:
            return Absent(name, [])
        if own or not self.program or not top.startswith("d2l") or top == "d2l_softmax":
            with contextlib.suppress(*[ImportError] * self.program):
                return self.real(*arguments) if own else self.library(top, arguments)
        self.starred |= "*" in (fromlist or ()) and name != "d2l.torch"
        return self.stand_in(name, bool(fromlist))

    def own(self, top: str) -> Path | None:
        files = (f / n for f in self.path.parents[:3] for n in (f"{top}.py", f"{top}/__init__.py"))
        return next((file for file in files if file != self.path and file.is_file()), None)

    def taken(self, top: str, own: Path) -> bool:
        spec = importlib.util.find_spec(top)
        return bool(spec and spec.origin != str(own))

    def library(self, top: str, arguments: Any) -> object:
        if top in sys.modules:
            return self.real(*arguments)
        self.clock(False)
        self.loading = True
        try:
            return self.real(*arguments)
        finally:
            self.loading = False
            self.clock(True)

    def shadowed(self, file: Path, arguments: Any) -> object:
        """A helper with a library's name. Python's own names win, as it may be a classmate's."""

        def load() -> ModuleType:
            return import_module(f"submission.b.c.{file.stem}")

        if file.stem not in {*sys.stdlib_module_names, "numpy", "torch"} or "*" in (
            arguments[3] or ()
        ):
            return load()
        both = ModuleType(file.stem)
        vars(both).update(
            vars(self.real(*arguments)), __getattr__=lambda name: getattr(load(), name)
        )
        return both

    def stand_in(self, name: str, whole: bool) -> Absent:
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
        known |= dict(display=Absent("display", []), backend_inline=Absent("backend_inline", []))
        second = Absent("d2l", self.used, **known)
        if name == "d2l.torch" and whole:
            return second
        older = public(first)
        if not name.startswith("d2lzh"):
            older |= dict(sgd=book.sgd, train_ch3=train_ch3, evaluate_accuracy=evaluate_accuracy)
        module = Absent(name, self.used, **known | older)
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
