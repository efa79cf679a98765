"""The calls of an interactive transaction."""

import secrets
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, suppress
from datetime import datetime
from typing import Self

from .._internal import requests, responses
from .._internal.arguments import data
from .._internal.deferred_work import must_be_awaited
from .._internal.transaction_state import TransactionState
from ..errors import Aborted, Error
from ..types import Commit, Data, Duration, Entry, Locking
from ..v1 import baton_pb2 as pb
from .scan import Scan, scan_within


class Transaction:
    """A `with` block commits it. An exception rolls it back, and so does dropping an open one.

    Calls run in the order made. Writes without a condition return at once. They travel with the
    next call that waits, which raises the error if one fails. Any failure dooms the transaction:
    later calls raise Aborted and the commit writes nothing, unless `rollback_to` revives it.
    """

    def __init__(self, state: TransactionState) -> None:
        self._state = state

    async def __aenter__(self) -> Self:
        if self._state.options.lock_keys:  # The block may rely on them before its first call.
            try:
                await self.start()
            except BaseException:
                self._state.abandon()
                raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if self._state.ended:
            return
        if kind is None:
            await self.commit()
        elif issubclass(kind, Exception):
            await self.rollback()
        else:
            self._state.abandon()  # Whoever cancelled it does not want to wait.

    @property
    def committed(self) -> Commit | None:
        """The commit, once it has succeeded."""
        return self._state.committed

    @property
    def failure(self) -> Error | None:
        """What has doomed the transaction, among the answers seen so far."""
        return self._state.failure

    async def start(self, *, timeout: Duration | None = None) -> Commit | None:
        """Begins now, and not with the first call. Returns its idempotency id's earlier commit."""
        return await self._state.start(timeout)

    async def ping(self, *, timeout: Duration | None = None) -> None:
        """Sends the writes so far and waits for them, and restarts the idle timeout."""
        await self._state.ask(lambda: pb.Request(ping=pb.Empty()), timeout)

    async def get(
        self, key: Data, *, locking: Locking = Locking.NONE, timeout: Duration | None = None
    ) -> Entry | None:
        """Returns None if the key is absent. A locking read sees the newest value."""
        response = await self._state.ask(lambda: requests.get(key, locking), timeout)
        return responses.entry(data("key", key), response.get)

    async def mget(
        self, keys: Iterable[Data], *, timeout: Duration | None = None
    ) -> list[Entry | None]:
        """What `get` would give for each key, in their order and in one round trip."""
        request = pb.Request()

        def build() -> pb.Request:
            nonlocal request
            return (request := requests.mget(keys))

        response = await self._state.ask(build, timeout)
        return responses.entries_of(request.mget, response.mget)

    @must_be_awaited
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
        timeout: Duration | None = None,
    ) -> None:
        """A condition is a read, and is checked at once. A `lease` is checked by the commit.

        With `append_version`, the commit completes the key, so no read before then sees it.
        """
        send = self._state.ask if if_absent or if_version is not None else self._state.post
        await send(
            lambda: requests.put(key, value, ttl, expires_at, lease, delay, if_absent, if_version,
                                 append_version),
            timeout,
        )

    @must_be_awaited
    async def delete(
        self, key: Data, *, if_version: int | None = None, timeout: Duration | None = None
    ) -> None:
        """A condition is a read, and is checked at once."""
        send = self._state.post if if_version is None else self._state.ask
        await send(lambda: requests.delete(key, if_version), timeout)

    @must_be_awaited
    async def add(
        self,
        key: Data,
        delta: int,
        *,
        min: int | None = None,
        max: int | None = None,
        ttl: Duration | None = None,
        timeout: Duration | None = None,
    ) -> None:
        """The commit takes the sum and checks its bounds, so adds never conflict."""
        await self._state.post(lambda: requests.add(key, delta, min, max, ttl), timeout)

    @must_be_awaited
    async def expire(
        self,
        key: Data,
        ttl: Duration | None,
        *,
        if_version: int | None = None,
        timeout: Duration | None = None,
    ) -> None:
        """Gives a key a new lifetime, or none for None. An absent key raises ConditionFailed."""
        await self._state.ask(lambda: requests.expire(key, ttl, if_version), timeout)

    async def scan(
        self,
        *,
        prefix: Data = b"",
        start: Data = b"",
        end: Data = b"",
        limit: int | None = None,
        reverse: bool = False,
        keys_only: bool = False,
        locking: Locking = Locking.NONE,
        wait: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Scan:
        """Reads, and locks, the first page now and each further one when the iteration gets there.

        With Locking.SKIP_LOCKED, `wait` is how long to wait for a key if there is none.
        """
        def first_page() -> pb.Request:
            keys = requests.key_range(prefix, start, end)
            return requests.scan(keys, limit, reverse, keys_only, locking, wait)

        return await scan_within(self._state, first_page, timeout)

    async def count(
        self,
        *,
        prefix: Data = b"",
        start: Data = b"",
        end: Data = b"",
        timeout: Duration | None = None,
    ) -> int:
        """Counts the keys that meet every bound."""
        response = await self._state.ask(
            lambda: requests.count(requests.key_range(prefix, start, end)), timeout
        )
        return response.count.count

    @must_be_awaited
    async def clear(
        self,
        *,
        prefix: Data = requests.NO_BOUND,
        start: Data = requests.NO_BOUND,
        end: Data = requests.NO_BOUND,
        everything: bool = False,
        timeout: Duration | None = None,
    ) -> int:
        """Deletes and counts the keys that meet every bound. They are as in `Client.clear`."""
        response = await self._state.ask(
            lambda: requests.clear(prefix, start, end, everything), timeout
        )
        return response.count.count

    async def savepoint(self, name: Data, *, timeout: Duration | None = None) -> None:
        """Marks a place for `rollback_to`. A repeated name hides the earlier one."""
        await self._state.ask(lambda: pb.Request(savepoint=requests.savepoint(name)), timeout)

    async def rollback_to(self, name: Data, *, timeout: Duration | None = None) -> None:
        """Drops the writes and locks since the savepoint. The reads since still count.

        It revives a doomed transaction, except after a Retryable failure, a call that was given up
        on, or a lost connection.
        """
        await self._state.ask(lambda: pb.Request(rollback_to=requests.savepoint(name)), timeout)
        self._state.note_revival()

    def nested(self) -> AbstractAsyncContextManager[None]:
        """A block that an exception undoes on its way out, leaving the transaction usable."""
        return _Nested(self)

    async def commit(
        self, *, result: Data | None = None, timeout: Duration | None = None
    ) -> Commit:
        """Returns once the writes are durable. The transaction has ended, whatever happens.

        A `result` of up to 64 KiB is stored with the transaction's idempotency id.
        """
        return await self._state.commit(timeout, result)

    async def rollback(self) -> None:
        """Never fails, and does nothing to a transaction that has ended."""
        await self._state.rollback()


class _Nested:
    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._name = secrets.token_hex(8)

    async def __aenter__(self) -> None:
        await self._transaction.savepoint(self._name)

    async def __aexit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        if kind is None:
            try:
                await self._transaction.ping()  # The block's own writes must fail inside it.
            except Error:
                await self._undo()
                raise
        elif issubclass(kind, Exception):
            await self._undo()
        else:
            self._transaction._state.give_up(Aborted("a nested block was cancelled"))

    async def _undo(self) -> None:
        with suppress(Error):  # Then it stays doomed, and the next call says so.
            await self._transaction.rollback_to(self._name)
