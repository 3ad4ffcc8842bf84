"""The fundus images and OCT scans of a Heidelberg E2E file, through eyepy's description of the format.

eyepy's ready-made volumes assume a field, a modality and an eye where the file gives none, and can drop
a series. Here what the file does not say stays unknown, and that includes the scale.
"""

import datetime
import io
import struct
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from construct import ConstructError
from construct_typed import DataclassStruct
from eyepy.io.he import e2e_format as formats
from eyepy.io.he.e2e_format import TypesEnum

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells, dates, limits, oct
from fundus_viewer.importing.kinds import modality_of_fundus
from fundus_viewer.importing.pages import Page, PassedOver, attempt
from fundus_viewer.study.records import Facts
from fundus_viewer.study.terms import Eye
from fundus_viewer.study.volumes import Volume

MULTIPLE_VOLUMES = b"E2EMultipleVolumeFile"
MULTIPLE_VOLUMES_BYTES = 64
"""Such a file is an ordinary one behind this many bytes."""

FUNDUS_IMAGE = 33620481
B_SCAN = 35652097
IMAGE_HEADER = struct.Struct("<4xI4x2I")
"""The kind of image, its rows and its columns."""
SCAN_HEADER = struct.Struct("<12x4f8xf24xI4xI")
"""x and y of a B-scan's two ends in degrees, the mm of a row, the count of B-scans, and the pattern."""
CIRCLE_PATTERN = 2
USUAL_DEGREES = 30
NO_ID = -1
EYE_FORMATS = {TypesEnum.laterality: formats.type11_format, 3: DataclassStruct(formats.Type3)}
BIRTH_UNITS_PER_DAY = 64
BIRTH_DAY_ZERO = 14_558_805 + 1_721_425
"""From the file's count of days to the Julian day, and from that to Python's."""

CUT_OFF = "The E2E file is cut off or damaged; export it again."


class _Content:
    """The file from where its positions are counted, as much of a stream as `construct` needs."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._start = MULTIPLE_VOLUMES_BYTES if file.read(len(MULTIPLE_VOLUMES)) == MULTIPLE_VOLUMES else 0
        self.size = self.seek(0, io.SEEK_END)
        self.seek(0)

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(position + self._start if whence == io.SEEK_SET else position, whence)
        return self.tell()

    def tell(self) -> int:
        return self._file.tell() - self._start

    def read(self, count: int = -1) -> bytes:
        return self._file.read(count)

    def holds(self, entry: Any) -> bool:
        return bool(entry.start + formats.containerheader_format.sizeof() + entry.size <= self.size)

    def payload(self, entry: Any, most: int | None = None) -> bytes:
        self.seek(entry.start + formats.containerheader_format.sizeof())
        return self.read(most or entry.size)

    def first(self, entries: list[Any], kind: int, layout: Any) -> Any:
        """The first record of a kind that can be understood, or None."""
        for entry in entries:
            if entry.type == kind:
                with suppress(ConstructError, ValueError, OverflowError):
                    return layout.parse(self.payload(entry))
        return None


def read_e2e(path: Path) -> list[Page | UserError]:
    pages: list[Page | UserError] = []
    with path.open("rb") as file:
        content = _Content(file)
        owned, is_whole = _entries_by_owner(content)
        for patient, study, series in sorted(owned, key=lambda owner: owner[2]):
            entries = owned[patient, study, series]
            for image in _fundus_images(content, entries, len(pages)):
                person = owned.get((patient, NO_ID, NO_ID), [])
                pages.append(attempt(_read_image, path, content, image, entries, person, is_whole))
    if not is_whole:
        _check_only_scans_are_lost(content, owned, pages)
    if not pages:
        raise PassedOver("The E2E file holds no fundus image.")
    return pages


def _entries_by_owner(content: Any) -> tuple[dict[tuple[int, int, int], list[Any]], bool]:
    """The entries of the file's directory, by their patient, study and series; and whether the file is whole."""
    directory = formats.e2e_format.parse_stream(content)
    entries = [entry for chunk in directory.chunks for entry in chunk.folders if entry.size]
    if not entries:
        raise UserError(CUT_OFF)
    owned = defaultdict(list)
    for entry in entries:
        owned[entry.patient_id, entry.study_id, entry.series_id].append(entry)
    return dict(owned), all(map(content.holds, entries)) and directory.header.current < content.size


def _check_only_scans_are_lost(content: _Content, owned: dict[Any, list[Any]], pages: list[Page | UserError]) -> None:
    """A file that is cut off among its B-scans still has its fundus images and their facts."""
    lost = [entry for entries in owned.values() for entry in entries if not content.holds(entry)]
    with_scans = any(isinstance(page, Page) and page.volume for page in pages)
    if not with_scans or any(entry.slice_id == NO_ID for entry in lost):
        raise UserError(CUT_OFF)


def _fundus_images(content: _Content, entries: list[Any], earlier: int) -> list[Any]:
    """Those of the series itself or, if it has none, those of its slices."""
    images = []
    for entry in entries:
        if entry.type == TypesEnum.image and content.holds(entry):
            kind, rows, columns = IMAGE_HEADER.unpack(content.payload(entry, IMAGE_HEADER.size))
            if kind == FUNDUS_IMAGE:
                limits.check_size(rows, columns)
                images.append(entry)
    images = [entry for entry in images if entry.slice_id == NO_ID] or images
    limits.check_frames(earlier + len(images))
    return images


def _read_image(path: Path, content: _Content, image: Any, series: list[Any], patient: list[Any], whole: bool) -> Page:
    described = content.first(series, TypesEnum.enface_modality, formats.type9007_format)
    examination = content.first(series, TypesEnum.examination_time, formats.type10005_format)
    bscan = content.first(series, TypesEnum.bscanmeta, formats.type10004_format)
    beside_oct = any(entry.type == TypesEnum.bscanmeta for entry in series)
    date = dates.visit_date(examination.examination_time if examination else "", bscan.acquisitionTime if bscan else "")
    facts = Facts(
        eye=_eye(content, series),
        date=date,
        modality=modality_of_fundus("; ".join(described.text).strip("; ") if described else "", beside_oct),
    )
    if person := content.first(patient, TypesEnum.patient, formats.type9_format):
        facts = facts.replace(
            patient=person.patient_id.strip() or None,
            name=cells.full_name(person.surname, person.firstname),
            birth_date=dates.birth_date(_birth_stamp(person.birthdate), date),
        )
    pixels = formats.type1073741824_format.parse(content.payload(image)).data
    return Page(pixels, facts, partial(_read_scans, path, series, image, pixels.shape, whole) if beside_oct else None)


def _read_scans(path: Path, series: list[Any], fundus: Any, shape: tuple[int, ...], whole: bool) -> Volume:
    """Their ends are angles from the centre of the fundus image, whose own field the file does not give."""
    own = [entry for entry in series if fundus.slice_id in (NO_ID, entry.slice_id)]
    with path.open("rb") as file:
        content = _Content(file)
        if not all(map(content.holds, own)):
            raise UserError(oct.CUT_OFF)
        headers = {
            entry.slice_id: SCAN_HEADER.unpack(content.payload(entry, SCAN_HEADER.size))
            for entry in own
            if entry.type == TypesEnum.bscanmeta
        }
        *_, mm_per_row, stated, pattern = next(iter(headers.values()))
        if pattern == CIRCLE_PATTERN:
            raise UserError(oct.CIRCLE)
        images = _scan_images(content, own, max(stated, len(headers)))
        slices = sorted(images.keys() & headers.keys())
        expected = max(stated if fundus.slice_id == NO_ID else 1, len(headers), len(images))
        if len(slices) < expected:
            raise oct.missing_scans(len(slices), expected) if whole else UserError(oct.CUT_OFF)
        scans = [oct.from_raw(formats.type1073741824_format.parse(content.payload(images[n])).data) for n in slices]
    if len({scan.shape for scan in scans}) > 1:
        raise UserError(oct.UNEQUAL)
    px_per_degree = shape[1] / USUAL_DEGREES
    edges = np.reshape([headers[n][:4] for n in slices], (-1, 2)) * px_per_degree + np.divide(shape[1::-1], 2)
    um_per_px = 1000 * oct.MM_PER_DEGREE / px_per_degree
    return oct.checked(np.stack(scans), edges, shape, 1000 * mm_per_row, um_per_px, field_known=False)


def _scan_images(content: _Content, entries: list[Any], count: int) -> dict[int, Any]:
    """By slice."""
    images = {}
    for entry in entries:
        if entry.type == TypesEnum.image:
            kind, rows, columns = IMAGE_HEADER.unpack(content.payload(entry, IMAGE_HEADER.size))
            if kind == B_SCAN:
                limits.check_volume(count, rows, columns)
                images[entry.slice_id] = entry
    return images


def _eye(content: _Content, series: list[Any]) -> Eye | None:
    records = (content.first(series, kind, layout) for kind, layout in EYE_FORMATS.items())
    eyes = (cells.EYES.get(record.laterality.name.casefold()) for record in records if record)
    return next(filter(None, eyes), None)


def _birth_stamp(number: int) -> str:
    """Some files hold a count of days, and others the digits of the date."""
    day = number // BIRTH_UNITS_PER_DAY - BIRTH_DAY_ZERO
    if 0 < day <= datetime.date.max.toordinal():
        return datetime.date.fromordinal(day).isoformat()
    return str(number)
