"""Cross-entropy, and its derivative by the logits."""

from collections.abc import Callable

import torch
from torch import Tensor

from .model import softmax

Loss = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # O, y -> losses (N,), dO (N, C)


def one_hot(y: Tensor, C: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Y (N, C) with Y[i, y[i]] = 1. Unlike indexing, scatter refuses the label -1."""
    return y.new_zeros(len(y), C, dtype=dtype).scatter_(1, y.long()[:, None], 1)


def targets(O: Tensor, y: Tensor) -> Tensor:
    """Y (N, C), from class labels (N,) or from rows that are probabilities already."""
    N, C = O.shape
    soft = y.is_floating_point()
    if y.shape != ((N, C) if soft else (N,)):
        raise ValueError(f"y must be {N} integer labels or {N} x {C} probabilities")
    return y.to(O) if soft else one_hot(y, C, O.dtype)


def cross_entropy(y_hat: Tensor, y: Tensor) -> Tensor:
    """-log of the probability that each row of y_hat (N, C) gives to its label."""
    if y.is_floating_point():  # rows of probabilities: -sum(Y log y_hat)
        return -(targets(y_hat, y) * y_hat.where(y > 0, 1).log()).sum(1)
    return -y_hat.gather(1, y.long()[:, None]).view(len(y_hat)).log()


def cross_entropy_loss(O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """cross_entropy(softmax(O), y), with derivative softmax(O) - Y.

    p_y can round to 0, but the top class's probability cannot, so start from that:
    -log p_y = -log p_top + (o_top - o_y).
    """
    P, Y = softmax(O), targets(O, y)
    o_top, top = O.max(1)
    o_y = (O * Y).nansum(1)  # where Y is 0, even a logit of -inf adds nothing
    return cross_entropy(P, top) + (o_top - o_y), P - Y
