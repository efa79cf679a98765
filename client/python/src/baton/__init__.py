"""The client of the Baton key-value server. `baton.aio` has the same calls for asyncio.

    with baton.Client("127.0.0.1:7420") as db:
        db.put("stock/42", "100")
        db.add("stock/42", -1, min=0)
"""

from . import keys  # noqa: F401
from .blocking import Admin, Client, History, Lease, Lock, Scan, Transaction, Watch
from .errors import (
    Aborted, ConditionFailed, Conflict, Corruption, DeadlineExceeded, Deadlock, Error, HistoryGone,
    InvalidArgument, IoError, LockBusy, LockTimeout, NotANumber, OutcomeUnknown, OutOfMemory,
    OutOfRange, Overloaded, PermissionDenied, ReadOnly, Retryable, SnapshotTooOld, TooLarge,
    TooManyIds, Unauthenticated, Unavailable,
)
from .one_shot import Comparison, Condition, KeyRange, Operation
from .security import Security
from .types import (
    Applied, Change, Cleared, Commit, Data, Duration, Entry, Event, EventKind, Isolation, Leader,
    LeaseInfo, Locking, Metadata, OperationResult, PrefixUsage, RunResult, StoredId, Sum, Usage,
    When,
)

__all__ = [
    "Admin", "Client", "History", "Lease", "Lock", "Scan", "Security", "Transaction", "Watch",

    "Aborted", "ConditionFailed", "Conflict", "Corruption", "DeadlineExceeded", "Deadlock", "Error",
    "HistoryGone", "InvalidArgument", "IoError", "LockBusy", "LockTimeout", "NotANumber",
    "OutcomeUnknown", "OutOfMemory", "OutOfRange", "Overloaded", "PermissionDenied", "ReadOnly",
    "Retryable", "SnapshotTooOld", "TooLarge", "TooManyIds", "Unauthenticated", "Unavailable",

    "Comparison", "Condition", "KeyRange", "Operation",

    "Applied", "Change", "Cleared", "Commit", "Data", "Duration", "Entry", "Event", "EventKind",
    "Isolation", "Leader", "LeaseInfo", "Locking", "Metadata", "OperationResult", "PrefixUsage",
    "RunResult", "StoredId", "Sum", "Usage", "When",
]
