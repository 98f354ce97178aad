"""The Chinese second edition's functions, for any network."""

import contextlib
import dis
import itertools
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import SupportsFloat

import matplotlib.pyplot as plt
import torch
from torch import Tensor, nn

from ..base import notebook
from ..base.errors import notify
from ..engine import threads
from ..engine.autograd import leaves
from ..tracks import scratch
from .figures import show_images
from .live import Animator
from .loaders import get_fashion_mnist_labels

Net = Callable[[Tensor], Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]
Updater = torch.optim.Optimizer | Callable[[int], object]
Batches = Iterable[tuple[Tensor, Tensor]]
sgd = scratch.sgd


class Timer:
    """It runs from the moment that it is made."""

    def __init__(self) -> None:
        self.times: list[float] = []
        self.start()

    def start(self) -> None:
        self.tik = time.perf_counter()

    def stop(self) -> float:
        self.times.append(time.perf_counter() - self.tik)
        return self.times[-1]

    def sum(self) -> float:
        return sum(self.times)

    def avg(self) -> float:
        return self.sum() / len(self.times)

    def cumsum(self) -> list[float]:
        return list(itertools.accumulate(self.times))


class Accumulator:
    """n running sums."""

    def __init__(self, n: int) -> None:
        self.data = [0.0] * n

    @torch.no_grad()
    def add(self, *args: SupportsFloat) -> None:
        self.data = [total + float(value) for total, value in zip(self.data, args)]

    def reset(self) -> None:
        self.data = [0.0] * len(self.data)

    def __getitem__(self, i: int) -> float:
        return self.data[i]


def linreg(X: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return X @ w + b


def squared_loss(y_hat: Tensor, y: Tensor) -> Tensor:
    return (y_hat - y.reshape(y_hat.shape)) ** 2 / 2


def accuracy(y_hat: Tensor, y: Tensor) -> float:
    """How many are right, from scores (N, C) or from predictions (N,) or (N, 1)."""
    return scratch.accuracy(y_hat.squeeze(1) if y_hat.ndim == 2 else y_hat, y)


def count(y_hat: Tensor, y: Tensor) -> Tensor:
    """`accuracy`, left on the device."""
    if y_hat.shape[1:] > (1,):
        return scratch.metrics.correct(y_hat, y)
    return (y_hat.to(y.dtype).flatten() == y.flatten()).sum()


def evaluate_accuracy(net: Net, data_iter: Batches) -> float:
    right, rows = torch.tensor(0), 0
    with mode(net, training=False) as predict:
        for X, y in data_iter:
            right, rows = count(*predict(X, y)) + right, rows + len(y)
    return int(right) / rows


def evaluate_loss(net: Net, data_iter: Batches, loss: Loss) -> float:
    """The mean over the loss's elements. The net is left in the mode that it was in."""
    total, elements = torch.tensor(0.0), 0
    with mode(net, None) as predict:
        for X, y in data_iter:
            y_hat, y = predict(X, y)
            values = loss(y_hat, y.reshape(y_hat.shape) if y.numel() == y_hat.numel() else y)
            total, elements = values.sum() + total, elements + values.numel()
    return float(total) / elements


def take_step(values: Tensor, updater: Updater, batch_size: int) -> None:
    """An optimizer gets the gradient of the mean. A function gets the sum's, and the batch size."""
    if isinstance(updater, torch.optim.Optimizer) or not callable(updater):
        updater.zero_grad()
        values.mean().backward()
        updater.step()
    else:
        values.sum().backward()
        updater(batch_size)


class Training:
    """The book's loop. It reports the mean loss, however the loss function reduces."""

    def __init__(
        self, net: Net, loss: Loss, update: Callable[[Tensor, int], None], divides: bool
    ) -> None:
        self.net, self.loss, self.update, self.divides = net, loss, update, divides
        self.averages: bool | None = None

    def epoch(self, batches: Batches) -> tuple[float, float]:
        def step(X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
            y_hat, y = predict(X, y)
            values = self.loss(y_hat, y)
            if self.averages is None:
                self.inspect(y_hat, y, values)
            self.update(values, len(y))
            total = values.detach().sum()
            return total * len(y) if self.averages else total, count(y_hat.detach(), y)

        with mode(self.net, training=True) as predict:
            loss, right = torch.stack(scratch.average(step, batches)).tolist()
        return loss, right

    @torch.no_grad()
    def inspect(self, y_hat: Tensor, y: Tensor, values: Tensor) -> None:
        """A batch given twice doubles a sum, and leaves a mean as it was."""
        self.averages = False
        with contextlib.suppress(RuntimeError, IndexError):  # a loss may insist on its batch size
            if values.ndim == 0:
                doubled = self.loss(torch.cat([y_hat, y_hat]), torch.cat([y, y]))
                self.averages = bool(doubled.abs() < 1.5 * values.abs())
        if self.averages and self.divides and len(y) > 1:
            notify(
                f"The loss is a mean, and the update divides by the batch size again, so each "
                f"step is {len(y)} times too small. Return one loss an example, or their sum."
            )


def _training(net: Net, loss: Loss, updater: Updater) -> Training:
    # A function that never reads its argument cannot be dividing by it.
    code = getattr(updater, "__code__", None)
    operands = [str(op.argrepr).split(", ") for op in dis.get_instructions(code)] if code else []
    name = code and code.co_argcount and code.co_varnames[hasattr(updater, "__self__")]
    divides = any(name in names for names in operands) if name else callable(updater)
    return Training(net, loss, lambda values, size: take_step(values, updater, size), divides)


def train_epoch_ch3(
    net: Net, train_iter: Batches, loss: Loss, updater: Updater
) -> tuple[float, float]:
    """One pass, for its mean loss and accuracy."""
    return _training(net, loss, updater).epoch(train_iter)


@threads.one_thread()
def train_ch3(
    net: Net, train_iter: Batches, test_iter: Batches, loss: Loss, num_epochs: int, updater: Updater
) -> None:
    """Train, and draw the training loss and both accuracies by epoch."""
    training, legend = _training(net, loss, updater), ["train loss", "train acc", "test acc"]
    animator = Animator("epoch", None, legend, (0.5, num_epochs + 0.5), figsize=(4.5, 3.2))
    for epoch in range(1, num_epochs + 1):
        scores = training.epoch(train_iter)
        if not math.isfinite(scores[0]):
            animator.add(epoch, scores[0])  # which says so
            if epoch == 1:
                plt.close(animator.fig)
            return
        animator.add(epoch, [*scores, evaluate_accuracy(net, test_iter)])
    if notebook.cell() is None:
        print(animator.board.last())


def predict_ch3(net: Net, test_iter: Batches, n: int = 6) -> None:
    """Show the first n test images, each with its true label above the predicted one."""
    X, y = next(iter(test_iter))
    with mode(net, training=False) as predict:
        predicted = predict(X, y)[0].argmax(1).tolist()
    titles = map("\n".join, zip(get_fashion_mnist_labels(y), get_fashion_mnist_labels(predicted)))
    show_images(X[:n], 1, min(n, len(X)), list(titles))
    plt.tight_layout()


@contextlib.contextmanager
def mode(
    net: Net, training: bool | None
) -> Iterator[Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]]:
    """Set a module's mode. Gives a function from a batch to outputs and labels, on its device."""
    device, first_batch = None, True
    if isinstance(net, nn.Module):
        device = next((param.device for param in net.parameters()), None)
        if training is not None:
            net.train(training)

    def predict(X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        nonlocal first_batch
        if first_batch and isinstance(net, nn.Module):
            threads.suit(len(X), net.parameters())
        y_hat = net(X.to(device))
        if first_batch and y_hat.requires_grad:
            threads.suit(len(X), leaves(y_hat))
        first_batch = False
        return y_hat, y.to(y_hat.device)

    # Without autograd, a plain function's size cannot be told, so the threads stay as they are.
    with torch.set_grad_enabled(bool(training)), contextlib.ExitStack() as stack:
        if training or isinstance(net, nn.Module):
            stack.enter_context(threads.one_thread())
        yield predict
