"""One column's cells as they were written, and what they could be read as."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .. import spellings
from . import dates, numbers

GAPS = {"", "?", "nan", "NaN", "NAN", "NA", "N/A", "n/a", "#N/A", "<NA>", "null", "NULL"}
SHORT_CODE = re.compile(r"(?!(YES|NO|TRUE|FALSE)$)[A-Z]{2,5}")
TRIED_WORDS = 30  # from the top and from throughout, before all of a column's words are parsed


@dataclass(frozen=True, eq=False)
class Column:
    """Each distinct cell is kept once, as a "word", even if it is a number.

    So a column is parsed once per word, and its masks have one entry per word, not per row.
    """

    words: list[str]
    codes: np.ndarray  # (N,), each row's place in `words`

    @classmethod
    def of(cls, values: Sequence[object], codes: np.ndarray) -> "Column":
        """From values of any type. Those that are written alike become one word."""
        places: dict[str, int] = {}
        new_codes = [places.setdefault(written(value), len(places)) for value in values]
        return cls(list(places), np.array(new_codes, np.int32)[codes])

    def cells(self) -> np.ndarray:
        return np.array(self.words, object)[self.codes]

    def counts(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """How many of these rows hold each word."""
        return np.bincount(self.codes[rows], minlength=len(self.words))

    def take(self, rows: np.ndarray) -> "Column":
        used, codes = np.unique(self.codes[rows], return_inverse=True)
        return Column([self.words[k] for k in used], codes)

    @cached_property
    def gaps(self) -> np.ndarray:
        """Which words are gaps."""
        return np.array([word in GAPS for word in self.words], bool)

    @cached_property
    def valueless(self) -> np.ndarray:
        """Which words are gaps if the column holds numbers or dates."""
        return self.gaps | np.array([bool(numbers.NO_VALUE.fullmatch(w)) for w in self.words], bool)

    @cached_property
    def amounts(self) -> numbers.Amounts:
        return numbers.Amounts(self.words)

    @cached_property
    def dates(self) -> dates.Dates:
        return dates.Dates(self.words)

    @cached_property
    def holds_dates(self) -> bool:
        if not self._some_are(lambda word: not all(map(math.isnan, dates.parse(word)))):
            return False
        if all(word.isdigit() for word in self.words if word not in GAPS):  # 20210304, or a count
            return bool((self.dates.readable | self.gaps).all())
        return self._most_are(self.dates.readable)

    @cached_property
    def holds_numbers(self) -> bool:
        if not self._some_are(lambda word: not all(map(math.isnan, numbers.parse(word)[:2]))):
            return False
        return not self.holds_dates and self._most_are(self.amounts.readable)

    def _some_are(self, readable: Callable[[str], bool]) -> bool:
        """A quick look, which spares a column of names from being parsed."""
        tried = self.words[:TRIED_WORDS] + self.words[:: len(self.words) // TRIED_WORDS + 1]
        return sum(map(readable, tried)) > len(tried) / 10

    def _most_are(self, readable: np.ndarray) -> bool:
        """By rows or by different words: one word such as `Refused` may fill most rows."""
        others, counts = ~readable & ~self.valueless, self.counts()
        if counts[readable].sum() > counts[others].sum():
            return True
        return bool(readable.sum() > 5 * others.sum())

    def na_is_a_code(self) -> bool:
        """Whether `NA` stands among the likes of EU and APAC, in too many rows for a gap."""
        if "NA" not in self.words:
            return False
        others = [word for word in self.words if word not in GAPS]
        share = np.mean(self.codes == self.words.index("NA"))
        usual_share = 1 / (len(others) + 1)
        if len(others) < 2 or share < usual_share / 3:
            return False
        return all(map(SHORT_CODE.fullmatch, others))


def written(value: object) -> str:
    """A cell as text. A float is written so that its point cannot be taken to group thousands."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    word = spellings.as_text(value)
    if isinstance(value, float) and spellings.THOUSANDS.fullmatch(word):
        return word + "0"
    if len(word) > 1 and word[0] == word[-1] == "'":
        return word[1:-1].strip()
    return word
