"""The models and data that the English edition's later sections take from its earlier ones."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import DataLoader

from . import loaders
from .english import SGD, Batch, DataModule, Module
from .figures import show_images


class Classifier(Module):
    def validation_step(self, batch: Batch) -> None:
        Y_hat = self(*batch[:-1])
        self.plot("loss", self.loss(Y_hat, batch[-1]), train=False)
        self.plot("acc", self.accuracy(Y_hat, batch[-1]), train=False)

    def accuracy(self, Y_hat: Tensor, Y: Tensor, averaged: bool = True) -> Tensor:
        right = (Y_hat.argmax(-1).flatten() == Y.flatten()).float()
        return right.mean() if averaged else right

    def loss(self, Y_hat: Tensor, Y: Tensor, averaged: bool = True) -> Tensor:
        logits = Y_hat.reshape(-1, Y_hat.shape[-1])
        return F.cross_entropy(logits, Y.flatten(), reduction="mean" if averaged else "none")

    def layer_summary(self, X_shape: Sequence[int]) -> None:
        X = torch.randn(*X_shape)
        for layer in self.net.children():
            X = layer(X)
            print(f"{type(layer).__name__} output shape:\t{X.shape}")


class SoftmaxRegression(Classifier):
    def __init__(self, num_outputs: int, lr: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(nn.Flatten(), nn.LazyLinear(num_outputs))


class LinearRegressionScratch(Module):
    def __init__(self, num_inputs: int, lr: float, sigma: float = 0.01) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.w = (sigma * torch.randn(num_inputs, 1)).requires_grad_()
        self.b = torch.zeros(1, requires_grad=True)

    def forward(self, X: Tensor) -> Tensor:
        return X @ self.w + self.b

    def loss(self, y_hat: Tensor, y: Tensor) -> Tensor:
        return ((y_hat - y) ** 2 / 2).mean()

    def configure_optimizers(self) -> SGD:
        return SGD([self.w, self.b], self.lr)


class LinearRegression(Module):
    """Its lazy layer starts as PyTorch starts it, once it has seen a batch."""

    net: nn.Linear

    def __init__(self, lr: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.LazyLinear(1)

    def loss(self, y_hat: Tensor, y: Tensor) -> Tensor:
        return F.mse_loss(y_hat, y)

    def get_w_b(self) -> tuple[Tensor, Tensor]:
        return self.net.weight.data, self.net.bias.data


class SyntheticRegressionData(DataModule):
    num_train: int

    def __init__(
        self, w: Tensor, b: float, noise: float = 0.01, num_train: int = 1000, num_val: int = 1000,
        batch_size: int = 32,
    ) -> None:  # fmt: skip
        super().__init__()
        self.save_hyperparameters()
        self.X, self.y = loaders.synthetic_data(w, b, num_train + num_val, noise)

    def get_dataloader(self, train: bool) -> DataLoader:
        rows = slice(self.num_train) if train else slice(self.num_train, None)
        return self.get_tensorloader((self.X, self.y), train, rows)


class FashionMNIST(DataModule):
    """`val` is the test set."""

    def __init__(self, batch_size: int = 64, resize: loaders.Size = (28, 28)) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.train, self.val = loaders.fashion_mnist(resize)

    def text_labels(self, indices: Tensor) -> list[str]:
        return loaders.get_fashion_mnist_labels(indices)

    def get_dataloader(self, train: bool) -> DataLoader:
        return loaders.loader(self.train if train else self.val, self.batch_size, train)

    def visualize(
        self, batch: Batch, nrows: int = 1, ncols: int = 8, labels: Sequence[str] = ()
    ) -> None:
        show_images(batch[0], nrows, ncols, labels or self.text_labels(batch[1]))
