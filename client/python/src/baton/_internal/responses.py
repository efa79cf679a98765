"""Turns the contract's responses into results and exceptions."""

from .. import errors
from ..types import (
    Applied, Commit, Entry, Event, EventKind, LeaseInfo, Metadata, OperationResult, PrefixUsage,
    StoredId, Sum, Usage,
)
from ..v1 import baton_pb2 as pb
from .scanned_entries import entries

_ERRORS = {
    pb.ErrorCode.Value(f"ERROR_CODE_{kind.code}"): kind
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, errors.Error) and "code" in vars(kind)
}


def error(message: pb.Error) -> errors.Error:
    keys = tuple(message.keys)
    return _ERRORS.get(message.code, errors.Error)(
        message.message,
        keys=keys,
        retry_token=message.retry_token,
        current=entry(keys[0] if keys else b"", message.current),
        leader=message.leader if message.HasField("leader") else None,
    )


def entry(key: bytes, message: pb.GetResponse) -> Entry | None:
    if not message.HasField("value"):
        return None
    return Entry(key, message.value, message.version, *_lifetime(message),
                 metadata=_metadata(message.metadata))


def entries_of(request: pb.MGetRequest, message: pb.MGetResponse) -> list[Entry | None]:
    return list(map(entry, request.keys, message.entries))


def commit(message: pb.WriteResponse) -> Commit:
    return Commit(message.version, message.replayed, result=_stored_result(message))


def total(message: pb.AddResponse) -> Sum:
    return Sum(message.value, message.version, message.replayed, *_lifetime(message))


def applied(request: pb.ApplyRequest, message: pb.ApplyResponse) -> Applied:
    return Applied(message.succeeded, message.version, message.replayed, _results(request, message),
                   result=_stored_result(message))


def stored_id(message: pb.LookUpIdResponse) -> StoredId | None:
    if not message.stored:
        return None
    return StoredId(message.version, message.succeeded, _stored_result(message),
                    message.expires_at_ms / 1000, message.ttl_ms / 1000)


def usage(message: pb.UsageResponse) -> Usage:
    return Usage(tuple(map(_prefix_usage, message.prefixes)), _prefix_usage(message.unlisted))


def event(message: pb.Event) -> Event:
    kind = EventKind(message.kind)
    value = message.value if kind is EventKind.PUT else None
    return Event(
        kind, message.key, value, message.expires_at_ms / 1000 or None,
        metadata=_metadata(message.metadata),
        version=message.version,
        time=message.time_ms / 1000,
        writer=message.writer.decode(errors="replace"),
        previous=entry(message.key, message.previous) if message.HasField("previous") else None,
    )


def lease(message: pb.LeaseResponse) -> LeaseInfo:
    return LeaseInfo(message.lease, message.ttl_ms / 1000, message.left_ms / 1000,
                     message.key_count, tuple(message.keys))


def _results(
    request: pb.ApplyRequest, message: pb.ApplyResponse | pb.OperationResult
) -> tuple[OperationResult, ...]:
    ran = request.operations if message.succeeded else request.else_operations
    return tuple(map(_result, ran, message.results))


def _result(operation: pb.Operation, message: pb.OperationResult) -> OperationResult:
    kind = str(operation.WhichOneof("operation"))
    return OperationResult(
        message.key or getattr(getattr(operation, kind), "key", b""),
        message.value if message.HasField("value") else None,
        message.version,
        *_lifetime(message),
        metadata=_metadata(message.metadata),
        entries=tuple(entries(message)) if kind == "scan" else (),
        count=message.count,
        succeeded=message.succeeded,
        results=_results(operation.nested, message) if kind == "nested" else (),
    )


def _stored_result(
    message: pb.WriteResponse | pb.ApplyResponse | pb.LookUpIdResponse,
) -> bytes | None:
    return message.result if message.HasField("result") else None


def _prefix_usage(message: pb.PrefixUsage) -> PrefixUsage:
    return PrefixUsage(message.prefix, message.keys, message.bytes, message.memory_bytes)


def _metadata(message: pb.Metadata) -> Metadata:
    return Metadata(message.created, message.writes, message.lease or None,
                    message.delayed_until_ms / 1000 or None)


def _lifetime(
    message: pb.GetResponse | pb.AddResponse | pb.OperationResult,
) -> tuple[float, float] | tuple[None, None]:
    if not message.expires_at_ms:
        return None, None
    return message.expires_at_ms / 1000, message.ttl_ms / 1000
