"""Give each column its role: label, feature or id. In training by choice, later by matching."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...base.errors import InputError
from .. import spellings
from ..options import Options
from . import identifiers, label_column, names
from .kinds import Category
from .table import Table, key

AS_ASKED = "as asked"


@dataclass(frozen=True)
class Roles:
    """Where a table's columns stand."""

    width: int
    features: list[int]
    label: int | None
    id: int | None


def for_training(table: Table, options: Options) -> tuple[int | None, dict[int, str]]:
    """The label column, and the columns to leave out, each with the reason."""
    left_out = identifiers.find(table)
    for option, asked in ("--keep", options.keep), ("--categorical", options.categorical):
        for name in asked:
            left_out.pop(table.find(name, option), None)
    left_out |= {table.find(name, "--drop"): AS_ASKED for name in options.drop}
    if table.labels is not None:
        return None, left_out
    if options.label is not None:
        label = table.find(options.label, "--label")
    else:
        usable = [j for j in range(table.width) if _may_be_the_label(table, j, left_out.get(j))]
        label = label_column.choose(table, usable)
    left_out.pop(label, None)
    return label, left_out


def _may_be_the_label(table: Table, j: int, why_left_out: str | None) -> bool:
    if table.holds_text(j) and key(table.name(j)) in names.LABELS:
        return why_left_out != AS_ASKED
    if table.holds_text(j) and Category.too_scattered(table.texts[j].counts()):
        return False
    return why_left_out is None


@dataclass(frozen=True)
class Trained:
    """The training table's columns, by which those of a later table are found."""

    count: int  # of the features
    names: list[str] | None = None  # theirs, if the table had a header
    label_name: str | None = None
    id_name: str | None = None
    places: Roles | None = None  # None if the model was trained on an array

    def match(self, table: Table, options: Options, classes: Sequence[str]) -> Roles:
        """By name, or by place if either table has no header."""
        label = None if options.label is None else table.find(options.label, "--label")
        needs_label = options.labelled and table.labels is None and label is None
        if table.names and self.names:
            found = Roles(table.width, self._by_name(table), label, None)
        else:
            found = self._by_place(table, label, needs_label) or self._by_count(
                table, label, needs_label, classes
            )
        if not table.names:
            return found
        others = sorted(set(range(table.width)) - set(found.features))
        identity = self._id_among(table, others)
        label = found.label
        if needs_label and label is None:
            label = self._label_among(table, [j for j in others if j != identity])
        return Roles(table.width, found.features, label, identity)

    def _has_the_same_header(self, table: Table) -> bool:
        if not (table.names and self.places and self.places.width == table.width):
            return False
        return [table.names[j] for j in self.places.features] == self.names

    def _by_name(self, table: Table) -> list[int]:
        assert table.names and self.names
        if self.places and self._has_the_same_header(table):
            return self.places.features
        spelling = str if set(self.names) <= set(table.names) else key
        places = defaultdict(list)
        for j, name in enumerate(table.names):
            places[spelling(name)].append(j)
        wanted = Counter(map(spelling, self.names))
        missing = [n for n in self.names if len(places[spelling(n)]) < wanted[spelling(n)]]
        if missing:
            pixels = [j for j, name in enumerate(table.names) if names.PIXEL.fullmatch(name)]
            if len(pixels) == self.count >= 64 and all(map(names.PIXEL.fullmatch, self.names)):
                return pixels  # under another naming scheme, in the same order
            raise InputError(
                f"{table.source}: has no column {missing[0]!r}, which the training data had"
            )
        for name in self.names:
            if len(places[spelling(name)]) > wanted[spelling(name)]:
                raise InputError(f"{table.source}: two columns are named {name!r}")
        return [places[spelling(name)].pop(0) for name in self.names]

    def _by_place(self, table: Table, label: int | None, needs_label: bool) -> Roles | None:
        """The training table's layout, with or without its label column."""
        places = self.places
        if places is None:
            return None
        if table.width == places.width and label in (None, places.label):
            return places
        lacks_label = table.width == places.width - 1 and label is None and not needs_label
        if not lacks_label or places.label is None:
            return None
        remaining = [j for j in range(places.width) if j != places.label]
        moved = {before: now for now, before in enumerate(remaining)}
        identity = None if places.id is None else moved[places.id]
        return Roles(table.width, [moved[j] for j in places.features], None, identity)

    def _by_count(
        self, table: Table, label: int | None, needs_label: bool, classes: Sequence[str]
    ) -> Roles:
        """A table in a new layout. Its spare columns are the label, and then ids."""
        features = [j for j in range(table.width) if j != label]
        if len(features) > self.count:
            spare = identifiers.find(table)
            usable = [j for j in features if j not in spare]
            classes_at_an_end = any(
                -1 not in spellings.find(table.column(j).words, classes)
                for j in usable[:1] + usable[-1:]
            )
            has_label = needs_label or len(usable) != self.count or classes_at_an_end
            if has_label and label is None and table.labels is None:
                label = label_column.choose(table, usable)
                features.remove(label)
            empty_first = sorted(spare.keys() - {label}, key=lambda j: spare[j] != "empty")
            features = sorted(set(features) - set(empty_first[: len(features) - self.count]))
        if len(features) != self.count:
            raise InputError(
                f"{table.source}: a row has {len(features)} values, but training had {self.count}"
            )
        return Roles(table.width, features, label, None)

    def _id_among(self, table: Table, others: list[int]) -> int | None:
        as_trained = [j for j in others if key(table.name(j)) == key(self.id_name or "")]
        named_so = [j for j in others if names.ID.fullmatch(table.name(j))]
        return next(iter(as_trained + named_so), None)

    def _label_among(self, table: Table, others: list[int]) -> int | None:
        assert table.names
        if self.places and self.places.label in others and self._has_the_same_header(table):
            if table.names[self.places.label] == self.label_name:
                return self.places.label
        found = [j for j in others if key(table.name(j)) == key(self.label_name or "")]
        if not found:
            found = [j for j in others if key(table.name(j)) in names.LABELS]
        if not found and len(others) == 1:
            found = list(filter(table.holds_text, others))
        return found[0] if len(found) == 1 else None
