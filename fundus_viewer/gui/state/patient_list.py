"""The study's patients, to search, filter and sort. It needs no display, and nothing that is slow to load."""

import unicodedata
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from fundus_viewer.study.listing import Listing, Summary, listings, summaries
from fundus_viewer.study.records import Patient
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.desktop.program import program_stamp
from fundus_viewer.workflows.ingest.unseen import unseen_by_series

NEAR_FOVEA_MM = 0.5
"""The radius of the ETDRS grid's central field."""


class Line(NamedTuple):
    """One series."""

    listing: Listing
    summary: Summary | None
    """None until it has been brought up to date."""
    unseen: list[int]

    @property
    def to_sign(self) -> int:
        return self.listing.visits - self.listing.finished

    @property
    def to_check(self) -> int:
        return self.summary.to_check if self.summary else 0

    @property
    def near_fovea(self) -> bool:
        distance = self.summary and self.summary.fovea.value
        return bool(self.summary and self.summary.threatens_fovea) or (
            distance is not None and distance <= NEAR_FOVEA_MM
        )


class Filter(StrEnum):
    TO_SIGN = "To sign"
    NEEDS_A_LOOK = "Needs a look"
    NEAR_FOVEA = "Near the fovea"
    NEW = "Newly arrived"


class Column(StrEnum):
    PATIENT = "Patient"
    EYE = "Eye"
    AREA = "Area"
    GROWTH = "Growth"
    FOVEA = "Fovea"
    ARRIVAL = "Reaches the fovea in"
    LAST_VISIT = "Last visit"
    TO_DO = "To do"


PASSES: dict[Filter, Callable[[Line], object]] = {
    Filter.TO_SIGN: lambda line: line.to_sign,
    Filter.NEEDS_A_LOOK: lambda line: line.to_check,
    Filter.NEAR_FOVEA: lambda line: line.near_fovea,
    Filter.NEW: lambda line: line.unseen,
}
VALUES: dict[Column, Callable[[Line], float | None]] = {
    Column.AREA: lambda line: line.summary and line.summary.area.value,
    Column.GROWTH: lambda line: line.summary and line.summary.pace.value,
    Column.FOVEA: lambda line: line.summary and line.summary.fovea.value,
    Column.ARRIVAL: lambda line: line.summary and line.summary.arrival.value,
    Column.LAST_VISIT: lambda line: line.listing.last_date.toordinal() if line.listing.last_date else None,
    Column.TO_DO: lambda line: line.to_check + (line.summary.doubt if line.summary else 0) if line.to_sign else None,
}
LEAST_FIRST = (Column.PATIENT, Column.FOVEA, Column.ARRIVAL)
"""The first click on a column puts the most urgent on top."""


def _plain(text: str) -> str:
    """Without case or accents."""
    return "".join(
        letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter)
    ).casefold()


def _searchable(patient: Patient) -> str:
    born = patient.birth_date
    dates = f"{born} {born:%d.%m.%Y %d/%m/%Y %m/%d/%Y %b}" if born else ""
    return _plain(f"{patient.code} {patient.name or ''} {dates}")


class PatientList:
    """A patient's eyes stay together. They are shown if one of them passes, and placed by the most urgent one."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.search = ""
        self.filters = {Filter.TO_SIGN} if study.grader else set()
        self.column = Column.PATIENT
        self.ascending = True
        self.read()

    def read(self) -> None:
        study = self._study
        with study.snapshot():
            known = summaries(study, program_stamp())
            unseen = unseen_by_series(study)
            found = listings(study)
        self.lines = [Line(one, known.get(one.series.id), unseen.get(one.series.id, [])) for one in found]
        self._patients: dict[int, list[Line]] = {}
        for line in self.lines:
            self._patients.setdefault(line.listing.patient.id, []).append(line)
        for lines in self._patients.values():
            lines.sort(key=lambda line: (line.listing.series.eye or "unknown", line.listing.series.modality))
        self._texts: dict[int, str] = {}

    @property
    def patients(self) -> int:
        return len(self._patients)

    def count(self, wanted: Filter) -> int:
        """Of patients."""
        return sum(any(map(PASSES[wanted], lines)) for lines in self._patients.values())

    def sort_by(self, column: Column) -> None:
        """A second time turns the order round."""
        column = column if column in VALUES else Column.PATIENT
        self.ascending = not self.ascending if column is self.column else column in LEAST_FIRST
        self.column = column

    def passes(self, line: Line) -> bool:
        return all(PASSES[one](line) for one in self.filters)

    def _is_found(self, patient: Patient, terms: list[str]) -> bool:
        if terms and patient.id not in self._texts:
            self._texts[patient.id] = _searchable(patient)
        return all(term in self._texts[patient.id] for term in terms)

    def shown(self) -> list[Line]:
        terms = _plain(self.search).replace(",", " ").split()
        patients = [
            lines
            for lines in self._patients.values()
            if any(map(self.passes, lines)) and self._is_found(lines[0].listing.patient, terms)
        ]
        if self.column in VALUES:
            patients.sort(key=self._place)
        elif not self.ascending:
            patients.reverse()
        return [line for lines in patients for line in lines]

    def _place(self, lines: list[Line]) -> float:
        """Those without a value come last, either way."""
        values = (VALUES[self.column](line) for line in lines)
        return min((value if self.ascending else -value for value in values if value is not None), default=float("inf"))
