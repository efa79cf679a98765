"""The Markdown report, and its charts, from the raw figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import chart
from results import Run, latest
from rows import Line, Row, Section, Sweep, Target

FULL_ROUNDS, FULL_HOLD_SECONDS = 3, 60

_MET, _MISSED, _UNDECIDED = "met", "**missed**", "run too short"
_COLUMNS = ("Row", "Figure", "Baton", "Against", "Ratio", "Target", "Result", "Of the ceiling",
            "Run")
_METHOD = """\
Each figure is the median of its rounds, and each ratio the median of the rounds' ratios. Ranges are
in parentheses. A target applies to the ratio if there is one, unless it says "Baton's". The ceiling
is the rate of a gRPC echo with the same connections, trips, bytes and syncs, which does no other
work. Servers and load generators share the machine."""


def show(number: float) -> str:
    """Three significant digits."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def _spread(values: Sequence[float]) -> str:
    least, most = show(min(values)), show(max(values))
    return least if least == most else f"{show(median(values))} ({least}–{most})"


def _table_line(*cells: object) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"


def verdict(target: Target, values: Sequence[float]) -> str:
    if not values:
        return _UNDECIDED
    judged = values if target.always else [median(values)]
    return _MET if all(map(target.holds, judged)) else _MISSED


def _cells(run: Run, row: Row, line: Line) -> list[str]:
    """From "Figure" to "Result"."""
    ours = run.values(row, row.ours, line.figure)
    for probe in line.less:
        ours = [mine - part for mine, part in zip(ours, run.values(row, probe, line.figure))]
    judged = ours
    cells = [line.title, _spread(ours) if ours else "", "", ""]
    if line.against:
        theirs = run.values(row, line.against, line.figure)
        judged = [mine / other for mine, other in zip(ours, theirs)]
        if judged:
            cells[1:] = [show(median(ours)), f"{line.against_name} {show(median(theirs))}",
                         _spread(judged)]
    if not (target := line.target):
        return [*cells, "", ""]
    wanted = f"{target.relation} {target.bound:g}" + " in every round" * target.always
    return [*cells, "Baton's " * target.absolute + wanted,
            verdict(target, ours if target.absolute else judged)]


def _share(run: Run, row: Row) -> str:
    if not row.ceiling:
        return ""
    ceilings = run.values(row, row.ceiling, "rate")
    shares = [ours / most for ours, most in zip(run.values(row, row.ours, "rate"), ceilings)]
    percent = 100 * median(shares)
    return f"{percent:.{int(percent < 10)}f}% of {show(median(ceilings))}"


def _chart(run: Run, sweep: Sweep) -> str:
    return chart.render(sweep.title, [
        chart.Series(name, *({clients: run.values(sweep, probe, figure)
                              for clients, probe in probes.items()}
                             for figure in ("rate", "p99_us")))
        for name, probes in sweep.series.items()])


class Report:
    def __init__(self, sections: Sequence[Section], runs: list[Run]) -> None:
        self._runs = runs
        self._verdicts: Counter[str] = Counter()
        self._absent: list[str] = []
        self._failed: dict[str, dict[str, str]] = {}
        self._rounds: dict[int, set[int]] = {}  # Of the entries shown, by the number of their run.
        self.charts: dict[str, str] = {}        # By file name.
        body = [block for section in sections for block in self._section(section)]
        self.markdown = "\n\n".join(["# Baton beside its peers", self._summary(), _METHOD, *body,
                                     *self._failures(), *self._settings()]) + "\n"

    def write(self, folder: Path) -> None:
        for name, text in (self.charts | {"report.md": self.markdown}).items():
            (folder / name).write_text(text, encoding="utf-8")

    def _section(self, section: Section) -> Iterator[str]:
        table: list[str] = []
        images = []
        for entry in section.entries:
            if not (run := latest(self._runs, entry)):
                self._absent.append(entry.name)
            elif failures := run.failures_of(entry):
                self._failed[entry.name] = failures
            else:
                number = self._runs.index(run) + 1
                self._rounds.setdefault(number, set()).add(run.rounds_of(entry))
                if isinstance(entry, Row):
                    table += self._row(run, entry, number)
                else:
                    self.charts[f"{entry.title}.svg"] = _chart(run, entry)
                    images.append(f"![{entry.title}, from run {number}]({entry.title}.svg)")
        if table or images:
            yield from (f"## {section.title}", section.text, *images)
        if table:
            yield "\n".join([_table_line(*_COLUMNS), "|---" * len(_COLUMNS) + "|", *table])

    def _row(self, run: Run, row: Row, number: int) -> Iterator[str]:
        for line in row.lines:
            cells = _cells(run, row, line)
            self._verdicts[cells[-1]] += 1
            if line is row.lines[0]:
                yield _table_line(f"`{row.name}`", *cells, _share(run, row), number)
            else:
                yield _table_line("", *cells, "", "")

    def _summary(self) -> str:
        counts = self._verdicts
        text = f"Targets: {counts[_MET]} met, {counts[_MISSED]} missed"
        text += f", {counts[_UNDECIDED]} undecided." if counts[_UNDECIDED] else "."
        for what, names in (("Failed", list(self._failed)), ("Not measured", self._absent)):
            if names:
                text += f" {what}: {', '.join(f'`{name}`' for name in names)}."
        return text

    def _failures(self) -> Iterator[str]:
        for name, failures in self._failed.items():
            yield f"## `{name}` failed"
            for label, why in failures.items():
                yield "\n".join(f"    {line}" for line in f"{label}: {why}".splitlines())

    def _settings(self) -> Iterator[str]:
        for number, rounds in sorted(self._rounds.items()):
            run = self._runs[number - 1]
            counts = " or ".join(map(str, sorted(rounds)))
            if min(rounds) < FULL_ROUNDS:
                counts += f"; the targets ask for {FULL_ROUNDS}"
            hold = f"{run.hold:g} s"
            if run.hold < FULL_HOLD_SECONDS:
                hold += f"; the targets ask for {FULL_HOLD_SECONDS} s"
            facts = {"Rounds": counts, "A measurement": f"{run.seconds:g} s",
                     "A held measurement": hold} | run.setting
            if stolen := [figures["stolen_percent"] for taken in run.rounds.values()
                          for figures in taken if "stolen_percent" in figures]:
                facts["Processor time taken by the host"] = (
                    f"{median(stolen):.1f}% as a median, and at most {max(stolen):.1f}%")
            yield f"## Run {number}"
            yield "\n".join(["| | |", "|---|---|", *(_table_line(*fact) for fact in facts.items())])
