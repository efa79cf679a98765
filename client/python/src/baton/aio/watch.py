"""Watches as iterators that outlast their connections."""

import itertools
import time
from collections import deque
from typing import Self

from .._internal import process, responses
from .._internal.session import Session
from .._internal.stream import Stream, open_stream
from .._internal.waiting import NEVER, Future, deadline_after
from ..errors import DeadlineExceeded, OutOfMemory, Overloaded, Unavailable
from ..types import Change, Duration, Event
from ..v1 import baton_pb2 as pb

_METHOD = "Baton/Watch"
_PAUSE_MIN = 0.01
_PAUSE_MAX = 1.0


class Watch:
    """Durable changes in commit order, a whole transaction at a time, with no gap and no repeat.

    When the connection is lost it resumes by itself, on any node of a cluster. It raises
    HistoryGone if the server can no longer fill the gap, or has other data. One thread or task
    iterates, and any may close it. A wait that times out or is cancelled loses nothing.
    """

    def __init__(
        self,
        session: Session,
        request: pb.WatchRequest,
        stream: Stream[pb.WatchResponse],
        mark: pb.WatchResponse,
        resume_timeout: float,
    ) -> None:
        self._session = session
        self._request = request
        self._stream: Stream[pb.WatchResponse] | None = stream
        self._closed: Future[None] = Future()
        version = max(request.after, mark.version)
        self._history = mark.history  # Of the latest response. A restart may change it.
        self._returned = version
        self._received = version  # Every change up to here is in `_ready`, or has been returned.
        self._ready: deque[Change] = deque()
        self._partial: list[Event] = []  # Of the transaction after that.
        self._resume_timeout = resume_timeout
        self._resume_at = 0.0
        self._resume_by = NEVER  # While the server is lost.
        self._pause = _PAUSE_MIN

    @property
    def version(self) -> int:
        """Every change up to here has been returned. A later watch can resume `after` it."""
        return self._returned if self._ready else self._received

    @property
    def history(self) -> int:
        """To store with `version`, and give to the watch that resumes after it."""
        return self._history

    @property
    def closed(self) -> bool:
        return self._closed.done

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Change:
        if change := await self.next():
            return change
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def next(self, *, timeout: Duration | None = None) -> Change | None:
        """Returns None if no change comes in time, or the watch is closed."""
        deadline = deadline_after(timeout)
        while not self.closed:
            if self._ready:
                self._returned = self._ready[0].version
                return self._ready.popleft()
            try:
                await self._receive(min(deadline, self._resume_by))
            except DeadlineExceeded:
                if deadline < self._resume_by:
                    break
                address = self._session.endpoint.address
                raise Unavailable(f"the watch lost {address} for over its resume_timeout") from None
        return None

    async def close(self) -> None:
        """Ends the iteration, also one that is waiting."""
        self._closed.set(None)
        if stream := self._stream:
            stream.close()

    async def _receive(self, deadline: float) -> None:
        if obstacle := process.obstacle():
            raise obstacle
        if self._stream is None:
            return await self._resume(deadline)
        try:
            response = await self._stream.read(deadline)
        except DeadlineExceeded:
            raise
        except (Unavailable, Overloaded, OutOfMemory):
            response = None
        if response is not None:
            self._pause, self._resume_by = _PAUSE_MIN, NEVER
            return self._assemble(response)
        self._stream = None
        self._resume_at = time.monotonic() + self._pause
        self._resume_by = min(self._resume_by, time.monotonic() + self._resume_timeout)
        self._pause = min(2 * self._pause, _PAUSE_MAX)

    async def _resume(self, deadline: float) -> None:
        if await self._session.waiter.wait(self._closed, min(self._resume_at, deadline)):
            return
        if deadline < self._resume_at:
            raise self._session.too_late()
        self._partial.clear()  # The server sends that transaction again from its start.
        self._request.after, self._request.history = self._received, self._history
        self._stream = Stream(self._session, _METHOD, self._request, pb.WatchResponse)
        if self.closed:  # By a thread that did not see the new stream.
            self._stream.close()

    def _assemble(self, response: pb.WatchResponse) -> None:
        for version, events in itertools.groupby(response.events, lambda event: event.version):
            self._partial += map(responses.event, events)
            if version <= response.version:
                self._ready.append(Change(version, tuple(self._partial), response.history))
                self._partial.clear()
        self._returned = self._received
        self._received = max(self._received, response.version)
        self._history = response.history
        if self._request.progress_ms and not response.events:
            self._ready.append(Change(self._received, (), response.history))


async def open_watch(
    session: Session,
    request: pb.WatchRequest,
    resume_timeout: float,
    deadline: float,
    patient: bool = True,
) -> Watch:
    stream = await open_stream(session, _METHOD, request, pb.WatchResponse, deadline,
                               patient=patient)
    mark = await stream.read_first(deadline)
    return Watch(session, request, stream, mark, resume_timeout)
