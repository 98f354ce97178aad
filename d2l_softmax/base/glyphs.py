"""One notice for characters that no font has, where matplotlib warns of each at every drawing."""

import contextlib
import functools
import warnings
from collections.abc import Iterator

from .errors import notify


@contextlib.contextmanager
def one_notice() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", "Glyph")
        yield
    for warning in caught:
        if str(warning.message).startswith("Glyph"):
            notify_once(
                "Some text shows as boxes in the figure: install a font such as Noto Sans CJK"
            )
        else:
            warnings.warn(warning.message, stacklevel=3)


@functools.cache
def notify_once(message: str) -> None:
    notify(message)
