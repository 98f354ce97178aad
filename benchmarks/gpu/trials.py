"""The trials of report.py. Each gives one line, or raises. With no arguments, this lists them."""

import argparse
import contextlib
import faulthandler
import importlib.util
import itertools
import json
import os
import platform
import runpy
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from failures import commonest_causes

ROOT = Path(__file__).resolve().parents[2]
SUPPORT = ROOT / "tests/support"
TRIALS: dict[str, tuple[Callable[[], str], int]] = {}

parser = argparse.ArgumentParser()
parser.add_argument("names", nargs="*")
parser.add_argument("--device")
parser.add_argument("--small", action="store_true")
parser.add_argument("--log", type=Path)
parser.add_argument("--until", type=float)
args = parser.parse_args()
DEVICE, SIMULATED = args.device, args.device == "sim"
DATA, EPOCHS = ("sample", 2) if args.small else (None, 10)
GRID_SIDES, SWEEP_EPOCHS = ((2, 3), 2) if args.small else ((8, 32), 5)
QUIET = dict(epochs=EPOCHS, save=False)

if args.names:  # listing them needs none of these
    import numpy as np
    import torch
    from peers import TunedLoop
    from torch import nn

    import d2l_softmax
    from d2l_softmax import book
    from d2l_softmax.data import dataset, idx, sources

    if SIMULATED:
        sys.path.append(str(SUPPORT))
        import graph_stand_in
        import second_device  # noqa: F401 (it adds the device)


def trial(seconds: int) -> Callable[[Callable[[], str]], None]:
    """Add a trial, with its own time limit."""
    return lambda function: TRIALS.update({function.__name__: (function, seconds)})


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def python(*arguments: object, **environment: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if ended.returncode:
        lines = (ended.stdout + ended.stderr).strip().splitlines()
        raise RuntimeError(lines[-1] if lines else f"exit status {ended.returncode}")
    return ended.stdout


def epoch_ms(run: Any) -> float:
    assert run.ok, run.message
    return 1000 * median(row["seconds"] for row in run.history[1:])


@contextlib.contextmanager
def graph_device() -> Iterator[str]:
    """The simulated device has no graphs, so those run on the CPU with a stand-in."""
    if not SIMULATED:
        yield DEVICE
        return
    with graph_stand_in.installed():
        yield "cpu"


def unpack(folder: str) -> None:
    """The data as torchvision keeps it, for the scripts that read it so."""
    data, raw = dataset.load(DATA), Path(folder, "FashionMNIST/raw")
    raw.mkdir(parents=True, exist_ok=True)
    arrays = [a for s in (data.train, data.test) for a in (s.X[:, 0], s.y.astype(np.uint8))]
    for name, values in zip(sources.IDX_FILES, arrays):
        (raw / name).write_bytes(idx.header(values.shape) + values.tobytes())


# Whether it works


@trial(60)
def machine() -> str:
    card = "a simulated device"
    if not SIMULATED:
        properties = torch.cuda.get_device_properties(DEVICE)
        card = f"{properties.name} ({properties.total_memory >> 30} GB), CUDA {torch.version.cuda}"
    software = f"torch {torch.__version__}, Python {platform.python_version()}, {platform.system()}"
    return f"{card}; {software}; d2l-softmax {version('d2l-softmax')} on {dataset.load(DATA).name}"


@trial(40)
def compare() -> str:
    result, seconds = timed(d2l_softmax.compare, DATA, device=DEVICE, **QUIET)
    assert result.ok, result.verdict()
    return f"{result.verdict()} Largest gradient gap {result.max_grad_diff:.1e}; {seconds:.1f} s"


@trial(30)
def against_the_cpu() -> str:
    here, there = (d2l_softmax.train(DATA, device=name, **QUIET) for name in ("cpu", DEVICE))
    gap = float((here.weight - there.weight).abs().max())
    accuracies = " and ".join(f"{run.history[-1]['test_acc']:.4f}" for run in (here, there))
    assert gap < 0.01, f"the weights end {gap:.1e} apart"  # they are near 0.1; rounding gives 1e-6
    return f"the weights end {gap:.1e} apart; test accuracies {accuracies}"


@trial(100)
def tests() -> str:
    chosen = ["-k", "gives_the_cpus_numbers"] if args.small else []
    results = Path("tests.xml").resolve()
    options = ["-q", f"--junitxml={results}", "-p", "no:cacheprovider", "-m", "accelerator"]
    try:
        return python("-m", "pytest", ROOT / "tests", *options, *chosen).strip().splitlines()[-1]
    except RuntimeError as summary:
        if not results.exists():  # pytest did not start, or crashed
            raise
        raise RuntimeError("; ".join([str(summary), *commonest_causes(results)])) from None


@trial(20)
def tensors_on_the_gpu() -> str:
    X = torch.randn(600, 20).to(DEVICE)
    y = X[:, :3].argmax(1)
    run = d2l_softmax.train((X, y), device=DEVICE, epochs=5, save=False)
    right = np.mean(
        np.array(d2l_softmax.predict(run, X, save=False).labels, int) == y.cpu().numpy()
    )
    assert right > 0.85, right
    return f"train and predict work: {right:.2f} right"


@trial(30)
def own_net() -> str:
    net = nn.Sequential(nn.Flatten(), nn.Linear(784, 64), nn.ReLU(), nn.Linear(64, 10)).to(DEVICE)
    result = d2l_softmax.compare(DATA, net=net, epochs=1, save=False)
    assert result.agree and DEVICE in result.title, result.verdict()
    return result.verdict()


@trial(30)
def the_book() -> str:
    train_iter, test_iter = book.load_data_fashion_mnist(256)
    english = book.FashionMNIST(256)
    if args.small:
        train_iter = test_iter = list(itertools.islice(train_iter, 12))
        english.train = english.val = torch.utils.data.Subset(english.train, range(3000))
    net = nn.Sequential(nn.Flatten(), nn.Linear(784, 10)).to(DEVICE)
    updater = torch.optim.SGD(net.parameters(), 0.1)
    book.train_epoch_ch3(net, train_iter, nn.CrossEntropyLoss(reduction="none"), updater)
    model, trainer = book.SoftmaxRegression(10, lr=0.1), book.Trainer(max_epochs=1, num_gpus=1)
    trainer.gpus = [torch.device(DEVICE)]
    if SIMULATED:
        model(torch.zeros(1, 784))  # that device cannot hold a lazy layer which has no size yet
    trainer.fit(model, english)
    accuracies = [book.evaluate_accuracy(each, test_iter) for each in (net, model)]
    assert min(accuracies) > 0.5 and next(model.parameters()).device.type in DEVICE, accuracies
    return "accuracy after one epoch: Chinese edition {:.2f}, English {:.2f}".format(*accuracies)


@trial(40)
def lesson() -> str:
    unpack("data")
    sys.argv = ["lesson.py", "data"]
    with contextlib.redirect_stdout(None):
        scope = runpy.run_path(str(ROOT / "examples/lesson.py"), run_name="__main__")
    return f"examples/lesson.py ran on {scope['device']}"


@trial(30)
def check_afterwards() -> str:
    torch.ones(1).to(DEVICE).sum().item()
    result = d2l_softmax.check(ROOT / "examples/my_notebook.ipynb")
    assert result.codes == ["double-mean"], " ".join(str(result).split())
    return "check finds the example's mistake after the device has started"


# How fast


@trial(40)
def whole_command() -> str:
    program = "from d2l_softmax.__main__ import main; main()"
    if SIMULATED:
        program = f"import sys; sys.path.append({str(SUPPORT)!r}); import second_device; {program}"
    line = ["train", "--epochs", EPOCHS, *(["--data", DATA] if DATA else []), "--device"]
    seconds = {name: timed(python, "-c", program, *line, name)[1] for name in ("cpu", DEVICE)}
    return "train: " + ", ".join(f"{name} {value:.1f} s" for name, value in seconds.items())


@trial(40)
def epoch() -> str:
    said = []
    for track in "scratch", "concise":
        eager = epoch_ms(d2l_softmax.train(DATA, track=track, device=DEVICE, **QUIET))
        with graph_device() as device:
            run = d2l_softmax.train(DATA, track=track, device=device, compile=True, **QUIET)
        said.append(f"{track} {eager:.1f} ms, with --compile {epoch_ms(run):.1f} ms")
    return "; ".join(said)


@trial(30)
def epoch_of_peers() -> str:
    train = dataset.load(DATA).train
    X, y = torch.from_numpy(train.X).flatten(1) / 255, torch.from_numpy(train.y)

    def measure(loop: TunedLoop) -> str:
        seconds, losses = zip(*(loop.epoch() for _ in range(EPOCHS)))
        assert losses[-1] < 1, losses
        return f"{1000 * median(seconds[1:]):.1f} ms"

    eager = measure(TunedLoop(X.to(DEVICE), y.to(DEVICE)))
    with graph_device() as device:
        loop = TunedLoop(X.to(device), y.to(device))
        loop.capture()
        return f"tuned eager loop {eager}, captured by hand {measure(loop)}"


def grid(side: int) -> tuple[list[float], list[float]]:
    return np.geomspace(0.002, 0.1, side).tolist(), np.geomspace(1e-5, 1e-2, side).tolist()


@trial(60)
def sweeps() -> str:
    said = []
    for side in GRID_SIDES:
        lr, decay = grid(side)
        options = dict(lr=lr, weight_decay=decay, epochs=SWEEP_EPOCHS, save=False)
        result = d2l_softmax.sweep(DATA, device=DEVICE, **options)
        assert result.ok
        epoch = f"an epoch {epoch_ms(result.run):.0f} ms"
        said.append(f"{side**2:,} points {result.seconds:.2f} s ({epoch})")
    return f"{SWEEP_EPOCHS} epochs of {', '.join(said)}"


@trial(60)
def jax() -> str:
    if not importlib.util.find_spec("jax"):
        return "not installed"
    if dataset.load(DATA).name == "sample":
        return "not timed, as its script needs the full data set"
    unpack(".")
    script = ROOT / "benchmarks/peers/with_jax.py"
    shared = dict(XLA_PYTHON_CLIENT_PREALLOCATE="false")  # torch holds some of the card's memory
    single = json.loads(python(script, ".", **shared))
    said = [f"an epoch {1000 * median(row['seconds'] for row in single['history']):.1f} ms"]
    for side in GRID_SIDES:
        points = json.dumps(list(itertools.product(*grid(side))))
        options = "--epochs", SWEEP_EPOCHS, "--grid", points
        swept = json.loads(python(script, ".", *options, **shared))
        compiling = f"after {swept['compile_seconds']:.1f} s of compiling"
        said.append(f"{side**2:,} points {swept['seconds']:.2f} s {compiling}")
        if swept["platform"] == "cpu":  # there the larger grid would outlast the trial
            break
    return f"on its {swept['platform']}: {'; '.join(said)}"


@trial(90)
def embeddings() -> str:
    N, D, C = (2000, 64, 20) if args.small else (400_000, 1024, 1000)
    X, y = torch.randn(N, D), torch.arange(N) % C
    centres = 4 * torch.randn(C, D) / D**0.5
    for start in range(0, N, C):  # in place, as X alone takes 1.6 GB
        X[start : start + C] += centres
    run, seconds = timed(d2l_softmax.train, (X, y), device=DEVICE, epochs=3, save=False)
    sizes = f"{N:,} x {D:,} in {C:,} classes, 3 epochs"
    accuracy = run.history[-1]["test_acc"]
    return f"{sizes}: {seconds:.1f} s, an epoch {epoch_ms(run):.0f} ms, accuracy {accuracy:.2f}"


def main() -> None:
    if not args.names:
        print(json.dumps(list(TRIALS)))
    for name in args.names:
        function, seconds = TRIALS[name]
        left = max(0.1, args.until - time.time())
        faulthandler.dump_traceback_later(left if args.small else min(seconds, left), exit=True)
        outcome = function()
        with args.log.open("a") as log:
            print(json.dumps([name, outcome]), file=log)


if __name__ == "__main__":
    main()
