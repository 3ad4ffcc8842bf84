"""Put visits under their patient, eye and modality. All that was decided about them goes along."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from fundus_viewer.errors import UserError
from fundus_viewer.study.changes import Changing
from fundus_viewer.study.patients import PatientIndex
from fundus_viewer.study.records import EyeRecord, Facts, Patient, Series, Treatment, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Eye, Modality, Presence


class Place(NamedTuple):
    patient: int
    eye: Eye | None
    modality: Modality

    @staticmethod
    def of(series: Series) -> Place:
        return Place(series.patient, series.eye, series.modality)


def facts_of(study: Study, visit: Visit) -> Facts:
    """As they stand, with readers' corrections."""
    series = study.series(visit.series)
    patient = study.patient(series.patient)
    return Facts(patient=patient.code, eye=series.eye, modality=series.modality, date=visit.date, scale=visit.scale)


def _series_at(study: Study, place: Place) -> Series | None:
    """An image of an unknown eye joins no other."""
    if place.eye is None:
        return None
    where = "patient = ? AND id IN (SELECT series FROM visits) ORDER BY id"
    return next((one for one in study._database.select(Series, where, place.patient) if Place.of(one) == place), None)


def series_for(change: Changing, place: Place, like: Series | None = None) -> Series:
    """The series at a place. A new one is read by the same method as `like`."""
    return _series_at(change.study, place) or change.add(Series, **place._asdict(), adopted=like and like.adopted)


def assign_patients(change: Changing, index: PatientIndex, wanted: Mapping[int, Facts]) -> dict[int, int]:
    """The patient for each visit. One whose images all get the same new ID is simply renamed."""
    study = change.study
    by_patient = defaultdict(list)
    for number in wanted:
        by_patient[study.series(study.visit(number).series).patient].append(number)
    assigned: dict[int, int] = {}
    for present, numbers in by_patient.items():
        facts = wanted[numbers[0]]
        everything = {visit.id for visit in study.visits_of(present) if visit.presence is Presence.PRESENT}
        one_new_id = len({wanted[number].patient for number in numbers}) == 1
        found = index.find(facts)
        if one_new_id and everything <= set(numbers) and (found is None or found.id == present):
            details = facts.model_dump(include={"issuer", "name", "birth_date"}, exclude_none=True)
            index.rename(study.patient(present), code=facts.patient, **details)
            assigned |= dict.fromkeys(numbers, present)
        else:
            assigned |= {number: index.find_or_add(wanted[number]).id for number in numbers}
    return assigned


def move(change: Changing, places: Mapping[int, Place]) -> None:
    """Move visits. A whole series that goes to a free place stays the series that it is, and so stays signed."""
    study = change.study
    by_series: dict[int, list[Visit]] = defaultdict(list)
    for visit in map(study.visit, places):
        by_series[visit.series].append(visit)
    for number, visits in by_series.items():
        series = study.series(number)
        leaving = [visit for visit in visits if places[visit.id] != Place.of(series)]
        if not leaving:
            continue
        place = places[leaving[0].id]
        together = all(places[visit.id] == place for visit in leaving) and (place.eye or len(leaving) == 1)
        whole = {visit.id for visit in study.visits(number)} <= {visit.id for visit in leaving}
        if together and whole and _series_at(study, place) is None:
            change.update(series, **place._asdict())
        else:
            for visit in leaving:
                change.update(visit, series=series_for(change, places[visit.id], like=series).id)
        _carry_treatment(change, series, study.series(study.visit(leaving[0].id).series))


def merge(change: Changing, patient: Patient, into: Patient) -> None:
    study = change.study
    visits = study.visits_of(patient.id)
    move(change, {visit.id: Place.of(study.series(visit.series))._replace(patient=into.id) for visit in visits})


def eye_records(study: Study) -> list[EyeRecord]:
    return study._database.select(EyeRecord, "1 ORDER BY id")


def _eye_of(change: Changing, series: Series) -> EyeRecord:
    return change.study.eye_record(series) or change.add(EyeRecord, patient=series.patient, eye=series.eye)


def set_treatment(change: Changing, series: Series, treatment: Treatment | None) -> None:
    change.update(_eye_of(change, series), treatment=treatment and treatment.or_none())


def _carry_treatment(change: Changing, source: Series, target: Series) -> None:
    """A treatment follows the last of an eye's images. Where two records of one eye are merged, it has both."""
    study = change.study
    left = study.eye_record(source)
    if left is None or left.treatment is None or _has_eye(study.all_series(source.patient), source.eye):
        return
    joined = _eye_of(change, target)
    if source.eye != target.eye and joined.treatment not in (None, left.treatment):
        raise UserError("Both eyes have a treatment, and they differ; remove one of them first.")
    had = joined.treatment or Treatment()
    stated = tuple(dict.fromkeys(had.stated + left.treatment.stated))
    treatment = Treatment(injections=had.injections + left.treatment.injections, stated=stated)
    change.update(joined, treatment=treatment, imported=joined.imported + left.imported)
    change.update(left, treatment=None, imported=())


def _has_eye(series: Iterable[Series], eye: Eye | None) -> bool:
    return any(one.eye == eye for one in series)
