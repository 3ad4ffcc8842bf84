"""A reader's corrections of who, which eye, when and what; of a patient's details; and of a treatment."""

import datetime
from collections.abc import Mapping
from typing import Any

from fundus_viewer.errors import UserError
from fundus_viewer.study import filing
from fundus_viewer.study.changes import Changing, changing
from fundus_viewer.study.filing import Place
from fundus_viewer.study.patients import PatientIndex, folded
from fundus_viewer.study.records import FACTS, Acuity, Facts, Patient, Series, Treatment, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.review.overrides import calibrate, with_corrected

IN_WORDS = {
    "patient": "patient",
    "eye": "eye",
    "date": "date",
    "modality": "kind of image",
    "scale": "scale",
    "ungradable": "mark as ungradable",
    "comment": "comment",
    "acuity": "visual acuity",
}
OWN_FIELDS = ("date", "ungradable", "comment", "acuity")


def correct_visit(study: Study, visit: Visit, changes: Mapping[str, Any], whole_series: bool = False) -> None:
    """`changes` has any of the facts, `ungradable`, `comment` and `acuity`.

    With `whole_series` another patient, eye or modality holds for all of the series.
    """
    if any(fact in changes and not changes[fact] for fact in ("patient", "modality")):
        raise UserError("A visit needs a patient and a kind of image; fill both in.")
    what = " and ".join(IN_WORDS[name] for name in changes)
    with changing(study, f"the {what} of a visit {'was' if len(changes) == 1 else 'were'} changed") as change:
        visit = study.visit(visit.id)
        change.update(visit, **{name: changes[name] for name in OWN_FIELDS if name in changes})
        if "scale" in changes:
            calibrate(change, visit, changes["scale"])
        _confirm(change, [visit], changes)
        in_series = study.visits(visit.series) if whole_series else [visit]
        if "patient" in changes:
            _refile_under(change, in_series, changes["patient"])
        if moves := {fact: changes[fact] for fact in ("eye", "modality") if fact in changes}:
            _confirm(change, in_series, moves)
            filing.move(change, {one.id: _place_of(study, one)._replace(**moves) for one in in_series})


def set_acuity(study: Study, visit: Visit, acuity: Acuity | None) -> None:
    """It alters no signed number."""
    correct_visit(study, visit, {"acuity": acuity})


def _place_of(study: Study, visit: Visit) -> Place:
    return Place.of(study.series(study.visit(visit.id).series))


def _confirm(change: Changing, visits: list[Visit], changes: Mapping[str, Any]) -> None:
    """A fact that a reader gave is no longer a guess."""
    for visit in visits:
        stored = change.study.visit(visit.id)
        change.update(stored, corrected=with_corrected(stored, *(fact for fact in FACTS if fact in changes)))


def _refile_under(change: Changing, visits: list[Visit], code: str) -> None:
    _confirm(change, visits, {"patient": code})
    patients = filing.assign_patients(change, PatientIndex(change), {one.id: Facts(patient=code) for one in visits})
    filing.move(change, {one.id: _place_of(change.study, one)._replace(patient=patients[one.id]) for one in visits})


def namesake(study: Study, patient: Patient, code: str) -> Patient | None:
    """Another patient who has this ID."""
    return next(
        (other for other in study.patients() if other.id != patient.id and folded(other.code) == folded(code)), None
    )


def rename_patient(
    study: Study, patient: Patient, code: str, name: str | None, birth_date: datetime.date | None
) -> None:
    """Nothing else changes, and the old ID and name are kept nowhere."""
    with changing(study, "a patient's details were corrected", undoable=False) as change:
        PatientIndex(change).rename(patient, code=code, name=name, birth_date=birth_date)
        _confirm(change, study.visits_of(patient.id), {"patient": code})


def merge_patients(study: Study, patient: Patient, into: Patient) -> None:
    with changing(study, "two patients were merged") as change:
        _confirm(change, study.visits_of(patient.id), {"patient": into.code})
        filing.merge(change, patient, into)


def set_treatment(study: Study, series: Series, treatment: Treatment | None) -> None:
    """For the eye, in every modality."""
    with changing(study, "the treatment was changed") as change:
        filing.set_treatment(change, series, treatment)


def change_treatment(study: Study, series: Series, shown: Treatment, wanted: Treatment) -> None:
    """Make a reader's changes to what they were `shown`, and keep what an import has brought meanwhile."""
    with study.transaction():
        eye = study.eye_record(series)
        stored = (eye and eye.treatment) or Treatment()
        removed = set(shown.injections) - set(wanted.injections)
        added = set(wanted.injections) - set(shown.injections)
        injections = [one for one in (*stored.injections, *added) if one not in removed]
        stated = stored.stated if wanted.stated == shown.stated else wanted.stated
        set_treatment(study, series, Treatment(injections=tuple(injections), stated=stated))
