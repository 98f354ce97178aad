"""Keep the rows on the device, and serve them in batches."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from .rows import blocks
from .scaling import Scaling
from .splits import Split

Batch = tuple[Tensor, Tensor]
BLOCK_BYTES = 2**20  # small batches are gathered several at a time, up to what a cache holds


def fits(size: int, device: torch.device) -> bool:
    """Whether `size` bytes leave half of the device's free memory to the model."""
    return device.type != "cuda" or size < torch.cuda.mem_get_info(device)[0] / 2


class Resident:
    """A split that lives on the device, or on the host if it is too large for it.

    Bytes stay bytes until they are fetched: a quarter of the memory, and nearly as fast.
    Other values are scaled once, in float64, which keeps the digits of large readings.
    One-hot rows are kept as their few entries, and widened when they are fetched.
    """

    def __init__(
        self, split: Split, scaling: Scaling, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.device, self.scaling = device, scaling.to(device, dtype)
        places = None
        if split.one_hot:
            X, places = _scaled_entries(split, scaling, dtype)
            self.zeros = scaling(torch.zeros(split.shape)).to(dtype).to(device)
        elif split.X.dtype == np.uint8:
            X = torch.from_numpy(np.require(split.X, requirements="W"))
        else:
            X = torch.empty(split.X.shape, dtype=dtype)
            for part in blocks(split.X):
                X[part] = scaling(torch.from_numpy(split.X[part].astype(float)))
        self.row_bytes = int(np.prod(split.shape)) * X.itemsize
        home = device if fits(X.nbytes, device) else "cpu"
        self.X, self.y = X.to(home), torch.from_numpy(split.y).to(home)
        self.places = None if places is None else places.to(home)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Tensor | slice) -> tuple[Tensor, Tensor]:
        X, y = self._fetch(self.X, index), self._fetch(self.y, index)
        if self.places is not None:
            places = self._fetch(self.places, index).long()
            return self.zeros.repeat(len(X), 1).scatter_(1, places, X), y
        return self.scaling(X) if X.dtype == torch.uint8 else X, y

    def _fetch(self, values: Tensor, index: Tensor | slice) -> Tensor:
        if isinstance(index, slice):
            return values[index].to(self.device)
        return values.index_select(0, index.to(values.device)).to(self.device)


def _scaled_entries(split: Split, scaling: Scaling, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    assert split.one_hot and scaling.mean is not None
    X, places = (
        torch.empty(split.X.shape, dtype=dtype),
        torch.empty(split.X.shape, dtype=torch.int32),
    )
    for part in blocks(split.X):
        where, values = map(torch.from_numpy, split.one_hot.entries(split.X[part]))
        X[part], places[part] = (values - scaling.mean[where]) / scaling.scale[where], where
    return X, places


class Loader:
    """Deals the rows in batches. `balanced` deals each class equally often."""

    def __init__(
        self,
        dataset: Resident,
        batch_size: int,
        generator: torch.Generator | None = None,
        balanced: bool = False,
    ) -> None:
        """With a generator, which is on the CPU, each pass is shuffled."""
        self.dataset, self.batch_size, self.generator = dataset, batch_size, generator
        self.ahead = False  # whether another thread fetches the next block meanwhile
        self.shares = None
        if balanced:
            y = dataset.y.cpu()
            self.shares = (1 / y.bincount().double()[y]).cumsum(0)

    def __iter__(self) -> Iterator[Batch]:
        data, size = self.dataset, self.batch_size
        block = size * max(1, BLOCK_BYTES // (size * data.row_bytes))
        parts: Sequence[Tensor | slice] = [slice(i, i + block) for i in range(0, len(data), block)]
        if self.generator:
            parts = self.order().to(data.X.device).split(block)

        def fetch(rows: Tensor | slice) -> list[Batch]:
            X, y = data[rows]
            return list(zip(X.split(size), y.split(size)))

        if not (self.ahead and data.device.type == "cpu" and len(parts) > 2):
            for rows in parts:
                yield from fetch(rows)
            return
        with ThreadPoolExecutor(1) as helper:
            batches = fetch(parts[0])
            for rows in parts[1:]:
                coming = helper.submit(fetch, rows)
                yield from batches
                batches = coming.result()
            yield from batches

    def order(self) -> Tensor:
        order = torch.randperm(len(self.dataset), generator=self.generator)
        if self.shares is None:
            return order
        # Evenly spaced draws give each row its share.
        spots = (order + torch.rand((), generator=self.generator).double()) / len(order)
        return torch.searchsorted(self.shares, spots * self.shares[-1]).clamp(max=len(order) - 1)
