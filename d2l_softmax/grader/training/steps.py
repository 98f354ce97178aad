"""Follow one batch through torch's calls: to its logits, and back to the parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor

from ...engine.autograd import leaves

PRODUCTS = {"matmul", "mm", "linear", "addmm", "einsum"}
LAYERS = {"add", "batch_norm", "layer_norm", "dropout"}
SCALINGS = {"mul", "div"}  # by a positive number, as a temperature is


def root(tensor: Tensor) -> Tensor:
    """The tensor that this one is a view of."""
    return tensor if tensor._base is None else tensor._base


class Forward:
    """A net's last layer, H (N, D) @ W (D, C) + b, and the logits that come of it."""

    def __init__(self, H: Tensor, W: Tensor, b: Tensor | None, out: Tensor, turned: bool) -> None:
        self.H, self.W, self.b, self.turned = H, W, b, turned
        self.open = True
        self.reach(out)

    @classmethod
    def of(cls, name: str, args: Sequence[Any], out: Tensor, N: int) -> "Forward | None":
        """None if the product is not of N examples with a matrix."""
        if name == "einsum":
            pair = args[1] if isinstance(args[1], list | tuple) else args[1:]
            if len(pair) != 2 or out.ndim != 2 or len(out) != N:
                return None
            H, W = pair if len(pair[0]) == N else pair[::-1]
            args = H, W.T if W.shape[1:] != out.shape[1:] and W.ndim == 2 else W
        H, W = args[1:3] if name == "addmm" else args[:2]
        b = args[0] if name == "addmm" else [*args, None][2]
        if W.ndim != 2 or H.ndim < 2:
            return None
        weights_first = out.shape[0] != N or (root(H).is_leaf and H.requires_grad)
        turned = name != "linear" and out.shape[1:] == (N,) and weights_first
        H, W = (W.T, H.T) if turned else (H, W.T if name == "linear" else W)
        return cls(H, W, b, out, turned) if H.shape[:-1].numel() == len(H) == N else None

    def facing(self, tensor: Tensor) -> Tensor:
        return tensor.T if self.turned else tensor.flatten(1)

    def reach(self, out: Tensor) -> None:
        self.live, self.logits = out, self.facing(out.detach().clone())

    def follow(self, name: str, args: Sequence[Any], out: Tensor) -> None:
        """Go with the logits through the bias and any last layers, up to their first other use."""
        ours = [isinstance(arg, Tensor) and root(arg) is root(self.live) for arg in args[:2]]
        if not (self.open and any(ours)) or (out is not args[0] and root(out) is root(self.live)):
            return
        other = [*args[:2], None][ours[0]]
        scaled = name in SCALINGS and isinstance(other, int | float) and other > 0
        if (name in LAYERS or scaled) and out.numel() == self.logits.numel():
            if name == "add" and self.b is None and isinstance(other, Tensor):
                self.b = root(other)
            self.turned = self.turned if out.shape == self.live.shape else len(out) != len(self.H)
            self.reach(out)
        elif out is not args[0] or name not in ("to", "float", "type", "contiguous", "reshape"):
            self.open = False


@dataclass
class Parameter:
    name: str
    live: Tensor
    before: Tensor
    gradient: Tensor | None = None
    derived: bool = False  # the gradient is ours, as autograd gave none
    stale: bool = False  # `.grad` held something when backward() was called
    change: Tensor | None = None

    @classmethod
    def of(cls, name: str, live: Tensor) -> "Parameter":
        return cls(name, live, live.detach().clone())


class Step:
    """The forward passes of one batch."""

    def __init__(self, rows: int, classes: int) -> None:
        self.rows, self.classes = rows, classes  # at least so many classes
        self.forwards: list[Forward] = []
        self.backward = False

    def see(self, name: str, args: Sequence[Any], out: object) -> None:
        if not isinstance(out, Tensor) or not args:
            return
        new = Forward.of(name, args, out, self.rows) if name in PRODUCTS else None
        last = self.forwards[-1] if self.forwards else None
        if not new or new.W.shape[1] < self.classes:
            if last:
                last.follow(name.rstrip("_"), args, out)
        elif not last or new.W.shape[1] <= last.W.shape[1]:
            deeper = last and (new.W.shape[1] < last.W.shape[1] or len(new.W) == last.W.shape[1])
            if not (deeper and self.backward):
                self.forwards[len(self.forwards) - bool(deeper) :] = [new]

    @property
    def forward(self) -> Forward:
        return max(self.forwards, key=lambda forward: forward.live.requires_grad)


class Tracing(Step):
    """A step that also keeps the parameters, and the gradients that they were given."""

    def __init__(self, y: Tensor) -> None:
        super().__init__(len(y), max(2, int(y.max()) + 1))
        self.y = y
        self.parameters: list[Parameter] = []
        self.slope: Tensor | None = None  # the learner's derivative by the logits, (N, C)

    def see(self, name: str, args: Sequence[Any], out: object) -> None:
        super().see(name, args, out)
        if len(self.forwards) == 1 and not self.backward and (layer := self.forward).live is out:
            named = {"the weight": layer.W, "the bias": layer.b}.items()
            self.parameters = [Parameter.of(name, p) for name, p in named if p is not None]
            for param in self.parameters:
                param.derived = True

    def differentiate(self, call: Callable[[], object]) -> object:
        if self.backward or not self.forwards or not (layer := self.forward).live.requires_grad:
            return call()
        self.backward = True
        names = {id(root(param.live)): param.name for param in self.parameters}
        found = [
            Parameter.of(names.get(id(leaf), f"the parameter shaped {tuple(leaf.shape)}"), leaf)
            for leaf in leaves(layer.live)
            if leaf is not root(layer.H)
        ]
        hooks = [param.live.register_hook(partial(setattr, param, "gradient")) for param in found]
        hooks.append(layer.live.register_hook(lambda g: setattr(self, "slope", layer.facing(g))))
        for param in found:
            param.stale = param.live.grad is not None and bool(param.live.grad.any())
        frozen = [param for param in self.parameters if not root(param.live).requires_grad]
        self.parameters = found + frozen * (len(layer.W) > 0)
        try:
            return call()
        finally:
            for hook in hooks:
                hook.remove()
            for param in found:
                param.gradient = None if param.gradient is None else param.gradient.clone()
