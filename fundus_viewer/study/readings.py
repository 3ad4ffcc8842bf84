"""The records of a visit's outline: its versions, and the seal that a signature puts on one."""

import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from fundus_viewer.arrays import Point
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import Basis, Frame, LesionMeasures
from fundus_viewer.study.records import Alignment, HandAlignment, Line, Record, Run, Scale, StoredRecord, now
from fundus_viewer.study.terms import Eye, Modality, Status

HINTS_READER = "hints file"
"""The reader's name on corrections that came from `--hints`."""


class Outline(Record):
    """All about an outline but its pixels."""

    mask: str
    """The digest of its pixels."""
    area_px: int
    run: Run | None = None
    """What proposed it, or the outline that the reader began from."""
    min_focus_um: float | None = None
    classes: tuple[int, ...] | None = None
    """The classes that were taken as lesion."""
    flags: tuple[Flag, ...] = ()
    doubt: float | None = None
    """The share of the proposed area that the method was unsure of."""
    drawn: bool = False
    """Whether a reader has changed it."""
    clicks: tuple[tuple[float, float, bool], ...] = ()
    """x, y and whether it is lesion, for each click that shaped it."""


class Premises(Record):
    """The facts and decisions that a visit's numbers rest on. A number with a value is the visit that holds it."""

    series: int
    eye: Eye | None
    modality: Modality
    date: datetime.date | None
    ungradable: bool
    min_focus_um: float | None
    reference: int | None
    scales: tuple[tuple[int, Scale | None], ...]
    fovea: tuple[int, Point] | None
    divider: tuple[int, Line] | None
    by_hand: tuple[tuple[int, HandAlignment], ...]
    disc: str | None
    """The digest of the disc's outline."""
    shared: tuple[tuple[int, Point | Line | None, HandAlignment | None], ...] = ()
    """Any later fovea and dividing line on the eye's other series, with the alignment of the visit that holds it."""
    apart: tuple[int, ...] = ()
    """The eye's series that could not be linked with this one, and so share nothing with it."""


class Seal(Record):
    """Every number that a reader signed. Results quote it, so nothing else can change them."""

    reader: str
    time: datetime.datetime
    seat: Literal[0, 1] | None
    """Whether it was the first or the second blind reader."""
    measures: LesionMeasures
    peripapillary_mm2: float | None
    alignment: Alignment
    frame: Frame
    basis: Basis | None
    """None for a visit that is not aligned."""
    premises: Premises | None
    """None for a signature that format 1 had already replaced. It cannot be brought back."""


class Reading(StoredRecord):
    """One version of a visit's outline. Versions are only ever added.

    One that is `proposed` records what a reader began from. While it is the latest, the present proposal counts.
    """

    visit: int
    grader: str | None = None
    """Whose blind reading this is. None for the open one."""
    reader: str
    time: datetime.datetime = Field(default_factory=now)
    status: Literal[Status.PROPOSED, Status.CORRECTED, Status.SIGNED]
    action: str
    """Why there is this version."""
    outline: Outline
    seal: Seal | None = None
    undo: int | None = None
    redo: int | None = None

    @model_validator(mode="after")
    def _sealed_if_signed(self) -> Self:
        if (self.seal is None) == (self.status is Status.SIGNED):
            raise ValueError("a reading has a seal exactly if it is signed")
        return self

    @property
    def reviewed(self) -> bool:
        return self.status is not Status.PROPOSED
