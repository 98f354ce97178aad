"""Choose the number of CPU threads from the size of the work.

Threads wait for one another at the end of every operation. A small operation gains nothing from
them, and when another program holds a core, each wait lasts until the system gives it back.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from contextvars import ContextVar

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

# In one matrix product. The book's step has 2 million, and from here on a second thread pays.
LARGE_PRODUCT = 2**23

# While `one_thread` is in charge: the caller's number of threads.
_available: ContextVar[int | None] = ContextVar("available", default=None)


def chosen_by_user() -> bool:
    """torch does not record a call of set_num_threads, so it shows only as an unusual number."""
    if os.environ.get("OMP_NUM_THREADS") or os.environ.get("MKL_NUM_THREADS"):
        return True
    cores = torch.get_num_interop_threads()  # this too starts as the number of cores
    usual = {cores}
    if hasattr(os, "sched_getaffinity"):
        usual.add(min(cores, len(os.sched_getaffinity(0))))
    return torch.get_num_threads() not in usual


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Work on one thread until `suit` asks for more, and restore the caller's number at the end."""
    if _available.get() is not None or chosen_by_user():
        yield
        return
    before = torch.get_num_threads()
    token = _available.set(before)
    torch.set_num_threads(1)
    try:
        yield
    finally:
        _available.reset(token)
        torch.set_num_threads(before)


def suit(rows: int, weights: Iterable[Tensor]) -> None:
    """Within `one_thread`, take the threads that suit a batch of `rows` passing these weights."""
    available = _available.get()
    if available is None:
        return
    weights = [weight for weight in weights if not is_lazy(weight)]
    convolves = any(weight.ndim > 3 for weight in weights)  # a kernel is applied at every pixel
    large = convolves or rows * sum(weight.numel() for weight in weights) >= LARGE_PRODUCT
    torch.set_num_threads(available if large else 1)


def has_spare_core() -> bool:
    """Whether this module has left a core unused, which work that waits for nothing may take."""
    return (_available.get() or 1) > torch.get_num_threads()
