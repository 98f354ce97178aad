"""Find a network's parameters from its output, whether it is a module or a plain function."""

from typing import Any

from torch import Tensor


def leaves(output: Tensor) -> list[Tensor]:
    """The tensors that a backward pass from `output` would give a gradient."""
    nodes: list[Any] = [output.grad_fn] if output.grad_fn else []
    seen = set(nodes)
    for node in nodes:  # breadth first: the list grows as it is read
        for child, _ in node.next_functions:
            if child is not None and child not in seen:
                seen.add(child)
                nodes.append(child)
    return [node.variable for node in nodes if hasattr(node, "variable")]
