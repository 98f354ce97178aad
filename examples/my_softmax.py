"""A CS231n solution with one common mistake, for `d2l-softmax check` to find."""

import numpy as np


def softmax_loss_vectorized(W, X, y, reg):
    N = len(X)
    scores = X @ W
    scores -= scores.max(axis=1, keepdims=True)
    log_p = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
    loss = -log_p[range(N), y].mean() + reg * np.sum(W * W)

    d_scores = np.exp(log_p)
    d_scores[range(N), y] -= 1
    return loss, X.T @ d_scores / N + reg * W
