"""Starting threads from a finalizer, or where a KeyboardInterrupt may arrive.

`threading.Thread.start` suits neither: it takes locks and waits, and interrupting that can turn the
KeyboardInterrupt into a RuntimeError.
"""

import _thread
import threading
from collections.abc import Callable


def aside(work: Callable[[], object]) -> None:
    """For a brief piece of work."""
    _thread.start_new_thread(work, ())


def start_daemon(name: str, work: Callable[[], object]) -> None:
    aside(threading.Thread(target=work, name=name, daemon=True).start)
