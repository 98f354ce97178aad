"""The tensors, modules and optimizers behind a user's functions, and a way to put them back."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

DEPTH = 5  # enough for a lambda that calls a function that holds a list of tensors
LONGEST_CONTAINER = 1000  # a longer one holds data, not parameters


class StateSnapshot:
    def __init__(self, *pieces: object) -> None:
        self.found: dict[int, object] = {}
        self.rebindings: list[
            Callable[[], None]
        ] = []  # an update may bind new tensors to old names
        for piece in pieces:
            self._search(piece, DEPTH)

    def _search(self, value: object, depth: int) -> None:
        if (
            not depth
            or id(value) in self.found
            or inspect.ismodule(value)
            or inspect.isclass(value)
        ):
            return
        self.found[id(value)] = value
        inner = self._held_by(value)
        for name, held in getattr(value, "__dict__", {}).items():
            if isinstance(held, Tensor | nn.Module | torch.optim.Optimizer | list):
                self.rebindings.append(partial(vars(value).__setitem__, name, held))
                inner.append(held)
        for held in inner:
            self._search(held, depth - 1)

    def _held_by(self, value: object) -> list[Any]:
        if isinstance(value, nn.Module):
            return [*value.modules(), *value.parameters(), *value.buffers(), type(value).forward]
        if inspect.isfunction(value):
            names = inspect.getclosurevars(value)
            tensors = {k: v for k, v in names.globals.items() if isinstance(v, Tensor | list)}
            self.rebindings.append(partial(value.__globals__.update, tensors))
            for cell in value.__closure__ or ():
                self.rebindings.append(partial(setattr, cell, "cell_contents", cell.cell_contents))
            return [*names.globals.values(), *names.nonlocals.values(), *(value.__defaults__ or ())]
        if isinstance(value, partial):
            return [value.func, *value.args, *value.keywords.values()]
        if inspect.ismethod(value):
            return [value.__self__, value.__func__]
        if isinstance(value, list | tuple | dict) and len(value) < LONGEST_CONTAINER:
            return list(value.values() if isinstance(value, dict) else value)
        return []

    def device(self) -> torch.device:
        tensors = (t for t in self.found.values() if isinstance(t, Tensor) and t.requires_grad)
        return next((tensor.device for tensor in tensors), torch.device("cpu"))

    def take(self, parameters: list[Tensor]) -> None:
        """Copy the present values of all that was found, and of these parameters."""
        things = (self.found | {id(param): param for param in parameters}).values()
        tensors = [t for t in things if isinstance(t, Tensor) and t.is_leaf and not is_lazy(t)]
        self.values = [(t, t.detach().clone(), copy.deepcopy(t.grad)) for t in tensors]
        optimizers = [o for o in things if isinstance(o, torch.optim.Optimizer)]
        self.states = [(o, copy.deepcopy(o.state_dict())) for o in optimizers]
        self.modes = [(m, m.training) for m in things if isinstance(m, nn.Module)]
        self.random = torch.get_rng_state()

    @torch.no_grad()
    def restore(self) -> None:
        for rebind in self.rebindings:
            rebind()
        for tensor, value, grad in self.values:
            if not torch.equal(tensor, value):
                tensor.copy_(value)
            tensor.grad = copy.deepcopy(grad)
        for optimizer, state in self.states:
            optimizer.load_state_dict(copy.deepcopy(state))
        for module, training in self.modes:
            module.training = training
        torch.set_rng_state(self.random)
