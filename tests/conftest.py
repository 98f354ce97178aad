import os
import shlex
import subprocess
import sys
from pathlib import Path

import helpers  # noqa: F401 (it notes the usual number of threads)
import numpy as np
import pytest
import second_device
import torch
from hypothesis import HealthCheck, settings
from sklearn import datasets

import d2l_softmax
from d2l_softmax import cli
from d2l_softmax.data import dataset, sources

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")

# Small tensors gain nothing from more, and on a busy machine each operation would wait.
torch.set_num_threads(1)

FULL_SET = sources.SYSTEM / "fashion-mnist"
SECOND = ["cuda"] if torch.cuda.is_available() else ["sim"] * second_device.AVAILABLE


def pytest_configure():
    os.environ["MPLBACKEND"] = "agg"  # before any test module imports matplotlib


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    for item in items:
        device = item.callspec.params.get("device") if hasattr(item, "callspec") else None
        if device in SECOND or "graph_device" in item.fixturenames:
            item.add_marker("accelerator")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """An empty working folder, empty caches, and a mirror that serves nothing."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("D2L_SOFTMAX_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("D2L_SOFTMAX_MIRROR", (tmp_path / "no-mirror").as_uri())
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / ".keras"))


@pytest.fixture(autouse=True)
def no_gpu_unless_marked(request, monkeypatch):
    """So that `auto` does and says the same on every machine."""
    if not request.node.get_closest_marker("accelerator"):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")  # for the processes that a test starts


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """No copy of any data set on disk."""
    monkeypatch.setattr(sources, "SYSTEM", tmp_path)
    for name in "HOME", "USERPROFILE":  # the second is Windows'
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("KERAS_HOME")
    assert Path.home() == tmp_path  # or a test's fake data would land in the user's own cache


@pytest.fixture
def full_set():
    if not FULL_SET.is_dir():
        pytest.skip("needs the Debian package dataset-fashion-mnist")
    return FULL_SET


@pytest.fixture(params=["cpu", *SECOND])
def device(request):
    return request.param


@pytest.fixture
def sim():
    if not second_device.AVAILABLE:
        pytest.skip("the simulated device needs a machine with no GPU")
    return "sim"


@pytest.fixture(params=[torch.float32, torch.float64], ids=["float32", "float64"])
def dtype(request):
    return request.param


@pytest.fixture(scope="session")
def sample():
    return dataset.load("sample")


@pytest.fixture(scope="session")
def pictures(sample):
    """Sixty images in class order, which is the order that a folder gives."""
    chosen = np.concatenate([np.flatnonzero(sample.test.y == k)[:6] for k in range(10)])
    return sample.test.X[chosen, 0], sample.test.y[chosen].astype(np.uint8)


@pytest.fixture(scope="session")
def sample_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    return d2l_softmax.train("sample", recipe="tuned", device="cpu", out=out)


@pytest.fixture
def iris(tmp_path):
    bunch = datasets.load_iris()
    lines = ["sepal length,sepal width,petal length,petal width,species"]
    lines += [
        ",".join([*map(str, x), bunch.target_names[k]]) for x, k in zip(bunch.data, bunch.target)
    ]
    path = tmp_path / "iris.csv"
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def python():
    """Run Python in a new process."""

    def run(*arguments):
        return subprocess.run(
            [sys.executable, *map(str, arguments)], capture_output=True, encoding="utf-8"
        )

    return run


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command line in this process, for its status, output and errors."""

    def call(line):
        words = shlex.shlex(line, posix=True)
        words.whitespace_split, words.escape = True, ""  # Windows' paths have backslashes
        monkeypatch.setattr(sys, "argv", ["d2l-softmax", *words])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, *capsys.readouterr()

    return call
