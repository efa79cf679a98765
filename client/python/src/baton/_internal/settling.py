"""Learning whether a commit in doubt happened, by its idempotency id."""

import time
from contextlib import suppress

from ..errors import (
    DeadlineExceeded, Error, InvalidArgument, OutcomeUnknown, PermissionDenied, Unauthenticated,
    Unavailable,
)
from ..types import Commit
from ..v1 import baton_pb2 as pb
from .backoff import Backoff
from .patience import may_pass
from .session import Session
from .transaction_state import TransactionState
from .waiting import Future

_PAUSE_MAX = 0.1


async def settle(
    session: Session,
    options: pb.BeginRequest,
    opening: list[pb.Request],
    deadline: float,
    timed: bool,
    latest: Error,
) -> Commit | None:
    """Returns the id's commit, or None once it is certain that there is none.

    The try in doubt held the id's lock. So when a new `begin` gets that lock, the try is over.
    Until then no other failure may be raised: it would claim that nothing was written.

    Another request may have taken the id meanwhile, which raises InvalidArgument. The server tells
    by the fingerprint, or else by the try's `opening`. A LookUpId could not.
    """
    begin = pb.BeginRequest(idempotency_id=options.idempotency_id, idempotency=options.idempotency)
    backoff = Backoff(_PAUSE_MAX)
    while time.monotonic() < deadline and not session.endpoint.closed:
        probe = TransactionState(session, begin, deadline)
        try:
            first = await probe.start()
            return await _compare(probe, opening) if first and opening else first
        except Error as error:
            if isinstance(error, InvalidArgument) and probe.connected:  # Not the client's own.
                raise
            latest = error
            if timed and _is_lasting(session, error):  # Or it could take all of a long timeout.
                break
        finally:
            probe.abandon()
        await session.waiter.wait(Future(), min(deadline, backoff.next_try()))
    raise OutcomeUnknown(f"could not learn whether the commit happened: {latest}")


def _is_lasting(session: Session, error: Error) -> bool:
    if isinstance(error, Unavailable):
        return not (isinstance(error, DeadlineExceeded) or may_pass(session.endpoint, error))
    return isinstance(error, InvalidArgument | Unauthenticated | PermissionDenied)


async def _compare(repeat: TransactionState, opening: list[pb.Request]) -> Commit:
    """A repeat writes nothing, and its commit fails only if its requests differ."""
    for request in filter(None, map(_without_waits, opening)):
        with suppress(Error):  # It may fail on the work of the first commit.
            await repeat.ask(lambda: request, None)
    return await repeat.commit(None)


def _without_waits(request: pb.Request) -> pb.Request | None:
    """As much of the request as the server compares."""
    operation = request.WhichOneof("operation")
    if operation == "commit_writes" and request.commit_writes.operations:
        return pb.Request(writes=pb.WritesRequest(operations=request.commit_writes.operations))
    if operation == "get":
        return pb.Request(get=pb.GetRequest(key=request.get.key))
    if operation == "scan":
        return pb.Request(scan=pb.ScanRequest(range=request.scan.range, limit=1, keys_only=True))
    return None if operation in ("begin", "commit", "commit_writes") else request
