"""Past changes as an iterator."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Self

from .._internal import responses
from .._internal.session import Session
from .._internal.stream import open_stream
from ..types import Duration, Event
from ..v1 import baton_pb2 as pb


class History:
    """Past changes, fetched in pages. It is for one thread or task.

    A failure never passes for the end: it raises HistoryGone rather than leave a change out.
    Reaching the end, closing it or dropping it ends the call.
    """

    def __init__(
        self, first: pb.HistoryResponse, fetch: Callable[[], Awaitable[pb.HistoryResponse | None]]
    ) -> None:
        self._events: Iterator[Event] = map(responses.event, first.events)  # The rest of the page.
        # It alone holds the stream.
        self._fetch: Callable[[], Awaitable[pb.HistoryResponse | None]] | None = fetch

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        while (event := next(self._events, None)) is None:
            page = await self._fetch() if self._fetch else None
            if page is None:
                await self.close()
                raise StopAsyncIteration
            self._events = map(responses.event, page.events)
        return event

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends the iteration."""
        self._events = iter(())
        self._fetch = None


async def open_history(
    session: Session, request: pb.HistoryRequest, timeout: Duration | None
) -> History:
    deadline = session.deadline(timeout)
    stream = await open_stream(session, "Baton/History", request, pb.HistoryResponse, deadline)
    first = await stream.read(deadline)
    return History(first or pb.HistoryResponse(), lambda: stream.read(session.deadline(timeout)))
