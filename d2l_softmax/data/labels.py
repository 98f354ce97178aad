"""Turn labels of any kind into class names and indices."""

from collections import Counter

import numpy as np

from ..base.errors import InputError, listed
from . import spellings
from .rows import MAX_CLASSES, Rows
from .spellings import DECIMAL, INTEGER

MOST_FRACTIONS = 20  # more labels such as 2.5 than this are measurements, not grades or sizes


def class_names(train: Rows, has_test_set: bool) -> tuple[list[str], dict[str, str]]:
    """The classes in order, and the other spellings that were merged into them."""
    if train.classes:
        return train.classes, {}
    words, index = distinct(train)
    counts: Counter[str] = Counter()
    for word, count in zip(words, np.bincount(index).tolist()):
        counts[word] += count
    usual = spellings.commonest(counts)
    if all(spellings.whole_number(word) is not None for word in usual):
        # Programs write the integer labels of a float array as 1.0 or 1.00e+00.
        plain = {w: w if INTEGER.fullmatch(w) else spellings.fold(w) for w in usual.values()}
    else:
        plain = {word: word for word in usual.values()}
    names = list(plain.values())
    if len(names) < 2:
        raise InputError(
            f"{train.source}: every row has the label {names[0]!r}; two classes are the least"
        )
    fractions = sum(bool(DECIMAL.fullmatch(name)) for name in names)
    nearly_all_differ = len(names) > 0.9 * len(index) > 20 and not has_test_set
    if len(names) > MAX_CLASSES or fractions > MOST_FRACTIONS or nearly_all_differ:
        raise InputError(
            f"{train.source}: {len(names):,} different labels in {len(index):,} rows are "
            "measurements or identifiers rather than classes "
            f"(the limit is {MAX_CLASSES:,} classes)"
        )
    merged = {word: plain[common] for word, common in usual.items() if word != common}
    return ordered(names), merged


def distinct(rows: Rows) -> tuple[list[str], np.ndarray]:
    """The different labels as text, and each row's place among them."""
    if rows.labels is None:
        raise InputError(f"{rows.source}: has no labels (name a table's with --label)")
    seen: dict[object, int] = {}
    index = np.array([seen.setdefault(value, len(seen)) for value in rows.labels.tolist()], int)
    words = ["" if value is None else spellings.as_text(value) for value in seen]
    for k, word in enumerate(words):
        if word in ("", "nan", "<NA>"):
            raise InputError(f"{rows.place(np.argmax(index == k))}: the label is missing")
    return words, index


def only_in(test: Rows, classes: list[str]) -> list[str]:
    """Classes that training lacks. If most are, the test set is labelled in another way."""
    if test.classes:
        return []
    words = sorted(set(spellings.commonest(Counter(distinct(test)[0])).values()))
    unseen = [word for word, k in zip(words, _match(words, classes)) if k < 0]
    return unseen if 2 * len(unseen) < len(words) else []


def ordered(names: list[str]) -> list[str]:
    if all(map(INTEGER.fullmatch, names)):
        return sorted(names, key=int)
    return sorted(names, key=lambda name: (name.casefold(), name))


def encode(rows: Rows, classes: list[str], numbered: bool) -> np.ndarray:
    """Each row's index into `classes`. If they are `numbered`, the label k means classes[k]."""
    words, index = distinct(rows)
    if rows.classes and not all(map(INTEGER.fullmatch, classes)):
        words = [rows.classes[int(word)] for word in words]
    elif numbered:
        by_number = {str(k): name for k, name in enumerate(classes)}
        words = [by_number.get(spellings.fold(word), word) for word in words]
    codes = _match(words, classes)
    if -1 in codes:
        at = codes.index(-1)
        raise InputError(
            f"{rows.place(np.argmax(index == at))}: the label {words[at]!r} is not among the "
            f"training classes ({listed(classes)})"
        )
    return np.array(codes, np.int64)[index]


def _match(words: list[str], classes: list[str]) -> list[int]:
    """As `spellings.find`, and in any letter case where no two classes differ in that alone."""
    found = spellings.find(words, classes)
    by_lower_case = {name.casefold(): k for k, name in enumerate(classes)}
    if len(by_lower_case) < len(classes):
        return found
    return [k if k >= 0 else by_lower_case.get(w.casefold(), -1) for w, k in zip(words, found)]
