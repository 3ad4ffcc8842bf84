"""Results from which no person, no true date and no order of names can be recovered."""

import datetime
from dataclasses import replace

from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import Patient, Source, Visit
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

    def visit_of(one: VisitResult) -> VisitResult:
        source = Source(file=file_code(study, patient, one.visit))
        visit = one.visit.replace(source=source, date=one.visit.date and one.visit.date - shift, comment="")
        version = one.version._replace(reading=reading_of(one.reading)) if one.version and one.reading else one.version
        return replace(one, visit=visit, version=version)

    treatment = result.treatment
    if treatment:
        stop = treatment.stop and treatment.stop - shift
        treatment = treatment.replace(drug="", start=treatment.start - shift, stop=stop)
    nameless = patient.replace(code=patient.pseudonym, issuer=None, name=None, birth_date=None)
    return replace(result, patient=nameless, treatment=treatment, visits=tuple(map(visit_of, result.visits)))
