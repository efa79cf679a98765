"""The loop behind `Client.run`."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from ..errors import Aborted, Error, InvalidArgument, OutcomeUnknown, Retryable
from ..types import Commit, Duration, RunResult
from ..v1 import baton_pb2 as pb
from . import arguments, stored_value
from .patience import repeat_by
from .session import Session
from .settling import settle
from .transaction_state import TransactionState
from .waiting import NEVER

T = TypeVar("T")

_SETTLE_SECONDS = 30


async def run(
    session: Session,
    body: Callable[[TransactionState], Awaitable[T]],
    options: pb.BeginRequest,
    deadline: float,
    retries_max: int,
    settle_timeout: Duration | None,
    compare_requests: bool = True,
) -> RunResult[T]:
    """Without `compare_requests`, only a fingerprint tells another request's commit from ours."""
    has_id = bool(options.idempotency_id)
    compares = compare_requests and not options.idempotency.fingerprint
    timed = session.waits_until(min(deadline, session.deadline(None)))
    settle_seconds = _settle_seconds(session, deadline, settle_timeout)
    settle_by = NEVER
    retries = failures = 0
    while True:
        attempt = TransactionState(session, options, deadline)
        returned: tuple[T] | None = None
        result = None
        committing_at = None
        try:
            returned = (await body(attempt),)
            if has_id:
                result = stored_value.encode(returned[0])
                await attempt.start()  # So that a commit in doubt held the id. See `settle`.
            committing_at = time.monotonic()
            commit = attempt.committed or await attempt.commit(None, result)
            # What a repeat returns comes from data that the first commit has already changed.
            return _outcome(commit, retries, None if commit.replayed else returned)
        except Exception as error:
            first = None
            if has_id:
                # The body may have failed only because it saw its own earlier commit.
                with suppress(Error):
                    first = await attempt.start()
            cause = attempt.failure
            # Only the commit compares a repeat's requests, and it fails for nothing else.
            differs = compares and attempt.commit_sent and isinstance(error, InvalidArgument)
            await attempt.rollback()

            in_doubt = isinstance(error, OutcomeUnknown) and committing_at is not None
            again = attempt.cut_off and failures < retries_max
            # A repeat that lost its connection has yet to hear how its requests compare.
            if first is not None and not (compares and (in_doubt or again)):
                if differs:
                    raise
                return _outcome(first, retries, None)
            if isinstance(error, OutcomeUnknown):
                if not has_id or committing_at is None:  # Or it is not about our commit.
                    raise
                settle_by = min(settle_by, deadline, time.monotonic() + settle_seconds)
                opening = attempt.opening if compares else []
                until = min(settle_by, repeat_by(options, committing_at))
                if found := await settle(session, options, opening, until, timed, error):
                    # Another result shows that the same request has committed from elsewhere.
                    ours = first is None and found.result == result
                    return _outcome(found, retries, returned if ours else None)
            elif isinstance(cause, Retryable) and failures < retries_max:
                failures += 1
                options.retry_token = cause.retry_token or options.retry_token
            elif again:
                failures += 1
            elif isinstance(error, Aborted) and cause is not None and cause is not error:
                raise cause from None  # The error is only its echo.
            else:
                raise
        finally:
            attempt.abandon()
        retries += 1


def _outcome(commit: Commit, retries: int, returned: tuple[T] | None) -> RunResult[T]:
    stored = commit.result if returned is None else None
    return RunResult(commit.version, commit.replayed, retries, returned, stored)


def _settle_seconds(session: Session, deadline: float, settle_timeout: Duration | None) -> float:
    if settle_timeout is not None:
        return arguments.seconds("settle_timeout", settle_timeout)
    if deadline != NEVER:
        return NEVER  # The run's own deadline ends it.
    default = session.deadline(None) - time.monotonic()
    return _SETTLE_SECONDS if default == NEVER else max(default, _SETTLE_SECONDS)
