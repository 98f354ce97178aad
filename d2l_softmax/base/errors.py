"""How the package speaks up: one exception for bad input, one logger for notices."""

import logging
from collections.abc import Sequence


class InputError(ValueError):
    """An option, a file or a device cannot be used. The message is one line that says why."""


def notify(message: str) -> None:
    logging.getLogger("d2l_softmax").warning(printable(message))


def printable(text: str) -> str:
    """Control characters spelt out, so that a label cannot break a line or steer the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listed(items: Sequence[str], most: int = 8) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more
