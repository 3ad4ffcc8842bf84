"""How fast a lesion grows, and which visits may say so."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist, median
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from fundus_viewer.arrays import Array
from fundus_viewer.measures.scatter import Scatter, scatter_of
from fundus_viewer.study.flags import WITHHOLDING, Flag

DAYS_A_YEAR = 365.25
ONSET_MM2 = 0.25
"""Less than this, proposed and not reviewed, may be one false speck. It is five of the smallest foci."""

USUAL_PACE = 0.33
PACE_DEVIATION = 0.17
"""The mean and the standard deviation of the growth of √area, in mm a year (PMID 32721951)."""

DOUBT_MARGIN = 1.0
"""A method errs alike from visit to visit, which residuals cannot show. So an interval allows at least so many
times the unsure area as an error in the whole change. Set on simulated eyes, apart from those that test it."""

PERIOD_VISITS = 3
PERIOD_YEARS = 0.49
"""A period's slope, and a forecast, need three visits over six months."""

SHRINK_MM2 = 0.1
SHRINK_SHARE = 0.03
"""Atrophy does not heal. A fall by more than both is beyond the difference between two retakes."""

SCATTER_VISITS = 6
"""So many recent visits show how far this eye's measurements scatter."""

JUMP_MM = 0.25
JUMP_PACES = 3
SLOWEST_PACE = 0.1
"""A rise of √area by `JUMP_MM` more than `JUMP_PACES` times the eye's own pace, taken as at least the slowest."""

LEAVE_OUT = (Flag.UNGRADABLE, Flag.NOT_ALIGNED, *WITHHOLDING, Flag.NO_DATE, Flag.NO_SCALE, Flag.TOUCHES_FRAME)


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
    """The area that the method could not decide."""
    doubtful: bool = False
    """Whether that is much of it."""
    definition: str | None = None
    """It stands for the method, the model and the smallest focus. None for an outline drawn from nothing."""


@dataclass(frozen=True)
class Rate:
    """Per year, with its 95% interval from three visits on."""

    value: float
    low: float | None = None
    high: float | None = None

    def at_least(self, margin: float) -> Rate:
        """With an interval that reaches this far each way, if it has one."""
        if self.low is None or self.high is None:
            return self
        return Rate(self.value, min(self.low, self.value - margin), max(self.high, self.value + margin))

    def over(self, divisor: float) -> Rate:
        return Rate(self.value / divisor, self.low and self.low / divisor, self.high and self.high / divisor)


class Estimate(NamedTuple):
    """A value with its interval."""

    value: float
    low: float
    high: float

    @staticmethod
    def around(value: float, margin: float) -> Estimate:
        return Estimate(value, value - margin, value + margin)

    def at_least(self, margin: float) -> Estimate:
        """With an interval that reaches this far each way."""
        return Estimate(self.value, min(self.low, self.value - margin), max(self.high, self.value + margin))

    def includes(self, value: float) -> bool:
        return self.low <= value <= self.high


class LastChange(NamedTuple):
    since: datetime.date
    until: datetime.date
    mm2: float
    detectable_mm2: float
    """How far two measurements of an unchanged eye can differ."""

    @property
    def is_detectable(self) -> bool:
        return abs(self.mm2) > self.detectable_mm2


@dataclass(frozen=True)
class Growth:
    left_out: tuple[Flag | None, ...]
    """For each observation, why the fit does not use it."""
    years: float | None = None
    area: Rate | None = None
    sqrt_area: Rate | None = None
    perimeter_adjusted: Rate | None = None
    before_treatment: Rate | None = None
    """Of the square root of the area, as is `on_treatment`, which is of the first course. See `periods`."""
    on_treatment: Rate | None = None
    withheld: Flag | None = None
    """The doubt for which there is no rate, although enough visits are left."""


def fit_growth(observations: Sequence[Observation], scale_error: float = 0.0) -> Growth:
    """Least squares over true dates. The observations come in order of date.

    `scale_error` is the scale's uncertainty as a share of itself. No interval is narrower than it allows.
    """
    left_out = reasons_to_leave_out(observations)
    used = [one for one, why in zip(observations, left_out, strict=True) if why is None]
    dates = [one.date for one in used if one.date]
    if len(dates) < 2:
        return Growth(left_out)
    if sum(one.doubtful for one in used) > len(used) / 2:  # on simulated eyes most such rates are over 10% off
        return Growth(left_out, withheld=Flag.DOUBTFUL)
    years = np.array([(date - dates[0]).days for date in dates]) / DAYS_A_YEAR
    areas = np.array([one.area_mm2 for one in used], float)
    roots = np.sqrt(areas)
    unsure = np.array([0 if one.by_reader else one.unsure_mm2 for one in used])

    area = _slope(years, areas)
    area = area.at_least(DOUBT_MARGIN * _rms(unsure) / years[-1]).at_least(2 * scale_error * abs(area.value))
    root = _slope(years, roots)
    root = root.at_least(DOUBT_MARGIN * _rms(np.sqrt(areas + unsure) - roots) / years[-1])
    root = root.at_least(scale_error * abs(root.value))
    perimeter = ((used[0].perimeter_mm or 0) + (used[-1].perimeter_mm or 0)) / 2
    adjusted = area.over(perimeter) if perimeter else None
    return Growth(left_out, float(years[-1]), area, root, adjusted)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))


def reasons_to_leave_out(observations: Sequence[Observation]) -> tuple[Flag | None, ...]:
    reasons = [next((flag for flag in LEAVE_OUT if flag in one.flags), None) for one in observations]
    best_of_day: dict[datetime.date | None, int] = {}
    for n in sorted(range(len(observations)), key=lambda n: observations[n].rank, reverse=True):
        if reasons[n] is None and best_of_day.setdefault(observations[n].date, n) != n:
            reasons[n] = Flag.SAME_DAY
    for n, one in enumerate(observations):
        has_begun = one.area_mm2 and (one.by_reader or one.area_mm2 >= ONSET_MM2)
        if has_begun and reasons[n] in (None, Flag.TOUCHES_FRAME):
            break
        reasons[n] = reasons[n] or Flag.BEFORE_ONSET
    for n in _of_another_definition({n: one for n, one in enumerate(observations) if reasons[n] is None}):
        reasons[n] = Flag.MIXED_METHODS
    return tuple(reasons)


def _of_another_definition(usable: dict[int, Observation]) -> set[int]:
    """A curve is of reviewed visits, or of the present proposals and the visits that began like them.

    The larger of the two is kept.
    """
    proposed = {one.definition for one in usable.values() if not one.by_reader}
    if not proposed:
        return set()
    reviewed = {n for n, one in usable.items() if one.by_reader}
    alike = {n for n, one in usable.items() if one.definition in (*proposed, None)}
    kept = alike if len(alike) > len(reviewed) else reviewed
    return set(usable) - kept


def _slope(years: Array, values: Array) -> Rate:
    slope, level = np.polyfit(years, values, 1).tolist()
    freedom = len(values) - 2
    if freedom < 1:
        return Rate(slope)
    variance = np.sum((values - level - slope * years) ** 2) / freedom
    margin = float(stdtrit(freedom, 0.975) * np.sqrt(variance / np.sum((years - years.mean()) ** 2)))
    return Rate(slope, slope - margin, slope + margin)


def shows_a_pace(dates: Sequence[datetime.date]) -> bool:
    """Whether visits on these dates, which come in order, are enough for a period's slope or a forecast."""
    return len(dates) >= PERIOD_VISITS and (dates[-1] - dates[0]).days >= PERIOD_YEARS * DAYS_A_YEAR


def published_rank(growth: Growth) -> Estimate | None:
    """The share of published eyes whose √area grows more slowly, taking those as normally distributed."""
    rate = growth.sqrt_area
    if rate is None or rate.low is None or rate.high is None:
        return None
    return Estimate(*map(NormalDist(USUAL_PACE, PACE_DEVIATION).cdf, (rate.value, rate.low, rate.high)))


def last_change(observations: Sequence[Observation], growth: Growth) -> LastChange | None:
    """Between the last two visits that the fit uses. None where there is no rate."""
    if growth.area is None:
        return None
    recent = used_by(growth, observations)[-SCATTER_VISITS:]
    earlier, later = recent[-2:]
    assert earlier.date and later.date and earlier.area_mm2 is not None and later.area_mm2 is not None
    years = years_of(recent)
    difference = np.zeros(len(recent))
    difference[-2:] = -1, 1
    root_margin = scatter_around(recent, np.vander(years, 2)).margin(difference)
    margin = root_margin * (earlier.area_mm2**0.5 + later.area_mm2**0.5)
    limit = max(margin, SHRINK_MM2, SHRINK_SHARE * earlier.area_mm2)
    return LastChange(earlier.date, later.date, later.area_mm2 - earlier.area_mm2, limit)


def used_by(growth: Growth, observations: Sequence[Observation]) -> list[Observation]:
    return [one for one, why in zip(observations, growth.left_out, strict=True) if why is None]


def years_of(used: Sequence[Observation]) -> Array:
    """Up to 0 at the last."""
    days = np.array([one.date.toordinal() for one in used if one.date])
    return np.asarray((days - days[-1]) / DAYS_A_YEAR)


def scatter_around(used: Sequence[Observation], design: Array) -> Scatter:
    areas = np.array([one.area_mm2 for one in used], float)
    return scatter_of(years_of(used), areas, np.array([one.unsure_mm2 for one in used]), design)


def surprises(observations: Sequence[Observation], left_out: Sequence[Flag | None]) -> list[Flag | None]:
    """A shrink or a jump since the visit before. They ask for a look; what is too large to believe is out of order."""
    flags: list[Flag | None] = [None] * len(observations)
    rises: dict[int, tuple[float, float]] = {}
    used = [n for n, why in enumerate(left_out) if why in (None, Flag.BEFORE_ONSET)]
    for earlier, later in pairwise(used):
        a, b = observations[earlier], observations[later]
        assert a.date and b.date and a.area_mm2 is not None and b.area_mm2 is not None
        if a.area_mm2 - b.area_mm2 > max(SHRINK_MM2, SHRINK_SHARE * a.area_mm2):
            flags[later] = Flag.SHRINK
        rises[later] = b.area_mm2**0.5 - a.area_mm2**0.5, (b.date - a.date).days / DAYS_A_YEAR
    for later, (rise, years) in rises.items():
        others = [other / time for n, (other, time) in rises.items() if n != later]
        pace = median(others) if len(others) > 1 else USUAL_PACE
        if rise > JUMP_MM + JUMP_PACES * years * max(pace, SLOWEST_PACE):
            flags[later] = Flag.JUMP
    return flags
