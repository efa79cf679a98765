"""The queue of a named lock or an election. The C++ library follows the same recipe.

Each contender has the key NAME/LEASE, on a lease of its own. The oldest key holds the lock. Each of
the others watches only the key before its own, so a release wakes one contender.
"""

import time
from contextlib import suppress

from .._internal import arguments, requests
from .._internal.backoff import Backoff
from .._internal.lease_keeper import LeaseKeeper, LeaseKeepers
from .._internal.session import Session
from .._internal.waiting import NEVER, complete, deadline_after
from ..errors import (
    ConditionFailed, HistoryGone, InvalidArgument, LockTimeout, OutcomeUnknown, OutOfMemory,
    Overloaded, SnapshotTooOld, Unavailable,
)
from ..types import Data, Duration, Entry, Leader
from ..v1 import baton_pb2 as pb
from .lock import Lock
from .scan import scan_alone
from .watch import open_watch

# However little of the timeout is left, a request gets this long. Or 0 could not take a free lock.
_ANSWER_SECONDS_MIN = 5.0

# A contender keeps its place through these.
_TRANSIENT = (Unavailable, OutcomeUnknown, Overloaded, OutOfMemory, SnapshotTooOld)


class LockQueue:
    def __init__(self, session: Session, name: Data) -> None:
        self._session = session
        self._name = arguments.data("name", name)
        if not self._name:
            raise InvalidArgument("the name is empty")
        self._prefix = self._name + b"/"

    async def leader(self, timeout: Duration | None) -> Leader | None:
        queue, _ = await self._contenders(timeout, keys_only=False, patient=True)
        return Leader(queue[0].value, queue[0].metadata.created) if queue else None

    async def acquire(
        self, keepers: LeaseKeepers, value: Data, ttl: Duration, timeout: Duration | None
    ) -> Lock:
        value = arguments.data("value", value)
        deadline = deadline_after(timeout)
        start_by = self._session.deadline(None) if timeout is None else deadline
        try:
            keeper = await keepers.grant(ttl, start_by, lambda: self._answer_by(deadline))
        except OutcomeUnknown as error:  # Only a lease without keys is in doubt, and not the lock.
            raise Unavailable(f"could not get a lease for the lock: {error}") from None
        try:
            key = self._key_of(keeper.lease.id)
            version = await self._take_turn(keeper, key, value, deadline)
            return Lock(keeper, key, version)
        except Exception:
            await keeper.revoke(self._answer_by(time.monotonic()))
            raise
        except BaseException:
            keeper.stop()
            raise

    async def _take_turn(
        self, keeper: LeaseKeeper, key: bytes, value: bytes, deadline: float
    ) -> int:
        """Joins the queue, and returns the fencing version once the key is first.

        Its requests are not patient: their deadlines may lie beyond the lock's.
        """
        joined = False
        backoff = Backoff()
        while not keeper.stopped and not self._session.endpoint.closed:
            try:
                if not joined:
                    await self._join(keeper, key, value, deadline)
                    joined = True
                left = self._answer_by(deadline) - time.monotonic()
                queue, version = await self._contenders(left, keys_only=True, patient=False)
                place = next((n for n, entry in enumerate(queue) if entry.key == key), None)
                if keeper.stopped:
                    break
                if place is None or keeper.ended.done:
                    raise ConditionFailed(
                        f"lost its place in the queue for {self._name!r}: its key {key!r} is gone",
                        keys=(key,))
                if place == 0:
                    return queue[0].metadata.created
                if time.monotonic() >= deadline:
                    raise LockTimeout(
                        f"timed out waiting for {self._name!r}, which {queue[0].key!r} holds",
                        keys=(queue[0].key,))
                await self._await_change(queue[place - 1].key, version, keeper, deadline)
                backoff.reset()
                continue
            except HistoryGone:
                pass
            except _TRANSIENT as error:
                if time.monotonic() >= deadline:
                    if isinstance(error, OutcomeUnknown):  # The key goes with its lease.
                        raise Unavailable(f"could not join the lock's queue: {error}") from None
                    raise
                if keeper.ended.done and not keeper.stopped:  # It would cut every pause short.
                    raise ConditionFailed(f"the lease ended while waiting for {self._name!r}",
                                          keys=(key,)) from None
            await self._session.waiter.wait(keeper.ended, min(backoff.next_try(), deadline))
        raise Unavailable("the client is closed")

    async def _join(self, keeper: LeaseKeeper, key: bytes, value: bytes, deadline: float) -> None:
        put = pb.PutRequest(key=key, value=value, lease=keeper.lease.id, if_absent=True)
        # Either a try in doubt has put the key, or the lease has ended. The scan tells which.
        with suppress(ConditionFailed):
            await self._session.ask(pb.Request(put=put), self._answer_by(deadline), commits=True,
                                    patient=False)

    async def _contenders(
        self, timeout: Duration | None, keys_only: bool, patient: bool
    ) -> tuple[list[Entry], int]:
        """In the order of their turns, and the version at which that was so."""
        keys = requests.key_range(self._prefix, self._prefix + b"-", self._prefix + b"g")
        request = requests.scan(keys, None, False, keys_only)
        scan = await scan_alone(self._session, request, timeout, patient)
        queue = [entry async for entry in scan if self._is_contender(entry)]
        return sorted(queue, key=lambda entry: entry.metadata.created), scan.version

    def _is_contender(self, entry: Entry) -> bool:
        """Any other key, such as plain data under the same name, might never go."""
        lease = entry.metadata.lease
        return lease is not None and entry.key == self._key_of(lease)

    def _key_of(self, lease: int) -> bytes:
        """As etcd's clients spell it, for whom an id has a sign."""
        return b"%b%x" % (self._prefix, lease if lease < 2**63 else lease - 2**64)

    async def _await_change(
        self, key: bytes, after: int, keeper: LeaseKeeper, deadline: float
    ) -> None:
        """Returns once the key has changed, our own lease has ended, or the deadline has passed."""
        request = requests.watch(key, pb.Range(), after)
        watch = await open_watch(self._session, request, NEVER, self._answer_by(deadline),
                                 patient=False)

        def close() -> None:
            complete(watch.close())  # Which never waits, so any thread may do this.

        keeper.ended.when_done(close)
        try:
            while change := await watch.next(timeout=deadline - time.monotonic()):
                if change.events:
                    return
        finally:
            keeper.ended.forget(close)
            close()

    def _answer_by(self, deadline: float) -> float:
        """The deadline of one request."""
        at_least = time.monotonic() + _ANSWER_SECONDS_MIN
        return min(self._session.deadline(None), max(deadline, at_least))
