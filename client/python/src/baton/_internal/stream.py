"""A call other than Exchange: one request, and any number of responses."""

from contextlib import closing
from functools import partial
from queue import SimpleQueue
from typing import Generic, TypeAlias, TypeVar

from google.protobuf.message import Message

from ..errors import Error, Unavailable
from . import green_threads, process, threads
from .endpoint import Rpc
from .nodes import Route, Target
from .patience import Patience
from .session import Session
from .waiting import Future

M = TypeVar("M", bound=Message)

# The next message, or None at the end.
_Next: TypeAlias = Future[bytes | Error | None]


class Stream(Generic[M]):
    """Reads one message ahead of its caller. Beyond that, flow control holds the server back.

    gRPC's reads block, so each stream has a thread. That has no reference to the stream, and
    dropping the stream cancels the call.
    """

    _closed = True  # Until there is a call.

    def __init__(
        self,
        session: Session,
        method: str,
        request: Message,
        kind: type[M],
        route: Route | Target = Route.ANY,
        not_before: float = 0,
    ) -> None:
        self._session = session
        self._kind = kind
        self._wanted: SimpleQueue[_Next | None] = green_threads.new_queue()
        self._rpc = Rpc(session.endpoint, route, method, request.SerializeToString(), not_before)
        self._closed = False
        self._ask()
        threads.start_daemon("baton-stream", partial(_pump, self._rpc, self._wanted))

    @property
    def refused(self) -> bool:
        """Whether its failure is the server's answer, and not a lost connection."""
        return self._rpc.refused

    async def wait_ready(self, deadline: float) -> None:
        """Returns once `read` has something to give, and raises what that would raise."""
        if obstacle := process.obstacle():
            raise obstacle
        if not await self._session.waiter.wait(self._next, deadline):
            raise self._session.too_late()
        if isinstance(self._next.value, Error):
            raise self._next.value

    async def read(self, deadline: float) -> M | None:
        """Gives None at the end. A read that times out or is cancelled loses no message."""
        await self.wait_ready(deadline)
        if not isinstance(outcome := self._next.value, bytes):
            return None
        self._ask()
        return self._kind.FromString(outcome)

    async def read_first(self, deadline: float) -> M:
        """For a call that succeeds only with at least one message."""
        if (message := await self.read(deadline)) is None:
            raise Unavailable(f"{self._session.endpoint.address} ended the call without an answer")
        return message

    def close(self) -> None:
        """Any thread may call it. A read in progress fails with Unavailable."""
        if not self._closed:
            self._closed = True
            self._rpc.cancel()
            self._wanted.put(None)

    __del__ = close

    def _ask(self) -> None:
        self._next: _Next = Future()
        self._wanted.put(self._next)
        if self._closed:  # The thread may be gone.
            self._next.set(Unavailable("the call was cancelled"))


async def open_stream(
    session: Session,
    method: str,
    request: Message,
    kind: type[M],
    deadline: float,
    route: Route | Target = Route.ANY,
    patient: bool = True,
) -> Stream[M]:
    """Tries again as `Session.ask` does for a read, so the call must be safe to repeat."""
    patience = Patience(session.endpoint, patient, fails_over=isinstance(route, Route))
    while True:
        stream = Stream(session, method, request, kind, route, patience.next_try)
        try:
            await stream.wait_ready(deadline)
            return stream
        except Error as error:
            stream.close()
            if not patience.outlasts(error, timed=session.waits_until(deadline)):
                patience.add_cause(error)
                raise
        except BaseException:
            stream.close()
            raise


def _pump(rpc: Rpc, wanted: SimpleQueue[_Next | None]) -> None:
    with closing(rpc.read()) as messages:
        while (future := wanted.get()) is not None:
            outcome: bytes | Error | None
            try:
                outcome = next(messages, None)
            except Error as error:
                outcome = error
            future.set(outcome)
            if not isinstance(outcome, bytes):
                return
