"""Standalone calls, and the way to transactions, iterators, kept leases and locks."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from datetime import datetime
from typing import ClassVar, Self, TypeVar

from .._internal import arguments, requests, responses, retry_loop
from .._internal.deferred_work import await_finished
from .._internal.endpoint import Endpoint
from .._internal.lease_keeper import LeaseKeepers
from .._internal.nodes import Route
from .._internal.session import Session
from .._internal.transaction_state import TransactionState
from .._internal.waiting import AsyncioWaiter, Waiter, deadline_after
from ..one_shot import Condition, Operation, apply_request
from ..security import Security
from ..types import (
    Applied, Cleared, Commit, Data, Duration, Entry, Isolation, Leader, LeaseInfo, RunResult,
    StoredId, Sum, Usage, When,
)
from ..v1 import baton_pb2 as pb
from .admin import Admin
from .history import History, open_history
from .lease import Lease
from .lock import Lock
from .lock_queue import LockQueue
from .scan import Scan, scan_alone
from .transaction import Transaction
from .watch import Watch, open_watch

T = TypeVar("T")

DEFAULT_ADDRESS = "127.0.0.1:7420"

# A finalizer may run on a thread that the closing has to wait for. It then finishes unattended.
_CLOSE_SECONDS_MAX = 2


class Client:
    """A connection to a server or a cluster, made at the first call and again after it is lost.

    For a cluster, `address` names any of its members, in a sequence or separated by commas. The
    client finds the leader, and follows it.

    Make one and share it: calls in flight together travel together. `label` names the client in
    the server's listings and, without tokens, as the writer of its changes. `timeout` is the
    default of every call's, and a call that has one waits that long for a server that is away,
    unless the client is to `fail_fast`. `security` has the TLS settings and the token.

    Each standalone call is a serializable transaction that never fails for a conflict. A write with
    an `idempotency_id` is safe to repeat: the repeat gets the first answer, marked `replayed`.
    With a `fingerprint`, a repeat must bring the same, and nothing else is compared.
    `idempotency_ttl` is how long the server remembers the id.
    """

    _waiter: ClassVar[Callable[[], Waiter]] = AsyncioWaiter

    def __init__(
        self,
        address: str | Sequence[str] = DEFAULT_ADDRESS,
        *,
        label: str = "",
        timeout: Duration | None = None,
        security: Security | None = None,
        fail_fast: bool = False,
    ) -> None:
        self._session = Session(Endpoint(address, label, security), type(self)._waiter(), timeout,
                                fail_fast)
        self._keepers = LeaseKeepers(self._session)
        self.admin = Admin(self._session)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Fails the calls in flight, and ends the open transactions, kept leases and locks."""
        try:
            await self._keepers.revoke_all(deadline_after(_CLOSE_SECONDS_MAX))
        finally:
            closed = self._session.endpoint.close()
        await self._session.waiter.wait(closed, deadline_after(_CLOSE_SECONDS_MAX))

    async def ping(self, *, timeout: Duration | None = None) -> None:
        """Returns once the server has answered."""
        await self._read(pb.Request(ping=pb.Empty()), timeout)

    async def get(
        self,
        key: Data,
        *,
        at: When | None = None,
        stale: bool = False,
        timeout: Duration | None = None,
    ) -> Entry | None:
        """Returns None if the key is absent, or was `at` that point in the past.

        With `stale`, any node of a cluster may answer, though it may lack the latest commits.
        """
        request = requests.get(key, at=at, stale=stale)
        route = self._session.route_for(stale, past=at is not None)
        return responses.entry(request.get.key, (await self._read(request, timeout, route)).get)

    async def mget(
        self,
        keys: Iterable[Data],
        *,
        at: When | None = None,
        stale: bool = False,
        timeout: Duration | None = None,
    ) -> list[Entry | None]:
        """What `get` would give for each key, in their order and all from one snapshot."""
        request = requests.mget(keys, at, stale)
        route = self._session.route_for(stale, past=at is not None)
        return responses.entries_of(request.mget, (await self._read(request, timeout, route)).mget)

    async def put(
        self,
        key: Data,
        value: Data,
        *,
        ttl: Duration | None = None,
        expires_at: float | datetime | None = None,
        lease: int | None = None,
        delay: Duration | None = None,
        if_absent: bool = False,
        if_version: int | None = None,
        append_version: bool = False,
        idempotency_id: Data | None = None,
        fingerprint: Data | None = None,
        idempotency_ttl: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Commit:
        """Sets the key's value and its lifetime, which is none unless one is given.

        With the id of a `lease`, the key ends when that does. For the length of a `delay`, scans
        with Locking.SKIP_LOCKED pass over it. With `append_version`, the key gets the commit's
        version at its end, in 20 digits.
        """
        request = requests.put(key, value, ttl, expires_at, lease, delay, if_absent, if_version,
                               append_version)
        requests.set_idempotency(request.put, idempotency_id, fingerprint, idempotency_ttl)
        return responses.commit((await self._write(request, timeout)).write)

    async def delete(
        self,
        key: Data,
        *,
        if_version: int | None = None,
        idempotency_id: Data | None = None,
        fingerprint: Data | None = None,
        idempotency_ttl: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Commit:
        """Succeeds for an absent key too."""
        request = requests.delete(key, if_version)
        requests.set_idempotency(request.delete, idempotency_id, fingerprint, idempotency_ttl)
        return responses.commit((await self._write(request, timeout)).write)

    async def add(
        self,
        key: Data,
        delta: int,
        *,
        min: int | None = None,
        max: int | None = None,
        ttl: Duration | None = None,
        idempotency_id: Data | None = None,
        fingerprint: Data | None = None,
        idempotency_ttl: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Sum:
        """Adds to a counter, unless the sum would lie outside `min` and `max`.

        An absent counter counts as 0, and only then is `ttl` its lifetime.
        """
        request = requests.add(key, delta, min, max, ttl)
        requests.set_idempotency(request.add, idempotency_id, fingerprint, idempotency_ttl)
        return responses.total((await self._write(request, timeout)).add)

    async def expire(
        self,
        key: Data,
        ttl: Duration | None,
        *,
        if_version: int | None = None,
        idempotency_id: Data | None = None,
        fingerprint: Data | None = None,
        idempotency_ttl: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Commit:
        """Gives a key a new lifetime, or none for None. An absent key raises ConditionFailed."""
        request = requests.expire(key, ttl, if_version)
        requests.set_idempotency(request.expire, idempotency_id, fingerprint, idempotency_ttl)
        return responses.commit((await self._write(request, timeout)).write)

    async def apply(
        self,
        operations: Iterable[Operation] = (),
        *,
        conditions: Iterable[Condition] = (),
        else_operations: Iterable[Operation] = (),
        idempotency_id: Data | None = None,
        fingerprint: Data | None = None,
        idempotency_ttl: Duration | None = None,
        result: Data | None = None,
        timeout: Duration | None = None,
    ) -> Applied:
        """A transaction in one trip: `operations` if all `conditions` hold, or else the others.

        Either way, a `result` of up to 64 KiB is stored with the `idempotency_id`.
        """
        request = pb.Request(apply=apply_request(conditions, operations, else_operations))
        requests.set_idempotency(request.apply, idempotency_id, fingerprint, idempotency_ttl)
        if result is not None:
            request.apply.result = arguments.data("result", result)
        return responses.applied(request.apply, (await self._write(request, timeout)).apply)

    async def look_up_id(self, id: Data, *, timeout: Duration | None = None) -> StoredId | None:
        """What an idempotency id has stored, once any request that is using it has ended.

        Returns None if nothing has committed with it, or it has run out.
        """
        return responses.stored_id((await self._read(requests.look_up_id(id), timeout)).look_up_id)

    async def scan(
        self,
        *,
        prefix: Data = b"",
        start: Data = b"",
        end: Data = b"",
        limit: int | None = None,
        reverse: bool = False,
        keys_only: bool = False,
        at: When | None = None,
        stale: bool = False,
        timeout: Duration | None = None,
    ) -> Scan:
        """Iterates over one snapshot of the keys that meet every bound. `end` is excluded.

        `stale` is as in `get`, and `timeout` is for each page.
        """
        keys = requests.key_range(prefix, start, end)
        request = requests.scan(keys, limit, reverse, keys_only, at=at, stale=stale)
        return await scan_alone(self._session, request, timeout)

    async def count(
        self,
        *,
        prefix: Data = b"",
        start: Data = b"",
        end: Data = b"",
        at: When | None = None,
        timeout: Duration | None = None,
    ) -> int:
        """Counts the keys that meet every bound."""
        request = requests.count(requests.key_range(prefix, start, end), at)
        route = self._session.route_for(stale=False, past=at is not None)
        return (await self._read(request, timeout, route)).count.count

    async def usage(
        self,
        *,
        prefix: Data = b"",
        start: Data = b"",
        end: Data = b"",
        depth: int | None = None,
        timeout: Duration | None = None,
    ) -> Usage:
        """What the keys that meet every bound take, by prefix and from one snapshot.

        A key counts under its start up to `depth` slashes. By default, that is one more than all
        keys of the range must share.
        """
        request = requests.usage(requests.key_range(prefix, start, end), depth)
        return responses.usage((await self._read(request, timeout)).usage)

    async def clear(
        self,
        *,
        prefix: Data = requests.NO_BOUND,
        start: Data = requests.NO_BOUND,
        end: Data = requests.NO_BOUND,
        everything: bool = False,
        timeout: Duration | None = None,
    ) -> Cleared:
        """Deletes the keys that meet every bound. None may be empty: all keys is `everything`."""
        request = requests.clear(prefix, start, end, everything)
        tally = (await self._write(request, timeout)).count
        return Cleared(tally.count, tally.version)

    async def watch(
        self,
        key: Data | None = None,
        *,
        prefix: Data = b"",
        start: Data = b"",
        end: Data = b"",
        after: int | None = None,
        history: int = 0,
        with_previous: bool = False,
        progress: Duration | None = None,
        resume_timeout: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Watch:
        """Iterates over the changes to a key or a range: those `after` a version, or from now on.

        Given the `history` that came with that version, it raises HistoryGone if the server's data
        has been wiped or replaced since. Only `with_previous` do events tell what they replaced.

        With `progress`, a silence that long yields a Change without events. `resume_timeout` limits
        the search for a lost server, and `timeout` is for getting the watch started.
        """
        keys = requests.key_range(prefix, start, end)
        request = requests.watch(key, keys, after, history, progress, with_previous)
        patience = arguments.time_limit("resume_timeout", resume_timeout)
        return await open_watch(self._session, request, patience, self._session.deadline(timeout))

    async def history(
        self,
        key: Data | None = None,
        *,
        prefix: Data = b"",
        start: Data = b"",
        end: Data = b"",
        after: When | None = None,
        until: When | None = None,
        writer: str | None = None,
        limit: int | None = None,
        timeout: Duration | None = None,
    ) -> History:
        """Iterates over past changes: those of a key newest first, or of a range in commit order.

        They run from `after`, or as far back as is kept, through `until`, or now. `timeout` is for
        each page.
        """
        keys = requests.key_range(prefix, start, end)
        request = requests.history(key, keys, after, until, writer, limit)
        return await open_history(self._session, request, timeout)

    async def grant_lease(self, ttl: Duration, *, timeout: Duration | None = None) -> LeaseInfo:
        """Makes a lease that the caller must renew. `lease` makes one that renews itself."""
        return responses.lease((await self._write(requests.grant_lease(ttl), timeout)).lease)

    async def renew_lease(self, id: int, *, timeout: Duration | None = None) -> LeaseInfo:
        """Gives it its full time again. One that has ended raises ConditionFailed."""
        request = pb.Request(lease_renew=requests.lease(id))
        return responses.lease((await self._read(request, timeout)).lease)

    async def revoke_lease(self, id: int, *, timeout: Duration | None = None) -> Commit:
        """Ends it, and deletes its keys in one commit. If it has ended, raises ConditionFailed."""
        request = pb.Request(lease_revoke=requests.lease(id))
        return responses.commit((await self._write(request, timeout)).write)

    async def show_lease(self, id: int, *, timeout: Duration | None = None) -> LeaseInfo:
        """Tells its time and its keys. One that has ended raises ConditionFailed."""
        request = pb.Request(lease_show=requests.lease(id))
        return responses.lease((await self._read(request, timeout)).lease)

    async def leases(self, *, timeout: Duration | None = None) -> list[LeaseInfo]:
        """The leases that the caller may use, by id. `timeout` is for each page."""
        found: list[LeaseInfo] = []
        after = 0
        while True:
            request = pb.Request(leases=pb.LeasesRequest(after=after))
            page = (await self._read(request, timeout)).leases
            found += map(responses.lease, page.leases)
            if not (after := page.resume_after):
                return found

    async def lease(self, ttl: Duration, *, timeout: Duration | None = None) -> Lease:
        """Grants a lease, and keeps it alive until its `with` block ends."""
        deadline = self._session.deadline(timeout)
        return Lease(await self._keepers.grant(ttl, deadline, answer_by=lambda: deadline))

    async def lock(
        self, name: Data, *, ttl: Duration = 10, timeout: Duration | None = None
    ) -> Lock:
        """Waits for its turn at a named lock, and holds it until its `with` block ends.

        If this process dies, the lock is free after `ttl`. Without a `timeout` it waits for ever,
        whatever the client's default, and with 0 not at all. Then it raises LockTimeout.
        """
        return await self.campaign(name, b"", ttl=ttl, timeout=timeout)

    async def campaign(
        self, name: Data, value: Data, *, ttl: Duration = 10, timeout: Duration | None = None
    ) -> Lock:
        """Waits to be elected. It is `lock`, with a value for `leader` to show."""
        return await LockQueue(self._session, name).acquire(self._keepers, value, ttl, timeout)

    async def leader(self, name: Data, *, timeout: Duration | None = None) -> Leader | None:
        """Who leads an election now, or None if there is no candidate."""
        return await LockQueue(self._session, name).leader(timeout)

    def transaction(
        self,
        *,
        isolation: Isolation = Isolation.SERIALIZABLE,
        read_only: bool = False,
        deferrable: bool = False,
        strict: bool = False,
        lock_keys: Iterable[Data] = (),
        idempotency_id: Data | None = None,
        fingerprint: Data | None = None,
        idempotency_ttl: Duration | None = None,
        lock_timeout: Duration | None = None,
        idle_timeout: Duration | None = None,
        timeout: Duration | None = None,
        retry_token: bytes = b"",
        at: When | None = None,
        stale: bool = False,
    ) -> Transaction:
        """A transaction that is tried once. `timeout` is for all of it.

        With `strict`, the commit raises Conflict if anything that it read has changed. With
        `read_only` and `at`, it reads the past. With `read_only` and `stale`, any node of a cluster
        may run it.
        """
        options = requests.begin(isolation, read_only, deferrable, strict, lock_keys,
                                 lock_timeout, idle_timeout, retry_token, at, stale)
        requests.set_idempotency(options, idempotency_id, fingerprint, idempotency_ttl)
        return Transaction(TransactionState(self._session, options, deadline_after(timeout)))

    async def run(
        self,
        function: Callable[[Transaction], Awaitable[T]],
        *,
        isolation: Isolation = Isolation.SERIALIZABLE,
        read_only: bool = False,
        deferrable: bool = False,
        strict: bool = False,
        lock_keys: Iterable[Data] = (),
        idempotency_id: Data | None = None,
        fingerprint: Data | None = None,
        idempotency_ttl: Duration | None = None,
        lock_timeout: Duration | None = None,
        idle_timeout: Duration | None = None,
        timeout: Duration | None = None,
        retries_max: int = 100,
        settle_timeout: Duration | None = None,
        at: When | None = None,
        stale: bool = False,
    ) -> RunResult[T]:
        """Calls a function in a transaction and commits, again after each Retryable failure.

        A retry starts by locking what it lost on, so it queues instead of starving. `timeout` is
        for all tries together. With a timeout or in a cluster, it also retries if it loses its
        server before the commit.

        With an `idempotency_id`, the function's value is stored for repeats if it is a small Python
        literal. A commit in doubt is then settled, for up to `settle_timeout`: by default until the
        `timeout`, or without one for at least 30 seconds.
        """
        options = requests.begin(isolation, read_only, deferrable, strict, lock_keys,
                                 lock_timeout, idle_timeout, at=at, stale=stale)
        requests.set_idempotency(options, idempotency_id, fingerprint, idempotency_ttl)
        return await retry_loop.run(
            self._session,
            lambda state: await_finished(function(Transaction(state))),
            options,
            deadline_after(timeout),
            arguments.unsigned("retries_max", retries_max),
            settle_timeout,
        )

    async def _read(
        self, request: pb.Request, timeout: Duration | None, route: Route = Route.LEADER
    ) -> pb.Response:
        return await self._session.ask(request, self._session.deadline(timeout), route=route)

    async def _write(self, request: pb.Request, timeout: Duration | None) -> pb.Response:
        return await self._session.ask(request, self._session.deadline(timeout), commits=True)
