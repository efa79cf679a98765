"""A named lock that is held, or an election that is won."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Self, TypeVar

from .._internal import arguments, requests, retry_loop
from .._internal.deferred_work import await_finished
from .._internal.lease_keeper import LeaseKeeper
from .._internal.transaction_state import TransactionState
from .._internal.waiting import deadline_after
from ..errors import Aborted, ConditionFailed
from ..types import Data, Duration, Isolation, RunResult
from .lease import Lease
from .transaction import Transaction

T = TypeVar("T")


class Lock:
    """The end of its `with` block releases it, and so does dropping it or closing the client.

    A holder that is paused or cut off loses the lock without noticing. So write through `run`, and
    give other systems the fencing `version`. Any thread or task may use it.
    """

    def __init__(self, keeper: LeaseKeeper, key: bytes, version: int) -> None:
        keeper.guard(key, version)
        self._keeper = keeper
        self._lease = Lease(keeper)
        self._key = key
        self._version = version

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        await self._lease.__aexit__(kind, *exception)

    @property
    def key(self) -> bytes:
        """The lock is held for as long as this key lasts."""
        return self._key

    @property
    def version(self) -> int:
        """The fencing version, which is above that of every earlier holder."""
        return self._version

    @property
    def lease(self) -> Lease:
        """The key's lease. Other keys that are put with it go when the lock does."""
        return self._lease

    async def release(self, *, timeout: Duration | None = None) -> None:
        """Never fails: if the server is away, the lock is free once its lease has run out."""
        await self._lease.revoke(timeout=timeout)

    async def run(
        self,
        function: Callable[[Transaction], Awaitable[T]],
        *,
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
    ) -> RunResult[T]:
        """As `Client.run`, but its writes commit only while the lock is held.

        Otherwise it raises ConditionFailed, with the lock's `key` in `keys`. The `idle_timeout` is
        at most the lease's `ttl`, so that a paused holder's key locks go when its lock does.
        """
        idle = min(arguments.time_limit("idle_timeout", idle_timeout), self._lease.ttl)
        options = requests.begin(Isolation.SERIALIZABLE, False, False, strict, lock_keys,
                                 lock_timeout, idle)
        requests.set_idempotency(options, idempotency_id, fingerprint, idempotency_ttl)

        async def fenced(state: TransactionState) -> T:
            # The server compares a repeat up to its first read, which differs between holders. So
            # stop before that, and the loop returns the id's commit, whoever made it.
            if options.idempotency_id and await state.start():
                raise Aborted("the idempotency id has already committed")
            # The server commits only if a leased key that was read is still unchanged.
            transaction = Transaction(state)
            entry = await transaction.get(self._key)
            if not self._keeper.is_guarded(entry):
                self._keeper.stop()
                raise ConditionFailed(f"the lock is no longer held: its key {self._key!r} is gone",
                                      keys=(self._key,), current=entry)
            return await await_finished(function(transaction))

        return await retry_loop.run(
            self._keeper.session,
            fenced,
            options,
            deadline_after(timeout),
            arguments.unsigned("retries_max", retries_max),
            settle_timeout,
            compare_requests=False,
        )
