"""Read a pandas DataFrame."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..rows import Rows, narrowed
from .column import Column, written
from .table import Table

if TYPE_CHECKING:
    from pandas import DataFrame

EXACT_INTEGERS = 2**53  # a float loses the last digits of a longer id
WIDE = 1000  # columns; pandas takes too long to look at each of more


def read(frame: "DataFrame", source: str, names: list[str] | None) -> Table:
    import pandas

    dtypes, texts, plain = frame.dtypes.tolist(), {}, []
    for j, dtype in enumerate(dtypes):
        is_plain = dtype.kind in "uif"
        if dtype.kind in "ui" and len(dtypes) < WIDE:
            is_plain = not (frame.iloc[:, j] > EXACT_INTEGERS).any()
        if is_plain:
            plain.append(j)
        else:
            codes, values = pandas.factorize(frame.iloc[:, j])  # a gap gets -1, the last value
            texts[j] = Column.of([*values, None] if (codes < 0).any() else list(values), codes)

    block = frame.iloc[:, plain]
    if all(isinstance(dtypes[j], np.dtype) for j in plain):
        numbers = with_blank_columns(block.to_numpy(), plain, len(dtypes))
    else:
        numbers = with_blank_columns(block.to_numpy(float, na_value=np.nan), plain, len(dtypes))
    names = names and [written(name) for name in names]
    table = Table(source, names, numbers, texts, np.arange(1, len(frame) + 1))
    return replace(table, categorical=frozenset(j for j in texts if dtypes[j].name == "category"))


def of_rows(rows: Rows) -> Table:
    """An array as a table with no header."""
    import pandas

    return replace(read(pandas.DataFrame(rows.X), rows.source, None), labels=rows.labels)


def with_blank_columns(block: np.ndarray, places: list[int], width: int) -> np.ndarray:
    """A table's matrix, with the block's columns at these places and zeros elsewhere."""
    block = narrowed(block) if places else block.astype(np.uint8)
    if len(places) == width:
        return np.ascontiguousarray(block)
    numbers = np.zeros((len(block), width), block.dtype)
    numbers[:, places] = block
    return numbers
