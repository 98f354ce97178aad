"""From a table's cells to rows of features with their labels: for training, or to suit a model."""

import re
from collections import Counter

import numpy as np

from ...base.errors import InputError
from .. import labels
from ..rows import Rows, Schema
from . import columns
from .columns import key
from .sheet import Sheet

PIXEL_NAME = re.compile(r"(pixel|pix|px|p)?[ _]?\d+([x_]\d+)?", re.IGNORECASE)


def for_training(
    sheet: Sheet, label: str | None, drop: list[str], keep: list[str], y: np.ndarray | None = None
) -> tuple[Rows, Schema]:
    """The rows, and a schema with the columns chosen. `y` gives labels from outside the table."""
    width, unusable = sheet.cells.shape[1], columns.unusable(sheet)
    left_out = unusable | {columns.named(sheet, name, "--drop"): "as asked" for name in drop}
    for name in keep:
        left_out.pop(columns.named(sheet, name, "--keep"), None)
    at = None
    if y is None:
        names = [
            j for j in left_out if key(sheet.name(j)) in columns.LABEL_NAMES and j in sheet.text
        ]
        usable = [
            j
            for j in range(width)
            if j not in left_out or (j in names and left_out[j] != "as asked")
        ]
        at = (
            columns.named(sheet, label, "--label") if label else columns.choose_label(sheet, usable)
        )
        left_out.pop(at, None)
    features = [j for j in range(width) if j != at and j not in left_out]
    if not features:
        ids = (
            f", as the others are {', '.join(sorted(set(left_out.values())))} (see --keep)"
            * bool(left_out)
        )
        raise InputError(f"{sheet.source}: has no feature columns{ids}")
    names_used = sheet.names and [sheet.names[j] for j in features]
    for name, count in Counter(names_used or []).most_common(1):
        if count > 1:
            raise InputError(f"{sheet.source}: two columns are named {name!r}")
    rows = _rows(sheet, features, sheet.text, at, y)
    if at is not None:
        _check_ends(sheet, rows)
    shown = {
        j: why for j, why in left_out.items() if why != "empty" or (sheet.names and sheet.names[j])
    }
    rows.notes |= {"label": at if at is None else sheet.name(at)}
    rows.notes |= {"dropped": {sheet.name(j): why for j, why in sorted(shown.items())}}
    first_id = next((j for j in left_out if unusable.get(j) == "an id"), None)
    layout = {"width": width, "features": features, "label": at, "id": first_id}
    layout["id_name"] = first_id is not None and sheet.name(first_id)
    label = sheet.names[at] if sheet.names and at is not None else None
    return rows, Schema((), False, [], columns=names_used, label=label, layout=layout)


def for_model(
    sheet: Sheet, schema: Schema, label: str | None, labelled: bool, y: np.ndarray | None = None
) -> Rows:
    """The columns that the model was trained on: by name, or by place if there are no names."""
    width, layout = sheet.cells.shape[1], schema.layout
    at = columns.named(sheet, label, "--label") if label else None
    needs_label, identity = labelled and y is None and at is None, None
    if sheet.names and schema.columns:
        features = _match(sheet.source, sheet.names, schema.columns)
    elif layout and width == layout["width"] and at in (None, layout["label"]):
        features, at, identity = layout["features"], layout["label"], layout["id"]
    elif (
        layout
        and width == layout["width"] - 1
        and at is None
        and not needs_label
        and layout["label"] is not None
    ):
        features = [j - (j > layout["label"]) for j in layout["features"]]
        identity = layout["id"] and layout["id"] - (layout["id"] > layout["label"])
    else:
        features, at = _by_count(sheet, schema, at, y is None and at is None, needs_label)

    others = sorted(set(range(width)) - set(features))
    if sheet.names:
        ids = [j for j in others if layout and key(sheet.name(j)) == key(layout["id_name"] or "")]
        identity = next(
            iter(ids + [j for j in others if columns.ID_NAME.fullmatch(sheet.name(j))]), None
        )
        if needs_label and at is None:
            found = [j for j in others if key(sheet.name(j)) == key(schema.label or "")]
            found = found or [j for j in others if key(sheet.name(j)) in columns.LABEL_NAMES]
            found = found or (
                [j for j in others if j in sheet.text and j != identity] if len(others) == 1 else []
            )
            at = found[0] if len(found) == 1 else None
    rows = _rows(
        sheet, features, {features[k] for k in schema.categories}, at if labelled else None, y
    )
    if identity is not None and not labelled:
        rows.ids = (
            (sheet.names[identity] if sheet.names else "") or "id",
            sheet.spelt(identity).tolist(),
        )
    return rows


def _by_count(
    sheet: Sheet, schema: Schema, at: int | None, may_have: bool, needs: bool
) -> tuple[list[int], int | None]:
    """The features and label of a table in a new layout. Spare columns are the label, then ids."""
    features = [j for j in range(sheet.cells.shape[1]) if j != at]
    wanted, classes = len(schema.inputs()), schema.classes
    if len(features) > wanted:
        unusable = columns.unusable(sheet)
        usable = [j for j in features if j not in unusable]
        has_classes = any(
            min(labels.find(list(set(sheet.spelt(j))), classes)) >= 0
            for j in usable[:1] + usable[-1:]
        )
        if may_have and (needs or len(usable) != wanted or has_classes):
            at = columns.choose_label(sheet, usable)
            features.remove(at)
        spare = sorted(unusable.keys() - {at}, key=lambda j: unusable[j] != "empty")
        features = sorted(set(features) - set(spare[: len(features) - wanted]))
    if len(features) != wanted:
        raise InputError(
            f"{sheet.source}: a row has {len(features)} values, but training had {wanted}"
        )
    return features, at


def _rows(
    sheet: Sheet, features: list[int], text: set[int], at: int | None, y: np.ndarray | None
) -> Rows:
    X, words = sheet.select(features, text)
    rows = Rows(sheet.source, X, y, words=words, numbers=np.arange(1, len(X) + 1))
    if at is not None:
        labels = sheet.spelt(at)
        kept = labels != ""
        if not kept.any():
            raise InputError(f"{sheet.source}: {sheet.describe(at)} holds no labels")
        rows.labels, rows.numbers = labels[kept], np.flatnonzero(kept) + 1
        rows.X, rows.notes["skipped"] = X if kept.all() else X[kept], int((~kept).sum())
    return rows


def _match(source: str, names: list[str], wanted: list[str]) -> list[int]:
    """Where each wanted column stands. Pixels under another naming scheme keep their order."""
    spelling = str if set(wanted) <= set(names) else key
    keys = list(map(spelling, names))
    place, counts = {name: j for j, name in enumerate(keys)}, Counter(keys)
    found = [place.get(spelling(name), -1) for name in wanted]
    if twice := [name for name in wanted if name and counts[spelling(name)] > 1]:
        raise InputError(f"{source}: two columns are named {twice[0]!r}")
    if -1 not in found and len(set(found)) == len(found):
        return found
    pixels = [j for j, name in enumerate(names) if PIXEL_NAME.fullmatch(name)]
    if len(pixels) == len(wanted) >= 64 and all(map(PIXEL_NAME.fullmatch, wanted)):
        return pixels
    missing = wanted[found.index(min(found))]
    raise InputError(f"{source}: has no column {missing!r}, which the training data had")


def _check_ends(sheet: Sheet, rows: Rows) -> None:
    """A first or last label that no other row has may not be a label at all."""
    assert rows.labels is not None
    counts, first, last = Counter(rows.labels.tolist()), rows.labels[0], rows.labels[-1]
    if counts[last] == 1 and sheet.open_ended and sum(name.startswith(last) for name in counts) > 1:
        raise InputError(f"{sheet.source}: looks cut off within its last label, {last!r}")
    if counts[last] == 1 and re.fullmatch(r"(?i)(grand )?(totals?|sum|average|mean):?", last):
        raise InputError(f"{sheet.source}: the last row, {last!r}, is a summary; remove it")
    alone = [name for name in counts if counts[name] == 1]
    if alone == [first] and not sheet.names and len(rows.X) > 5 * len(counts):
        raise InputError(
            f"{sheet.source}, {sheet.place(0)}: no other row is a {first!r}; "
            "if this is the header, name that column 'label', or give it as --label"
        )
    for name in counts:
        if "\n" in name:
            line = sheet.place(int(np.argmax(rows.labels == name)))
            raise InputError(f"{sheet.source}, {line}: the label has a line break or an open quote")
