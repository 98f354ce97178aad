"""Cross-entropy, and its derivative with respect to the logits."""

from collections.abc import Callable

import torch
from torch import Tensor

from .model import log_softmax, softmax

Loss = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]  # O, y -> losses (N,), dO (N, C)


def one_hot(y: Tensor, C: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Y (N, C) with Y[i, y[i]] = 1. Unlike indexing, scatter refuses the label -1."""
    Y = y.new_zeros(len(y), C, dtype=dtype)
    return Y.scatter_(1, y.long()[:, None], 1)


def targets(O: Tensor, y: Tensor) -> Tensor:
    """Y (N, C), from class labels (N,) or from rows that are probabilities already."""
    N, C = O.shape
    if y.shape == (N,) and not y.is_floating_point():
        return one_hot(y, C, O.dtype)
    if y.shape == (N, C) and y.is_floating_point():
        return y.to(O)
    raise ValueError(f"y must be {N} integer labels or {N} x {C} probabilities")


def cross_entropy(y_hat: Tensor, y: Tensor) -> Tensor:
    """-log of the probability that each row of y_hat (N, C) gives to its label."""
    if y.is_floating_point():  # rows of probabilities: -sum(Y log y_hat), where 0 log 0 is 0
        return -(targets(y_hat, y) * y_hat.where(y > 0, 1).log()).sum(1)
    p = y_hat.gather(1, y.long()[:, None])  # y_hat[range(N), y], but it refuses the label -1
    return -p.view(len(y_hat)).log()


def cross_entropy_loss(O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Each example's cross_entropy(softmax(O), y), and its derivative softmax(O) - Y."""
    P, Y = softmax(O), targets(O, y)
    loss = cross_entropy(P, y)
    # Where a probability has rounded to 0 its logarithm is lost, so take that from the logits.
    underflow = P.amin(1) < torch.finfo(P.dtype).tiny
    from_logits = -(Y * log_softmax(O)).nansum(1)  # nansum, because 0 * -inf is NaN
    return torch.where(underflow, from_logits, loss), P - Y
