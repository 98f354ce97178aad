"""What training leaves behind: the scores of one epoch's steps, and each model's whole record."""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ..base.report import Json

Scores = tuple[Tensor, Tensor]  # loss and right answers: sums from a step, means from a pass

MOST_STEPS = 5000  # kept of a run. A figure is some 1,000 pixels wide, so more would not show
STACKED_STEPS = 1024  # a tensor takes far more memory than its one number, so they are merged


class StepLog:
    """The scores of one epoch's steps. They stay on the device until `read`."""

    losses: np.ndarray  # (steps, models), each summed over its batch
    counts: np.ndarray  # (steps, models)
    mean_loss: np.ndarray  # (models,), as the learner reported it for the epoch
    accuracy: np.ndarray

    def __init__(self) -> None:
        self.rows: list[int] = []
        self.pending: list[Scores] = []
        self.stacked: list[Tensor] = []

    def add(self, scores: Scores, rows: int) -> None:
        self.pending.append(scores)
        self.rows.append(rows)
        if len(self.pending) == STACKED_STEPS:
            self.stack_pending()

    def stack_pending(self) -> None:
        if self.pending:
            losses, counts = map(torch.stack, zip(*self.pending))
            self.stacked.append(torch.stack([losses, counts.to(losses)], 1))
            self.pending = []

    def read(self, means: Scores) -> None:
        """Bring the steps to the host in the one read that the epoch's `means` need anyway."""
        self.stack_pending()
        table = torch.cat([*self.stacked, torch.stack(means)[None]])
        values = table.cpu().double().view(len(table), 2, -1).numpy()
        self.losses, self.counts = values[:-1, 0], values[:-1, 1]
        self.mean_loss, self.accuracy = values[-1]

    def batch_losses(self) -> np.ndarray:
        """Each step's mean loss, (steps, models)."""
        return self.losses / np.array(self.rows)[:, None]


@dataclass
class StepLosses:
    """The batch's mean loss at steps 1, 1 + every, 1 + 2 every, and so on."""

    every: int
    loss: list[float]
    count: int  # of all the steps taken

    def extended(self, losses: np.ndarray) -> "StepLosses":
        """With one more epoch. When too many are held, every second one is dropped."""
        first = -self.count % self.every
        kept, every = self.loss + losses[first :: self.every].tolist(), self.every
        while len(kept) > MOST_STEPS:
            kept, every = kept[::2], 2 * every
        return StepLosses(every, kept, self.count + len(losses))


@dataclass(repr=False, eq=False)
class Trace:
    """One model as it stood after its last sound epoch."""

    config: Json
    weight: Tensor  # (C, D), on the CPU
    bias: Tensor
    history: list[Json] = field(default_factory=list)
    steps: StepLosses | None = None  # None before the first epoch, and in runs that lack them
    status: str = "finished"  # or "interrupted" or "diverged"
    message: str | None = None

    def add_epoch(self, row: Json, step_losses: np.ndarray, weight: Tensor, bias: Tensor) -> None:
        steps = (self.steps or StepLosses(1, [], 0)).extended(step_losses)
        history = [*self.history, {"epoch": len(self.history) + 1} | row]
        # In one statement, so that Ctrl-C is unlikely to part the weights from their history.
        self.weight, self.bias, self.history, self.steps = weight, bias, history, steps

    def diverge(self, cause: str) -> None:
        self.status = "diverged"
        self.message = f"Diverged in epoch {len(self.history) + 1}: {cause}."
