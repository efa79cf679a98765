"""The raw figures of all runs into one folder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lab import Figures, Probe
from processes import Failure
from rows import Entry


@dataclass
class Run:
    setting: dict[str, str]  # The date, hardware and versions.
    seconds: float
    hold: float
    entries: list[str]
    rounds: dict[str, list[Figures]] = field(default_factory=dict)  # By a probe's label.
    failures: dict[str, str] = field(default_factory=dict)          # Likewise.

    def rounds_of(self, entry: Entry) -> int:
        """How many all its probes have completed."""
        return min(len(self.rounds.get(probe.label(), ())) for probe in entry.probes())

    def failures_of(self, entry: Entry) -> dict[str, str]:
        labels = {probe.label() for probe in entry.probes()}
        return {label: why for label, why in self.failures.items() if label in labels}

    def values(self, entry: Entry, probe: Probe, figure: str) -> list[float]:
        """One for each round of the entry, or none if a round lacks the figure."""
        rounds = self.rounds[probe.label()][:self.rounds_of(entry)]
        return [one[figure] for one in rounds] if all(figure in one for one in rounds) else []


def latest(runs: list[Run], entry: Entry) -> Run | None:
    """All of an entry's figures come from one run, so no ratio has its sides from two days."""
    for run in reversed(runs):
        if entry.name in run.entries and (run.rounds_of(entry) or run.failures_of(entry)):
            return run
    return None


def load(path: Path) -> list[Run]:
    try:
        return [Run(**run) for run in json.loads(path.read_text(encoding="utf-8"))["runs"]]
    except FileNotFoundError:
        return []
    except (ValueError, KeyError, TypeError) as failure:
        raise Failure(f"{path} does not hold the figures of a comparison: {failure}") from None


def save(path: Path, runs: list[Run]) -> None:
    staged = path.with_suffix(".new")
    staged.write_text(json.dumps({"runs": list(map(asdict, runs))}, indent=1) + "\n")
    staged.replace(path)
