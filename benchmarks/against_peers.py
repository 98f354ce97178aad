"""The product beside its peers, on Fashion-MNIST. Prints the table of docs/performance.md."""

import argparse
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from measure import Result, in_turn, run

PEERS = Path(__file__).resolve().parent / "peers"
LRS = [0.002, 0.005, 0.01, 0.02, 0.03, 0.05, 0.07, 0.1]
DECAYS = [0, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2]
TARGET = 0.842
ONE_THREAD = ", one thread"  # a peer counts at the better of its two thread counts
GRAPHS = "scratch", "concise", "sweep"
UNPACK = """
from pathlib import Path
from d2l_softmax.data import idx, sources
train, test = sources.read("fashion-mnist")
raw = Path("FashionMNIST/raw")
raw.mkdir(parents=True)
for name, a in zip(sources.IDX_FILES, (train.X[:, 0], train.labels, test.X[:, 0], test.labels)):
    (raw / name).write_bytes(idx.header(a.shape) + a.tobytes())
"""


def shortest(program: list[Any], epochs: range) -> list[Any]:
    """The program with the fewest epochs that reach the target accuracy."""
    for count in epochs:
        if run(*program, "--epochs", count)["history"][-1]["test_acc"] >= TARGET:
            print(f"{TARGET} takes {count} epochs of {program}", file=sys.stderr)
            return [*program, "--epochs", count]
    sys.exit(f"{program} never reaches {TARGET}")


def programs(device: str) -> dict[str, list[Any]]:
    def ours(command: str) -> list[Any]:
        return ["-m", "d2l_softmax", command, "--data=fashion-mnist", "--device", device, "--json"]

    def listed(values: list[float]) -> str:
        return ",".join(map(str, values))

    tuned, jax = [PEERS / "tuned.py", ".", "--device", device], [PEERS / "with_jax.py", "."]
    grid = ["--epochs", 3, "--grid", json.dumps(list(itertools.product(LRS, DECAYS)))]
    axes = ["--epochs", 3, "--lr", listed(LRS), "--weight-decay", listed(DECAYS)]
    found = {
        "scratch": ours("train"),
        "tuned": tuned,
        "concise": [*ours("train"), "--track", "concise"],
        "compare": ours("compare"),
        "sweep": [*ours("sweep"), *axes],
        "tuned x 64": tuned + grid,
        "import torch": ["-c", "import torch"],
    }
    if device != "cpu":
        graphs = {f"{name} --compile": [*found[name], "--compile"] for name in GRAPHS}
        return found | graphs
    return found | {
        "book": [PEERS / "book.py", "."],
        "tuned" + ONE_THREAD: ["OMP_NUM_THREADS=1", *tuned],
        "JAX": jax,
        "JAX" + ONE_THREAD: ["XLA_FLAGS=--xla_cpu_multi_thread_eigen=false", *jax],
        "JAX vmap": jax + grid,
        "tuned recipe": shortest([*ours("train"), "--recipe", "tuned"], range(1, 11)),
        "scikit-learn": shortest([PEERS / "with_sklearn.py", "."], range(40, 201, 10)),
    }


def check_same_work(results: dict[str, list[Result]]) -> None:
    def agree(names: list[str], loss: Callable[[Result], float]) -> None:
        losses = {name: round(loss(results[name][0]), 4) for name in names if name in results}
        print(f"Final training loss: {losses}\n")
        if max(losses.values()) - min(losses.values()) > 0.01:
            sys.exit("The programs did not do the same work.")

    singles = [
        "scratch",
        "concise",
        "scratch --compile",
        "concise --compile",
        "book",
        "tuned",
        "JAX",
    ]
    agree(singles, lambda result: result["history"][-1]["train_loss"])
    agree(
        ["sweep", "tuned x 64", "JAX vmap"], lambda r: median(m["train_loss"] for m in r["results"])
    )


MEASURES: dict[str, tuple[Callable[[Result], float], str]] = {
    "whole command": (lambda r: r["wall"], "{:.2f} s"),
    "epoch": (lambda r: 1000 * median(row["seconds"] for row in r["history"]), "{:.1f} ms"),
    "time to 84.2%": (lambda r: sum(row["seconds"] for row in r["history"]), "{:.2f} s"),
    "64 points, 3 epochs": (lambda r: r["seconds"], "{:.2f} s"),
    "peak memory": (lambda r: r["peak"], "{:.0f} MB"),
}
ROWS = [
    ("whole command", "scratch", ["book", "tuned", "JAX"]),
    ("whole command", "compare", ["book", "tuned"]),
    ("epoch", "scratch", ["book", "tuned", "JAX"]),
    ("epoch", "scratch --compile", ["tuned"]),
    ("epoch", "concise --compile", ["tuned"]),
    ("epoch", "concise", ["book", "tuned"]),
    ("time to 84.2%", "tuned recipe", ["scikit-learn"]),
    ("64 points, 3 epochs", "sweep", ["tuned x 64", "JAX vmap"]),
    ("64 points, 3 epochs", "sweep --compile", ["tuned x 64"]),
    ("peak memory", "scratch", ["book", "tuned", "JAX", "import torch"]),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=9)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run("-c", UNPACK)
        os.environ.update(D2L_SOFTMAX_DATA=folder, MPLBACKEND="agg", JAX_PLATFORMS="cpu")
        results = in_turn(programs(args.device), args.rounds)
        paired = run(PEERS / "paired.py", ".", "--device", args.device, "--epochs", 100)
        english = run(PEERS / "english.py", ".")
    print(f"{args.device}, {os.cpu_count()} cores, torch {version('torch')}\n")
    check_same_work(results)
    print("| measure | ours | peer (its figure / ours) |\n|---|---|---|")
    for measure, ours, peers in ROWS:
        function, form = MEASURES[measure]
        value = {}
        for name in ours, *peers:
            variants = [results[n] for n in (name, name + ONE_THREAD) if n in results]
            if variants:
                value[name] = min(median(map(function, variant)) for variant in variants)
        if ours in value:
            mine = value.pop(ours)
            others = (f"{name} {form.format(v)} ({v / mine:.2f}x)" for name, v in value.items())
            print(f"| {measure} | {ours} {form.format(mine)} | {'; '.join(others)} |")
    paired["tuned"] = min(paired["tuned"], paired["tuned" + ONE_THREAD], key=median)
    for track in "scratch", "concise":
        others = []
        for name in "tuned", "floor":
            ratio = median(theirs / mine for theirs, mine in zip(paired[name], paired[track]))
            others.append(f"{name} {1000 * median(paired[name]):.1f} ms ({ratio:.2f}x)")
        mine = f"{1000 * median(paired[track]):.1f} ms"
        print(f"| epoch, paired | {track} {mine} | {'; '.join(others)} |")
    for track in "scratch", "concise":
        theirs, mine = english[track]
        peer = f"torchvision {theirs:.1f} s ({theirs / mine:.1f}x)"
        print(f"| the English section | {track} {mine:.2f} s | {peer} |")


if __name__ == "__main__":
    main()
