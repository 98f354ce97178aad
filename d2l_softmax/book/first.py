"""The first edition's calls: `from d2l_softmax.book import first as d2l`."""

# ruff: noqa: F401
import math
from collections.abc import Iterable, Sequence

import matplotlib.pyplot as plt
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from ..base.errors import notify
from ..engine import threads
from . import chinese, loaders
from .chinese import Batches, Loss, Net, linreg, squared_loss
from .figures import set_figsize, show_images, use_svg_display
from .loaders import get_fashion_mnist_labels

FlattenLayer = nn.Flatten


def load_data_fashion_mnist(
    batch_size: int, resize: loaders.Size = None, root: object = None
) -> tuple[DataLoader, DataLoader]:
    """The data is found as the commands find it, so `root` is not needed."""
    return loaders.load_data_fashion_mnist(batch_size, resize)


def show_fashion_mnist(images: Sequence[Tensor], labels: Sequence[str]) -> None:
    show_images([image.reshape(28, 28) for image in images], 1, len(images), labels)


@torch.no_grad()
def sgd(params: Iterable[Tensor], lr: float, batch_size: int) -> None:
    """This edition's loop clears the gradients, so its `sgd` does not."""
    for param in params:
        assert param.grad is not None, "call backward() before sgd()"
        param -= lr / batch_size * param.grad


def evaluate_accuracy(data_iter: Batches, net: Net, device: object = None) -> float:
    """A module is scored on its own device, and left in training mode."""
    accuracy = chinese.evaluate_accuracy(net, data_iter)
    if isinstance(net, nn.Module):
        net.train()
    return accuracy


@threads.one_thread()
def train_ch3(
    net: Net, train_iter: Batches, test_iter: Batches, loss: Loss, num_epochs: int, batch_size: int,
    params: Sequence[Tensor] | None = None, lr: float | None = None,
    optimizer: torch.optim.Optimizer | None = None,
) -> None:  # fmt: skip
    """Step on the summed loss, by the optimizer or by `sgd` with the full batch size."""

    def update(values: Tensor, _: int) -> None:
        if optimizer:
            chinese.take_step(values.sum(), optimizer, batch_size)
            return
        assert params is not None and lr is not None, "give params and lr, or an optimizer"
        for param in params:
            param.grad = None
        values.sum().backward()
        sgd(params, lr, batch_size)

    training = chinese.Training(net, loss, update, divides=not optimizer)
    for epoch in range(1, num_epochs + 1):
        mean, right = training.epoch(train_iter)
        if not math.isfinite(mean):
            notify(f"Training has diverged: the loss is {mean} in epoch {epoch}.")
            return
        held = evaluate_accuracy(test_iter, net)
        print(f"epoch {epoch}, loss {mean:.4f}, train acc {right:.3f}, test acc {held:.3f}")
