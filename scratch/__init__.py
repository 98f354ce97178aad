"""Softmax regression by hand: tensor arithmetic only, with no autograd.

The chapter is model, losses, metrics and train, in that order. Beyond it, `more` has other
losses, `tuning` adds momentum, weight decay and a schedule, and `cs231n` has that course's
functions. The axes are N examples, D features and C classes.
"""

from .cs231n import softmax_loss_naive, softmax_loss_vectorized, svm_loss_naive, svm_loss_vectorized
from .losses import cross_entropy, cross_entropy_loss, one_hot
from .metrics import accuracy, average, evaluate
from .model import Model, log_softmax, softmax
from .more import LOSSES, entropy
from .train import sgd
from .tuning import Trainer
