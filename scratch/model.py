"""The affine map from features to logits, and its chain rule."""

from collections.abc import Callable

import torch
from torch import Tensor


class Model:
    """O = X W^T + b, starting from copies of W (C, D) and b (C,).

    K models at once have W (K, C, D) and b (K, 1, C).
    """

    def __init__(self, W: Tensor, b: Tensor) -> None:
        self.W, self.b = W.detach().clone(), b.detach().clone()
        self.matmul: Callable[[Tensor, Tensor], Tensor] = torch.matmul  # A @ B, replaceable

    def parameters(self) -> list[Tensor]:
        return [self.W, self.b]

    def __call__(self, X: Tensor) -> Tensor:
        """Logits O (..., N, C) for a batch X, whose images are flattened to (N, D)."""
        X = X.flatten(1).to(self.W)
        return self.matmul(self.W, X.T).mT + self.b  # X @ W.T, in the faster order

    def backward(self, X: Tensor, dO: Tensor) -> list[Tensor]:
        """The mean loss's gradients dW = dO^T X / N and db = sum(dO) / N.

        Row i of dO (..., N, C) is the derivative of example i's loss by its logits.
        """
        X = X.flatten(1).to(self.W)
        dO = dO / len(X)
        return [self.matmul(dO.mT, X), dO.sum(-2).view_as(self.b)]
