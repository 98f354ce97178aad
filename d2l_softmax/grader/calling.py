"""Call a function under test with NumPy or torch arguments, and see what it does."""

import copy
import dis
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class Stop(Exception):
    """The function gave nothing to measure. `progress` says how far it got."""

    def __init__(self, code: str, message: str, progress: float = np.inf) -> None:
        self.code, self.message, self.progress = code, message, progress


@dataclass
class Subject:
    function: Callable[..., Any]
    library: str  # "NumPy", "torch" or "torch float32"
    changed: str | None = None  # an argument that a call has modified

    def convert(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray) or self.library == "NumPy":
            return copy.copy(value)
        import torch

        single = self.library == "torch float32" and value.dtype.kind == "f"
        return torch.tensor(value, dtype=torch.float32 if single else None)

    def run(self, *arguments: Any) -> Any:
        try:
            with nullcontext() if self.library == "NumPy" else _on_cpu():
                value = self.function(*arguments)
        except NotImplementedError:
            raise Stop("todo", "it is not written yet") from None
        except (Exception, SystemExit) as error:
            file = getattr(code_of(self.function), "co_filename", "")
            message, line = describe(error, file)
            shapes = ", ".join(str(tuple(a.shape)) for a in arguments if hasattr(a, "shape"))
            raise Stop(
                "exception", message + f" (input shapes: {shapes})" * bool(shapes), line
            ) from None
        return value

    def __call__(self, **inputs: Any) -> Any:
        """The result for copies of the inputs, which are passed by position."""
        arguments = [self.convert(value) for value in inputs.values()]
        value = self.run(*arguments)
        for (name, before), after in zip(inputs.items(), arguments):
            if not np.array_equal(to_array(self.convert(before)), to_array(after)):
                self.changed = name
        if value is None and is_empty(self.function):
            raise Stop("todo", "it is not written yet")
        return value


def _on_cpu() -> Any:
    """Within this, code that asks for CUDA gets the CPU, where its arguments are."""
    import torch

    def here(value: Any) -> Any:
        return "cpu" if isinstance(value, str | torch.device) and "cuda" in str(value) else value

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            if func is torch.Tensor.cuda:
                return args[0]
            return func(*map(here, args), **{k: here(v) for k, v in (kwargs or {}).items()})

    return Mode()


def subjects(function: Callable[..., Any]) -> list[Subject]:
    """The libraries worth trying, the likeliest first, judged by what the function can see."""
    scope, names = getattr(inspect.unwrap(function), "__globals__", {}), names_used(function)

    def packages(values: Iterable[Any]) -> set[str]:
        homes = (
            v.__name__ if inspect.ismodule(v) else getattr(v, "__module__", "") for v in values
        )
        return {str(home).partition(".")[0] for home in homes} & {"numpy", "torch"}

    used = packages(scope[name] for name in names if name in scope) | names & {"numpy", "torch"}
    visible = packages(list(scope.values()))
    libraries = ["NumPy", "torch", "torch float32"]
    if (used or visible) == {"torch"}:
        libraries = libraries[1:] + libraries[:1]
    elif "numpy" in used | visible and "torch" not in sys.modules and "torch" not in used:
        libraries = libraries[:1]
    return [Subject(function, library) for library in libraries]


def first_that_works(attempts: Iterable[T], run: Callable[[T], Any]) -> tuple[T, Any]:
    """An attempt and its result. If all stop, the one that got furthest gives the reason."""
    stops = []
    for attempt in attempts:
        try:
            return attempt, run(attempt)
        except Stop as stop:
            if stop.code == "todo":
                raise
            stops.append(stop)
    raise max(stops, key=lambda stop: stop.progress)


def to_array(value: Any, name: str = "the result") -> np.ndarray:
    try:
        value = value.detach().cpu().tolist() if hasattr(value, "detach") else value
        if value is not None:
            return np.array(value, float)
    except (TypeError, ValueError, RuntimeError):
        pass
    found = "None" if value is None else f"a {type(value).__name__}"
    raise Stop("wrong-shape", f"{name} is {found}, not a number or an array")


def describe(error: BaseException, file: str) -> tuple[str, int]:
    """A sentence about an exception, and the line of the outermost frame in `file`."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno or 0 for frame in frames if frame.filename == file]
    text = " ".join(str(error).split())[:300]
    where = f"line {lines[-1]}" if lines else "calling it"
    return f"{where} raised {type(error).__name__}{': ' * bool(text)}{text}", lines[
        0
    ] if lines else 0


def code_of(function: Any) -> Any:
    return getattr(inspect.unwrap(function), "__code__", None)


def names_used(function: Any) -> set[str]:
    return set(getattr(code_of(function), "co_names", ()))


def is_empty(function: Any) -> bool:
    """Whether the body is `pass`, or otherwise computes nothing."""
    code = code_of(function)
    return (
        bool(code)
        and not code.co_names
        and not any("BINARY" in op.opname for op in dis.get_instructions(code))
    )


def parameters(function: Any) -> list[str]:
    """The names of the positional parameters, in lower case."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # built-in functions may have no signature
        return []
    return [p.name.lower() for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
