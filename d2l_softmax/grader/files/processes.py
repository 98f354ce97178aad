"""Measure and end processes. One may be gone at any moment, or not be ours to look at.

Besides psutil's own errors, macOS then raises OSError, SystemError and others, so every look at
another process ignores them all.
"""

import contextlib

import psutil

MARK = (
    "D2L_SOFTMAX_CHECK"  # an environment variable, which a process keeps when it leaves its parent
)


def family(pid: int) -> list[psutil.Process]:
    found = []
    with contextlib.suppress(Exception):
        found.append(psutil.Process(pid))
        found += found[0].children(recursive=True)
    return found


def marked(value: str) -> list[psutil.Process]:
    """All others that have this value of the mark."""
    found = []
    with contextlib.suppress(Exception):
        for process in psutil.process_iter():
            with contextlib.suppress(Exception):
                if process.environ().get(MARK) == value and process != psutil.Process():
                    found.append(process)
    return found


def usage(processes: list[psutil.Process]) -> tuple[float, int]:
    """Their seconds of CPU time, with those of their ended children, and their bytes of memory."""
    seconds, memory = 0.0, 0
    for process in processes:
        with contextlib.suppress(Exception):
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
            memory += process.memory_info().rss
    return seconds, memory


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(Exception):
            process.kill()
