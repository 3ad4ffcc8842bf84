"""The growth before, on, between and after an eye's courses of treatment."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

from fundus_viewer.arrays import Array
from fundus_viewer.measures.growth import DAYS_A_YEAR, Estimate, Growth, Observation, Rate, shows_a_pace
from fundus_viewer.study.records import Course

LEAST_SCATTER_MM = 0.012
"""√area is taken to scatter by at least this, however well a few visits happen to line up."""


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
    used = [one for one, why in zip(observations, growth.left_out, strict=True) if why is None]
    dates = [one.date for one in used if one.date]
    periods = split_into_periods(dates, courses)
    inside = [[date for date in dates if period.holds(date)] for period in periods]
    if growth.sqrt_area is None or not any(map(shows_a_pace, inside)):
        return periods
    line = _BrokenLine(periods, dates, np.sqrt([one.area_mm2 or 0.0 for one in used]))
    if line.freedom < 1:
        return periods
    has_baseline = periods[0].kind is PeriodKind.BEFORE and shows_a_pace(inside[0])
    fitted = list(periods)
    for n, period in enumerate(periods):
        if not shows_a_pace(inside[n]):
            continue
        slope = line.slope(n)
        mean_root = float(line.roots_at([inside[n][0], inside[n][-1]]).mean())
        area = Estimate(*(2 * mean_root * end for end in slope))
        drawn = _evenly(max(period.start, dates[0]), min(period.stop or dates[-1], dates[-1]))
        fitted[n] = replace(
            period,
            area=area.at_least(2 * scale_error * abs(area.value)),
            sqrt_area=slope.at_least(scale_error * abs(slope.value)),
            change_percent=line.change_percent(n) if n and has_baseline else None,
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


def _evenly(first: datetime.date, last: datetime.date, count: int = 9) -> list[datetime.date]:
    return [first + (last - first) * step / (count - 1) for step in range(count)]


class _BrokenLine:
    """Least squares with a slope for each period. One with too few visits only joins its neighbours."""

    def __init__(self, periods: Sequence[Period], dates: Sequence[datetime.date], roots: Array) -> None:
        self._periods = periods
        design = self._design(dates)
        inverse = np.linalg.pinv(design, rcond=1e-9)
        self._solution = inverse @ roots
        self.freedom = len(roots) - round(float(np.trace(design @ inverse)))
        squares = float(np.sum((roots - design @ self._solution) ** 2))
        variance = max(squares / max(self.freedom, 1), LEAST_SCATTER_MM**2)
        self._covariance = variance * inverse @ inverse.T
        self._student = float(stdtrit(max(self.freedom, 1), 0.975))

    def _design(self, dates: Sequence[datetime.date]) -> Array:
        """For each date, the years spent in each period, and a one."""
        days = np.array([date.toordinal() for date in dates])
        edges = [*(period.start.toordinal() for period in self._periods), datetime.date.max.toordinal()]
        spent = [(days.clip(start, stop) - start) / DAYS_A_YEAR for start, stop in pairwise(edges)]
        return np.column_stack([*spent, np.ones(len(days))])

    def roots_at(self, dates: Sequence[datetime.date]) -> Array:
        return np.asarray(self._design(dates) @ self._solution)

    def slope(self, period: int) -> Estimate:
        margin = self._student * float(np.sqrt(self._covariance[period, period]))
        return Estimate.around(float(self._solution[period]), margin)

    def change_percent(self, period: int) -> Estimate | None:
        """Against the first period, with Fieller's interval for a ratio. It has no bounds if that slope may be 0."""
        before, after = self._solution[[0, period]]
        spread = self._student**2 * self._covariance
        a = before**2 - spread[0, 0]
        b = before * after - spread[0, period]
        c = after**2 - spread[period, period]
        if before <= 0 or a <= 0:
            return None
        reach = np.sqrt(max(b * b - a * c, 0))
        return Estimate(*(100 * float(ratio - 1) for ratio in (after / before, (b - reach) / a, (b + reach) / a)))
