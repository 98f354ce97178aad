"""Softmax and cross-entropy in one stable call."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn

Loss = Callable[[Tensor, Tensor], Tensor]  # O, y -> the batch's mean loss

criterion = nn.CrossEntropyLoss()


def targets(O: Tensor, y: Tensor) -> Tensor:
    """One-hot rows (N, C). Labels shaped (N, 1) would broadcast, so they are refused."""
    if y.shape != O.shape[:1] or y.is_floating_point():
        raise ValueError(f"y must be {len(O)} integer labels")
    return F.one_hot(y.long(), O.shape[1]).to(O)


def cross_entropy_loss(O: Tensor, y: Tensor) -> Tensor:
    """From logits O (N, C), and class labels (N,) or rows of probabilities (N, C)."""
    if not y.is_floating_point():
        y = y.long()
    return criterion(O, y)
