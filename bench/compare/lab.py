"""What the measurements of one run share."""

import contextlib
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from pathlib import Path
from typing import Any, TypeVar

Figures = dict[str, float]
T = TypeVar("T")

WARMUP_SECONDS = 0.5


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="baton-compare-") as name:
        yield Path(name)


class Lab(contextlib.ExitStack):
    """Keeps the servers and data that are too dear to make for each measurement."""

    def __init__(self, programs: Path, seconds: float, hold: float) -> None:
        super().__init__()
        self.programs = programs
        self.seconds = seconds
        self.hold = hold
        self._made: dict[Hashable, Any] = {}

    def once(self, make: Callable[..., T], *arguments: Hashable) -> T:
        """What `make(self, *arguments)` gave the first time."""
        if (make, arguments) not in self._made:
            self._made[make, arguments] = make(self, *arguments)
        made: T = self._made[make, arguments]
        return made


class Probe(ABC):
    """One measurement. Rows with equal probes share it."""

    @abstractmethod
    def label(self) -> str:
        """Names it in the raw figures."""

    @abstractmethod
    def subject(self) -> Hashable:
        """Probes of one subject run one after another, so that the machine drifts least."""

    @abstractmethod
    def measure(self, lab: Lab) -> Figures:
        """Has `rate`, for each second."""
