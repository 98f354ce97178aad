"""One-hot rows take far more memory than their table, so they are made batch by batch.

Until then, a row holds one value for each of the table's columns: a number, or for a category
column the index of the row's category, with -1 for none.
"""

from collections.abc import Sequence

import numpy as np


class OneHot:
    def __init__(self, categories: Sequence[int]) -> None:
        """`categories` counts each column's categories, with 0 for a column of numbers."""
        self.is_category = np.array(categories) > 0
        self.widths = np.maximum(categories, 1)
        self.starts = self.widths.cumsum() - self.widths
        self.width = int(self.widths.sum())

    def entries(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places and the values that X sets in its wide rows, both shaped like X."""
        places = self.starts + np.where(self.is_category, X.clip(0), 0).astype(np.int64)
        return places, np.where(self.is_category, X >= 0, X).astype(float)

    def widen(self, X: np.ndarray) -> np.ndarray:
        wide = np.zeros((len(X), self.width))
        places, values = self.entries(X)
        np.put_along_axis(wide, places, values, axis=1)
        return wide
