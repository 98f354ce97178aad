"""Softmax regression by hand: tensor arithmetic only, with no autograd.

Read model, losses, metrics, train, then cs231n. The axes are N examples, D features
and C classes. `...` stands for optional leading axes, which hold a stack of models;
on a first reading, ignore them.
"""

from .cs231n import softmax_loss_naive, softmax_loss_vectorized, svm_loss_naive, svm_loss_vectorized
from .losses import LOSSES, cross_entropy, entropy, log_softmax, one_hot, softmax
from .metrics import accuracy, average, evaluate
from .model import Model
from .train import Trainer, sgd
