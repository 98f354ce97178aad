"""Undo `transforms.Normalize`, so that normalised images are still known as pictures."""

from dataclasses import dataclass

import numpy as np

from .rows import blocks, spread

OFF_LEVEL = 0.02  # of one of the 255 levels. float32's rounding is a thousand times smaller


@dataclass(frozen=True)
class Normalisation:
    """The values that black and white were given, in each channel."""

    black: list[float]
    white: list[float]

    @classmethod
    def of(cls, X: np.ndarray) -> "Normalisation | None":
        """For images (N, channels, height, width) that take 256 even levels outside [0, 1]."""
        if X.ndim != 4 or X.shape[1] not in (1, 3) or X.dtype.kind != "f" or not X.size:
            return None
        black, white = X.min((0, 2, 3)), X.max((0, 2, 3))
        if not ((black < 0) & (black < white) & np.isfinite(white - black)).all():
            return None
        found = cls(black.tolist(), white.tolist())
        return found if found.fits(X) else None

    def levels(self, X: np.ndarray) -> np.ndarray:
        black, white = (np.array(v, np.float32)[:, None, None] for v in (self.black, self.white))
        return (X - black) * (255 / (white - black))

    def fits(self, X: np.ndarray) -> bool:
        """Whether these images came from bytes by this normalisation."""
        if X.ndim != 4 or X.shape[1] != len(self.black) or X.dtype.kind != "f" or not X.size:
            return False
        levels = self.levels(spread(X, 200))
        on_a_level = np.abs(levels - levels.round().clip(0, 255)) < OFF_LEVEL
        return bool(on_a_level.all())

    def undo(self, X: np.ndarray) -> np.ndarray:
        pixels = np.empty(X.shape, np.uint8)
        for part in blocks(X):
            pixels[part] = self.levels(X[part]).round().clip(0, 255)
        return pixels
