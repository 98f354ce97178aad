"""Find a network's parameters from its output, whether it is a module or a plain function."""

from typing import Any

from torch import Tensor


def leaves(output: Tensor, not_through: Tensor | None = None) -> list[Tensor]:
    """The tensors that a backward pass from `output` would give a gradient."""
    barrier = None if not_through is None else not_through.grad_fn
    return [node.variable for node in _graph(output, barrier) if hasattr(node, "variable")]


def depends_on(output: Tensor, earlier: Tensor) -> bool:
    return earlier.grad_fn is not None and earlier.grad_fn in _graph(output, earlier.grad_fn)


def _graph(output: Tensor, barrier: object) -> list[Any]:
    """The nodes of the backward pass, up to and with the barrier."""
    nodes: list[Any] = [output.grad_fn] if output.grad_fn else []
    seen = set(nodes)
    for node in nodes:  # breadth first: the list grows as it is read
        if node is barrier:
            continue
        for child, _ in node.next_functions:
            if child is not None and child not in seen:
                seen.add(child)
                nodes.append(child)
    return nodes
