"""A figure that is redrawn in place in Jupyter."""

import sys
import time
from collections.abc import Callable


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

    def show(self, draw: Callable[[], object], final: bool = False) -> None:
        """Drawing is slower than training, so it gets a fifth of the time at most."""
        start, now = time.monotonic(), cell()
        if now is None or (start < self.due and not final):
            return
        from IPython.display import DisplayHandle

        if now == self.cell:
            self.handle.update(draw())
        else:
            self.handle: DisplayHandle = DisplayHandle()
            self.handle.display(draw())
        self.cell, self.due = now, start + 5 * (time.monotonic() - start)
