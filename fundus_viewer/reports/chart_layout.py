"""Where everything in a chart goes: its ticks, its marks and its labels, as shapes that any painter can draw.

x runs right and y down, in the painter's own units. Every size follows from `em`, the height of the lettering.
"""

import datetime
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Point
from fundus_viewer.reports.chart import Chart, Ink, Ranged, Spot

MONTH_STEPS = (3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000)
LAST_DAY = datetime.date.max.toordinal()
LINE = 1.3
"""The height of a line of text, in ems, as are the sizes below."""
TICK_GAP = 2.4
MOST_TICKS = 8
DOT = 0.33
REACH = 1.6
"""How near the pointer must be to a mark."""
LABEL_RISES = (1.15, 2.3, 3.5, 4.7)
"""How far above or below its mark a label may stand. From the second on, a line leads to it."""
HATCH_GAP = 0.55


class Stroke(NamedTuple):
    points: Sequence[Point]
    ink: Ink
    width: float
    dashed: bool = False


class Fill(NamedTuple):
    points: Sequence[Point]
    ink: Ink
    opacity: float


class Dot(NamedTuple):
    centre: Point
    radius: float
    ink: Ink
    hollow: bool = False


class Text(NamedTuple):
    start: Point
    """The left end of its baseline."""
    text: str
    ink: Ink


type Shape = Stroke | Fill | Dot | Text


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def around(centre: Point, width: float, height: float) -> Box:
        x, y = centre
        return Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def corners(self) -> list[Point]:
        return [(self.left, self.top), (self.right, self.top), (self.right, self.bottom), (self.left, self.bottom)]

    def holds(self, point: Point) -> bool:
        return self.left <= point[0] <= self.right and self.top <= point[1] <= self.bottom

    def meets(self, other: Box) -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


class Readout(NamedTuple):
    place: Point
    text: str
    visit: int | None = None
    """Only a visit of the chart's own series."""


@dataclass
class Layout:
    plot: Box
    reach: float
    shapes: list[Shape] = field(default_factory=list)
    """From the back to the front."""
    marks: list[Readout] = field(default_factory=list)
    regions: list[tuple[Box, str]] = field(default_factory=list)

    @property
    def places(self) -> dict[int, Point]:
        """By visit."""
        return {mark.visit: mark.place for mark in self.marks if mark.visit is not None}

    def readout_at(self, point: Point) -> Readout | None:
        """Of the nearest mark within reach, or else of the region that holds the point."""
        nearest = min(self.marks, key=lambda mark: math.dist(mark.place, point), default=None)
        if nearest and math.dist(nearest.place, point) <= self.reach:
            return nearest
        return next((Readout(point, text) for box, text in self.regions if box.holds(point)), None)


def value_ticks(top: float, most: int) -> list[float]:
    """From zero to `top` or just beyond, in at most so many steps of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(top / most))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power * most >= top)
    return [round(n * step, 9) for n in range(math.ceil(round(top / step, 9)) + 1)]


def date_ticks(first: float, last: float, room: float, width_of: Callable[[str], float]) -> list[tuple[float, str]]:
    """The first days of evenly spaced months or years, as many as have `room` for their names."""
    start, stop = (datetime.date.fromordinal(round(min(max(day, 1), LAST_DAY))) for day in (first, last))
    ticks: list[tuple[float, str]] = []
    for step in MONTH_STEPS:
        months = [n for n in range(12 * start.year, 12 * stop.year + 12) if n % step == 0]
        dates = [datetime.date(n // 12, n % 12 + 1, 1) for n in months]
        form = "%Y" if step >= 12 else "%b %Y"
        ticks = [(date.toordinal(), date.strftime(form)) for date in dates if start <= date <= stop]
        needed = max((width_of(f"{name}    ") for _, name in ticks), default=0)
        if all((b - a) / (last - first) * room >= needed for (a, _), (b, _) in pairwise(ticks)):
            break
    return ticks


def lay_out(chart: Chart, width: float, height: float, em: float, width_of: Callable[[str], float]) -> Layout:
    """`width_of` measures a text in the painter's lettering."""
    if not chart.spots:
        start = max((width - width_of(chart.empty)) / 2, 0), height / 2
        return Layout(Box(0, 0, width, height), 0, [Text(start, chart.empty, Ink.FAINT)])
    return _Placer(chart, width, height, em, width_of).placed()


class _Placer:
    def __init__(self, chart: Chart, width: float, height: float, em: float, width_of: Callable[[str], float]) -> None:
        self.chart = chart
        self.width = width
        self.em = em
        self.width_of = width_of
        self.thin = em / 12
        self.headings_top = (LINE + 0.45) * em
        top = self.headings_top + (chart.headings * LINE + 0.4) * em
        bottom = height - (LINE + 0.5) * em
        most = int(np.clip((bottom - top) / (TICK_GAP * em), 2, MOST_TICKS))
        self.ticks = value_ticks(chart.top, most + 1)
        self.top = max(min(self.ticks[-1], 1.06 * chart.top), self.ticks[-2])
        self.ticks = [tick for tick in self.ticks if tick <= self.top]
        left = max(width_of(f"{tick:,.10g}") for tick in self.ticks) + 0.6 * em
        self.plot = Box(left, top, width - 0.2 * em, bottom)
        first, last = chart.span
        margin = (last - first) * 0.9 * em / max(self.plot.right - left - 1.8 * em, em)
        self.first = first - margin
        self.last = last + margin
        self.layout = Layout(self.plot, REACH * em)
        self.add = self.layout.shapes.append
        self.taken: list[Box] = []
        """What a label must not cover."""

    def placed(self) -> Layout:
        self._stretches()
        self._axes()
        self._lines()
        self._forecast()
        self._injections()
        self._fellow()
        self._spots()
        self._reasons()
        self._key()
        return self.layout

    def _at(self, x: float, y: float) -> Point:
        plot = self.plot
        across = min(max((x - self.first) / (self.last - self.first), 0), 1)
        up = min(max(y / self.top, 0), 1)
        return plot.left + across * (plot.right - plot.left), plot.bottom - up * (plot.bottom - plot.top)

    def _write(self, centre: Point, text: str, ink: Ink = Ink.FAINT) -> None:
        """Centred on a point, but kept within the chart."""
        width = self.width_of(text)
        left = max(min(centre[0] - width / 2, self.width - width), 0)
        self.add(Text((left, centre[1] + 0.36 * self.em), text, ink))

    def _line(self, points: Sequence[Point], ink: Ink, weight: float, dashed: bool = False) -> None:
        """One that labels keep clear of."""
        self.add(Stroke(points, ink, weight * self.thin, dashed))
        for a, b in pairwise(points):
            steps = np.linspace(a, b, 2 + int(math.dist(a, b) / self.em))
            self.taken += [Box.around((x, y), self.thin, self.thin) for x, y in steps.tolist()]

    def _axes(self) -> None:
        plot = self.plot
        for tick in self.ticks:
            y = self._at(0, tick)[1]
            name = f"{tick:,.10g}"
            self.add(Stroke([(plot.left, y), (plot.right, y)], Ink.GRID if tick else Ink.FAINT, self.thin))
            self._write((plot.left - 0.45 * self.em - self.width_of(name) / 2, y), name)
        for day, name in self._time_ticks():
            x = self._at(day, 0)[0]
            self.add(Stroke([(x, plot.bottom), (x, plot.bottom + 0.3 * self.em)], Ink.FAINT, self.thin))
            self._write((x, plot.bottom + 1.1 * self.em), name)

    def _time_ticks(self) -> list[tuple[float, str]]:
        room = self.plot.right - self.plot.left
        if self.chart.dated:
            return date_ticks(self.first, self.last, room, self.width_of)
        places = range(int(self.chart.spots[0].x), int(self.chart.spots[-1].x) + 1)
        step = math.ceil(self.width_of(f"Image {places[-1] + 1}    ") * (self.last - self.first) / room)
        return [(place, f"Image {place + 1}") for place in places[::step]]

    def _column(self, start: float, stop: float) -> Box:
        """A span of time, from its heading down to the axis."""
        return Box(self._at(start, 0)[0], self.headings_top, self._at(stop, 0)[0], self.plot.bottom)

    def _heading(self, column: Box, line: int, choices: Iterable[str], ink: Ink) -> bool:
        """The first of the choices that fits, if any does."""
        room = column.right - column.left - 0.3 * self.em
        text = next((text for text in choices if self.width_of(text) <= room), None)
        if text:
            self._write(((column.left + column.right) / 2, column.top + (line + 0.6) * LINE * self.em), text, ink)
        return bool(text)

    def _stretches(self) -> None:
        for stretch in self.chart.stretches:
            column = self._column(stretch.start, stretch.stop)
            if stretch.treated:
                self.add(Fill(column.corners, Ink.TREATMENT, 0.13))
            if self._heading(column, 0, stretch.names, Ink.TREATMENT if stretch.treated else Ink.FAINT):
                self._heading(column, 1, stretch.rates, Ink.TEXT)
            self.layout.regions.append((column, stretch.readout))

    def _edges(self, line: Sequence[Ranged]) -> tuple[list[Point], list[Point]]:
        return [self._at(one.x, one.low) for one in line], [self._at(one.x, one.high) for one in line]

    def _lines(self) -> None:
        for line in filter(None, self.chart.lines):
            low, high = self._edges(line)
            self.add(Fill(low + high[::-1], Ink.EYE, 0.2))
            self._line([self._at(one.x, one.y) for one in line if one.y >= 0], Ink.EYE, 1.6)

    def _forecast(self) -> None:
        """Hatched, dashed, named, without dots and behind a dividing line: nothing measured looks like it."""
        forecast = self.chart.forecast
        if not forecast:
            return
        low, high = self._edges(forecast)
        column = self._column(forecast[0].x, self.last)
        self.add(Stroke([(column.left, column.top), (column.left, column.bottom)], Ink.FAINT, self.thin, dashed=True))
        self.add(Fill(low + high[::-1], Ink.FORECAST, 0.1))
        for x in np.arange(low[0][0], low[-1][0], HATCH_GAP * self.em).tolist():
            ends = [(x, float(np.interp(x, np.array(edge)[:, 0], np.array(edge)[:, 1]))) for edge in (low, high)]
            self.add(Stroke(ends, Ink.FORECAST, 0.5 * self.thin))
        self._line([self._at(one.x, one.y) for one in forecast], Ink.FORECAST, 1.4, dashed=True)
        self._heading(column, 0, ("Forecast, not measured", "Forecast"), Ink.FORECAST)
        self.layout.marks += [Readout(self._at(one.x, one.y), one.readout) for one in forecast if one.readout]

    def _injections(self) -> None:
        for injection in self.chart.injections:
            x, y = self._at(injection.x, 0)
            self._line([(x, y), (x, y - 0.65 * self.em)], Ink.TREATMENT, 1.4)
            self.layout.marks.append(Readout((x, y - 0.3 * self.em), injection.readout))

    def _diamond(self, centre: Point) -> Fill:
        x, y = centre
        reach = 1.1 * DOT * self.em
        return Fill([(x - reach, y), (x, y - reach), (x + reach, y), (x, y + reach)], Ink.FELLOW, 1.0)

    def _fellow(self) -> None:
        places = [self._at(spot.x, spot.y) for spot in self.chart.fellow]
        if len(places) > 1:
            self._line(places, Ink.FELLOW, 0.8)
        for place, spot in zip(places, self.chart.fellow, strict=True):
            self.add(self._diamond(place))
            self.taken.append(Box.around(place, 0.8 * self.em, 0.8 * self.em))
            self.layout.marks.append(Readout(place, spot.readout))

    def _spots(self) -> None:
        spots = self.chart.spots
        radius = float(np.clip((self.plot.right - self.plot.left) / len(spots) / 3, 0.2 * self.em, DOT * self.em))
        for spot in sorted(spots, key=lambda spot: not spot.left_out):
            place = self._at(spot.x, spot.y)
            self.add(Dot(place, radius, Ink.TEXT if spot.left_out else Ink.EYE, hollow=bool(spot.left_out)))
            self.taken.append(Box.around(place, 2 * radius, 2 * radius))
            self.layout.marks.append(Readout(place, spot.readout, spot.visit))

    def _reasons(self) -> None:
        """Of neighbours that are left out for one reason, the first that has room says it for all."""
        said = ""
        for spot in self.chart.spots:
            if spot.left_out != said:
                said = spot.left_out if spot.left_out and self._label(spot) else ""

    def _label(self, spot: Spot) -> bool:
        x, y = self._at(spot.x, spot.y)
        width = self.width_of(spot.left_out)
        aside = width / 2 - 0.5 * self.em
        beside = width / 2 + 0.8 * self.em
        offsets = [(beside, 0.0), (-beside, 0.0)]
        offsets += [(across, way * rise) for rise in LABEL_RISES for across in (0, aside, -aside) for way in (-1, 1)]
        for across, rise in offsets:
            down = rise * self.em
            centre = x + across, y + down
            box = Box.around(centre, width + 0.3 * self.em, 1.1 * self.em)
            if all(map(self.plot.holds, box.corners)) and not any(map(box.meets, self.taken)):
                self.taken.append(box)
                self._write(centre, spot.left_out)
                if abs(rise) > LABEL_RISES[0]:
                    clear = math.copysign(0.55 * self.em, down)
                    self._line([(x, y + clear), (x, y + down - clear)], Ink.FAINT, 0.7)
                return True
        return False

    def _key(self) -> None:
        """The title, and to its right as much of the key as there is room for."""
        chart = self.chart
        em = self.em
        y = LINE * em / 2
        title = chart.title if chart.dated else f"{chart.title}; no dates"
        self._write((0, y), title, Ink.TEXT)
        has_band = any(one.high > one.low for line in chart.lines for one in line)
        entries: list[tuple[object, str, Callable[[float], Shape]]] = [
            (chart.fellow, chart.fellow_name.lower(), lambda x: self._diamond((x, y))),
            (
                chart.injections,
                "injection",
                lambda x: Stroke([(x, y - 0.35 * em), (x, y + 0.35 * em)], Ink.TREATMENT, 1.4 * self.thin),
            ),
            (any(spot.left_out for spot in chart.spots), "left out", lambda x: Dot((x, y), DOT * em, Ink.TEXT, True)),
            (has_band, chart.band_name, lambda x: Fill(Box.around((x, y), 0.9 * em, 0.7 * em).corners, Ink.EYE, 0.3)),
        ]
        right = self.width
        for shown, name, symbol in entries:
            left = right - self.width_of(name)
            if shown and left - 2 * em > self.width_of(title):
                self._write(((left + right) / 2, y), name)
                self.add(symbol(left - 0.75 * em))
                right = left - 2 * em
