"""Scale the features: pixels by a constant, and numbers by the training rows' mean and spread."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from .pixels import ImageEncoder
from .rows import blocks
from .splits import Split

SMALLEST_SCALE = 1e-30  # float32 can still divide by this


@dataclass
class Scaling:
    """x -> (x - mean) / scale. Both are float64 and shaped like one example, or scalars."""

    mean: Tensor | None
    scale: Tensor

    @classmethod
    def of_pixels(
        cls, train: Split, images: ImageEncoder, pixel_scale: float, center: bool
    ) -> "Scaling":
        mean = torch.from_numpy(train.X.mean(0, np.float64)) if center else None
        if not images.normalised or pixel_scale != 255:
            return cls(mean, torch.tensor(pixel_scale, dtype=torch.float64))
        # The model is to see the values that the user's loader gave.
        black, white = (
            torch.tensor(images.normalised[name], dtype=torch.float64)[:, None, None]
            for name in ("black", "white")
        )
        scale = (255 / (white - black)).expand(images.shape)
        return cls(-black * scale if mean is None else mean, scale.clone())

    @classmethod
    def of_features(cls, train: Split) -> "Scaling":
        """Numbers are standardised, and one-hot columns centred. A constant becomes 0."""
        mean, scale = _standardise(train.X.reshape(len(train), -1), train.y)
        if one_hot := train.one_hot:
            mean, scale = mean.repeat(one_hot.widths), scale.repeat(one_hot.widths)
            for k in np.flatnonzero(one_hot.is_category):
                start, width = one_hot.starts[k], one_hot.widths[k]
                counts = np.bincount(train.X[:, k].astype(int) + 1, minlength=width + 1)[1:]
                mean[start : start + width] = counts / len(train)
                varies = (counts > 0) & (counts < len(train))
                scale[start : start + width] = np.where(varies, 1, np.inf)
        return cls(*(torch.from_numpy(values.reshape(train.shape)) for values in (mean, scale)))

    def to(self, device: torch.device, dtype: torch.dtype) -> "Scaling":
        mean = None if self.mean is None else self.mean.to(dtype).to(device)
        return Scaling(mean, self.scale.to(dtype).to(device))

    def __call__(self, X: Tensor) -> Tensor:
        """A scaled copy, in this scaling's dtype."""
        X = X.to(self.scale.dtype, copy=True)
        return (X if self.mean is None else X.sub_(self.mean)).div_(self.scale)


def _standardise(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, which is infinite for a constant."""
    # Sums about the first row are exact for a constant, whose own sum would gather rounding.
    first = X[0].astype(float)
    offset = sum((X[part] - first).sum(0) for part in blocks(X)) / len(X)
    mean = first + offset
    squares = sum(np.einsum("ij,ij->j", *[X[part] - mean] * 2) for part in blocks(X))
    spread = np.sqrt(np.asarray(squares) / len(X))
    size = np.abs(mean)

    scale = np.where(spread > 0, np.maximum(spread, SMALLEST_SCALE), np.inf)
    last_digit = np.finfo(np.result_type(X, 1.0)).eps * size
    # Where float32's rounding, about the value or about 0, could explain all the spread:
    doubtful = spread <= 1e-6 * size + 1e-7 * min(1, (size + spread).max())
    for j in np.flatnonzero(doubtful & (spread > 0)):
        is_rounding = spread[j] <= 8 * last_digit[j]
        is_tiny = spread[j] <= 1e-7
        if is_rounding or (is_tiny and not _varies_by_class(X[:, j] - first[j], y)):
            scale[j] = np.inf
    return mean, scale


def _varies_by_class(x: np.ndarray, y: np.ndarray) -> bool:
    """By a chi-squared test at six standard deviations. Readings in tiny units may do so."""
    z, classes = (x - x.mean()) / x.std(), len(np.unique(y))
    between = (np.bincount(y, z) ** 2 / np.bincount(y).clip(1)).sum()
    return bool(between > classes + 6 * np.sqrt(2 * classes))
