"""The data sets that have names: find a copy on disk, or download one into the cache."""

import contextlib
import hashlib
import os
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import platformdirs

from ..base.errors import InputError, notify
from . import arrays, cifar, downloads, idx
from .rows import Rows

SAMPLE = Path(__file__).parent / "sample"
SYSTEM = Path("/usr/share/datasets")
IDX_FILES = [
    f"{split}-{part}-ubyte"
    for split in ("train", "t10k")
    for part in ("images-idx3", "labels-idx1")
]
FASHION_CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat"]
FASHION_CLASSES += ["sandal", "shirt", "sneaker", "bag", "ankle boot"]
CIFAR_URL = "https://www.cs.toronto.edu/~kriz/"
CIFAR_ARCHIVE = "cifar-10-python.tar.gz"
CIFAR_MD5 = "c58f30108f718f92721af3b95e74349a"


@dataclass
class IdxSet:
    folder: str  # torchvision's name for it
    url: str
    classes: list[str]
    sha256: list[str]  # of IDX_FILES unpacked: the sets share file names, and packers differ


IDX_SETS = {
    "fashion-mnist": IdxSet(
        "FashionMNIST",
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        FASHION_CLASSES,
        [
            "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
            "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
            "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
            "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        ],
    ),
    "mnist": IdxSet(
        "MNIST",
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        list("0123456789"),
        [
            "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
            "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
            "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
            "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
        ],
    ),
}
NAMES = [*IDX_SETS, "cifar10", "sample"]


def cache() -> Path:
    folder = os.environ.get("D2L_SOFTMAX_DATA") or platformdirs.user_cache_dir("d2l-softmax")
    return Path(folder).expanduser()


def read(name: str) -> list[Rows]:
    if name == "sample":
        return [replace(rows, classes=FASHION_CLASSES) for rows in idx.read(SAMPLE)]
    keras = Path(os.environ.get("KERAS_HOME") or Path.home() / ".keras", "datasets")
    roots = [cache(), Path("data"), Path("../data"), keras, SYSTEM]
    if name == "cifar10":
        return _cifar([*roots, keras / "cifar-10-batches-py-target", Path("cs231n/datasets")])
    source = IDX_SETS[name]
    for root in roots:
        for folder in (root / source.folder, root / name, root, root / f"{name}.npz"):
            with contextlib.suppress(InputError, OSError):  # damaged or another set: look further
                return _verified(folder, source)
    return _download_idx(name, source)


def _verified(place: Path, source: IdxSet) -> list[Rows]:
    splits, digests = arrays.read(place) if place.suffix == ".npz" else idx.read(place), []
    for rows in splits:
        for values in map(np.ascontiguousarray, (rows.X[:, 0], rows.labels)):
            digest = hashlib.sha256(idx.header(values.shape))
            digest.update(values.data)
            digests.append(digest.hexdigest())
    if digests != source.sha256:
        raise InputError("the files have the wrong checksum")
    return [replace(rows, classes=source.classes) for rows in splits]


def _download_idx(name: str, source: IdxSet) -> list[Rows]:
    folder = cache() / source.folder / "raw"
    with downloads.session(name, "its four .gz files", source.url, cache()) as (url, staging):
        with contextlib.suppress(InputError):  # another process may have finished meanwhile
            return _verified(folder, source)
        for file in IDX_FILES:
            packed = downloads.fetch(url, f"{file}.gz", staging)
            values = idx.read_file(packed, 3 if "images" in file else 1)
            (staging / file).write_bytes(idx.header(values.shape) + values.tobytes())
        splits = _verified(staging, source)
        folder.mkdir(parents=True, exist_ok=True)
        for file in IDX_FILES:
            os.replace(staging / file, folder / file)
    return [replace(rows, source=name) for rows in splits]


def _cifar(roots: list[Path]) -> list[Rows]:
    for folder in filter(None, map(cifar.find, roots)):
        try:
            return cifar.read(folder)
        except InputError as error:
            notify(f"passing over {error}")
    folder = cache() / "cifar-10-batches-py"
    with downloads.session("cifar10", CIFAR_ARCHIVE, CIFAR_URL, cache()) as (url, staging):
        packed = _cifar_archive(roots) or downloads.fetch(url, CIFAR_ARCHIVE, staging)
        if not _is_cifar(packed):
            raise InputError("the archive has the wrong checksum")
        folder.mkdir(exist_ok=True)
        with tarfile.open(packed) as archive:
            for member in archive:
                if file := archive.extractfile(member):
                    (staging / "part").write_bytes(file.read())
                    os.replace(staging / "part", folder / Path(member.name).name)
    return cifar.read(folder)


def _cifar_archive(roots: list[Path]) -> Path | None:
    """One that the user has fetched, or that torchvision has left packed."""
    for path in (root / CIFAR_ARCHIVE for root in roots):
        if path.is_file():
            if _is_cifar(path):
                return path
            notify(f"passing over {path}: it is cut off, or has the wrong checksum")
    return None


def _is_cifar(archive: Path) -> bool:
    return hashlib.md5(archive.read_bytes(), usedforsecurity=False).hexdigest() == CIFAR_MD5
