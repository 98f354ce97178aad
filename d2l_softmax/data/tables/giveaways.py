"""Find the columns that give every row's label alone, as a copy of the label does."""

import numpy as np

from ..rows import spread

FEWEST_ROWS = 30  # in fewer, a column may do so by chance
MOST_CHECKED = 200  # columns, each of which takes a sort of all the rows


def find(X: np.ndarray, y: np.ndarray, names: list[str]) -> list[str]:
    if len(y) < FEWEST_ROWS:
        return []
    some_X, some_y = spread(X, 256), spread(y, 256)
    suspects = _tells_the_label(some_X, some_y)
    if X.shape[1] < MOST_CHECKED:  # a few values can look many in a sample
        suspects |= _never_contradicts(some_X, some_y)
    checked = np.flatnonzero(suspects)[:MOST_CHECKED]
    return [names[j] for j in checked if _tells_the_label(X[:, [j]], y)[0]]


def _neighbours(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With each column sorted: where the value stays, and where the label changes."""
    columns = np.ascontiguousarray(X.T)  # sorting is much faster along rows
    order = columns.argsort(1)
    columns = np.take_along_axis(columns, order, 1)
    return (columns[:, 1:] == columns[:, :-1]).T, (np.diff(y[order], axis=1) != 0).T


def _never_contradicts(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    same_value, new_label = _neighbours(X, y)
    return same_value.any(0) & ~(same_value & new_label).any(0)


def _tells_the_label(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each column: by a few values, or by one threshold between each two classes."""
    same_value, new_label = _neighbours(X, y)
    few_values = same_value.mean(0) > 0.8
    by_thresholds = new_label.sum(0) < len(np.unique(y))
    return (few_values | by_thresholds) & ~(same_value & new_label).any(0)
