"""The results of a series: each visit's outline, measures and flags, and the growth."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Affine, Mask
from fundus_viewer.measures.growth import Estimate, Growth, LastChange
from fundus_viewer.measures.periods import Period
from fundus_viewer.study.flags import WITHHOLDING, Flag
from fundus_viewer.study.frames import Basis, Fovea, Frame, LesionMeasures
from fundus_viewer.study.history import Version
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.readings import Outline, Reading, Seal
from fundus_viewer.study.records import (
    Alignment,
    Circle,
    Course,
    Matrix,
    Patient,
    Record,
    Run,
    Scale,
    Series,
    Treatment,
    Visit,
    as_affine,
)
from fundus_viewer.study.terms import ScaleSource, Status

ABOUT_THE_SERIES = (
    Flag.PATIENT_FROM_FOLDER,
    Flag.EYE_UNKNOWN,
    Flag.NO_DATE,
    Flag.DATE_AMBIGUOUS,
    Flag.NO_SCALE,
    Flag.SCALE_FROM_MARK,
    Flag.SCALE_ESTIMATED,
    Flag.MAPPING_UNCONFIRMED,
)
MOST_REVIEWED_DOUBT = 0.15
"""Half the share at which a proposal is `doubtful`."""

ONLY_EXPLAIN = (Flag.BEFORE_ONSET, Flag.SAME_DAY, Flag.UNGRADABLE)
OCT_NOT_PLACED = (
    "The file does not give the fundus image's field, and the OCT's vessels do not show where it lies, "
    "so it was not placed."
)


@dataclass(frozen=True)
class Disc:
    """A visit's optic disc: the reader's, or else the one that a method found."""

    circle: Circle | None
    """None if the image shows no disc."""
    side: float
    """How far to the right of the field's centre it lies, in widths of the field."""
    masks: PackedMask
    """The disc, and the crescent of atrophy around it."""
    key: str
    """It stands for the masks among the inputs of what is derived from them."""


class AnswerKey(NamedTuple):
    """How to find a method's probabilities for a visit."""

    key: str
    run: Run


class OctView(Record):
    """What a visit's OCT shows. Its entry holds the slab, with a row for each B-scan."""

    placement: Matrix | None
    """From where the file says that a B-scan lies on the fundus image to where it does. None if that is unknown."""
    confirmed: bool = False
    """Whether the fundus image shows that. If not, the file is believed."""
    slab_to_fundus: Matrix | None = None
    """None if the B-scans are too few or too far apart for a slab."""
    pit: Fovea | None = None


class OctResult(NamedTuple):
    key: str
    """How to find the slab."""
    view: OctView


class Link(NamedTuple):
    """To another series of the same eye."""

    series: Series
    reference: Visit
    matrix: Matrix | None
    """From this series' reference to that one's. None if they could not be aligned."""


@dataclass(frozen=True)
class VisitResult:
    """What is None is unknown, or not up to date."""

    visit: Visit
    version: Version | None
    alignment: Alignment | None
    frame: Frame | None
    lesion: LesionMeasures | None
    peripapillary_mm2: float | None
    flags: tuple[Flag, ...]
    disc: Disc | None = None
    answer: AnswerKey | None = None
    left_out: Flag | None = None
    oct: OctResult | None = None

    @property
    def oct_note(self) -> str | None:
        """Why the OCT that came with it was not used."""
        if self.oct and self.oct.view.placement is None:
            return OCT_NOT_PLACED
        return self.visit.oct and self.visit.oct.note

    @property
    def outline(self) -> Outline | None:
        return self.version.outline if self.version else None

    @property
    def reading(self) -> Reading | None:
        """The reader's version, if the outline is not a proposal."""
        return self.version.reading if self.version else None

    @property
    def seal(self) -> Seal | None:
        return self.reading and self.reading.seal

    @property
    def run(self) -> Run | None:
        return self.outline and self.outline.run

    @property
    def status(self) -> Status:
        if self.visit.ungradable:
            return Status.UNGRADABLE
        if self.reading:
            return self.reading.status
        return Status.PROPOSED if self.version else Status.UNREAD

    @property
    def finished(self) -> bool:
        """Whether it needs no more reading."""
        return self.status in (Status.SIGNED, Status.UNGRADABLE)

    @property
    def transform(self) -> Affine | None:
        """From the reference's points to this visit's."""
        return as_affine(self.frame.matrix) if self.frame and self.frame.matrix else None

    def mask(self) -> Mask:
        """The whole outline, with what lies beyond the dividing line."""
        return self.version.mask.unpacked() if self.version else np.zeros(self.visit.shape, bool)

    def counted(self) -> Mask:
        return self.frame.counted(self.mask()) if self.frame else self.mask()

    @property
    def area_mm2(self) -> float | None:
        return self.lesion.area_mm2 if self.lesion else None

    @property
    def unsure_mm2(self) -> float:
        """The area that the method could not decide. A reader settles the worst of that, but sees no sharper border."""
        doubt = (self.outline and self.outline.doubt) or 0.0
        doubt = min(doubt, MOST_REVIEWED_DOUBT) if self.reading else doubt
        return (self.area_mm2 or 0.0) * doubt / (1 - doubt)

    @property
    def used(self) -> bool:
        return self.lesion is not None and self.left_out is None

    @property
    def withheld(self) -> Flag | None:
        """The doubt that keeps it out of rates and headlines."""
        return next((flag for flag in WITHHOLDING if flag in self.flags), None)

    @property
    def measured_scale(self) -> Scale | None:
        """The series' scale as seen through the alignment, which is what its areas are in."""
        if self.frame is None or self.frame.scale is None or Flag.SCALE_CONFLICT in self.flags:
            return None
        return self.frame.scale.through(self.frame.to_reference)

    @property
    def scale(self) -> Scale | None:
        """The scale that was stated for the image, if that agrees with the one it is measured in. Else that one."""
        stated = self.visit.scale
        measured = self.measured_scale
        if stated and measured and stated.source is not ScaleSource.MARK and abs(stated.mean / measured.mean - 1) < 0.1:
            return stated
        return measured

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


class FoveaDistance(NamedTuple):
    date: datetime.date
    mm: Estimate
    """From the fovea to the nearest lesion. Its range is that of the fovea's place."""
    result: VisitResult


def title_of(patient: Patient, series: Series) -> str:
    return f"{patient.code} · {series.eye.in_words if series.eye else 'eye unknown'} · {series.modality}"


@dataclass(frozen=True)
class SeriesResult:
    series: Series
    patient: Patient
    treatment: Treatment | None
    visits: tuple[VisitResult, ...]
    growth: Growth
    flags: tuple[Flag, ...]
    basis: Basis | None
    """None until the visits are aligned."""
    complete: bool
    """False while something has yet to be computed. What depends on that is missing, the growth included."""
    courses: tuple[Course, ...] = ()
    periods: tuple[Period, ...] = ()
    last_change: LastChange | None = None
    links: tuple[Link, ...] = ()

    @property
    def title(self) -> str:
        return title_of(self.patient, self.series)

    @property
    def signed(self) -> bool:
        return all(result.finished for result in self.visits)

    def of(self, visit: int) -> VisitResult:
        return next(result for result in self.visits if result.visit.id == visit)

    @property
    def reference(self) -> VisitResult:
        """Until it is known, the first visit stands in."""
        return self.of(self.basis.reference) if self.basis else self.visits[0]

    @property
    def latest(self) -> VisitResult | None:
        """The last visit that can be believed."""
        doubts = {Flag.UNGRADABLE, Flag.NOT_ALIGNED, Flag.SAME_DAY, *WITHHOLDING}
        believed = [result for result in self.visits if result.lesion and not doubts & set(result.flags)]
        return next(reversed([result for result in believed if result.visit.date] or believed), None)

    @property
    def joined(self) -> list[VisitResult]:
        """The outlined visits that may be laid over each other."""
        apart = {
            Flag.NOT_ALIGNED,
            Flag.UNGRADABLE,
            Flag.SAME_DAY,
            *WITHHOLDING,
            *([Flag.NO_DATE] if self.dated else []),
        }
        return [one for one in self.visits if one.lesion and one.transform is not None and not apart & set(one.flags)]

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
        dated = self.dated
        scaled = self.scaled
        points = []
        for place, result in enumerate(self.visits):
            if result.lesion is None or (dated and result.visit.date is None):
                continue
            x = result.visit.date.toordinal() if result.visit.date else place
            y = result.lesion.area_mm2 if scaled else result.lesion.reference_px
            if y is not None:
                why = None if result.left_out in (Flag.NO_DATE, Flag.NO_SCALE) else result.left_out
                points.append(CurvePoint(x, y, result, why))
        return points

    def fovea_distances(self) -> list[FoveaDistance]:
        """At each dated visit that can be believed."""
        distances = []
        for one in self.joined:
            assert one.lesion and one.frame
            mm = one.lesion.fovea_mm
            error = one.frame.fovea_error_mm or 0.0
            if one.visit.date and mm is not None and one.left_out in (None, Flag.TOUCHES_FRAME):
                high = 0.0 if one.lesion.fovea_involved else mm + error
                distances.append(FoveaDistance(one.visit.date, Estimate(mm, max(mm - error, 0.0), high), one))
        return distances
