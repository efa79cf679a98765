"""Keeps out the measurements during which a virtual machine's host ran others on its cores."""

import time
from collections.abc import Callable
from pathlib import Path

from lab import Figures

STOLEN_PERCENT_MAX = 5
TRIES = 3
# Repeating the long measurements too would add hours to a run on a busy host.
RETRY_WITHIN_SECONDS = 30


def read_ticks() -> tuple[int, int]:
    """Those that the host has taken since the machine started, and all."""
    user_to_steal = [int(ticks) for ticks in Path("/proc/stat").read_text().split()[1:9]]
    return user_to_steal[-1], sum(user_to_steal)


def least_disturbed(measure: Callable[[], Figures]) -> Figures:
    """Chooses by `stolen_percent` and never by the rate, so it favours neither side of a ratio."""
    tries: list[Figures] = []
    retry_until = time.monotonic() + RETRY_WITHIN_SECONDS
    for _ in range(TRIES):
        before = read_ticks()
        figures = measure()
        stolen, total = (late - early for early, late in zip(before, read_ticks()))
        tries.append(figures | {"stolen_percent": 100 * stolen / max(total, 1)})
        if tries[-1]["stolen_percent"] <= STOLEN_PERCENT_MAX or time.monotonic() > retry_until:
            break
    return min(tries, key=lambda figures: figures["stolen_percent"])
