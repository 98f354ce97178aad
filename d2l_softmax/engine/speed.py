"""The two things done for speed that lean on torch's or the C library's insides.

Each is harmless where it does not apply. docs/performance.md gives what they gain.
"""

import contextlib
from collections.abc import Callable

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_LINEAR = getattr(torch.ops.mkldnn, "_linear_pointwise", None)
# On AMD processors MKL leaves AVX-512 unused, and oneDNN, which also ships with torch, does not.
ONEDNN_PAYS = (
    torch.backends.mkl.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
)


def keep_heap() -> None:
    """glibc gives a freed batch's pages back, unless it has seen a larger block freed."""
    torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")


def fast_products(W: Tensor) -> contextlib.AbstractContextManager[object]:
    """Within this, `A @ B` goes to oneDNN, if that suits weights like W."""
    suits = W.is_cpu and W.dtype == torch.float32 and W.numel() >= 2**15
    return _Products() if ONEDNN_PAYS and _LINEAR and suits else contextlib.nullcontext()


class _Products(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., object],
        types: object,
        args: tuple[Tensor, ...] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        if _LINEAR and func in (Tensor.matmul, Tensor.__matmul__) and args[1].ndim == 2:
            return _LINEAR.default(args[0], args[1].T, None, "none", [], "")
        return func(*args, **kwargs or {})
