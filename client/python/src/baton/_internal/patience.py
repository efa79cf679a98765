"""Whether a call that has failed tries again, and when."""

import math
import time

from ..errors import DeadlineExceeded, Error, OutcomeUnknown, Unavailable
from . import backoff
from .endpoint import Endpoint
from .requests import Idempotent
from .waiting import NEVER

_PAUSE_MAX = 0.1


class Patience:
    """Follows the tries of one call. Its user decides whether another would be safe.

    A call with a timeout waits out whatever may pass, and only that timeout ends it. One without
    goes on only in a cluster, and for a few seconds. So does one that is not `patient`. Without
    `fails_over`, it never tries again in the hope of another node.
    """

    next_try = 0.0  # When to connect again.
    _backoff: backoff.Backoff | None = None
    _cause = ""
    _lasting_failures = 0  # In a row.
    _first_failure = _last_failure = -math.inf

    def __init__(self, endpoint: Endpoint, patient: bool = True, fails_over: bool = True) -> None:
        self._endpoint = endpoint
        self._patient = patient
        self._fails_over = fails_over

    def outlasts(self, error: Error, timed: bool) -> bool:
        """Notes a failed try, and returns whether to make another."""
        lasting = not may_pass(self._endpoint, error)
        self._lasting_failures = self._lasting_failures + 1 if lasting else 0
        if timed and self._patient and not lasting:
            again = True
        elif not (self._fails_over and can_fail_over(self._endpoint, error)):
            again = False
        elif timed and lasting:  # Waiting will not mend it, but each other node gets its turn.
            again = self._lasting_failures <= len(self._endpoint.nodes.given)
        else:
            again = self._may_search_on()
        if again:
            self._cause = error.message
            self._backoff = self._backoff or backoff.Backoff(_PAUSE_MAX)
            self.next_try = self._backoff.next_try()
        return again

    def add_cause(self, error: Error) -> None:
        """Makes a timeout name the failure that it was waiting out."""
        cause = self._cause or self._endpoint.last_failure  # It may have joined others' wait.
        if cause and isinstance(error, DeadlineExceeded) and "; last failure" not in error.message:
            error.message += f"; last failure: {cause}"
            error.args = (error.message,)

    def _may_search_on(self) -> bool:
        now = time.monotonic()
        if now - self._last_failure > backoff.PATIENCE_SECONDS:  # It had waited at a leader.
            self._first_failure = now
        self._last_failure = now
        return now - self._first_failure < backoff.PATIENCE_SECONDS


def may_pass(endpoint: Endpoint, error: Error) -> bool:
    """Whether a restart or an election would explain this failure."""
    if isinstance(error, Unavailable):
        return (error._server_away or error.leader is not None) and not endpoint.closed
    return isinstance(error, OutcomeUnknown) and not endpoint.closed


def can_fail_over(endpoint: Endpoint, error: Error) -> bool:
    """Whether this is a failure that another node may not have."""
    return (isinstance(error, Unavailable | OutcomeUnknown)
            and not isinstance(error, DeadlineExceeded)
            and (endpoint.nodes.is_cluster or error.leader is not None)
            and not endpoint.closed)


def repeat_by(write: Idempotent, sent_at: float) -> float:
    """Until when a write in doubt may be sent again. Once its id has run out, it would run twice.

    Half of the id's time is left for the repeat to arrive in.
    """
    ttl_ms = write.idempotency.ttl_ms
    return sent_at + ttl_ms / 1000 / 2 if ttl_ms else NEVER
