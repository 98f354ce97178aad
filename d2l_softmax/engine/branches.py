"""While a CUDA graph is captured, let each operation wait only for those that it needs.

On one stream a step is a chain of some forty tiny kernels. The next step needs only a third of
them, as the rest find the loss and count the right answers. Spread over several streams, they
become branches of the graph, which the GPU runs side by side. The arithmetic stays the same.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.cuda import Event, Stream
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from ..base.errors import InputError

aten = torch.ops.aten
READS_BY_PYTHON = {aten.item, aten._local_scalar_dense, aten.is_nonzero, aten.equal, aten.allclose}


class Branches(TorchDispatchMode):
    """Within this, every tensor operation goes to one of `streams`. They all join at the end."""

    def __init__(self, streams: list[Stream], device: torch.device) -> None:
        super().__init__()
        self.streams, self.device = list(streams), device  # the longest unused is first
        self.latest: dict[Stream, Event] = {}  # the end of each stream's last operation
        # Both by the address of a tensor's memory:
        self.last_write: dict[int, Event] = {}
        self.reads_since: dict[int, list[Event]] = defaultdict(list)
        self.kept: list[object] = []  # freed memory could be reused while a branch still reads it

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or else the first operation imports torch's compiler, which takes seconds

    def __enter__(self) -> "Branches":
        for stream in self.streams:
            stream.wait_stream(torch.cuda.current_stream())
        return super().__enter__()

    def __exit__(self, *error: Any) -> None:
        super().__exit__(*error)
        for stream in self.streams:
            torch.cuda.current_stream().wait_stream(stream)
        self.kept.clear()

    def __torch_dispatch__(
        self, operation: Any, types: object, args: Any = (), kwargs: Any = None
    ) -> object:
        kwargs = kwargs or {}
        if operation.overloadpacket in READS_BY_PYTHON and self.memory(args):
            raise InputError(
                "--compile cannot replay a step that turns a tensor into a Python number, "
                "as .item(), `if` and alpha= do; use --no-compile"
            )
        if operation.is_view:
            return self.view(operation, args, kwargs)

        read = self.memory([args, kwargs])
        changed = self.memory(changed_arguments(operation, args, kwargs))
        needs = [self.last_write[place] for place in read if place in self.last_write]
        for place in changed:
            needs += self.reads_since.pop(place, [])

        stream = self.choose_stream(needs)
        for event in needs:
            stream.wait_event(event)
        with torch.cuda.stream(stream):
            result = operation(*args, **kwargs)
        done = self.latest[stream] = stream.record_event()

        for place in read - changed:
            self.reads_since[place].append(done)
        for place in changed | (self.memory(result) - read):
            self.last_write[place] = done
        self.kept.append([args, kwargs, result])
        return result

    def view(self, operation: Any, args: Any, kwargs: Any) -> object:
        """A view runs no kernel. But `to` and `reshape` may copy, so their parts come back here."""
        super().__enter__()
        try:
            result = operation.decompose(*args, **kwargs)
        finally:
            super().__exit__(None, None, None)
        return operation(*args, **kwargs) if result is NotImplemented else result

    def choose_stream(self, needs: list[Event]) -> Stream:
        """Go on from an operation that must be awaited anyway, or else start a new branch."""
        awaited = [stream for stream in self.streams if self.latest.get(stream) in needs]
        stream = awaited[-1] if awaited else self.streams[0]
        self.streams.remove(stream)
        self.streams.append(stream)
        return stream

    def memory(self, values: object) -> set[int]:
        """The addresses of the device's tensors among these. A view has that of its base."""
        tensors = [value for value in tree_leaves(values) if isinstance(value, Tensor)]
        return {t.untyped_storage().data_ptr() for t in tensors if t.device == self.device}


def changed_arguments(operation: Any, args: Any, kwargs: Any) -> list[object]:
    """Those that the operation writes to, as `add_` does to its first."""
    declared = operation._schema.arguments
    given = dict(zip((argument.name for argument in declared), args)) | kwargs
    return [given.get(argument.name) for argument in declared if argument.is_write]
