"""Fill a table's gaps and one-hot encode its text, as the training rows alone decide."""

from collections import Counter

import numpy as np

from .. import labels
from ..rows import Rows, Schema, blocks, check_size, narrowed, spread
from .columns import MOST_CATEGORIES
from .sheet import lookup


def fit(rows: Rows, training: np.ndarray, schema: Schema) -> None:
    """A gap in numbers becomes their mean. A gap in text is a category of its own."""
    X, total, count = rows.X, np.zeros(rows.X.shape[1]), np.zeros(rows.X.shape[1])
    for part in blocks(X):
        block = X[part][training[part]]
        total, count = total + np.nansum(block, 0, float), count + (block == block).sum(0)
    schema.fills = (total / count.clip(1)).tolist()
    for j, words in (rows.words or {}).items():
        counts = Counter(lookup(np.array(words, object), X[training, j], "").tolist())
        merged: Counter[str] = Counter()
        for word, usual in labels.commonest(counts).items():
            merged[usual] += counts[word]
        schema.fills[j] = 0.0
        schema.categories[j] = sorted(word for word, _ in merged.most_common(MOST_CATEGORIES))
    names = schema.inputs()
    rows.notes["encoded"] = {names[j]: len(words) for j, words in schema.categories.items()}


def apply(rows: Rows, schema: Schema) -> np.ndarray:
    """A category that training did not keep is all zeros. The rows' notes count those, and gaps."""
    X, names = rows.X, schema.inputs()
    if X.dtype.kind == "f" and schema.fills and (gaps := np.isnan(X)).any():
        rows.notes["filled"] = {names[j]: n for j, n in enumerate(gaps.sum(0).tolist()) if n}
        X = np.where(gaps, schema.fills, X)
    if not schema.categories:
        return narrowed(X)
    widths = np.array([len(schema.categories.get(j, "1")) for j in range(len(names))])
    check_size(rows.source, 8 * len(X) * int(widths.sum()))
    encoded, starts = np.zeros((len(X), widths.sum())), widths.cumsum() - widths
    numeric = [j for j in range(len(names)) if j not in schema.categories]
    encoded[:, starts[numeric]] = X[:, numeric]
    for j, known in schema.categories.items():
        *places, gap = labels.find([*(rows.words or {})[j], ""], known)
        place = lookup(np.array(places, int), rows.X[:, j], gap)
        encoded[place >= 0, starts[j] + place[place >= 0]] = 1
        if unseen := int(((place < 0) & ~np.isnan(rows.X[:, j])).sum()):
            rows.notes.setdefault("unseen", {})[names[j]] = unseen
    return encoded


def giveaways(rows: Rows, y: np.ndarray, names: list[str]) -> list[str]:
    """The columns that give every row's label alone: by a few values, or by thresholds."""

    def telling(X: np.ndarray, y: np.ndarray) -> np.ndarray:
        order = X.argsort(0)
        X, switch = np.take_along_axis(X, order, 0), np.diff(y[order], axis=0) != 0
        same = (X[1:] == X[:-1]) | (X[:-1] != X[:-1])  # gaps sort last, and are one value
        simple = (same.mean(0) > 0.8) | (switch.sum(0) < len(set(y.tolist())))
        return simple & ~(switch & same).any(0)

    if len(y) < 30:
        return []
    X, few = spread(rows.X, 256), spread(y, 256)
    repeats = (np.diff(np.sort(X, 0), axis=0) == 0).any(0)  # a few values can look many in a sample
    suspects = np.flatnonzero(telling(X, few) | (repeats & (X.shape[1] < 200)))[:200]
    return [names[j] for j in suspects if telling(rows.X[:, [j]], y)[0]]
