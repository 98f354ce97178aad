"""Tell pictures from measurements, and read each picture's units from that picture alone."""

import math
import re

import numpy as np

from ..base.errors import InputError
from .normalised import Normalisation
from .rows import Rows, Schema, blocks, spread
from .tables.roles import PIXEL_NAME

OVERSHOOT = 0.5  # resampling can leave a pixel outside its range, by up to this share of it


def recognise(rows: Rows, X: np.ndarray, schema: Schema) -> None:
    """Set the schema's shape and unit. What most images look like decides, never one value."""
    schema.shape, schema.pixels = (
        X.shape[1:],
        bool(rows.files or (rows.classes and X.ndim == 4 and X.dtype == np.uint8)),
    )
    if normalisation := Normalisation.of(X):
        schema.pixels, schema.normalised = True, vars(normalisation)
    if schema.pixels or schema.categories:
        return
    some = spread(X, 1000).reshape(-1, X[0].size)
    low, high = np.sort(some.min(1))[len(some) // 5], np.sort(some.max(1))[-1 - len(some) // 5]
    unit = 1 if high <= 1 + OVERSHOOT else 255
    outside = (some < -0.01 * unit) | (some > 1.01 * unit)
    if low < -OVERSHOOT * unit or outside.mean() > 0.1 or (unit == 255 and not 64 <= high < 300):
        return
    shape = X.shape[1:] if X.ndim == 4 and X.shape[1] in (1, 3) else None
    for channels in (1, 3) * (X.ndim == 2):
        side, levels = math.isqrt(X.shape[1] // channels), some * (255 / unit)
        if channels * side**2 == X.shape[1] and side >= (8 if 250 <= high <= 255 else 16):
            bytewise = (np.abs(levels - levels.round()) < 0.02).mean() > 0.99
            names, flags = schema.columns or [], np.isin(some, (0, 1)).mean() > 0.999
            numbered = not flags and len({re.sub(r"\d+", "", name) for name in names}) == 1
            if (
                bytewise
                and levels.mean() > 8
                and (numbered or all(map(PIXEL_NAME.fullmatch, names)))
            ):
                shape = channels, side, side
    if shape:
        schema.shape, schema.pixels, schema.unit = shape, True, unit


def unnormalised(X: np.ndarray, schema: Schema) -> np.ndarray:
    """Bytes, if the images were normalised as in training or in another way. Else they stay."""
    trained = Normalisation(**schema.normalised) if schema.normalised else None
    normalisation = trained if trained and trained.fits(X) else Normalisation.of(X)
    return normalisation.undo(X) if normalisation else X


def intensities(rows: Rows, X: np.ndarray, unit: int | None) -> np.ndarray:
    """Flat images from 0 to 255, as bytes where that loses no more than a file's rounding."""
    unit = unit or (1 if X.max() <= 1 + OVERSHOOT else 255)
    floats = X.dtype.kind == "f" and rows.words is None  # a table's type depends on all its rows
    if unit == 255 and not rows.classes and X.dtype.kind != "f" and X.max() == 1:
        raise InputError(
            f"{rows.source}: its pixels are all 0 or 1, which is white on black or all but black; "
            "give them from 0 to 255, as in the training data"
        )
    if unit == 255 and X.dtype == np.uint8:
        return X
    out = np.empty(X.shape, np.uint8)
    for part in blocks(X):
        block = _scaled(rows, X, part, unit, floats)
        whole = block.round()
        if np.abs(whole - block).max() >= 0.02:
            break
        out[part] = whole
    else:
        return out
    fine = np.empty(X.shape, np.float32 if unit == 1 else X.dtype)
    for part in blocks(X):
        fine[part] = _scaled(rows, X, part, unit, floats)
    return fine


def _scaled(rows: Rows, X: np.ndarray, part: slice, unit: int, floats: bool) -> np.ndarray:
    block = X[part]
    bright, lit = (block > 1 + OVERSHOOT).sum(1), (block > 0).sum(1)
    in_bytes = bright >= np.maximum(2, lit / 10)
    if unit == 255:  # a dim image in whole numbers is read as the training images were
        dim = np.flatnonzero(~in_bytes)
        in_bytes[dim] = (block[dim] % 1 == 0).all(1) & ((bright[dim] > 0) | (not floats))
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
