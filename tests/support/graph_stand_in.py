"""CUDA graphs on the CPU, so that the code that captures and replays them can run there."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from d2l_softmax.engine import problem


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: the same operations on the same storage, with scalars frozen."""

    made = []

    def __init__(self):
        super().__init__()
        self.operations, self.undo, self.replays = [], [], 0
        self.made.append(self)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"):
            with self:
                return op.decompose(*args, **kwargs or {})
        if op._schema.is_mutable:
            self.undo += [(t, t.clone()) for t in tree_leaves(args[0])]
        out = op(*args, **kwargs or {})
        if not op.is_view and op.namespace == "aten":
            self.operations.append((op, args, kwargs or {}, out))
        return out

    @contextlib.contextmanager
    def capture(self, stream):
        with self:
            yield
        for tensor, value in reversed(self.undo):  # a real capture runs nothing
            tensor.data.copy_(value)

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for op, args, kwargs, out in self.operations:
            for old, new in zip(tree_leaves(out), tree_leaves(op(*args, **kwargs))):
                if torch.is_tensor(old) and old is not new:
                    old.data.copy_(new)


@contextlib.contextmanager
def installed():
    stream = SimpleNamespace(wait_stream=lambda other: None)
    stand_ins = dict(CUDAGraph=Recording, graph=Recording.capture)
    stand_ins |= dict.fromkeys(["Stream", "current_stream"], lambda: stream)
    stand_ins |= dict.fromkeys(["device", "stream"], contextlib.nullcontext)
    Recording.made.clear()
    with (
        mock.patch.multiple(torch.cuda, **stand_ins),
        mock.patch.object(problem, "GRAPH_DEVICES", {"cpu"}),
    ):
        yield
