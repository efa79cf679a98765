"""Builds the contract's requests from a caller's arguments."""

from collections.abc import Iterable
from datetime import datetime

from ..errors import InvalidArgument
from ..types import Data, Duration, Isolation, Locking
from ..v1 import baton_pb2 as pb
from . import arguments
from .arguments import data, milliseconds, unsigned


class _NoBound(bytes):
    def __repr__(self) -> str:
        return "<no bound>"


# The default of a clear's bounds. Neither b"" nor None would do: an unset variable gives those.
NO_BOUND: bytes = _NoBound()


def get(key: Data, locking: Locking = Locking.NONE) -> pb.Request:
    request = pb.Request()
    request.get.key = data("key", key)
    if locking is not Locking.NONE:
        request.get.locking = _locking(locking)
    return request


def put(
    key: Data,
    value: Data,
    ttl: Duration | None,
    expires_at: float | datetime | None,
    if_absent: bool,
    if_version: int | None,
    idempotency_id: Data | None = None,
) -> pb.Request:
    request = pb.Request()
    put = request.put
    put.key = data("key", key)
    put.value = data("value", value)
    put.ttl_ms = milliseconds("ttl", ttl)
    put.expires_at_ms = arguments.unix_milliseconds("expires_at", expires_at)
    put.if_absent = if_absent
    _set_guards(put, if_version, idempotency_id)
    return request


def delete(key: Data, if_version: int | None, idempotency_id: Data | None = None) -> pb.Request:
    request = pb.Request()
    request.delete.key = data("key", key)
    _set_guards(request.delete, if_version, idempotency_id)
    return request


def add(
    key: Data,
    delta: int,
    min: int | None,
    max: int | None,
    ttl: Duration | None,
    idempotency_id: Data | None = None,
) -> pb.Request:
    request = pb.Request()
    add = request.add
    add.key = data("key", key)
    add.delta = arguments.integer("delta", delta)
    add.ttl_ms = milliseconds("ttl", ttl)
    add.idempotency_id = arguments.idempotency_id(idempotency_id)
    set_bounds(add, min, max)
    return request


def expire(
    key: Data, ttl: Duration | None, if_version: int | None, idempotency_id: Data | None = None
) -> pb.Request:
    request = pb.Request()
    expire = request.expire
    expire.key = data("key", key)
    expire.ttl_ms = milliseconds("ttl", ttl)
    expire.never = ttl is None
    _set_guards(expire, if_version, idempotency_id)
    return request


def scan(
    keys: pb.Range,
    limit: int | None,
    reverse: bool,
    keys_only: bool,
    locking: Locking = Locking.NONE,
    wait: Duration | None = None,
) -> pb.Request:
    return pb.Request(scan=pb.ScanRequest(
        range=keys,
        limit=0 if limit is None else unsigned("limit", limit, least=1),
        reverse=reverse,
        keys_only=keys_only,
        locking=_locking(locking),
        wait_ms=milliseconds("wait", wait or None),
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
    rest.continues = True
    rest.wait_ms = 0  # It is for a first key, and there has been one.
    return following


def count(keys: pb.Range) -> pb.Request:
    return pb.Request(count=pb.RangeRequest(range=keys))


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
    idempotency_id: Data | None,
    lock_timeout: Duration | None,
    idle_timeout: Duration | None,
    retry_token: bytes = b"",
) -> pb.BeginRequest:
    if not isinstance(isolation, Isolation):
        raise TypeError(f"isolation must be a baton.Isolation, not {type(isolation).__name__}")
    if isinstance(lock_keys, (str, bytes, bytearray, memoryview)):
        raise TypeError("lock_keys must be a list of keys, not one key")
    if strict and (read_only or isolation is not Isolation.SERIALIZABLE):
        raise InvalidArgument("strict is only for a serializable transaction that may write")
    return pb.BeginRequest(
        isolation=isolation.value,
        read_only=read_only,
        deferrable=deferrable,
        strict=strict,
        lock_keys=[data("a lock key", key) for key in lock_keys],
        idempotency_id=arguments.idempotency_id(idempotency_id),
        lock_timeout_ms=milliseconds("lock_timeout", lock_timeout),
        idle_timeout_ms=milliseconds("idle_timeout", idle_timeout),
        retry_token=data("retry_token", retry_token),
    )


def savepoint(name: Data) -> pb.SavepointRequest:
    return pb.SavepointRequest(name=data("name", name))


def watch(
    key: Data | None, keys: pb.Range, after: int | None, history: int, progress: Duration | None
) -> pb.WatchRequest:
    if unsigned("history", history) and after is None:
        raise InvalidArgument("a history id needs the version that it came with, as `after`")
    if key is not None:
        if keys.prefix or keys.start or keys.end:
            raise InvalidArgument("watch takes a key or a range, not both")
        if not (key := data("key", key)):
            raise InvalidArgument("the key is empty")
        keys = pb.Range(start=key, end=key + b"\0")
    return pb.WatchRequest(
        range=keys,
        after=None if after is None else unsigned("after", after),
        history=history,
        progress_ms=milliseconds("progress", progress),
    )


def key_range(prefix: Data, start: Data, end: Data) -> pb.Range:
    return pb.Range(prefix=data("prefix", prefix) or None, start=data("start", start),
                    end=data("end", end) or None)


def set_bounds(message: pb.AddRequest | pb.Bounds, min: int | None, max: int | None) -> None:
    if min is not None:
        message.min = arguments.integer("min", min)
    if max is not None:
        message.max = arguments.integer("max", max)


def _set_guards(
    write: pb.PutRequest | pb.DeleteRequest | pb.ExpireRequest,
    if_version: int | None,
    idempotency_id: Data | None,
) -> None:
    if if_version is not None:
        write.if_version = unsigned("if_version", if_version)
    if idempotency_id is not None:
        write.idempotency_id = arguments.idempotency_id(idempotency_id)


def _locking(locking: Locking) -> "pb.Locking.ValueType":
    if not isinstance(locking, Locking):
        raise TypeError(f"locking must be a baton.Locking, not {type(locking).__name__}")
    return locking.value
