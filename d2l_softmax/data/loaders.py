"""Scale the rows, keep them on the device, and serve them in batches."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .rows import Schema, blocks
from .splits import Split

Batch = tuple[Tensor, Tensor]
BLOCK_BYTES = 2**20  # small batches are gathered several at a time, up to what a cache holds


@dataclass
class Scaling:
    """x -> (x - mean) / scale. Both are float64 and shaped like one example, or scalars."""

    mean: Tensor | None
    scale: Tensor

    @classmethod
    def fit(cls, train: Split, schema: Schema, pixel_scale: float, center: bool) -> "Scaling":
        """Pixels are divided by `pixel_scale`, numbers standardised, one-hot columns centred."""
        X = train.X
        if schema.pixels:
            mean = torch.from_numpy(X.mean(0, np.float64)) if center else None
            if schema.normalised and pixel_scale == 255:  # the model sees what the loader gave
                black, white = (
                    torch.tensor(schema.normalised[name], dtype=torch.float64)[
                        :, None, None
                    ].expand(schema.shape)
                    for name in ("black", "white")
                )
                scale = 255 / (white - black)
                return cls(-black * scale if mean is None else mean, scale)
            return cls(mean, torch.tensor(pixel_scale, dtype=torch.float64))
        centre = X.mean(0, np.float64)
        spread = np.sqrt(sum(((X[part] - centre) ** 2).sum(0) for part in blocks(X)) / len(X))
        scale = spread.copy()
        if schema.categories:
            text = [j in schema.categories for j in range(len(schema.fills or []))]
            scale[
                np.repeat(text, [len(schema.categories.get(j, "1")) for j in range(len(text))])
            ] = 1
        scale[_constant(train, np.abs(centre), spread)] = np.inf  # which makes the feature 0
        return cls(torch.from_numpy(centre), torch.from_numpy(np.maximum(scale, 1e-30)))

    def to(self, device: torch.device, dtype: torch.dtype) -> "Scaling":
        mean = None if self.mean is None else self.mean.to(dtype).to(device)
        return Scaling(mean, self.scale.to(dtype).to(device))

    def __call__(self, X: Tensor) -> Tensor:
        """A scaled copy, in this scaling's dtype."""
        X = X.to(self.scale.dtype, copy=True)
        return (X if self.mean is None else X.sub_(self.mean)).div_(self.scale)


def _constant(train: Split, size: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Features that vary only by rounding, about their value or about 0, and tell nothing."""
    constant = spread <= 1e-6 * size + 1e-7 * min(1, (size + spread).max())
    X, C = train.X.reshape(len(train), -1), len(np.unique(train.y))
    for j in np.flatnonzero(constant & (train.X.min(0) < train.X.max(0))):
        z = (X[:, j] - X[:, j].mean(dtype=float)) / max(spread.flat[j], 1e-300)
        between = (np.bincount(train.y, z) ** 2 / np.bincount(train.y).clip(1)).sum()
        # Large readings are real if they vary well above their last digit; tiny ones, if by class.
        fine = spread.flat[j] > max(1e-7, 8 * np.finfo(np.result_type(X, 1.0)).eps * size.flat[j])
        constant.flat[j] = not (fine or between > C + 6 * np.sqrt(2 * C))
    return constant


def fits(size: int, device: torch.device) -> bool:
    """Whether `size` bytes leave half of the device's free memory to the model."""
    return device.type != "cuda" or size < torch.cuda.mem_get_info(device)[0] / 2


class Resident:
    """A split that lives on the device, or on the host if it is too large for it.

    Bytes stay bytes until they are fetched: a quarter of the memory, and nearly as fast.
    Other values are scaled once, in float64, which keeps the digits of large readings.
    """

    def __init__(
        self, split: Split, scaling: Scaling, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.device, self.scaling = device, scaling.to(device, dtype)
        if split.X.dtype == np.uint8:
            X = torch.from_numpy(np.require(split.X, requirements="W"))
        else:
            X = torch.empty(split.X.shape, dtype=dtype)
            for part in blocks(split.X):
                X[part] = scaling(torch.from_numpy(split.X[part].astype(float)))
        home = device if fits(X.nbytes, device) else "cpu"
        self.X, self.y = X.to(home), torch.from_numpy(split.y).to(home)

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, index: Tensor | slice) -> tuple[Tensor, Tensor]:
        X = (
            self.X[index]
            if isinstance(index, slice)
            else self.X.index_select(0, index.to(self.X.device))
        )
        y = self.y[index]
        if X.device != self.device:
            X, y = X.to(self.device), y.to(self.device)
        return self.scaling(X) if X.dtype == torch.uint8 else X, y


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
        block = size * max(1, BLOCK_BYTES // (size * data.X[0].nbytes))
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
