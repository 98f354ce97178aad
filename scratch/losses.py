"""Softmax, and five losses with their derivatives.

Each `..._loss` maps logits O (..., N, C) and labels y (N,) to one value an example
(..., N) and that value's derivative dO (..., N, C). Y is y in one-hot form.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Loss = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def one_hot(y: Tensor, C: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Y (N, C) with Y[i, y[i]] = 1. Unlike indexing, scatter refuses the label -1."""
    Y = y.new_zeros(C, len(y), dtype=dtype)  # transposed, as Model lays out its logits
    return Y.scatter_(0, y.long()[None], 1).T


def targets(O: Tensor, y: Tensor) -> Tensor:
    """Y (N, C), from class labels (N,) or from rows that are probabilities already."""
    N, C = O.shape[-2:]
    soft = y.is_floating_point()
    if y.shape != ((N, C) if soft else (N,)):
        raise ValueError(f"y must be {N} integer labels or {N} x {C} probabilities")
    return y.to(O) if soft else one_hot(y.to(O.device), C, O.dtype)


def softmax(X: Tensor) -> Tensor:
    """exp(x) / sum(exp(x)) for each row. Subtracting the row's maximum prevents overflow."""
    E = (X - X.amax(-1, keepdim=True)).exp()
    return E / E.sum(-1, keepdim=True)


def log_softmax(O: Tensor) -> Tensor:
    """o - log(sum(exp(o))), which stays finite where softmax rounds to 0."""
    Z = O - O.amax(-1, keepdim=True)
    return Z - Z.exp().sum(-1, keepdim=True).log()


def cross_entropy(y_hat: Tensor, y: Tensor) -> Tensor:
    """The book's -sum(Y log y_hat) for probabilities (N, C). Training uses logits, below."""
    Y = targets(y_hat, y)
    return -(Y * y_hat.where(Y > 0, 1).log()).sum(-1)


def entropy(P: Tensor) -> Tensor:
    """-sum(P log P) in nats, along the last axis."""
    return -(P * P.where(P > 0, 1).log()).sum(-1)


def cross_entropy_loss(O: Tensor, y: Tensor, smoothing: float = 0.0) -> tuple[Tensor, Tensor]:
    """-sum(Y log softmax(o)), with derivative softmax(o) - Y."""
    Y = targets(O, y)
    if smoothing:
        Y = (1 - smoothing) * Y + smoothing / Y.shape[-1]
    log_P = log_softmax(O)
    loss = -(Y * log_P.masked_fill(Y == 0, 0)).sum(-1)  # 0 * -inf would be NaN
    return loss, log_P.exp() - Y


def hinge_loss(O: Tensor, y: Tensor, margin: float = 1.0) -> tuple[Tensor, Tensor]:
    """The sum over j != y of max(0, margin - o_y + o_j)."""
    Y = targets(O, y)
    o_y = O.masked_fill(Y == 0, 0).sum(-1, keepdim=True)
    excess = (margin - o_y + O).clamp(min=0) * (1 - Y)
    active = excess.sign()  # each active term adds 1 to do_j and -1 to do_y
    return excess.sum(-1), active - Y * active.sum(-1, keepdim=True)


def squared_loss(O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """sum(r^2) / 2 for the residual r = o - Y, with derivative r."""
    R = O - targets(O, y)
    return (R * R).sum(-1) / 2, R


def l1_loss(O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """sum(|r|), with derivative sign(r)."""
    R = O - targets(O, y)
    return R.abs().sum(-1), R.sign()


def huber_loss(O: Tensor, y: Tensor, delta: float = 1.0) -> tuple[Tensor, Tensor]:
    """r^2 / 2 within delta and delta (|r| - delta / 2) beyond; the derivative is r, clipped."""
    R = O - targets(O, y)
    dO = R.clamp(-delta, delta)
    return (dO * (R - dO / 2)).sum(-1), dO


LOSSES: dict[str, Loss] = {
    "cross-entropy": cross_entropy_loss,
    "hinge": hinge_loss,
    "squared": squared_loss,
    "l1": l1_loss,
    "huber": huber_loss,
}
