"""Renewing leases in the background, and revoking them when their users are done."""

import time
from collections.abc import Callable

from ..errors import ConditionFailed, Error, PermissionDenied, Unauthenticated
from ..types import Duration, Entry, LeaseInfo
from ..v1 import baton_pb2 as pb
from . import process, requests, responses, threads
from .backoff import Backoff
from .patience import Patience
from .session import Session
from .waiting import BlockingWaiter, Future, complete

_ANSWER_SECONDS_MIN = 5.0  # However short the lease, a busy server gets this long to answer.


class LeaseKeeper:
    """Keeps one lease. Any thread or finalizer may stop it.

    The work is done by a thread, also for asyncio: a busy event loop then costs no lease, and a
    cancelled task need not stay for the revocation. The thread has no reference to the user's
    Lease, so dropping that can stop it.
    """

    def __init__(self, session: Session, lease: LeaseInfo, asked_at: float) -> None:
        self.session = session
        self.lease = lease
        self.stopped = False  # By this side, whatever the server thinks.
        self.ended: Future[None] = Future()  # It was stopped, or the server says that it is gone.
        # When the last request that gave it its full time was sent. The server counts from later.
        self._renewed_at = asked_at
        self._settled: Future[None] = Future()  # It is gone, or one try to revoke it has failed.
        self._waiter = BlockingWaiter()
        self._guarded: tuple[bytes, int] | None = None

    @property
    def alive(self) -> bool:
        return not self.ended.done and time.monotonic() < self._renewed_at + self.lease.ttl

    def start(self, when_over: Callable[["LeaseKeeper"], None]) -> None:
        async def keep() -> None:
            try:
                await self._renew_until_ended()
                if self.stopped:
                    await self._revoke()
            finally:
                self.ended.set(None)
                self._settled.set(None)
                when_over(self)

        threads.start_daemon("baton-lease", lambda: complete(keep()))

    def guard(self, key: bytes, created: int) -> None:
        """From now on each renewal reads this key too, and stops the keeper if it has gone."""
        self._guarded = (key, created)

    def is_guarded(self, entry: Entry | None) -> bool:
        """Whether this is still that key, and on this lease."""
        return (entry is not None and entry.metadata.lease == self.lease.id
                and (entry.key, entry.metadata.created) == self._guarded)

    def stop(self) -> None:
        """Has the lease revoked, without waiting."""
        self.stopped = True
        self.ended.set(None)

    async def revoke(self, deadline: float) -> None:
        """Cannot fail: where it does not reach the server, the lease runs out by itself."""
        self.stop()
        if not process.obstacle():
            await self.session.waiter.wait(self._settled, deadline)

    async def _renew_until_ended(self) -> None:
        # A restart gives the lease its full time again, so only the server can tell that it is
        # gone, however long it has been away.
        interval = self.lease.ttl / 3
        backoff = Backoff(min(interval, 1))
        due = self._renewed_at + interval
        while not await self._waiter.wait(self.ended, due) and not self.session.endpoint.closed:
            asked_at = time.monotonic()
            try:
                await self._ask(pb.Request(lease_renew=requests.lease(self.lease.id)))
                await self._check_guarded()
            except ConditionFailed:
                return
            except Error as error:
                # Not at once: the token may be in the midst of being replaced.
                if isinstance(error, Unauthenticated | PermissionDenied) and not self.alive:
                    return
                due = backoff.next_try()
            else:
                self._renewed_at = asked_at
                due = asked_at + interval
                backoff.reset()

    async def _check_guarded(self) -> None:
        if self._guarded:
            key, _ = self._guarded
            answer = await self._ask(requests.get(key))
            if not self.is_guarded(responses.entry(key, answer.get)):
                self.stop()

    async def _revoke(self) -> None:
        backoff = Backoff()
        give_up_at = time.monotonic() + self.lease.ttl
        while not self.session.endpoint.closed:
            try:
                await self._ask(pb.Request(lease_revoke=requests.lease(self.lease.id)))
                return
            except ConditionFailed:
                return
            except Error:
                self._settled.set(None)
            if (due := backoff.next_try()) > give_up_at:
                return
            await self._waiter.wait(Future(), due)

    async def _ask(self, request: pb.Request) -> pb.Response:
        deadline = time.monotonic() + max(self.lease.ttl, _ANSWER_SECONDS_MIN)
        # Not patient, or `revoke` and closing the client would wait for a server that is away.
        return await self.session.ask(request, deadline, waiter=self._waiter, patient=False)


class LeaseKeepers:
    """Those of one client, so that closing it can revoke their leases. Any thread may use it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._running: set[LeaseKeeper] = set()

    async def grant(
        self, ttl: Duration, deadline: float, answer_by: Callable[[], float]
    ) -> LeaseKeeper:
        """Waits until `deadline`, if any, for a server that is away. `answer_by` limits each try.

        A try that is in doubt or interrupted may leave a lease, which has no keys and runs out.
        """
        session = self._session
        request = requests.grant_lease(ttl)
        patience = Patience(session.endpoint, fails_over=False)  # Each try does that.
        while True:
            asked_at = time.monotonic()  # Of this try, or a long wait would seem to have ended it.
            try:
                answer = await session.ask(request, answer_by(), commits=True, patient=False)
                break
            except Error as error:
                timed = session.waits_until(deadline)
                if time.monotonic() >= deadline or not patience.outlasts(error, timed):
                    patience.add_cause(error)
                    raise
            await session.waiter.wait(Future(), min(patience.next_try, deadline))
        keeper = LeaseKeeper(session, responses.lease(answer.lease), asked_at)
        self._running.add(keeper)
        keeper.start(when_over=self._running.discard)
        return keeper

    async def revoke_all(self, deadline: float) -> None:
        keepers = self._running.copy()
        for keeper in keepers:
            keeper.stop()
        for keeper in keepers:
            await keeper.revoke(deadline)
