"""Turn labels of any kind into class names and indices."""

import re
import unicodedata

import numpy as np

from ..base.errors import InputError
from .rows import MAX_CLASSES, Rows, Schema

INTEGER = re.compile(r"[+-]?\d{1,30}")
DECIMAL = re.compile(r"[+-]?\d*[.,]\d*([eE][+-]?\d+)?(?<=\d)")


def distinct(rows: Rows) -> tuple[list[str], np.ndarray]:
    """The different labels as text, and each row's place among them. 3.0 is the label 3."""
    if rows.labels is None:
        raise InputError(
            f"{rows.source}: has no labels (in a table, name their column with --label)"
        )
    seen: dict[object, int] = {}
    index = np.array([seen.setdefault(value, len(seen)) for value in rows.labels.tolist()])
    names: list[str] = []
    for value in seen:
        name = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
        if value is None or name in ("", "nan", "<NA>"):
            raise InputError(
                f"{rows.source}, row {np.argmax(index == len(names)) + 1}: the label is missing"
            )
        if DECIMAL.fullmatch(name) and (number := float(name.replace(",", "."))).is_integer():
            name = str(int(number))
        names.append(unicodedata.normalize("NFC", name))
    return names, index


def class_names(train: Rows, test: Rows | None) -> list[str]:
    """Sorted, numerically where all are integers. A class that only the test set has counts too."""
    if train.classes:
        return train.classes
    names = set(distinct(train)[0])
    count, rows = len(names), len(train.X)
    if count < 2:
        raise InputError(
            f"{train.source}: every row has the label {min(names)!r}; two classes are the least"
        )
    fractions = sum(bool(DECIMAL.fullmatch(name)) for name in names)
    if count > MAX_CLASSES or fractions > 20 or (count > 0.9 * rows > 20 and not test):
        raise InputError(
            f"{train.source}: {count:,} different labels in {rows:,} rows are measurements or "
            f"identifiers rather than classes (the limit is {MAX_CLASSES:,} classes)"
        )
    folded: dict[str, str] = {}
    for name in sorted(names):
        twin = folded.setdefault(_loosely(name), name)
        if twin != name and len(name) > 2:  # a and A, or Aa and AA, are classes of their own
            raise InputError(
                f"{train.source}: the labels {twin!r} and {name!r} differ only in case or spelling"
            )
    if test and not test.classes:
        others = set(distinct(test)[0])
        unseen = {name for name in others if _loosely(name) not in folded}
        if 2 * len(unseen) < len(others):  # otherwise `encode` reports another labelling
            names |= unseen
    numeric = all(map(INTEGER.fullmatch, names))
    return sorted(names, key=lambda name: (int(name) if numeric else 0, name.casefold(), name))


def encode(rows: Rows, schema: Schema) -> np.ndarray:
    """Each row's index into the schema's classes."""
    names, index = distinct(rows)
    known = {name.casefold(): k for k, name in enumerate(schema.classes)}
    known |= {name: k for k, name in enumerate(schema.classes)}
    if rows.classes and not all(map(INTEGER.fullmatch, schema.classes)):
        names = [rows.classes[int(name)] for name in names]
    elif schema.numbered:
        known = {str(k): k for k in range(len(schema.classes))} | known
    codes = [known.get(name, known.get(name.casefold(), -1)) for name in names]
    if -1 in codes:
        at = codes.index(-1)
        raise InputError(
            f"{rows.source}, row {np.argmax(index == at) + 1}: the label {names[at]!r} is not "
            f"among the training classes ({', '.join(schema.classes[:10])})"
        )
    return np.array(codes, np.int64)[index]


def _loosely(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".\0")
