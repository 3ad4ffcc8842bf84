"""Where a lesion will be, and when it will reach the fovea, if it goes on as before. See docs/forecast.md."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

import cv2
import numpy as np
from scipy.special import ndtri

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import sample, sample_mask
from fundus_viewer.measures.border import Spread, spread_of
from fundus_viewer.measures.growth import DAYS_A_YEAR, Estimate, shows_a_pace
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.frames import move

YEARS = (1, 2, 3)
RECENT_YEARS = 3.0
MOST_VISITS = 6
"""The pace is taken from at most so many visits, spread over so many years before the last."""

GRID_MM = 0.025
GRID_PX = 420
MARGIN_MM = 1.3
"""The forecast is worked out on square pixels, this fine or this many across, this far around the lesion."""

BAND_MM = 0.06
"""The speed map reaches this far to each side of the border."""

NEVER = 1000.0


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
    last: VisitResult

    def mask(self, years: float) -> Mask:
        assert self.last.frame
        today = sample_mask(self.last.counted(), np.linalg.inv(self.last.frame.to_reference), self.grid.reference_shape)
        return np.asarray(today | (self.grid.give(self.arrival, NEVER) <= years))


@dataclass(frozen=True)
class Forecast:
    years: float
    """After the last visit that it was made from."""
    date: datetime.date
    area: Estimate
    """mm²."""
    _advance: _Advance = field(repr=False, compare=False)
    _reach: float = field(repr=False, compare=False)

    def mask(self) -> Mask:
        """In the reference's pixels, with the lesion that is there already."""
        return self._advance.mask(self._reach)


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
    """Of the new atrophy. None if none was foretold, and none came."""
    visits: int
    """How many it was foretold from."""


def outlook(result: SeriesResult) -> Outlook:
    """From the visits that the growth is fitted to, and from no other."""
    latest = result.latest
    involved = bool(latest and latest.lesion and latest.lesion.fovea_involved)
    visits = _pace_setters(result, [one for one in result.visits if one.used])
    if isinstance(visits, Unknown):
        return Outlook(visits, fovea_involved=involved)
    advance = _advance_of(result, visits)
    if advance is None:
        return Outlook(Unknown.NO_ATROPHY, fovea_involved=involved)
    last = visits[-1]
    return Outlook(
        start=(_date(last), last.area_mm2 or 0.0),
        forecasts=tuple(_forecast(advance, visits, years) for years in YEARS),
        years_to_fovea=Estimate(0.0, 0.0, 0.0) if involved else _years_to_fovea(advance),
        fovea_involved=involved,
        _advance=advance,
    )


def hindcast(result: SeriesResult) -> Hindcast | None:
    """None unless the visits before the latest would have given a forecast."""
    used = [one for one in result.visits if one.used]
    visits = _pace_setters(result, used[:-1])
    advance = None if isinstance(visits, Unknown) else _advance_of(result, visits)
    if isinstance(visits, Unknown) or advance is None:
        return None
    latest = used[-1]
    forecast = _forecast(advance, visits, (_date(latest) - _date(visits[-1])).days / DAYS_A_YEAR)
    healthy = advance.spread.distance > 0
    foretold = healthy & (advance.arrival <= forecast._reach)  # noqa: SLF001 - private to this module
    came = healthy & advance.grid.take(latest.counted(), latest)
    both = foretold.sum() + came.sum()
    f1 = float(2 * (foretold & came).sum() / both) if both else None
    return Hindcast(forecast, latest.area_mm2 or 0.0, f1, len(visits))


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


def _years_before_last(visits: Sequence[VisitResult]) -> list[float]:
    return [(_date(one) - _date(visits[-1])).days / DAYS_A_YEAR for one in visits]


def _advance_of(result: SeriesResult, visits: Sequence[VisitResult]) -> _Advance | None:
    last = visits[-1]
    grid = _grid_around(last, result.reference.visit.shape)
    lesions = [grid.take(one.counted(), one) for one in visits]
    if not all(lesion.any() for lesion in lesions):
        return None
    spread = spread_of(lesions, _years_before_last(visits), grid.mm_per_px)
    return _Advance(grid, spread, spread.arrival, last)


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
    today = visits[-1].area_mm2 or 0.0
    new = float(np.count_nonzero((advance.arrival > 0) & (advance.arrival <= years))) * advance.grid.mm_per_px**2
    area = Estimate(today + new, today + 0.5 * new, today + 1.6 * new)
    return Forecast(years, _date(visits[-1]) + datetime.timedelta(round(years * DAYS_A_YEAR)), area, advance, years)


def _years_to_fovea(advance: _Advance) -> Estimate | None:
    frame = advance.last.frame
    if frame is None or frame.fovea is None:
        return None
    x, y = move(np.linalg.inv(advance.grid.to_reference) @ frame.to_reference, frame.fovea.point)
    rows, columns = np.ogrid[: advance.grid.shape[0], : advance.grid.shape[1]]
    near = np.hypot(rows - y, columns - x) <= max((frame.fovea_error_mm or 0) / advance.grid.mm_per_px, 1)
    times = advance.arrival[near].clip(0)
    factor = float(np.exp(0.3 * ndtri(0.975)))
    value = max(float(advance.arrival[round(y), round(x)]), 0)
    return Estimate(value, float(times.min()) / factor, float(times.max()) * factor)
