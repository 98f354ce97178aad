"""What one batch did: its logits, its loss's derivative, and each parameter's change."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from ...base.report import Json
from ...engine.autograd import leaves
from .forward import PRODUCTS, Forward, Forwards, root
from .sites import Site

WEIGHT, BIAS = "the weight", "the bias"
WEIGHTED_LAYERS = PRODUCTS | {"conv1d", "conv2d"}
UPDATES = {"sub", "sub_", "add_", "__isub__", "__iadd__", "copy_", "addcdiv_", "__setitem__"}


@dataclass
class Parameter:
    name: str
    live: Tensor
    before: Tensor
    gradient: Tensor | None = None  # as autograd gave it
    by_hand: bool = False  # autograd gave none, so the learner must have derived it
    stale: bool = False  # `.grad` held something when backward() was called
    change: Tensor | None = None

    @classmethod
    def of(cls, name: str, live: Tensor, by_hand: bool = False) -> "Parameter":
        return cls(name, live, live.detach().clone(), by_hand=by_hand)

    @property
    def moved(self) -> bool:
        return self.change is not None and bool(self.change.any())


@dataclass
class OptimizerCall:
    optimizer: torch.optim.Optimizer
    groups: list[Json]  # as they stood then
    is_first: bool  # it has no state from earlier steps

    @property
    def built_in(self) -> bool:
        return type(self.optimizer).__module__.startswith("torch.optim")

    def group_of(self, tensor: Tensor) -> Json | None:
        return next((g for g in self.groups if any(p is tensor for p in g["params"])), None)


class Step:
    def __init__(self, y: Tensor, served_X: Tensor | None = None) -> None:
        self.y, self.served_X = y, served_X
        self.forwards = Forwards(len(y), max(2, int(y.max()) + 1))
        self.inputs: Tensor | None = None  # what the net's first layer was given
        self.used: list[Tensor] = []  # the trainable tensors that any layer was given
        self.parameters: list[Parameter] = []
        self.backward = False
        self.loss: Tensor | None = None  # what backward() was called on
        self.slope: Tensor | None = None  # its derivative with respect to the logits, (N, C)
        self.penalised = False  # the loss depends on a parameter other than through the logits
        self.optimizer_call: OptimizerCall | None = None
        # For the first step of a pass: where the learner's code did each of these things.
        self.sites: dict[str, Site] = {}

    @property
    def forward(self) -> Forward:
        return self.forwards.main

    def parameter(self, name: str) -> Parameter | None:
        return next((param for param in self.parameters if param.name == name), None)

    def see(self, name: str, args: Sequence[Any], out: object) -> None:
        if name in WEIGHTED_LAYERS and not self.backward:
            self._see_layer([arg for arg in args if isinstance(arg, Tensor)])
        self.forwards.see(name, args, out)
        if len(self.forwards.all) == 1 and not self.backward and self.forward.live is out:
            self.copy_last_layer()

    def _see_layer(self, tensors: list[Tensor]) -> None:
        self.used += trainable(tensors)
        if self.inputs is None:
            self.inputs = next((t for t in tensors if t.ndim == 4 and len(t) == len(self.y)), None)

    def copy_last_layer(self) -> None:
        layer = self.forward
        if self.inputs is None:
            self.inputs = layer.H
        self.parameters = [Parameter.of(WEIGHT, layer.W, by_hand=True)]
        if layer.b is not None:
            self.parameters.append(Parameter.of(BIAS, layer.b, by_hand=True))

    def differentiate(self, loss: Tensor, call: Callable[[], object]) -> object:
        """Make the learner's call of backward(), and keep the gradients that it computes."""
        if self.backward or not self.forwards.all or not self.forward.live.requires_grad:
            return call()
        layer = self.forward
        self.backward = self.forwards.settled = True
        self.loss = loss.detach().sum()
        self.penalised = bool(leaves(loss, not_through=layer.live))

        names = {id(root(param.live)): param.name for param in self.parameters}
        reached = [
            Parameter.of(names.get(id(leaf), describe(leaf)), leaf)
            for leaf in leaves(layer.live)
            if leaf is not root(layer.H)
        ]
        frozen = [param for param in self.parameters if not root(param.live).requires_grad]
        self.parameters = reached + frozen

        hooks = [layer.live.register_hook(lambda g: setattr(self, "slope", layer.by_rows(g)))]
        for param in reached:
            param.stale = param.live.grad is not None and bool(param.live.grad.any())
            hooks.append(param.live.register_hook(partial(setattr, param, "gradient")))
        try:
            return call()
        finally:
            for hook in hooks:
                hook.remove()
            for param in reached:  # the learner may go on to change it in place
                param.gradient = None if param.gradient is None else param.gradient.clone()

    def link(self, later: "Step | None") -> None:
        """A step's change is what the next one sees, since a loop may make new tensors."""
        if later and later.parameters:
            now = [param.before for param in later.parameters]
        else:
            now = [param.live.detach() for param in self.parameters]
        if [value.shape for value in now] == [param.before.shape for param in self.parameters]:
            for param, value in zip(self.parameters, now):
                param.change = value - param.before

    def events(self, name: str, args: Sequence[Any]) -> Iterator[str]:
        """What a call that has just been seen does in this step: the keys of `sites`."""
        if not self.forwards.all:
            return
        tensors = list(tensors_in(args))
        if self.forward.open:
            return
        yield "first use"  # of the logits
        if any(_is_labels(tensor, self.y) for tensor in tensors) and len(tensors) > 1:
            yield "loss"
        storages = {param.live.data_ptr() for param in self.parameters}
        if name in UPDATES and tensors and tensors[0].data_ptr() in storages:
            yield "update"
        elif self.backward and "update" not in self.sites:
            if name == "zero_" or (name == "__set__" and args[-1] is None):
                yield "cleared early"


def trainable(tensors: list[Tensor]) -> list[Tensor]:
    """The parameters among a layer's arguments."""
    return [
        root(tensor) for tensor in tensors if root(tensor).is_leaf and root(tensor).requires_grad
    ]


def describe(parameter: Tensor) -> str:
    return f"the parameter shaped {tuple(parameter.shape)}"


def tensors_in(args: Sequence[Any]) -> Iterator[Tensor]:
    """Also those within an index such as [rows, y]."""
    for arg in args:
        if isinstance(arg, Tensor):
            yield arg
        elif isinstance(arg, tuple | list) and len(arg) <= 4:
            yield from (part for part in arg if isinstance(part, Tensor))


def as_labels(tensor: Tensor) -> Tensor | None:
    """(N,) class labels from integers, whole floats or one-hot rows. None for anything else."""
    if not tensor.numel() or tensor.dtype == torch.bool or tensor.requires_grad:
        return None
    if tensor.ndim == 1 or tensor.shape[1:] == (1,):
        y = tensor.flatten()
        return y.long().clone() if bool(((y >= 0) & (y % 1 == 0)).all()) else None
    if tensor.ndim == 2 and bool((tensor.sum(1) == 1).all() and (tensor.amax(1) == 1).all()):
        return tensor.argmax(1) if bool((tensor >= 0).all()) else None
    return None


def _is_labels(tensor: Tensor, y: Tensor) -> bool:
    labels = as_labels(tensor) if tensor.shape[:1] == y.shape else None
    return labels is not None and torch.equal(labels, y.to(labels.device))
