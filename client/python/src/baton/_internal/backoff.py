"""Pauses between tries to reach a server that is away, and when to stop trying."""

import math
import time

PATIENCE_SECONDS = 5.0  # Several elections.


class Backoff:
    """Starts at 10 ms, and doubles up to a bound."""

    def __init__(self, pause_max: float = 1.0) -> None:
        self._pause_max = pause_max
        self.reset()

    def reset(self) -> None:
        self._pause = 0.01

    def next_try(self) -> float:
        """The deadline of the next pause."""
        pause = min(self._pause, self._pause_max)
        self._pause = 2 * pause
        return time.monotonic() + pause


class Patience:
    """How long one request goes on being sent to other nodes of a cluster."""

    _first_failure = _last_failure = -math.inf

    def outlasts_failure(self) -> bool:
        """Notes a failed try, and returns whether to make another."""
        now = time.monotonic()
        if now - self._last_failure > PATIENCE_SECONDS:  # It had found a leader, and waited there.
            self._first_failure = now
        self._last_failure = now
        return now - self._first_failure < PATIENCE_SECONDS
