"""CUDA graphs and streams on the CPU, so that the code that captures and replays can run there."""

import contextlib
import functools
import graphlib
from unittest import mock

import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from d2l_softmax.engine import graphs


class Stream:
    """Knows which recorded operations its next one must follow. An event is a set of those."""

    current = None

    def __init__(self, device=None):
        self.awaited = frozenset()

    def record_event(self):
        return self.awaited

    def wait_event(self, event):
        self.awaited |= event

    def wait_stream(self, other):
        self.awaited = other.awaited if other is Stream.current else self.awaited | other.awaited


@contextlib.contextmanager
def on_stream(stream):
    before, Stream.current = Stream.current, stream
    try:
        yield
    finally:
        Stream.current = before


class Recording(TorchDispatchMode):
    """Stands in for a CUDA graph: the same operations on the same storage, with scalars frozen.

    A replay always takes the last operation that may run, so a missing wait gives wrong numbers.
    """

    made = []

    def __init__(self):
        super().__init__()
        self.operations, self.follows, self.undo, self.replays = [], {}, [], 0
        self.made.append(self)

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"):
            with self:
                return op.decompose(*args, **kwargs or {})
        if op._schema.is_mutable:
            self.undo += [(t, t.clone()) for t in tree_leaves(args[0])]
        out = op(*args, **kwargs or {})
        if not op.is_view and op.namespace == "aten":
            number, stream = len(self.operations), Stream.current
            self.follows[number], stream.awaited = stream.awaited, frozenset([number])
            self.operations.append((op, args, kwargs or {}, out))
        return out

    @contextlib.contextmanager
    def capture(self, stream, **_):
        stream.awaited = frozenset()
        with on_stream(stream), self:
            yield
        for tensor, value in reversed(self.undo):  # a real capture runs nothing
            tensor.data.copy_(value)

    @functools.cached_property
    def order(self):
        sorter, ready, order = graphlib.TopologicalSorter(self.follows), [], []
        sorter.prepare()
        while sorter.is_active():
            ready = sorted([*ready, *sorter.get_ready()])
            order.append(ready.pop())
            sorter.done(order[-1])
        return order

    def longest_chain(self):
        lengths = {}
        for number, earlier in self.follows.items():
            lengths[number] = 1 + max((lengths[each] for each in earlier), default=0)
        return max(lengths.values())

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        for number in self.order:
            op, args, kwargs, out = self.operations[number]
            for old, new in zip(tree_leaves(out), tree_leaves(op(*args, **kwargs))):
                if torch.is_tensor(old) and old is not new:
                    old.data.copy_(new)


def one_hot(y, classes):
    """As on CUDA, where the labels are not read back to be checked."""
    return (y[:, None] == torch.arange(classes)).long()


@contextlib.contextmanager
def installed():
    stand_ins = dict(CUDAGraph=Recording, graph=Recording.capture, device=contextlib.nullcontext)
    stand_ins |= dict(Stream=Stream, stream=on_stream, current_stream=lambda: Stream.current)
    Recording.made.clear()
    with (
        mock.patch.multiple(torch.cuda, **stand_ins),
        mock.patch.object(graphs, "DEVICES", {"cpu"}),
        mock.patch.object(graphs, "streams", graphs.streams.__wrapped__),  # none is kept
        mock.patch.object(F, "one_hot", one_hot),
        on_stream(Stream()),
    ):
        yield
