"""What a chart shows, as plain data. `chart_layout` places it, and the window and the PDF each paint that.

x is a day's number or, in a series without dates, an image's place. y is in the chart's own unit, and starts at zero.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Point
from fundus_viewer.measures.growth import DAYS_A_YEAR
from fundus_viewer.measures.series import CurvePoint, SeriesResult
from fundus_viewer.reports import words

SHORTEST_YEARS = 1.5
"""The time axis is never shorter, so that two visits a month apart do not look like a history."""
HEIGHT_A_YEAR_MM2 = 2.0
"""The area axis is at least this high for each year shown. An eye at the published mean of 1.66 mm²/year (PMID
32721951) then nearly climbs the diagonal, and a slow one lies flat."""
LOWEST_TOP_MM2 = 4.0
LOWEST_TOP_MM = 1.0
CURVE_STEPS = 24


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
    lowest_top: float = 0.0
    lowest_top_a_year: float = 0.0
    empty: str = ""
    """What is said in place of a chart without spots."""

    @property
    def span(self) -> Point:
        """The first and the last x that are shown."""
        xs = [mark.x for marks in (self.spots, self.fellow, self.forecast, self.injections) for mark in marks]
        shortest = SHORTEST_YEARS * DAYS_A_YEAR if self.dated else 1
        spare = max(shortest - (max(xs) - min(xs)), 0) / 2
        return min(xs) - spare, max(xs) + spare

    @property
    def top(self) -> float:
        """The least y that the axis must reach."""
        first, last = self.span
        years = (last - first) / DAYS_A_YEAR if self.dated else 0
        ys = [spot.y for spot in (*self.spots, *self.fellow)]
        ys += [point.y for line in self.lines for point in line]
        ys += [point.high for point in self.forecast]
        return max(*ys, self.lowest_top, self.lowest_top_a_year * years) or 1


def growth_chart(result: SeriesResult, fellow: SeriesResult | None = None) -> Chart:
    """The area over time. The `fellow` eye joins it if both have dates and a scale."""
    spots = tuple(_area_spot(result, point) for point in result.curve())
    if not result.scaled:
        return Chart("Area in pixels (no scale)", result.dated, spots, empty="No visit has been outlined yet.")
    others: tuple[Spot, ...] = ()
    if fellow and fellow.scaled and fellow.dated and result.dated:
        others = tuple(
            _area_spot(fellow, point, f"{_side(fellow)}, ") for point in fellow.curve() if not point.left_out
        )
    return Chart(
        title="Area, mm²",
        dated=result.dated,
        spots=spots,
        lines=(_straight_fit(result),),
        band_name="95% interval",
        fellow=others,
        fellow_name=_side(fellow) if fellow else "",
        lowest_top=LOWEST_TOP_MM2,
        lowest_top_a_year=HEIGHT_A_YEAR_MM2,
        empty="No visit has both a date and an area.",
    )


def _side(result: SeriesResult) -> str:
    return result.series.eye.in_words.capitalize() if result.series.eye else "Other eye"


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


def fovea_chart(result: SeriesResult) -> Chart:
    """The distance from the fovea to the nearest atrophy over time. The band is the fovea's own uncertainty."""
    spots = []
    line = []
    for point in result.curve():
        lesion = point.result.lesion
        frame = point.result.frame
        if lesion and frame and lesion.fovea_mm is not None:
            error = frame.fovea_error_mm or 0.0
            value = words.figure(lesion.fovea_mm, "mm") + (f" ± {words.figure(error)}" if error else "")
            spot = _spot(result, point, lesion.fovea_mm, "Fovea involved" if lesion.fovea_involved else value)
            spots.append(spot)
            if not spot.left_out:
                line.append(Ranged(spot.x, spot.y, spot.y - error, spot.y + error))
    return Chart(
        title="Distance to the fovea, mm",
        dated=result.dated,
        spots=tuple(spots),
        lines=(tuple(line),),
        band_name="uncertainty",
        lowest_top=max([LOWEST_TOP_MM, *(point.high for point in line)]),
        empty="A distance needs atrophy, a scale and the fovea.",
    )
