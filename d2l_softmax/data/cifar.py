"""Read CIFAR-10's two official layouts."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import InputError
from .rows import Rows, check_size

CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
FOLDERS = ["cifar-10-batches-bin", "cifar-10-batches-py"]
SPLITS = [[f"data_batch_{i}" for i in range(1, 6)], ["test_batch"]]


def find(folder: Path) -> Path | None:
    """The folder of batches: this one or one inside it."""
    places = [folder, *(folder / name for name in FOLDERS)]
    return next((place for place in places if any(place.glob("data_batch_[1-5]*"))), None)


def read(folder: Path) -> list[Rows]:
    suffix = ".bin" if any(folder.glob("data_batch_?.bin")) else ""
    splits = []
    for names in SPLITS:
        paths = [folder / (name + suffix) for name in names]
        if missing := [path.name for path in paths if not path.is_file()]:
            raise InputError(f"{folder}: {missing[0]} is missing")
        check_size(folder, sum(path.stat().st_size for path in paths))
        X, y = (np.concatenate(parts) for parts in zip(*map(read_batch, paths)))
        splits.append(Rows(str(folder), X, y, classes=CLASSES))
    return splits


def read_batch(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        X: np.ndarray
        if path.suffix == ".bin":
            records = np.fromfile(path, np.uint8).reshape(-1, 1 + 3072)
            X, y = records[:, 1:], records[:, 0]
        else:
            with path.open("rb") as file:
                batch = InertUnpickler(file, encoding="latin1").load()
            batch = {Inert(key).content(): value for key, value in batch.items()}
            X, y = (
                np.frombuffer(batch[b"data"].content(), np.uint8),
                np.array(batch[b"labels"], int),
            )
        if y.ndim != 1 or not 0 <= y.min() <= y.max() < len(CLASSES):
            raise ValueError("labels must be 0 to 9")
        return X.reshape(len(y), 3, 32, 32), y
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"{path}: cut off, or not a CIFAR-10 batch ({error})") from error


class Inert:
    """Stands in for a pickled NumPy object: it keeps the arguments and does nothing."""

    def __init__(self, *args: Any) -> None:
        self.parts = args

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.parts = state[-1:]  # an array's state ends with its bytes

    def content(self) -> bytes:
        part = self.parts[0]
        if isinstance(part, Inert):
            return part.content()
        return part.encode("latin1") if isinstance(part, str) else part


class InertUnpickler(pickle.Unpickler):
    """Imports and calls nothing that the file names, not even NumPy."""

    def find_class(self, module: str, name: str) -> type[Inert]:
        if module.partition(".")[0] not in ("numpy", "_codecs"):
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return Inert
