"""What an import would bring, for the reader to check first."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import eight_bit
from fundus_viewer.imaging.display import as_rgb, fitted
from fundus_viewer.imaging.field import BAR_ROWS, export_side
from fundus_viewer.importing.reading import Found, Problem, Skipped, find_input, read_input
from fundus_viewer.progress import Progress
from fundus_viewer.study.records import Facts
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.ingest.recognising import recall, recognise

THUMBNAIL_PX = 96
BAR_TEXT_PX = 400


@dataclass(frozen=True)
class Arrival:
    """An image that the study lacks."""

    image: Found
    thumbnail: Array
    bar: Array | None


@dataclass(frozen=True)
class Preview:
    arrivals: list[Arrival]
    known: int
    problems: list[Problem]
    skipped: list[Skipped]


def preview(study: Study | None, path: Path, progress: Progress) -> Preview:
    remembered = partial(recall, study) if study else lambda _: None
    day_first = study.notes.day_first if study else None
    arrivals = []
    problems = []
    skipped = []
    for outcome in read_input(find_input(path), Facts(), remembered, day_first, progress):
        if isinstance(outcome, Problem):
            problems.append(outcome)
        elif isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:
            arrivals.append(outcome if outcome.pixels is None else _arrival(outcome))
    images = [one.image if isinstance(one, Arrival) else one for one in arrivals]
    known = recognise(study, images, mirror=False) if study else {}
    new = [one for one in arrivals if isinstance(one, Arrival) and one.image.file not in known]
    return Preview(new, len(known), problems, skipped)


def _arrival(image: Found) -> Arrival:
    assert image.pixels is not None
    pixels = eight_bit(image.pixels)
    side = export_side(pixels)
    bar = pixels[side:, : max(side // 2, BAR_TEXT_PX)].copy() if side and len(pixels) == side + BAR_ROWS else None
    return Arrival(replace(image, pixels=None), as_rgb(fitted(pixels, THUMBNAIL_PX)), bar)
