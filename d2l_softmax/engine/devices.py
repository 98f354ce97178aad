"""Choose a device, and make a track's step fast on it from outside."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from scratch.metrics import Step

from .errors import InputError

_ONEDNN = torch.backends.mkl.is_available() and getattr(torch.ops.mkldnn, "_linear_pointwise", None)


def choose(name: str | torch.device = "auto", dtype: torch.dtype = torch.float32) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
            raise RuntimeError
        torch.zeros((), device=device, dtype=dtype).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        found = ", ".join(["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))])
        raise InputError(f"--device {name} is not available; this machine has {found}") from error
    return device


def cpu_matmul(A: Tensor, B: Tensor) -> Tensor:
    """A @ B in float32, for a matrix B. On AMD processors oneDNN is twice as fast as MKL."""
    if _ONEDNN and A.numel() * B.shape[1] >= 2**20:
        return _ONEDNN.default(A, B.T, None, "none", [], "")
    return A @ B


def compiled(step: Step, state: list[Tensor], batch_size: int) -> Step:
    """`step` under torch.compile, with CUDA graphs on a GPU. A short batch runs as it is."""
    graphs = state[0].is_cuda
    for tensor in state:
        torch._dynamo.mark_static_address(tensor)  # a graph may update only what never moves
    fast = torch.compile(step, mode="reduce-overhead" if graphs else None, dynamic=False)

    def either(X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        if len(y) < batch_size:
            return step(X, y)
        if graphs:
            torch.compiler.cudagraph_mark_step_begin()
        try:
            return fast(X, y)
        except torch._dynamo.exc.BackendCompilerFailed as error:
            cause = str(error.inner_exception).partition("\n")[0]
            raise InputError(f"--compile does not work on this machine: {cause}") from error

    return either


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Real float32 products, even if the caller has allowed TF32 or bfloat16."""
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend, precision in zip(backends, before):
            if precision != "none":
                backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, before):
            backend.fp32_precision = precision
