"""A torch device, "sim", that computes real numbers on the CPU and keeps a GPU's rules.

It refuses to mix with CPU tensors, and counts its kernels and the host's reads. With
`APPLE.on` it lacks what MPS lacks: float64 and a kernel for the hinge loss.
"""

from collections import Counter
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

COUNTS, APPLE, aten = Counter(), SimpleNamespace(on=False), torch.ops.aten
MAY_MIX = {aten.copy_.default, aten.index.Tensor, aten.index_put_.default}
READS = {aten._local_scalar_dense.default, aten.nonzero.default, aten.equal.default}
# A process has one accelerator, so where there is a real one the tests use that.
AVAILABLE = not torch.cuda.is_available()


class SimTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        if APPLE.on and host.dtype == torch.float64:
            raise TypeError("this device does not support float64")
        layout = host.shape, host.stride(), host.storage_offset()
        tensor = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device="sim:0")
        tensor.host = host
        return tensor

    def __repr__(self):
        return f"sim({self.host})"

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"):
            return op.decompose(*args, **kwargs)
        if APPLE.on and "multi_margin" in op.name():
            raise NotImplementedError(f"{op} is not implemented for this device")
        tensors = list(filter(torch.is_tensor, tree_leaves((args, kwargs))))
        if op not in MAY_MIX and any(t.ndim and not isinstance(t, cls) for t in tensors):
            raise RuntimeError(f"{op}: expected all tensors to be on the same device")
        leaves = op is aten.copy_.default and not isinstance(args[0], cls)
        if kwargs.get("device") is not None:
            leaves, kwargs["device"] = kwargs["device"].type == "cpu", torch.device("cpu")
        host = tree_map(lambda t: t.host if isinstance(t, cls) else t, (args, kwargs))
        out = op(*host[0], **host[1])
        masked = op is aten.index.Tensor and any(t.dtype == torch.bool for t in tensors[1:])
        COUNTS["reads" if leaves or masked or op in READS else "kernels"] += not op.is_view
        if leaves:
            return out
        inference = args[0].is_inference() if op.is_view else torch.is_inference_mode_enabled()
        with torch.inference_mode(inference):
            out = tree_map(lambda t: cls(t) if torch.is_tensor(t) else t, out)
        return return_and_correct_aliasing(op, args, kwargs, out)


def empty(size, dtype=None, **_):
    return SimTensor(torch.empty(size, dtype=dtype))


def empty_strided(size, stride, dtype=None, **_):
    return SimTensor(torch.empty_strided(size, stride, dtype=dtype))


def copy_from(source, target, non_blocking=False):
    target.host.copy_(source)
    return target


if AVAILABLE:
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("sim")
    factories = torch.library.Library("aten", "IMPL")
    factories.impl("empty.memory_format", empty, "PrivateUse1")
    factories.impl("empty_strided", empty_strided, "PrivateUse1")
    factories.impl("_copy_from", copy_from, "PrivateUse1")
