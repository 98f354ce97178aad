"""Tell whether the tracks have been edited, in their files or at run time.

A CUDA graph repeats the kernels and none of the Python, so it could ignore a student's edit.
"""

import inspect
import sys
import zlib

from .. import tracks

# Of the tracks whose replay has been shown, on a GPU, to equal their eager steps.
PROVEN_TRACKS = "80c55dce"


def tracks_are_proven() -> bool:
    return fingerprint() == PROVEN_TRACKS and not _patched()


def fingerprint() -> str:
    """Changes with any edit of the tracks' files, and with a loss that is added at run time."""
    texts = []
    for name, package in tracks.TRACKS.items():
        files = sorted((tracks.FOLDER / name).glob("*.py"), key=str)
        texts += [file.read_text("utf-8", "replace") for file in files]
        texts += sorted(package.LOSSES)
    return f"{zlib.crc32(''.join(texts).encode()):08x}"


def _patched() -> bool:
    """Whether a loss, function or method has been replaced by one from elsewhere."""
    functions = [loss for package in tracks.TRACKS.values() for loss in package.LOSSES.values()]
    modules = [module for name, module in list(sys.modules.items()) if _in_a_track(name)]
    for module in modules:
        for value in vars(module).values():
            if inspect.isfunction(value):
                functions.append(value)
            elif inspect.isclass(value) and _in_a_track(value.__module__):
                functions += filter(inspect.isfunction, vars(value).values())
    # A wrapper may copy its function's `__module__`, but it keeps its own globals.
    homes = [getattr(function, "__globals__", {}).get("__name__", "") for function in functions]
    return not all(map(_in_a_track, homes))


def _in_a_track(module: str) -> bool:
    return any(f"{module}.".startswith(f"{track.__name__}.") for track in tracks.TRACKS.values())
