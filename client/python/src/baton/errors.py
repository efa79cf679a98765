"""One exception for each of the contract's error codes."""

from typing import ClassVar

from .types import Entry


class Error(Exception):
    """A failed call. Nothing was written, unless it is an OutcomeUnknown."""

    code: ClassVar[str] = "UNSPECIFIED"

    def __init__(
        self,
        message: str,
        *,
        keys: tuple[bytes, ...] = (),
        retry_token: bytes = b"",
        current: Entry | None = None,
        leader: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        # Those behind a conflict, a deadlock, a lock not had or a failed condition.
        self.keys = keys
        # For the next try's `transaction`.
        self.retry_token = retry_token
        # With ConditionFailed: what the key holds, or None if it is absent.
        self.current = current
        # With Unavailable from a node that does not lead: who does, or "" if it knows of none.
        self.leader = leader


class Retryable(Error):
    """The transaction is over and can be run again. `Client.run` does that."""


class Conflict(Retryable):
    """No serial order could be guaranteed."""
    code = "CONFLICT"


class Deadlock(Retryable):
    """The transaction was the youngest in a cycle of lock waits."""
    code = "DEADLOCK"


class SnapshotTooOld(Retryable):
    """The server dropped the snapshot, to free the old versions that it kept."""
    code = "SNAPSHOT_TOO_OLD"


class LockTimeout(Error):
    """The wait for a lock ran out. The message names its holder."""
    code = "LOCK_TIMEOUT"


class LockBusy(Error):
    """A read with Locking.NOWAIT met a held lock."""
    code = "LOCK_BUSY"


class ConditionFailed(Error):
    """An `if_absent`, `if_version`, `min` or `max` did not hold, or a lease has ended."""
    code = "CONDITION_FAILED"


class NotANumber(Error):
    """The value is no counter."""
    code = "NOT_A_NUMBER"


class OutOfRange(Error):
    """A counter, a version or a duration does not fit, or `at` is in the future."""
    code = "OUT_OF_RANGE"


class InvalidArgument(Error):
    """The request makes no sense as it stands."""
    code = "INVALID_ARGUMENT"


class TooLarge(Error):
    """A limit on size was passed. The message names it."""
    code = "TOO_LARGE"


class ReadOnly(Error):
    """A read-only transaction tried to write or lock."""
    code = "READ_ONLY"


class Aborted(Error):
    """The transaction failed earlier, was cancelled, or sat idle too long."""
    code = "ABORTED"


class OutOfMemory(Error):
    """The server has no room for the write. Try later."""
    code = "OUT_OF_MEMORY"


class Overloaded(Error):
    """The server has too much to do. Try later."""
    code = "OVERLOADED"


class TooManyIds(Error):
    """The server has no room for another idempotency id until older ones expire."""
    code = "TOO_MANY_IDS"


class Unavailable(Error):
    """The server could not be reached, or the cluster has no leader. Try later."""
    code = "UNAVAILABLE"

    _server_away = False  # A whole stream failed, in a way that a restart would explain.


class DeadlineExceeded(Unavailable):
    """The call's `timeout` passed without an answer."""


class OutcomeUnknown(Error):
    """The commit may or may not have happened. An idempotency id can settle that."""
    code = "OUTCOME_UNKNOWN"


class HistoryGone(Error):
    """The version or the changes asked for are not kept, or the data was replaced."""
    code = "HISTORY_GONE"


class Unauthenticated(Error):
    """The server does not know who is calling."""
    code = "UNAUTHENTICATED"


class PermissionDenied(Error):
    """The caller may not do this."""
    code = "PERMISSION_DENIED"


class IoError(Error):
    """The server could not read or write a file."""
    code = "IO_ERROR"


class Corruption(Error):
    """One of the server's files holds something that it did not write."""
    code = "CORRUPTION"
