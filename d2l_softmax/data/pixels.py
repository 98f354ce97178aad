"""Tell pictures from measurements, and read each picture's units from that picture alone."""

import math
from dataclasses import dataclass

import numpy as np

from ..base.errors import InputError
from ..base.report import Json
from .normalised import Normalisation
from .rows import Rows, blocks, spread

OVERSHOOT = 0.5  # resampling can leave a pixel outside its range, by up to this share of it
OFF_LEVEL = 0.02  # of one of the 255 levels: no more than a file's rounding


@dataclass(frozen=True)
class ImageEncoder:
    """The form of the training images, to which all later ones are brought."""

    shape: tuple[int, ...]  # (channels, height, width)
    unit: int | None = 255  # what white was in the training arrays: 1 or 255. None if not known
    normalised: Json | None = None  # the values of black and white, if they came normalised
    levels: Json | None = None  # the same for files with more than 8 bits, by Pillow's mode
    framing: Json | None = None  # how a light-on-black set places its objects
    contrast: float = 1.0  # a picture with less is blank

    @classmethod
    def recognise(cls, rows: Rows) -> "ImageEncoder | None":
        """None for measurements."""
        X = rows.X
        if rows.classes and X.ndim == 4 and X.dtype == np.uint8:
            return cls(X.shape[1:])
        if normalisation := Normalisation.of(X):
            return cls(X.shape[1:], normalised=vars(normalisation))
        # What most images look like decides, never one value.
        some = spread(X, 1000).reshape(-1, X[0].size)
        low, high = np.sort(some.min(1))[len(some) // 5], np.sort(some.max(1))[-1 - len(some) // 5]
        unit = 1 if high <= 1 + OVERSHOOT else 255
        outside = (some < -0.01 * unit) | (some > 1.01 * unit)
        if (
            low < -OVERSHOOT * unit
            or outside.mean() > 0.1
            or (unit == 255 and not 64 <= high < 300)
        ):
            return None
        if X.ndim == 4:
            return cls(X.shape[1:], unit) if X.shape[1] in (1, 3) else None
        shape = _square_shape(X.shape[1], reaches_white=250 <= high <= 255)
        levels = some * (255 / unit)
        from_bytes = (np.abs(levels - levels.round()) < OFF_LEVEL).mean() > 0.99
        # Flat rows have no shape to vouch for them, and counts above 255 must not be clipped.
        if shape and from_bytes and levels.mean() > 8 and 0 <= X.min() <= X.max() <= 1.01 * unit:
            return cls(shape, unit)
        return None

    def transform(self, rows: Rows) -> np.ndarray:
        """The images from 0 to 255."""
        if rows.files:
            return rows.X
        trained = Normalisation(**self.normalised) if self.normalised else None
        normalisation = trained if trained and trained.fits(rows.X) else Normalisation.of(rows.X)
        X = normalisation.undo(rows.X) if normalisation else rows.X
        return _intensities(rows, np.ascontiguousarray(X).reshape(len(X), -1), self.unit)


def _square_shape(values: int, reaches_white: bool) -> tuple[int, int, int] | None:
    smallest_side = 8 if reaches_white else 16  # 64 or 100 measurements are common
    for channels in 1, 3:
        side = math.isqrt(values // channels)
        if channels * side**2 == values and side >= smallest_side:
            return channels, side, side
    return None


def _intensities(rows: Rows, X: np.ndarray, unit: int | None) -> np.ndarray:
    """As bytes, where that loses no more than a file's rounding."""
    unit = unit or (1 if X.max() <= 1 + OVERSHOOT else 255)
    if unit == 255 and not rows.classes and X.dtype.kind != "f" and X.max() == 1:
        raise InputError(
            f"{rows.source}: its pixels are all 0 or 1, which is white on black or all but black; "
            "give them from 0 to 255, as in the training data"
        )
    if unit == 255 and X.dtype == np.uint8:
        return X
    whole = np.empty(X.shape, np.uint8)
    for part in blocks(X):
        block = _scaled(rows, X, part, unit)
        rounded = block.round()
        if np.abs(rounded - block).max() >= OFF_LEVEL:
            break
        whole[part] = rounded
    else:
        return whole
    fine = np.empty(X.shape, np.float32 if unit == 1 else X.dtype)
    for part in blocks(X):
        fine[part] = _scaled(rows, X, part, unit)
    return fine


def _scaled(rows: Rows, X: np.ndarray, part: slice, unit: int) -> np.ndarray:
    block = X[part]
    bright, lit = (block > 1 + OVERSHOOT).sum(1), (block > 0).sum(1)
    in_bytes = bright >= np.maximum(2, lit / 10)
    if unit == 255:  # a dim image in whole numbers is read as the training images were
        dim = np.flatnonzero(~in_bytes)
        in_bytes[dim] = (block[dim] % 1 == 0).all(1)
        # An array of floats with only 0 and 1 is black and white. A table's type says nothing.
        if X.dtype.kind == "f" and rows.numbers is None:
            in_bytes[dim] &= bright[dim] > 0
    white, low, high = np.where(in_bytes, 255, 1), block.min(1), block.max(1)
    outside = (low < -OVERSHOOT * white) | (high > (1 + OVERSHOOT) * white)
    outside |= (block < -0.1 * np.abs(high[:, None])).mean(1) > 1 / 3  # normalised, not overshot
    if outside.any():
        i = outside.argmax()
        raise InputError(
            f"{rows.place(part.start + i)}: an image's pixels must be 0 to 255 or 0 to 1, "
            f"and these run from {low[i]:g} to {high[i]:g}"
        )
    if not in_bytes.all():
        block = block.astype(np.float32) * (255 // white[:, None]).astype(np.float32)
    return block.clip(0, 255)


def contrast(X: np.ndarray) -> np.ndarray:
    """Each image's standard deviation, in its liveliest channel."""
    return np.concatenate([X[part].std((2, 3), np.float32).max(1) for part in blocks(X)])
