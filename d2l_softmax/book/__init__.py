"""The helpers that the book's cells call as `d2l.<name>`: `from d2l_softmax import book as d2l`.

This serves the Chinese second edition and the English 1.0. `book.first` serves the first edition.
"""

import matplotlib.pyplot as plt

from .aliases import *  # noqa: F403
from .chinese import (
    Accumulator,
    Timer,
    accuracy,
    evaluate_accuracy,
    evaluate_loss,
    linreg,
    predict_ch3,
    sgd,
    squared_loss,
    train_ch3,
    train_epoch_ch3,
)
from .english import SGD, DataModule, Module, Trainer, add_to_class, cpu, gpu, num_gpus, try_gpu
from .figures import plot, set_axes, set_figsize, show_images, use_svg_display
from .live import Animator, HyperParameters, ProgressBoard
from .loaders import (
    get_dataloader_workers,
    get_fashion_mnist_labels,
    load_array,
    load_data_fashion_mnist,
    synthetic_data,
)
from .models import (
    Classifier,
    FashionMNIST,
    LinearRegression,
    LinearRegressionScratch,
    SoftmaxRegression,
    SyntheticRegressionData,
)
