"""Finding and downloading the named data sets, against a server on the loopback address."""

import gzip
import hashlib
import http.server
import io
import pickle
import shutil
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from torch.utils.data import DataLoader

import concise
import d2l_softmax as d2l
import scratch
from d2l_softmax.data import cifar, dataset, downloads, sources

PACKED = {path.name: path.read_bytes() for path in sources.SAMPLE.glob("*.gz")}
UNPACKED = {name: gzip.decompress(PACKED[f"{name}.gz"]) for name in sources.IDX_FILES}


@pytest.fixture
def mirror(offline, monkeypatch):
    """Serves the sample's files, which stand in for the full set's."""
    digests = [hashlib.sha256(content).hexdigest() for content in UNPACKED.values()]
    fashion = replace(sources.IDX_SETS["fashion-mnist"], sha256=digests)
    monkeypatch.setitem(sources.IDX_SETS, "fashion-mnist", fashion)
    finished = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            body = server.files[self.path[1:]]
            if server.fault == "html":
                body = b"<html>Sign in to this network</html>"
            elif server.fault == "altered":
                body = gzip.compress(gzip.decompress(body)[:-1] + b"\x77", 0)
            start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * (server.fault == "drops")
            busy = server.fault == "busy" and server.requests % 2
            self.send_response(
                404 if server.fault == "missing" else 503 if busy else 206 if start else 200
            )
            self.send_header("Content-Length", str(len(body) - start))
            self.end_headers()
            most = {"cut": 1000, "stall": 1000, "drip": 0, "drops": 300_000}.get(
                server.fault, len(body)
            )
            self.wfile.write(body[start : start + most])
            if server.fault == "stall":
                finished.wait(10)
            for i in range(500 * (server.fault == "drip")):
                self.wfile.write(body[i : i + 1])
                finished.wait(0.02)

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.files, server.fault, server.requests = dict(PACKED), None, 0
    server.handle_error = lambda *_: None  # the client hangs up once it has the headers
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("D2L_SOFTMAX_MIRROR", f"http://127.0.0.1:{server.server_port}/")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    finished.set()
    server.shutdown()
    server.server_close()


def cached():
    return {path.name: path.read_bytes() for path in sources.cache().rglob("*") if path.is_file()}


def test_a_download_is_cached(mirror):
    assert len(dataset.load("fashion-mnist").train) == 5000
    assert cached() == UNPACKED
    requests = mirror.requests
    assert dataset.load().name == "fashion-mnist" and mirror.requests == requests


@pytest.mark.parametrize("fault", ["cut", "stall", "html", "altered", "missing", "drip"])
def test_a_failed_download_leaves_nothing(mirror, monkeypatch, fault):
    monkeypatch.setattr(downloads, "TIMEOUT", 0.3)
    mirror.fault = fault
    with pytest.raises(
        d2l.InputError, match="could not be downloaded" + ".*KB a second" * (fault == "drip")
    ):
        dataset.load("fashion-mnist")
    assert cached() == {}


@pytest.mark.parametrize("fault", ["drops", "busy"])
def test_a_download_retries_and_resumes_and_clears_a_killed_one(mirror, monkeypatch, fault):
    monkeypatch.setattr(downloads, "TIMEOUT", 1)
    (sources.cache() / ".download-abc").mkdir(parents=True)
    (sources.cache() / ".download-abc/part").write_bytes(b"left")
    mirror.fault = fault
    dataset.load("fashion-mnist")
    assert cached() == UNPACKED and mirror.requests > 4


def test_keras_3s_cache_is_found(mirror, monkeypatch, sample):
    monkeypatch.setitem(sources.IDX_SETS, "mnist", sources.IDX_SETS["fashion-mnist"])
    folder = Path("~/.keras/datasets/cifar-10-batches-py-target/cifar-10-batches-py").expanduser()
    folder.mkdir(parents=True)
    for name, content in cifar_batches(2)[0].items():
        (folder / name).write_bytes(content)
    splits = {"train": sample.train, "test": sample.test}
    arrays = {f"x_{name}": split.X[:, 0] for name, split in splits.items()}
    arrays |= {f"y_{name}": split.y.astype(np.uint8) for name, split in splits.items()}
    np.savez(folder.parents[1] / "mnist.npz", **arrays)
    assert [len(dataset.load(name).train) for name in ("mnist", "cifar10")] == [5000, 20]
    assert mirror.requests == 0


def test_two_processes_download_at_once(mirror):
    program = f"""
from d2l_softmax.data import sources
sources.SYSTEM = sources.Path.home()
sources.IDX_SETS["fashion-mnist"].sha256 = {sources.IDX_SETS["fashion-mnist"].sha256}
sources.read("fashion-mnist")
"""
    processes = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0] and cached() == UNPACKED
    assert mirror.requests == len(UNPACKED)


def test_a_damaged_cache_is_replaced(mirror):
    dataset.load("fashion-mnist")
    (sources.cache() / "FashionMNIST/raw/t10k-labels-idx1-ubyte").write_bytes(b"junk")
    dataset.load("fashion-mnist")
    assert cached() == UNPACKED


@pytest.mark.parametrize("place", ["../data/FashionMNIST/raw", "~/.keras/datasets/fashion-mnist"])
def test_a_copy_on_disk_is_used(mirror, place):
    shutil.copytree(sources.SAMPLE, Path(place).expanduser())
    assert dataset.load().name == "fashion-mnist" and mirror.requests == 0


def test_other_files_of_the_same_names_are_not_mnist(offline):
    shutil.copytree(sources.SAMPLE, "data/MNIST/raw")
    with pytest.raises(d2l.InputError, match="mnist is not on disk"):
        dataset.load("mnist")


def test_only_the_default_falls_back_to_the_sample(offline, caplog):
    result = d2l.compare(epochs=1, save=False)
    assert result.as_dict()["data"] == "sample"
    assert "sample" in str(result) and "sample" in result.figure().get_suptitle()
    assert len(caplog.messages) == 1 and str(sources.cache()) in caplog.text
    with pytest.raises(d2l.InputError):
        d2l.compare("fashion-mnist")


def test_addresses_and_checksums_are_torchvisions():
    sets = torchvision.datasets
    assert sources.IDX_SETS["fashion-mnist"].url in sets.FashionMNIST.mirrors
    assert sources.IDX_SETS["mnist"].url in sets.MNIST.mirrors
    assert (
        sets.CIFAR10.url.startswith(sources.CIFAR_URL) and sets.CIFAR10.tgz_md5 == sources.CIFAR_MD5
    )


def test_the_sample_is_the_first_rows_of_each_class(full_set, sample):
    full = dataset.load("fashion-mnist")
    for part, whole, count in (sample.train, full.train, 500), (sample.test, full.test, 100):
        for k in range(10):
            assert np.array_equal(part.X[part.y == k], whole.X[whole.y == k][:count])
    assert sum(map(len, PACKED.values())) < 3e6


@pytest.mark.parametrize("resize", [None, 64])
def test_batches_equal_torchvisions(offline, resize):
    Path("FashionMNIST/raw").mkdir(parents=True)
    for name, content in UNPACKED.items():
        Path("FashionMNIST/raw", name).write_bytes(content)
    T = torchvision.transforms
    transform = T.Compose([T.Resize(resize or 28), T.ToTensor()])
    stock = DataLoader(torchvision.datasets.FashionMNIST(".", False, transform), 300)
    ours = d2l.load_data_fashion_mnist(300, resize)[1]
    assert isinstance(ours, DataLoader) and len(ours) == len(stock) and ours.num_workers == 0
    tolerance = 1.01 / 255 if resize else 0
    for a, b in zip(ours, stock, strict=True):
        torch.testing.assert_close(list(a), b, atol=tolerance, rtol=0)
    for track in scratch, concise:
        trainer = track.Trainer(
            track.Model(torch.zeros(10, (resize or 28) ** 2), torch.zeros(10)), lr=0.01
        )
        assert trainer.epoch(stock)[0] < 2.3


def cifar_batches(protocol):
    """Six small batches in the Python layout or, with no protocol, the binary one."""
    random = np.random.RandomState(0)
    X, y = random.randint(0, 256, (6, 4, 3072), np.uint8), random.randint(0, 10, (6, 4), np.uint8)
    files = {}
    for name, images, labels in zip(sum(cifar.SPLITS, []), X, y):
        if protocol:
            files[name] = pickle.dumps({b"data": images, b"labels": labels.tolist()}, protocol)
        else:
            files[f"{name}.bin"] = np.hstack([labels[:, None], images]).tobytes()
    return files, X.reshape(-1, 3, 32, 32), y.flatten()


@pytest.mark.parametrize("protocol", [None, 2, 4, 5])
def test_cifar_layouts(offline, protocol):
    files, X, y = cifar_batches(protocol)
    folder = Path("data", cifar.FOLDERS[bool(protocol)])
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    for data in map(dataset.load, ["cifar10", folder]):
        assert np.array_equal(data.train.X, X[:20]) and np.array_equal(data.test.y, y[20:])
        assert data.encoder.classes == cifar.CLASSES
    (folder / name).write_bytes(content[:-9])
    with pytest.raises(d2l.InputError, match="test_batch.*cut off"):
        dataset.load(folder)


def cifar_archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"cifar-10-batches-py/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_an_archive_is_used_where_the_error_says_to_put_it(offline, monkeypatch):
    files, X, _ = cifar_batches(2)
    archive = cifar_archive(files)
    monkeypatch.setattr(sources, "CIFAR_MD5", hashlib.md5(archive).hexdigest())
    with pytest.raises(d2l.InputError) as refusal:
        dataset.load("cifar10")
    name, folder = str(refusal.value).rpartition(" put ")[2].split(" in ")
    Path(folder, name).write_bytes(archive)
    assert np.array_equal(dataset.load("cifar10").test.X, X[20:])
    assert Path(folder, name).read_bytes() == archive


@pytest.mark.parametrize("terminal", [True, False])
def test_a_download_shows_progress_on_a_terminal(mirror, monkeypatch, capsys, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    dataset.load("fashion-mnist")
    assert ("train-images-idx3-ubyte.gz:   0%" in capsys.readouterr().err) == terminal


def test_cifar_downloads_and_checks_its_archive(mirror, monkeypatch):
    files, X, _ = cifar_batches(2)
    archive = mirror.files["cifar-10-python.tar.gz"] = cifar_archive(files)
    with pytest.raises(d2l.InputError, match="checksum"):
        dataset.load("cifar10")
    assert cached() == {}
    monkeypatch.setattr(sources, "CIFAR_MD5", hashlib.md5(archive).hexdigest())
    assert np.array_equal(dataset.load("cifar10").test.X, X[20:]) and cached() == files
