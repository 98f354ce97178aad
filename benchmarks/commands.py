"""Time every command and its Python call, on usual and unusual inputs."""

import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from measure import run

SOLUTION = """import numpy as np
def softmax_loss_vectorized(W, X, y, reg):
    P = np.exp(X @ W)
    P /= P.sum(1, keepdims=True)
    Y = np.eye(W.shape[1])[y]
    return -np.log(P[Y > 0]).mean() + reg * (W**2).sum(), X.T @ (P - Y) / len(X) + 2*reg*W
"""
ROOT = Path(__file__).resolve().parents[1]
ONCE = {"epochs": 1}
WORK: list[tuple[str, str, list[str], dict[str, Any]]] = [
    ("the sample", "train", [], {"data": "sample"}),
    ("Fashion-MNIST", "train", [], {}),
    ("batch 1, one epoch", "train", [], ONCE | {"batch_size": 1}),
    ("batch 32, one epoch", "train", [], ONCE | {"batch_size": 32}),
    ("batch 4096, one epoch", "train", [], ONCE | {"batch_size": 4096}),
    ("1,000 classes, one epoch", "train", [], ONCE | {"data": "classes.npz"}),
    ("CSV of 60,000 rows, one epoch", "train", [], ONCE | {"data": "pixels.csv"}),
    ("CSV of 600,000 rows, one epoch", "train", [], ONCE | {"data": "tenfold.csv"}),
    ("Fashion-MNIST", "compare", [], {}),
    ("16 points", "sweep", [], {}),
    ("five losses", "gradcheck", [], {}),
    ("10,000 images", "evaluate", ["run"], {}),
    ("one photo", "predict", ["run", "photo.jpg"], {}),
    ("60,000 rows", "predict", ["run", "pixels.csv"], {}),
    ("curves", "plot", ["run"], {}),
    ("one NumPy file", "check", ["on-numpy/0.py"], {}),
    ("one notebook", "check", ["notebooks/0.ipynb"], {}),
    ("100 NumPy files", "check", ["on-numpy"], {}),
    ("100 notebooks", "check", ["notebooks"], {}),
]


def prepare() -> None:
    import numpy as np
    from PIL import Image

    import d2l_softmax
    from d2l_softmax.data import dataset

    d2l_softmax.train("fashion-mnist", out="run")
    train = dataset.load("fashion-mnist").train
    np.savez("classes.npz", x=train.X, y=train.y * 100 + np.arange(60000) % 100)
    np.savetxt("pixels.csv", np.c_[train.y, train.X.reshape(60000, -1)], "%d", ",")
    Path("tenfold.csv").write_bytes(Path("pixels.csv").read_bytes() * 10)
    Image.fromarray(255 - train.X[0, 0]).resize((4000, 3000)).save("photo.jpg")
    notebook = (ROOT / "examples/my_notebook.ipynb").read_text("utf-8")
    notebook = notebook.replace(".mean().backward", ".sum().backward")  # mended, so that it passes
    for name, source in ("on-numpy/{}.py", SOLUTION), ("notebooks/{}.ipynb", notebook):
        Path(name).parent.mkdir()
        for i in range(100):
            Path(name.format(i)).write_text(source, "utf-8")


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> float:
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def main() -> None:
    work = WORK + [
        (f"{Path(p).name}", "train", [], {"data": os.path.abspath(p)}) for p in sys.argv[1:]
    ]
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run(Path(__file__).resolve(), "--prepare")
        print(
            f"--help: {median(run('-m', 'd2l_softmax', '--help')['wall'] for _ in range(5)):.2f} s"
        )
        # A child's peak memory starts from its parent's, so the commands go before torch is loaded.
        shell = []
        for _, command, arguments, options in work:
            flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
            shell.append([run("-m", "d2l_softmax", command, *arguments, *flags) for _ in range(3)])

        import torch

        import d2l_softmax
        import scratch

        print(
            "\n| command | input | command line | peak memory | Python call |\n" + "|---" * 5 + "|"
        )
        for (name, command, arguments, options), runs in zip(work, shell):
            call = median(
                timed(getattr(d2l_softmax, command), *arguments, **options) for _ in range(3)
            )
            wall, peak = (median(result[key] for result in runs) for key in ("wall", "peak"))
            print(f"| `{command}` | {name} | {wall:.2f} s | {peak:.0f} MB | {call:.2f} s |")

        net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(784, 10))
        call = median(timed(d2l_softmax.compare, net=net) for _ in range(3))
        print(f"| `compare(net=)` | Fashion-MNIST | | | {call:.2f} s |")

    inputs = torch.randn(3073, 10) * 1e-4, torch.randn(500, 3073) * 60, torch.arange(500) % 10, 0.1
    for kind in "softmax", "svm":
        naive, fast = (
            median(timed(getattr(scratch, f"{kind}_loss_{form}"), *inputs) for _ in range(21))
            for form in ("naive", "vectorized")
        )
        print(f"\n{kind}: loops {naive:.4f} s, vectorized {fast:.5f} s, {naive / fast:.0f}x")


if __name__ == "__main__":
    prepare() if sys.argv[1:] == ["--prepare"] else main()
