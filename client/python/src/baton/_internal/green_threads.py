"""Living with gevent and eventlet, which may have replaced the threads of the standard library.

Either may patch it after this package was imported, so nothing is decided at import.
"""

import functools
import importlib
import queue
import sys
from typing import Any, cast

from ..errors import InvalidArgument


def prepare_grpc() -> None:
    """Left to itself, gRPC would block the one real thread that all the green ones share."""
    eventlet = sys.modules.get("eventlet.patcher")
    if eventlet and eventlet.is_monkey_patched("thread"):
        raise InvalidArgument("gRPC cannot run on eventlet's threads; use gevent, or "
                              "eventlet.monkey_patch(thread=False)")
    gevent = sys.modules.get("gevent.monkey")
    if gevent and gevent.is_module_patched("threading"):
        _let_grpc_yield_to_gevent()


def new_queue() -> "queue.SimpleQueue[Any]":
    """One that suits the threads in use. A finalizer may put to it."""
    gevent = sys.modules.get("gevent.monkey")
    if gevent is None:
        return queue.SimpleQueue()
    if gevent.is_module_patched("threading"):
        kind = importlib.import_module("gevent.queue").Queue
    else:
        kind = gevent.get_original("queue", "SimpleQueue")
    return cast("queue.SimpleQueue[Any]", kind())


@functools.cache
def _let_grpc_yield_to_gevent() -> None:
    importlib.import_module("grpc.experimental.gevent").init_gevent()
