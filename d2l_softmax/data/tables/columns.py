"""Decide which of a table's columns is the label, and which only identify its rows."""

import math
import re

import numpy as np

from ...base.errors import InputError
from ..rows import spread
from .sheet import Sheet

LABEL_NAMES = {"label", "labels", "class", "target", "category", "species", "digit", "outcome"}
OUTCOMES = {"survived", "survival", "churn", "churned", "exited", "attrition", "diagnosis"}
ID_NAME = re.compile(
    r"(?i:unnamed: ?\d+(\.\d+)?|index|level_0|row|#|(.*[ _.-])?(uu)?id|id[ _].*|编号|序号)"
    r"|.*[a-z]I[dD]"
)
CODE_NAME = re.compile(r"(?i:(.*[ _.-])?(no|nr|code|key)\.?|.*(number|name))")
MOST_CATEGORIES = 200
ASK = "name the label column with --label NAME or --label NUMBER"


def key(name: str) -> str:
    """Names match whatever their letter case, and whether spaced or joined with underscores."""
    return " ".join(name.replace("_", " ").split()).casefold()


def named(sheet: Sheet, name: str, option: str) -> int:
    """The column that an option means, by name or by number from 1."""
    names, width = sheet.names or [], sheet.cells.shape[1]
    found = [j for j, other in enumerate(names) if other == name]
    found = found or [j for j, other in enumerate(names) if key(other) == key(name)]
    found = found or [
        j for j in range(width) if name in (str(j + 1), str(j - width), f"column {j + 1}")
    ]
    if len(found) != 1:
        raise InputError(f"{sheet.source}: {option} {name} matches {len(found) or 'no'} columns")
    return found[0]


def unusable(sheet: Sheet) -> dict[int, str]:
    """The columns that cannot help with a new row, each with the reason."""
    some = np.sort(spread(sheet.cells, 64), 0)
    varied = (np.diff(some, axis=0) > 0).sum(0) >= 0.3 * (len(some) - 1)
    varied &= some.dtype != np.uint8 or len(sheet.cells) < 20 * 256  # too few values for ids
    suspects = set(
        np.flatnonzero(np.isnan(some[0]) | (varied & ~(np.floor(some) < some).any(0))).tolist()
    )
    suspects |= sheet.words.keys()
    suspects |= {
        j for j, name in enumerate(sheet.names or []) if not name or ID_NAME.fullmatch(name)
    }
    return {j: reason for j in sorted(suspects) if (reason := _reason(sheet, j))}


def _reason(sheet: Sheet, j: int) -> str | None:
    values = sheet.column(j)
    values = values[values == values]
    if not (N := len(values)):
        return "empty"
    counts = np.sort(np.unique(values, return_counts=True)[1])
    name, count, text = sheet.names and sheet.names[j], len(counts), j in sheet.text
    if sheet.names and not any(sheet.names[: j + 1]) and (count == N or not text):
        return "an id"  # where pandas and R put row names
    if not text and (np.isinf(values).any() or (values % 1).any()):
        return None
    many = count > max(20, N / 20)
    if name and ID_NAME.fullmatch(name) and (count == N or many or ":" in name):
        return "an id"
    if text:
        scattered = count > max(20, N / 2) or counts[-MOST_CATEGORIES:].sum() < N / 2
        return "an id" if count == N > 4 else "names or free text" if scattered else None
    steps, span = np.diff(values), np.ptp(values) + 1
    coded = CODE_NAME.fullmatch(name) if name else j == 0 and values.min() >= 10_000
    tests = (
        coded and count > 0.9 * N,
        count == N and N * N / 2 / span > 10,  # measurements in this range would repeat
        count == N and np.ptp(steps if N > 1 else values) == 0,
        # 1, 1, 1, 2, 2, 2, ...: a sorted measurement would not repeat each value equally often.
        many and set(steps.tolist()) <= {0, 1} and counts[1] == counts[-1],
    )
    return "an id" if N > 20 and any(tests) else None


def choose_label(sheet: Sheet, usable: list[int]) -> int:
    """The one column that is plainly the label. Between two, it never guesses."""
    if len(usable) < 2:
        raise InputError(f"{sheet.source}: needs a label column and at least one of features")
    ends = usable[0], usable[-1]
    found = (_by_name(sheet, usable) if sheet.names else []) or _by_place(sheet, usable)
    if len(found) == 1:
        return found[0]
    found = found or [
        j
        for j in dict.fromkeys([*ends, *sorted(sheet.text & set(usable))])
        if _classes(sheet, j) <= 30
    ]
    options = " and ".join(
        sheet.describe(j) for j in sorted(sorted(found, key=lambda j: j not in ends)[:4])
    )
    cause = f"{options} could each be the label" if found[1:] else "no column is clearly the label"
    raise InputError(f"{sheet.source}: {cause}; {ASK}")


def _classes(sheet: Sheet, j: int) -> float:
    """How many classes the column would give. Fractions and constants give none worth having."""
    values = np.unique(sheet.column(j))
    values = values[np.isfinite(values)]
    return math.inf if len(values) < 2 or (values % 1).any() else len(values)


def _by_name(sheet: Sheet, usable: list[int]) -> list[int]:
    keys = {j: key(sheet.name(j)) for j in usable}
    names = LABEL_NAMES | {"标签", "类别"}
    found = [j for j in usable if keys[j] in names]
    if not found and "x" not in keys.values():
        found = [j for j in usable if keys[j] == "y" and _classes(sheet, j) <= 30]
    if not any(keys[j] in ("label", "labels", "target") for j in found):
        found += [j for j in usable if keys[j] in OUTCOMES and _classes(sheet, j) <= 30]
    if len(found) == 1 and keys[found[0]] in ("class", "category") and found != usable[-1:]:
        # These words name features too, such as a ticket's class. Is there a yes or no at an end?
        two = [j for j in spread(np.array(usable), 40) if _classes(sheet, j) == 2]
        ends = [j for j in (usable[0], usable[-1]) if j not in found]
        most = 2 if found == usable[:1] else 10
        found += [
            j for j in ends if _classes(sheet, j) <= most and len(two) <= max(2, len(usable) / 2)
        ]
    return sorted(found)


def _by_place(sheet: Sheet, usable: list[int]) -> list[int]:
    """An end column, if it alone looks like classes."""
    sizes = {j: _classes(sheet, j) for j in (usable[0], usable[-1])}
    first, last = sizes
    text = sorted(sheet.text & set(usable)) or [
        j for j in sizes if j in sheet.words and sizes[j] == 2
    ]
    if set(text) & set(sizes):
        rivals = text if sheet.names else [j for j in text if j in sizes]
        return sorted({*rivals, *(j for j in sizes if sizes[j] <= 10)})
    if sheet.names or text:
        return []
    features = len(usable) - 1
    if features >= 64 and any(math.isqrt(features // c) ** 2 * c == features for c in (1, 3)):
        # An image's corner is mostly one shade, or else takes many.
        share = {j: np.unique(sheet.cells[:, j], return_counts=True)[1].max() for j in sizes}
        sizes = {j: size for j, size in sizes.items() if share[j] < 0.9 * len(sheet.cells)}
        if sizes.get(first, math.inf) < sizes.get(last, math.inf):
            return [first]
    few = [j for j in sizes if sizes[j] <= 30]
    return few or [j for j in sizes if sizes[j] < math.inf]
