"""A user's gradient(W, b, X, y) as a Learner, with autograd beside it at the same weights."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ...base.config import Config
from ...engine.differences import Agreement, Step, flat
from ...engine.learners import Scratch
from ...tracks import concise
from ..functions.gradient import Gradient
from .same_point import SamePoint, unjudged


class OwnGradient(Scratch):
    """The scratch trainer, with the user's function in place of its loss and its backward pass."""

    autograd = True

    def __init__(
        self, function: Gradient, W: Tensor, b: Tensor, config: Config, agreement: Agreement
    ) -> None:
        super().__init__(W, b, config)
        self.function = function
        self.judge = SamePoint(agreement, judges_the_update=False)  # which is ours, not theirs

    def gradients(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        (W, b), X = self.model.parameters(), X.flatten(1)
        inputs = {"W": W.T, "b": b, "X": X, "y": y}
        results = self.function.call({name: value.cpu().numpy() for name, value in inputs.items()})
        loss, dW, db = (torch.from_numpy(values).to(W) for values in results)

        params = [param.clone().requires_grad_() for param in (W, b)]
        O = F.linear(X, *params)
        true_loss = F.cross_entropy(O, y)
        true_grad, nothing = flat(torch.autograd.grad(true_loss, params)), unjudged(W)
        ours = Step(nothing, loss, nothing, flat([dW.T, db]), nothing)
        self.judge.add(
            ours, Step(nothing, true_loss.detach(), nothing, true_grad, nothing), nothing
        )
        return loss * len(y), concise.metrics.correct(O.detach(), y), [dW.T.contiguous(), db]

    def end_epoch(self) -> None:
        self.judge.end_epoch()
