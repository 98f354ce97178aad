"""Choose a device, and say what is wrong with one that cannot serve."""

import contextlib
from collections.abc import Iterator

import torch

from ..base.errors import InputError, notify

Device = str | torch.device

# Both count a forward pass's multiplications: rows x features x classes.
LARGE_JOB = 2 * 10**10  # a CPU trains on fewer in the second or two that CUDA needs to start
LARGE_STEP = 2 * 10**7  # a CPU takes a smaller step while Python is still launching its kernels


def choose(name: Device = "auto", dtype: torch.dtype = torch.float32) -> torch.device:
    """`auto` takes CUDA only if it can run a kernel: a card may be too old for this torch."""
    if name == "auto":
        if not torch.cuda.is_available():
            return torch.device("cpu")
        if fault := _fault("cuda", dtype):
            notify(f"Using the CPU, as the GPU failed a trial: {fault}")
        return torch.device("cpu" if fault else "cuda")
    if str(name).startswith("cuda") and not torch.backends.cuda.is_built():
        raise InputError(
            f"--device {name} is not available: this is a CPU-only torch; "
            "https://pytorch.org/get-started gives the pip line for a CUDA build"
        )
    if not (fault := _fault(name, dtype)):
        return torch.device(name)
    if not _fault(name, torch.float32):
        raise InputError(f"--device {name} has no float64, which this needs; use --device cpu")
    found = ["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))]
    if torch.backends.mps.is_available():
        found.append("mps")
    raise InputError(f"--device {name} is not available ({fault}); there is {', '.join(found)}")


def _fault(name: Device, dtype: torch.dtype) -> str | None:
    try:
        (torch.ones((), device=name, dtype=dtype) + 1).item()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        return str(error).strip().partition("\n")[0].partition(". ")[0]
    return None


@contextlib.contextmanager
def full_precision() -> Iterator[None]:
    """Real float32 products, even if the caller has allowed TF32 or bfloat16."""
    backends = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul]  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend, precision in zip(backends, before):
            if precision != "none":
                backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, before):
            # What was read may be inherited from torch's general setting, and must stay so.
            backend.fp32_precision = "none"
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision
