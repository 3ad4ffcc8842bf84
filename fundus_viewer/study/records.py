"""The records of a study. All are frozen; the store keeps them as JSON."""

import datetime
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from fundus_viewer.arrays import Affine, Point
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.terms import DiscStatus, Eye, Modality, ScaleSource, Status

Matrix: TypeAlias = tuple[float, float, float, float, float, float]
"""a, b, tx, c, d, ty: the reference's point (x, y) lies at (ax + by + tx, cx + dy + ty)."""

IDENTITY: Matrix = (1, 0, 0, 0, 1, 0)

SMALLEST_UM, LARGEST_UM = 0.5, 300
"""The µm per pixel that a fundus image can have."""

Box: TypeAlias = tuple[float, float, float, float]
"""x0, y0, x1, y1, with the far edges exclusive."""


def as_affine(matrix: Matrix) -> Affine:
    return np.array([matrix[:3], matrix[3:], (0, 0, 1)], float)


def as_matrix(transform: Affine) -> Matrix:
    a, b, tx, c, d, ty = map(float, transform[:2].flat)
    return a, b, tx, c, d, ty


def now() -> datetime.datetime:
    return datetime.datetime.now().astimezone().replace(microsecond=0)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def __bool__(self) -> Literal[True]:
        """Tells type checkers that `record and record.field` is the field or None."""
        return True

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Scale(Record):
    """µm per pixel."""

    x: float = Field(gt=0)
    y: float = Field(gt=0)
    source: ScaleSource

    @staticmethod
    def square(um_per_px: float | None, source: ScaleSource = ScaleSource.TYPED) -> "Scale | None":
        return None if um_per_px is None else Scale(x=um_per_px, y=um_per_px, source=source)

    @staticmethod
    def from_mm(x: float, y: float) -> "Scale | None":
        """A header's scale, unless it is a placeholder such as 0 or 1 mm."""
        if not all(SMALLEST_UM <= 1000 * mm <= LARGEST_UM for mm in (x, y)):
            return None
        return Scale(x=round(1000 * x, 6), y=round(1000 * y, 6), source=ScaleSource.HEADER)

    @property
    def mean(self) -> float:
        return self.x if self.x == self.y else float(np.sqrt(self.x * self.y))

    def through(self, transform: Affine) -> "Scale":
        """The scale of the image whose points `transform` takes to this one's."""
        x, y = np.hypot(transform[0, :2] * self.x, transform[1, :2] * self.y)
        return Scale(x=x, y=y, source=self.source)


class Facts(Record):
    """What a sheet, a header or a name says about an image. None is unknown."""

    patient: str | None = None
    """The patient's ID."""
    issuer: str | None = None
    """Who gave out that ID."""
    name: str | None = None
    birth_date: datetime.date | None = None
    uids: tuple[str, str, str] | None = None
    """DICOM's UIDs of the study, the series and the image."""
    eye: Eye | None = None
    date: datetime.date | None = None
    modality: Modality | None = None
    scale: Scale | None = None

    def updated(self, newer: "Facts") -> "Facts":
        return self.replace(**{fact: value for fact, value in newer if value is not None})


class Alignment(Record):
    matrix: Matrix | None
    """None if no alignment could be found."""
    score: float = 1.0
    """Correlation of the vessels with the reference's."""
    by_hand: bool = False


class Visit(Record):
    """One image of a series."""

    id: int = 0
    series: int
    """0 for an image that has left the input of `analyse`."""
    file: str
    """Relative to the folder that was imported. A file with several images has `#2` and so on added."""
    pixels: str
    """Hash of the pixels."""
    shape: tuple[int, int]
    date: datetime.date | None = None
    scale: Scale | None = None
    flags: tuple[Flag, ...] = ()
    imported: Facts = Facts()
    """What the last import found, so that the next one can tell what changed."""
    header: Facts = Facts()
    seen: Facts = Facts()
    """What the pixels show: that there is colour, or the scale of a burnt-in mark."""
    stamp: str = ""
    """A digest of the file's place, size and times, so that an unchanged file need not be read again."""
    pages: int = 1
    """How many images the file holds."""
    alignment: Alignment | None = None
    """None until it has been tried."""
    sharpness: float | None = None
    ungradable: bool = False
    preferred: bool = False
    """The reader's choice among the images of one day."""
    comment: str = ""

    @property
    def transform(self) -> Affine | None:
        return as_affine(self.alignment.matrix) if self.alignment and self.alignment.matrix else None


class Treatment(Record):
    drug: str
    start: datetime.date
    stop: datetime.date | None = None


class Frame(Record):
    """All that turns an outline's pixels into measures. Points are in the outline's own image."""

    matrix: Matrix | None = None
    """None for a visit that is not aligned, and so is measured in its own frame."""
    scale: Scale | None = None
    """Of the reference, or of the visit itself if it is not aligned."""
    fovea: Point | None = None
    divider: tuple[Point, Point] | None = None
    """A line with the peripapillary atrophy on its clockwise side."""


class Series(Record):
    """The visits of one patient's one eye in one modality. Points are in the reference visit."""

    id: int = 0
    patient: str
    eye: Eye | None
    modality: Modality
    reference: int | None = None
    fovea: Point | None = None
    fovea_by_hand: bool = False
    divider: tuple[Point, Point] | None = None
    treatment: Treatment | None = None
    run: int | None = None
    """The run that its proposals come from."""
    settled: str = ""
    """A digest of all that the proposals were last made from."""

    @property
    def title(self) -> str:
        return f"{self.patient} · {self.eye.in_words if self.eye else 'eye unknown'} · {self.modality}"


class Run(Record):
    """A method with all that decides its answer."""

    id: int = 0
    method: str
    version: str
    parameters: dict[str, Any]
    model: str | None = None

    @property
    def mapping_key(self) -> str:
        """A mapping belongs to the trained model or, without one, to the method."""
        return self.model or self.method


class Reading(Record):
    """One version of a visit's outline. Versions are only ever added."""

    id: int = 0
    visit: int
    grader: str = ""
    """Whose blind reading this is. Empty for the reading that counts."""
    reader: str
    time: datetime.datetime = Field(default_factory=now)
    status: Status
    action: str
    run: int | None = None
    classes: tuple[int, ...] | None = None
    """The classes that were taken as lesion."""
    frame: Frame = Frame()
    flags: tuple[Flag, ...] = ()
    doubt: float | None = None
    """The share of the proposed area that the method was unsure of."""
    drawn: str = ""
    """A checksum of the outline if a reader has changed it; empty if it is the method's own."""
    undo: int | None = None
    redo: int | None = None


class DiscLabel(Record):
    """One version of a visit's optic disc. Versions are only ever added."""

    id: int = 0
    visit: int
    reader: str
    time: datetime.datetime = Field(default_factory=now)
    status: DiscStatus
    box: Box | None = None
    model: str | None = None
    circle: tuple[float, float, float] | None = None
    """x, y and radius of the whole disc, also where the frame cuts it. None if there is no disc."""
    side: float = 0.0
    """How far to the right of the field's centre it lies, in widths of the field."""
    crescent_px: int = 0


class Protocol(Record):
    """How a study is read."""

    min_focus_um: float = Field(default=250, ge=0)
    whole_series: bool = True
    """Let all aligned visits steady each proposed outline."""
    locked: Run | None = None
    """The only run that may propose."""
    graders: tuple[str, ...] = ()
    """The two readers who grade blind to each other."""
