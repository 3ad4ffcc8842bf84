"""Results from which no person, no true date and no order of names can be recovered."""

import datetime
from dataclasses import replace

from fundus_viewer.measures.growth import LastChange
from fundus_viewer.measures.periods import Period
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import Course, Patient, Source, Visit
from fundus_viewer.study.store import Study


def file_code(study: Study, patient: Patient, visit: Visit) -> str:
    """Codes stay the same between a study's exports."""
    return f"{patient.pseudonym}/{study.code_for('image', str(visit.id))}.png"


def pseudonymised(study: Study, result: SeriesResult) -> SeriesResult:
    """The times of signatures are left as they are, and must not be written: they would give the shift away."""
    patient = result.patient
    shift = datetime.timedelta(patient.shift_days)

    def reading_of(reading: Reading) -> Reading:
        seal = reading.seal and reading.seal.replace(reader=study.code_for("reader", reading.seal.reader))
        return reading.replace(reader=study.code_for("reader", reading.reader), seal=seal)

    def masked(visit: Visit) -> Visit:
        source = Source(file=file_code(study, patient, visit))
        return visit.replace(source=source, date=visit.date and visit.date - shift, comment="")

    def visit_of(one: VisitResult) -> VisitResult:
        version = one.version._replace(reading=reading_of(one.reading)) if one.version and one.reading else one.version
        return replace(one, visit=masked(one.visit), version=version)

    return replace(
        result,
        patient=patient.replace(code=patient.pseudonym, issuer=None, name=None, birth_date=None, letters=()),
        visits=tuple(map(visit_of, result.visits)),
        links=tuple(link._replace(reference=masked(link.reference)) for link in result.links),
        treatment=None,
        courses=tuple(_moved_course(course, shift) for course in result.courses),
        periods=tuple(_moved_period(period, shift) for period in result.periods),
        last_change=_moved_change(result.last_change, shift) if result.last_change else None,
    )


def _moved_course(course: Course, shift: datetime.timedelta) -> Course:
    injections = tuple(date - shift for date in course.injections)
    return Course(drug="", start=course.start - shift, stop=course.stop and course.stop - shift, injections=injections)


def _moved_period(period: Period, shift: datetime.timedelta) -> Period:
    line = tuple((date - shift, area) for date, area in period.line)
    return replace(period, drug="", start=period.start - shift, stop=period.stop and period.stop - shift, line=line)


def _moved_change(change: LastChange, shift: datetime.timedelta) -> LastChange:
    return change._replace(since=change.since - shift, until=change.until - shift)
