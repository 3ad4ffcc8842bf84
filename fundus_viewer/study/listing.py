"""Every series of a study with how far its reading has come and its summary, quickly enough for thousands."""

import datetime
from typing import NamedTuple

from fundus_viewer.study.consensus import counting_readings
from fundus_viewer.study.records import Patient, Record, Series, Visit
from fundus_viewer.study.store import Study

OWN_STATUS = "(SELECT status FROM readings WHERE visit = visits.id AND grader IS ?1 ORDER BY id DESC LIMIT 1)"
STAMP = "(SELECT revision || ' ' || derived_revision || ' ' || ? FROM patients WHERE id = series.patient)"
HOLDING = f"summaries JOIN series ON series.id = summaries.series WHERE grader = ? AND stamp = {STAMP}"


class Cell(Record):
    """One answer in the list of patients."""

    text: str
    detail: str = ""
    value: float | None = None
    """What the list is sorted by."""


class Summary(Record):
    """A series' results in brief, as one reader sees them."""

    pixels: str
    """The hash of the image that stands for the series."""
    area: Cell
    pace: Cell
    fovea: Cell
    arrival: Cell
    """The years until the border reaches the fovea."""
    threatens_fovea: bool = False
    curve: tuple[tuple[float, float], ...] = ()
    """Years and mm² of the visits that the rate is fitted to."""
    to_check: int = 0
    """How many visits need a look."""
    doubt: float = 0
    """The method's greatest over the visits that no reader has worked on."""


class Listing(NamedTuple):
    series: Series
    patient: Patient
    visits: int
    finished: int
    last_date: datetime.date | None


def listings(study: Study) -> list[Listing]:
    sql = f"""
        SELECT series, count(*), count(CASE WHEN ungradable OR {OWN_STATUS} = 'signed' THEN 1 END),
            max(json_extract(record, '$.date'))
        FROM visits WHERE present GROUP BY series"""
    with study.snapshot():
        counts = {
            series: (visits, finished, last and datetime.date.fromisoformat(last))
            for series, visits, finished, last in study._database.rows(sql, study.grader)
        }
        patients = {patient.id: patient for patient in study.patients()}
        found = {one.id: Listing(one, patients[one.patient], *counts[one.id]) for one in study.all_series()}
        for series in blindly_signed(study) if study.grader is None else ():
            found[series] = found[series]._replace(finished=_finished_with_consensus(study, series))
    return list(found.values())


def has_visits(study: Study) -> bool:
    return bool(study._database.value("SELECT 1 FROM visits WHERE present LIMIT 1"))


def outside_changes(study: Study) -> int:
    """It differs after another window or process has changed the study."""
    return int(study._database.value("PRAGMA data_version"))


def summaries(study: Study, program: str) -> dict[int, Summary]:
    """By series, those that still hold. `program` stands for the software that made them."""
    rows = study._database.rows(f"SELECT series.id, summaries.record FROM {HOLDING}", study.grader or "", program)
    return {series: Summary.model_validate_json(record) for series, record in rows}


def has_summary(study: Study, series: int, program: str) -> bool:
    return bool(
        study._database.value(f"SELECT 1 FROM {HOLDING} AND series.id = ?", study.grader or "", program, series)
    )


def stamp_of(study: Study, series: int, program: str) -> str:
    """Read it in the same snapshot as what is summarised."""
    return str(study._database.value(f"SELECT {STAMP} FROM series WHERE id = ?", program, series))


def keep_summary(study: Study, series: int, stamp: str, summary: Summary) -> None:
    sql = "INSERT OR REPLACE INTO summaries SELECT id, ?, ?, ? FROM series WHERE id = ?"
    study._database.rows(sql, study.grader or "", stamp, summary.model_dump_json(), series)


def blindly_signed(study: Study) -> list[int]:
    """The series in which a blind reader has ever signed."""
    signed = "SELECT visit FROM readings WHERE grader NOT NULL AND status = 'signed'"
    sql = f"SELECT DISTINCT series FROM visits WHERE present AND id IN ({signed}) ORDER BY series"
    return [series for (series,) in study._database.rows(sql)]


def _finished_with_consensus(study: Study, series: int) -> int:
    records = study.records(series)
    readings = counting_readings(records, study.derived(records, to_compute=False), None)
    signed = {visit for visit, reading in readings.items() if reading.seal}
    return sum(visit.ungradable or visit.id in signed for visit in records.visits.values())


def disc_progress(study: Study) -> tuple[int, int]:
    """How many images a reader has given a disc label, and how many there are."""
    labelled, total = study._database.rows("SELECT count(disc), count(*) FROM visits WHERE present")[0]
    return labelled, total


def next_without_disc(study: Study, visit: Visit) -> Visit | None:
    return study._database.first(Visit, "present AND disc IS NULL AND id != ?1 ORDER BY id < ?1, id", visit.id)


def visit_numbers(study: Study) -> list[int]:
    return [number for (number,) in study._database.rows("SELECT id FROM visits WHERE present ORDER BY id")]


def with_disc(study: Study) -> list[Visit]:
    return study._database.select(Visit, "present AND disc NOT NULL ORDER BY id")
