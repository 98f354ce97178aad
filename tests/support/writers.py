"""The same images, written in each format."""

import gzip
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from d2l_softmax.data import idx


def write_idx(X, y, pattern="train-{}-idx{}-ubyte", pack=bytes):
    Path("idx").mkdir(exist_ok=True)
    for name, a in ("images", X), ("labels", y):
        Path("idx", pattern.format(name, a.ndim)).write_bytes(
            pack(idx.header(a.shape) + a.tobytes())
        )
    return "idx"


def write_folder(X, y, folder="png"):
    for i, (image, label) in enumerate(zip(X, y)):
        Path(folder, str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path(folder, str(label), f"{i}.PNG"))
    return folder


def write_csv(X, y, names=(), last=False):
    X = X.reshape(len(X), -1)
    np.savetxt(
        "t.csv",
        np.c_[X, y] if last else np.c_[y, X],
        "%g",
        ",",
        header=",".join(names),
        comments="",
    )
    return "t.csv"


def write_npz(**arrays):
    np.savez_compressed("t.npz", **arrays)
    return "t.npz"


PIXELS = [f"pixel{i}" for i in range(1, 785)]
WRITERS = {
    "idx": write_idx,
    "idx, gzipped": lambda X, y: write_idx(X, y, "TRAIN-{}.idx{}-ubyte.gz", gzip.compress),
    "label,pixel1": lambda X, y: write_csv(X, y, ["label", *PIXELS]),
    "label,1x1": lambda X, y: write_csv(
        X, y, ["label", *(f"{i // 28 + 1}x{i % 28 + 1}" for i in range(784))]
    ),
    "no header": write_csv,
    "class last": lambda X, y: write_csv(X, y, [*PIXELS, "class"], last=True),
    "csv in [0, 1]": lambda X, y: write_csv(X / 255, y, ["label", *PIXELS]),
    "npz": lambda X, y: write_npz(x_train=X, y_train=y),
    "npz, channel last": lambda X, y: write_npz(X=X[..., None] / 255, y=y[:, None]),
    "npz, one-hot": lambda X, y: write_npz(
        train_images=X.reshape(60, -1), train_labels=np.eye(10)[y]
    ),
    "png": write_folder,
    "png, grey as RGB": lambda X, y: write_folder(np.stack([X] * 3, -1), y),
    "tensors": lambda X, y: (torch.tensor(X)[:, None] / 255, torch.tensor(y)),
}
