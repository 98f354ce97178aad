"""What a user can say about a source that cannot be told from the source itself."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..base.errors import InputError

NAMES = "label", "drop", "keep", "categorical", "encoding", "decimal"


@dataclass(frozen=True)
class Expected:
    """What a model's training table held, which helps to read a short file."""

    is_table: bool = False
    names: Sequence[str] = ()  # of the feature columns
    verbatim: Sequence[str] = ()  # the columns whose spelling matters: label, id and categories
    categories: frozenset[str] = frozenset()
    encoding: str | None = None


@dataclass(frozen=True)
class Options:
    label: str | None = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    encoding: str | None = None
    decimal: str | None = None
    labelled: bool = True  # False for rows that are to be predicted
    expected: Expected = field(default_factory=Expected)

    @classmethod
    def given(
        cls,
        label: object = None,
        drop: object = None,
        keep: object = None,
        categorical: object = None,
        encoding: Any = None,
        decimal: Any = None,
    ) -> "Options":
        """From a command's options or a Python call's keywords."""
        if decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and not {decimal!r}")
        if encoding is not None:
            try:
                "".encode(encoding)  # refuses codecs that are not for text, such as base64
                encoding = codecs.lookup(encoding).name
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"--encoding must be a name such as utf-8, cp1252 or gbk, not {encoding!r}"
                ) from error
        column = None if label is None else str(label)
        return cls(column, _names(drop), _names(keep), _names(categorical), encoding, decimal)


def _names(columns: object) -> list[str]:
    if columns is None:
        return []
    if isinstance(columns, str):
        return [name.strip() for name in columns.split(",") if name.strip()]
    if isinstance(columns, Iterable):
        return [str(name) for name in columns]
    return [str(columns)]
