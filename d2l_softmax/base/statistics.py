"""How far a score can be trusted."""

import math

import numpy as np

from .report import Json

Z = 1.959964  # standard deviations that hold 95% of a normal distribution
BINS = 10


def interval(right: int, rows: int) -> list[float]:
    """Wilson's 95% interval for the share right / rows. It holds near 0 and 1 too."""
    centre = (right + Z**2 / 2) / (rows + Z**2)
    half = Z * math.sqrt(right * (rows - right) / rows + Z**2 / 4) / (rows + Z**2)
    return [max(0.0, centre - half), min(1.0, centre + half)]


def calibration(confidence: np.ndarray, right: np.ndarray) -> list[Json]:
    """The rows in ten equal ranges of their highest probability. An empty range is left out."""
    bins = np.minimum(np.nan_to_num(confidence) * BINS, BINS - 1).astype(int)
    found = []
    for k in np.unique(bins):
        hits = right[bins == k]
        found.append(
            {
                "confidence": float(confidence[bins == k].mean(dtype=float)),
                "accuracy": float(hits.mean()),
                "interval": interval(int(hits.sum()), len(hits)),
                "rows": len(hits),
            }
        )
    return found


def calibration_error(bins: list[Json]) -> float:
    """The gap between confidence and accuracy, averaged over the rows."""
    gaps = [abs(each["confidence"] - each["accuracy"]) for each in bins]
    return float(np.average(gaps, weights=[each["rows"] for each in bins]))
