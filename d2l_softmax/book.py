"""The helpers that the book's code calls as `d2l.<name>`. They work for any network."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import matplotlib.pyplot as plt
import torch
from torch import Tensor, nn

from .data import dataset, sources
from .data.loaders import Loader, Resident, Scaling
from .tracks import scratch

Batches = scratch.metrics.Batches
accuracy, average, correct, sgd = (
    scratch.accuracy,
    scratch.average,
    scratch.metrics.correct,
    scratch.sgd,
)
Net = Callable[[Tensor], Tensor]


def load_data_fashion_mnist(
    batch_size: int, resize: int | Sequence[int] | None = None
) -> tuple[Loader, Loader]:
    """Training and test loaders of float32 images (N, 1, 28, 28) in [0, 1] and int64 labels."""
    data, loaders = dataset.load(), []
    for split in (data.train, data.test):
        rows = Resident(
            split, Scaling.fit(split, data.schema, 255, False), torch.device("cpu"), torch.float32
        )
        if resize:
            from torchvision.transforms.v2 import Resize

            rows.transform = Resize(resize)
        loaders.append(Loader(rows, batch_size, shuffle=split is data.train))
    return loaders[0], loaders[1]


def get_fashion_mnist_labels(labels: Any) -> list[str]:
    return [sources.FASHION_CLASSES[int(label)] for label in labels]


def show_images(
    imgs: Any, num_rows: int, num_cols: int, titles: Any = None, scale: float = 1.5
) -> Any:
    """Draw tensors, arrays or PIL images in a grid, and return the axes."""
    size = num_cols * scale, num_rows * scale
    axes = plt.subplots(num_rows, num_cols, figsize=size, squeeze=False)[1].flatten()
    for ax in axes:
        ax.set_axis_off()
    for i, (ax, image) in enumerate(zip(axes, imgs)):
        ax.imshow(image.detach().cpu().squeeze().numpy() if isinstance(image, Tensor) else image)
        if titles is not None and i < len(titles):
            ax.set_title(titles[i], parse_math=False)
    return axes


def evaluate_accuracy(net: Net, data_iter: Batches) -> float:
    with _mode(net, training=False) as device:
        return float(
            average(lambda X, y: (torch.zeros(()), correct(net(X.to(device)), y)), data_iter)[1]
        )


def train_ch3(
    net: Net, train_iter: Batches, test_iter: Batches, loss: Any, num_epochs: int, updater: Any
) -> None:
    """Train, and plot the training loss and both accuracies by epoch.

    `loss` gives one value an example, or their mean. `updater` is a torch optimizer, or a
    function of the batch size that divides the summed gradient by it, as `sgd` does.
    """

    def step(X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        y_hat = net(X.to(device))
        values = loss(y_hat, y.to(y_hat.device))
        total = (
            values.sum() if getattr(loss, "reduction", None) == "sum" else values.mean() * len(y)
        )
        if isinstance(updater, torch.optim.Optimizer):
            updater.zero_grad()
            (total / len(y)).backward()
            updater.step()
        else:
            total.backward()
            updater(len(y))
        return total.detach(), correct(y_hat.detach(), y)

    figure, axes = plt.subplots(figsize=(4.5, 3.2), layout="constrained")
    history, handle = [], None
    for epoch in range(1, num_epochs + 1):
        with _mode(net, training=True) as device:
            scores = [float(score) for score in average(step, train_iter)]
        history.append([*scores, evaluate_accuracy(net, test_iter)])
        axes.clear()
        for values, style in zip(zip(*history), (".-", ".--", ".-.")):
            axes.plot(range(1, epoch + 1), values, style)
        set_axes(
            axes,
            "epoch",
            None,
            (0.5, num_epochs + 0.5),
            None,
            "linear",
            "linear",
            ["train loss", "train acc", "test acc"],
        )
        if "inline" in plt.get_backend():  # a notebook: replace the picture after each epoch
            from IPython.display import display

            if handle:
                handle.update(figure)
            else:
                handle = display(figure, display_id=True)
    if handle:
        plt.close(figure)


def predict_ch3(net: Net, test_iter: Batches, n: int = 6) -> None:
    """Show the first n test images, each with its true label above the predicted one."""
    X, y = next(iter(test_iter))
    with _mode(net, training=False) as device:
        predicted = net(X.to(device)).argmax(1)
    titles = map("\n".join, zip(get_fashion_mnist_labels(y), get_fashion_mnist_labels(predicted)))
    show_images(X[:n], 1, min(n, len(X)), list(titles))
    plt.tight_layout()


def set_axes(
    axes: Any, xlabel: Any, ylabel: Any, xlim: Any, ylim: Any, xscale: str, yscale: str, legend: Any
) -> None:
    axes.set(xlabel=xlabel, ylabel=ylabel, xscale=xscale, yscale=yscale)
    axes.set(xlim=xlim, ylim=ylim)
    axes.grid(True)
    if legend:
        axes.legend(legend)


def use_svg_display() -> None:
    """Show figures as SVG in a notebook. In a script there is nothing to change."""
    if "ipykernel" in sys.modules:
        from matplotlib_inline.backend_inline import set_matplotlib_formats

        set_matplotlib_formats("svg")


@contextlib.contextmanager
def _mode(net: Net, training: bool) -> Iterator[torch.device | None]:
    """Put a module in training or evaluation mode, and give the device that it is on."""
    device = None
    if isinstance(net, nn.Module):
        net.train(training)
        device = next((param.device for param in net.parameters()), None)
    with torch.set_grad_enabled(training):
        yield device
