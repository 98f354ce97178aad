"""From Fashion-MNIST to both tracks' curves: `python examples/lesson.py [DATA_FOLDER]`."""

import sys

import matplotlib.pyplot as plt
import torch
from torch.utils.data import DataLoader, TensorDataset
from torchvision.datasets import FashionMNIST

import concise
import scratch

device = "cuda" if torch.cuda.is_available() else "cpu"
root = sys.argv[1] if len(sys.argv) > 1 else "data"


def loader(train: bool) -> DataLoader:
    data = FashionMNIST(root, train, download=True)
    rows = TensorDataset(data.data / 255, data.targets)
    return DataLoader(rows, 256, shuffle=train, generator=torch.Generator().manual_seed(0))


torch.manual_seed(0)
W, b = 0.01 * torch.randn(10, 784, device=device), torch.zeros(10, device=device)
figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for track, style in (scratch, "o-"), (concise, "x--"):
    train_iter, test_iter = loader(train=True), loader(train=False)
    trainer, history = track.Trainer(track.Model(W, b), lr=0.1), []
    for epoch in range(1, 11):
        train_loss, _ = trainer.epoch(train_iter)
        _, test_acc = track.evaluate(trainer.model, trainer.loss, test_iter)
        history.append((float(train_loss), float(test_acc)))
        print(f"{track.__name__} {epoch:2}: loss {train_loss:.5f}, test accuracy {test_acc:.4f}")
    for ax, values, name in zip(axes, zip(*history), ("train loss", "test accuracy")):
        ax.plot(range(1, 11), values, style, label=track.__name__)
        ax.set(xlabel="epoch", ylabel=name)
axes[0].legend()
figure.savefig("lesson.png")
print("Saved lesson.png")
