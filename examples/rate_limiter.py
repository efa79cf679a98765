"""A rate limiter in one request: each user gets LIMIT calls in a window that the first one opens.

Usage: python3 rate_limiter.py [ADDRESS]
"""

import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import baton

LIMIT = 10
WINDOW = 2.0  # Seconds.


def admit(db: baton.Client, user: str) -> float | None:
    """Returns None if the user may go ahead, or else the seconds until they may."""
    try:
        # The lifetime applies only when this creates the counter, and a refusal adds nothing.
        db.add(f"example/rate/{user}", 1, max=LIMIT, ttl=WINDOW)
    except baton.ConditionFailed as refusal:
        assert refusal.current is not None and refusal.current.ttl is not None
        return refusal.current.ttl
    return None


def main() -> None:
    user = uuid.uuid4().hex
    with baton.Client(*sys.argv[1:2]) as db, ThreadPoolExecutor(16) as threads:
        start = time.monotonic()
        answers = list(threads.map(lambda _: admit(db, user), range(5 * LIMIT)))
        windows = 1 + (time.monotonic() - start) // WINDOW  # More than one on a slow machine.

        waits = [wait for wait in answers if wait is not None]
        admitted = len(answers) - len(waits)
        print(f"{admitted} of {len(answers)} calls were admitted")
        assert LIMIT <= admitted <= LIMIT * windows

        time.sleep(max(waits, default=WINDOW) + 0.01)
        assert admit(db, user) is None
        print("and the next was, after the wait that the refusals asked for")


if __name__ == "__main__":
    main()
