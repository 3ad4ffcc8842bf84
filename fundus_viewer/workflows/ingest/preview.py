"""What an import would bring, for the reader to check first."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fundus_viewer.arrays import Array, Pixels
from fundus_viewer.imaging.basics import eight_bit
from fundus_viewer.imaging.display import fitted
from fundus_viewer.imaging.field import BAR_ROWS, export_side, find_field
from fundus_viewer.imaging.vessels import VesselMap
from fundus_viewer.importing.reading import Found, Input, Problem, Skipped, find_input, read_input
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study.handled import Handled, is_recorded
from fundus_viewer.study.patients import folded
from fundus_viewer.study.records import Facts
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.ingest.matching import Gallery, KnownEye, same_eye, vessels_of
from fundus_viewer.workflows.ingest.recognising import recall, recognise
from fundus_viewer.workflows.ingest.volumes import dicom_series

PICTURE_PX = 230
BAR_TEXT_PX = 400
REMEMBERED_EYES = 32
"""How many of an import's eyes are kept to compare its further images with. An eye's files lie near each other."""


class Counterpart(NamedTuple):
    """An image of the study, to show beside a new one."""

    known: KnownEye
    picture: Array


@dataclass(frozen=True)
class Arrival:
    """An image that the study lacks."""

    image: Found
    picture: Array
    bar: Array | None
    match: Counterpart | None = None
    """The study's image whose vessels it matches."""
    expected: Counterpart | None = None
    """Without a match, an image of the eye that it is filed under."""
    unlike: str | None = None
    """An earlier file of this import that is filed under the same eye, and that it does not match."""
    handled: Handled | None = None
    """Whether a reader has deleted it or left it out before."""


@dataclass(frozen=True)
class Preview:
    arrivals: list[Arrival]
    known: list[Found]
    problems: list[Problem]
    skipped: list[Skipped]
    eyes: list[KnownEye]
    """One for each series of the study."""
    day_first: bool | None
    """What the study has learned."""
    has_treatments: bool = False
    """Whether a sheet of them comes with it, which is worth importing even with no new image."""
    scans: Sequence[str] = ()
    """The files that may add an OCT to a visit, and leave nothing to ask."""


def preview(
    study: Study | None, path: Path, only: Collection[str] | None = None, progress: Progress = silent
) -> Preview:
    """`only` names some of the input's files."""
    return preview_input(study, find_input(path).narrowed(only), progress)


def preview_input(study: Study | None, source: Input, progress: Progress = silent) -> Preview:
    day_first = study.notes.day_first if study else None
    gallery = Gallery(study, progress) if study else None
    comparer = _Comparer(gallery)
    images = []
    with_volume: set[str] = set()
    arrivals = {}
    problems = []
    skipped = []
    for outcome in read_input(source, Facts(), partial(recall, study) if study else _nothing, day_first, progress):
        if isinstance(outcome, Problem):
            problems.append(outcome)
        elif isinstance(outcome, Skipped):
            skipped.append(outcome)
        else:
            images.append(replace(outcome, pixels=None, volume=None))
            if outcome.volume:
                with_volume.add(outcome.file)
            if outcome.pixels is not None and not (study and study.pixels.path(outcome.hash).exists()):
                arrivals[outcome.file] = comparer.arrival(images[-1], outcome.pixels)
    has_treatments = bool(source.treatment_sheets)
    placed = [series for series in dicom_series(source, skipped) if series.files[0].fundus_uid]
    scans = [name for series in placed for name in series.names]
    uids = {image.header.uids[2] for image in images if image.header.uids}
    with_image = {name for series in placed if series.files[0].fundus_uid in uids for name in series.names}
    skipped = [one for one in skipped if one.file not in with_image]
    if study is None or gallery is None:
        return Preview(list(arrivals.values()), [], problems, skipped, [], None, has_treatments, scans)
    known = recognise(study, images, mirror=False)
    new = [
        arrivals.get(image.file) or comparer.arrival(image, study.pixels.read(image.hash))
        for image in images
        if image.file not in known
    ]
    held = [image for image in images if image.file in known]
    scans += [image.whole_file for image in held if image.file in with_volume]
    new = list(_with_history(study, new))
    return Preview(new, held, problems, skipped, gallery.eyes, day_first, has_treatments, scans)


def _nothing(stamp: str) -> None:
    """Without a study no file is remembered."""


def _with_history(study: Study, arrivals: Iterable[Arrival]) -> Iterator[Arrival]:
    for arrival in arrivals:
        ways = (how for how in (Handled.DECLINED, Handled.LEFT_OUT) if is_recorded(study, how, arrival.image.hash))
        yield replace(arrival, handled=next(ways, None))


class _Earlier(NamedTuple):
    """The first image that an import files under an eye, and the latest that matches it."""

    arrival: Arrival
    first: VesselMap
    latest: VesselMap | None = None

    def matches(self, vessels: VesselMap) -> bool:
        return any(same_eye(known, vessels) for known in (self.first, self.latest) if known)


class _Comparer:
    """Compares each image with those of the import that are filed with it, and with the study."""

    def __init__(self, gallery: Gallery | None) -> None:
        self._gallery = gallery
        self._earlier: dict[object, _Earlier] = {}

    def arrival(self, image: Found, pixels: Pixels) -> Arrival:
        facts = image.facts
        arrival = Arrival(image, _picture(pixels), _bar(pixels))
        vessels = vessels_of(pixels)
        filing = (folded(facts.patient or ""), facts.issuer, facts.birth_date, facts.eye, facts.modality)
        earlier = self._earlier.get(filing)
        if earlier is None:
            arrival = self._matched(arrival, vessels)
            self._earlier[filing] = _Earlier(arrival, vessels)
            if len(self._earlier) > REMEMBERED_EYES:
                del self._earlier[next(iter(self._earlier))]
            return arrival
        if not earlier.matches(vessels):
            return replace(self._matched(arrival, vessels), unlike=earlier.arrival.image.file)
        self._earlier[filing] = earlier._replace(latest=vessels)
        if self._gallery and self._gallery.with_pixels(image.hash):
            return self._matched(arrival, vessels)
        return replace(arrival, match=earlier.arrival.match, expected=earlier.arrival.expected)

    def _matched(self, arrival: Arrival, vessels: VesselMap) -> Arrival:
        gallery = self._gallery
        if gallery is None:
            return arrival
        facts = arrival.image.facts
        if match := gallery.with_pixels(arrival.image.hash) or gallery.match(vessels, facts):
            return replace(arrival, match=_counterpart(gallery, match))
        expected = gallery.filed_under(facts)
        return replace(arrival, expected=_counterpart(gallery, expected[0])) if expected else arrival


def _counterpart(gallery: Gallery, known: KnownEye) -> Counterpart | None:
    pixels = gallery.pixels_of(known.visit)
    return None if pixels is None else Counterpart(known, _picture(pixels))


def _picture(pixels: Pixels) -> Array:
    return fitted(eight_bit(pixels[find_field(pixels).box]), PICTURE_PX)


def _bar(pixels: Pixels) -> Array | None:
    pixels = eight_bit(pixels)
    side = export_side(pixels)
    if not side or len(pixels) != side + BAR_ROWS:
        return None
    return pixels[side:, : max(side // 2, BAR_TEXT_PX)].copy()
