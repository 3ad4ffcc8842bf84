"""Tell which images of an input a study has already. An image is known by its pixels, not by its path."""

from collections import defaultdict
from collections.abc import Sequence

from fundus_viewer.importing.reading import Found, Remembered
from fundus_viewer.importing.records import Image
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.patients import folded
from fundus_viewer.study.records import Visit
from fundus_viewer.study.store import Study


def recall(study: Study, stamp: str) -> Remembered | None:
    """None too if the study has lost one of the file's images, so that it is read again."""
    record = study.recall_file(stamp)
    if record is None:
        return None
    remembered = Remembered.model_validate_json(record)
    names = [image.hash for image in remembered.images if isinstance(image, Image)]
    return None if any(study.has_lost(name) for name in names) else remembered


def recognise(study: Study, images: Sequence[Found], mirror: bool) -> dict[str, Visit]:
    """By file, the visit that each image is: under its own name or, for a moved file, under another.

    With `mirror` the input is all that there is, so a file that is no longer in it has certainly moved.
    """
    unclaimed: dict[str, list[Visit]] = defaultdict(list)
    for visit in study.all_visits(withdrawn_too=True):
        unclaimed[visit.pixels].append(visit)
    known = {}
    for fits in (_same_file, _same_name_and_visit, _same_visit, *([_same_name, _any] if mirror else [])):
        for image in (image for image in images if image.file not in known):
            twin = next((visit for visit in unclaimed[image.hash] if fits(study, visit, image)), None)
            if twin:
                known[image.file] = twin
                unclaimed[image.hash].remove(twin)
    return known


def _same_file(study: Study, visit: Visit, image: Found) -> bool:
    """Whatever else is said of it now. Format 1 kept no stamp that can be compared."""
    return _same_name(study, visit, image) and visit.source.stamp in (image.stamp, None)


def _same_name_and_visit(study: Study, visit: Visit, image: Found) -> bool:
    return _same_name(study, visit, image) and _same_patient(study, visit, image)


def _same_name(_: Study, visit: Visit, image: Found) -> bool:
    return visit.file == image.file


def _same_patient(study: Study, visit: Visit, image: Found) -> bool:
    """The same picture under another patient is theirs too."""
    code = image.facts.patient
    assert code
    filed_under = study.patient(study.series(visit.series).patient).code
    guessed = Flag.PATIENT_FROM_FOLDER in image.flags
    return guessed or study.code_for("id", code) == visit.source.facts.patient or folded(code) == folded(filed_under)


def _same_visit(study: Study, visit: Visit, image: Found) -> bool:
    """The same picture under another date is a copy, to be flagged."""
    dates = {visit.date, visit.source.facts.date} - {None}
    same_date = image.facts.date is None or not dates or image.facts.date in dates
    return same_date and _same_patient(study, visit, image)


def _any(_: Study, visit: Visit, image: Found) -> bool:
    return True
