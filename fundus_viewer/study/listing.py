"""Every series of a study with how far its reading has come, quickly enough for thousands."""

from typing import NamedTuple

from fundus_viewer.study.consensus import counting_readings
from fundus_viewer.study.derived import Purpose
from fundus_viewer.study.records import Patient, Series, Visit
from fundus_viewer.study.store import Study

OWN_STATUS = "(SELECT status FROM readings WHERE visit = visits.id AND grader IS ?1 ORDER BY id DESC LIMIT 1)"
DOUBT = (
    "(SELECT max(json_extract(record, '$.outline.doubt')) FROM derived "
    f"WHERE visit = visits.id AND kind = 'Proposal' AND purpose = '{Purpose.RESULT}')"
)


class Listing(NamedTuple):
    series: Series
    patient: Patient
    visits: int
    finished: int
    doubt: float
    """The method's greatest over the visits that no reader has worked on, when it last ran. It only orders a list."""


def listings(study: Study) -> list[Listing]:
    sql = f"""
        SELECT series, count(*), count(CASE WHEN ungradable OR status = 'signed' THEN 1 END),
            ifnull(max(CASE WHEN ifnull(status, 'proposed') = 'proposed' THEN doubt END), 0)
        FROM (SELECT series, ungradable, {OWN_STATUS} AS status, {DOUBT} AS doubt FROM visits WHERE present)
        GROUP BY series"""
    with study.snapshot():
        counts = {series: rest for series, *rest in study._database.rows(sql, study.grader)}
        patients = {patient.id: patient for patient in study.patients()}
        found = {one.id: Listing(one, patients[one.patient], *counts[one.id]) for one in study.all_series()}
        for series in blindly_signed(study) if study.grader is None else ():
            found[series] = found[series]._replace(finished=_finished_with_consensus(study, series))
    return list(found.values())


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


def with_disc(study: Study) -> list[Visit]:
    return study._database.select(Visit, "present AND disc NOT NULL ORDER BY id")
