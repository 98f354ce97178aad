"""Start and end a process of our own quickly. A caller's process is never treated so."""

import atexit
import contextlib
import gc
import importlib
import os
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

# The stand-in for torch's compiler leans on private behaviour, so it is used only with releases
# that the tests have run on.
TESTED_RELEASES = {(2, 16)}


def run_with_fast_exit(main: Callable[[], None]) -> None:
    """Run `main`, which ends in sys.exit, without the collector's passes over torch's objects."""
    status: int | None = None

    @atexit.register  # the first one registered runs last, after every library's own
    def skip_teardown() -> None:
        if status is not None:
            with contextlib.suppress(OSError):
                sys.stdout.flush()
            os._exit(status)

    gc.set_threshold(500_000)
    wait_briefly()
    defer_compiler()
    try:
        main()
    except SystemExit as stop:
        if isinstance(stop.code, int):
            status = stop.code
        raise


def wait_briefly() -> None:
    """Let an idle thread sleep soon. While it spins, a busy machine cannot run the awaited one.

    OpenMP reads this when torch is imported.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")  # GNU's default is 300,000


def torch_release() -> tuple[int, ...]:
    """As in (2, 16), from the name of torch's installed folder, which costs no import."""
    spec = find_spec("torch")
    if spec and spec.origin:
        for folder in Path(spec.origin).parents[1].glob("torch-[0-9]*.[0-9]*.*.dist-info"):
            major, minor = folder.name.removeprefix("torch-").split(".")[:2]
            return int(major), int(minor)
    return ()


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

    if torch_release() in TESTED_RELEASES:
        sys.modules.setdefault("torch._dynamo", Deferred("torch._dynamo"))
