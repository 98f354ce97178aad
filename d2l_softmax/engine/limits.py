"""How far two right tracks may differ: a tolerance at the numbers' own scale, plus rounding."""

import math

import numpy as np
import torch

from ..base.config import Config
from .differences import Measured

TOLERANCE = {torch.float32: 1e-5, torch.float64: 1e-12}
ROUNDING_UNITS = 4  # each track rounds a few times on the way to a value


class Limits:
    def __init__(self, config: Config, dtype: torch.dtype, extent: tuple[float, float]) -> None:
        """`extent` is the largest feature and the longest row of the training data."""
        self.config = config
        self.largest_feature, self.longest_row = extent
        self.tolerance = TOLERANCE[dtype]
        self.eps = torch.finfo(dtype).eps
        self.rounding = ROUNDING_UNITS * self.eps
        self.largest_push = 0.0  # so far in the run

    def relative(self, size: np.ndarray | float) -> np.ndarray:
        """The tolerance is absolute for numbers below 1, and relative above."""
        return self.tolerance * np.fmax(1, size)

    def of_steps(self, steps: Measured) -> dict[str, np.ndarray]:
        """The limit of each field of a Step, for the steps of the next epoch."""
        size, config = steps.size, self.config
        slope = np.fmax(1, steps.scale["slope"])  # it passes an error in the logits on
        weight_norm = steps.scale["weight_norm"]

        longest = math.hypot(self.longest_row, 1)  # the bias is a feature of 1
        logits = self.relative(size["logits"]) + self.rounding * weight_norm * longest
        loss = self.relative(size["loss"]) + self.rounding * size["logits"] * slope
        grad = self.relative(size["grad"]) + self.rounding * max(1, self.largest_feature) * slope

        push = grad + self.tolerance * config.weight_decay * weight_norm
        if config.momentum:  # which carries the errors of earlier steps along
            push = np.fmax(self.largest_push, np.fmax.accumulate(push))
            self.largest_push = push[-1]
        weights = config.lr * push / (1 - config.momentum) + self.rounding * size["weights"]
        return dict(logits=logits, loss=loss, count=np.zeros_like(loss), grad=grad, weights=weights)
