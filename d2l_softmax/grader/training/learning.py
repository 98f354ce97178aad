"""The general test: over the same batches, does the true loss fall about as far as PyTorch's?

A deep net starts slowly, so it is not raced against a linear model. The question is split in two:
whether the inputs that reach the net still tell the labels, and whether its last layer learns from
its own inputs as PyTorch's would with the same setup.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from .forward import root
from .inference import Findings, Setup
from .passes import Pass
from .steps import BIAS, WEIGHT, Step
from .update_check import mean_gradient

Data = tuple[Tensor, Tensor]
ENOUGH_FALL = 0.5  # of PyTorch's. Clipping, penalties and schedules cost a right program less
CLEAR_FALL = 0.05  # a smaller fall of PyTorch's loss is too near the noise to be a measure
# Of the accuracy above chance that the rows give as they were served, and before the learner's
# own transforms. Strong augmentation leaves more.
ENOUGH_SIGNAL, ENOUGH_AFTER_TRANSFORMS = 0.45, 0.25
DIVIDED_AGAIN = 0.01  # the spread of pixels that were divided by 255 twice is less than this
CLEAR_SIGNAL = 0.2
FEWEST_ROWS, MOST_ROWS = 100, 1200
USUAL_STEPS = 1000  # of a whole training, of which we see the first few
NOT_AS_PYTORCH = "it does not learn as PyTorch does from the same batches"


def judge(
    epochs: Sequence[Pass], setup: Setup, findings: Findings, known: Data | None = None
) -> None:
    """`known` is the data set that the program loaded, if it loaded ours."""
    steps = [step for epoch in epochs for step in epoch.steps]
    losses = torch.stack([_true_loss(step.forward.logits, step) for step in steps])
    overflowed = [step for step in steps if step.loss is not None and not step.loss.isfinite()]
    if overflowed or not losses.isfinite().all():
        step = 1 + (steps.index(overflowed[0]) if overflowed else int(losses.isfinite().sum()))
        cause = "exp overflows, a probability is 0 before its logarithm, or the rate is too large"
        findings.add("infinite-loss", f"the loss turns infinite at step {step}: {cause}", ["loss"])
    elif words := _spoilt_inputs(steps, known, losses):
        findings.add("does-not-learn", f"{NOT_AS_PYTORCH}: {words}", ["first use"])
    elif words := _restarts(epochs) or _falls_short(epochs, setup, losses):
        findings.add("does-not-learn", f"{NOT_AS_PYTORCH}: {words}", [])
    elif words := _useless_setup(epochs[0], steps, losses):
        findings.add("learns-nothing", words)


def _true_loss(logits: Tensor, step: Step) -> Tensor:
    return F.cross_entropy(logits.detach().cpu().double(), step.y.cpu())


def _is_linear(step: Step) -> bool:
    return step.inputs is None or root(step.inputs) is root(step.forward.H)


# The inputs


def _spoilt_inputs(steps: list[Step], known: Data | None, losses: Tensor) -> str | None:
    first = steps[0]
    H = steps[-1].forward.H.detach()
    if len(H) > 4 and bool((H[:1] == H).all()):
        return "the last layer gets the same values for every example; are all weights 0 or dead?"
    inputs = _rows(steps, lambda step: step.inputs)
    own = _signal(inputs)
    if inputs is None or own is None:
        return None
    is_ours = known and inputs[0].shape[1] == known[0][0].numel() and first.forward.classes >= 10
    baselines = {ENOUGH_SIGNAL: _signal(_rows(steps, lambda step: step.served_X))}
    if is_ours:  # the learner may have mixed the rows up before a loader got them
        baselines[ENOUGH_AFTER_TRANSFORMS] = _signal(known)
    for enough, signal in baselines.items():
        if signal and signal > CLEAR_SIGNAL and own < enough * signal:
            return (
                "the inputs that reach the net no longer go with their labels; check each reshape"
            )
    still_guesses = losses[len(losses) // 2 :].mean() > 0.95 * math.log(first.forward.classes)
    if is_ours and still_guesses and inputs[0].std() < DIVIDED_AGAIN:
        return f"the brightest pixel reaches the net as {inputs[0].max():.2g}; is it divided twice?"
    return None


def _rows(steps: list[Step], inputs: Callable[[Step], Tensor | None]) -> Data | None:
    X, y = [], []
    for step in steps:
        rows = inputs(step)
        if rows is None or len(rows) != len(step.y) or rows.ndim < 2:
            return None
        X.append(rows.detach()[:MOST_ROWS].flatten(1).cpu().double())
        y.append(step.y[:MOST_ROWS].cpu())
        if sum(map(len, y)) >= MOST_ROWS or X[0].shape[1] != X[-1].shape[1]:
            break
    return (torch.cat(X), torch.cat(y)) if X[0].shape[1] == X[-1].shape[1] else None


def _signal(data: Data | None) -> float | None:
    """The nearest class mean's accuracy above chance, from half of the rows on the others."""
    if data is None:
        return None
    X, y = data[0].flatten(1).double().nan_to_num(), data[1]
    order = (X @ torch.rand(X.shape[1], dtype=X.dtype, generator=torch.Generator())).sort()
    is_new = torch.cat([torch.tensor([True]), order.values.diff() > 1e-9])  # epochs repeat rows
    if is_new.sum() < FEWEST_ROWS:
        return 0.0 if len(X) >= FEWEST_ROWS and is_new.sum() == 1 else None
    X, y = X[order.indices[is_new]], y[order.indices[is_new]]
    X = (X - X.mean(0)) / (X.std(0) + X.std(0).mean())
    Y = F.one_hot(y[::2], int(y.max()) + 1).double()
    means = Y.T @ X[::2] / Y.sum(0).clamp(min=1)[:, None]
    predicted, truth = torch.cdist(X[1::2], means).argmin(1), y[1::2]
    chance = (predicted[:, None] == truth).double().mean()
    return float(((predicted == truth).double().mean() - chance) / (1 - chance).clamp(min=1e-9))


# The last layer


def is_restart(earlier: Pass, later: Pass) -> bool:
    """Whether some weights jumped between two passes by as much as the first had moved them."""
    steps = earlier.steps[0], earlier.steps[-1], later.steps[0]
    for first, last, next_one in zip(*(step.parameters for step in steps)):
        if first.before.shape != next_one.before.shape:
            return True
        # With few steps seen, the jump may be no more than a last step that was not.
        if first.before.ndim < 2 or not (last.moved or len(earlier.steps) > 3):
            continue
        end = last.before if last.change is None else last.before + last.change
        if (next_one.before - end).norm() > 0.9 * (end - first.before).norm() > 0:
            return True
    return False


def _restarts(epochs: Sequence[Pass]) -> str | None:
    if len(epochs) > 1 and all(is_restart(*pair) for pair in pairwise(epochs)):
        return "each epoch starts from new weights, so only the last one counts"
    return None


def _falls_short(epochs: Sequence[Pass], setup: Setup, losses: Tensor) -> str | None:
    steps = [step for epoch in epochs for step in epoch.steps]
    start = _last_layer(steps[0])
    if start is None or len(steps) < 4 or not _is_only_that_layer(steps[-1]):
        return None
    at_the_start = torch.stack(
        [_true_loss(_features(step) @ start[0] + start[1], step) for step in steps]
    )
    theirs = _replay(epochs, setup, *start)
    late = slice(len(steps) // 2, None)
    if not (theirs[late] < at_the_start[late]).all():  # at a wild rate, right runs part ways too
        return None
    before, own, reference = (
        float(values[late].mean()) for values in (at_the_start, losses, theirs)
    )
    if before - reference < CLEAR_FALL or before - own >= ENOUGH_FALL * (before - reference):
        return None
    if own > before and not setup.last_layer:  # its steps are wilder than our guess at them
        return None
    return (
        f"over {len(steps)} steps its loss goes from {before:.3g} to {own:.3g}, "
        f"and PyTorch's to {reference:.3g}"
    )


def _features(step: Step) -> Tensor:
    return step.forward.H.detach().flatten(1).cpu().float()


def _last_layer(step: Step) -> Data | None:
    """W (D, C) and b (C,) before the step."""
    weight, bias, layer = step.parameter(WEIGHT), step.parameter(BIAS), step.forward
    if weight is None or weight.before.numel() != layer.W.numel():
        return None
    is_turned = weight.before.shape != layer.W.shape or weight.live.stride() != layer.W.stride()
    W = weight.before.T if is_turned and weight.before.ndim == 2 else weight.before
    b = torch.zeros(layer.classes) if bias is None else bias.before.flatten()
    if W.shape != layer.W.shape or len(b) != layer.classes:
        return None
    return W.cpu().float(), b.cpu().float()


def _is_only_that_layer(step: Step) -> bool:
    """A temperature or a batch norm after it would make the replay another model."""
    layer = _last_layer(step)
    if layer is None:
        return False
    logits = step.forward.logits.cpu().float()
    return torch.allclose(_features(step) @ layer[0] + layer[1], logits, rtol=1e-3, atol=1e-3)


@torch.enable_grad()
def _replay(epochs: Sequence[Pass], setup: Setup, W: Tensor, b: Tensor) -> Tensor:
    """PyTorch's true loss at each step, training the last layer on the learner's inputs to it."""
    W, b = W.clone().requires_grad_(), b.clone().requires_grad_()
    optimizer, losses = _optimizer(epochs[0], setup, [W, b]), []
    first_rate, first_pace = optimizer.param_groups[0]["lr"], _pace(epochs[0])
    for epoch in epochs:
        # Our epochs are a few steps long, so a schedule that was not kept would look like a fault.
        optimizer.param_groups[0]["lr"] = first_rate * min(1, _pace(epoch) / first_pace)
        gathered = 0
        for step in epoch.steps:
            O = _features(step) @ W + b
            losses.append(_true_loss(O, step))
            setup.mean_loss(O, step.y.cpu()).backward()
            gathered += 1
            if _takes_a_step(step, epoch):
                for param in W, b:
                    assert param.grad is not None
                    param.grad /= gathered
                optimizer.step()
                optimizer.zero_grad()
                gathered = 0
    return torch.stack(losses)


def _takes_a_step(step: Step, epoch: Pass) -> bool:
    """A loop that accumulates gradients does so only now and then."""
    calls_an_optimizer = any(other.optimizer_call for other in epoch.steps)
    if calls_an_optimizer:
        return step.optimizer_call is not None
    return any(param.moved or param.change is None for param in step.parameters)


def _optimizer(epoch: Pass, setup: Setup, params: list[Tensor]) -> torch.optim.Optimizer:
    if rule := setup.last_layer:
        decay = max(0, rule.shrink / rule.rate)
        return torch.optim.SGD(params, rule.rate, max(0, rule.momentum), weight_decay=decay)
    step = _first_moving_step(epoch)
    weight, call = step.parameter(WEIGHT), step.optimizer_call
    group = call.group_of(weight.live) if call and weight and call.built_in else None
    if call and group and not isinstance(call.optimizer, torch.optim.SGD | torch.optim.LBFGS):
        settings = {
            name: value for name, value in group.items() if name not in ("params", "param_names")
        }
        return type(call.optimizer)([settings | {"params": params}])  # type: ignore[call-arg]
    # Steps that are clipped, or adaptive by hand: plain ones of half the first one's length.
    return torch.optim.SGD(params, min(0.1, step_length(step) / 2))


def _first_moving_step(epoch: Pass) -> Step:
    return next((s for s in epoch.steps if any(p.moved for p in s.parameters)), epoch.steps[0])


def _pace(epoch: Pass) -> float:
    """A number that follows the learning rate from epoch to epoch."""
    step = _first_moving_step(epoch)
    weight, call = step.parameter(WEIGHT), step.optimizer_call
    group = call.group_of(weight.live) if call and weight else None
    if group and "lr" in group:
        return max(1e-30, float(group["lr"]))
    return max(1e-30, step_length(step))


def step_length(step: Step) -> float:
    """The weight's change, over its mean gradient."""
    weight = step.parameter(WEIGHT)
    if weight is None or weight.change is None:
        return 0.0
    dO = step.forward.logits.cpu().float().softmax(1) - F.one_hot(
        step.y.cpu(), step.forward.classes
    )
    gradient = _features(step).T @ dO / len(dO)
    return float((weight.change.norm().cpu() / gradient.norm()).nan_to_num(0.0, 0.0))


# The setup itself


def _useless_setup(first_epoch: Pass, steps: list[Step], losses: Tensor) -> str | None:
    """With these settings PyTorch would learn nothing either."""
    step = _first_moving_step(first_epoch)
    weight = step.parameter(WEIGHT)
    if weight is None or weight.change is None:
        return None
    scale = 1.0 if step.slope is None else max(1e-30, _loss_scale(step))
    gradient = mean_gradient(step, weight, scale).reshape(weight.change.shape)
    fall_per_step = -float((gradient * weight.change.cpu()).sum())  # to first order
    loss, guessing = float(losses[len(steps) // 2 :].mean()), math.log(step.forward.classes)
    least = 0.1 if _is_linear(step) else 1e-3  # hidden layers speed a deep net up later
    if USUAL_STEPS * fall_per_step < least and loss > 0.9 * guessing:
        fall = USUAL_STEPS * fall_per_step
        return f"the rate is so small that {USUAL_STEPS:,} steps lower the loss by about {fall:.1g}"

    # A small batch's gradient is mostly noise, which promises a fall that the next does not keep.
    promised = min(guessing, len(steps) * fall_per_step * min(1, len(step.y) / 64))
    is_judged = _is_linear(step) and len(steps) >= 16 and promised > 0.4
    if is_judged and max(guessing, float(losses[0])) - loss < 0.2 * promised:
        late = steps[len(steps) // 2 :]
        right = sum(int((each.forward.logits.argmax(1) == each.y).sum()) for each in late)
        accuracy = right / sum(len(each.y) for each in late)
        return (
            f"after {len(steps)} steps the accuracy is {accuracy:.2f}, and the loss {loss:.3g} "
            f"where guessing gives {guessing:.3g}: the rate, the decay or the inputs are too large"
        )
    return None


def _loss_scale(step: Step) -> float:
    assert step.slope is not None
    dO = step.forward.logits.softmax(1) - F.one_hot(step.y, step.forward.classes)
    return float(step.slope.norm() / (dO / len(dO)).norm())
