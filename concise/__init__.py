"""Softmax regression on PyTorch's built-in parts. Read each file beside its twin in `scratch`."""

from .losses import LOSSES
from .metrics import average, evaluate
from .model import Model
from .train import Trainer
