"""Judge a user's steps against PyTorch's at the same weights, each within a relative tolerance."""

import numpy as np
import torch
from torch import Tensor

from ...engine.differences import Agreement, Differences, Step

LOSS_TOLERANCE, GRADIENT_TOLERANCE = 1e-4, 1e-3
UPDATE_TOLERANCE = 3e-3  # its rule is fitted, not known
SMALL = (
    1e-3  # a gradient is judged as no smaller than this, and a change as this share of the weights
)


class SamePoint:
    def __init__(self, agreement: Agreement, judges_the_update: bool) -> None:
        self.agreement, self.judges_the_update = agreement, judges_the_update
        self.differences = Differences()
        self.first_infinite_loss: int | None = None  # a step at which only the user's is

    def add(self, ours: Step, theirs: Step, change: Tensor) -> None:
        """Each `loss` is the batch's mean. `change` is what PyTorch's step adds to the weights."""
        scales = dict(true_loss=theirs.loss, true_grad=theirs.grad, change=change)
        self.differences.add(ours, theirs, **scales)

    def end_epoch(self) -> None:
        steps = self.differences.read()
        scale, first_step = steps.scale, len(self.agreement.differences["loss"]) + 1
        limits = {
            "loss": LOSS_TOLERANCE * np.fmax(1, scale["true_loss"]),
            "grad": GRADIENT_TOLERANCE * (scale["true_grad"] + SMALL),
            "weights": UPDATE_TOLERANCE * (scale["change"] + SMALL * steps.size["weights"]),
        }
        # Past a divergence, nothing can be judged.
        sound = np.isfinite(np.stack(list(scale.values()))).all(0)
        infinite = sound & np.isinf(steps.gap["loss"])
        if infinite.any() and self.first_infinite_loss is None:
            self.first_infinite_loss = first_step + int(infinite.argmax())
        for name, quantity in ("loss", "loss"), ("grad", "grad"), ("weights", "update"):
            if quantity != "update" or self.judges_the_update:
                limit = np.where(sound, limits[name], np.inf)
                self.agreement.judge(quantity, steps.gap[name], limit, first_step)


def unjudged(like: Tensor) -> Tensor:
    """Stands for the logits and the count, which both sides take from the user's own net."""
    return torch.zeros((), dtype=like.dtype, device=like.device)
