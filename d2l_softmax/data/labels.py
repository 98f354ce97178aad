"""Turn labels of any kind into class names and indices."""

import re
import unicodedata
from collections import Counter

import numpy as np

from ..base.errors import InputError, listed
from .rows import MAX_CLASSES, Rows, Schema

INTEGER = re.compile(r"[+-]?\d{1,30}")
DECIMAL = re.compile(r"[+-]?\d*[.,]\d*([eE][+-]?\d+)?(?<=\d)")
CASE_COUNTS = re.compile(r".|(([a-z])\2)+", re.IGNORECASE)  # a and A; the genotypes AaBb and aabb


def spell(value: object) -> str:
    """A label or category as text. 3.0 is 3."""
    name = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    if DECIMAL.fullmatch(name) and (number := float(name.replace(",", "."))).is_integer():
        return str(int(number))
    return unicodedata.normalize("NFC", name)


def fold(name: str) -> str:
    """What a name shares with its other spellings: `Cat`, `cat.` and `'cat'`, or 07 and 7."""
    if INTEGER.fullmatch(name) or DECIMAL.fullmatch(name):
        return str(int(name) if INTEGER.fullmatch(name) else float(name.replace(",", ".")))
    name = " ".join(unicodedata.normalize("NFKC", name).split()).strip("'").rstrip(".\0") or name
    return name if CASE_COUNTS.fullmatch(name) else name.casefold()


def commonest(counts: Counter[str]) -> dict[str, str]:
    """Each name with its commonest spelling."""
    usual: dict[str, str] = {}
    order = sorted(counts, key=lambda name: (-counts[name], name))
    return {name: usual.setdefault(fold(name), name) for name in order}


def find(names: list[str], known: list[str]) -> list[int]:
    """Where each name stands among the known ones, under any spelling, or else -1."""
    exact = {name: k for k, name in enumerate(known)}
    loose = {fold(name): k for k, name in enumerate(known)}
    return [exact[name] if name in exact else loose.get(fold(name), -1) for name in names]


def distinct(rows: Rows) -> tuple[list[str], np.ndarray]:
    """The different labels as text, and each row's place among them."""
    if rows.labels is None:
        raise InputError(f"{rows.source}: has no labels (name a table's with --label)")
    seen: dict[object, int] = {}
    index = np.array([seen.setdefault(value, len(seen)) for value in rows.labels.tolist()], int)
    names = ["" if value is None else spell(value) for value in seen]
    for k, name in enumerate(names):
        if name in ("", "nan", "<NA>"):
            raise InputError(f"{rows.place(np.argmax(index == k))}: the label is missing")
    return names, index


def class_names(train: Rows, has_test_set: bool) -> list[str]:
    if train.classes:
        return train.classes
    found, index = distinct(train)
    counts: Counter[str] = Counter()
    for name, count in zip(found, np.bincount(index).tolist()):
        counts[name] += count
    spelling = commonest(counts)
    train.notes["merged"] = {name: usual for name, usual in spelling.items() if name != usual}
    names, rows = list(set(spelling.values())), len(train.X)
    if len(names) < 2:
        raise InputError(
            f"{train.source}: every row has the label {names[0]!r}; two classes are the least"
        )
    fractions = sum(bool(DECIMAL.fullmatch(name)) for name in names)
    if (
        len(names) > MAX_CLASSES
        or fractions > 20
        or (len(names) > 0.9 * rows > 20 and not has_test_set)
    ):
        raise InputError(
            f"{train.source}: {len(names):,} different labels in {rows:,} rows are measurements or "
            f"identifiers rather than classes (the limit is {MAX_CLASSES:,} classes)"
        )
    return ordered(names)


def only_in(test: Rows, schema: Schema) -> list[str]:
    """Classes that training lacks. If most are, the test set is labelled in another way."""
    if test.classes or schema.numbered:
        return []
    names = sorted(set(commonest(Counter(distinct(test)[0])).values()))
    unseen = [name for name, k in zip(names, _match(names, schema.classes)) if k < 0]
    return unseen if 2 * len(unseen) < len(names) else []


def ordered(names: list[str]) -> list[str]:
    numeric = all(map(INTEGER.fullmatch, names))
    return sorted(names, key=lambda name: (int(name) if numeric else 0, name.casefold(), name))


def encode(rows: Rows, schema: Schema) -> np.ndarray:
    """Each row's index into the schema's classes."""
    (names, index), classes = distinct(rows), schema.classes
    if rows.classes and not all(map(INTEGER.fullmatch, classes)):
        names = [rows.classes[int(name)] for name in names]
    elif schema.numbered:
        numbered = {str(k): name for k, name in enumerate(classes)}
        names = [numbered.get(name, name) for name in names]
    codes = _match(names, classes)
    if -1 in codes:
        at = codes.index(-1)
        raise InputError(
            f"{rows.place(np.argmax(index == at))}: the label {names[at]!r} is not among the "
            f"training classes ({listed(classes)})"
        )
    return np.array(codes, np.int64)[index]


def _match(names: list[str], classes: list[str]) -> list[int]:
    """As `find`, and in any letter case where no two classes differ in that alone."""
    lower = {name.casefold(): k for k, name in enumerate(classes)}
    lower = lower if len(lower) == len(classes) else {}
    found = zip(names, find(names, classes))
    return [k if k >= 0 else lower.get(name.casefold(), -1) for name, k in found]
