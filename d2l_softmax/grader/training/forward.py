"""Find a net's last layer among torch's calls, and follow its output to the logits."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

PRODUCTS = {"matmul", "mm", "linear", "addmm", "einsum"}
LAYERS = {"add", "batch_norm", "layer_norm", "dropout"}  # which may still follow the product
SCALINGS = {"mul", "div"}  # by a positive number, as a temperature is
CONVERSIONS = {"to", "float", "type", "contiguous", "reshape"}  # which may return their input


def root(tensor: Tensor) -> Tensor:
    """The tensor that this one is a view of."""
    return tensor if tensor._base is None else tensor._base


class Forward:
    """A net's last layer, H (N, D) @ W (D, C) + b, and the logits that come of it.

    It is `turned` if the learner keeps one example per column, so that their logits are (C, N).
    """

    def __init__(self, H: Tensor, W: Tensor, b: Tensor | None, out: Tensor, turned: bool) -> None:
        self.H, self.W, self.b, self.turned = H, W, b, turned
        self.open = True  # until the logits are put to some other use
        self._move_to(out)

    @classmethod
    def of(cls, name: str, args: Sequence[Any], out: Tensor, N: int) -> "Forward | None":
        """None if the product is not of N examples with a matrix."""
        b = None
        if name == "einsum":
            pair = args[1] if isinstance(args[1], list | tuple) else args[1:]
            if len(pair) != 2 or out.ndim != 2 or len(out) != N:
                return None
            H, W = pair if len(pair[0]) == N else reversed(pair)
            if W.ndim == 2 and W.shape[1] != out.shape[1]:
                W = W.T
        elif name == "addmm":
            b, H, W = args[:3]
        else:
            H, W = args[:2]
            if name == "linear" and len(args) > 2:
                b = args[2]
        if W.ndim != 2 or H.ndim < 2:
            return None

        weights_come_first = out.shape[0] != N or (root(H).is_leaf and H.requires_grad)
        turned = name != "linear" and out.shape[1:] == (N,) and weights_come_first
        if turned:
            H, W = W.T, H.T
        elif name == "linear":
            W = W.T
        return cls(H, W, b, out, turned) if H.shape[:-1].numel() == len(H) == N else None

    @property
    def classes(self) -> int:
        return self.W.shape[1]

    def by_rows(self, tensor: Tensor) -> Tensor:
        """A tensor that is shaped like the learner's logits, as (N, C)."""
        return tensor.T if self.turned else tensor.flatten(1)

    def follow(self, name: str, args: Sequence[Any], out: Tensor) -> None:
        """Go with the logits through the bias and any last layers, up to their first other use."""
        operands = args[:2]
        others = [a for a in operands if not (isinstance(a, Tensor) and root(a) is root(self.live))]
        if not self.open or len(others) == len(operands):
            return
        in_place = out is args[0]
        if not in_place and root(out) is root(self.live):  # only a view
            return
        other = others[0] if others else None
        is_scaled = name in SCALINGS and isinstance(other, int | float) and other > 0
        if (name in LAYERS or is_scaled) and out.numel() == self.logits.numel():
            if name == "add" and self.b is None and isinstance(other, Tensor):
                self.b = root(other)
            if out.shape != self.live.shape:
                self.turned = len(out) != len(self.H)
            self._move_to(out)
        elif not (in_place and name in CONVERSIONS):
            self.open = False

    def _move_to(self, out: Tensor) -> None:
        self.live = out  # in the learner's graph
        self.logits = self.by_rows(out.detach().clone())


class Forwards:
    """The forward passes of one batch. A deeper layer takes the place of the one before it."""

    def __init__(self, rows: int, fewest_classes: int) -> None:
        self.rows, self.fewest_classes = rows, fewest_classes
        self.all: list[Forward] = []
        self.settled = False  # after backward(), a product that looks deeper is no layer

    def see(self, name: str, args: Sequence[Any], out: object) -> None:
        if not isinstance(out, Tensor) or not args:
            return
        new = Forward.of(name, args, out, self.rows) if name in PRODUCTS else None
        if new and new.classes >= self.fewest_classes:
            self._add(new)
        elif self.all:
            self.all[-1].follow(name.rstrip("_"), args, out)

    def _add(self, new: Forward) -> None:
        if not self.all:
            self.all.append(new)
            return
        last = self.all[-1]
        if new.classes > last.classes:  # a hidden layer of the next pass
            return
        is_deeper = new.classes < last.classes or len(new.W) == last.classes
        if not is_deeper:
            self.all.append(new)
        elif not self.settled:
            self.all[-1] = new

    @property
    def main(self) -> Forward:
        """The first that autograd follows, or else the first."""
        return max(self.all, key=lambda forward: forward.live.requires_grad)
