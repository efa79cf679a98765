"""What a client shares with its transactions and iterators, and the standalone call."""

import threading
import time

from ..errors import (
    ConditionFailed, DeadlineExceeded, Error, NotANumber, OutcomeUnknown, OutOfRange,
)
from ..types import Duration
from ..v1 import baton_pb2 as pb
from . import arguments
from .endpoint import Endpoint
from .exchange import Exchange, in_doubt
from .nodes import Route
from .patience import Patience, repeat_by
from .waiting import NEVER, Future, Waiter, deadline_after

# The server ends a lock wait after this share of a call's time, so that its answer, which tells for
# certain what happened, can arrive before the client gives up.
_SERVER_SHARE = 0.9

# A repeat under an idempotency id gets these only if no earlier try has committed. InvalidArgument
# is not among them, since the client raises that too, as when its token file is being replaced.
_VERDICTS = (ConditionFailed, NotANumber, OutOfRange)
_SAME_STREAM_PAUSE = 0.01


class Session:
    """Any thread may use it. It hangs up when the last of its users is dropped."""

    def __init__(
        self, endpoint: Endpoint, waiter: Waiter, timeout: Duration | None, fail_fast: bool
    ) -> None:
        self._exchanges: dict[Route, Exchange] = {}
        self.endpoint = endpoint
        self.waiter = waiter
        self._timeout = arguments.time_limit("timeout", timeout)
        self._fail_fast = fail_fast
        self._connecting = threading.Lock()

    def __del__(self) -> None:
        for exchange in self._exchanges.values():
            exchange.hang_up()

    def exchange(self, route: Route, not_before: float = 0) -> Exchange:
        """The route's present stream, or a new one if that has ended.

        The pause before a new one is the stream's own, so all the calls that wait share one try.
        """
        self.endpoint.check_usable()
        known = self._exchanges.get(route)
        if known is not None and known.failure is None:
            return known
        with self._connecting:
            if self._exchanges.get(route) is known:
                self._exchanges[route] = Exchange(self.endpoint, route, not_before)
            return self._exchanges[route]

    def route_for(self, stale: bool, past: bool) -> Route:
        """Where a read goes first."""
        return Route.HERE if stale or (past and self.endpoint.nodes.is_cluster) else Route.LEADER

    def deadline(self, timeout: Duration | None, idling: float = 0) -> float:
        """A call's deadline. The client's default leaves out the time that it asks to idle."""
        if timeout is None:
            timeout = self._timeout + idling / _SERVER_SHARE
        return deadline_after(timeout)

    def waits_until(self, deadline: float) -> bool:
        """Whether a call with this deadline spends its time on a server that is away."""
        return deadline != NEVER and not self._fail_fast

    def too_late(self) -> DeadlineExceeded:
        return DeadlineExceeded(f"no answer from {self.endpoint.address} within the timeout")

    async def ask(
        self,
        request: pb.Request,
        deadline: float,
        commits: bool = False,
        waiter: Waiter | None = None,
        route: Route = Route.LEADER,
        patient: bool = True,
    ) -> pb.Response:
        """Runs a request as a transaction of its own. A thread of ours brings its own `waiter`.

        It is sent again if it has not run, or if running twice does no harm. A caller that has a
        loop of its own for a server that is away is not `patient`, and hears of that at once.
        """
        waiter = waiter or self.waiter
        patience = Patience(self.endpoint, patient)
        timed = self.waits_until(deadline)
        in_doubt_before = False
        while True:
            exchange = None
            sent_at = time.monotonic()
            try:
                set_timeout(request, deadline)
                exchange = self.exchange(route, patience.next_try)
                return await self._ask_once(exchange, request, deadline, commits, waiter)
            except Error as error:
                if isinstance(error, OutcomeUnknown):
                    in_doubt_before = True
                    write = getattr(request, str(request.WhichOneof("operation")))
                    if not getattr(write, "idempotency_id", b""):
                        raise
                    deadline = min(deadline, repeat_by(write, sent_at))
                    if time.monotonic() >= deadline or not patience.outlasts(error, timed):
                        raise
                elif not patience.outlasts(error, timed):
                    patience.add_cause(error)
                    if in_doubt_before and not isinstance(error, _VERDICTS):
                        raise in_doubt(error) from None
                    raise
            # A new stream pauses by itself. One that lives on has turned down just this request.
            if exchange is not None and exchange.failure is None:
                if route is Route.LEADER:
                    await waiter.wait(Future(), time.monotonic() + _SAME_STREAM_PAUSE)
                route = Route.LEADER

    async def _ask_once(
        self,
        exchange: Exchange,
        request: pb.Request,
        deadline: float,
        commits: bool,
        waiter: Waiter,
    ) -> pb.Response:
        answered = False
        try:
            call = exchange.send(request, commits)
            answered = await waiter.wait(call, deadline)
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
