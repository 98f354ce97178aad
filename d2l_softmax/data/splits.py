"""Labelled rows that are ready for a model: holding some out, and telling them by content."""

import zlib
from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError
from .rows import blocks


@dataclass
class Split:
    X: np.ndarray  # (N, *schema.shape), in the source's units
    y: np.ndarray  # (N,), int64 indices into schema.classes
    places: np.ndarray | None = None  # each row's file, or its number in the source

    def __len__(self) -> int:
        return len(self.y)

    def fingerprint(self) -> int:
        return zlib.crc32(self.X.data, zlib.crc32(self.y.data))

    def hashes(self, pixels: bool) -> np.ndarray:
        """A number for each row that depends on its values, and not on how they were stored."""
        X = self.X.reshape(len(self), -1)
        factors = np.random.RandomState(0).randint(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1
        found = []
        for part in blocks(X):
            values = X[part].round() if pixels else X[part]
            bits = (values.astype(float) + 0.0).view(np.uint64)  # -0 + 0 is 0
            found.append((bits ^ (bits >> np.uint64(32))) @ factors)
        return np.concatenate(found)

    def hold_out(self, size: float, seed: int) -> tuple["Split", "Split"]:
        mask = held_out(self.y, size, seed)
        return self.part(~mask), self.part(mask)

    def part(self, mask: np.ndarray) -> "Split":
        return Split(self.X[mask], self.y[mask], None if self.places is None else self.places[mask])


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
