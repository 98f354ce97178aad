"""Read a source, split it, fit an encoder and transform it; and find a saved run's rows again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..base.errors import InputError, notify
from ..base.report import Json
from . import labels, photos, pixels, readers, sources
from .encoder import Encoder, Raw
from .images import Pictures
from .options import Options
from .pixels import ImageEncoder
from .rows import Rows, spread
from .splits import Split, held_out
from .tables import giveaways, label_column, names, roles
from .tables.encoder import TableEncoder
from .tables.table import Table

TEST_SHARE = 0.2
BLANK_CONTRAST = 8.0  # no picture with more than this is taken for blank


@dataclass
class Dataset:
    name: str
    encoder: Encoder
    train: Split
    test: Split
    origin: Json  # how to read the rows again, with "arrays" for what was in memory
    notes: Json  # what was done to the training source, and under "test" to a separate test source


@dataclass(frozen=True)
class Plan:
    """How the training source is to be divided."""

    has_test_set: bool
    validation: float
    seed: int

    def test_rows(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), bool) if self.has_test_set else held_out(y, TEST_SHARE, self.seed)

    def training_rows(self, y: np.ndarray) -> np.ndarray:
        training = ~self.test_rows(y)
        if self.validation:
            training[training] = ~held_out(y[training], self.validation, self.seed)
        return training


def load(
    data: object = None,
    test_data: object = None,
    label: str | int | None = None,
    seed: int = 0,
    *,
    validation: float = 0,
    **reading: object,
) -> Dataset:
    """Read any source. With no `data`: Fashion-MNIST, or else its sample."""
    options = Options.given(label, **reading)
    data, parts = _read_default() if data is None else (data, readers.read(data, options))
    first, *others = _labelled(parts)
    del parts
    name, plan = readers.title(data), Plan(bool(others) or test_data is not None, validation, seed)
    if isinstance(first, Table):
        encoder, rows, notes = _fit_table(first, plan, options)
    else:
        encoder, rows, notes = _fit_arrays(first, plan, options)
    del first  # the source's copy may be the larger one

    test_rows = None
    if test_data is not None:
        test_rows = read_for(encoder, test_data, _for_another_table(options, encoder))
    elif others:
        test_rows = _unframed(encoder).transform(others[0], options)
    if test_rows:
        notes["test"] = test_rows.notes
        if not encoder.numbered and (extra := labels.only_in(test_rows, encoder.classes)):
            notify(f"{name}: {', '.join(map(repr, extra[:3]))}: test rows but no training rows")
            encoder = replace(encoder, classes=labels.ordered(encoder.classes + extra))

    train = encoder.split(rows)
    origin: Json = {"data": readers.describe(data), "label": label, "seed": seed}
    origin["test_data"] = None if test_data is None else readers.describe(test_data)
    origin |= {"encoding": options.encoding, "decimal": options.decimal}
    if origin["data"] == "arrays":  # which have no path to be told apart by
        origin["rows_fingerprint"] = train.fingerprint()
    if test_rows:
        test = encoder.split(test_rows)
    else:
        train, test = train.hold_out(TEST_SHARE, seed)
        notify(f"{name} has no test set, so {len(test):,} rows are held out (seed {seed})")
    origin["test_fingerprint"] = test.fingerprint()
    return Dataset(name, encoder, train, test, origin, notes)


def read_for(encoder: Encoder, data: object, options: Options) -> Rows:
    """A source's test split, or all its rows if it has no splits, in the encoder's form."""
    return encoder.transform(readers.read(data, encoder.reading(options))[-1], options)


def reread(origin: Json, encoder: Encoder, training: bool = False, **reading: object) -> Split:
    """A run's test rows or training rows, unless its source has changed."""
    is_apart = bool(origin["test_data"]) and not training
    source = origin["test_data"] if is_apart else origin["data"]
    if source == "arrays":
        raise InputError("this run was given arrays, which it did not save")
    saved = {name: reading.get(name) or origin.get(name) for name in ("encoding", "decimal")}
    options = Options.given(origin["label"], **saved)
    if is_apart:
        split = encoder.split(read_for(encoder, source, _for_another_table(options, encoder)))
    else:
        parts = _labelled(readers.read(source, encoder.reading(options)))
        split = encoder.split(_unframed(encoder).transform(parts[0 if training else -1], options))
        if len(parts) == 1 and not origin["test_data"]:
            rest, held = split.hold_out(TEST_SHARE, origin["seed"])
            split = rest if training else held
    if training or origin["test_fingerprint"] == split.fingerprint():
        return split
    # Version 1 kept a table as floats if its label column did not fit a byte.
    if origin["test_fingerprint"] == replace(split, X=split.X.astype(float)).fingerprint():
        return split
    if encoder.table and encoder.table.read_by_older_rules:
        raise InputError(
            f"{source} has changed since training, or the release that saved the run misread it "
            "(50,000 as 50, say); in that case train it again"
        )
    raise InputError(f"{source} has changed since training")  # a new split could leak rows


def _read_default() -> tuple[str, Sequence[Raw]]:
    try:
        return "fashion-mnist", sources.read("fashion-mnist")
    except InputError as error:
        notify(f"Using the bundled sample: {error}")
        return "sample", sources.read("sample")


def _labelled(parts: Sequence[Raw]) -> list[Raw]:
    """A test split with no labels is of no use in training."""
    return [parts[0], *(part for part in parts[1:] if part.labels is not None)]


def _fit_table(table: Table, plan: Plan, options: Options) -> tuple[Encoder, Rows, Json]:
    label, left_out = roles.for_training(table, options)
    if label is not None:
        also_a_class = ["NA"] if table.column(label).na_is_a_code() else []
        table = label_column.labelled(table, label, also_a_class)
        label_column.check(table)
    labelled = Rows(table.source, table.numbers, table.labels, numbers=table.row_numbers)
    classes, merged = labels.class_names(labelled, plan.has_test_set)
    y = labels.encode(labelled, classes, numbered=False)
    training = plan.training_rows(y)

    fitted, notes = TableEncoder.fit(table, training, label, left_out, options)
    one_hot = fitted.one_hot()
    encoder = Encoder((one_hot.width if one_hot else len(fitted.kinds),), classes, table=fitted)
    rows = encoder.transform(table, options)
    notes |= rows.notes | {"merged": merged}
    # Named measurements are never pixels, however many they are.
    may_be_pixels = not one_hot and all(map(names.PIXEL.fullmatch, encoder.columns or []))
    if may_be_pixels and (images := ImageEncoder.recognise(rows)):
        return *_with_images(encoder, images, rows, training, options), notes
    notes["giveaways"] = giveaways.find(rows.X, y, encoder.inputs())
    return encoder, rows, notes


def _fit_arrays(raw: Pictures | Rows, plan: Plan, options: Options) -> tuple[Encoder, Rows, Json]:
    for option in "drop", "keep", "categorical":
        if getattr(options, option):
            raise InputError(f"--{option} is for tables, and {raw.source} is not one")
    images: ImageEncoder | None
    if isinstance(raw, Pictures):
        rows, images = raw.decode_for_training()
    else:
        raw.check_values()
        rows, images = raw, ImageEncoder.recognise(raw)
    classes, merged = labels.class_names(rows, plan.has_test_set)
    encoder = Encoder(rows.X.shape[1:], classes, numbered=bool(rows.classes))
    notes = rows.notes | {"merged": merged}
    if not images:
        return encoder, encoder.transform(rows, options), notes
    training = plan.training_rows(labels.encode(rows, classes, encoder.numbered))
    return *_with_images(encoder, images, rows, training, options), notes


def _with_images(
    encoder: Encoder, images: ImageEncoder, rows: Rows, training: np.ndarray, options: Options
) -> tuple[Encoder, Rows]:
    """Bring the rows to pixels, and learn from them how a photo is to be framed."""
    encoder = replace(encoder, shape=images.shape, images=images)
    rows = encoder.transform(rows, options)
    some = rows.X[spread(np.flatnonzero(training), 1000)]
    framing = photos.learn_framing(some, rows.resized)
    contrast = min(BLANK_CONTRAST, float(pixels.contrast(some).min()) / 2)
    return replace(encoder, images=replace(images, framing=framing, contrast=contrast)), rows


def _unframed(encoder: Encoder) -> Encoder:
    """The training source's own pictures define the framing, and are taken as they are."""
    if not encoder.images:
        return encoder
    return replace(encoder, images=replace(encoder.images, framing=None))


def _for_another_table(options: Options, encoder: Encoder) -> Options:
    """Column numbers hold for the training table. Another may have its columns elsewhere."""
    is_number = str(options.label).lstrip("-").isdigit()
    label = None if is_number and encoder.table and encoder.table.columns.places else options.label
    return Options(label, encoding=options.encoding, decimal=options.decimal)
