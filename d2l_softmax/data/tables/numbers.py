"""Read numbers as people write them: `1,234.5`, `1.234,5`, `$-3.20`, `(12)`, `95%`, `7 kg`."""

import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

FLAGS = {"true": 1.0, "false": 0.0}
# Among numbers or dates these are gaps. Elsewhere they may be a class or a category.
NO_VALUE = re.compile(
    r"[$€£]? ?[-.–—…]+ ?[$€£]?|#.*[!?]|n[./]?a\.?|nan|nat|none|null|missing|unknown|0+[-/]0+[-/]0+",
    re.IGNORECASE,
)

SIGNS = "$€£¥₹₩₽₺₫₱₦฿₪"
CURRENCY = rf"[A-Z]{{0,2}}[{SIGNS}]|R[sp]\.?|kr\.?|USD|EUR|GBP|CHF|INR|CNY|RMB|JPY|CAD|AUD|BRL|PLN"
UNIT_WORD = r"[^\W\d_]{1,12}\.?[23]?"  # kg, lbs., m2
AMOUNT = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<currency>{CURRENCY})? ?(?P<inner_sign>[+-]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][+-]?\d+)?(?P<last_sign>-?)"
    rf" ?(?P<unit>[%‰°{SIGNS}]|°?{UNIT_WORD}(?:[/ ]{UNIT_WORD})?)?"
)
BRACKETED = re.compile(r"([^\d()]*)\(([^()]+)\)([^\d()]*)")  # accountants' minus
# The whole part may be grouped in threes, or in India in twos and a last three.
DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(?:[, ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,(\d+))?"),
}
TYPOGRAPHY = str.maketrans("−–’", "--'")
SAME_UNITS = {"usd": "$", "us$": "$", "eur": "€", "euro": "€", "gbp": "£", "percent": "%"}
NOT_A_NUMBER = math.nan, math.nan, ""
LONGEST = 64  # characters; float's longest form has 24


class Amounts:
    """Some words as numbers, under each decimal mark. NaN stands where a word is no number."""

    def __init__(self, words: Sequence[str]) -> None:
        parsed = [parse(word) for word in words]
        self.by_point = np.array([amount[0] for amount in parsed], float)
        self.by_comma = np.array([amount[1] for amount in parsed], float)
        self.units = np.array([amount[2] for amount in parsed], object)
        with_point, with_comma = ~np.isnan(self.by_point), ~np.isnan(self.by_comma)
        self.readable = with_point | with_comma
        self.ambiguous = with_point & with_comma & (self.by_point != self.by_comma)  # as 1.250 is
        self.marks = set()  # those that some word cannot be read without
        if (with_point & ~with_comma).any():
            self.marks.add(".")
        if (with_comma & ~with_point).any():
            self.marks.add(",")

    def values(self, mark: str | None) -> np.ndarray:
        """The mark only decides the ambiguous words."""
        first, second = self.by_point, self.by_comma
        if mark == ",":
            first, second = second, first
        return np.where(np.isnan(first), second, first)


def parse(word: str) -> tuple[float, float, str]:
    """Its value if the decimal mark is a point, its value if that is a comma, and its unit."""
    if len(word) > LONGEST:
        return NOT_A_NUMBER
    if not word.isascii():  # wide digits, and the spaces that group thousands
        word = unicodedata.normalize("NFKC", word).translate(TYPOGRAPHY)
    elif word.isdigit():
        return float(word), float(word), ""
    if (flag := FLAGS.get(word.lower())) is not None:
        return flag, flag, ""
    if word.endswith((",-", ".-")):  # a price with no cents
        word = word[:-2]
    elif word.endswith("-"):
        word = "-" + word[:-1]
    if bracketed := BRACKETED.fullmatch(word):
        word = "-" + "".join(bracketed.groups())
    parts = AMOUNT.fullmatch(word)
    if not parts:
        return NOT_A_NUMBER
    sign = parts["sign"] + parts["inner_sign"] + parts["last_sign"]
    if len(sign) > 1:
        return NOT_A_NUMBER
    by_point, by_comma = (_value(sign, parts["digits"], parts["exponent"], mark) for mark in ".,")
    return by_point, by_comma, _unit(parts["currency"], parts["unit"])


def _value(sign: str, digits: str, exponent: str | None, mark: str) -> float:
    parts = DIGITS[mark].fullmatch(digits)
    if not parts:
        return math.nan
    whole, fraction = parts[1] or "0", parts[2] or "0"
    if not whole.isdigit():
        if exponent:  # nobody groups the digits before one
            return math.nan
        whole = re.sub(r"\D", "", whole)
    return float(f"{sign}{whole}.{fraction}{exponent or ''}")


def _unit(before: str | None, after: str | None) -> str:
    """One name for `year`, `Years` and `years.`, and for `$` before the number and `USD` after."""
    names = []
    for name in filter(None, (before, after)):
        name = name.casefold().rstrip(".")
        if len(name) > 2:  # ms is not the plural of m
            name = name.removesuffix("s")
        names.append(SAME_UNITS.get(name, name))
    return "".join(names)


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(CURRENCY, unit, re.IGNORECASE))
