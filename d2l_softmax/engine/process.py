"""Start and end a process of our own quickly. A caller's process is never treated so."""

import atexit
import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Callable
from types import ModuleType


def brisk(main: Callable[[], None]) -> None:
    """Run `main`, which ends in sys.exit, without the collector's passes over torch's objects."""
    status: list[int] = []

    @atexit.register  # the first one registered runs last, after every library's own
    def skip_teardown() -> None:
        if status:
            with contextlib.suppress(OSError):
                sys.stdout.flush()
            os._exit(status[0])

    gc.set_threshold(500_000)
    defer_compiler()
    try:
        main()
    except SystemExit as stop:
        status += [stop.code] if isinstance(stop.code, int) else []
        raise


def defer_compiler() -> None:
    """Spare torch.optim its import of the compiler, which takes as long as torch's own.

    It wants only to tell the compiler what to leave alone. Any other use loads the real one.
    """

    class Deferred(ModuleType):
        def disable(self, function: object = None, *_: object, **__: object) -> object:
            return function or self.disable

        def graph_break(self) -> None: ...

        def __getattr__(self, name: str) -> object:
            if name.startswith("__") and name != "__path__":
                raise AttributeError(name)  # someone is looking through sys.modules
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
            return getattr(importlib.import_module(self.__name__), name)

    sys.modules.setdefault("torch._dynamo", Deferred("torch._dynamo"))
