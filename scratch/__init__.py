"""Softmax regression by hand: tensor arithmetic only, with no autograd.

The chapter is model, losses, metrics and train, in that order. `more` and `cs231n` go beyond it.
The axes are N examples, D features and C classes.
"""

from .cs231n import softmax_loss_naive, softmax_loss_vectorized, svm_loss_naive, svm_loss_vectorized
from .losses import cross_entropy, cross_entropy_loss, one_hot
from .metrics import accuracy, average, evaluate
from .model import Model, softmax
from .more import LOSSES, entropy, log_softmax
from .train import Trainer, sgd
