"""Call a function under test with NumPy or torch arguments, and see what it does."""

import copy
import difflib
import dis
import inspect
import traceback
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..findings import Mistake, Stop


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

    def run(self, *arguments: Any, file: Any = None) -> Any:
        """`file` is the learner's function to place an exception in, if not the one called."""
        try:
            with nullcontext() if self.library == "NumPy" else _cpu_mode():
                value = self.function(*arguments)
        except NotImplementedError:
            raise Stop("todo", "it is not written yet") from None
        except (Exception, SystemExit) as error:
            path = getattr(code_of(file or self.function), "co_filename", "")
            message, line = describe(error, path.partition(", cell ")[0])
            shapes = ", ".join(str(tuple(a.shape)) for a in arguments if hasattr(a, "shape"))
            if shapes:
                message += f" (input shapes: {shapes})"
            raise Stop("exception", message, line) from None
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


def on_cpu(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """A torch call that gets the CPU where it asks for a GPU."""
    import torch

    def here(value: Any) -> Any:
        gpu = isinstance(value, str | torch.device) and str(value).startswith(("cuda", "mps"))
        return "cpu" if gpu else value

    if func is torch.Tensor.cuda:
        return args[0]
    return func(*map(here, args), **{name: here(value) for name, value in kwargs.items()})


def _cpu_mode() -> Any:
    import torch

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            return on_cpu(func, args, kwargs or {})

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
    elif used == {"numpy"} and "torch" not in visible:
        libraries = libraries[:1]
    return [Subject(function, library) for library in libraries]


def first_that_works[T](attempts: Iterable[T], run: Callable[[T], Any]) -> tuple[T, Any]:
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


def pair(value: Any, names: str) -> tuple[Any, Any]:
    """The two results of one of the course's functions. Its templates return two Nones."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise Stop("wrong-shape", f"it must return the pair ({names})")
    if value[0] is None and value[1] is None:
        raise Stop("todo", "it is not written yet")
    return value[0], value[1]


def to_array(value: Any, name: str = "the result") -> np.ndarray:
    try:
        value = value.detach().cpu().tolist() if hasattr(value, "detach") else value
        if value is not None:
            return np.array(value, float)
    except (TypeError, ValueError, RuntimeError):
        pass
    found = "None" if value is None else f"a {type(value).__name__}"
    raise Stop("wrong-shape", f"{name} is {found}, not a number or an array")


def describe(error: BaseException, file: str, otherwise: str = "calling it") -> tuple[str, int]:
    """A sentence about an exception, and the line of the outermost frame in `file`."""
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(file or "?")
    ]
    text, where = " ".join(str(error).split())[:300], otherwise
    if frames:
        where = place(frames[-1].filename, frames[-1].lineno)
    if isinstance(error, Mistake):
        message = f"{where}: {text}"
    else:
        message = f"{where} raised {type(error).__name__}: {text}".removesuffix(": ")
    return message, (frames[0].lineno or 0) if frames else 0


def place(file: str, line: int | None) -> str:
    cell = file.partition(", cell ")[2]
    return f"cell {cell}, line {line}" if cell else f"line {line}"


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


def ignored_argument(function: Any) -> str | None:
    """A misspelt parameter, whose body reads the global that it was meant to stand for."""
    if not (code := code_of(function)):
        return None
    steps, scope = list(dis.get_instructions(code)), inspect.unwrap(function).__globals__
    read = {name for step in steps for name in step.argrepr.split(", ")}
    loads = (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    outer = {name.lower(): name for name in loads if not callable(scope.get(name, len))}
    for name in sorted(set(code.co_varnames[: code.co_argcount]) - read - {"self"}):
        if close := difflib.get_close_matches(name.lower(), outer, 1, 0.8):
            meant = outer[close[0]]
            return f"{code.co_name} ignores its argument {name}, and reads the global {meant}"
    return None


def parameters(function: Any, required: bool = False) -> list[str]:
    """The names of the positional parameters, in lower case."""
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # built-in functions may have no signature
        return []
    positional = [p for p in found if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return [p.name.lower() for p in positional if p.default is p.empty or not required]
