"""Measures Baton in turn with its peers, and writes a report, charts and the raw figures."""

import argparse
import fcntl
import math
import os
import re
import signal
import sys
import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path

import results
import setting
from catalog import ENTRIES, SECTIONS
from lab import Lab, Probe
from processes import ROOT, Failure
from report import FULL_ROUNDS, Report, show
from results import Run
from rows import Entry
from steal import least_disturbed


def select(patterns: Sequence[str], quick: bool) -> list[Entry]:
    """A whole name picks only that entry or section. Anything else is a regular expression."""
    if not patterns:
        return [entry for entry in ENTRIES if not (quick and entry.slow)]
    names = [entry.name for entry in ENTRIES]
    known = {name: [name] for name in names} | {
        section.name: [entry.name for entry in section.entries] for section in SECTIONS}
    picked: set[str] = set()
    for pattern in patterns:
        try:
            found = known.get(pattern) or [n for n in names if re.search(pattern, n)]
        except re.error as failure:
            raise Failure(f"{pattern!r} is not a regular expression: {failure}") from None
        if not found:
            raise Failure(f"no row matches {pattern!r}; --list names them")
        picked.update(found)
    return [entry for entry in ENTRIES if entry.name in picked]


def plan(entries: Sequence[Entry]) -> list[Probe]:
    """One round: each probe once, beside the others of its subject."""
    probes: dict[str, Probe] = {}
    subjects: dict[Hashable, list[Probe]] = {}
    for probe in (probe for entry in entries for probe in entry.probes()):
        if probe.label() not in probes:
            probes[probe.label()] = probe
            subjects.setdefault(probe.subject(), []).append(probe)
    return [probe for group in subjects.values() for probe in group]


def measure(lab: Lab, probes: Sequence[Probe], rounds: int, run: Run,
            save: Callable[[], None]) -> None:
    """Whole rounds, so that a run which is cut short has fewer rounds and not fewer rows."""
    for turn, probe in enumerate(list(probes) * rounds, 1):
        if (label := probe.label()) in run.failures:
            continue
        started = time.monotonic()
        try:
            figures = least_disturbed(partial(probe.measure, lab))
        except Failure as failure:
            run.failures[label] = str(failure)
            outcome = f"FAILED: {failure}"
        else:
            run.rounds.setdefault(label, []).append(figures)
            outcome = f"{show(figures['rate'])} a second"
        save()
        print(f"[{turn}/{rounds * len(probes)}, {time.monotonic() - started:.1f} s] {label}: "
              f"{outcome}", file=sys.stderr)


def _seconds(text: str) -> float:
    if not 0.1 <= (seconds := float(text)) < math.inf:
        raise argparse.ArgumentTypeError("must be at least 0.1")
    return seconds


def _rounds(text: str) -> int:
    if (rounds := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return rounds


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__,
                                     allow_abbrev=False)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW",
        help="a row's name, a regular expression, or one of the sections "
             f"{', '.join(section.name for section in SECTIONS)}; all by default")
    add("--list", action="store_true", help="print the rows' names, and measure nothing")
    add("--report", action="store_true", help="write the report again from the saved figures")
    add("--quick", action="store_true",
        help="one round of 1 s, holds of 3 s, and none of no-collapse, size, charts and "
             "cluster-steady")
    add("--rounds", type=_rounds, metavar="N", help=f"default {FULL_ROUNDS}")
    add("--seconds", type=_seconds, metavar="S", help="of one measurement; default 4")
    add("--hold", type=_seconds, metavar="S",
        help="of a held one, and the furthest back that past-read reads; "
             "default 15 times --seconds")
    add("--out", type=Path, default=ROOT / "build/compare", metavar="DIR",
        help="where earlier runs are merged with this one; default build/compare")
    add("--programs", type=Path, default=ROOT / "build/bin", metavar="DIR",
        help="where Baton's are; default build/bin")
    options = parser.parse_intermixed_args()
    options.rounds = options.rounds or (1 if options.quick else FULL_ROUNDS)
    options.seconds = options.seconds or (1 if options.quick else 4)
    options.hold = options.hold or options.seconds * (3 if options.quick else 15)
    return options


def _compare(options: argparse.Namespace, entries: Sequence[Entry], path: Path) -> None:
    programs = options.programs.resolve()
    runs = results.load(path)
    run = Run(setting.describe(programs), options.seconds, options.hold,
              [entry.name for entry in entries])
    runs.append(run)
    for name, value in run.setting.items():
        print(f"{name}: {value}", file=sys.stderr)
    try:
        with Lab(programs, options.seconds, options.hold) as lab:
            measure(lab, plan(entries), options.rounds, run, lambda: results.save(path, runs))
    finally:
        _publish(runs, path.parent)
    if run.failures:
        raise Failure(f"{len(run.failures)} of the measurements failed")


def _publish(runs: list[Run], folder: Path) -> None:
    report = Report(SECTIONS, runs)
    report.write(folder)
    print(report.markdown, flush=True)
    print(f"Wrote {folder / 'report.md'}", file=sys.stderr)


def main() -> None:
    options = _parse()
    entries = select(options.rows, options.quick)
    path = options.out / "results.json"
    if options.list:
        print("\n".join(entry.name for entry in entries))
    elif options.report:
        if not (runs := results.load(path)):
            raise Failure(f"there are no figures in {path}")
        _publish(runs, options.out)
    else:
        options.out.mkdir(parents=True, exist_ok=True)
        try:  # Held until we exit.
            fcntl.flock(os.open(options.out, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Failure(f"another comparison is writing to {options.out}") from None
        _compare(options, entries, path)


if __name__ == "__main__":
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)  # So that the servers are stopped.
    try:
        main()
    except (Failure, OSError) as failure:
        sys.exit(f"compare: {failure}")
    except KeyboardInterrupt:
        sys.exit("compare: interrupted; what was measured is saved")
