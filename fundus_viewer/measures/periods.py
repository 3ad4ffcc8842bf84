"""The growth before, on, between and after an eye's courses of treatment."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from statistics import fmean

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.measures.growth import (
    DAYS_A_YEAR,
    Estimate,
    Growth,
    Observation,
    Rate,
    scatter_around,
    shows_a_pace,
    used_by,
)
from fundus_viewer.study.records import Course

SHAPE_MARGIN = 1.5
"""At one speed of the border, √area grows in proportion to perimeter / √area, and so slows by itself as foci merge.
A change's interval allows for so many times what that would explain."""


class PeriodKind(StrEnum):
    BEFORE = "before"
    ON = "on"
    PAUSED = "paused"
    AFTER = "after"


@dataclass(frozen=True)
class Period:
    """It has rates only with three visits over six months. A visit on the day of a change counts on both sides."""

    kind: PeriodKind
    drug: str
    start: datetime.date
    stop: datetime.date | None
    """None for a course whose end is not known. `BEFORE` starts, and `AFTER` stops, with a visit."""
    visits: int
    area: Estimate | None = None
    """mm² a year."""
    sqrt_area: Estimate | None = None
    """mm a year."""
    change_percent: Estimate | None = None
    """Of `sqrt_area`, against `BEFORE`. None too where no growth can be shown before."""
    line: tuple[tuple[datetime.date, float], ...] = ()
    """The fitted area in mm², at enough dates to draw it."""

    def holds(self, date: datetime.date) -> bool:
        return self.start <= date <= (self.stop or datetime.date.max)


def split_into_periods(dates: Sequence[datetime.date], courses: Sequence[Course]) -> tuple[Period, ...]:
    """Without rates. `dates` are those of the visits that are used, in order."""
    if not courses:
        return ()
    knees = sorted({date for course in courses for date in (course.start, course.stop) if date})
    spans: list[tuple[PeriodKind, str, datetime.date, datetime.date | None]] = []
    if dates and dates[0] < knees[0]:
        spans.append((PeriodKind.BEFORE, "", dates[0], knees[0]))
    for start, stop in zip(knees, [*knees[1:], None], strict=True):
        given = [course for course in courses if course.start <= start < (course.stop or datetime.date.max)]
        if given:
            drugs = dict.fromkeys(course.drug for course in given if course.drug)
            spans.append((PeriodKind.ON, " + ".join(drugs), start, stop))
        elif stop:
            spans.append((PeriodKind.PAUSED, "", start, stop))
        elif dates and dates[-1] > start:
            spans.append((PeriodKind.AFTER, "", start, dates[-1]))
    periods = [Period(*span, visits=0) for span in spans]
    return tuple(replace(period, visits=sum(map(period.holds, dates))) for period in periods)


def fit_periods(
    observations: Sequence[Observation], growth: Growth, courses: Sequence[Course], scale_error: float = 0.0
) -> tuple[Period, ...]:
    """One continuous broken line of √area, with a knee at each start and end. Without a rate, no period has one."""
    used = used_by(growth, observations)
    dates = [one.date for one in used if one.date]
    periods = split_into_periods(dates, courses)
    inside = [[date for date in dates if period.holds(date)] for period in periods]
    if growth.sqrt_area is None or not any(map(shows_a_pace, inside)):
        return periods
    line = _BrokenLine(periods, used)
    has_baseline = periods[0].kind is PeriodKind.BEFORE and shows_a_pace(inside[0])
    fitted = list(periods)
    for n, period in enumerate(periods):
        if not shows_a_pace(inside[n]):
            continue
        slope = line.slope(n)
        mean_root = float(line.roots_at([inside[n][0], inside[n][-1]]).mean())
        area = Estimate(*(2 * mean_root * end for end in slope))
        is_compared = n > 0 and has_baseline
        drawn = _evenly(max(period.start, dates[0]), min(period.stop or dates[-1], dates[-1]))
        fitted[n] = replace(
            period,
            area=area.at_least(2 * scale_error * abs(area.value)),
            sqrt_area=slope.at_least(scale_error * abs(slope.value)),
            change_percent=line.change_percent(n, _change_of_shape(used, periods[0], period)) if is_compared else None,
            line=tuple(zip(drawn, (line.roots_at(drawn).clip(0) ** 2).tolist(), strict=True)),
        )
    return tuple(fitted)


def with_first_course(growth: Growth, periods: Sequence[Period]) -> Growth:
    """With the slopes before and on the first course, if both are known."""
    if len(periods) < 2 or (periods[0].kind, periods[1].kind) != (PeriodKind.BEFORE, PeriodKind.ON):
        return growth
    before = periods[0].sqrt_area
    during = periods[1].sqrt_area
    if before is None or during is None:
        return growth
    return replace(growth, before_treatment=Rate(*before), on_treatment=Rate(*during))


def _change_of_shape(used: Sequence[Observation], before: Period, later: Period) -> float:
    """The share by which perimeter / √area differs between two periods."""
    shapes = [(one.date, one.perimeter_mm / one.area_mm2**0.5) for one in used if one.perimeter_mm and one.area_mm2]
    first, second = ([shape for date, shape in shapes if date and period.holds(date)] for period in (before, later))
    return abs(fmean(second) / fmean(first) - 1) if first and second else 0.0


def _evenly(first: datetime.date, last: datetime.date, count: int = 9) -> list[datetime.date]:
    return [first + (last - first) * step / (count - 1) for step in range(count)]


class _BrokenLine:
    """Least squares with a slope for each period. One with too few visits only joins its neighbours."""

    def __init__(self, periods: Sequence[Period], used: Sequence[Observation]) -> None:
        self._periods = periods
        design = self._design([one.date for one in used if one.date])
        self._weights = np.linalg.pinv(design, rcond=1e-9)
        self._solution = self._weights @ np.sqrt([one.area_mm2 or 0.0 for one in used])
        self._scatter = scatter_around(used, design)

    def _design(self, dates: Sequence[datetime.date]) -> Array:
        """For each date, the years spent in each period, and a one."""
        days = np.array([date.toordinal() for date in dates])
        edges = [*(period.start.toordinal() for period in self._periods), datetime.date.max.toordinal()]
        spent = [(days.clip(start, stop) - start) / DAYS_A_YEAR for start, stop in pairwise(edges)]
        return np.column_stack([*spent, np.ones(len(days))])

    def roots_at(self, dates: Sequence[datetime.date]) -> Array:
        return np.asarray(self._design(dates) @ self._solution)

    def slope(self, period: int) -> Estimate:
        return Estimate.around(float(self._solution[period]), self._scatter.margin(self._weights[period]))

    def change_percent(self, period: int, change_of_shape: float) -> Estimate | None:
        """Against the first period, with Fieller's interval for a ratio. It has no bounds if that slope may be 0."""
        before, after = self._solution[[0, period]]
        weights = self._weights[[0, period]]
        spread = self._scatter.student**2 * weights @ self._scatter.covariance @ weights.T
        spread[1, 1] += (SHAPE_MARGIN * change_of_shape * before) ** 2
        a = before**2 - spread[0, 0]
        b = before * after - spread[0, 1]
        c = after**2 - spread[1, 1]
        if before <= 0 or a <= 0:
            return None
        reach = np.sqrt(max(b * b - a * c, 0))
        return Estimate(*(100 * float(ratio - 1) for ratio in (after / before, (b - reach) / a, (b + reach) / a)))
