"""Fit a kind to each feature column, and bring any table to rows of numbers with those kinds."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.errors import InputError, notify
from ...base.report import Json
from .. import spellings
from ..one_hot import OneHot
from ..options import Expected, Options
from ..rows import LARGEST, Rows, blocks, narrowed
from . import identifiers, label_column, names
from .kinds import KINDS, Category, Date, Kind, LeftOut, Number
from .roles import Roles, Trained
from .table import Table

LISTED_FAULTS = 30
COMPACT_DATES = 1900_01_01, 2099_12_31


@dataclass(frozen=True)
class TableEncoder:
    columns: Trained
    kinds: list[Kind]  # one for each feature column
    encoding: str | None = None  # the training file's
    read_by_older_rules: bool = False  # the run was saved in format version 1 or 2

    @classmethod
    def fit(
        cls,
        table: Table,
        training: np.ndarray,
        label: int | None,
        left_out: dict[int, str],
        options: Options,
    ) -> tuple["TableEncoder", Json]:
        """Learn from the rows of the mask `training`. The notes say what each column became."""
        kept = {table.find(name, "--keep") for name in options.keep}
        coded = {table.find(name, "--categorical") for name in options.categorical}
        coded |= table.categorical
        left_out, kinds = dict(left_out), {}
        for j, plain in enumerate(_plain_numbers(table, training)):
            if j == label or j in left_out:
                continue
            kind = _fit_column(table, j, training, plain, j in coded, j in kept)
            if isinstance(kind, LeftOut):
                left_out[j] = kind.reason
            else:
                kinds[j] = kind
        if not kinds:
            reasons = "; ".join(sorted(set(left_out.values())))
            why = f", as the others are left out ({reasons}); see --keep" if reasons else ""
            raise InputError(f"{table.source}: has no feature columns{why}")

        identity = _id_column(table, left_out)
        columns = Trained(
            count=len(kinds),
            names=table.names and [table.names[j] for j in kinds],
            label_name=table.names[label] if table.names and label is not None else None,
            id_name=None if identity is None else table.name(identity),
            places=Roles(table.width, list(kinds), label, identity),
        )
        encoder = cls(columns, list(kinds.values()), table.encoding)
        return encoder, encoder._describe(table, label, left_out)

    @classmethod
    def by_place(cls, count: int) -> "TableEncoder":
        """For a model that was trained on an array: so many columns of numbers, with no gaps."""
        return cls(Trained(count), [Number()] * count)

    @cached_property
    def inputs(self) -> list[str]:
        """A different name for each feature column."""
        places = self.columns.places.features if self.columns.places else range(len(self.kinds))
        given = self.columns.names or [""] * len(self.kinds)
        counts, inputs = Counter(given), []
        for j, name in zip(places, given):
            if not name:
                name = f"column {j + 1}"
            elif counts[name] > 1:
                name = f"{name} (column {j + 1})"
            inputs.append(name)
        return inputs

    @cached_property
    def categories(self) -> dict[int, list[str]]:
        return {k: kind.words for k, kind in enumerate(self.kinds) if isinstance(kind, Category)}

    @cached_property
    def fills(self) -> list[float]:
        return [0.0 if isinstance(kind, Category) else kind.fill for kind in self.kinds]

    def one_hot(self) -> OneHot | None:
        if not self.categories:
            return None
        return OneHot([len(self.categories.get(k, ())) for k in range(len(self.kinds))])

    def expected(self) -> Expected:
        columns = self.columns
        verbatim = [columns.label_name, columns.id_name, *(self.inputs[k] for k in self.categories)]
        words = frozenset(word for words in self.categories.values() for word in words)
        return Expected(
            True, columns.names or [], list(filter(None, verbatim)), words, self.encoding
        )

    def transform(self, table: Table, options: Options, classes: Sequence[str]) -> Rows:
        """One value for each feature column: its number, or its category's index."""
        roles = self.columns.match(table, options, classes)
        if options.labelled and roles.label is not None and table.labels is None:
            table = label_column.labelled(table, roles.label, classes)

        X = table.numbers.take(roles.features, 1)
        for k, (j, kind) in enumerate(zip(roles.features, self.kinds)):
            is_ready = j not in table.texts and isinstance(kind, Number) and kind.unit != "%"
            if not is_ready:
                X = X.astype(float, copy=False)
                X[:, k] = kind.transform(table, j)
        notes: Json = {"skipped": table.unlabelled, "not_examples": table.skipped}
        if X.dtype.kind == "f":
            self._refuse_unreadable(table, roles.features, X)
            notes |= self._count_gaps(table, roles.features, X)
            np.copyto(X, self.fills, where=np.isnan(X))
        if self.read_by_older_rules:
            self._say_what_is_read_anew(table, roles.features, X)

        ids = None
        if roles.id is not None and not options.labelled:
            name = (table.names[roles.id] if table.names else "") or "id"
            ids = name, table.column(roles.id).cells().tolist()
        X = X if self.categories else narrowed(X)
        return Rows(table.source, X, table.labels, numbers=table.row_numbers, ids=ids, notes=notes)

    def _refuse_unreadable(self, table: Table, features: list[int], X: np.ndarray) -> None:
        faults = np.argwhere((X > LARGEST) | (X < -LARGEST))
        if not len(faults):
            return
        shown = faults[:LISTED_FAULTS].tolist()
        places = table.locate([int(table.row_numbers[row]) for row, _ in shown])
        said = []
        for (row, k), place in zip(shown, places):
            column, kind = table.column(features[k]), self.kinds[k]
            assert not isinstance(kind, Category), "any cell can be a category"
            cell = column.words[column.codes[row]][:40]
            said.append(f"{place}, {table.describe(features[k])}: {cell!r} is not {kind.expected}")
        if len(faults) > len(shown):
            said.append(f"and {len(faults) - len(shown):,} more")
        raise InputError(
            f"{table.source}, {'; '.join(said)}. "
            "Mend or blank each such cell, or train with --drop or --categorical for its column"
        )

    def _count_gaps(self, table: Table, features: list[int], X: np.ndarray) -> Json:
        gaps = np.isnan(X).sum(0).tolist()
        unseen = {}
        for k, words in self.categories.items():
            column = table.column(features[k])
            is_gap = column.gaps & np.array([not w or w not in words for w in column.words])
            gaps[k] = int(column.counts()[is_gap].sum())
            unseen[self.inputs[k]] = int(((X[:, k] < 0) & ~is_gap[column.codes]).sum())
        return {
            "filled": {name: count for name, count in zip(self.inputs, gaps) if count},
            "unseen": {name: count for name, count in unseen.items() if count},
        }

    def _say_what_is_read_anew(self, table: Table, features: list[int], X: np.ndarray) -> None:
        """Formats 1 and 2 read `50,000` as 50, and a workbook's 95% as 0.95."""
        for k, j in enumerate(features):
            if j not in table.texts or k in self.categories:
                continue
            column = table.texts[j]
            amounts, codes = column.amounts, column.codes
            grouped = (amounts.ambiguous & (amounts.units == ""))[codes] & (np.abs(X[:, k]) >= 1000)
            percent = (amounts.units[codes] == "%") & (X[:, k] == amounts.by_point[codes])
            changed = grouped | percent if table.separator is None else grouped
            if changed.any():
                cell = column.words[codes[changed.argmax()]]
                notify(
                    f"{table.source}, {table.describe(j)}: {cell!r} is read as "
                    f"{X[changed.argmax(), k]:.10g}. The release that saved this run misread "
                    "some such cells, so the answers may differ from its own; train it again"
                )

    def _describe(self, table: Table, label: int | None, left_out: dict[int, str]) -> Json:
        assert self.columns.places
        notes: Json = {"label": None if label is None else table.name(label)}
        notes["dropped"] = {
            table.name(j): reason
            for j, reason in sorted(left_out.items())
            if reason != identifiers.EMPTY or (table.names and table.names[j])
        }
        for topic in "encoded", "merged_categories", "units", "dates", "gap_words":
            notes[topic] = {}
        for j, name, kind in zip(self.columns.places.features, self.inputs, self.kinds):
            if isinstance(kind, Category):
                notes["encoded"][name] = len(kind.words)
                if merged := _merged_spelling(table, j, kind):
                    notes["merged_categories"][name] = merged
                continue
            if kind.gap_words:
                notes["gap_words"][name] = ", ".join(map(repr, kind.gap_words))
            if isinstance(kind, Date):
                notes["dates"][name] = _reading_of_a_date(table, j, kind)
            if isinstance(kind, Number) and kind.unit:
                notes["units"][name] = kind.unit
        return notes


def _plain_numbers(table: Table, training: np.ndarray) -> list[Number]:
    """Fit every column of the table's matrix at once."""
    total, count = np.zeros(table.width), np.zeros(table.width)
    low, high = np.full(table.width, np.nan), np.full(table.width, np.nan)
    for part in blocks(table.numbers):
        block = table.numbers[part][training[part]]
        if len(block):
            total += np.nansum(block, 0, float)
            count += (block == block).sum(0)
            low = np.fmin(low, np.fmin.reduce(block))
            high = np.fmax(high, np.fmax.reduce(block))
    statistics = np.nan_to_num([total / count.clip(1), low, high]).T.tolist()
    return [Number(mean, low, high, "", table.mark) for mean, low, high in statistics]


def _fit_column(
    table: Table, j: int, training: np.ndarray, plain: Number, coded: bool, kept: bool
) -> Kind | LeftOut:
    """`plain` is the column's kind if it holds plain numbers, and nothing says otherwise."""
    is_postal = bool(table.names and names.POSTAL_CODE.fullmatch(table.names[j]))
    may_be_dates = COMPACT_DATES[0] <= (plain.low or 0) <= (plain.high or 0) <= COMPACT_DATES[1]
    if not (j in table.texts or coded or is_postal or may_be_dates):
        return plain
    column = table.column(j)
    counts = column.counts(training)
    if coded:
        return Category.fit(table, j, counts)
    suited = Category if is_postal else next(k for k in KINDS if k.suits(column, counts))
    if suited is Category and not kept and Category.too_scattered(counts[~column.gaps]):
        some = "".join(column.words[:100])
        are_words = sum(map(str.isalpha, some)) > sum(map(str.isdigit, some))
        return LeftOut("names or free text" if are_words else "codes, most of them rare")
    kind = suited.fit(table, j, counts)
    if isinstance(kind, LeftOut) and kept:
        return Category.fit(table, j, counts)
    return kind


def _id_column(table: Table, left_out: dict[int, str]) -> int | None:
    """The first id, or else the first column of names that all differ."""
    ids = [j for j in sorted(left_out) if left_out[j] == identifiers.AN_ID]
    for j in sorted(left_out):
        if table.holds_text(j) and len(table.texts[j].words) == len(table):
            ids.append(j)
    return ids[0] if ids else None


def _merged_spelling(table: Table, j: int, kind: Category) -> str | None:
    """An example, if the column spells some category in two ways."""
    words = table.column(j).words
    for word, k in zip(words, spellings.find(words, kind.words)):
        if k >= 0 and word != kind.words[k]:
            return f"{word!r} as {kind.words[k]!r}"
    return None


def _reading_of_a_date(table: Table, j: int, kind: Date) -> str:
    column = table.column(j)
    if kind.order and column.dates.ambiguous.any():
        return kind.order
    return f"as in {column.words[column.dates.readable.argmax()]!r}"
