"""What the administration calls return. Durations are in seconds."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Status:
    server_version: str
    figures: dict[str, int]


@dataclass(frozen=True, slots=True)
class LockWaiter:
    transaction: int  # 0 for a one-shot.
    waited: float


@dataclass(frozen=True, slots=True)
class Lock:
    key: bytes
    is_idempotency_id: bool
    holder: int  # A transaction's id, or 0 for a one-shot.
    holder_age: float
    queue_length: int
    waiters: tuple[LockWaiter, ...]  # The first 100, in order of arrival.


@dataclass(frozen=True, slots=True)
class HotKey:
    key: bytes
    waits: int
    waited: float


@dataclass(frozen=True, slots=True)
class Locks:
    locks: tuple[Lock, ...]  # Up to 1,000, longest queue first.
    hottest: tuple[HotKey, ...]


@dataclass(frozen=True, slots=True)
class OpenTransaction:
    id: int
    peer: str
    label: str
    mode: str  # Such as "serializable read only".
    state: str  # "idle", "running", "waiting" for a lock, or "aborted".
    age: float
    idle: float
    locks: int
    principal: str = ""  # The name of its token. Empty if the server asks for none.


@dataclass(frozen=True, slots=True)
class Transactions:
    oldest: tuple[OpenTransaction, ...]  # Up to 1,000, oldest first.
    total: int


@dataclass(frozen=True, slots=True)
class Wait:
    calls: int  # Times that a request might have had to wait.
    waits: int  # Times that it did.
    waited: float


@dataclass(frozen=True, slots=True)
class Backup:
    """A backup, or as much of it as has been written."""

    version: int  # It holds the commits up to this.
    keys: int
    keys_expected: int  # An estimate.
    size: int  # In bytes.


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    address: str
    role: str  # "leader", "follower" or "standby".
    position: int  # It has synced the log up to this version. 0 if that is not known.
    answering: bool  # Whether the node that tells this hears from it.


@dataclass(frozen=True, slots=True)
class Cluster:
    leader: str | None  # A member's name.
    term: int
    members: tuple[Member, ...]  # By name. A server that is alone has none.
