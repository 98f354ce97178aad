"""The book's data, in stock DataLoaders that fetch a whole batch at once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, SupportsInt

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, TensorDataset, default_collate

from ..data import dataset, sources
from ..engine import speed

Size = int | Sequence[int] | None
Example = tuple[Tensor, int]


class Fetched(Sequence[Example]):
    """A batch that is stacked already. To any other `collate_fn` it is the examples."""

    def __init__(self, X: Tensor, y: Tensor) -> None:
        self.X, self.y = X, y

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, i: Any) -> Any:
        return list(self)[i] if isinstance(i, slice) else (self.X[i], int(self.y[i]))

    def __iter__(self) -> Iterator[Example]:
        return zip(self.X, self.y.tolist())


class Images(Dataset[Example]):
    """Float32 images (1, height, width) in [0, 1], each with its label."""

    classes = sources.FASHION_CLASSES

    def __init__(self, data: Tensor, targets: Tensor, train: bool, resize: Size = None) -> None:
        self.train = train
        self.data, self.targets = data, targets  # bytes (N, 28, 28), as torchvision keeps them
        self.size = (resize, resize) if isinstance(resize, int) else tuple(resize or data.shape[1:])

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, i: int) -> Example:
        return self.scaled(self.data[i][None])[0], int(self.targets[i])

    def __getitems__(self, indices: list[int]) -> Fetched:
        rows = torch.from_numpy(np.array(indices))
        return Fetched(self.scaled(self.data.index_select(0, rows)), self.targets[rows])

    def scaled(self, X: Tensor) -> Tensor:
        X = X[:, None]
        if X.shape[2:] != self.size:
            X = torch.nn.functional.interpolate(X, self.size, mode="bilinear", antialias=True)
        return X.float().div_(255)


def collate(examples: Any) -> Any:
    return [examples.X, examples.y] if isinstance(examples, Fetched) else default_collate(examples)


def fashion_mnist(resize: Size = None) -> list[Images]:
    """The training and test sets, or else the bundled sample's."""
    speed.keep_heap()
    data = dataset.load()
    return [
        Images(torch.from_numpy(split.X[:, 0]), torch.from_numpy(split.y), train, resize)
        for split, train in ((data.train, True), (data.test, False))
    ]


def load_data_fashion_mnist(batch_size: int, resize: Size = None) -> tuple[DataLoader, DataLoader]:
    train, test = fashion_mnist(resize)
    return loader(train, batch_size, True), loader(test, batch_size, False)


def loader(data: Dataset, batch_size: int, shuffle: bool) -> DataLoader:
    return DataLoader(data, batch_size, shuffle, collate_fn=collate)


def get_fashion_mnist_labels(labels: Iterable[SupportsInt]) -> list[str]:
    return [Images.classes[int(label)] for label in labels]


def get_dataloader_workers() -> int:
    """The data is in memory, so workers would only add their cost."""
    return 0


def load_array(data_arrays: Iterable[Tensor], batch_size: int, is_train: bool = True) -> DataLoader:
    return loader(TensorDataset(*data_arrays), batch_size, is_train)


def synthetic_data(
    w: Tensor, b: float | Tensor, num_examples: int, noise: float = 0.01
) -> tuple[Tensor, Tensor]:
    """Standard normal X (n, d), and y (n, 1) = X w + b + noise."""
    X = torch.randn(num_examples, len(w))
    return X, X @ w.reshape(-1, 1) + b + noise * torch.randn(num_examples, 1)
