"""Let a request to end the process unwind it, so that work is saved and nothing is left behind."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def signals_raise() -> Iterator[None]:
    """SIGTERM and SIGHUP unwind as Ctrl-C does, unless the caller handles or ignores them."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in numbers if main and signal.getsignal(n) == signal.SIG_DFL]

    def stop(received: int, _: object) -> None:
        for number in numbers:  # a closing terminal signals twice, and saving must not be cut short
            signal.signal(number, signal.SIG_IGN)
        sys.exit(128 + received)

    for number in numbers:
        signal.signal(number, stop)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
