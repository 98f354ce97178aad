"""The book's approach: a torchvision data set, ToTensor, a DataLoader and autograd."""

import time

import torch
from common import args, report
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

train, test = (
    DataLoader(datasets.FashionMNIST(args.root, part, transforms.ToTensor()), 256, shuffle=part)
    for part in (True, False)
)
W, b = (0.01 * torch.randn(784, 10)).requires_grad_(), torch.zeros(10, requires_grad=True)


def net(X: torch.Tensor) -> torch.Tensor:
    E = (X.flatten(1) @ W + b).exp()
    return E / E.sum(1, keepdim=True)


history: list[tuple[float, ...]] = []
for _ in range(args.epochs):
    start, total, right = time.perf_counter(), 0.0, 0
    for X, y in train:
        y_hat = net(X)
        loss = -y_hat[range(len(y)), y].log().sum()
        grads = torch.autograd.grad(loss, (W, b))
        with torch.no_grad():
            for param, grad in zip((W, b), grads):
                param -= 0.1 * grad / len(y)
        total, right = total + loss.item(), right + int((y_hat.argmax(1) == y).sum())
    seconds = time.perf_counter() - start
    with torch.no_grad():
        correct = sum(int((net(X).argmax(1) == y).sum()) for X, y in test)
    history.append((total / 60000, right / 60000, correct / 10000, seconds))
report(history)
