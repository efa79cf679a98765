"""Arguments and results.

Durations are in seconds, and times in seconds since 1970 by the server's clock. In a result,
`expires_at` is the end of a key's lifetime and `ttl` what is left; both are None if it has none.
"""

import enum
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Generic, TypeAlias, TypeVar, cast

from ._internal import stored_value
from .v1 import baton_pb2 as pb

T = TypeVar("T")

# A key, a value or an id. Text is sent as UTF-8, and everything comes back as bytes.
Data: TypeAlias = bytes | bytearray | memoryview | str
Duration: TypeAlias = float | timedelta
# A point in the past: a version, a time with its zone, or so long ago by the server's clock.
When: TypeAlias = int | datetime | timedelta


class Isolation(enum.Enum):
    SERIALIZABLE = pb.ISOLATION_SERIALIZABLE
    SNAPSHOT = pb.ISOLATION_SNAPSHOT
    READ_COMMITTED = pb.ISOLATION_READ_COMMITTED


class Locking(enum.Enum):
    """Whether a read locks its keys, and what it does about those that others hold."""

    NONE = pb.LOCKING_NONE
    WAIT = pb.LOCKING_WAIT
    NOWAIT = pb.LOCKING_NOWAIT
    SKIP_LOCKED = pb.LOCKING_SKIP_LOCKED  # Scans only.


class EventKind(enum.Enum):
    PUT = pb.EVENT_KIND_PUT  # Also an add, with its sum, and a change of lifetime.
    DELETE = pb.EVENT_KIND_DELETE
    EXPIRE = pb.EVENT_KIND_EXPIRE  # The key's lifetime or its lease ran out.


@dataclass(frozen=True, slots=True)
class Metadata:
    """What else is known of a key. Its version fixes all this, so comparisons leave it out."""

    # The version that created the key, and how often it has been written since, that time included.
    # Both are 0 for a transaction's own write.
    created: int = 0
    writes: int = 0
    lease: int | None = None
    delayed_until: float | None = None  # Locking.SKIP_LOCKED passes over the key before then.


@dataclass(frozen=True, slots=True)
class Entry:
    key: bytes
    value: bytes
    version: int  # 0 for a transaction's own write.
    expires_at: float | None = None
    ttl: float | None = None
    metadata: Metadata = field(default=Metadata(), compare=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Commit:
    version: int
    replayed: bool = False  # The idempotency id had been used, and this is the first answer.
    # What is stored with the id: for a repeat, by the first commit.
    result: bytes | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Sum:
    value: int
    version: int
    replayed: bool
    expires_at: float | None
    ttl: float | None


@dataclass(frozen=True, slots=True)
class Cleared:
    count: int
    version: int


@dataclass(frozen=True, slots=True)
class OperationResult:
    key: bytes  # With its suffix, if it took one. Empty unless the operation is on one key.
    value: bytes | None  # What a get found, or an add's sum in decimal.
    version: int
    expires_at: float | None
    ttl: float | None
    # Of what a get found.
    metadata: Metadata = field(default=Metadata(), compare=False, kw_only=True)
    entries: tuple[Entry, ...] = field(default=(), kw_only=True)  # What a scan found.
    count: int = field(default=0, kw_only=True)  # The keys that a count found, or a clear deleted.
    # Of a nested one-shot, as in Applied.
    succeeded: bool = field(default=False, kw_only=True)
    results: tuple["OperationResult", ...] = field(default=(), kw_only=True)


@dataclass(frozen=True, slots=True)
class Applied:
    succeeded: bool  # Whether the conditions held.
    version: int
    replayed: bool
    results: tuple[OperationResult, ...]  # One for each operation that ran.
    result: bytes | None = field(default=None, compare=False, kw_only=True)  # As in Commit.


@dataclass(frozen=True, slots=True)
class StoredId:
    """What the server remembers of an idempotency id, and for how long."""

    version: int  # Of the commit that stored it.
    succeeded: bool  # False for a one-shot that failed, or whose conditions did not hold.
    result: bytes | None
    expires_at: float
    ttl: float

    @property
    def value(self) -> Any:
        """What the function of its `run` returned. Raises LookupError if that was not stored."""
        return stored_value.decode(self.result)


@dataclass(frozen=True, slots=True)
class PrefixUsage:
    prefix: bytes
    keys: int
    bytes: int  # Of those keys and their values.
    memory_bytes: int  # What they count against the server's `max-memory`, within a few percent.


@dataclass(frozen=True, slots=True)
class Usage:
    prefixes: tuple[PrefixUsage, ...]  # In byte order. Keys without a slash have the empty one.
    unlisted: PrefixUsage  # The rest, once the list has 10,000 prefixes or about 1 MiB of them.


@dataclass(frozen=True, slots=True)
class Event:
    """One change to one key. Comparisons go by what changed, and not by when or by whom."""

    kind: EventKind
    key: bytes
    value: bytes | None  # Of a put.
    expires_at: float | None
    metadata: Metadata = field(default=Metadata(), compare=False, kw_only=True)  # Of a put.
    version: int = field(default=0, compare=False, kw_only=True)
    time: float = field(default=0.0, compare=False, kw_only=True)  # Of the commit.
    # The name of its token, or without tokens its client's label. Empty for an expiry.
    writer: str = field(default="", compare=False, kw_only=True)
    # What the key held before, unless it was absent. A watch gives it only `with_previous`.
    previous: Entry | None = field(default=None, compare=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Change:
    """All that one transaction did to the watched keys, in key order."""

    version: int
    events: tuple[Event, ...]  # Empty in a progress mark.
    history: int = field(default=0, compare=False)  # To resume with, `after` the version.


@dataclass(frozen=True, slots=True)
class LeaseInfo:
    id: int
    ttl: float  # What each renewal gives it.
    left: float
    key_count: int
    keys: tuple[bytes, ...]  # Only from `show_lease`: in order, and at most 256 KiB of them.


@dataclass(frozen=True, slots=True)
class Leader:
    value: bytes
    version: int  # The fencing version, as in its Lock.


@dataclass(frozen=True)
class RunResult(Generic[T]):
    version: int
    replayed: bool
    retries: int
    _returned: tuple[T] | None  # If the try that committed was this run's.
    _stored: bytes | None = None

    @property
    def value(self) -> T:
        """What the function returned in the try that committed.

        If that try belonged to an earlier `run` with the same idempotency id, this is the value
        that it stored. Raises LookupError if it could store none.
        """
        if self._returned is None:
            return cast(T, stored_value.decode(self._stored))
        return self._returned[0]
