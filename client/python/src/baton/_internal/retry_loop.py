"""The loop behind `Client.run`."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ..errors import Aborted, Error, InvalidArgument, OutcomeUnknown, Retryable
from ..types import Commit, RunResult
from ..v1 import baton_pb2 as pb
from .session import Session
from .transaction_state import TransactionState
from .waiting import NEVER, Future

T = TypeVar("T")

# Pauses are only for a server that is away. A conflict needs none, since the retry queues.
_PAUSE_MIN = 0.001
_PAUSE_MAX = 0.1


async def run(
    session: Session,
    body: Callable[[TransactionState], Awaitable[T]],
    options: pb.BeginRequest,
    deadline: float,
    retries_max: int,
    settle_timeout: float,
) -> RunResult[T]:
    has_id = bool(options.idempotency_id)
    settle_by = NEVER
    retries = failures = 0
    while True:
        attempt = TransactionState(session, options, deadline)
        returned: tuple[T] | None = None
        try:
            returned = (await body(attempt),)
            if has_id:
                await attempt.start()  # So that a commit in doubt held the id. See `_settle`.
            commit = attempt.committed or await attempt.commit(None)
            # What a repeat returns comes from data that the first commit has already changed.
            value = None if commit.replayed else returned
            return RunResult(commit.version, commit.replayed, retries, value)
        except Exception as error:
            first = None
            if has_id:
                # The body may have failed only because it saw its own earlier commit.
                with suppress(Error):
                    first = await attempt.start()
            cause = attempt.failure
            await attempt.rollback()

            if first is not None:
                if isinstance(cause, InvalidArgument):  # The id committed other requests.
                    raise
                return RunResult(first.version, True, retries, None)
            if isinstance(error, OutcomeUnknown):
                if not has_id or returned is None:  # Or it is not about our commit.
                    raise
                settle_by = min(settle_by, deadline, time.monotonic() + settle_timeout)
                if first := await _settle(session, options.idempotency_id, settle_by, error):
                    return RunResult(first.version, True, retries, returned)
            elif isinstance(cause, Retryable) and failures < retries_max:
                failures += 1
                options.retry_token = cause.retry_token or options.retry_token
            elif attempt.cut_off and failures < retries_max:
                failures += 1
            elif isinstance(error, Aborted) and cause is not None and cause is not error:
                raise cause from None  # The error is only its echo.
            else:
                raise
        finally:
            attempt.abandon()
        retries += 1


async def _settle(session: Session, id: bytes, deadline: float, latest: Error) -> Commit | None:
    """Returns the id's commit, or None once it is certain that there is none.

    The try in doubt held the id's lock. So when a new `begin` gets that lock, the try is over.
    Until then no other failure may be raised: it would claim that nothing was written.
    """
    pause = _PAUSE_MIN
    while time.monotonic() < deadline and not session.endpoint.closed:
        probe = TransactionState(session, pb.BeginRequest(idempotency_id=id), deadline)
        try:
            return await probe.start()
        except Error as error:
            latest = error
        finally:
            probe.abandon()
        await session.waiter.wait(Future(), min(deadline, time.monotonic() + pause))
        pause = min(2 * pause, _PAUSE_MAX)
    raise OutcomeUnknown(f"could not learn whether the commit happened: {latest}")
