"""Judge a step's loss by the derivative that reached the logits: a multiple of softmax(O) - Y."""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ..findings import Result
from .steps import Tracing

Formula = Callable[..., Tensor]
MISTAKES: list[tuple[str, str, Formula]] = [
    (
        "softmax-twice",
        "softmax is applied twice: the built-in loss takes logits, not probabilities",
        lambda O, y: F.cross_entropy(O.softmax(1), y),
    ),
    (
        "wrong-axis",
        "softmax normalises over the examples instead of over each example's classes",
        lambda O, y: F.nll_loss(O.log_softmax(0), y),
    ),
    (
        "missing-log",
        "the loss takes no logarithm of the probability",
        lambda O, y: F.nll_loss(O.softmax(1), y),
    ),
    (
        "not-normalised",
        "the logits reach the loss without softmax's division",
        lambda O, y: F.nll_loss(O, y),
    ),
    (
        "wrong-index",
        "the loss picks whole columns, as y_hat[:, y] does, instead of each row's own label",
        lambda O, y: -O.log_softmax(1)[:, y].mean(),
    ),
    *(
        (
            "extra-activation",
            f"the logits pass through {name} before softmax, which needs them as they are",
            lambda O, y, name=name: F.cross_entropy(getattr(O, name)(), y),
        )
        for name in ("relu", "sigmoid", "tanh")
    ),
]


def solve(target: Sequence[Tensor], *terms: Sequence[Tensor]) -> tuple[list[float], float]:
    """The least-squares weight of each term, and the share of the target that they leave."""
    b, *columns = (
        torch.cat([t.flatten() for t in part]).cpu().double() for part in (target, *terms)
    )
    A = torch.stack(columns, 1)
    if not (A.isfinite().all() and b.isfinite().all() and b.any()):
        return [0.0] * len(terms), math.inf
    x = torch.linalg.lstsq(A, b, driver="gelsd").solution
    return x.tolist(), float((A @ x - b).norm() / b.norm())


def slope_of(formula: Formula, step: Tracing) -> Tensor:
    with torch.enable_grad():
        O = step.forward.logits.cpu().double().requires_grad_()
        return torch.autograd.grad(formula(O, step.y.cpu()), O)[0]


def judge_loss(step: Tracing, result: Result) -> float:
    """What the mean loss's gradient was multiplied by, such as N for a sum. 0 if unknown."""
    if step.slope is None:
        return 1
    y, theirs, right = step.y.cpu(), step.slope.cpu(), slope_of(F.cross_entropy, step)
    # A padded logarithm is right but for the rows whose label is very unlikely.
    likely = step.forward.logits.cpu().softmax(1).gather(1, y[:, None])[:, 0] > 0.01
    rows = likely if likely.any() else ~likely
    (scale,), left = solve([theirs[rows]], [right[rows]])
    if left < 1e-4:
        return scale
    smooth = slope_of(lambda O, y: F.cross_entropy(O, y, label_smoothing=1), step)
    (sharp, flat), rest = solve([theirs], [right], [smooth])
    if rest < 1e-5 and 0 < flat / (sharp + flat) <= 0.5:
        result.note("label smoothing")
        return sharp + flat
    for code, words, formula in MISTAKES:
        (factor,), rest = solve([theirs], [slope_of(formula, step)])
        if rest < min(1e-3, left / 10):
            result.add(code, words)
            return factor
    weights = (theirs * right).sum(1) / (right * right).sum(1).clamp(min=1e-30)
    by_class = weights.new_zeros(right.shape[1]).scatter_(0, y, weights)[y]  # one row's, for all
    if weights.min() > 0 and solve([theirs], [by_class[:, None] * right])[1] < 1e-5:
        result.note("class weights")
        return float(weights.mean())
    if left < 0.02:
        return scale
    why = "is not cross-entropy's" if theirs.isfinite().all() else "is NaN or infinite"
    result.add("wrong-gradient", f"the loss's derivative by the logits {why}")
    return 0
