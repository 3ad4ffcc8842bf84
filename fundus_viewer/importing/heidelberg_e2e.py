"""The fundus images of a Heidelberg E2E file, through eyepy's description of the format.

eyepy's ready-made volumes assume a field, a modality and an eye where the file gives none, and can drop
a series. Here what the file does not say stays unknown, and that includes the scale.
"""

import datetime
import io
import struct
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from construct import ConstructError
from construct_typed import DataclassStruct
from eyepy.io.he import e2e_format as formats
from eyepy.io.he.e2e_format import TypesEnum

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells, dates, limits
from fundus_viewer.importing.kinds import modality_of_fundus
from fundus_viewer.importing.pages import Page, PassedOver, attempt
from fundus_viewer.study.records import Facts
from fundus_viewer.study.terms import Eye

MULTIPLE_VOLUMES = b"E2EMultipleVolumeFile"
MULTIPLE_VOLUMES_BYTES = 64
"""Such a file is an ordinary one behind this many bytes."""

FUNDUS_IMAGE = 33620481
IMAGE_HEADER = struct.Struct("<4xI4x2I")
"""The kind of image, its rows and its columns."""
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
        owned = _entries_by_owner(content)
        for patient, study, series in sorted(owned, key=lambda owner: owner[2]):
            entries = owned[patient, study, series]
            for image in _fundus_images(content, entries, len(pages)):
                pages.append(attempt(_read_image, content, image, entries, owned.get((patient, NO_ID, NO_ID), [])))
    if not pages:
        raise PassedOver("The E2E file holds no fundus image.")
    return pages


def _entries_by_owner(content: Any) -> dict[tuple[int, int, int], list[Any]]:
    """The entries of the file's directory, by their patient, study and series."""
    directory = formats.e2e_format.parse_stream(content)
    entries = [entry for chunk in directory.chunks for entry in chunk.folders if entry.size]
    ends = [entry.start + formats.containerheader_format.sizeof() + entry.size for entry in entries]
    if not entries or max(ends) > content.size or directory.header.current >= content.size:
        raise UserError(CUT_OFF)
    owned = defaultdict(list)
    for entry in entries:
        owned[entry.patient_id, entry.study_id, entry.series_id].append(entry)
    return dict(owned)


def _fundus_images(content: _Content, entries: list[Any], earlier: int) -> list[Any]:
    """Those of the series itself or, if it has none, those of its slices."""
    images = []
    for entry in entries:
        if entry.type == TypesEnum.image:
            kind, rows, columns = IMAGE_HEADER.unpack(content.payload(entry, IMAGE_HEADER.size))
            if kind == FUNDUS_IMAGE:
                limits.check_size(rows, columns)
                images.append(entry)
    images = [entry for entry in images if entry.slice_id == NO_ID] or images
    limits.check_frames(earlier + len(images))
    return images


def _read_image(content: _Content, image: Any, series: list[Any], patient: list[Any]) -> Page:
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
    return Page(formats.type1073741824_format.parse(content.payload(image)).data, facts)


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
