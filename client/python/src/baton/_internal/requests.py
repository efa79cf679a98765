"""Builds the contract's requests from a caller's arguments."""

from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from typing import TypeAlias

from ..errors import InvalidArgument
from ..types import Data, Duration, Isolation, Locking, When
from ..v1 import baton_pb2 as pb
from . import arguments
from .arguments import data, milliseconds, unsigned

Idempotent: TypeAlias = (pb.PutRequest | pb.DeleteRequest | pb.AddRequest | pb.ExpireRequest
                         | pb.ApplyRequest | pb.BeginRequest)


class _NoBound(bytes):
    def __repr__(self) -> str:
        return "<no bound>"


# The default of a clear's bounds. Neither b"" nor None would do: an unset variable gives those.
NO_BOUND: bytes = _NoBound()

_EPOCH = datetime.fromtimestamp(0, timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)


def get(
    key: Data, locking: Locking = Locking.NONE, at: When | None = None, stale: bool = False
) -> pb.Request:
    request = pb.Request()
    request.get.key = data("key", key)
    if locking is not Locking.NONE:
        request.get.locking = _locking(locking)
    if (when := _when("at", at)) is not None:
        request.get.at.CopyFrom(when)
    if stale:
        request.get.stale = True
    return request


def mget(keys: Iterable[Data], at: When | None = None, stale: bool = False) -> pb.Request:
    return pb.Request(
        mget=pb.MGetRequest(keys=arguments.keys("keys", keys), at=_when("at", at), stale=stale))


def put(
    key: Data,
    value: Data,
    ttl: Duration | None,
    expires_at: float | datetime | None,
    lease: int | None,
    delay: Duration | None,
    if_absent: bool,
    if_version: int | None,
    append_version: bool,
) -> pb.Request:
    request = pb.Request()
    put = request.put
    put.key = data("key", key)
    put.value = data("value", value)
    put.ttl_ms = milliseconds("ttl", ttl)
    put.expires_at_ms = arguments.unix_milliseconds("expires_at", expires_at)
    if lease is not None:
        put.lease = _lease_id(lease)
        if put.ttl_ms or put.expires_at_ms:
            raise InvalidArgument("a key with a lease takes neither `ttl` nor `expires_at`")
    if delay is not None and arguments.seconds("delay", delay):
        put.delay_ms = milliseconds("delay", delay)
    put.if_absent = if_absent
    put.append_version = append_version
    _set_if_version(put, if_version)
    return request


def delete(key: Data, if_version: int | None) -> pb.Request:
    request = pb.Request()
    request.delete.key = data("key", key)
    _set_if_version(request.delete, if_version)
    return request


def add(
    key: Data, delta: int, min: int | None, max: int | None, ttl: Duration | None
) -> pb.Request:
    request = pb.Request()
    add = request.add
    add.key = data("key", key)
    add.delta = arguments.integer("delta", delta)
    add.ttl_ms = milliseconds("ttl", ttl)
    set_bounds(add, min, max)
    return request


def expire(key: Data, ttl: Duration | None, if_version: int | None) -> pb.Request:
    request = pb.Request()
    expire = request.expire
    expire.key = data("key", key)
    expire.ttl_ms = milliseconds("ttl", ttl)
    expire.never = ttl is None
    _set_if_version(expire, if_version)
    return request


def scan(
    keys: pb.Range,
    limit: int | None,
    reverse: bool,
    keys_only: bool,
    locking: Locking = Locking.NONE,
    wait: Duration | None = None,
    at: When | None = None,
    stale: bool = False,
) -> pb.Request:
    return pb.Request(scan=pb.ScanRequest(
        range=keys,
        limit=0 if limit is None else unsigned("limit", limit, least=1),
        reverse=reverse,
        keys_only=keys_only,
        locking=_locking(locking),
        wait_ms=milliseconds("wait", wait or None),
        at=_when("at", at),
        stale=stale,
    ))


def next_page(request: pb.Request, page: pb.ScanResponse) -> pb.Request | None:
    """The request for what follows `page`, if anything does."""
    if not page.more or 0 < request.scan.limit <= len(page.items):
        return None
    following = pb.Request(scan=request.scan)
    rest = following.scan
    if rest.reverse:
        rest.range.end = page.items[-1].key
    else:
        rest.range.start = page.items[-1].key + b"\0"
    if rest.limit:
        rest.limit -= len(page.items)
    if rest.HasField("at"):
        rest.at.version = page.version  # "Ago" would move on between pages.
    else:
        rest.continues = True
    rest.wait_ms = 0  # It is for a first key, and there has been one.
    return following


def count(keys: pb.Range, at: When | None = None) -> pb.Request:
    return pb.Request(count=pb.RangeRequest(range=keys, at=_when("at", at)))


def usage(keys: pb.Range, depth: int | None) -> pb.Request:
    depth = 0 if depth is None else arguments.integer("depth", depth, 1, 2**32 - 1)
    return pb.Request(usage=pb.UsageRequest(range=keys, depth=depth))


def look_up_id(id: Data) -> pb.Request:
    id = arguments.nonempty("the idempotency id", id)
    return pb.Request(look_up_id=pb.LookUpIdRequest(idempotency_id=id))


def clear(prefix: Data, start: Data, end: Data, everything: bool) -> pb.Request:
    keys = key_range(prefix, start, end)
    bounded = bool(keys.prefix or keys.start or keys.end)
    if bounded == bool(everything):
        raise InvalidArgument("clear needs either a prefix, start or end, or everything=True")
    for name, bound in (("prefix", prefix), ("start", start), ("end", end)):
        if bounded and bound is not NO_BOUND and not bound:
            raise InvalidArgument(f"the clear's {name} is empty; for no bound, leave it out")
    return pb.Request(clear=pb.RangeRequest(range=keys, all=not bounded))


def begin(
    isolation: Isolation,
    read_only: bool,
    deferrable: bool,
    strict: bool,
    lock_keys: Iterable[Data],
    lock_timeout: Duration | None,
    idle_timeout: Duration | None,
    retry_token: bytes = b"",
    at: When | None = None,
    stale: bool = False,
) -> pb.BeginRequest:
    if not isinstance(isolation, Isolation):
        raise TypeError(f"isolation must be a baton.Isolation, not {type(isolation).__name__}")
    if strict and (read_only or isolation is not Isolation.SERIALIZABLE):
        raise InvalidArgument("strict is only for a serializable transaction that may write")
    if at is not None and not read_only:
        raise InvalidArgument("a transaction `at` a point in the past needs read_only=True")
    if stale and not read_only:
        raise InvalidArgument("a `stale` transaction needs read_only=True")
    return pb.BeginRequest(
        isolation=isolation.value,
        read_only=read_only,
        deferrable=deferrable,
        strict=strict,
        lock_keys=arguments.keys("lock_keys", lock_keys),
        lock_timeout_ms=milliseconds("lock_timeout", lock_timeout),
        idle_timeout_ms=milliseconds("idle_timeout", idle_timeout),
        retry_token=data("retry_token", retry_token),
        at=_when("at", at),
        stale=stale,
    )


def savepoint(name: Data) -> pb.SavepointRequest:
    return pb.SavepointRequest(name=data("name", name))


def watch(
    key: Data | None,
    keys: pb.Range,
    after: int | None,
    history: int = 0,
    progress: Duration | None = None,
    with_previous: bool = False,
) -> pb.WatchRequest:
    if unsigned("history", history) and after is None:
        raise InvalidArgument("a history id needs the version that it came with, as `after`")
    if key is not None:
        key = _sole_key("watch", key, keys)
        keys = pb.Range(start=key, end=key + b"\0")
    return pb.WatchRequest(
        range=keys,
        after=None if after is None else unsigned("after", after),
        history=history,
        progress_ms=milliseconds("progress", progress),
        with_previous=with_previous,
    )


def history(
    key: Data | None,
    keys: pb.Range,
    after: When | None,
    until: When | None,
    writer: str | None,
    limit: int | None,
) -> pb.HistoryRequest:
    return pb.HistoryRequest(
        key=b"" if key is None else _sole_key("history", key, keys),
        range=keys if key is None else None,
        after=_when("after", after),
        until=_when("until", until),
        writer=None if writer is None else arguments.label("writer", writer).encode(),
        limit=0 if limit is None else unsigned("limit", limit, least=1),
    )


def grant_lease(ttl: Duration) -> pb.Request:
    ttl_ms = milliseconds("ttl", arguments.seconds("ttl", ttl))  # None is no ttl for a lease.
    return pb.Request(lease_grant=pb.LeaseGrantRequest(ttl_ms=ttl_ms))


def lease(id: int) -> pb.LeaseRequest:
    return pb.LeaseRequest(lease=_lease_id(id))


def key_range(prefix: Data, start: Data, end: Data) -> pb.Range:
    return pb.Range(prefix=data("prefix", prefix) or None, start=data("start", start),
                    end=data("end", end) or None)


def set_bounds(message: pb.AddRequest | pb.Bounds, min: int | None, max: int | None) -> None:
    if min is not None:
        message.min = arguments.integer("min", min)
    if max is not None:
        message.max = arguments.integer("max", max)


def set_idempotency(
    message: Idempotent, id: Data | None, fingerprint: Data | None, ttl: Duration | None
) -> None:
    if id is not None:
        message.idempotency_id = arguments.nonempty("idempotency_id", id)
    elif fingerprint is not None or ttl is not None:
        name = "idempotency_ttl" if fingerprint is None else "fingerprint"
        raise InvalidArgument(f"`{name}` needs an `idempotency_id`")
    if fingerprint is not None:
        message.idempotency.fingerprint = arguments.nonempty("fingerprint", fingerprint)
    if ttl is not None:
        message.idempotency.ttl_ms = milliseconds("idempotency_ttl", ttl)


def _set_if_version(
    write: pb.PutRequest | pb.DeleteRequest | pb.ExpireRequest, if_version: int | None
) -> None:
    if if_version is not None:
        write.if_version = unsigned("if_version", if_version)


def _sole_key(call: str, key: Data, keys: pb.Range) -> bytes:
    if keys.prefix or keys.start or keys.end:
        raise InvalidArgument(f"{call} takes a key or a range, not both")
    if not (key := data("key", key)):
        raise InvalidArgument("the key is empty")
    return key


def _lease_id(id: int) -> int:
    return unsigned("a lease's id", id, least=1)


def _when(name: str, when: When | None) -> pb.When | None:
    if when is None:
        return None
    if isinstance(when, datetime):
        if when.utcoffset() is None:
            raise InvalidArgument(f"{name} is a datetime without a time zone")
        return pb.When(time_ms=(when - _EPOCH) // _MILLISECOND)
    if isinstance(when, timedelta):
        if when < timedelta(0):
            raise InvalidArgument(f"{name} tells how long ago, so it must not be negative")
        return pb.When(ago_ms=when // _MILLISECOND)
    # A float could mean a Unix time, or seconds ago.
    if isinstance(when, bool) or not hasattr(when, "__index__"):
        raise TypeError(f"{name} must be a version, a datetime or a timedelta, not "
                        f"{type(when).__name__}")
    return pb.When(version=unsigned(name, when))


def _locking(locking: Locking) -> "pb.Locking.ValueType":
    if not isinstance(locking, Locking):
        raise TypeError(f"locking must be a baton.Locking, not {type(locking).__name__}")
    return locking.value
