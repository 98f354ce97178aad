"""A figure that is redrawn in place in Jupyter."""

import sys
import time
from collections.abc import Callable

from . import glyphs


def cell() -> str | None:
    """What identifies this run of a notebook cell. None outside a notebook."""
    if "ipykernel" not in sys.modules:
        return None
    from IPython import get_ipython

    shell = get_ipython()
    return shell.get_parent()["header"].get("msg_id", "") if hasattr(shell, "kernel") else None


class Live:
    """One output of a cell. Outside a notebook it does nothing."""

    def __init__(self) -> None:
        self.cell: str | None = None
        self.due = 0.0
        self.waiting: Callable[[], object] | None = None

    def show(self, draw: Callable[[], object]) -> None:
        """Drawing gets a fifth of the time at most. What has to wait is drawn as the cell ends."""
        if (now := cell()) is None:
            return
        if now != self.cell:
            from IPython import display, get_ipython

            self.cell, self.handle, self.due = now, display.DisplayHandle(), 0.0
            self.events = get_ipython().events
            self.events.register("post_execute", self.finish)
        self.waiting = draw
        if (start := time.monotonic()) >= self.due:
            send = self.handle.update if self.due else self.handle.display
            with glyphs.one_notice():
                send(draw())
            self.waiting, self.due = None, start + 5 * (time.monotonic() - start)

    def finish(self) -> None:
        self.events.unregister("post_execute", self.finish)
        if self.waiting:
            with glyphs.one_notice():
                self.handle.update(self.waiting())
        self.cell = self.waiting = None
