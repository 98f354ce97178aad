"""Tell scored rows that were trained on from those that equal a training row by chance."""

import math

import numpy as np

from .splits import Split

# Real columns go together, so equal rows are up to so many times likelier than if they did not.
DEPENDENCE = 50
NEGLIGIBLE = 1e-5  # equal rows to expect, were the columns independent


def chance_of_a_twin(train: Split, hashes: np.ndarray) -> float:
    """How often a new row would equal a training row, as with a few columns of few values.

    It is about the share of training rows that have a twin, leaving out the twins that are too
    unlikely for chance: those are copies. In a small set, where that share may happen to be 0,
    it is at least what independent columns would give.
    """
    X, N = train.X.reshape(len(train), -1), len(train)
    _, index, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    twins = np.flatnonzero(counts[index] > 1)
    equals_of_twins, equals_of_any_row = np.full(len(twins), float(N)), float(N)
    for column in X.T:
        values, occurrences = np.unique(column, return_counts=True)
        others = occurrences[np.searchsorted(values, column[twins])] - 2  # besides the pair itself
        equals_of_twins *= np.maximum(others, 0.1) / N
        equals_of_any_row *= float(occurrences @ (occurrences - 1)) / N**2
        if equals_of_twins.max(initial=equals_of_any_row) < NEGLIGIBLE:
            return 0.0
    observed = float(np.minimum(1, DEPENDENCE * equals_of_twins).sum() / N)
    return max(observed, 1 - math.exp(-equals_of_any_row))


def is_a_leak(equal: int, scored: int, chance: float) -> bool:
    """Whether so many `equal` rows are three standard deviations more than chance gives."""
    if not chance:
        return equal > 0
    expected = chance * scored
    return equal > expected + 3 * math.sqrt(2 * expected * (1 - chance)) + 1  # both are samples
