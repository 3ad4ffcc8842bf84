"""Import images into a study: read every file first, then file them all in one transaction."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from fundus_viewer.errors import UserError
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.importing.reading import NO_MODALITY, Found, Input, Problem, Skipped, find_input, read_input
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study import filing
from fundus_viewer.study.changes import Changing, changing
from fundus_viewer.study.deletion import remove_empty
from fundus_viewer.study.filing import Place
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.patients import PatientIndex
from fundus_viewer.study.readings import HINTS_READER
from fundus_viewer.study.records import FACTS, Fact, Facts, Oct, Source, Visit
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import Study, is_study
from fundus_viewer.study.terms import Presence
from fundus_viewer.workflows.ingest import volumes
from fundus_viewer.workflows.ingest.recognising import recall, recognise
from fundus_viewer.workflows.ingest.treatments import Injected, import_treatments

NO_FACTS = Facts()
GUESSED = "folder name"
PATIENT_DETAILS = ("issuer", "name", "birth_date")
BY_PATH = ("sheet", "file name", "folder")
"""The origins that a file can lose merely by being moved."""
REPLACED = "The file has changed since it was looked at; import it again."


@dataclass
class Imported:
    visits: list[int] = field(default_factory=list)
    """The new ones."""
    known: int = 0
    restored: int = 0
    """How many of the known ones had lost their file in the study."""
    problems: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    injections: int = 0
    """How many were added."""
    known_injections: int = 0

    def with_injections(self, injected: Injected) -> Imported:
        problems = self.problems + injected.problems
        return replace(self, injections=injected.added, known_injections=injected.known, problems=problems)

    @property
    def added(self) -> int:
        return len(self.visits)

    @property
    def first_added(self) -> int | None:
        return self.visits[0] if self.visits else None


class _Read(NamedTuple):
    outcomes: list[Found | Problem | Skipped]
    octs: dict[str, Oct]
    """By file."""
    restored: int


class _Update(NamedTuple):
    """What the sources now say differently about a visit."""

    visit: Visit
    image: Found
    news: dict[Fact, Any]


def import_images(
    study: Study,
    path: Path,
    typed: Facts = NO_FACTS,
    confirmed: Mapping[str, Facts] | None = None,
    mirror: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Add what is new, and bring known images and treatments up to date with their sheets.

    `typed` fills what nothing else gives. `confirmed` holds a reader's facts for each new file to take. With
    `mirror`, the study ends up showing this input alone; but an input with no usable image changes nothing.
    """
    source = find_input(path)
    if not (source.files or source.problems or source.skipped or (source.treatment_sheets and not mirror)):
        raise UserError(f"There are no fundus images in {path}; choose another folder.")
    return import_input(study, source, typed, confirmed, mirror=mirror, progress=progress)


def import_input(
    study: Study,
    source: Input,
    typed: Facts = NO_FACTS,
    confirmed: Mapping[str, Facts] | None = None,
    hashes: Mapping[str, str] | None = None,
    mirror: bool = False,
    progress: Progress = silent,
) -> Imported:
    """`hashes` has the pixels that each file was confirmed with, since a device may have written over it since."""
    outcomes, octs, restored = _read(study, source, typed, confirmed, hashes or {}, progress)
    imported = replace(_file(study, source, outcomes, octs, confirmed, mirror), restored=restored)
    if mirror and not (imported.added or imported.known):
        return imported
    return replace(imported, skipped=volumes.import_dicom_scans(study, source, imported.skipped))


def _file(
    study: Study,
    source: Input,
    outcomes: Sequence[Found | Problem | Skipped],
    octs: dict[str, Oct],
    confirmed: Mapping[str, Facts] | None,
    mirror: bool,
) -> Imported:
    images = [one for one in outcomes if isinstance(one, Found)]
    outcome = Imported(
        problems=[one for one in outcomes if isinstance(one, Problem)],
        skipped=[one for one in outcomes if isinstance(one, Skipped)],
    )
    with study.transaction():
        known = recognise(study, images, mirror)
        new = [image for image in images if image.file not in known and (confirmed is None or image.file in confirmed)]
        unusable = [image for image in new if _facts(image, confirmed).modality is None]
        outcome.problems += [Problem(image.file, NO_MODALITY) for image in unusable]
        new = [image for image in new if _facts(image, confirmed).modality]
        if not (new or known):
            return outcome if mirror else outcome.with_injections(import_treatments(study, source))
        if mirror:
            _withdraw_others(study, {visit.id for visit in known.values()}, dict(outcome.problems))
        updates = [_update_of(study, known[image.file], image, mirror) for image in images if image.file in known]
        outcome.problems += _follow_sources(study, updates)
        added = _add(study, new, confirmed)
        visits = known | {image.file: visit for image, visit in zip(new, added, strict=True)}
        for image in new:
            if image.file not in octs and (oct := volumes.of_recalled(study, image)):
                octs[image.file] = oct
        volumes.attach(study, {visits[file].id: oct for file, oct in octs.items() if file in visits})
        _remember(study, images, taken={*known, *(image.file for image in new)})
        outcome = outcome.with_injections(import_treatments(study, source, mirror))
    return replace(outcome, visits=[visit.id for visit in added], known=len(known))


def _facts(image: Found, confirmed: Mapping[str, Facts] | None) -> Facts:
    return (confirmed or {}).get(image.file, image.facts)


def _read(
    study: Study,
    source: Input,
    typed: Facts,
    confirmed: Mapping[str, Facts] | None,
    hashes: Mapping[str, str],
    progress: Progress,
) -> _Read:
    """Pixels and volumes are on the study's disk before any record names them."""
    octs = {}
    restored = set()

    def restore(image: Found | Problem | Skipped) -> Found | Problem | Skipped:
        if isinstance(image, Found) and image.pixels is not None and study.has_lost(image.hash):
            study.pixels.add(image.pixels, image.hash)
            restored.add(image.hash)
        return image

    def stored(image: Found | Problem | Skipped) -> Found | Problem | Skipped:
        if isinstance(image, Found) and hashes.get(image.file, image.hash) != image.hash:
            return Problem(image.file, REPLACED)
        if not isinstance(image, Found) or image.pixels is None:
            return image
        if _facts(image, confirmed).modality and (confirmed is None or image.file in confirmed):
            study.pixels.add(image.pixels, image.hash)
        if image.volume and study.pixels.path(image.hash).exists():
            octs[image.file] = volumes.keep(study, image.volume)
        return replace(image, pixels=None, volume=None)

    outcomes = read_input(source, typed, partial(recall, study), study.notes.day_first, progress)
    kept = list(in_threads(stored, map(restore, outcomes)))  # `restore` asks the database, so it stays on this thread
    return _Read(kept, octs, len(restored))


def _source(study: Study, image: Found) -> Source:
    assert image.facts.patient
    anonymous = image.facts.replace(
        patient=study.code_for("id", image.facts.patient), issuer=None, name=None, birth_date=None
    )
    return Source(
        file=image.file,
        stamp=image.stamp,
        facts=anonymous,
        origins=image.origins,
        header_scale=image.header.scale,
        mark_scale=image.seen.scale,
        date_choices=image.date_choices,
        flags=image.flags,
    )


def _add(study: Study, images: Sequence[Found], confirmed: Mapping[str, Facts] | None) -> list[Visit]:
    added = []
    with changing(study, "images were imported", undoable=False) as change:
        index = PatientIndex(change)
        for image in images:
            facts = _facts(image, confirmed)
            modality = facts.modality
            assert modality is not None
            if not study.pixels.path(image.hash).exists():
                raise UserError(
                    "The study was changed in another window while these images were read; import them again."
                )
            corrected = [fact for fact in FACTS if getattr(facts, fact) != getattr(image.facts, fact)]
            is_guess = Flag.PATIENT_FROM_FOLDER in image.flags
            is_namesake = any(getattr(facts, detail) != getattr(image.facts, detail) for detail in PATIENT_DETAILS)
            if confirmed and "patient" not in corrected and (is_guess or is_namesake):
                corrected.append("patient")
            series = filing.series_for(change, Place(index.find_or_add(facts).id, facts.eye, modality))
            fields = {"pixels": image.hash, "shape": image.shape, "date": facts.date, "scale": facts.scale}
            added.append(
                change.add(Visit, series=series.id, source=_source(study, image), corrected=corrected, **fields)
            )
    return added


def _update_of(study: Study, visit: Visit, image: Found, mirror: bool) -> _Update:
    said = _source(study, image).facts
    changed = [fact for fact in FACTS if getattr(said, fact) != getattr(visit.source.facts, fact)]
    return _Update(
        visit, image, {fact: getattr(image.facts, fact) for fact in changed if _is_news(fact, visit, image, mirror)}
    )


def _is_news(fact: Fact, visit: Visit, image: Found, mirror: bool) -> bool:
    """Whether a source's other word replaces what the study holds."""
    origin = image.origins.get(fact)
    earlier_origin = visit.source.origins.get(fact)
    if fact in visit.corrected:
        return origin == "sheet"  # only a person overrules a person
    if origin is None and fact == "modality":
        return False
    if origin == GUESSED and not (mirror and Flag.PATIENT_FROM_FOLDER in visit.source.flags):
        return mirror and visit.file == image.file
    lost_by_moving = (visit.file != image.file or not mirror) and origin not in (*BY_PATH, "header", "bar", GUESSED)
    was_known = getattr(visit.source.facts, fact) is not None
    return not (lost_by_moving and was_known and (origin is None or earlier_origin in (*BY_PATH, None)))


def _follow_sources(study: Study, updates: Sequence[_Update]) -> list[Problem]:
    """All at once, so that a patient or a series can move whole. Failing that, in ever smaller groups."""
    with changing(study, "images were imported again", undoable=False) as change:
        index = PatientIndex(change)
        for update in updates:
            if not update.news:
                _refresh(change, update)
            if (patient := index.find(update.image.facts)) and patient.id == study.series(update.visit.series).patient:
                index.find_or_add(update.image.facts)  # it takes up a name or a birth date that was unknown
    changed = [update for update in updates if update.news]
    groupings: list[Callable[[Visit], int]] = [
        lambda _: 0,
        lambda visit: study.series(visit.series).patient,
        lambda visit: visit.series,
        lambda visit: visit.id,
    ]
    refusals: dict[str, str] = {}
    for group_of in groupings if changed else ():
        groups = defaultdict(list)
        for update in changed:
            groups[group_of(update.visit)].append(update)
        refusals = {}
        for group in groups.values():
            try:
                _apply(study, group)
            except UserError as error:
                refusals |= dict.fromkeys((update.image.file for update in group), str(error))
        changed = [update for update in changed if update.image.file in refusals]
    if any(update.news.keys() & {"patient", "eye", "modality"} for update in updates):
        remove_empty(study)
    return [Problem(file, why) for file, why in refusals.items()]


def _refresh(change: Changing, update: _Update) -> None:
    """A guess that was not followed raises no flag."""
    source = _source(change.study, update.image)
    if "patient" not in update.news:
        flags = [
            flag for flag in source.flags if flag is not Flag.PATIENT_FROM_FOLDER or flag in update.visit.source.flags
        ]
        source = source.replace(flags=flags)
    if (source, Presence.PRESENT) != (update.visit.source, update.visit.presence):
        change.update(update.visit, source=source, presence=Presence.PRESENT)


def _apply(study: Study, updates: Sequence[_Update]) -> None:
    what = " and ".join(fact for fact in FACTS if any(fact in update.news for update in updates))
    with changing(study, f"the input gives another {what}", undoable=False) as change:
        for update in updates:
            _refresh(change, update)
            own = {fact: update.news[fact] for fact in ("date", "scale") if fact in update.news}
            corrected = [fact for fact in update.visit.corrected if fact not in update.news]
            calibrated = None if "scale" in update.news else update.visit.calibrated
            change.update(update.visit, **own, corrected=corrected, calibrated=calibrated)
        renamed = {update.visit.id: update.image.facts for update in updates if "patient" in update.news}
        patients = filing.assign_patients(change, PatientIndex(change), renamed)
        places = {}
        for visit, _, news in updates:
            place = Place.of(study.series(visit.series))
            moves = {fact: news[fact] for fact in ("eye", "modality") if fact in news}
            places[visit.id] = place._replace(patient=patients.get(visit.id, place.patient), **moves)
        filing.move(change, places)


def _withdraw_others(study: Study, present: set[int], problems: Mapping[str, str]) -> None:
    """What a reader has worked on is never dropped for another input."""
    absent = [visit for visit in study.all_visits() if visit.id not in present]

    def refusal(visit: Visit) -> UserError:
        cause = problems.get(visit.file, "This input lacks it; choose another --out.")
        return UserError(f"{study.folder} holds a reader's work on {visit.file}. {cause}")

    for visit in absent:
        outlined = any(one.reviewed and one.reader != HINTS_READER for one in study.all_readings(visit))
        if outlined or visit.fovea or visit.divider or visit.calibrated:
            raise refusal(visit)
    try:
        with changing(study, "an image has left the input", undoable=False) as change:
            for visit in absent:
                change.update(visit, presence=Presence.WITHDRAWN)
    except WouldReopen as error:
        raise refusal(next(visit for visit in absent if visit.series == error.signed[0][0].series)) from None


def _remember(study: Study, images: Sequence[Found], taken: set[str]) -> None:
    """The files whose images are all in the study need not be read again."""
    incomplete = {image.stamp for image in images if image.file not in taken}
    study.remember_files({one.stamp: one.remembered.model_dump_json() for one in images if one.stamp not in incomplete})
    learn_day_order(study, (image.day_first for image in images))


def learn_day_order(study: Study, proofs: Iterable[bool | None]) -> None:
    """A study that has met both orders learns neither, since the next bar could come from either device."""
    with study.transaction():
        notes = study.notes
        orders = {*proofs, notes.day_first} - {None}
        if notes.both_orders or len(orders) > 1:
            study.note(day_first=None, both_orders=True)
        elif orders:
            study.note(day_first=orders.pop())


@contextmanager
def opened(path: Path, typed: Facts, progress: Progress = silent) -> Iterator[tuple[Study, list[Problem]]]:
    """The study at a path or, for images, a temporary one that holds them."""
    if is_study(path):
        with Study(path) as study:
            yield study, []
    else:
        with TemporaryDirectory() as folder, Study(Path(folder), create=True) as study:
            yield study, import_images(study, path, typed, progress=progress).problems
