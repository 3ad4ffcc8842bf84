"""Find what a name means, so that it can be deleted."""

from pathlib import PurePosixPath

from fundus_viewer.errors import UserError
from fundus_viewer.study.patients import folded
from fundus_viewer.study.records import Visit
from fundus_viewer.study.store import Study


def images_of_patient(study: Study, name: str) -> list[Visit]:
    """By their ID, exactly or else in any letter case, or else by their name."""
    everyone = study.patients()
    matches = (
        [patient for patient in everyone if patient.code == name]
        or [patient for patient in everyone if folded(patient.code) == folded(name)]
        or [patient for patient in everyone if patient.name and folded(patient.name) == folded(name)]
    )
    _require_one(len(matches), "patient", "delete the right one in the window")
    return study.visits_of(matches[0].id)


def image_named(study: Study, name: str) -> list[Visit]:
    """By its path as the tables give it, or by the end of that path."""
    wanted = PurePosixPath(name.replace("\\", "/")).parts
    visits = study.all_visits(withdrawn_too=True)
    paths = {visit.id: PurePosixPath(visit.file).parts for visit in visits}
    matches = [visit for visit in visits if paths[visit.id] == wanted]
    matches = matches or [visit for visit in visits if wanted and paths[visit.id][-len(wanted) :] == wanted]
    _require_one(len(matches), "image", "give its folder too, or delete it in the window")
    return matches


def _require_one(count: int, noun: str, advice: str) -> None:
    """The name is not repeated, since what is printed ends up in logs."""
    if count == 0:
        raise UserError(f"The study has no such {noun}, so nothing was deleted; check the name.")
    if count > 1:
        raise UserError(f"That name fits {count:,} {noun}s, so nothing was deleted; {advice}.")
