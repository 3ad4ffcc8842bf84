"""Turn an input into a stream of outcomes: each image is found, a problem, or skipped."""

import datetime
import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fundus_viewer.arrays import Pixels
from fundus_viewer.errors import UserError, explain
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.importing.bar import Bar, day_order
from fundus_viewer.importing.exports import images_in
from fundus_viewer.importing.folders import Input, Problem, Skipped, find_input, readable
from fundus_viewer.importing.oct import VolumeReader
from fundus_viewer.importing.pages import PassedOver
from fundus_viewer.importing.readers import read_pages
from fundus_viewer.importing.records import Image, Refusal, Remembered
from fundus_viewer.importing.settling import bar_facts, other_kind_by_name, settle
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Facts

__all__ = [
    "NO_MODALITY",
    "Found",
    "Input",
    "Problem",
    "Remembered",
    "Skipped",
    "day_order",
    "find_input",
    "read_input",
    "stamp_of",
]

NO_MODALITY = (
    "The image is grey, and atrophy is bright on infrared but dark on autofluorescence; "
    "say which it is when you import it, or in visits.csv."
)
READER_VERSION = 3
"""Part of every stamp. Raise it when a file would be read differently, so that what is remembered is not used."""
HELD_BYTES = 200_000_000
"""The pixels that are kept while a date waits for the other bars. Further files are read a second time."""


@dataclass(frozen=True)
class Found:
    """One fundus image. It may lack any fact but the patient."""

    file: str
    """Relative to the input, with `#2` and so on for a file's further images."""
    whole_file: str
    """Without that number."""
    hash: str
    shape: tuple[int, int]
    pixels: Pixels | None
    """None if the file was recalled."""
    facts: Facts
    origins: dict[str, str]
    """Where each known fact came from, in a word or two."""
    flags: tuple[Flag, ...]
    header: Facts
    """What the file's header or bar says."""
    seen: Facts
    """What the pixels show: that there is colour, or the scale of a burnt-in mark."""
    bar: Bar | None
    stamp: str
    """It changes whenever the file may have."""
    remembered: Remembered
    """Of the whole file."""
    volume: VolumeReader | None = None
    """Of the OCT scan that the file holds with it. None too if the file was recalled."""

    @property
    def date_choices(self) -> tuple[datetime.date, ...]:
        """What to ask the reader: the readings of a bar's date that nothing has settled, with day-first first."""
        return self.bar.readings if self.bar and self.facts.date is None else ()

    @property
    def day_first(self) -> bool | None:
        """The order that this image's own bar proves. `day_order` takes these of a whole import."""
        return self.bar.day_first if self.bar else None


class _File(NamedTuple):
    name: str
    stamp: str
    remembered: Remembered | None = None
    pixels: dict[int, Pixels] | None = None
    """By the image's number. None if it was recalled."""
    volumes: dict[int, VolumeReader | None] | None = None

    @property
    def bars(self) -> list[Bar]:
        images = self.remembered.images if self.remembered else ()
        return [image.bar for image in images if isinstance(image, Image) and image.bar]


def read_input(
    source: Input,
    typed: Facts,
    recall: Callable[[str], Remembered | None],
    day_first: bool | None,
    progress: Progress = silent,
) -> Iterator[Found | Problem | Skipped]:
    """Every image of the input, in the order of the files.

    `typed` fills what nothing else gives. `recall` gives what was remembered under a stamp, and that file is
    then not read; it is called on the caller's thread. `day_first` is the order of the day and the month in
    earlier bars, for an import whose own bars do not show it.
    """

    def recalled(name: str) -> _File:
        stamp = stamp_of(source, name)
        return _File(name, stamp, recall(stamp))

    def read(file: _File) -> _File:
        return file if file.remembered else _read_file(file, source.paths[file.name])

    yield from source.problems
    yield from source.skipped
    proofs = set()
    waiting: list[_File] = []
    held_bytes = 0
    for file in in_threads(read, map(recalled, each(source.files, progress, "Reading images"))):
        proofs |= {bar.day_first for bar in file.bars}
        if not waiting and all(len(bar.readings) < 2 for bar in file.bars):
            yield from _outcomes(source, file, typed, None)
            continue
        held_bytes += sum(pixels.nbytes for pixels in (file.pixels or {}).values())
        waiting.append(_File(file.name, file.stamp) if file.pixels and held_bytes > HELD_BYTES else file)
    settled_order = day_order(proofs, day_first)
    for file in in_threads(read, waiting):
        progress(1, "Reading images")
        yield from _outcomes(source, file, typed, settled_order)


def stamp_of(source: Input, file: str) -> str:
    """It changes whenever the file may have."""
    states = [_state(path) for path in (source.paths[file], *source.companions.get(file, ()))]
    return hashlib.sha256(ascii((READER_VERSION, states)).encode()).hexdigest()[:24]


def _state(path: Path) -> tuple[object, ...]:
    """Size and time are not enough: two patients' uncompressed exports can share both, and their name."""
    try:
        status = path.stat()
    except OSError:
        return (str(path),)
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def _read_file(file: _File, path: Path) -> _File:
    images: list[Image | Refusal] = []
    pixels = {}
    volumes = {}
    for number, image in enumerate(_images(path), 1):
        if isinstance(image, UserError):
            images.append(Refusal(sentence=readable(str(image)), is_problem=not isinstance(image, PassedOver)))
        else:
            described, pixels[number], volumes[number] = image
            images.append(described)
    return _File(file.name, file.stamp, Remembered(images=tuple(images)), pixels, volumes)


def _images(path: Path) -> Iterator[tuple[Image, Pixels, VolumeReader | None] | UserError]:
    for page in read_pages(path):
        if isinstance(page, UserError):
            yield page
            continue
        try:
            for image in images_in(page):
                yield image if isinstance(image, UserError) else (*image, page.volume)
        except Exception as error:  # one image must not stop the rest
            yield UserError(explain(error))


def _outcomes(source: Input, file: _File, typed: Facts, day_first: bool | None) -> Iterator[Found | Problem | Skipped]:
    assert file.remembered
    for number, image in enumerate(file.remembered.images, 1):
        name = file.name if number == 1 else f"{file.name}#{number}"
        if isinstance(image, Refusal):
            yield Problem(name, image.sentence) if image.is_problem else Skipped(name, image.sentence)
        elif kind := other_kind_by_name(source, file.name, number, image):
            yield Skipped(name, f"Its name says that it is {kind}; if it is not, rename it or list it in visits.csv.")
        else:
            settled = settle(source, file.name, number, image, typed, day_first)
            yield Found(
                file=name,
                whole_file=file.name,
                hash=image.hash,
                shape=image.shape,
                pixels=file.pixels[number] if file.pixels else None,
                facts=settled.facts,
                origins=settled.origins,
                flags=settled.flags,
                header=bar_facts(image, day_first).updated(image.header),
                seen=image.seen,
                bar=image.bar,
                stamp=file.stamp,
                remembered=file.remembered,
                volume=file.volumes[number] if file.volumes else None,
            )
