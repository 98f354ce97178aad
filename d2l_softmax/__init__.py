"""Each d2l-softmax command as one call, and the book's helpers.

Names load on first use, so that importing the package does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .book import *  # noqa: F403
    from .comparison import compare
    from .evaluation import evaluate
    from .grader import check
    from .gradient_check import gradcheck
    from .grid import sweep
    from .plotting import plot
    from .prediction import predict
    from .runs import load
    from .training import train

_NAMES = {
    "book": "accuracy evaluate_accuracy get_fashion_mnist_labels load_data_fashion_mnist plt "
    "predict_ch3 set_axes sgd show_images train_ch3 use_svg_display",
    "comparison": "compare",
    "evaluation": "evaluate",
    "grader": "check",
    "gradient_check": "gradcheck",
    "grid": "sweep",
    "plotting": "plot",
    "prediction": "predict",
    "runs": "load",
    "training": "train",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = ["InputError", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
