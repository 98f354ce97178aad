"""The English edition's two softmax sections, on our loader and on torchvision's, in turn."""

import contextlib
import json
import sys
import time

import torch
from common import args
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

from d2l_softmax import book as d2l


class OnTorchvision(d2l.DataModule):
    def get_dataloader(self, train: bool) -> DataLoader:
        data = datasets.FashionMNIST(args.root, train, transforms.ToTensor())
        return DataLoader(data, 256, shuffle=train)


class ByHand(d2l.Classifier):
    def __init__(self) -> None:
        super().__init__()
        self.W = (0.01 * torch.randn(784, 10)).requires_grad_()
        self.b = torch.zeros(10, requires_grad=True)

    def forward(self, X: torch.Tensor) -> torch.Tensor:
        E = (X.flatten(1) @ self.W + self.b).exp()
        return E / E.sum(1, keepdim=True)

    def loss(self, y_hat: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return -y_hat[list(range(len(y))), y].log().mean()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD([self.W, self.b], 0.1)


seconds: dict[str, list[float]] = {}
for section, model in ("scratch", ByHand), ("concise", lambda: d2l.SoftmaxRegression(10, 0.1)):
    for data in OnTorchvision, lambda: d2l.FashionMNIST(256):
        start = time.perf_counter()
        with contextlib.redirect_stdout(sys.stderr):
            d2l.Trainer(args.epochs).fit(model(), data())
        seconds.setdefault(section, []).append(time.perf_counter() - start)
print(json.dumps(seconds))
