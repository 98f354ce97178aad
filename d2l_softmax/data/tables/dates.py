"""Read dates and times of day, in their usual spellings, as days since 1 January 1970."""

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

DAY_FIRST, MONTH_FIRST = "day first", "month first"
EPOCH = datetime.date(1970, 1, 1).toordinal()
LAST_SHORT_YEAR = 40  # 40 is 2040, and 41 is 1941: tables hold more births than forecasts

MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    name[:length]: number
    for number, name in enumerate(MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
WEEKDAY = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* ")
TIME = re.compile(
    r"(?:^|,? (?:at )?|(?<=\d)t)(?P<half_before>[上下]午 ?)?"
    r"(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap](?=\.? ?m\b|\.? ?m\.))?(?:\.? ?m\.?)?"
    r" ?(?:z|[a-z]{1,4}t|utc)? ?(?:(?P<side>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?$"
)
YEAR, SHORT_YEAR = r"(?P<year>[12]\d{3})", r"(?P<year>[12]\d{3}|\d\d)"
DAY, MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
APART = r"[-/., ]{1,2}"
PLAIN_FORMS = [
    re.compile(form)
    for form in (
        rf"{YEAR} ?[-/.年] ?(?P<month>\d\d?) ?[-/.月] ?(?P<day>\d\d?)[日.]?",
        r"(?P<year>19\d\d|20\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        rf"{DAY}(?: of)?(?:{APART})?{MONTH}(?:{APART})?{SHORT_YEAR}",
        rf"{MONTH}{APART}{DAY}{APART}{SHORT_YEAR}",
        rf"{YEAR}{APART}{MONTH}{APART}{DAY}",
        rf"{MONTH}{APART}{YEAR}",
        rf"{YEAR}(?:[-/](?=\d\d)|年)(?P<month>\d\d?)月?",
        rf"(?P<month>\d\d?)[-/]{YEAR}",
    )
]
EITHER_ORDER = re.compile(rf"(\d\d?)([-/.]) ?(\d\d?)\2 ?{SHORT_YEAR}\.?")
NOT_A_DATE = math.nan, math.nan
LONGEST = 64  # characters


class Dates:
    """Some words as days, under each order. NaN stands where a word is no date."""

    def __init__(self, words: Sequence[str]) -> None:
        parsed = np.array([parse(word) for word in words], float).reshape(-1, 2)
        self.by_order = {DAY_FIRST: parsed[:, 0], MONTH_FIRST: parsed[:, 1]}
        day_first, month_first = ~np.isnan(parsed).T
        self.readable = day_first | month_first
        self.ambiguous = day_first & month_first & (parsed[:, 0] != parsed[:, 1])
        self.orders = set()  # those that some word cannot be read without
        if (day_first & ~month_first).any():
            self.orders.add(DAY_FIRST)
        if (month_first & ~day_first).any():
            self.orders.add(MONTH_FIRST)

    def values(self, order: str | None) -> np.ndarray:
        """The order only decides the ambiguous words."""
        first, second = self.by_order[DAY_FIRST], self.by_order[MONTH_FIRST]
        if order == MONTH_FIRST:
            first, second = second, first
        return np.where(np.isnan(first), second, first)


def parse(word: str) -> tuple[float, float]:
    """Its days if the day stands before the month, and its days if the month stands first."""
    if len(word) > LONGEST:
        return NOT_A_DATE
    word = " ".join(unicodedata.normalize("NFKC", word).lower().split())
    if weekday := WEEKDAY.match(word):
        word = word[weekday.end() :]
    part_of_day = 0.0
    if ":" in word and (time := TIME.search(word)):
        word, part_of_day = word[: time.start()], _part_of_day(time)
        if not word:
            return part_of_day, part_of_day
    if parts := EITHER_ORDER.fullmatch(word):
        first, _, second, year = parts.groups()
        return _days(year, second, first) + part_of_day, _days(year, first, second) + part_of_day
    for form in PLAIN_FORMS:
        if parts := form.fullmatch(word):
            days = _days(parts["year"], parts["month"], parts.groupdict().get("day", "1"))
            return days + part_of_day, days + part_of_day
    return NOT_A_DATE


def could_start_with_the_year(words: Sequence[str]) -> bool:
    """21/03/04 may be 4 March 2021. It shows if the first part varies much less than the last."""
    found = [re.match(r"(\d\d)[-/.](\d\d?)[-/.](\d\d?)(?!\d)", word) for word in words]
    parts = [tuple(map(int, match.groups())) for match in found if match]
    if not parts:
        return False
    firsts, middles, lasts = map(set, zip(*parts))
    return (
        max(middles) <= 12 and 0 < min(lasts) <= max(lasts) <= 31 and 2 * len(firsts) < len(lasts)
    )


def _days(year: str, month: str, day: str) -> float:
    full_year = int(year)
    if len(year) == 2:
        full_year += 2000 if full_year <= LAST_SHORT_YEAR else 1900
    try:
        date = datetime.date(full_year, MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return math.nan
    return date.toordinal() - EPOCH


def _part_of_day(time: re.Match[str]) -> float:
    """In universal time, if the cell gives its offset from that."""
    hour, half = int(time["hour"]), time["half"] or (time["half_before"] or "").strip()
    if hour > 24:
        return math.nan
    if half and hour <= 12:
        hour = hour % 12 + (12 if half in ("p", "下午") else 0)
    minutes = 60 * hour + int(time["minute"])
    if time["side"]:
        offset = 60 * int(time["hours"]) + int(time["minutes"] or 0)
        minutes -= offset if time["side"] == "+" else -offset
    seconds = 60 * minutes + float((time["second"] or "0").replace(",", "."))
    return seconds / (24 * 60 * 60)
