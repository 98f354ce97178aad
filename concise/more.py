"""Beyond the chapter: smoothing and four more losses, each as the batch's mean."""

import torch.nn.functional as F
from torch import Tensor

from .losses import Loss, cross_entropy_loss, targets


def smoothed_loss(O: Tensor, y: Tensor, smoothing: float) -> Tensor:
    Y = y if y.is_floating_point() else targets(O, y)
    return F.cross_entropy(O, Y, label_smoothing=smoothing)


def hinge_loss(O: Tensor, y: Tensor, margin: float = 1.0) -> Tensor:
    C = O.shape[1]  # PyTorch averages over the classes, where CS231n sums
    return F.multi_margin_loss(O, y if y.is_floating_point() else y.long(), margin=margin) * C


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
