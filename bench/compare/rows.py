"""The kinds of entry in a report: rows of a table, and charts."""

import operator
from dataclasses import dataclass

from lab import Probe

_RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}


@dataclass(frozen=True)
class Target:
    relation: str
    bound: float
    always: bool = False  # In every round, and not only at the median.
    absolute: bool = False  # For Baton's own figure, even where a ratio is shown.

    def holds(self, value: float) -> bool:
        return bool(_RELATIONS[self.relation](value, self.bound))


@dataclass(frozen=True)
class Line:
    """One figure of Baton's, by itself or divided by the same figure of another probe."""

    title: str
    figure: str
    target: Target | None = None
    against_name: str = ""
    against: Probe | None = None
    less: tuple[Probe, ...] = ()  # Their figures are first taken from Baton's, round by round.


@dataclass(frozen=True)
class Row:
    name: str
    ours: Probe
    lines: tuple[Line, ...]
    ceiling: Probe | None = None
    slow: bool = False  # Left out of a quick run, unless asked for.

    def probes(self) -> list[Probe]:
        every = [self.ours, *(line.against for line in self.lines),
                 *(probe for line in self.lines for probe in line.less), self.ceiling]
        return [probe for probe in every if probe]


@dataclass(frozen=True)
class Sweep:
    """A chart: for each series, a probe for each number of clients."""

    name: str
    title: str
    series: dict[str, dict[int, Probe]]
    slow: bool = True

    def probes(self) -> list[Probe]:
        return [probe for points in self.series.values() for probe in points.values()]


Entry = Row | Sweep


@dataclass(frozen=True)
class Section:
    name: str  # Picks all its entries on the command line.
    title: str
    text: str
    entries: tuple[Entry, ...]
