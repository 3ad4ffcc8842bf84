"""Everything that is known about a series, measured from the study's present readings."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

import numpy as np

from fundus_viewer.imaging.alignment import WELL_ALIGNED
from fundus_viewer.imaging.disc import eye_shown
from fundus_viewer.measures.growth import DAYS_A_YEAR, Growth, Observation, fit_growth, surprises
from fundus_viewer.measures.lesion import LesionMeasures, counted, measure_lesion, mm2_per_pixel
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import DiscLabel, Reading, Run, Scale, Series, Visit, as_affine
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import ScaleSource, Status

ABOUT_THE_SERIES = (
    Flag.PATIENT_FROM_FOLDER,
    Flag.EYE_UNKNOWN,
    Flag.NO_DATE,
    Flag.NO_SCALE,
    Flag.SCALE_FROM_MARK,
    Flag.SCALE_ESTIMATED,
    Flag.MAPPING_UNCONFIRMED,
)
ONLY_EXPLAIN = (Flag.BEFORE_ONSET, Flag.SAME_DAY, Flag.UNGRADABLE)

Memo = dict[int, tuple[LesionMeasures, int]]
"""By reading: its measures, and its pixels beyond the dividing line. Readings never change."""


@dataclass(frozen=True)
class VisitResult:
    visit: Visit
    reading: Reading | None
    run: Run | None
    lesion: LesionMeasures | None
    peripapillary_mm2: float | None
    flags: tuple[Flag, ...]
    left_out: Flag | None = None

    @property
    def status(self) -> str:
        return "ungradable" if self.visit.ungradable else self.reading.status.value if self.reading else "unread"

    @property
    def finished(self) -> bool:
        """Whether it needs no more reading."""
        return self.status in (Status.SIGNED, "ungradable")

    @property
    def area_mm2(self) -> float | None:
        return self.lesion.area_mm2 if self.lesion else None

    @property
    def used(self) -> bool:
        return self.lesion is not None and self.left_out is None

    @property
    def scale(self) -> Scale | None:
        """The image's own or, without one, the reference's as seen through the alignment."""
        frame = self.reading and self.reading.frame
        if self.visit.scale or not (frame and frame.scale and frame.matrix):
            return self.visit.scale
        return frame.scale.through(np.linalg.inv(as_affine(frame.matrix)))

    @property
    def warnings(self) -> list[Flag]:
        """The flags that ask for a look at this visit."""
        return [flag for flag in self.flags if flag not in (*ABOUT_THE_SERIES, *ONLY_EXPLAIN)]


class CurvePoint(NamedTuple):
    x: int
    """The date as a day's number or, in a series without dates, the visit's place."""
    y: float
    """mm² or, in a series without a scale, pixels of the reference."""
    result: VisitResult
    left_out: Flag | None


@dataclass(frozen=True)
class SeriesResult:
    series: Series
    visits: tuple[VisitResult, ...]
    growth: Growth
    flags: tuple[Flag, ...]

    @property
    def signed(self) -> bool:
        return all(result.finished for result in self.visits)

    @property
    def latest(self) -> VisitResult | None:
        """The last visit that can be believed or, failing that, the last with an outline."""
        measured = [result for result in self.visits if result.lesion and not result.visit.ungradable]
        believed = [result for result in measured if not {Flag.NOT_ALIGNED, Flag.SAME_DAY} & set(result.flags)]
        return next(reversed([result for result in believed if result.visit.date] or believed or measured), None)

    @property
    def joined(self) -> list[VisitResult]:
        """The outlined visits that may be laid over each other."""
        apart = {Flag.NOT_ALIGNED, Flag.UNGRADABLE, Flag.SAME_DAY, *([Flag.NO_DATE] if self.dated else [])}
        return [r for r in self.visits if r.lesion and r.visit.transform is not None and not apart & set(r.flags)]

    @property
    def dated(self) -> bool:
        return any(result.visit.date for result in self.visits)

    @property
    def scaled(self) -> bool:
        return any(result.area_mm2 is not None for result in self.visits)

    def timeline(self, visits: Sequence[VisitResult]) -> list[float]:
        """Places from 0 to 1: by date if all have one, else by order."""
        days = [result.visit.date.toordinal() for result in visits if result.visit.date]
        days = days if len(days) == len(visits) else list(range(len(visits)))
        return [(day - days[0]) / max(days[-1] - days[0], 1) for day in days]

    def curve(self) -> list[CurvePoint]:
        """The visits that can share one pair of axes."""
        dated, scaled, points = self.dated, self.scaled, []
        for n, result in enumerate(self.visits):
            x = result.visit.date.toordinal() if result.visit.date else None if dated else n
            y = result.area_mm2 if scaled or result.lesion is None else result.lesion.reference_px
            if x is not None and y is not None:
                why = None if result.left_out in (Flag.NO_DATE, Flag.NO_SCALE) else result.left_out
                points.append(CurvePoint(x, y, result, why))
        return points

    def fitted_line(self) -> list[tuple[datetime.date, float]]:
        """Its two ends, or nothing without a rate."""
        used, rate = [point for point in self.curve() if point.result.used], self.growth.area
        if rate is None:
            return []
        x, y = np.mean([point[:2] for point in used], axis=0)
        return [
            (datetime.date.fromordinal(p.x), float(y + rate.value * (p.x - x) / DAYS_A_YEAR))
            for p in (used[0], used[-1])
        ]


def measure_series(study: Study, series: Series, grader: str | None = None, memo: Memo | None = None) -> SeriesResult:
    """`grader` picks a blind reader's own outlines; by default they are those that the study's reader sees."""
    memo, grader = {} if memo is None else memo, study.grader if grader is None else grader
    visits = study.visits(series.id)
    usual_sharpness = median([visit.sharpness for visit in visits if visit.sharpness] or [0])
    results = [_measure_visit(study, series, visit, grader, memo, usual_sharpness) for visit in visits]
    measured = [n for n, result in enumerate(results) if result.lesion]
    observations = [_observation(results[n]) for n in measured]
    growth = fit_growth(observations, series.treatment)
    for n, why, surprise in zip(measured, growth.left_out, surprises(observations, growth), strict=True):
        flags = dict.fromkeys(filter(None, (*results[n].flags, why, surprise)))
        results[n] = replace(results[n], flags=tuple(flags), left_out=why)
    raised = {flag for result in results for flag in result.flags}
    if len({(result.run.method, result.run.model) for result in results if result.run and result.used}) > 1:
        raised.add(Flag.MIXED_METHODS)
    return SeriesResult(series, tuple(results), growth, tuple(flag for flag in Flag if flag in raised))


def _measure_visit(
    study: Study, series: Series, visit: Visit, grader: str, memo: Memo, usual_sharpness: float
) -> VisitResult:
    reading, disc = study.reading(visit, grader), study.disc(visit)
    flags = _flags(series, visit, reading, disc, usual_sharpness)
    if reading is None:
        return VisitResult(visit, None, None, None, None, flags)
    if reading.id not in memo:
        outline = study.outline(reading, visit)
        lesion = measure_lesion(counted(outline, reading.frame), reading.frame, series.eye)
        memo[reading.id] = lesion, int(np.count_nonzero(outline)) - lesion.area_px
    lesion, divided_px = memo[reading.id]
    pixel_mm2, seen = mm2_per_pixel(reading.frame), (disc and disc.circle) or reading.frame.divider
    apart = (divided_px + (disc.crescent_px if disc else 0)) * pixel_mm2 if pixel_mm2 and seen else None
    return VisitResult(visit, reading, study.run(reading.run) if reading.run else None, lesion, apart, flags)


def _flags(
    series: Series, visit: Visit, reading: Reading | None, disc: DiscLabel | None, usual_sharpness: float
) -> tuple[Flag, ...]:
    scale, alignment = reading.frame.scale if reading else visit.scale, visit.alignment
    shown = disc and disc.circle and eye_shown(disc.side)
    raised = {
        Flag.EYE_UNKNOWN: series.eye is None,
        Flag.NO_DATE: visit.date is None,
        Flag.NO_SCALE: scale is None,
        Flag.SCALE_FROM_MARK: scale and scale.source is ScaleSource.MARK,
        Flag.SCALE_ESTIMATED: scale and scale.source is ScaleSource.ESTIMATED,
        Flag.NOT_ALIGNED: alignment and alignment.matrix is None,
        Flag.POOR_ALIGNMENT: alignment and alignment.matrix and alignment.score < WELL_ALIGNED,
        Flag.BLURRED: visit.sharpness
        and visit.sharpness < max(0.65 * usual_sharpness, 0.2 * (min(visit.shape) >= 384)),
        Flag.DISC_WRONG_SIDE: shown and series.eye and shown is not series.eye,
        Flag.UNGRADABLE: visit.ungradable,
    }
    read = [flag for flag in (reading.flags if reading else ()) if not (flag is Flag.TOUCHES_DISC and series.divider)]
    return (*visit.flags, *(flag for flag, is_raised in raised.items() if is_raised), *read)


def _observation(result: VisitResult) -> Observation:
    assert result.lesion and result.reading
    by_reader = result.reading.status is not Status.PROPOSED
    rank = (
        result.visit.preferred,
        by_reader,
        bool(result.lesion.area_px),
        -(result.reading.doubt or 0),
        result.visit.sharpness or 0,
    )
    doubt, flags = 0 if by_reader else result.reading.doubt or 0, frozenset(result.flags)
    unsure_mm2 = (result.area_mm2 or 0) * doubt / (1 - doubt)
    return Observation(
        result.visit.date, result.area_mm2, result.lesion.perimeter_mm, flags, by_reader, rank, unsure_mm2
    )
