"""The tensors, modules and optimizers behind a user's functions, and a way to put them back."""

import copy
import inspect
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy


class Belongings:
    def __init__(self, *pieces: object) -> None:
        self.found: dict[int, object] = {}
        self.rebind: list[Callable[[], None]] = []  # an update may make new tensors for old names
        for piece in pieces:
            self.search(piece, 5)

    def search(self, value: object, depth: int) -> None:
        if (
            id(value) in self.found
            or not depth
            or inspect.ismodule(value)
            or inspect.isclass(value)
        ):
            return
        self.found[id(value)], inner = value, []
        if isinstance(value, nn.Module):
            inner = [*value.modules(), *value.parameters(), *value.buffers(), type(value).forward]
        elif inspect.isfunction(value):
            names = inspect.getclosurevars(value)
            inner = [
                *names.globals.values(),
                *names.nonlocals.values(),
                *(value.__defaults__ or ()),
            ]
            own = {k: v for k, v in names.globals.items() if isinstance(v, Tensor | list)}
            self.rebind.append(partial(value.__globals__.update, own))
            for cell in value.__closure__ or ():
                self.rebind.append(partial(setattr, cell, "cell_contents", cell.cell_contents))
        elif isinstance(value, partial):
            inner = [value.func, *value.args, *value.keywords.values()]
        elif inspect.ismethod(value):
            inner = [value.__self__, value.__func__]
        elif isinstance(value, list | tuple | dict) and len(value) < 1000:
            inner = list(value.values() if isinstance(value, dict) else value)
        for name, held in getattr(value, "__dict__", {}).items():
            if isinstance(held, Tensor | nn.Module | torch.optim.Optimizer | list):
                self.rebind.append(partial(vars(value).__setitem__, name, held))
                inner.append(held)
        for held in inner:
            self.search(held, depth - 1)

    def device(self) -> torch.device:
        tensors = (t for t in self.found.values() if isinstance(t, Tensor) and t.requires_grad)
        return next((tensor.device for tensor in tensors), torch.device("cpu"))

    def remember(self, parameters: list[Tensor]) -> None:
        things = (self.found | {id(param): param for param in parameters}).values()
        tensors = [t for t in things if isinstance(t, Tensor) and t.is_leaf and not is_lazy(t)]
        self.values = [(t, t.detach().clone(), copy.deepcopy(t.grad)) for t in tensors]
        optimizers = [o for o in things if isinstance(o, torch.optim.Optimizer)]
        self.states = [(o, copy.deepcopy(o.state_dict())) for o in optimizers]
        self.modes = [(m, m.training) for m in things if isinstance(m, nn.Module)]
        self.random = torch.get_rng_state()

    @torch.no_grad()
    def restore(self) -> None:
        for rebind in self.rebind:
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
