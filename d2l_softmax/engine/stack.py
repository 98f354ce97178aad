"""K models that differ in learning rate and penalty, trained as one on the one-model functions."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..base.config import Config
from ..tracks import scratch
from . import speed
from .learners import Batches, Optimising, Scratch
from .traces import Scores


class Stack(Optimising):
    """Holds one scratch model with C x K outputs, so that two large products serve every member.

    That model steps at rate 1, and each member's gradient is scaled by its own rate first.
    Momentum and the schedule are linear in the gradient, so the outcome is the same.
    """

    autograd = False

    def __init__(self, W: Tensor, b: Tensor, members: Sequence[Config]) -> None:
        self.C, self.K = len(W), len(members)
        W, b = W.repeat_interleave(self.K, 0), b.repeat_interleave(self.K)  # row c K + k
        self.wide = Scratch(W, b, replace(members[0], lr=1.0, weight_decay=0.0))
        self.lr = W.new_tensor([member.lr for member in members] * self.C)
        decays = W.new_tensor([member.weight_decay for member in members] * self.C)
        self.shrink = (self.lr * decays)[:, None]

    def parameters(self) -> list[Tensor]:
        return [p.unflatten(0, (self.C, self.K)).transpose(0, 1) for p in self.wide.parameters()]

    def logits(self, X: Tensor) -> Tensor:
        with speed.fast_products(self.wide.model.W):
            return self.wide.logits(X).T.unflatten(0, (self.C, self.K)).permute(1, 2, 0)

    def losses(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Each member's loss on each row (K, N), and dO (N, C K)."""
        return self._losses(self.logits(X), y)

    def _losses(self, O: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        loss, dO = self.wide.loss(O.flatten(0, 1), y.repeat(self.K))  # as K N examples
        return loss.view(self.K, -1), dO.T.reshape(self.C * self.K, -1).T

    def score(self, X: Tensor, y: Tensor) -> tuple[Scores, Tensor]:
        """Each member's scores, and dO."""
        O = self.logits(X)
        loss, dO = self._losses(O, y)
        return (loss.sum(1), torch.vmap(scratch.metrics.correct, (0, None))(O, y)), dO

    def descend(self, X: Tensor, dO: Tensor) -> None:
        with speed.fast_products(self.wide.model.W):
            dW, db = self.wide.model.backward(X, dO.mul_(self.lr))
        self.wide.update(dW.addcmul_(self.shrink, self.wide.model.W), db)

    def step(self, X: Tensor, y: Tensor) -> Scores:
        scores, dO = self.score(X, y)
        self.descend(X, dO)
        return self.logged(scores, y)

    def epoch(self, batches: Batches) -> Scores:
        scores = scratch.average(self.step, batches)
        self.schedule()
        return scores

    def evaluate(self, batches: Batches) -> Scores:
        return scratch.average(lambda X, y: self.score(X, y)[0], batches)

    def state(self) -> list[Tensor]:
        return self.wide.state()

    def rate(self) -> float:
        return self.wide.rate()

    def schedule(self) -> None:
        self.wide.schedule()
