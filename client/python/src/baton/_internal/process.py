"""Whether gRPC can work in this process. Where it cannot, a call would hang, so it is refused.

gRPC's threads do not survive a fork, and Python's stop once the interpreter is exiting.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from ..errors import Error, InvalidArgument, Unavailable

_GRPC_THREADS = (b"grpc_", b"event_engine", b"default-executo", b"timer_manager", b"lifeguard")
_WIND_DOWN_SECONDS = 2.0

_users: set[int] = set()  # The ids of the open endpoints that have made a call.
_wound_down_by = 0.0
_busy_at_fork = False
_forked = False  # From a process in which gRPC was running.


def note_use(user: object) -> None:
    _users.add(id(user))


def note_end_of_use(user: object) -> None:
    global _wound_down_by
    if id(user) in _users:
        _wound_down_by = time.monotonic() + _WIND_DOWN_SECONDS
        _users.discard(id(user))


def obstacle() -> Error | None:
    """Why no request would ever be sent and no answer come, if so."""
    if _forked:
        return InvalidArgument(
            "this process was forked while gRPC was in use, and gRPC's threads do not survive "
            "that; close every client before the fork, or use the `spawn` start method")
    if sys.is_finalizing():
        return Unavailable("the interpreter is exiting, and has stopped the client's threads; make "
                           "the call from an `atexit` function")
    return None


def _grpc_is_running() -> bool:
    """It may be for another library, and only the names of its threads tell."""
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # The thread has ended.
            if name.read_bytes().startswith(_GRPC_THREADS):
                return True
    return False


def _before_fork() -> None:
    """gRPC stops shortly after its last channel has closed, and a child can then start it anew."""
    global _busy_at_fork
    while not _users and time.monotonic() < _wound_down_by and _grpc_is_running():
        time.sleep(0.001)
    _busy_at_fork = bool(_users) or _grpc_is_running()


def _after_fork_in_child() -> None:
    global _forked
    _forked |= _busy_at_fork


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork_in_child)
