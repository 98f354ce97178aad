"""Training options: their ranges, the recipes, and the defaults that depend on the data."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from .errors import InputError

# For Fashion-MNIST in [0, 1]. A loss that is not listed starts from 0.01.
LEARNING_RATES = {"cross-entropy": 0.1, "l1": 0.001}
# One long row can upset such a loss, so the longest row limits its rate.
UNBOUNDED_SLOPE = {"squared"}

RECIPES: dict[str, dict[str, Any]] = {
    "d2l": {},
    "cs231n": dict(
        lr=1e-7, weight_decay=5e4, batch_size=200, epochs=6, center=True, validation=1000,
        init_std=0.001, pixel_scale=1.0,
    ),
    "tuned": dict(momentum=0.9, schedule="cosine", center=True, weight_decay=1e-4),
}  # fmt: skip
# Where the weight decay is chosen by cross-validation:
LARGEST_SHRINK = 0.3  # lr * weight_decay. Past 2, a run diverges
STEPS_WITH_CHOSEN_DECAY = 500
TUNED_FOR_COLOUR = {"weight_decay": 3e-3}
# By recipe and channels (None for a table): what the usual learning rate is multiplied by.
GAINS = {("d2l", None): 3, ("tuned", None): 3, ("tuned", 1): 3, ("tuned", 3): 0.5}


@dataclass(frozen=True)
class Config:
    """Every setting of a run.

    These values are the book's. Unless the user gives one, the recipe and the data may replace it:
    see `defaults`, `learning_rate` and `rate_for_chosen_decay`.
    """

    recipe: str = "d2l"
    loss: str = "cross-entropy"
    epochs: int = 10
    batch_size: int = 256
    lr: float = 0.1
    weight_decay: float = 0.0
    momentum: float = 0.0
    schedule: str = "constant"
    label_smoothing: float = 0.0
    center: bool = False
    balance: bool = False
    validation: float = 0
    seed: int = 0
    dtype: str = "float32"
    compile: bool = False
    init_std: float = 0.01
    pixel_scale: float = 255.0


Rule = tuple[type, Callable[[Any], bool], str]
COUNT: Rule = Integral, lambda v: 1 <= v < 2**31, "a whole number from 1 to 2147483647"
SHARE: Rule = Real, lambda v: 0 <= v < 1, "at least 0 and below 1"
PENALTY: Rule = Real, lambda v: 0 <= v <= 1e38, "a number from 0 to 1e38"
FLAG: Rule = bool, lambda v: True, "True or False"


def one_of(choices: Iterable[str]) -> Rule:
    return str, lambda v: v in choices, f"one of {', '.join(choices)}"


RULES: dict[str, Rule] = {
    "recipe": one_of(RECIPES),
    "epochs": COUNT,
    "batch_size": COUNT,
    "lr": (Real, lambda v: 0 < v <= 1e38, "above 0 and at most 1e38"),
    "weight_decay": PENALTY,
    "reg": PENALTY,
    "momentum": SHARE,
    "schedule": one_of(["constant", "cosine"]),
    "label_smoothing": SHARE,
    "center": FLAG,
    "balance": FLAG,
    "validation": (
        Real,
        lambda v: v >= 0 and (v < 1 or v % 1 == 0),
        "a share below 1 or a number of rows",
    ),
    "seed": (Integral, lambda v: 0 <= v < 2**32, "a whole number from 0 to 4294967295"),
    "dtype": one_of(["float32", "float64"]),
    "compile": FLAG,
}


def require(name: str, value: Any, rule: Rule) -> Any:
    """The value as a plain Python object, if it keeps to the rule."""
    kind, allowed, words = rule
    value = value.item() if getattr(value, "ndim", None) == 0 else value
    if not (isinstance(value, kind) and allowed(value)):
        raise InputError(f"--{name.replace('_', '-')} must be {words}, not {value!r}")
    return value


def validate(options: dict[str, object], losses: Iterable[str]) -> dict[str, Any]:
    """The options that were given, with `reg` turned into `weight_decay`."""
    rules = RULES | {"loss": one_of(losses)}
    if unknown := options.keys() - rules.keys():
        raise InputError(f"there is no option {min(unknown)!r}; the options are {', '.join(rules)}")
    given = {name: require(name, v, rules[name]) for name, v in options.items() if v is not None}
    if "reg" in given:
        if "weight_decay" in given:
            raise InputError("give --reg or --weight-decay, not both (weight decay is 2 * reg)")
        given["weight_decay"] = 2 * given.pop("reg")
    if given.get("label_smoothing") and given.get("loss", Config.loss) != "cross-entropy":
        raise InputError("--label-smoothing needs --loss cross-entropy")
    return given


def defaults(
    recipe: str, rows: int, channels: int | None, own_data: bool, features: int
) -> dict[str, Any]:
    """The recipe's settings for this data. `channels` is None for features that are not pixels."""
    settings = dict(RECIPES[recipe])
    if recipe == "cs231n":
        if not channels:
            raise InputError(
                "--recipe cs231n is for pixels; use d2l or tuned on a table of features"
            )
        settings["validation"] = min(settings["validation"], max(1, rows // 10))
    elif own_data and channels:  # a small set gets smaller batches, and then more epochs
        settings["batch_size"] = size = min(Config.batch_size, max(16, rows // 100))
        settings["epochs"] = epochs_for(1000, rows, size)
    elif own_data:  # to the optimum, and then to rest there
        settings["batch_size"] = size = min(Config.batch_size, max(32, rows // 20))
        steps = min(2000, max(100, 10**7 // features))  # wide rows separate sooner
        settings["epochs"] = epochs_for(steps, rows, size)
        settings |= dict(momentum=0.9, schedule="cosine")
        settings["weight_decay"] = float(f"{1 / rows:.1g}")  # a unit Gaussian prior on W
    if recipe == "tuned" and channels == 3:
        settings |= TUNED_FOR_COLOUR
    return settings


def epochs_for(steps: float, rows: int, batch_size: int) -> int:
    return max(Config.epochs, math.ceil(steps / math.ceil(rows / batch_size)))


def learning_rate(settings: Config, channels: int | None, curvature: float) -> float:
    """The loss's usual rate, lowered where the data curves more steeply than Fashion-MNIST.

    `curvature` is the top eigenvalue of X^T X / N: about 110 on Fashion-MNIST, 20 once centred.
    """
    gain = GAINS.get((settings.recipe, channels), 1)
    gain = gain if settings.loss == "cross-entropy" else min(gain, 1)
    if gain * curvature > 145:
        gain = 110 / curvature
    lr = LEARNING_RATES.get(settings.loss, 0.01) * gain
    return float(f"{lr:.1g}")


def rate_for_chosen_decay(settings: Config, curvature: float, row_length: float) -> float:
    """The rate that brings a table's weights to rest soonest, given the decay that was chosen.

    `settings.lr` is the usual rate, and `row_length` the rows' mean squared length.
    """
    lr = settings.lr
    if settings.loss == "cross-entropy":
        stable = 4 / curvature
        calm = 0.3 * settings.batch_size / row_length  # so that no one row throws the weights
        annealed = settings.schedule == "cosine" and settings.momentum <= 0.9
        lr = min(stable, calm) if annealed else min(lr, calm)
    return float(f"{min(lr, LARGEST_SHRINK / settings.weight_decay):.1g}")
