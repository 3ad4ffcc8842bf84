"""How fast a lesion grows, and which visits may say so."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import stdtrit

from fundus_viewer.arrays import Array
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Treatment

ONSET_MM2 = 0.25
DAYS_A_YEAR = 365.25
DOUBT_MARGIN = 1.0
"""A method errs alike from visit to visit, which residuals cannot show. So an interval allows at least so many
times the unsure area as an error in the whole change. Set on simulated eyes, apart from those that test it."""

LEAVE_OUT = (Flag.UNGRADABLE, Flag.NOT_ALIGNED, Flag.NO_DATE, Flag.NO_SCALE, Flag.TOUCHES_FRAME)


@dataclass(frozen=True)
class Observation:
    date: datetime.date | None
    area_mm2: float | None
    perimeter_mm: float | None = None
    flags: frozenset[Flag] = frozenset()
    by_reader: bool = False
    rank: tuple[float, ...] = ()
    """Of the images of one day, the highest is used."""
    unsure_mm2: float = 0.0
    """The area that the method could not decide, in an outline that no reader has looked at."""


@dataclass(frozen=True)
class Rate:
    """Per year, with its 95% interval from three visits on."""

    value: float
    low: float | None = None
    high: float | None = None

    def at_least(self, margin: float) -> "Rate":
        """With an interval that reaches this far each way, if it has one."""
        if self.low is None or self.high is None:
            return self
        return Rate(self.value, min(self.low, self.value - margin), max(self.high, self.value + margin))

    def over(self, divisor: float) -> "Rate":
        return Rate(self.value / divisor, self.low and self.low / divisor, self.high and self.high / divisor)


@dataclass(frozen=True)
class Growth:
    left_out: tuple[Flag | None, ...]
    """For each observation, why the fit does not use it."""
    years: float | None = None
    area: Rate | None = None
    sqrt_area: Rate | None = None
    perimeter_adjusted: Rate | None = None
    before_treatment: Rate | None = None
    """Of the square root of the area, as is `on_treatment`."""
    on_treatment: Rate | None = None


def fit_growth(observations: Sequence[Observation], treatment: Treatment | None = None) -> Growth:
    """Least squares over true dates. The observations come in order of date."""
    left_out = _left_out(observations)
    used = [o for o, why in zip(observations, left_out, strict=True) if why is None]
    dates = [o.date for o in used if o.date]
    if len(dates) < 2:
        return Growth(left_out)
    years = np.array([(date - dates[0]).days for date in dates]) / DAYS_A_YEAR
    areas = np.array([o.area_mm2 for o in used], float)
    (area,), (sqrt_area,) = _slopes([years], areas), _slopes([years], np.sqrt(areas))
    unsure = np.array([o.unsure_mm2 for o in used])
    area = area.at_least(DOUBT_MARGIN * _rms(unsure) / years[-1])
    sqrt_area = sqrt_area.at_least(DOUBT_MARGIN * _rms(np.sqrt(areas + unsure) - np.sqrt(areas)) / years[-1])
    perimeter = ((used[0].perimeter_mm or 0) + (used[-1].perimeter_mm or 0)) / 2
    before, during = _around_treatment(dates, np.sqrt(areas), treatment) if treatment else (None, None)
    return Growth(
        left_out, float(years[-1]), area, sqrt_area, area.over(perimeter) if perimeter else None, before, during
    )


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _left_out(observations: Sequence[Observation]) -> tuple[Flag | None, ...]:
    reasons = [next((flag for flag in LEAVE_OUT if flag in o.flags), None) for o in observations]
    best_of_day: dict[datetime.date | None, int] = {}
    for n in sorted(range(len(observations)), key=lambda n: observations[n].rank, reverse=True):
        if reasons[n] is None and best_of_day.setdefault(observations[n].date, n) != n:
            reasons[n] = Flag.SAME_DAY
    for n, o in enumerate(observations):
        if reasons[n] in (None, Flag.TOUCHES_FRAME) and o.area_mm2 and (o.by_reader or o.area_mm2 >= ONSET_MM2):
            break
        reasons[n] = reasons[n] or Flag.BEFORE_ONSET
    return tuple(reasons)


def _slopes(terms: Sequence[Array], values: Array) -> list[Rate]:
    design = np.column_stack([*terms, np.ones(len(values))])
    solution = np.linalg.lstsq(design, values)[0]
    freedom = len(values) - design.shape[1]
    if freedom < 1:
        return [Rate(float(slope)) for slope in solution[:-1]]
    variance = np.sum((values - design @ solution) ** 2) / freedom
    margins = stdtrit(freedom, 0.975) * np.sqrt(variance * np.diag(np.linalg.inv(design.T @ design)))
    return [Rate(float(s), float(s - m), float(s + m)) for s, m in zip(solution[:-1], margins[:-1], strict=True)]


def _around_treatment(dates: list[datetime.date], roots: Array, treatment: Treatment) -> Sequence[Rate | None]:
    """A line with a knee at the start, if each period has three visits over six months."""
    kept = np.array([date <= (treatment.stop or datetime.date.max) for date in dates])
    years = np.array([(date - treatment.start).days for date in dates])[kept] / DAYS_A_YEAR
    if any(len(period) < 3 or np.ptp(period) < 0.49 for period in (years[years <= 0], years[years >= 0])):
        return None, None
    return _slopes([np.minimum(years, 0), np.maximum(years, 0)], roots[kept])


def surprises(observations: Sequence[Observation], growth: Growth) -> list[Flag | None]:
    """A shrink, or a jump: √area rises by 0.25 mm more than thrice this eye's, or any eye's, usual pace."""
    flags: list[Flag | None] = [None] * len(observations)
    steps = []
    used = [n for n, why in enumerate(growth.left_out) if why in (None, Flag.BEFORE_ONSET)]
    for earlier, later in pairwise(used):
        a, b = observations[earlier], observations[later]
        assert a.date and b.date and a.area_mm2 is not None and b.area_mm2 is not None
        if a.area_mm2 - b.area_mm2 > max(0.1, 0.03 * a.area_mm2):
            flags[later] = Flag.SHRINK
        steps.append((later, b.area_mm2**0.5 - a.area_mm2**0.5, (b.date - a.date).days / DAYS_A_YEAR))
    for later, rise, years in steps:
        others = [other / time for n, other, time in steps if n != later]
        if rise > 0.25 + 3 * years * max(float(np.median(others)) if len(others) > 1 else 0.33, 0.1):
            flags[later] = Flag.JUMP
    return flags
