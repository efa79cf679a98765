"""The blocking client: the classes of `baton.aio`, run to completion on the calling thread.

Each method takes its signature and its documentation from the one that it wraps.
"""

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from types import TracebackType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from . import aio
from ._internal.deferred_work import finished
from ._internal.waiting import BlockingWaiter, complete
from .aio.client import DEFAULT_ADDRESS
from .errors import Error
from .security import Security
from .types import Change, Commit, Data, Duration, Entry, Event, Isolation, RunResult, When

P = ParamSpec("P")
T = TypeVar("T")
W = TypeVar("W")
Core = TypeVar("Core")


class _Wrapper(Generic[Core]):
    def __init__(self, core: Core) -> None:
        self._core = core


def _blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]]
) -> Callable[Concatenate[Any, P], T]:
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return complete(method(self._core, *args, **kwargs))

    return call


def _wrapping(
    wrap: Callable[[Any], W], method: Callable[Concatenate[Any, P], Any]
) -> Callable[Concatenate[Any, P], W]:
    """For a method whose result needs a blocking form too."""
    @functools.wraps(method)
    def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> W:
        result = method(self._core, *args, **kwargs)
        return wrap(complete(result) if inspect.iscoroutine(result) else result)

    return call


class _Block(_Wrapper[Core]):
    """Makes a `with` block of an `async with` block."""

    def __enter__(self) -> Self:
        complete(getattr(self._core, "__aenter__")())
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        complete(getattr(self._core, "__aexit__")(kind, error, traceback))


class Scan(_Block[aio.Scan]):
    __doc__ = aio.Scan.__doc__

    close = _blocking(aio.Scan.close)

    @property
    def version(self) -> int:
        return self._core.version

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Entry:
        for entry in self._core._entries:  # Only the end of a page needs a coroutine.
            return entry
        try:
            return complete(self._core.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None


class Watch(_Block[aio.Watch]):
    __doc__ = aio.Watch.__doc__

    next = _blocking(aio.Watch.next)
    close = _blocking(aio.Watch.close)

    @property
    def version(self) -> int:
        return self._core.version

    @property
    def history(self) -> int:
        return self._core.history

    @property
    def closed(self) -> bool:
        return self._core.closed

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Change:
        if change := complete(self._core.next()):
            return change
        raise StopIteration


class History(_Block[aio.History]):
    __doc__ = aio.History.__doc__

    close = _blocking(aio.History.close)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        try:
            return complete(self._core.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None


class Transaction(_Block[aio.Transaction]):
    __doc__ = aio.Transaction.__doc__

    start = _blocking(aio.Transaction.start)
    ping = _blocking(aio.Transaction.ping)
    get = _blocking(aio.Transaction.get)
    mget = _blocking(aio.Transaction.mget)
    put = _blocking(aio.Transaction.put)
    delete = _blocking(aio.Transaction.delete)
    add = _blocking(aio.Transaction.add)
    expire = _blocking(aio.Transaction.expire)
    scan = _wrapping(Scan, aio.Transaction.scan)
    count = _blocking(aio.Transaction.count)
    clear = _blocking(aio.Transaction.clear)
    savepoint = _blocking(aio.Transaction.savepoint)
    rollback_to = _blocking(aio.Transaction.rollback_to)
    nested = _wrapping(_Block[object], aio.Transaction.nested)
    commit = _blocking(aio.Transaction.commit)
    rollback = _blocking(aio.Transaction.rollback)

    @property
    def committed(self) -> Commit | None:
        return self._core.committed

    @property
    def failure(self) -> Error | None:
        return self._core.failure


def _as_async(function: Callable[[Transaction], T]) -> Callable[[aio.Transaction], Awaitable[T]]:
    """For the function of a `run`."""
    async def body(transaction: aio.Transaction) -> T:
        return finished(function(Transaction(transaction)),
                        "an async function needs baton.aio.Client")

    return body


class Lease(_Block[aio.Lease]):
    __doc__ = aio.Lease.__doc__

    wait_ended = _blocking(aio.Lease.wait_ended)
    revoke = _blocking(aio.Lease.revoke)

    @property
    def id(self) -> int:
        return self._core.id

    @property
    def ttl(self) -> float:
        return self._core.ttl

    @property
    def alive(self) -> bool:
        return self._core.alive


class Lock(_Block[aio.Lock]):
    __doc__ = aio.Lock.__doc__

    release = _blocking(aio.Lock.release)

    @property
    def key(self) -> bytes:
        return self._core.key

    @property
    def version(self) -> int:
        return self._core.version

    @property
    def lease(self) -> Lease:
        return Lease(self._core.lease)

    def run(
        self,
        function: Callable[[Transaction], T],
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
        return complete(self._core.run(
            _as_async(function), strict=strict, lock_keys=lock_keys, idempotency_id=idempotency_id,
            fingerprint=fingerprint, idempotency_ttl=idempotency_ttl,
            lock_timeout=lock_timeout, idle_timeout=idle_timeout, timeout=timeout,
            retries_max=retries_max, settle_timeout=settle_timeout,
        ))

    run.__doc__ = aio.Lock.run.__doc__


class Admin(_Wrapper[aio.Admin]):
    __doc__ = aio.Admin.__doc__

    status = _blocking(aio.Admin.status)
    locks = _blocking(aio.Admin.locks)
    transactions = _blocking(aio.Admin.transactions)
    waits = _blocking(aio.Admin.waits)
    cancel = _blocking(aio.Admin.cancel)
    compact = _blocking(aio.Admin.compact)
    backup = _blocking(aio.Admin.backup)
    cluster = _blocking(aio.Admin.cluster)
    add_member = _blocking(aio.Admin.add_member)
    remove_member = _blocking(aio.Admin.remove_member)
    transfer_leadership = _blocking(aio.Admin.transfer_leadership)


class _BlockingCore(aio.Client):
    _waiter = BlockingWaiter


class Client(_Block[aio.Client]):
    __doc__ = aio.Client.__doc__

    def __init__(
        self,
        address: str | Sequence[str] = DEFAULT_ADDRESS,
        *,
        label: str = "",
        timeout: Duration | None = None,
        security: Security | None = None,
        fail_fast: bool = False,
    ) -> None:
        super().__init__(_BlockingCore(address, label=label, timeout=timeout, security=security,
                                       fail_fast=fail_fast))
        self.admin = Admin(self._core.admin)

    close = _blocking(aio.Client.close)
    ping = _blocking(aio.Client.ping)
    get = _blocking(aio.Client.get)
    mget = _blocking(aio.Client.mget)
    put = _blocking(aio.Client.put)
    delete = _blocking(aio.Client.delete)
    add = _blocking(aio.Client.add)
    expire = _blocking(aio.Client.expire)
    apply = _blocking(aio.Client.apply)
    look_up_id = _blocking(aio.Client.look_up_id)
    scan = _wrapping(Scan, aio.Client.scan)
    count = _blocking(aio.Client.count)
    usage = _blocking(aio.Client.usage)
    clear = _blocking(aio.Client.clear)
    watch = _wrapping(Watch, aio.Client.watch)
    history = _wrapping(History, aio.Client.history)
    grant_lease = _blocking(aio.Client.grant_lease)
    renew_lease = _blocking(aio.Client.renew_lease)
    revoke_lease = _blocking(aio.Client.revoke_lease)
    show_lease = _blocking(aio.Client.show_lease)
    leases = _blocking(aio.Client.leases)
    lease = _wrapping(Lease, aio.Client.lease)
    lock = _wrapping(Lock, aio.Client.lock)
    campaign = _wrapping(Lock, aio.Client.campaign)
    leader = _blocking(aio.Client.leader)
    transaction = _wrapping(Transaction, aio.Client.transaction)

    def run(
        self,
        function: Callable[[Transaction], T],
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
        return complete(self._core.run(
            _as_async(function), isolation=isolation, read_only=read_only, deferrable=deferrable,
            strict=strict, lock_keys=lock_keys, idempotency_id=idempotency_id,
            fingerprint=fingerprint, idempotency_ttl=idempotency_ttl,
            lock_timeout=lock_timeout, idle_timeout=idle_timeout, timeout=timeout,
            retries_max=retries_max, settle_timeout=settle_timeout, at=at, stale=stale,
        ))

    run.__doc__ = aio.Client.run.__doc__
