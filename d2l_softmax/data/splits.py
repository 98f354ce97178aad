"""Labelled rows that are ready for a model: holding some out, and telling them by content."""

import zlib
from dataclasses import dataclass, replace

import numpy as np

from ..base.errors import InputError
from .one_hot import OneHot
from .rows import blocks


@dataclass
class Split:
    X: np.ndarray  # (N, *shape) in the source's units, or with `one_hot` a value for each column
    y: np.ndarray  # (N,), int64 indices into the classes
    places: np.ndarray | None = None  # each row's file, or its number in the source
    one_hot: OneHot | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one example, as the model takes it."""
        return (self.one_hot.width,) if self.one_hot else self.X.shape[1:]

    def fingerprint(self) -> int:
        checksum = zlib.crc32(self.y.data)
        if not self.one_hot:
            return zlib.crc32(self.X.data, checksum)
        for part in blocks(self.X, self.one_hot.width):
            checksum = zlib.crc32(self.one_hot.widen(self.X[part]).data, checksum)
        return checksum

    def hashes(self, pixels: bool) -> np.ndarray:
        """A number for each row that depends on its values, and not on how they were stored."""
        X, width = self.X.reshape(len(self), -1), int(np.prod(self.shape))
        factors = np.random.RandomState(0).randint(2**63, size=width, dtype=np.uint64) * 2 + 1
        found = []
        for part in blocks(X):
            if self.one_hot:  # its zeros add nothing
                places, values = self.one_hot.entries(X[part])
                found.append((_bits(values) * factors[places]).sum(1))
            else:
                found.append(_bits(X[part].round() if pixels else X[part]) @ factors)
        return np.concatenate(found)

    def hold_out(self, size: float, seed: int) -> tuple["Split", "Split"]:
        mask = held_out(self.y, size, seed)
        return self.part(~mask), self.part(mask)

    def part(self, mask: np.ndarray) -> "Split":
        places = None if self.places is None else self.places[mask]
        return replace(self, X=self.X[mask], y=self.y[mask], places=places)


def _bits(values: np.ndarray) -> np.ndarray:
    bits = np.add(values, 0.0, dtype=float).view(np.uint64)  # -0 + 0 is 0
    return bits ^ (bits >> np.uint64(32))


def held_out(y: np.ndarray, size: float, seed: int) -> np.ndarray:
    """A mask of `size` rows (below 1: that share), with each class in proportion.

    Saved runs find their test rows by this rule, so it must never change.
    """
    count = max(1, round(size * len(y) if size < 1 else size))
    order = np.random.RandomState(seed).permutation(len(y))  # its stream never changes
    order = order[np.argsort(y[order], kind="stable")]
    sizes = np.bincount(y)
    rank = np.arange(len(y)) - np.repeat(sizes.cumsum() - sizes, sizes)
    total = np.repeat(sizes, sizes)
    spare = rank < total - 1  # each class keeps a row to train on
    if count > spare.sum():
        raise InputError(
            f"cannot hold out {count:,} of {len(y):,} rows and still train on every class"
        )
    held = np.zeros(len(y), bool)
    held[order[spare][np.argsort(((rank + 0.5) / total)[spare], kind="stable")[:count]]] = True
    return held
