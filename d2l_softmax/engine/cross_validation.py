"""Choose the weight decay by cross-validation on the training rows, in one stack of models."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from ..base import config
from ..base.config import Config
from ..data.loaders import Resident
from . import threads
from .stack import Stack

DECAYS = [10.0**power for power in range(-5, 3)]
FOLDS = 5
FEWEST_ROWS = 20  # with fewer, the held-out losses are mere noise
ENOUGH_HELD_OUT = 1500  # rows. Once the folds that were tried hold so many, the rest are skipped
MOST_ROWS, MOST_VALUES = 20_000, 2**25  # a larger set is sampled
STEPS, BATCH_SIZE, MOMENTUM = 120, 256, 0.9  # few large steps, as each serves every member
RATE_BY_CURVATURE = 6  # cross-entropy's steps stay stable up to 4 (1 + momentum) / curvature


def choose_weight_decay(
    train: Resident, classes: int, settings: Config, curvature: float, largest: float
) -> float | None:
    """The decay, up to `largest`, with the least held-out loss. None if that cannot be told."""
    if len(train) < FEWEST_ROWS:
        return None
    generator = torch.Generator().manual_seed(settings.seed)
    X, y, fold = _sample(train, generator)
    weights = torch.ones(len(y))
    if settings.balance:
        weights = 1 / y.cpu().bincount()[y.cpu()]
    weights = (weights / weights.mean()).to(X.dtype).to(X.device)

    decays = [decay for decay in DECAYS if decay <= largest] or [largest]
    folds = min(FOLDS, math.ceil(ENOUGH_HELD_OUT / (len(y) / FOLDS)))
    members = [_member(settings, decay, curvature) for decay in decays for _ in range(folds)]
    member_folds = torch.arange(folds).repeat(len(decays))
    held_out = (fold[:, None] == member_folds).to(X.device)  # (N, K)
    stack = Stack(X.new_zeros(classes, X.shape[1]), X.new_zeros(classes), members)
    threads.suit(min(len(y), BATCH_SIZE), stack.wide.parameters())
    with torch.inference_mode():
        _train(stack, X, y, weights[:, None] * ~held_out * FOLDS / (FOLDS - 1), generator)
        parts = zip(*(values.split(BATCH_SIZE) for values in (X, y, weights[:, None] * held_out)))
        sums = sum((stack.losses(X, y)[0].T * counted).sum(0) for X, y, counted in parts)
    losses = torch.as_tensor(sums).cpu().view(len(decays), folds).sum(1).double().numpy()
    if not np.isfinite(losses).any():
        return None
    # The best decay falls as 1 / rows, and the final model has more rows than these had.
    decay = _lowest_point(decays, losses) * len(y) * (FOLDS - 1) / FOLDS / len(train)
    return float(f"{decay:.1g}")


def _sample(train: Resident, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Flat rows, their labels, and each one's fold. Every fold has the classes in proportion."""
    features = train[:1][0].numel()
    count = min(len(train), MOST_ROWS, max(200, MOST_VALUES // features))
    X, y = train[torch.randperm(len(train), generator=generator)[:count]]
    X, fold = X.flatten(1), torch.empty(count, dtype=torch.int64)
    fold[y.cpu().argsort(stable=True)] = torch.arange(count) % FOLDS
    if features > 2 * count:
        # The weights stay within the rows' span, so its `count` coordinates give the same models.
        values, vectors = torch.linalg.eigh((X @ X.T).cpu().double())
        X = (vectors * values.clamp(min=0).sqrt()).to(X.dtype).to(X.device)
    return X, y, fold


def _member(settings: Config, decay: float, curvature: float) -> Config:
    if settings.loss == "cross-entropy":
        lr = RATE_BY_CURVATURE / (curvature + 4 * decay)
    else:
        lr = min(config.learning_rate(settings, None, curvature), 1 / decay)
    return replace(
        settings, lr=lr, weight_decay=decay, momentum=MOMENTUM, schedule="cosine", epochs=STEPS
    )


def _train(stack: Stack, X: Tensor, y: Tensor, weights: Tensor, generator: torch.Generator) -> None:
    """`weights` (N, K) says how much each row counts for each member: 0 where it is held out."""
    batches: list[Tensor] = []
    for _ in range(STEPS):
        if not batches:
            order = torch.randperm(len(y), generator=generator).to(X.device)
            batches = list(order.tensor_split(math.ceil(len(y) / BATCH_SIZE)))
        rows = batches.pop()
        X_batch, y_batch, counted = (values.index_select(0, rows) for values in (X, y, weights))
        _, dO = stack.losses(X_batch, y_batch)
        stack.descend(X_batch, dO * counted.repeat(1, stack.C))
        stack.schedule()


def _lowest_point(decays: list[float], losses: np.ndarray) -> float:
    """Of the parabola through the best decay and its neighbours, on a logarithmic scale."""
    k = int(np.nanargmin(losses))
    if k in (0, len(decays) - 1) or not np.isfinite(losses[k - 1 : k + 2]).all():
        return decays[k]
    below, best, above = np.log(losses[k - 1 : k + 2] + 1e-12)
    bend = below - 2 * best + above
    return decays[k] * 10 ** ((below - above) / (2 * bend)) if bend > 0 else decays[k]
