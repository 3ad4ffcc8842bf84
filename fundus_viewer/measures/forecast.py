"""Where a lesion will be, and when it will reach the fovea, if it goes on as before. See docs/forecast.md."""

import datetime
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property

import cv2
import numpy as np
from scipy.special import ndtri

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import sample, sample_mask
from fundus_viewer.imaging.regions import no_lesion_zone
from fundus_viewer.measures.border import Spread, spread_of
from fundus_viewer.measures.growth import DAYS_A_YEAR, Estimate, shows_a_pace
from fundus_viewer.measures.scatter import scatter_of
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.frames import move
from fundus_viewer.study.terms import Modality

YEARS = (1, 2, 3)
RECENT_YEARS = 3.0
MOST_VISITS = 6
"""The pace is taken from at most so many visits, spread over so many years before the last."""

GRID_MM = 0.025
GRID_PX = 420
MARGIN_MM = 1.5
"""The forecast is worked out on square pixels, this fine or this many across, this far around the lesion."""

BAND_MM = 0.06
"""The speed map reaches this far to each side of the border."""

NEVER = 1000.0
"""In years or in mm."""

# Set on simulated eyes, apart from those that test them.
UNSEEN_GROWTH = 1.08
"""Smoothing, and foci that have yet to appear, make the border's speeds fall short by about this factor."""
PACE_MARGIN = 0.35
"""The area's interval allows the growth of √area to be off by this share, besides what measuring explains."""
ARRIVAL_ERROR = 0.5
"""The standard deviation of the logarithm of the time that one part of the border takes to reach a place."""
BORDER_ERROR_MM = 0.05
"""Likewise of the gap between the border and the fovea, even where a reader has placed that."""
DARK_FOVEA_MM = 0.15
"""Likewise, and outwards only, where a proposal may have taken the dark fovea for atrophy."""

RADIUS_95 = 2.448
"""So many standard deviations hold a point in a plane 95 times in 100."""
RANGE = (0.025, 0.975)
SAMPLES = 15
"""Of each error, evenly over its distribution."""
NEAR_YEARS = 2
"""The fovea is threatened if it is likely to be reached this soon."""


class Unknown(Enum):
    """Why there is no forecast."""

    NO_RATE = "no rate"
    """The series has none, for whatever reason."""
    TOO_FEW_VISITS = "too few visits"
    NO_ATROPHY = "no atrophy"


@dataclass(frozen=True, eq=False, repr=False)
class _Grid:
    """Square pixels around the lesion, upright in the reference's frame."""

    to_reference: Affine
    shape: tuple[int, int]
    mm_per_px: float
    reference_shape: tuple[int, int]

    def take(self, mask: Mask, visit: VisitResult) -> Mask:
        """From a visit's own pixels."""
        assert visit.transform is not None
        return sample_mask(np.ascontiguousarray(mask), visit.transform @ self.to_reference, self.shape)

    def give(self, values: Array, outside: float) -> Array:
        """In the reference's pixels."""
        return sample(values, np.linalg.inv(self.to_reference), self.reference_shape, outside)


@dataclass(frozen=True, eq=False, repr=False)
class _Advance:
    """A lesion on its way."""

    grid: _Grid
    spread: Spread
    arrival: Array
    """Years after the last visit; negative in its lesion."""
    last: VisitResult

    def new_by(self, years: float) -> Mask:
        return np.asarray((self.arrival > 0) & (self.arrival <= years))

    @cached_property
    def _in_reference(self) -> tuple[Mask, Array]:
        """The last lesion to the pixel, and the arrival."""
        assert self.last.transform is not None
        lesion = sample_mask(self.last.counted(), self.last.transform, self.grid.reference_shape)
        return lesion, self.grid.give(self.arrival, NEVER)

    def mask(self, years: float) -> Mask:
        lesion, arrival = self._in_reference
        return np.asarray(lesion | (arrival <= years))


@dataclass(frozen=True)
class Forecast:
    years: float
    """After the last visit that it was made from."""
    date: datetime.date
    area: Estimate
    """mm²."""
    _advance: _Advance = field(repr=False, compare=False)

    def mask(self) -> Mask:
        """In the reference's pixels, with the lesion that is there already."""
        return self._advance.mask(self.years)


@dataclass(frozen=True)
class Outlook:
    """Either `unknown` says why there is nothing, or there are forecasts."""

    unknown: Unknown | None = None
    start: tuple[datetime.date, float] | None = None
    """The date and the mm² of the last visit used."""
    forecasts: tuple[Forecast, ...] = ()
    years_to_fovea: Estimate | None = None
    """From `start`; 0 if it is involved. None too where the fovea's place is unknown."""
    fovea_involved: bool = False
    _advance: _Advance | None = field(default=None, repr=False, compare=False)

    @property
    def threatens_fovea(self) -> bool:
        """Whether it is not involved yet, and likely to be within `NEAR_YEARS`."""
        return bool(self.years_to_fovea and not self.fovea_involved and self.years_to_fovea.value <= NEAR_YEARS)

    def speed_map(self) -> Array | None:
        """mm a year in the reference's pixels, along the last border. It is NaN elsewhere."""
        if self._advance is None:
            return None
        grid = self._advance.grid
        spread = self._advance.spread
        along = np.abs(grid.give(spread.distance, NEVER)) <= max(BAND_MM, grid.mm_per_px)
        return np.where(along, grid.give(spread.speed, 0), np.float32("nan"))


@dataclass(frozen=True)
class Hindcast:
    """The latest visit, as the earlier ones foretold it."""

    forecast: Forecast
    measured_mm2: float
    f1: float | None
    """Of the new atrophy. None if the change is too small to be told from measuring."""
    visits: int
    """How many it was foretold from."""


def outlook(result: SeriesResult) -> Outlook:
    """From the visits that the growth is fitted to, and from no other."""
    latest = result.latest
    involved = bool(latest and latest.lesion and latest.lesion.fovea_involved)
    visits = _pace_setters(result, _used(result))
    if isinstance(visits, Unknown):
        return Outlook(visits, fovea_involved=involved)
    advance = _advance_of(result, visits)
    if advance is None:
        return Outlook(Unknown.NO_ATROPHY, fovea_involved=involved)
    last = visits[-1]
    return Outlook(
        start=(_date(last), last.area_mm2 or 0.0),
        forecasts=tuple(_forecast(advance, visits, years) for years in YEARS),
        years_to_fovea=Estimate(0.0, 0.0, 0.0) if involved else _years_to_fovea(result, advance),
        fovea_involved=involved,
        _advance=advance,
    )


def hindcast(result: SeriesResult) -> Hindcast | None:
    """None unless the visits before the latest would have given a forecast."""
    used = _used(result)
    visits = _pace_setters(result, used[:-1])
    advance = None if isinstance(visits, Unknown) else _advance_of(result, visits)
    if isinstance(visits, Unknown) or advance is None:
        return None
    latest = used[-1]
    forecast = _forecast(advance, visits, (_date(latest) - _date(visits[-1])).days / DAYS_A_YEAR)
    foretold = advance.new_by(forecast.years)
    came = (advance.arrival > 0) & advance.grid.take(latest.counted(), latest)
    has_grown = result.last_change and result.last_change.is_detectable and came.any()
    f1 = float(2 * (foretold & came).sum() / (foretold.sum() + came.sum())) if has_grown else None
    return Hindcast(forecast, latest.area_mm2 or 0.0, f1, len(visits))


def _used(result: SeriesResult) -> list[VisitResult]:
    return [one for one in result.visits if one.used and one.transform is not None]


def _date(visit: VisitResult) -> datetime.date:
    assert visit.visit.date
    return visit.visit.date


def _pace_setters(result: SeriesResult, used: Sequence[VisitResult]) -> list[VisitResult] | Unknown:
    """The recent visits; and of those only the present period's, if they are enough."""
    if result.growth.area is None:
        return Unknown.NO_RATE
    if not shows_a_pace([_date(one) for one in used]):
        return Unknown.TOO_FEW_VISITS
    today = _date(used[-1])
    recently = today - datetime.timedelta(RECENT_YEARS * DAYS_A_YEAR)
    since = max([recently, *(period.start for period in result.periods if period.start < today)])
    for start in (since, recently, *map(_date, reversed(used))):
        visits = [one for one in used if _date(one) >= start]
        if shows_a_pace([_date(one) for one in visits]):
            break
    return [visits[n] for n in np.unique(np.linspace(0, len(visits) - 1, MOST_VISITS).round().astype(int))]


def _years_before_last(visits: Sequence[VisitResult]) -> Array:
    return np.array([(_date(one) - _date(visits[-1])).days / DAYS_A_YEAR for one in visits])


def _advance_of(result: SeriesResult, visits: Sequence[VisitResult]) -> _Advance | None:
    last = visits[-1]
    grid = _grid_around(last, result.reference.visit.shape)
    lesions = [grid.take(one.counted(), one) for one in visits]
    if not all(lesion.any() for lesion in lesions):
        return None
    spread = spread_of(lesions, _years_before_last(visits), grid.mm_per_px)
    arrival = spread.distance / (UNSEEN_GROWTH * spread.speed)
    arrival[grid.take(_never_counted(last), last) & ~lesions[-1]] = NEVER
    return _Advance(grid, spread, arrival, last)


def _never_counted(visit: VisitResult) -> Mask:
    """The disc with its crescent, and what lies beyond the dividing line."""
    assert visit.frame
    beyond: Mask = ~visit.frame.counted(np.ones(visit.visit.shape, bool))
    if visit.disc:
        beyond |= no_lesion_zone(visit.disc.masks.unpacked())
    return beyond


def _grid_around(visit: VisitResult, reference_shape: tuple[int, int]) -> _Grid:
    frame = visit.frame
    assert frame and frame.scale
    from_mm = np.diag([1000 / frame.scale.x, 1000 / frame.scale.y, 1])
    to_mm = np.linalg.inv(from_mm) @ frame.to_reference
    left, top, width, height = cv2.boundingRect(visit.counted().view(np.uint8))
    corners = [(x, y) for x in (left, left + width) for y in (top, top + height)]
    points = np.array([move(to_mm, point) for point in [*corners, *([frame.fovea.point] if frame.fovea else [])]])
    low = points.min(axis=0) - MARGIN_MM
    size = points.max(axis=0) + MARGIN_MM - low
    step = max(GRID_MM, float(size.max()) / GRID_PX)
    columns, rows = np.ceil(size / step).astype(int).tolist()
    grid_to_mm = np.array([[step, 0, low[0]], [0, step, low[1]], [0, 0, 1]])
    return _Grid(from_mm @ grid_to_mm, (rows, columns), step, reference_shape)


def _forecast(advance: _Advance, visits: Sequence[VisitResult], years: float) -> Forecast:
    new = np.count_nonzero(advance.new_by(years)) * advance.grid.mm_per_px**2
    area = float((advance.last.area_mm2 or 0.0) + new)
    low, high = _root_interval(area**0.5, visits, years)
    date = _date(advance.last) + datetime.timedelta(round(years * DAYS_A_YEAR))
    return Forecast(years, date, Estimate(area, low**2, high**2), advance)


def _root_interval(root: float, visits: Sequence[VisitResult], years: float) -> tuple[float, float]:
    """It also holds what a straight line of √area foretells, and goes no lower than the last area can be."""
    areas = np.array([one.area_mm2 for one in visits], float)
    roots = np.sqrt(areas)
    times = _years_before_last(visits)
    design = np.vander(times, 2)
    scatter = scatter_of(times, areas, np.array([one.unsure_mm2 for one in visits]), design)
    of_last = np.eye(len(visits))[-1]
    of_line = of_last + years * np.linalg.pinv(design)[0]
    scale = visits[-1].measured_scale
    by_scale = root * ((scale and scale.error) or 0.0)
    margin = math.hypot(scatter.margin(of_line), PACE_MARGIN * (root - roots[-1]), by_scale)
    least = max(roots[-1] - math.hypot(scatter.margin(of_last), by_scale), 0)
    by_line = of_line @ roots
    return float(max(min(root - margin, by_line), least)), float(max(root + margin, by_line))


def may_be_dark_fovea(result: SeriesResult, visit: VisitResult) -> bool:
    """On autofluorescence a spared fovea is dark too, and a proposal may take some of it for atrophy."""
    return result.series.modality is Modality.FAF and visit.reading is None


def _years_to_fovea(result: SeriesResult, advance: _Advance) -> Estimate | None:
    """The range is over every place where the fovea and the border may be, and every pace at which that may come."""
    frame = advance.last.frame
    lesion = advance.last.lesion
    if frame is None or frame.fovea is None or lesion is None:
        return None
    grid = advance.grid
    x, y = move(np.linalg.inv(grid.to_reference) @ frame.to_reference, frame.fovea.point)
    sigma = math.hypot((frame.fovea_error_mm or 0) / RADIUS_95, BORDER_ERROR_MM) / grid.mm_per_px
    normal = ndtri((np.arange(SAMPLES) + 0.5) / SAMPLES)
    rows = np.rint(y + sigma * normal).astype(int).clip(0, grid.shape[0] - 1)
    columns = np.rint(x + sigma * normal).astype(int).clip(0, grid.shape[1] - 1)
    places = np.ix_(rows, columns)
    too_near_mm = DARK_FOVEA_MM * normal.clip(0) if may_be_dark_fovea(result, advance.last) else np.zeros(1)
    arrival = advance.arrival[places][..., None]
    speed = advance.spread.speed[places][..., None]
    times = (arrival + too_near_mm / speed).clip(0)
    low, high = np.quantile(times[..., None] * np.exp(ARRIVAL_ERROR * normal), RANGE).tolist()
    value = max(float(advance.arrival[round(y), round(x)]), 0.0)
    may_have_arrived = lesion.fovea_involved is None
    return Estimate(value, 0.0 if may_have_arrived else min(low, value), max(high, value))
