"""Scans as iterators."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Self

from .._internal import requests
from .._internal.nodes import Route
from .._internal.patience import can_fail_over
from .._internal.scanned_entries import entries
from .._internal.session import Session
from .._internal.stream import Stream, open_stream
from .._internal.transaction_state import Build, TransactionState
from ..errors import HistoryGone, Unavailable
from ..types import Duration, Entry
from ..v1 import baton_pb2 as pb


class Scan:
    """The entries of a range, fetched in pages of about 1 MiB. It is for one thread or task.

    A failure never passes for the end of the range. Reaching the end, closing it or dropping it
    frees its snapshot.
    """

    def __init__(
        self, first: pb.ScanResponse, fetch: Callable[[], Awaitable[pb.ScanResponse | None]] | None
    ) -> None:
        self._version = first.version
        self._entries: Iterator[Entry] = entries(first)  # What is left of the page.
        self._fetch = fetch  # It alone holds the stream or the transaction.

    @property
    def version(self) -> int:
        """A watch `after` this misses no change and repeats none. 0 for a locking scan."""
        return self._version

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Entry:
        while (entry := next(self._entries, None)) is None:
            page = await self._fetch() if self._fetch else None
            if page is None:
                await self.close()
                raise StopAsyncIteration
            self._entries = entries(page)
        return entry

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends the iteration."""
        self._entries = iter(())
        self._fetch = None


async def scan_alone(
    session: Session, request: pb.Request, timeout: Duration | None, patient: bool = True
) -> Scan:
    # Most scans fit one page, and for those the Exchange is much cheaper than a call of their own.
    deadline = session.deadline(timeout)
    route = session.route_for(request.scan.stale, past=request.scan.HasField("at"))
    page = (await session.ask(request, deadline, route=route, patient=patient)).scan
    if not page.more:
        return Scan(page, None)
    if request.scan.HasField("at"):
        return _paged(request, page,
                      lambda rest: session.ask(rest, session.deadline(timeout), route=route))

    # That page's snapshot is gone, so start over.
    route = Route.HERE if request.scan.stale else Route.ANY
    stream = await open_stream(session, "Baton/Scan", request.scan, pb.ScanResponse, deadline,
                               route, patient)
    return _streamed(session, request, stream, await stream.read_first(deadline), timeout)


async def scan_within(state: TransactionState, build: Build, timeout: Duration | None) -> Scan:
    first = (await state.ask(build, timeout)).scan
    if not first.more:
        return Scan(first, None)
    return _paged(build(), first, lambda rest: state.ask(lambda: rest, timeout))


def _streamed(
    session: Session,
    request: pb.Request,
    stream: Stream[pb.ScanResponse],
    first: pb.ScanResponse,
    timeout: Duration | None,
) -> Scan:
    """If it loses its node of a cluster, it reads the rest of its snapshot as the past."""
    as_past = pb.Request(scan=request.scan)
    as_past.scan.stale = False
    as_past.scan.at.version = first.version
    following = requests.next_page(as_past, first)
    loss: Unavailable | None = None

    async def fetch() -> pb.ScanResponse | None:
        nonlocal following, loss
        deadline = session.deadline(timeout)
        page = None
        if loss is None:
            try:
                page = await stream.read(deadline)
            except Unavailable as error:
                if not can_fail_over(session.endpoint, error):
                    raise
                loss = error
        if loss is not None and following is not None:
            try:
                page = (await session.ask(following, deadline, route=Route.HERE)).scan
            except HistoryGone:
                raise loss from None
        if page is not None and following is not None:
            following = requests.next_page(following, page)
        return page

    return Scan(first, fetch)


def _paged(
    request: pb.Request, first: pb.ScanResponse, ask: Callable[[pb.Request], Awaitable[pb.Response]]
) -> Scan:
    following = requests.next_page(request, first)

    async def fetch() -> pb.ScanResponse | None:
        nonlocal following
        if following is None:
            return None
        page = (await ask(following)).scan
        following = requests.next_page(following, page)
        return page

    return Scan(first, fetch)
