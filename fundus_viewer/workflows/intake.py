"""Bring images into a study."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from fundus_viewer.arrays import Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.importing import reading
from fundus_viewer.importing.folders import Input, Problem, find_input
from fundus_viewer.importing.settling import Settled
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Facts, Visit
from fundus_viewer.study.store import Study, is_study
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows import placing

NO_MODALITY = (
    "The image is grey, and atrophy is bright on infrared but dark on autofluorescence; "
    "say which it is with --modality or in visits.csv."
)


@dataclass(frozen=True)
class Found:
    """One image of a file. `visit` has no place in a series yet."""

    visit: Visit
    settled: Settled
    pixels: Pixels | None
    """None if the study has them already."""


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    problems: list[Problem] = field(default_factory=list)


def read_input(
    source: Input, typed: Facts, study: Study | None = None, progress: Progress = silent
) -> Iterator[Found | Problem]:
    """Every image with its facts, or why a file has none. Files that the study holds are not read again."""

    for found in reading.read_input(source, typed, lambda stamp: None, None, progress):
        if isinstance(found, reading.Found):
            visit = Visit(series=0, file=found.file, pixels=found.hash, shape=found.shape, stamp=found.stamp)
            visit = visit.replace(header=found.header, seen=found.seen)
            yield Found(visit, Settled(found.facts, found.origins, found.flags), found.pixels)
        elif isinstance(found, Problem):
            yield found


def import_images(
    study: Study,
    path: Path,
    typed: Facts = Facts(),  # noqa: B008
    confirmed: Mapping[str, Facts] | None = None,
    mirror: bool = False,
    progress: Progress = silent,
) -> Imported:
    """Add what is new, and bring known images up to date with their sheet.

    `typed` fills what nothing else gives. `confirmed` holds a reader's facts for each file to take. With
    `mirror`, the study ends up showing this input alone.
    """
    source, outcome, present = find_input(path), Imported(), set()
    if not source.files and not source.problems:
        raise UserError(f"There are no fundus images in {path}; choose another folder.")

    def stored(found: Found | Problem) -> Found | Problem:
        if isinstance(found, Found) and (confirmed or {}).get(found.visit.file, found.settled.facts).modality is None:
            return Problem(found.visit.file, NO_MODALITY)
        if isinstance(found, Found) and found.pixels is not None:
            study.pixels.add(found.pixels, found.visit.pixels)
        return found

    files, read = set(source.files), read_input(source, typed, study, progress)
    wanted = (
        found for found in read if confirmed is None or isinstance(found, Problem) or found.visit.file in confirmed
    )
    for found in in_threads(stored, wanted):
        if isinstance(found, Problem):
            outcome.problems.append(found)
            continue
        with study.transaction():
            earlier = earlier_visit(study, found, files, mirror)
            present.add(_place(study, found, earlier, (confirmed or {}).get(found.visit.file), mirror).id)
        outcome.added, outcome.known = outcome.added + (not earlier), outcome.known + bool(earlier)
    if mirror:
        _withdraw_others(study, present, dict(outcome.problems))
    with study.transaction():
        for series in (series for series in study.all_series() if series.reference is None):
            study.change(series, reference=study.visits(series.id)[0].id, log=False)
    return outcome


def earlier_visit(study: Study, found: Found, files: set[str], mirror: bool) -> Visit | None:
    """The visit that this image is already: under its own name or, for a moved file, under another."""
    twins = study.database.select(Visit, "pixels = ? ORDER BY file != ?", found.visit.pixels, found.visit.file)
    for twin in twins:
        guessed = Flag.PATIENT_FROM_FOLDER in found.settled.flags
        moved = (
            not mirror and twin.file not in files and (guessed or twin.imported.patient == found.settled.facts.patient)
        )
        if twin.file == found.visit.file or moved:
            return twin
    return None


def _place(study: Study, found: Found, earlier: Visit | None, confirmed: Facts | None, mirror: bool) -> Visit:
    facts, flags = found.settled.facts, found.settled.flags
    kept_flags = tuple(flag for flag in flags if not (confirmed and flag is Flag.PATIENT_FROM_FOLDER))
    if earlier is None or not earlier.series:
        visit = earlier or study.database.insert(found.visit)
        visit = study.change(visit, imported=facts, flags=kept_flags, stamp=found.visit.stamp, log=False)
        return placing.place(study, visit, confirmed or facts)
    # Only what the sources now say differently is taken, so that a reader's corrections stay.
    news = {fact: value for fact, value in facts if value != getattr(earlier.imported, fact) and (mirror or value)}
    if not mirror and Flag.PATIENT_FROM_FOLDER in flags:
        news.pop("patient", None)
    if earlier.file == found.visit.file:
        earlier = study.change(earlier, stamp=found.visit.stamp, log=False)
    if not news:
        return earlier
    visit = study.change(earlier, imported=earlier.imported.replace(**news), flags=kept_flags)
    return placing.place(study, visit, placing.facts_of(study, visit).replace(**news))


def _withdraw_others(study: Study, present: set[int], problems: Mapping[str, str]) -> None:
    absent = [study.visit(n) for (n,) in study.database.rows("SELECT id FROM visits WHERE series") if n not in present]
    for visit in absent:
        if any(
            reading.status is not Status.PROPOSED and reading.reader != placing.HINTS
            for reading in study.history(visit)
        ):
            cause = problems.get(visit.file, "This input lacks it; choose another --out.")
            raise UserError(f"{study.folder} holds a reader's work on {visit.file}. {cause}")
    for visit in absent:
        placing.withdraw(study, visit)


@contextmanager
def opened(path: Path, typed: Facts, progress: Progress = silent) -> Iterator[tuple[Study, list[Problem]]]:
    """The study at a path or, for images, a temporary one that holds them."""
    if is_study(path):
        with Study(path) as study:
            yield study, []
    else:
        with TemporaryDirectory() as folder, Study(Path(folder), create=True) as study:
            yield study, import_images(study, path, typed, progress=progress).problems
