"""Judge a step's loss by the derivative that reached the logits: a multiple of softmax(O) - Y."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from .steps import Step

Formula = Callable[[Tensor, Tensor], Tensor]  # logits O (N, C) and labels y (N,) -> the mean loss
# The share of the learner's derivative that a formula may leave unexplained:
EXACT, KNOWN_VARIANT, KNOWN_MISTAKE, PADDED = 1e-4, 1e-5, 1e-3, 0.02
LIKELY = 0.01  # a padded logarithm is right but for labels less likely than this
VALUE_TOLERANCE = 2e-3  # relative; it allows for such padding


@dataclass(frozen=True)
class KnownMistake:
    code: str
    words: str
    formula: Formula
    site: str = "loss"  # the key of Step.sites at which it is made


def _one_hot(O: Tensor, y: Tensor) -> Tensor:
    return F.one_hot(y, O.shape[1]).to(O)


def _after(activation: str, O: Tensor, y: Tensor) -> Tensor:
    return F.cross_entropy(getattr(O, activation)(), y)


def _after_softmax_and(activation: str, O: Tensor, y: Tensor) -> Tensor:
    return F.cross_entropy(getattr(O, activation)().softmax(1), y)


ACTIVATIONS = "relu", "sigmoid", "tanh"
SWAPPED = "the loss's arguments are swapped: the net's output comes first, then the labels"
MISTAKES = [
    KnownMistake(
        "softmax-twice",
        "softmax is applied twice: the built-in loss takes logits, not probabilities",
        lambda O, y: F.cross_entropy(O.softmax(1), y),
    ),
    KnownMistake(
        "wrong-axis",
        "softmax normalises over the examples instead of over each example's classes",
        lambda O, y: F.nll_loss(O.log_softmax(0), y),
        "first use",
    ),
    KnownMistake(
        "wrong-axis",
        "softmax normalises over the examples, and the built-in loss then applies it again",
        lambda O, y: F.cross_entropy(O.softmax(0), y),
        "first use",
    ),
    KnownMistake("swapped-arguments", SWAPPED, lambda O, y: F.cross_entropy(_one_hot(O, y), O)),
    KnownMistake(
        "missing-log",
        "the loss takes no logarithm of the probability",
        lambda O, y: F.nll_loss(O.softmax(1), y),
    ),
    KnownMistake(
        "not-normalised",
        "the logits reach the loss without softmax's division",
        lambda O, y: F.nll_loss(O, y),
    ),
    KnownMistake(
        "wrong-index",
        "the loss picks whole columns, as y_hat[:, y] does, instead of each row's own label",
        lambda O, y: -O.log_softmax(1)[:, y].mean(),
    ),
    *(
        KnownMistake(
            "extra-activation",
            f"the logits pass through {name} before softmax, which needs them as they are",
            partial(_after, name),
            "first use",
        )
        for name in ACTIVATIONS
    ),
    *(
        KnownMistake(
            "softmax-twice",
            f"the logits pass through {name} and softmax, but the built-in loss takes them raw",
            partial(_after_softmax_and, name),
        )
        for name in ACTIVATIONS
    ),
]
NOT_FINITE = KnownMistake(
    "infinite-loss",
    "the loss is infinite or NaN: a probability is 0 before its logarithm, or exp overflows",
    F.cross_entropy,
)
UNKNOWN = KnownMistake(
    "wrong-gradient",
    "the loss's derivative with respect to the logits is not cross-entropy's",
    F.cross_entropy,
)


@dataclass(frozen=True)
class LossForm:
    """What one step's loss was."""

    scale: float = 1  # of the mean loss, such as N for a sum. 0 if that cannot be told
    smoothing: float = 0
    row_weights: Tensor | None = None  # (N,), if they go by class. They include the scale
    mistake: KnownMistake | None = None


def solve(target: Sequence[Tensor], *terms: Sequence[Tensor]) -> tuple[list[float], float]:
    """The least-squares weight of each term, and the share of the target that they leave."""
    b, *columns = (
        torch.cat([tensor.flatten() for tensor in part]).cpu().double() for part in (target, *terms)
    )
    A = torch.stack(columns, 1)
    if not (A.isfinite().all() and b.isfinite().all() and b.any()):
        return [0.0] * len(terms), math.inf
    x = torch.linalg.lstsq(A, b, driver="gelsd").solution
    return x.tolist(), float((A @ x - b).norm() / b.norm())


def slope_of(formula: Formula, step: Step) -> Tensor:
    with torch.enable_grad():
        O = step.forward.logits.cpu().double().requires_grad_()
        return torch.autograd.grad(formula(O, step.y.cpu()), O)[0]


def loss_form(step: Step) -> LossForm:
    if step.slope is None:  # the gradient is derived by hand, and the update will show it
        return LossForm()
    y, theirs, right = step.y.cpu(), step.slope.cpu(), slope_of(F.cross_entropy, step)
    if not theirs.isfinite().all():
        return LossForm(0, mistake=NOT_FINITE)
    likely = _label_probabilities(step) > LIKELY
    rows = likely if likely.any() else ~likely
    [scale], unexplained = solve([theirs[rows]], [right[rows]])
    if unexplained < EXACT:
        return LossForm(scale)

    uniform = slope_of(partial(F.cross_entropy, label_smoothing=1), step)
    (sharp, flat), rest = solve([theirs], [right], [uniform])
    if rest < KNOWN_VARIANT and 0 < flat / (sharp + flat) <= 0.5:
        return LossForm(sharp + flat, smoothing=round(flat / (sharp + flat), 4))

    for mistake in MISTAKES:
        [factor], rest = solve([theirs], [slope_of(mistake.formula, step)])
        if rest < min(KNOWN_MISTAKE, unexplained / 10):
            return LossForm(factor, mistake=mistake)

    weights = (theirs * right).sum(1) / (right * right).sum(1).clamp(min=1e-30)
    by_class = weights.new_zeros(right.shape[1]).scatter_(0, y, weights)[y]  # one row's, for all
    if weights.min() > 0 and solve([theirs], [by_class[:, None] * right])[1] < KNOWN_VARIANT:
        return LossForm(float(weights.mean()), row_weights=by_class)
    return LossForm(scale) if unexplained < PADDED else LossForm(0, mistake=UNKNOWN)


def wrong_value(step: Step, form: LossForm) -> str | None:
    """What is wrong with a loss whose derivative is a multiple of the right one."""
    if step.loss is None or form.mistake or form.row_weights is not None:
        return None
    if not step.loss.isfinite():
        return None
    size, N = abs(form.scale), len(step.y)
    # A sum, a mean over the classes too, a half or a tenth are all chosen on purpose.
    ratios = size, 1 / size, size / N, N / size, size * N, 1 / (size * N)
    is_whole = [abs(ratio - round(ratio)) < 1e-3 * min(ratio, 10) for ratio in ratios[:4]]
    is_round = [math.isclose(ratio, float(f"{ratio:.1g}"), rel_tol=1e-3) for ratio in ratios]
    if not any(is_whole + is_round):
        factor = size / N if size > math.sqrt(N) else size
        return f"the loss is {factor:.4g} times cross-entropy"
    if step.penalised or _label_probabilities(step).min() < LIKELY:
        return None
    O, y = step.forward.logits.cpu().double(), step.y.cpu()
    true = float(F.cross_entropy(O, y, label_smoothing=form.smoothing))
    theirs = float(step.loss) / form.scale
    if abs(theirs - true) > VALUE_TOLERANCE * max(1, true):
        return f"the loss is {theirs:.4g} where cross-entropy is {true:.4g}"
    return None


def _label_probabilities(step: Step) -> Tensor:
    return step.forward.logits.cpu().softmax(1).gather(1, step.y.cpu()[:, None])[:, 0]
