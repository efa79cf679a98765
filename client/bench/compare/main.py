"""Runs Baton and its peers in turn, and prints a Markdown table of the ratios."""

import argparse
import functools
import re
import sys
from statistics import median

from probes import Figures
from rows import ROWS, Probe, Row
from servers import Failure, find, run


@functools.cache  # Rows share their measurements.
def measure(probe: Probe, seconds: float, _round: int) -> Figures:
    return probe(seconds)


def show(number: float) -> str:
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def compare(row: Row, seconds: float, rounds: int) -> list[str]:
    seconds *= row.length
    pairs = [(measure(row.ours, seconds, i), measure(row.peer, seconds, i)) for i in range(rounds)]
    ratios = [ours[row.figure] / peer[row.figure] for ours, peer in pairs]
    notes = [f"{name} {show(median(ours[name] for ours, _ in pairs))}" for name in row.notes]
    return [row.name if row.figure == "rate" else f"{row.name}: {row.figure}",
            show(median(ours[row.figure] for ours, _ in pairs)),
            f"{row.peer_name} {show(median(peer[row.figure] for _, peer in pairs))}",
            f"{show(median(ratios))} ({show(min(ratios))}–{show(max(ratios))})",
            row.target, "; ".join(notes)]


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as failure:
        raise argparse.ArgumentTypeError(str(failure)) from None


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    parser.add_argument("rows", nargs="?", type=pattern, default="",
                        help="a regular expression that picks rows by name")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, 100), metavar="N")
    parser.add_argument("--seconds", type=float, default=4,
                        help="of one run; the long rows take fifteen times this")
    options = parser.parse_args()
    rows = [row for row in ROWS if options.rows.search(row.name)]
    if not rows:
        parser.error("no row has such a name")

    for program in (find("postgres"), find("valkey-server", "redis-server")):
        print(run(program, "--version"))
    print("| Workload and clients | Baton | Against | Ratio (range) | Target | |")
    print("|---" * 6 + "|")
    failed = 0
    for row in rows:
        try:
            print(f"| {' | '.join(compare(row, options.seconds, options.rounds))} |", flush=True)
        except Failure as failure:
            print(f"{row.name}: {failure}", file=sys.stderr)
            failed += 1
    if failed:
        raise Failure(f"{failed} of the rows could not be measured")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"compare: {failure}")
