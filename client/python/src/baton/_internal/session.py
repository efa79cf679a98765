"""What a client shares with its transactions and iterators, and the standalone call."""

import threading
import time

from ..errors import DeadlineExceeded, Error
from ..types import Duration
from ..v1 import baton_pb2 as pb
from . import arguments
from .endpoint import Endpoint
from .exchange import Exchange, in_doubt
from .waiting import NEVER, Waiter, deadline_after

# The server ends a lock wait after this share of a call's time, so that its answer, which tells for
# certain what happened, can arrive before the client gives up.
_SERVER_SHARE = 0.9


class Session:
    """Any thread may use it. It hangs up when the last of its users is dropped."""

    _exchange: Exchange | None = None

    def __init__(self, endpoint: Endpoint, waiter: Waiter, timeout: Duration | None) -> None:
        self.endpoint = endpoint
        self.waiter = waiter
        self._timeout = arguments.time_limit("timeout", timeout)
        self._connecting = threading.Lock()

    def __del__(self) -> None:
        if self._exchange is not None:
            self._exchange.hang_up()

    def exchange(self) -> Exchange:
        """The present stream, or a new one if that has ended."""
        self.endpoint.check_usable()
        known = self._exchange
        if known is not None and known.failure is None:
            return known
        with self._connecting:
            if self._exchange is None or self._exchange is known:
                self._exchange = Exchange(self.endpoint)
            return self._exchange

    def deadline(self, timeout: Duration | None, idling: float = 0) -> float:
        """A call's deadline. The client's default leaves out the time that it asks to idle."""
        if timeout is None:
            timeout = self._timeout + idling / _SERVER_SHARE
        return deadline_after(timeout)

    def too_late(self) -> DeadlineExceeded:
        return DeadlineExceeded(f"no answer from {self.endpoint.address} within the timeout")

    async def ask(
        self,
        request: pb.Request,
        deadline: float,
        commits: bool = False,
        waiter: Waiter | None = None,
    ) -> pb.Response:
        """Runs a request as a transaction of its own. A thread of ours brings its own `waiter`."""
        set_timeout(request, deadline)
        exchange = self.exchange()
        answered = False
        try:
            call = exchange.send(request, commits)
            answered = await (waiter or self.waiter).wait(call, deadline)
        finally:
            sent = answered or not exchange.withdraw(request.id)
            if sent and not answered:
                exchange.interrupt(request.id)
        if not answered:
            raise in_doubt(self.too_late()) if sent and commits else self.too_late()
        if isinstance(call.value, Error):
            raise call.value
        return call.value


def set_timeout(request: pb.Request, deadline: float) -> None:
    if deadline == NEVER:
        return
    left = deadline - time.monotonic()
    if left <= 0:
        raise DeadlineExceeded("the timeout passed before the request was sent")
    request.timeout_ms = arguments.milliseconds("timeout", left * _SERVER_SHARE)
