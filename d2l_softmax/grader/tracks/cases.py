"""A small problem to probe a track with, in NumPy and as tensors."""

from types import ModuleType
from typing import Any

import numpy as np
import torch

from ..functions import formulas

LR, WEIGHT_DECAY, MOMENTUM, COSINE_EPOCHS, SMOOTHING = 0.3, 0.2, 0.7, 4, 0.25


class Case:
    """Features X (N, D), weights W (C, D), biases b (C,) and labels y (N,), and what follows."""

    def __init__(self, X: np.ndarray, W: np.ndarray, b: np.ndarray, y: np.ndarray) -> None:
        self.X, self.W, self.b, self.y = X, W, b, y
        (self.N, self.D), self.C = X.shape, len(W)
        self.O = X @ W.T + b
        self.P = formulas.softmax(self.O)
        self.Y = np.eye(self.C)[y]
        self.dO = self.P - self.Y
        self.dW, self.db = self.dO.T @ X / self.N, self.dO.mean(0)
        self.losses = -(self.Y * formulas.log_softmax(self.O)).sum(1)
        self.count = float((self.O.argmax(1) == y).sum())

    @classmethod
    def draw(cls, N: int, D: int, C: int) -> "Case":
        random = np.random.RandomState(N)
        X, W, b = random.randn(N, D), random.randn(C, D) / D**0.5, random.randn(C) / 2
        ranked = (X @ W.T + b).argsort(1)
        rank = np.resize([-1, -1, -2, -1, 0, -1], N)  # most labels are the likeliest class
        return cls(X, W, b, ranked[np.arange(N), rank])

    @classmethod
    def of_logits(cls, O: np.ndarray, y: np.ndarray) -> "Case":
        C = O.shape[1]
        return cls(O, np.eye(C), np.zeros(C), y)

    def tensors(self, *names: str) -> list[torch.Tensor]:
        """Copies, as a wrong function may change its arguments."""
        return [torch.tensor(getattr(self, name)) for name in names]

    def model(self, track: ModuleType) -> Any:
        return track.Model(*self.tensors("W", "b"))

    def trainer(self, track: ModuleType) -> Any:
        """The chapter's."""
        return track.train.Trainer(self.model(track), track.cross_entropy_loss, LR)

    def tuned_trainer(self, track: ModuleType) -> Any:
        options = LR, WEIGHT_DECAY, MOMENTUM, COSINE_EPOCHS
        return track.tuning.Trainer(self.model(track), track.cross_entropy_loss, *options)

    def batches(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """A long batch and a short one."""
        X, y = self.tensors("X", "y")
        return [(X[:-2], y[:-2]), (X[-2:], y[-2:])]
