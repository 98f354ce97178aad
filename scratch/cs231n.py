"""CS231n's four functions: (W, X, y, reg) -> (mean loss + reg sum(W^2), its gradient).

Here W is (D, C) and X is (N, D). For a bias, give X a column of ones and W one more row.
"""

import torch
from torch import Tensor

from .losses import Loss, cross_entropy_loss, hinge_loss, targets
from .model import Model


def softmax_loss_naive(W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    """Cross-entropy, one example and one class at a time."""
    loss, dW = W.new_zeros(()), torch.zeros_like(W)
    for x, target in zip(X, targets(W.new_empty(len(X), W.shape[1]), y)):
        o = x @ W
        o = o - o.max()
        total = o.exp().sum()
        loss += total.log() - o[target.argmax()]
        for j in range(len(o)):
            dW[:, j] += (o[j].exp() / total - target[j]) * x
    return _penalise(loss / len(X), dW / len(X), W, reg)


def svm_loss_naive(W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    """The hinge loss, one example and one class at a time."""
    loss, dW = W.new_zeros(()), torch.zeros_like(W)
    for x, target in zip(X, targets(W.new_empty(len(X), W.shape[1]), y)):
        o, label = x @ W, int(target.argmax())
        for j in range(len(o)):
            excess = 1 - o[label] + o[j]
            if j != label and excess > 0:
                loss += excess
                dW[:, j] += x
                dW[:, label] -= x
    return _penalise(loss / len(X), dW / len(X), W, reg)


def softmax_loss_vectorized(W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    """Cross-entropy in two matrix products."""
    return _vectorized(cross_entropy_loss, W, X, y, reg)


def svm_loss_vectorized(W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    """The hinge loss in two matrix products."""
    return _vectorized(hinge_loss, W, X, y, reg)


def _vectorized(loss: Loss, W: Tensor, X: Tensor, y: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    model = Model(W.T.contiguous(), W.new_zeros(W.shape[1]))
    values, dO = loss(model(X), y)
    return _penalise(values.mean(), model.backward(X, dO)[0].T, W, reg)


def _penalise(loss: Tensor, dW: Tensor, W: Tensor, reg: float) -> tuple[Tensor, Tensor]:
    return loss + reg * (W * W).sum(), dW + 2 * reg * W
