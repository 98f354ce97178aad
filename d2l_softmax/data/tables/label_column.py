"""Choose a table's label column, and read it."""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ...base.errors import InputError
from ..rows import spread
from . import names, numbers
from .column import Column
from .table import Table, key

FEW_CLASSES = 30  # a column with more is not taken for the label by its values
ASK = "name the label column with --label NAME or --label NUMBER"


def choose(table: Table, usable: list[int]) -> int:
    """The one column that is plainly the label. Between two, it never guesses."""
    if len(usable) < 2:
        raise InputError(f"{table.source}: needs a label column and at least one of features")
    found = _by_name(table, usable) or _by_place(table, usable)
    if len(found) == 1:
        return found[0]
    ends = usable[0], usable[-1]
    if not found:
        candidates = {*ends, *filter(table.holds_text, usable)}
        found = [j for j in sorted(candidates) if _count_classes(table, j) <= FEW_CLASSES]
    if len(found) < 2:
        raise InputError(f"{table.source}: no column is clearly the label; {ASK}")
    likeliest = sorted(found, key=lambda j: j not in ends)[:4]
    rivals = " and ".join(map(table.describe, sorted(likeliest)))
    raise InputError(f"{table.source}: {rivals} could each be the label; {ASK}")


def _count_classes(table: Table, j: int) -> float:
    """How many classes the column would give. Fractions and constants give none worth having."""
    values = np.unique(table.rough_values(j))
    values = values[np.isfinite(values)]
    return math.inf if len(values) < 2 or (values % 1).any() else len(values)


def _by_name(table: Table, usable: list[int]) -> list[int]:
    keys = {j: key(table.name(j)) for j in usable}

    def called(words: Collection[str]) -> list[int]:
        return [j for j in usable if keys[j] in words]

    def few_valued(columns: list[int], most: int = FEW_CLASSES) -> list[int]:
        return [j for j in columns if _count_classes(table, j) <= most]

    found = called(names.LABELS)
    if not found and not called({"x"}):  # beside x, y is a coordinate
        found = few_valued(called({"y"}))
    if not called({"label", "labels", "target"}):
        found += few_valued(called(names.OUTCOMES))
    if len(found) == 1 and keys[found[0]] in ("class", "category") and found[0] != usable[-1]:
        # These words name features too, such as a ticket's class. A yes or no at an end is then
        # a rival, unless the table is full of such columns.
        flags = few_valued(spread(np.array(usable), 40).tolist(), 2)
        if len(flags) <= max(2, len(usable) / 2):
            ends = [j for j in (usable[0], usable[-1]) if j not in found]
            found += few_valued(ends, 2 if found[0] == usable[0] else 10)
    return sorted(found)


def _by_place(table: Table, usable: list[int]) -> list[int]:
    """An end column, if it alone looks like classes."""
    first, last = usable[0], usable[-1]
    sizes = {j: _count_classes(table, j) for j in (first, last)}
    worded = list(filter(table.holds_text, usable)) or [j for j in sizes if _is_flag(table, j)]
    if first in worded or last in worded:
        rivals = worded if table.names else [j for j in worded if j in sizes]
        return sorted({*rivals, *(j for j in sizes if sizes[j] <= 10)})
    if table.names or worded:
        return []
    if _fits_a_square_image(len(usable) - 1):
        # An image's corner is mostly one shade, or else takes many.
        sizes = {j: size for j, size in sizes.items() if not _is_mostly_one_value(table, j)}
        if sizes.get(first, math.inf) < sizes.get(last, math.inf):
            return [first]
    few = [j for j in sizes if sizes[j] <= FEW_CLASSES]
    return few or [j for j in sizes if sizes[j] < math.inf]


def _is_flag(table: Table, j: int) -> bool:
    return j in table.texts and numbers.FLAGS.keys() <= {w.lower() for w in table.texts[j].words}


def _fits_a_square_image(values: int) -> bool:
    return values >= 64 and any(math.isqrt(values // c) ** 2 * c == values for c in (1, 3))


def _is_mostly_one_value(table: Table, j: int) -> bool:
    return bool(table.column(j).counts().max() >= 0.9 * len(table))


def missing(column: Column, classes: Collection[str]) -> np.ndarray:
    """Which rows have no label. `NA` is a label if it is among the `classes`."""
    no_label = column.gaps & np.array([word not in classes for word in column.words])
    return no_label[column.codes]


def labelled(table: Table, j: int, classes: Collection[str]) -> Table:
    """The rows that have a label in column j."""
    column = table.column(j)
    kept = ~missing(column, classes)
    if not kept.any():
        raise InputError(f"{table.source}: {table.describe(j)} holds no labels")
    table = replace(table, labels=column.cells(), unlabelled=table.unlabelled + int((~kept).sum()))
    return table.take(kept)


def check(table: Table) -> None:
    """Refuse labels that come from a fault of the file."""
    assert table.labels is not None
    counts, first, last = Counter(table.labels.tolist()), table.labels[0], table.labels[-1]
    begins_another = any(word != last and word.startswith(last) for word in counts)
    if counts[last] == 1 and table.open_ended and begins_another:
        raise InputError(f"{table.source}: looks cut off within its last label, {last!r}")
    alone = [word for word in counts if counts[word] == 1]
    if alone == [first] and not table.names and len(table) > 5 * len(counts):
        raise InputError(
            f"{table.source}, {table.place(0)}: no other row is a {first!r}; "
            "if this is the header, name that column 'label', or give it as --label"
        )
    for word in counts:
        if "\n" in word:
            place = table.place(np.argmax(table.labels == word))
            raise InputError(
                f"{table.source}, {place}: the label has a line break or an open quote"
            )
