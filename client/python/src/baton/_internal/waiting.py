"""The one difference between the blocking client and the asyncio client: how they wait.

All logic is written once, as coroutines that suspend only through a Waiter. With AsyncioWaiter they
are ordinary coroutines. BlockingWaiter blocks the thread instead, so they never suspend, and
`complete` runs one to its end without an event loop. KeyboardInterrupt then arrives exactly where
CancelledError would.

A deadline is a time on `time.monotonic()`, or NEVER.
"""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, Generic, Protocol, TypeVar, cast

from ..types import Duration
from . import arguments

T = TypeVar("T")

NEVER = math.inf

# Python runs a signal's handler only between two instructions. A signal that comes just before a
# thread sleeps, or goes to another thread, does not wake it, so Ctrl-C would wait for the answer.
_SLEEP_SECONDS_MAX = 0.25


def deadline_after(timeout: Duration | None) -> float:
    return time.monotonic() + arguments.time_limit("timeout", timeout)


class Future(Generic[T]):
    """A value that one thread sets and any others await.

    It has no lock for a KeyboardInterrupt to leave held. Each side writes and then looks at what
    the other wrote, and `list.pop` gives each waker to only one of them.
    """

    __slots__ = ("done", "value", "_wakers")
    value: T

    def __init__(self) -> None:
        self.done = False
        self._wakers: list[Callable[[], None]] = []

    def set(self, value: T) -> None:
        self.value = value
        self.done = True
        self._wake()

    def when_done(self, waker: Callable[[], None]) -> None:
        self._wakers.append(waker)
        if self.done:
            self._wake()

    def forget(self, waker: Callable[[], None]) -> None:
        """For a wait that has given up. Or each poll of a quiet watch would leave one behind."""
        with suppress(ValueError):
            self._wakers.remove(waker)

    def _wake(self) -> None:
        while self._wakers:
            try:
                waker = self._wakers.pop()
            except IndexError:
                return
            waker()


class Waiter(Protocol):
    async def wait(self, future: Future[Any], deadline: float) -> bool:
        """Returns whether the future is done, as soon as it is or the deadline has passed."""

    async def offload(self, work: Callable[[], T]) -> T:
        """Calls a function that may block on a file."""


class BlockingWaiter:
    async def wait(self, future: Future[Any], deadline: float) -> bool:
        if not future.done and (left := deadline - time.monotonic()) > 0:
            gate = threading.Lock()
            gate.acquire()
            future.when_done(gate.release)
            while not gate.acquire(timeout=min(left, _SLEEP_SECONDS_MAX)):
                if (left := deadline - time.monotonic()) <= 0:
                    future.forget(gate.release)
                    break
        return future.done

    async def offload(self, work: Callable[[], T]) -> T:
        return work()


def complete(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that waits through a BlockingWaiter."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("a blocking call suspended")


class AsyncioWaiter:
    def __init__(self) -> None:
        self._doorbell: _Doorbell | None = None

    async def wait(self, future: Future[Any], deadline: float) -> bool:
        if future.done:
            return True
        loop = asyncio.get_running_loop()
        doorbell = self._doorbell
        if doorbell is None or doorbell.loop is not loop:
            doorbell = self._doorbell = _Doorbell(loop)

        sleeper: asyncio.Future[None] = loop.create_future()
        waker = partial(doorbell.ring, sleeper)
        future.when_done(waker)
        timer = None
        if deadline != NEVER:
            timer = loop.call_later(deadline - time.monotonic(), _rouse, sleeper)
        try:
            await sleeper
        finally:
            if timer is not None:
                timer.cancel()
            if not future.done:
                future.forget(waker)
        return future.done

    async def offload(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)


class _Doorbell:
    """Wakes an event loop from other threads, once for a whole batch of responses."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self._sleepers: deque[asyncio.Future[None]] = deque()
        self._rung = False

    def ring(self, sleeper: asyncio.Future[None]) -> None:
        self._sleepers.append(sleeper)
        if not self._rung:
            self._rung = True
            with suppress(RuntimeError):  # The loop has closed, and nobody waits any more.
                self.loop.call_soon_threadsafe(self._answer)

    def _answer(self) -> None:
        self._rung = False  # First, so that a sleeper added after the last look rings again.
        while self._sleepers:
            _rouse(self._sleepers.popleft())


def _rouse(sleeper: asyncio.Future[None]) -> None:
    if not sleeper.done():
        sleeper.set_result(None)
