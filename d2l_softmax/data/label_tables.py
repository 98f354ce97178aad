"""Read the CSV file that gives the labels of a folder's images."""

from pathlib import Path

import numpy as np

from ..base.errors import notify
from .options import Options
from .tables import label_column
from .tables.table import Table

Labelled = dict[str, str]  # an image's file -> its class
SEARCHED_COLUMNS = 9  # for the files' names


def read(path: Path, files: list[str], by_name: bool, options: Options) -> Labelled:
    """Nothing unless it lists at least half of the files: by path, or if allowed, `by_name`."""
    from .tables import files as table_files  # which imports pandas

    table = table_files.read(path, options)
    known = {Path(file).relative_to(path.parent).as_posix(): file for file in files}
    if by_name:
        known |= {name: file for file in files for name in (Path(file).stem, Path(file).name)}
    entries = [
        [name.replace("\\", "/").removeprefix("./") for name in table.column(j).cells()]
        for j in range(min(table.width, SEARCHED_COLUMNS))
    ]
    at = max(range(len(entries)), key=lambda j: len(known.keys() & entries[j]))
    if table.width < 2 or 2 * len(known.keys() & entries[at]) < len(files):
        return {}
    labels, where = _labels(table, [j for j in range(table.width) if j != at], options)
    found = {known[name]: y for name, y in zip(entries[at], labels) if name in known and y}
    notify(f"{path}: {where} gives the labels of {len(found):,} of {len(files):,} images")
    return {file: found[file] for file in files if file in found}


def _labels(table: Table, others: list[int], options: Options) -> tuple[list[str], str]:
    """Each row's label, or "" if it has none, and where they stand."""
    if options.label is not None:
        j = table.find(options.label, "--label")
    elif len(others) == 1:
        j = others[0]
    elif marked := _one_hot_labels(table, others):
        return marked, "a column for each class"
    else:
        j = label_column.choose(table, others)
    column = table.column(j)
    classes = ["NA"] if column.na_is_a_code() else []
    missing = label_column.missing(column, classes)
    return np.where(missing, "", column.cells()).tolist(), table.describe(j)


def _one_hot_labels(table: Table, others: list[int]) -> list[str] | None:
    """From columns of 0 and 1 that are named for the classes."""
    values = {j: table.rough_values(j) for j in others if not table.holds_text(j)}
    flags = [j for j in values if np.isin(values[j], (0, 1)).all()]
    if len(flags) < 2 or not table.names:
        return None
    Y = np.stack([values[j] for j in flags], 1)
    if Y.sum(1).max() != 1 or Y.sum(1).mean() < 0.9:  # a few images may have no label
        return None
    return np.where(Y.any(1), np.array(table.names)[flags][Y.argmax(1)], "").tolist()
