"""Tell which images of an input a study has already. An image is known by its pixels, not by its path."""

from collections import defaultdict
from collections.abc import Sequence

from fundus_viewer.importing.reading import Found, Remembered
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.patients import folded
from fundus_viewer.study.records import Visit
from fundus_viewer.study.store import Study


def recall(study: Study, stamp: str) -> Remembered | None:
    record = study.recall_file(stamp)
    return None if record is None else Remembered.model_validate_json(record)


def recognise(study: Study, images: Sequence[Found], mirror: bool) -> dict[str, Visit]:
    """By file, the visit that each image is: under its own name or, for a moved file, under another.

    With `mirror` the input is all that there is, so a file that is no longer in it has certainly moved.
    """
    unclaimed: dict[str, list[Visit]] = defaultdict(list)
    for visit in study.all_visits(withdrawn_too=True):
        unclaimed[visit.pixels].append(visit)
    known = {}
    for fits in (_same_name, _same_visit, *([_any] if mirror else [])):
        for image in (image for image in images if image.file not in known):
            twin = next((visit for visit in unclaimed[image.hash] if fits(study, visit, image)), None)
            if twin:
                known[image.file] = twin
                unclaimed[image.hash].remove(twin)
    return known


def _same_name(_: Study, visit: Visit, image: Found) -> bool:
    return visit.file == image.file


def _same_visit(study: Study, visit: Visit, image: Found) -> bool:
    """The same picture under another patient is theirs too, and under another date it is a copy to be flagged."""
    facts = image.facts
    assert facts.patient
    filed_under = study.patient(study.series(visit.series).patient).code
    same_patient = (
        Flag.PATIENT_FROM_FOLDER in image.flags
        or study.code_for("id", facts.patient) == visit.source.facts.patient
        or folded(facts.patient) == folded(filed_under)
    )
    dates = {visit.date, visit.source.facts.date} - {None}
    return same_patient and (facts.date is None or not dates or facts.date in dates)


def _any(_: Study, visit: Visit, image: Found) -> bool:
    return True
