"""From figures to tables and charts. The figures are made up, and nothing is measured."""

import re
import subprocess
import sys
from dataclasses import dataclass
from xml.etree import ElementTree

import chart
import main
import pytest
import results
import steal
from catalog import ENTRIES, SECTIONS
from lab import Probe
from processes import Failure
from report import Report, show
from results import Run
from rows import Line, Row, Section, Sweep, Target

SVG = "{http://www.w3.org/2000/svg}"


@dataclass(frozen=True)
class Named(Probe):
    """Takes its figures from a "lab" that is a dictionary of lists."""

    name: str

    def label(self):
        return self.name

    def subject(self):
        return self.name[0]

    def measure(self, lab):
        if isinstance(rate := lab[self.name].pop(0), BaseException):
            raise rate
        return {"rate": rate}


def versus(name, target, ours="ours", ceiling=None):
    return Row(name, Named(ours), (Line("rate", "rate", target, "Peer", Named("peer")),), ceiling)


def run_of(rows, hold=60, **rates):
    return Run({"Hardware": "a | b"}, 4, hold, [row.name for row in rows],
               {label: [{"rate": rate} for rate in rounds] for label, rounds in rates.items()})


def markdown(rows, *runs):
    return Report([Section("name", "Title", "Text.", tuple(rows))], list(runs)).markdown


def cells(text, name):
    return re.search(rf"^\| `{name}` \| (.*) \|$", text, re.MULTILINE)[1].split(" | ")


def tool(*arguments):
    return subprocess.run([sys.executable, "-B", main.__file__, *arguments], capture_output=True,
                          text=True)


def test_numbers_have_three_digits():
    assert list(map(show, (1234567, 999.6, 12.34, 0.04567, 0, -1234))) == [
        "1,230,000", "1,000", "12.3", "0.0457", "0", "-1,230"]


def test_a_ratio_is_the_median_of_the_rounds_ratios():
    rows = [versus("row", Target("≥", 2.5), ceiling=Named("echo"))]
    text = markdown(rows, run_of(rows, ours=[100, 300, 200], peer=[50, 60, 200],
                                 echo=[400, 1000, 1000]))
    # The medians' ratio, 200 / 60, would have met it.
    assert cells(text, "row") == ["rate", "200", "Peer 60", "2 (1–5)", "≥ 2.5", "**missed**",
                                  "25% of 1,000", "1"]
    assert "Targets: 0 met, 1 missed." in text


@pytest.mark.parametrize("target, result", [
    (Target("≥", 2), "met"), (Target("≥", 2.01), "**missed**"), (Target("≤", 2), "met"),
    (Target("≤", 1.99), "**missed**"), (Target("<", 2), "**missed**"), (Target("<", 2.01), "met"),
    (Target("≤", 2, always=True), "**missed**"), (Target("≤", 3, always=True), "met"), (None, "")])
def test_targets(target, result):
    rows = [Row("row", Named("ours"), (Line("rate", "rate", target),))]
    shown = cells(markdown(rows, run_of(rows, ours=[1, 3, 2])), "row")
    assert (shown[1], shown[5]) == ("2 (1–3)", result)


@pytest.mark.parametrize("ours, result", [(190, "met"), (191, "**missed**")])
def test_an_absolute_target_ignores_the_ratio_beside_it(ours: int, result: str) -> None:
    rows = [versus("row", Target("≤", 190, absolute=True))]
    shown = cells(markdown(rows, run_of(rows, ours=[ours], peer=[100])), "row")
    assert shown[1:6] == [str(ours), "Peer 100", show(ours / 100), "Baton's ≤ 190", result]


def test_parts_are_taken_away_round_by_round() -> None:
    rows = [Row("row", Named("ours"), (Line("left", "rate", less=(Named("a"), Named("b"))),))]
    assert [probe.label() for probe in main.plan(rows)] == ["ours", "a", "b"]
    text = markdown(rows, run_of(rows, ours=[100, 300, 200], a=[50, 60, 130], b=[10, 20, 30]))
    assert cells(text, "row")[1] == "40 (40–220)"  # The medians would leave 120.


def test_a_figure_that_the_run_could_not_show_is_not_met():
    rows = [Row("row", Named("ours"), (Line("lag", "lag", Target("≤", 1, always=True)),))]
    text = markdown(rows, run_of(rows, ours=[1]))
    assert cells(text, "row")[5] == "run too short"
    assert "0 met, 0 missed, 1 undecided" in text


def test_short_runs_are_owned_up_to():
    rows = [versus("row", None)]
    short = markdown(rows, run_of(rows, hold=10, ours=[1, 1], peer=[1, 1]))
    assert "| Rounds | 2; the targets ask for 3 |" in short
    assert "| A held measurement | 10 s; the targets ask for 60 s |" in short
    assert "| Hardware | a \\| b |" in short
    assert "ask for" not in markdown(rows, run_of(rows, ours=[1] * 3, peer=[1] * 3))


def test_runs_merge_by_whole_rows(tmp_path):
    rows = [versus("a", None), versus("b", None), versus("c", None, ours="other")]
    runs = [run_of(rows[:2], ours=[10], peer=[1]),
            run_of(rows[1:2], ours=[40, 1000], peer=[2]),  # Interrupted in its second round.
            run_of(rows, ours=[7])]                        # And in its first.
    results.save(tmp_path / "results.json", runs)
    text = markdown(rows, *results.load(tmp_path / "results.json"))
    assert [cells(text, name)[i] for name in "ab" for i in (1, 3, 7)] == [
        "10", "10", "1", "40", "20", "2"]
    assert "Not measured: `c`." in text
    assert "## Run 2" in text and "## Run 3" not in text


def test_a_failure_hides_older_figures_and_spares_other_rows(monkeypatch):
    monkeypatch.setattr(steal, "read_ticks", lambda: (0, 0))
    rows = [versus("a", None), versus("b", None, ours="other")]
    run = run_of(rows)
    saved = []
    lab = {"ours": [1, Failure("it broke\n# badly")], "peer": [1, 1, 1], "other": [2, 2, 2]}
    main.measure(lab, main.plan(rows), 3, run, lambda: saved.append(len(run.rounds)))
    assert lab == {"ours": [], "peer": [], "other": []}  # The peer ran once a round, for both.
    assert len(saved) == 8

    text = markdown(rows, run_of(rows[:1], ours=[5], peer=[1]), run)
    assert "Failed: `a`." in text and "| `a` |" not in text
    assert "    ours: it broke\n    # badly" in text
    assert cells(text, "b")[3] == "2"
    assert "| Processor time taken by the host | 0.0% as a median, and at most 0.0% |" in text


def test_probes_of_one_subject_are_neighbours():
    rows = [versus("a", None, ours="one"), versus("b", None, ours="other")]
    assert [probe.label() for probe in main.plan(rows)] == ["one", "other", "peer"]


def test_rows_are_picked_by_name_or_pattern():
    def names(*patterns, quick=False):
        return [entry.name for entry in main.select(patterns, quick)]

    assert names("hot-key-10") == ["hot-key-10"]
    assert names("ycsb-f", "^ssi") == ["ssi-32", "ssi-256", "ycsb-f"]
    assert "ten-times-the-keys" in set(names()) - set(names(quick=True))
    assert names("ten-times", quick=True) == ["ten-times-the-keys"]
    assert tool("--list").stdout.split() == names()
    assert len(set(names())) == len(ENTRIES)


def test_the_sections_divide_the_whole_run() -> None:
    parts = [main.select([section.name], quick=False) for section in SECTIONS]
    assert [entry for part in parts for entry in part] == ENTRIES
    assert not {section.name for section in SECTIONS} & {entry.name for entry in ENTRIES}


def test_bad_input_is_refused_by_name(tmp_path):
    (tmp_path / "results.json").write_text("[]")
    for arguments, complaint in [
            (["ycsb-z"], "no row matches 'ycsb-z'"), (["("], "not a regular expression"),
            (["--seconds", "nan"], "--seconds"), (["--rounds", "0"], "--rounds"),
            (["--report", "--out", tmp_path / "none"], "there are no figures"),
            (["--out", tmp_path], "does not hold the figures")]:
        done = tool(*arguments)
        assert done.returncode != 0 and complaint in done.stderr and "Traceback" not in done.stderr
    assert (tmp_path / "results.json").read_text() == "[]"


def test_the_whole_catalog_is_reported(tmp_path):
    figures = {line.figure: 1.0 for row in ENTRIES if isinstance(row, Row) for line in row.lines}
    results.save(tmp_path / "results.json", [
        Run({}, 4, 60, [entry.name for entry in ENTRIES],
            {probe.label(): [figures] for probe in main.plan(ENTRIES)})])
    assert tool("--report", "--out", tmp_path).returncode == 0
    text = (tmp_path / "report.md").read_text()
    assert all(f"## {section.title}" in text for section in SECTIONS)
    for entry in ENTRIES:
        if isinstance(entry, Sweep):
            assert f"({entry.title}.svg)" in text
            assert ElementTree.parse(tmp_path / f"{entry.title}.svg").getroot().tag == f"{SVG}svg"
        else:
            assert len(cells(text, entry.name)) == 8


def test_points_lie_where_the_axes_say():
    rates = {1: [100], 10: [500, 1000, 2000], 1000: [10_000]}
    latencies = {1: [1e6], 10: [1000], 1000: [10]}
    root = ElementTree.fromstring(chart.render("a<b", [chart.Series("x&y", rates, latencies)]))
    labels = [(text.text, float(text.get("x")), float(text.get("y")))
              for text in root.iter(f"{SVG}text")]
    assert {"x&y", "a<b: commits a second"} <= {text for text, _, _ in labels}
    ticks = {text.text: float(text.get("y")) - 4 for text in root.iter(f"{SVG}text")
             if text.get("text-anchor") == "end"}

    left, right = ([tuple(map(float, point.split(","))) for point in line.get("points").split()]
                   for line in root.iter(f"{SVG}polyline"))
    assert [y for _, y in left] == pytest.approx([ticks[t] for t in ("100", "1,000", "10,000")])
    assert [y for _, y in right] == pytest.approx([ticks[t] for t in ("1 s", "1 ms", "10 µs")])
    assert left[0][1] > left[1][1] > left[2][1]
    for points in (left, right):
        one, ten, thousand = (x for x, _ in points)
        assert thousand - ten == pytest.approx(2 * (ten - one), abs=0.3)
        assert {("1", one), ("10", ten), ("1,000", thousand)} <= {label[:2] for label in labels}


def luminance(colour):
    parts = [int(colour[i:i + 2], 16) / 255 for i in (1, 3, 5)]
    linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055)**2.4 for p in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_every_colour_shows_on_light_and_dark_pages():
    series = [chart.Series("s", {1: [1]}, {1: [1]})] * len(chart.STYLES)
    colours = set(re.findall(r"#[0-9a-f]{6}", chart.render("t", series)))
    assert len(colours) == 4
    for colour in colours:
        for page in ("#ffffff", "#0d1117"):
            dark, light = sorted(map(luminance, (colour, page)))
            assert (light + 0.05) / (dark + 0.05) >= 3, (colour, page)
