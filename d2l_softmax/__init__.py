"""Each d2l-softmax command as one call, and the book's helpers.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .base.errors import InputError

if TYPE_CHECKING:
    # isort: off
    from .book import (
        accuracy, evaluate_accuracy, get_fashion_mnist_labels, load_data_fashion_mnist, plt,
        predict_ch3, set_axes, sgd, show_images, train_ch3, use_svg_display,
    )  # fmt: skip
    from .commands.check import check
    from .commands.compare import compare
    from .commands.evaluate import evaluate
    from .commands.gradcheck import gradcheck
    from .commands.plot import plot
    from .commands.predict import predict
    from .commands.sweep import sweep
    from .commands.train import train
    from .runs import load

_COMMANDS = "check compare evaluate gradcheck plot predict sweep train"
_HELPERS = (
    "accuracy evaluate_accuracy get_fashion_mnist_labels load_data_fashion_mnist plt "
    "predict_ch3 set_axes sgd show_images train_ch3 use_svg_display"
)
_MODULES = {name: f"commands.{name}" for name in _COMMANDS.split()} | {"load": "runs"}
_MODULES |= dict.fromkeys(_HELPERS.split(), "book")
__all__ = ["InputError", *_MODULES]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
