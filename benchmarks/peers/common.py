"""What the peer scripts share: their arguments, the IDX files, the plot and the report."""

import argparse
import json
from pathlib import Path

import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("root", type=Path, help="holds FashionMNIST/raw")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--device", default="cpu")
parser.add_argument("--grid", type=json.loads, help="[[lr, weight_decay], ...]: run a sweep")
args = parser.parse_args()


def read(split: str) -> tuple[np.ndarray, np.ndarray]:
    raw = args.root / "FashionMNIST/raw"
    X = np.fromfile(raw / f"{split}-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 784)
    return X, np.fromfile(raw / f"{split}-labels-idx1-ubyte", np.uint8, offset=8).astype(np.int64)


def report(history: list[tuple[float, ...]]) -> None:
    """Plot and print rows of (train loss, train accuracy, test accuracy, seconds)."""
    import matplotlib.pyplot as plt

    names = "train_loss", "train_acc", "test_acc", "seconds"
    plt.plot(range(1, len(history) + 1), np.array(history)[:, :3], label=names[:3])
    plt.legend()
    plt.savefig("curves.png")
    print(json.dumps({"history": [dict(zip(names, row)) for row in history]}))
