"""Beyond the chapter: entropy, smoothing, and four more losses with their derivatives."""

from torch import Tensor

from .losses import Loss, cross_entropy_loss, targets
from .model import log_softmax as log_softmax


def entropy(P: Tensor) -> Tensor:
    """-sum(P log P) in nats, along the last axis."""
    return -(P * P.where(P > 0, 1).log()).sum(-1)


def smoothed_loss(O: Tensor, y: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """Cross-entropy against (1 - smoothing) Y + smoothing / C."""
    return cross_entropy_loss(O, (1 - smoothing) * targets(O, y) + smoothing / O.shape[1])


def hinge_loss(O: Tensor, y: Tensor, margin: float = 1.0) -> tuple[Tensor, Tensor]:
    """The sum over j != y of max(0, margin - o_y + o_j)."""
    Y = targets(O, y)
    o_y = (O * Y).nansum(1, keepdim=True)
    excess = (margin - o_y + O).clamp(min=0) * (1 - Y)
    active = excess.sign()  # each active term adds 1 to do_j and -1 to do_y
    return excess.sum(1), active - Y * active.sum(1, keepdim=True)


def squared_loss(O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """sum(r^2) / 2 for the residual r = o - Y, with derivative r."""
    R = O - targets(O, y)
    return (R * R).sum(1) / 2, R


def l1_loss(O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """sum(|r|), with derivative sign(r)."""
    R = O - targets(O, y)
    return R.abs().sum(1), R.sign()


def huber_loss(O: Tensor, y: Tensor, delta: float = 1.0) -> tuple[Tensor, Tensor]:
    """r^2 / 2 within delta and delta (|r| - delta / 2) beyond; the derivative is r, clipped."""
    R = O - targets(O, y)
    dO = R.clamp(-delta, delta)
    return (dO * (R - dO / 2)).sum(1), dO


LOSSES: dict[str, Loss] = {
    "cross-entropy": cross_entropy_loss,
    "hinge": hinge_loss,
    "squared": squared_loss,
    "l1": l1_loss,
    "huber": huber_loss,
}
