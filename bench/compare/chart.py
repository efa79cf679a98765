"""Throughput and p99 against clients, as SVG.

An image cannot learn the colour of the page around it. So there is no background, and every colour
has a contrast of 3 or more with both white and near-black.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from xml.sax.saxutils import escape

INK = "#737d89"
# Colour for the product, and dashes for a connection each, in the order of the series.
STYLES = (("#2f7fe0", ""), ("#2f7fe0", "6 4"), ("#d4572a", ""), ("#d4572a", "6 4"),
          ("#1f9468", "2 4"))

_WIDTH, _HEIGHT = 900, 400
_PANEL_WIDTH, _TOP, _BOTTOM = 350, 40, 310
_LEFTS = (82, 525)

Points = dict[int, list[float]]  # For each number of clients, a value from each round.


@dataclass(frozen=True)
class Series:
    name: str
    rate: Points
    p99_us: Points


def _count(value: float) -> str:
    return f"{value:,.0f}" if value >= 1 else f"{value:g}"


def _duration(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= size:
            return f"{microseconds / size:.3g} {unit}"
    return f"{microseconds:.3g} µs"


def _text(x: float, y: float, text: str, anchor: str, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>{escape(text)}</text>'


def _stroke(index: int) -> str:
    colour, dashes = STYLES[index]
    return (f'fill="none" stroke="{colour}" stroke-width="2"' +
            (f' stroke-dasharray="{dashes}"' if dashes else ""))


def _marker(index: int, x: float, y: float, title: str) -> str:
    """A shape for each product too, for readers who cannot tell the colours apart."""
    shape = ("m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z", "m0-5l5 8.5h-10z")
    return (f'<path d="M{x:.1f} {y:.1f}{shape[index // 2]}" fill="{STYLES[index][0]}">'
            f"<title>{escape(title)}</title></path>")


def _panel(left: float, title: str, curves: Sequence[tuple[str, Points]],
           spell: Callable[[float], str]) -> Iterator[str]:
    """Both axes are logarithmic, and the upright one spans whole powers of ten."""
    clients = sorted({count for _, points in curves for count in points})
    values = [value for _, points in curves for rounds in points.values() for value in rounds]
    low = math.floor(math.log10(min(values)))
    high = max(math.ceil(math.log10(max(values))), low + 1)

    def x(count: int) -> float:
        span = math.log(clients[-1] / clients[0]) or 1
        return left + 10 + (_PANEL_WIDTH - 20) * math.log(count / clients[0]) / span

    def y(value: float) -> float:
        return _BOTTOM - (_BOTTOM - _TOP) * (math.log10(value) - low) / (high - low)

    yield _text(left, _TOP - 18, title, "start", ' font-size="15" font-weight="bold"')
    for tick in (10.0**power for power in range(low, high + 1)):
        yield f'<path d="M{left} {y(tick):.1f}h{_PANEL_WIDTH}" stroke="{INK}" opacity="0.3"/>'
        yield _text(left - 8, y(tick) + 4, spell(tick), "end")
    for count in clients:
        yield _text(x(count), _BOTTOM + 18, _count(count), "middle")
    yield _text(left + _PANEL_WIDTH / 2, _BOTTOM + 38, "clients", "middle")

    for index, (name, points) in reversed(list(enumerate(curves))):  # The first is on top.
        places = " ".join(f"{x(n):.1f},{y(median(points[n])):.1f}" for n in sorted(points))
        yield f'<polyline points="{places}" {_stroke(index)}/>'
        for count, rounds in points.items():
            yield (f'<path d="M{x(count):.1f} {y(min(rounds)):.1f}V{y(max(rounds)):.1f}" '
                   f'stroke="{STYLES[index][0]}"/>')
            yield _marker(index, x(count), y(median(rounds)),
                          f"{name}, {count}: {spell(median(rounds))}")


def _legend(series: Sequence[Series]) -> Iterator[str]:
    left, y = 14.0, _HEIGHT - 20
    for index, one in enumerate(series):
        yield f'<path d="M{left:.1f} {y}h34" {_stroke(index)}/>'
        yield _marker(index, left + 17, y, one.name)
        yield _text(left + 39, y + 4, one.name, "start", ' font-size="12"')
        left += 48 + 6.2 * len(one.name)


def render(title: str, series: Sequence[Series]) -> str:
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" fill="{INK}" font-size="13" '
        'font-family="Helvetica, Arial, sans-serif">',
        f"<title>{escape(title)}: throughput and p99 against clients</title>",
        *_panel(_LEFTS[0], f"{title}: commits a second", [(s.name, s.rate) for s in series],
                _count),
        *_panel(_LEFTS[1], "p99 latency", [(s.name, s.p99_us) for s in series], _duration),
        *_legend(series),
        "</svg>\n"])
