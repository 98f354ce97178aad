"""Five built-in losses. Each maps logits O (N, C) and labels y (N,) to the batch's mean loss."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn

Loss = Callable[[Tensor, Tensor], Tensor]


def targets(O: Tensor, y: Tensor) -> Tensor:
    """One-hot rows (N, C). Labels shaped (N, 1) would broadcast, so they are refused."""
    if y.shape != O.shape[:1]:
        raise ValueError(f"y must be {len(O)} integer labels")
    return F.one_hot(y, O.shape[1]).to(O)


cross_entropy_loss = nn.CrossEntropyLoss()


def hinge_loss(O: Tensor, y: Tensor, margin: float = 1.0) -> Tensor:
    C = O.shape[1]  # PyTorch averages over the classes, where CS231n sums
    return F.multi_margin_loss(O, y, margin=margin) * C


def squared_loss(O: Tensor, y: Tensor) -> Tensor:
    return F.mse_loss(O, targets(O, y), reduction="sum") / len(O) / 2


def l1_loss(O: Tensor, y: Tensor) -> Tensor:
    return F.l1_loss(O, targets(O, y), reduction="sum") / len(O)


def huber_loss(O: Tensor, y: Tensor, delta: float = 1.0) -> Tensor:
    return F.huber_loss(O, targets(O, y), delta=delta, reduction="sum") / len(O)


LOSSES: dict[str, Loss] = {
    "cross-entropy": cross_entropy_loss,
    "hinge": hinge_loss,
    "squared": squared_loss,
    "l1": l1_loss,
    "huber": huber_loss,
}
