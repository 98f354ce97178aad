"""CS231n's four functions: (W, X, y, reg) -> (mean loss + reg sum(W^2), its gradient).

Here W is (D, C) and X is (N, D). For a bias, give X a column of ones and W one more row.
"""

import torch
from torch import Tensor

from .losses import Loss, cross_entropy_loss, targets
from .model import Model
from .more import hinge_loss


def softmax_loss_naive(W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    """Cross-entropy, one example and one class at a time."""
    N, C = len(X), W.shape[1]
    loss, dW, Y = W.new_zeros(()), torch.zeros_like(W), targets(W.new_empty(N, C), y)
    for i in range(N):
        o = X[i] @ W
        o = o - o.max()
        total = o.exp().sum()
        loss += total.log() - o[y[i]]
        for j in range(C):
            dW[:, j] += (o[j].exp() / total - Y[i, j]) * X[i]
    return _penalise(loss / N, dW / N, W, reg)


def svm_loss_naive(W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    """The hinge loss, one example and one class at a time."""
    N, C = len(X), W.shape[1]
    loss, dW, Y = W.new_zeros(()), torch.zeros_like(W), targets(W.new_empty(N, C), y)
    for i in range(N):
        o = X[i] @ W
        for j in range(C):
            excess = 1 - o[y[i]] + o[j]
            if not Y[i, j] and excess > 0:
                loss += excess
                dW[:, j] += X[i]
                dW[:, y[i]] -= X[i]
    return _penalise(loss / N, dW / N, W, reg)


def softmax_loss_vectorized(W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    """Cross-entropy in two matrix products."""
    return _vectorized(cross_entropy_loss, W, X, y, reg)


def svm_loss_vectorized(W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    """The hinge loss in two matrix products."""
    return _vectorized(hinge_loss, W, X, y, reg)


def _vectorized(loss: Loss, W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    model = Model(W.T.contiguous(), W.new_zeros(W.shape[1]))  # Model keeps W as (C, D)
    values, dO = loss(model(X), y)
    total, dW = _penalise(values.mean(), model.backward(X, dO)[0], model.W, reg)
    return total, dW.T


def _penalise(loss: Tensor, dW: Tensor, W: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    return loss + reg * (W * W).sum(), dW.add_(W, alpha=2 * reg)
