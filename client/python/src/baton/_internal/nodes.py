"""Which addresses a client knows, and which of them its next call goes to."""

import enum
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..errors import Error
from .address import parse_member_address
from .backoff import PATIENCE_SECONDS

_LEARNED_MAX = 16
# For about this long, the others go on naming a leader that has died.
_ELECTION_SECONDS = 1.5
_TRIES_WITHOUT_PAUSE = 3
_PAUSE_STEP = 0.01
_PAUSE_MAX = 0.1


class Route(enum.Enum):
    """What a call needs of a node. The values are those of the header `baton-route`."""

    LEADER = "leader"
    HERE = "here"  # It answers from its own data, or not at all.
    ANY = ""  # It forwards what it cannot answer.


@dataclass(frozen=True, slots=True)
class Target:
    address: str
    header: Route


class Nodes:
    """Keeps a target for each route, and moves it on when a call to it fails.

    Any thread may read it. Only the library's own threads report to it, so a KeyboardInterrupt
    cannot leave its lock held.
    """

    def __init__(self, given: Sequence[str]) -> None:
        self.given = tuple(given)
        # A member that leads looks like a server that is alone, until it turns a call down.
        self.is_cluster = len(given) > 1
        self._lock = threading.Lock()
        self._learned: list[str] = []  # Leaders that were named, and have answered.
        self._targets = {route: Target(given[0], route) for route in Route}
        self._failures = dict.fromkeys(Route, 0)  # In a row.
        # Of the present search for the leader:
        self._searched_at = 0.0
        self._tried: set[str] = set()
        self._unreachable_since: dict[str, float] = {}

    def target(self, route: Route) -> Target:
        return self._targets[route]

    def pause(self, route: Route) -> float:
        """The seconds to let pass before the next call."""
        return min(max(self._failures[route] - _TRIES_WITHOUT_PAUSE, 0) * _PAUSE_STEP, _PAUSE_MAX)

    def note_answer(self, route: Route, target: Target) -> None:
        with self._lock:
            self._failures[route] = 0
            if route is not Route.LEADER:
                return
            self._end_search()
            # That saves a hop, and the leader's watches are the first to see a commit.
            self._targets[Route.ANY] = Target(target.address, Route.ANY)
            if target.address not in self._known():
                self._learned = [*self._learned, target.address][-_LEARNED_MAX:]

    def note_failure(self, route: Route, target: Target, error: Error) -> None:
        """For a node that is away, or cannot serve this route."""
        with self._lock:
            self.is_cluster |= error.leader is not None
            if not self.is_cluster or target != self._targets[route]:
                return
            self._failures[route] += 1
            lead = self._follow_hint(target.address, error) if route is Route.LEADER else None
            self._targets[route] = lead or Target(self._after(target.address), route)

    def _follow_hint(self, address: str, error: Error) -> Target | None:
        """The way to the leader that this node's error shows, if any."""
        now = time.monotonic()
        if now - self._searched_at > PATIENCE_SECONDS:
            self._end_search()
        self._searched_at = now
        self._tried.add(address)
        if error.leader is None:
            self._unreachable_since.setdefault(address, now)
            return None
        self._unreachable_since.pop(address, None)
        if not error.leader:
            return None

        if (leader := parse_member_address(error.leader)) is not None:
            if (since := self._unreachable_since.get(leader)) is None:
                return Target(leader, Route.LEADER)
            if leader in self._known() and now - since < _ELECTION_SECONDS:
                return None
        # Behind NAT, the leader may be in the list under another address. If not, this forwards.
        return Target(address, Route.ANY) if self._tried.issuperset(self.given) else None

    def _end_search(self) -> None:
        self._tried.clear()
        self._unreachable_since.clear()

    def _known(self) -> list[str]:
        return [*self.given, *self._learned]

    def _after(self, address: str) -> str:
        known = self._known()
        if address in known:
            return known[(known.index(address) + 1) % len(known)]
        return next((other for other in known if other not in self._tried), known[0])
