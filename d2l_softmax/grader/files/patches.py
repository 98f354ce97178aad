"""What a program gets in place of the real thing: a few batches of the sample, and no windows.

This changes torch and matplotlib, so it belongs in a process of its own.
"""

import functools
import importlib
import importlib.util
import re
import sys
from collections.abc import Hashable, Iterator, Sequence, Sized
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
from ..training import printed_metrics
from ..training.passes import Origin
from ..training.watching import EpochLimitReached, Watcher

# By whether it is the training set:
ROWS = {True: 1100, False: 300}  # both end in a short batch
FULL = {True: 60_000, False: 10_000}
BATCHES, EPOCHS = 8, 20  # at most, in a pass and in a statement
_rows = dict(ROWS)  # what this program gets
_loaded: set[bool] = set()  # the splits that it has asked for
shown: list[printed_metrics.Series] = []  # the curves of the figures that it has shown


def choose_rows(source: str) -> None:
    """A program that slices the whole set by its size gets that many rows: the sample repeated."""
    if re.search(r"\b[56]0_?000\b", source) and not re.search("DataLoader|load_data|d2l", source):
        _rows.update(FULL)


def rows_repeat() -> bool:
    return _rows != ROWS


def loaded_rows() -> tuple[torch.Tensor, torch.Tensor] | None:
    return _sample(True) if True in _loaded else None


@functools.cache
def _sample(train: bool) -> tuple[torch.Tensor, torch.Tensor]:
    rows = sources.read("sample")[0 if train else 1]
    X, y = (torch.tensor(values)[: ROWS[train]] for values in (rows.X[:, 0], rows.labels))
    return X, y.long()


def sample(train: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """A copy of its own for each data set, which the program may change."""
    _loaded.add(train)
    (X, y), rows = _sample(train), torch.arange(_rows[train]) % ROWS[train]
    return X[rows], y[rows]


class FashionMNIST(data.Dataset[Any]):
    """torchvision's, on the sample. Any index that the full set has is answered."""

    classes = ["T-shirt/top", *(name.capitalize() for name in sources.FASHION_CLASSES[1:])]
    class_to_idx = {name: i for i, name in enumerate(classes)}

    def __init__(
        self, root: object = None, train: bool = True, transform: Any = None,
        target_transform: Any = None, download: bool = False,
    ) -> None:  # fmt: skip
        self.root, self.train, self.transform = root, bool(train), transform
        self.data, self.targets = sample(self.train)
        self.train_data = self.test_data = self.data
        self.train_labels = self.test_labels = self.targets
        self.target_transform, self.example = target_transform, functools.cache(self.make)

    def make(self, i: int) -> tuple[Any, Any]:
        image, label = Image.fromarray(self.data[i].numpy()), int(self.targets[i])
        if self.transform:
            image = self.transform(image)
        return image, self.target_transform(label) if self.target_transform else label

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, i: int) -> tuple[Any, Any]:
        return self.example(range(FULL[True])[i] % ROWS[self.train])

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return map(self.__getitem__, range(len(self)))


class Batches(Iterator[Any]):
    """A loader's iterator, with the `next` method that it used to have."""

    def __init__(self, batches: Iterator[Any]) -> None:
        self.next = batches.__next__

    def __next__(self) -> Any:
        return self.next()


@functools.cache
def apply() -> Watcher:
    watcher = Watcher(program=True)
    defer_compiler()
    _patch_loaders(watcher)
    _patch_data_sets()
    _patch_matplotlib()
    for train in ROWS:
        _sample(train)
    return watcher


def _patch_loaders(watcher: Watcher) -> None:
    iterate, count = data.DataLoader.__iter__, data.DataLoader.__len__

    def serve(loader: data.DataLoader[Any]) -> Iterator[Any]:
        loader.num_workers, dataset = 0, loader.dataset
        if loader.batch_sampler is None or isinstance(dataset, data.IterableDataset):
            return iterate(loader)
        held_out = getattr(dataset, "train", None) is False
        so_far = [
            p for p in watcher.passes if p.statement == watcher.statement and not p.origin.held_out
        ]
        epochs = sum(served.trained for served in so_far)
        if len(so_far) >= 2 * EPOCHS or (epochs >= EPOCHS and not held_out):
            raise EpochLimitReached
        with torch._C.DisableTorchFunction():
            indices = list(loader.batch_sampler)
            rows = _row_names(dataset, [int(i) for batch in indices for i in batch])
            del indices[BATCHES - 1 : -1]  # the short last batch stays
            few = data.DataLoader(dataset, batch_sampler=indices, collate_fn=loader.collate_fn)
            batches = list(iterate(few))
        sizes = frozenset(
            len(part) for part in (dataset, loader.sampler) if isinstance(part, Sized)
        )
        return Batches(watcher.serve(batches, Origin(sizes, held_out, rows)))

    _replace(data.DataLoader, __iter__=serve, __len__=lambda self: min(BATCHES, count(self)))


def _row_names(dataset: Any, indices: list[int]) -> frozenset[Hashable]:
    """The same for a row of one set, through whichever Subset or copy of the set it is reached."""
    while isinstance(dataset, data.Subset):
        dataset, indices = dataset.dataset, [int(dataset.indices[i]) for i in indices]
    name: object = id(dataset)
    if isinstance(dataset, FashionMNIST | loaders.Images):
        name = (
            dataset.train,
            int(dataset.targets[:100].sum()),
            len(dataset.targets),
        )  # if it was cut
    elif isinstance(dataset, data.TensorDataset):
        name = dataset.tensors[0].data_ptr()
    return frozenset((name, i) for i in indices)


def _patch_data_sets() -> None:
    split = data.random_split

    def random_split(dataset: Any, lengths: Sequence[float], *args: Any, **kwargs: Any) -> object:
        if (
            isinstance(dataset, Sized)
            and len(dataset) in ROWS.values()
            and sum(lengths) > len(dataset)
        ):
            lengths = [length / (sum(lengths) + 1e-9) for length in lengths]  # shares of the sample
        return split(dataset, lengths, *args, **kwargs)

    def fashion_mnist(resize: loaders.Size = None) -> list[loaders.Images]:
        return [loaders.Images(*sample(train), train, resize) for train in ROWS]

    datasets = _torchvision().datasets
    for module in data, data.dataset:
        _replace(module, random_split=random_split)
    for module in datasets, datasets.mnist:
        _replace(module, FashionMNIST=FashionMNIST, MNIST=FashionMNIST)
    _replace(loaders, fashion_mnist=fashion_mnist)


def _patch_matplotlib() -> None:
    def nothing(*_: object, **__: object) -> None: ...

    def show(*_: object, **__: object) -> None:
        shown.extend(printed_metrics.plotted())
        plt.close("all")

    plt.close(plt.subplots()[0])  # which loads the backend and the fonts
    _replace(matplotlib, use=nothing)
    _replace(plt, show=show)
    _replace(plt, **dict.fromkeys(["pause", "draw", "ion", "savefig", "switch_backend"], nothing))
    _replace(
        Figure, **dict.fromkeys(["show", "savefig", "tight_layout", "waitforbuttonpress"], nothing)
    )


def _replace(owner: object, **values: object) -> None:
    for name, value in values.items():
        setattr(owner, name, value)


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
