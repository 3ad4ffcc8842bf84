"""What a chart shows, as plain data. `chart_layout` places it, and the window and the PDF each paint that.

x is a day's number or, in a series without dates, an image's place. y is in the chart's own unit, and starts at zero.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Point
from fundus_viewer.measures.forecast import Outlook
from fundus_viewer.measures.growth import DAYS_A_YEAR
from fundus_viewer.measures.periods import Period, PeriodKind
from fundus_viewer.measures.series import CurvePoint, SeriesResult
from fundus_viewer.reports import answers, words

SHORTEST_YEARS = 1.5
"""The time axis is never shorter, so that two visits a month apart do not look like a history."""
HEIGHT_A_YEAR_MM2 = 2.0
"""The area axis is at least this high for each year shown. An eye at the published mean of 1.66 mm²/year (PMID
32721951) then nearly climbs the diagonal, and a slow one lies flat."""
LOWEST_TOP_MM2 = 4.0
LOWEST_TOP_MM = 1.0
CURVE_STEPS = 24
SHORT_NAMES = {
    PeriodKind.BEFORE: ("Before",),
    PeriodKind.ON: ("On treatment", "Treated", "On"),
    PeriodKind.PAUSED: ("Pause",),
    PeriodKind.AFTER: ("After",),
}


class Ink(Enum):
    """What a mark stands for. The window and the PDF each have a colour for it."""

    EYE = auto()
    FELLOW = auto()
    FORECAST = auto()
    TREATMENT = auto()
    TEXT = auto()
    FAINT = auto()
    GRID = auto()


class Spot(NamedTuple):
    """One visit's measurement."""

    x: float
    y: float
    visit: int
    readout: str
    left_out: str = ""
    """Why no rate uses it."""


class Ranged(NamedTuple):
    """A point of a line that lies in a band."""

    x: float
    y: float
    low: float
    high: float
    readout: str = ""


class Stretch(NamedTuple):
    """A period of time with a heading."""

    start: float
    stop: float
    names: tuple[str, ...]
    """The longest that fits is shown, as is the longest of `rates` below it."""
    rates: tuple[str, ...]
    treated: bool
    readout: str


class Injection(NamedTuple):
    x: float
    readout: str


@dataclass(frozen=True)
class Chart:
    title: str = ""
    """What y is, with its unit."""
    dated: bool = True
    spots: tuple[Spot, ...] = ()
    lines: tuple[tuple[Ranged, ...], ...] = ()
    band_name: str = ""
    """What the band around the lines means, if they have one."""
    forecast: tuple[Ranged, ...] = ()
    """From the last visit that it rests on."""
    stretches: tuple[Stretch, ...] = ()
    injections: tuple[Injection, ...] = ()
    fellow: tuple[Spot, ...] = ()
    fellow_name: str = ""
    also_shows: tuple[float, ...] = ()
    """More x that the axis must reach."""
    least_headings: int = 0
    lowest_top: float = 0.0
    lowest_top_a_year: float = 0.0
    empty: str = ""
    """What is said in place of a chart without spots."""

    @property
    def span(self) -> Point:
        """The first and the last x that are shown."""
        xs = [mark.x for marks in (self.spots, self.fellow, self.forecast, self.injections) for mark in marks]
        xs += self.also_shows
        shortest = SHORTEST_YEARS * DAYS_A_YEAR if self.dated else 1
        spare = max(shortest - (max(xs) - min(xs)), 0) / 2
        return min(xs) - spare, max(xs) + spare

    @property
    def headings(self) -> int:
        """How many lines of text stand above the plot."""
        needed = 2 if any(stretch.rates for stretch in self.stretches) else int(bool(self.stretches or self.forecast))
        return max(needed, self.least_headings)

    @property
    def top(self) -> float:
        """The least y that the axis must reach."""
        first, last = self.span
        years = (last - first) / DAYS_A_YEAR if self.dated else 0
        ys = [spot.y for spot in (*self.spots, *self.fellow)]
        ys += [point.y for line in self.lines for point in line]
        ys += [point.high for point in self.forecast]
        return max(*ys, self.lowest_top, self.lowest_top_a_year * years) or 1


def growth_chart(result: SeriesResult, fellow: SeriesResult | None = None, outlook: Outlook | None = None) -> Chart:
    """The area over time. The `fellow` eye joins it if both have dates and a scale."""
    spots = tuple(_area_spot(result, point) for point in result.curve())
    chart = Chart("Area in pixels (no scale)", result.dated, spots, empty="No visit has been outlined yet.")
    if not result.scaled:
        return _with_treatment(chart, result)
    by_period = tuple(_period_line(period) for period in result.periods if period.line)
    chart = replace(
        chart,
        title="Area, mm²",
        lines=by_period if len(by_period) > 1 else (_straight_fit(result),),
        band_name="95% interval",
        forecast=_forecast(outlook) if outlook else (),
        lowest_top=LOWEST_TOP_MM2,
        lowest_top_a_year=HEIGHT_A_YEAR_MM2,
        empty="No visit has both a date and an area.",
    )
    if fellow and fellow.scaled and fellow.dated and result.dated:
        name = side_name(fellow)
        others = tuple(_area_spot(fellow, point, f"{name}, ") for point in fellow.curve() if not point.left_out)
        chart = replace(chart, fellow=others, fellow_name=name)
    return _with_treatment(chart, result, rates=True)


def fovea_chart(result: SeriesResult) -> Chart:
    """The distance from the fovea to the nearest atrophy over time. The band is the fovea's own uncertainty."""
    believed = {one.result.visit.id: one for one in result.fovea_distances()}
    spots = []
    for point in result.curve():
        lesion = point.result.lesion
        if lesion and lesion.fovea_mm is not None:
            near = words.how_near(point.result)
            distance = f", {words.figure(lesion.fovea_mm, 'mm')}" if lesion.fovea_involved is None else ""
            counted = point._replace(left_out=None) if point.result.visit.id in believed else point
            spots.append(_spot(result, counted, lesion.fovea_mm, f"Fovea {near.value}{distance}"))
    line = tuple(Ranged(one.date.toordinal(), *one.mm) for one in believed.values())
    chart = Chart(
        title="Distance to the fovea, mm",
        dated=result.dated,
        spots=tuple(spots),
        lines=(line,) if len(line) > 1 else (),
        band_name="uncertainty",
        lowest_top=max([LOWEST_TOP_MM, *(point.high for point in line)]),
        empty="A distance needs atrophy, a scale and the fovea.",
    )
    return _with_treatment(chart, result)


def on_same_axes(charts: Sequence[Chart]) -> list[Chart]:
    """For charts that stand side by side. Those of different units stay as they are."""
    drawn = [chart for chart in charts if chart.spots]
    if len({(chart.title, chart.dated) for chart in drawn}) != 1:
        return list(charts)
    ends = tuple(end for chart in drawn for end in chart.span)
    top = max(chart.top for chart in drawn)
    headings = max(chart.headings for chart in drawn)
    return [replace(chart, lowest_top=top, also_shows=ends, least_headings=headings) for chart in charts]


def side_name(result: SeriesResult) -> str:
    return result.series.eye.in_words.capitalize() if result.series.eye else "Eye unknown"


def _spot(result: SeriesResult, point: CurvePoint, y: float, value: str, prefix: str = "") -> Spot:
    why = words.LEFT_OUT[point.left_out] if point.left_out else ""
    lines = [prefix + words.visit_name(result, point.result), value]
    if why:
        lines.append(f"Left out: {why}")
    return Spot(point.x, y, point.result.visit.id, "\n".join(lines), why)


def _area_spot(result: SeriesResult, point: CurvePoint, prefix: str = "") -> Spot:
    return _spot(result, point, point.y, words.how_large(point.result).value, prefix)


def _straight_fit(result: SeriesResult) -> tuple[Ranged, ...]:
    """The least-squares line, in the confidence band that belongs to the interval of its slope."""
    rate = result.growth.area
    if rate is None:
        return ()
    days, areas = np.array([point[:2] for point in result.curve() if point.result.used]).T
    xs = np.linspace(days[0], days[-1], CURVE_STEPS)
    ys = areas.mean() + rate.value * (xs - days.mean()) / DAYS_A_YEAR
    slope_margin = 0.0 if rate.high is None else rate.high - rate.value
    margins = slope_margin * np.hypot(days.std(), xs - days.mean()) / DAYS_A_YEAR
    return tuple(Ranged(x, y, y - margin, y + margin) for x, y, margin in zip(xs, ys, margins, strict=True))


def _period_line(period: Period) -> tuple[Ranged, ...]:
    """It has no band: the interval of its rate stands above it."""
    return tuple(Ranged(date.toordinal(), area, area, area) for date, area in period.line)


def _forecast(outlook: Outlook) -> tuple[Ranged, ...]:
    if outlook.start is None or not outlook.forecasts:
        return ()
    date, area = outlook.start
    points = [Ranged(date.toordinal(), area, area, area)]
    for one in outlook.forecasts:
        value, low, high = (words.figure(end, digits=1) for end in one.area)
        readout = f"Forecast for {one.date:%b %Y}, if it goes on as before\nAbout {value} mm² ({low} to {high})"
        points.append(Ranged(one.date.toordinal(), *one.area, f"{readout}\n{answers.FORECAST_CAVEAT}"))
    return tuple(points)


def _with_treatment(chart: Chart, result: SeriesResult, rates: bool = False) -> Chart:
    """Periods are shown as far as visits or injections go, and never over the forecast."""
    if not (result.dated and chart.spots):
        return chart
    injections = tuple(
        Injection(date.toordinal(), f"{words.day(date)}\n{course.drug or 'Injection'}")
        for course in result.courses
        for date in course.injections
    )
    chart = replace(chart, injections=injections)
    first, last = chart.span
    end = chart.forecast[0].x if chart.forecast else last
    stretches = [_stretch(period, end, rates) for period in result.periods]
    return replace(chart, stretches=tuple(one for one in stretches if max(one.start, first) < one.stop))


def _stretch(period: Period, end: float, with_rate: bool) -> Stretch:
    name = answers.period_name(period)
    name = name[0].upper() + name[1:]
    until = f" to {words.day(period.stop)}" if period.stop else ""
    readout = f"{name}\n{words.day(period.start)}{until}"
    rates: tuple[str, ...] = ()
    if with_rate and period.area:
        rate = words.figure(period.area.value, "mm²/year")
        interval = f"{words.figure(period.area.low)} to {words.figure(period.area.high)}"
        brief = f"{words.figure(period.area.value)}/year", f"{words.figure(period.area.value, digits=1)}/yr"
        rates = f"{rate} ({interval})", rate, *brief
        readout += f"\n{rates[0]}"
        if period.change_percent:
            change, low, high = (f"{round(end):+d}%".replace("-", "−") for end in period.change_percent)
            readout += f"\nAs √area, {change} against before ({low} to {high})"
    elif with_rate:
        readout += f"\nA rate needs {answers.NEEDS_VISITS}."
    stop = min(period.stop.toordinal(), end) if period.stop else end
    names = name, *SHORT_NAMES[period.kind]
    return Stretch(period.start.toordinal(), stop, names, rates, period.kind is PeriodKind.ON, readout)
