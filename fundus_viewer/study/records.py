"""The records of a study: what came in, and what readers decided. The versions of outlines are in `readings`."""

import datetime
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from fundus_viewer.arrays import Affine, Point
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.terms import DiscStatus, Eye, Modality, Presence, ScaleSource, Target

type Matrix = tuple[float, float, float, float, float, float]
"""a, b, tx, c, d, ty: the reference's point (x, y) lies at (ax + by + tx, cx + dy + ty)."""

IDENTITY: Matrix = (1.0, 0.0, 0.0, 0.0, 1.0, 0.0)

SMALLEST_UM = 0.5
LARGEST_UM = 300
"""The µm per pixel that a fundus image can have."""

type Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, with the far edges exclusive."""

type Line = tuple[Point, Point]
type Circle = tuple[float, float, float]
"""x, y and radius."""

type Mappings = dict[Modality, tuple[int, ...]]
"""The classes that are lesion."""

type Fact = Literal["patient", "eye", "date", "modality", "scale"]
FACTS: tuple[Fact, ...] = ("patient", "eye", "date", "modality", "scale")

DRUG_NAMES = {"pegcetacoplan": ("syfovre",), "avacincaptad pegol": ("avacincaptad", "izervay")}
"""The drugs for geographic atrophy, with their other names."""

DECIMALS = 8
"""Computed numbers that enter a key are rounded, since their last bits differ between computers."""


def as_affine(matrix: Matrix) -> Affine:
    return np.array([matrix[:3], matrix[3:], (0, 0, 1)], float)


def as_matrix(transform: Affine) -> Matrix:
    a, b, tx, c, d, ty = (transform[:2].round(DECIMALS) + 0.0).ravel().tolist()
    return a, b, tx, c, d, ty


def now() -> datetime.datetime:
    return datetime.datetime.now().astimezone().replace(microsecond=0)


class Record(BaseModel):
    """Frozen, and validated whenever one is made."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __bool__(self) -> Literal[True]:
        """Tells type checkers that `record and record.field` is the field or None."""
        return True

    def replace(self, **changes: Any) -> Self:
        return self.model_validate(self.__dict__ | changes)


class StoredRecord(Record):
    """A record with a table of its own. Its number is never given out again."""

    id: int


# What came in


class Scale(Record):
    """µm per pixel."""

    x: float = Field(gt=0)
    y: float = Field(gt=0)
    source: ScaleSource
    error: float | None = Field(default=None, ge=0)
    """Its 95% uncertainty, as a share of itself. None for one that was simply stated."""

    @staticmethod
    def square(um_per_px: float | None, source: ScaleSource = ScaleSource.TYPED) -> Scale | None:
        return None if um_per_px is None else Scale(x=um_per_px, y=um_per_px, source=source)

    @staticmethod
    def from_mm(x: float, y: float) -> Scale | None:
        """A header's scale, unless it is a placeholder such as 0 or 1 mm."""
        if not all(SMALLEST_UM <= 1000 * mm <= LARGEST_UM for mm in (x, y)):
            return None
        return Scale(x=round(1000 * x, 6), y=round(1000 * y, 6), source=ScaleSource.HEADER)

    @property
    def mean(self) -> float:
        return self.x if self.x == self.y else float(np.sqrt(self.x * self.y))

    def through(self, transform: Affine) -> Scale:
        """The scale of the image whose points `transform` takes to this one's."""
        x, y = np.hypot(transform[0, :2] * self.x, transform[1, :2] * self.y).round(DECIMALS).tolist()
        return self.replace(x=x, y=y)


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

    def updated(self, newer: Facts) -> Facts:
        return self.replace(**{fact: value for fact, value in newer if value is not None})


class Source(Record):
    """What the last import said about an image, so that the next one can tell what has changed."""

    file: str
    """Relative to the folder that was imported. A file with several images has `#2` and so on added."""
    stamp: str | None = None
    """A digest of the file's place, size and times, so that an unchanged file need not be read again."""
    facts: Facts = Facts()
    """`patient` is a digest, and there is no name: who a patient is stands in one place only."""
    origins: dict[str, str] = {}
    """Where each fact came from."""
    header_scale: Scale | None = None
    mark_scale: Scale | None = None
    """By the burnt-in 200 µm mark."""
    date_choices: tuple[datetime.date, ...] = ()
    """What the date in its bar can mean, where nothing has settled whether the day or the month is first."""
    flags: tuple[Flag, ...] = ()


class Oct(Record):
    """The OCT that came with an image."""

    volume: str | None = None
    """Its hash. None if it could not be used."""
    scans: int = 0
    note: str | None = None
    """Why not. It names no file and no patient."""
    stamp: str | None = None
    """As in `Source`, where it came in files of its own."""


# What readers decided


class Alignment(Record):
    matrix: Matrix | None
    """None if it was tried, and none could be found."""
    score: float = 1.0
    """Correlation of the vessels."""
    by_hand: bool = False


class HandAlignment(Record):
    other: int
    """The visit that the reader laid this one on."""
    matrix: Matrix
    """From that visit's points to this one's."""


class PlacedFovea(Record):
    change: int
    """The number of the change that placed it. The latest in a series counts."""
    point: Point


class PlacedDivider(Record):
    change: int
    line: Line | None
    """It has the peripapillary atrophy on its clockwise side. None if the reader removed the line."""


def drug_key(drug: str) -> str:
    """The same for one drug in any letter case, and under its trade name."""
    name = drug.casefold()
    return next((key for key, names in DRUG_NAMES.items() if name in (key, *names)), name)


class Injection(Record):
    date: datetime.date
    drug: str = ""

    @property
    def key(self) -> tuple[datetime.date, str]:
        """The same however its drug is spelt."""
        return self.date, drug_key(self.drug)


class Course(Record):
    """A time on one drug. `measures.courses` finds them from the injections."""

    drug: str
    start: datetime.date
    stop: datetime.date | None = None
    injections: tuple[datetime.date, ...] = ()

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.stop and self.stop < self.start:
            raise ValueError("a treatment cannot stop before it starts")
        return self


class Treatment(Record):
    """All that an eye was given."""

    injections: tuple[Injection, ...] = ()
    """In order of date, and each once."""
    stated: tuple[Course, ...] = ()
    """Courses that are known only by their start and stop, as in studies of format 1."""

    @field_validator("injections")
    @classmethod
    def _each_once(cls, injections: tuple[Injection, ...]) -> tuple[Injection, ...]:
        """One of no named drug is the same as any other of its day."""
        named_days = {one.date for one in injections if one.drug}
        distinct: dict[tuple[datetime.date, str], Injection] = {}
        for one in injections:
            if one.drug or one.date not in named_days:
                distinct.setdefault(one.key, one)
        return tuple(distinct[key] for key in sorted(distinct))

    def or_none(self) -> Treatment | None:
        """An eye without a treatment has None, and never an empty one."""
        return self if self.injections or self.stated else None


class Acuity(Record):
    """Visual acuity."""

    text: str
    """In the notation that the reader used."""
    logmar: float | None = None
    """None for what is off the chart, and for a bare number, which may be decimal or logMAR."""


class LetterText(Record):
    """What a doctor wrote for the patient's letter. It can name anyone, so it is neither logged nor exported."""

    impression: str = ""
    plan: str = ""
    reader: str
    date: datetime.date


class Run(Record):
    """A method with all that decides its answer."""

    method: str
    version: str
    parameters: dict[str, Any]
    model: str | None = None

    @property
    def mapping_key(self) -> str:
        """A mapping belongs to the trained model or, without one, to the method."""
        return self.model or self.method


class Patient(StoredRecord):
    code: str = Field(min_length=1)
    """The clinic's ID."""
    issuer: str | None = None
    name: str | None = None
    birth_date: datetime.date | None = None
    pseudonym: str
    shift_days: int = Field(gt=0)
    """How far a pseudonymised export moves the patient's dates back."""
    held_out: dict[Target, bool] = {}
    """Whether models are judged on this patient instead of learning from them. It is drawn once."""
    letters: tuple[LetterText, ...] = ()
    """The latest that each reader wrote."""


class EyeRecord(StoredRecord):
    """What belongs to one eye, whatever the modality."""

    patient: int
    eye: Eye | None
    treatment: Treatment | None = None
    imported: tuple[Injection, ...] = ()
    """What sheets have brought, so that the next import can tell what has changed."""


class Series(StoredRecord):
    """The visits of one patient's one eye in one modality."""

    patient: int
    eye: Eye | None
    modality: Modality
    adopted: Run | None = None
    """The method that was chosen for it. Without a model, it follows the study's. See `analysis.runs`."""


class Visit(StoredRecord):
    """One image of a series. Points are in its own pixels, so they outlive any change of reference or series."""

    series: int
    pixels: str
    """Hash of the pixels."""
    shape: tuple[int, int]
    source: Source
    oct: Oct | None = None
    presence: Presence = Presence.PRESENT
    date: datetime.date | None = None
    scale: Scale | None = None
    corrected: tuple[Fact, ...] = ()
    """The facts that a reader has typed or confirmed."""
    ungradable: bool = False
    preferred: bool = False
    """The reader's choice among the images of one day."""
    comment: str = ""
    acuity: Acuity | None = None
    fovea: PlacedFovea | None = None
    divider: PlacedDivider | None = None
    by_hand: HandAlignment | None = None
    pinned: int | None = None
    """The number of the change that made it the reference. The latest in a series counts."""
    calibrated: int | None = None
    """Likewise, of the change in which a reader gave its scale."""
    disc: int | None = None
    """The reader's present `DiscLabel`."""
    held_out: dict[Target, bool] = {}
    """As for a patient, where there is only one."""

    @property
    def file(self) -> str:
        return self.source.file


class DiscLabel(StoredRecord):
    """One version of a reader's optic disc. Versions are only ever added."""

    visit: int
    reader: str
    time: datetime.datetime = Field(default_factory=now)
    status: DiscStatus
    mask: str
    """The digest of its outline."""
    box: Box | None = None
    circle: Circle | None = None
    """The whole disc, also where the frame cuts it. None if there is no disc."""


class Protocol(Record):
    """How a study is read."""

    min_focus_um: float = Field(default=250, ge=0)
    """Methods propose no focus of a smaller diameter. The default is that of PMC11366072."""
    whole_series: bool = True
    """Let the visits of a series settle each other's doubtful regions."""
    locked: Run | None = None
    """The only run that may propose."""
    graders: tuple[()] | tuple[str, str] = ()
    """The two readers who grade blind to each other."""


class Settings(StoredRecord):
    """What readers decided for the whole study. There is one."""

    protocol: Protocol = Protocol()
    models: dict[str, str] = {}
    """By method, the model that was put in place of the shipped one."""
    disc_method: str | None = None
    """The method that finds the disc, if not the default."""
    mappings: dict[str, Mappings] = {}
    """By `Run.mapping_key`."""
    typed_mappings: dict[str, tuple[int, ...]] = {}
    """Those of the last `--map`. They hold for every modality, until the next analysis or a reader's own."""


class Notes(StoredRecord):
    """What the product remembers for itself. No result depends on it. There is one."""

    secret: str
    """It keys the digests of patients' IDs and the codes of a pseudonymised export."""
    place: int | None = None
    """The visit that was last in view."""
    day_first: bool | None = None
    """How the clinic's devices write dates."""
    both_orders: bool = False
    """Whether dates have come in both orders, so that none can be learned."""
    unseen: tuple[int, ...] = ()
    """The visits that came from a watched folder, and that no reader has looked at."""
    trained: dict[str, str] = {}
    """Models that were trained on the way to an analysis, by a digest of their images and settings."""
    training_seconds: dict[str, float] = {}
    erasing: bool = False
    """Whether files or free pages may still hold what was deleted."""


class Change(StoredRecord):
    """One step that a reader or an import took."""

    reader: str
    time: datetime.datetime = Field(default_factory=now)
    reason: str
    """In words that follow “because”, and that name no patient."""
    undoable: bool
    reopened: tuple[int, ...] = ()
    """The readings by which it reopened signed visits."""


class Edit(StoredRecord):
    """The fields of one record, before and after a change."""

    change: int
    table: str
    subject: int
    before: dict[str, Any]
    after: dict[str, Any]
