"""Pauses between tries to reach a server that is away."""

import time

# How long a call without a timeout looks for a cluster's leader: several elections.
PATIENCE_SECONDS = 5.0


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
