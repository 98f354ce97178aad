"""Set the stage for a program: a few batches of the sample, no workers, no download, no windows.

This changes torch and matplotlib, so it belongs in a process of its own.
"""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence, Sized
from types import ModuleType
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import torch
from matplotlib.figure import Figure
from PIL import Image
from torch.utils import data

from ...book import loaders
from ...data import sources
from ...engine.process import defer_compiler
from ..training.watching import Watcher

ROWS = {True: 1100, False: 300}  # for training and for testing; both end in a short batch
FULL = 60000
BATCHES, EPOCHS = 8, 20  # at most, in a pass and in a statement


class Enough(BaseException):
    """Ends a statement that has trained for long enough to be judged."""


@functools.cache
def sample(train: bool) -> tuple[torch.Tensor, torch.Tensor]:
    rows = sources.read("sample")[not train]
    X, y = (torch.tensor(values)[: ROWS[train]] for values in (rows.X[:, 0], rows.labels))
    return X, y.long()


class FashionMNIST(data.Dataset[Any]):
    """torchvision's, on the sample. Any index that the full set has is answered."""

    classes = ["T-shirt/top", *(name.capitalize() for name in sources.FASHION_CLASSES[1:])]
    class_to_idx = {name: i for i, name in enumerate(classes)}

    def __init__(
        self, root: object = None, train: bool = True, transform: Any = None,
        target_transform: Any = None, download: bool = False,
    ) -> None:  # fmt: skip
        self.root, self.train, self.transform = root, bool(train), transform
        self.data, self.targets = (values.clone() for values in sample(self.train))
        self.train_data = self.test_data = self.data
        self.train_labels = self.test_labels = self.targets
        self.target_transform, self.example = target_transform, functools.cache(self.make)

    def make(self, i: int) -> tuple[Any, Any]:
        image, label = Image.fromarray(self.data[i].numpy()), int(self.targets[i])
        changes = self.transform, self.target_transform
        return tuple(f(v) if f else v for f, v in zip(changes, (image, label)))  # type: ignore[return-value]

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, i: int) -> tuple[Any, Any]:
        return self.example(range(FULL)[i] % len(self))

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return map(self.example, range(len(self)))


class Batches(Iterator[Any]):
    """A loader's iterator, with the `next` method that it used to have."""

    def __init__(self, batches: Iterator[Any]) -> None:
        self.next = batches.__next__

    def __next__(self) -> Any:
        return self.next()


@functools.cache
def prepare() -> Watcher:
    watcher, iterate, split = Watcher(cpu=True), data.DataLoader.__iter__, data.random_split
    count = data.DataLoader.__len__

    def serve(loader: data.DataLoader[Any]) -> Iterator[Any]:
        loader.num_workers, dataset = 0, loader.dataset
        if loader.batch_sampler is None or isinstance(dataset, data.IterableDataset):
            return iterate(loader)
        own = [p for p in watcher.passes if p.statement == watcher.statement and not p.held_out]
        held_out = getattr(dataset, "train", None) is False
        if len(own) >= EPOCHS * 2 or (not held_out and sum(p.trained for p in own) >= EPOCHS):
            raise Enough
        with torch._C.DisableTorchFunction():
            rows = list(loader.batch_sampler)
            rows[BATCHES - 1 : -1] = []
            few = data.DataLoader(dataset, batch_sampler=rows, collate_fn=loader.collate_fn)
            batches = list(iterate(few))
        sizes = {len(part) for part in (dataset, loader.sampler) if isinstance(part, Sized)}
        return Batches(watcher.serve(batches, sizes, held_out))

    def random_split(dataset: Any, lengths: Sequence[float], *args: Any, **kwargs: Any) -> object:
        if isinstance(dataset, FashionMNIST) and sum(lengths) > len(dataset):
            lengths = [length / (sum(lengths) + 1e-9) for length in lengths]
        return split(dataset, lengths, *args, **kwargs)

    def fashion_mnist(resize: loaders.Size = None) -> list[loaders.Images]:
        return [loaders.Images(*sample(train), train, resize) for train in ROWS]

    def nothing(*_: object, **__: object) -> None: ...

    defer_compiler()
    datasets = _torchvision().datasets
    changes: list[tuple[Any, dict[str, object]]] = [
        (data.DataLoader, dict(__iter__=serve, __len__=lambda self: min(BATCHES, count(self)))),
        (data, dict(random_split=random_split)),
        (data.dataset, dict(random_split=random_split)),
        (datasets, dict(FashionMNIST=FashionMNIST, MNIST=FashionMNIST)),
        (datasets.mnist, dict(FashionMNIST=FashionMNIST, MNIST=FashionMNIST)),
        (loaders, dict(fashion_mnist=fashion_mnist)),
        (matplotlib, dict(use=nothing)),
        (
            plt,
            dict.fromkeys(["show", "pause", "draw", "ion", "savefig", "switch_backend"], nothing),
        ),
        (Figure, dict.fromkeys(["show", "savefig", "tight_layout", "waitforbuttonpress"], nothing)),
    ]
    plt.close(plt.subplots()[0])  # which loads the backend and the fonts
    for owner, values in changes:
        for name, value in values.items():
            setattr(owner, name, value)
    list(map(sample, ROWS))
    return watcher


def _torchvision() -> ModuleType:
    """Load its parts as they are asked for. The whole takes as long as torch does."""
    spec = importlib.util.find_spec("torchvision")
    assert spec
    module = sys.modules.setdefault("torchvision", importlib.util.module_from_spec(spec))

    def part(name: str) -> object:
        if name.startswith("__"):
            return getattr(part("version"), name) if name == "__version__" else getattr(spec, name)
        try:
            return importlib.import_module(f"torchvision.{name}")
        except ModuleNotFoundError:
            raise AttributeError(f"torchvision has no {name}") from None

    vars(module).setdefault("__getattr__", part)
    part("transforms")
    return module
