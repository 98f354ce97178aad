"""Choose a table's label column, and match its feature columns to a model's."""

import math
import re

import numpy as np

from ..base.errors import InputError, notify
from .rows import Schema
from .table_layout import Layout

LABEL_NAMES = {"label", "labels", "class", "target", "category", "species", "digit", "outcome"}
PIXEL_NAME = re.compile(r"(pixel|pix|px|p)?[ _]?\d+([x_]\d+)?", re.IGNORECASE)
ASK = "name the label column with --label NAME or --label NUMBER"


def key(name: str) -> str:
    """Names match whatever their letter case, and whether spaced or joined with underscores."""
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def match(source: str, names: list[str], wanted: list[str]) -> list[int]:
    """Where each wanted column stands. Pixels under another naming scheme keep their order."""
    keys = names if set(wanted) <= set(names) else [key(name) for name in names]
    place = {name: i for i, name in enumerate(keys)}
    found = [place.get(name if keys is names else key(name), -1) for name in wanted]
    if -1 not in found and len(set(found)) == len(found):
        return found
    pixels = [i for i, name in enumerate(names) if PIXEL_NAME.fullmatch(name)]
    if len(pixels) == len(wanted) >= 64 and all(map(PIXEL_NAME.fullmatch, wanted)):
        return pixels
    missing = wanted[found.index(min(found))]
    raise InputError(f"{source}: has no column {missing!r}, which the training data had")


def choose(
    source: str, layout: Layout, label: str | None, like: Schema | None
) -> tuple[list[int], int | None]:
    """The feature columns and the label column, as far as names and words settle them."""
    names, usable = layout.names, layout.usable
    if names:
        listed = [names[i] for i in usable if names[i]]
        if len(set(listed)) < len(listed):
            twice = next(name for name in listed if listed.count(name) > 1)
            raise InputError(f"{source}: two columns are named {twice!r}")
    features = None
    if names and like and like.columns:
        features = [usable[i] for i in match(source, [names[i] for i in usable], like.columns)]
    elif (
        like and len(usable) == math.prod(like.shape) and not label and layout.text == layout.flags
    ):
        features = usable
    others = sorted(set(usable) - set(features or []))

    found = []
    if label:
        found = [i for i in others if names and key(names[i]) == key(label)]
        found = found or [i for i in others if label in (str(i + 1), str(i - layout.width))]
        if not found:
            raise InputError(f"{source}: --label {label} matches no column")
    elif names:
        spare = {"y"} if "x" not in map(key, names) and not layout.text else set()
        for known in ({key(like.label)} if like and like.label else set(), LABEL_NAMES, spare):
            found = found or [i for i in others if key(names[i]) in known]
    words = [i for i in others if i in layout.text]
    if (
        not found
        and (found := [i for i in words if i not in layout.flags] or words)
        and not features
    ):
        if found[0] not in (usable[0], usable[-1]):
            raise InputError(f"{source}: {layout.describe(found[0])} holds text; {ASK}")
        if len(found) == 1 and names:
            notify(f"{source}: taking {layout.describe(found[0])} as the label")
    if len(found) > 1 and not (features and not label):
        options = " and ".join(layout.describe(i) for i in found[:3])
        raise InputError(f"{source}: {options} could each be the label; {ASK}")
    if not features and (stray := [i for i in words if i not in found + layout.flags]):
        raise InputError(
            f"{source}: {layout.describe(stray[0])} holds text, but features must be numbers; "
            "remove it, encode it, or make it the label with --label"
        )
    column = found[0] if len(found) == 1 else None
    return features or [i for i in usable if i != column], column


def from_values(source: str, X: np.ndarray) -> int:
    """The label column of a table with no header and no words: the end that looks like one."""

    def classes(column: np.ndarray) -> int:
        values, counts = np.unique(column, return_counts=True)
        plausible = (values == values.round()).all() and counts.max() < 0.9 * len(column)
        return len(values) if plausible else 0

    first, last = classes(X[:, 0]), classes(X[:, -1])
    features = X.shape[1] - 1
    image = features >= 64 and any(math.isqrt(features // c) ** 2 * c == features for c in (1, 3))
    if first and (not last or (image and first < last)):
        column = 0
    elif last and not first:
        column = features
    else:
        raise InputError(f"{source}: has no header, and either end could be the label; {ASK}")
    notify(f"{source}: has no header, so column {column + 1} is taken as the label")
    return column
