"""When two labels, or two categories, are one thing written in two ways."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

INTEGER = re.compile(r"[+-]?\d{1,30}")
DECIMAL = re.compile(r"[+-]?\d*[.,]\d*([eE][+-]?\d+)?(?<=\d)")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1.250 may be 1250
CASE_COUNTS = re.compile(r".|(([a-z])\2)+", re.IGNORECASE)  # a and A; the genotypes AaBb and aabb


def as_text(value: object) -> str:
    """A cell or an array's element as text. The float 3.0 is 3, but the text "3.0" stays."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return unicodedata.normalize("NFC", text.strip())


def whole_number(word: str) -> int | None:
    """7 for `7`, `07` and `7.0`."""
    if INTEGER.fullmatch(word):
        return int(word)
    if DECIMAL.fullmatch(word) and not THOUSANDS.fullmatch(word):
        number = float(word.replace(",", "."))
        if number.is_integer():
            return int(number)
    return None


def fold(word: str) -> str:
    """What a word shares with its other spellings: `Cat`, `cat.` and `'cat'`, or 7 and 7.0."""
    if (number := whole_number(word)) is not None:
        return str(number)
    if DECIMAL.fullmatch(word):
        return word.replace(",", ".")  # 3.1 and 3.10 may be two versions
    spaced = " ".join(unicodedata.normalize("NFKC", word).split())
    word = spaced.strip("'").rstrip(".\0") or word
    return word if CASE_COUNTS.fullmatch(word) else word.casefold()


def commonest(counts: Counter[str]) -> dict[str, str]:
    """Each word with its commonest spelling."""
    usual: dict[str, str] = {}
    order = sorted(counts, key=lambda word: (-counts[word], word))
    return {word: usual.setdefault(fold(word), word) for word in order}


def find(words: Sequence[str], known: Sequence[str]) -> list[int]:
    """Where each word stands among the known ones, under any spelling, or else -1."""
    places = {word: k for k, word in enumerate(known)}
    found = [places.get(word, -1) for word in words]
    for respell in fold, _by_value:
        counts = Counter(map(respell, known))
        places = {respell(word): k for k, word in enumerate(known) if counts[respell(word)] == 1}
        found = [k if k >= 0 else places.get(respell(word), -1) for word, k in zip(words, found)]
    return found


def _by_value(word: str) -> str:
    """A spreadsheet or a DataFrame turns 2.50 into 2.5."""
    if INTEGER.fullmatch(word) or DECIMAL.fullmatch(word):
        return str(float(word.replace(",", ".")))
    return word
