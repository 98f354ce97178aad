"""Softmax regression on PyTorch's built-in parts. Read each file beside its twin in `scratch`."""

from .losses import cross_entropy_loss
from .metrics import average, evaluate
from .model import Model
from .more import LOSSES
from .tuning import Trainer
