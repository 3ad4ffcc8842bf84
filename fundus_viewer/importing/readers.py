"""Which reader takes which file."""

import re
from collections.abc import Callable
from pathlib import Path

from fundus_viewer.errors import UserError
from fundus_viewer.importing import heidelberg_xml, limits, pictures
from fundus_viewer.importing.pages import Page, PassedOver, as_refusal

Reader = Callable[[Path], list[Page | UserError]]

UNSUPPORTED = {
    *(".gif", ".heic", ".heif", ".avif", ".jxl", ".psd", ".raw", ".cr2", ".cr3", ".nef", ".dng", ".avi", ".mp4"),
    *(".fda", ".fds", ".sdb", ".edb", ".pdb", ".img", ".oct", ".opt"),
}
PREAMBLE_BYTES = 128
BARE_DICOM = re.compile(rb"[\x02\x08]\0[\0-\x20]\0([A-Z]{2}|.\0\0\0)", re.DOTALL)
"""Without a preamble a file starts with a low tag of group 2 or 8, and its type or its short length."""


# pydicom and eyepy are slow to import.
def _read_dicom(path: Path) -> list[Page | UserError]:
    from fundus_viewer.importing.dicom import read_dicom

    return read_dicom(path)


def _read_vol(path: Path) -> list[Page | UserError]:
    from fundus_viewer.importing.heidelberg_vol import read_vol

    return read_vol(path)


def _read_e2e(path: Path) -> list[Page | UserError]:
    from fundus_viewer.importing.heidelberg_e2e import read_e2e

    return read_e2e(path)


READERS: dict[str, Reader] = {
    **dict.fromkeys(pictures.SUFFIXES, pictures.read_pages),
    **dict.fromkeys((".dcm", ".dicom"), _read_dicom),
    ".vol": _read_vol,
    ".e2e": _read_e2e,
    ".xml": heidelberg_xml.read_xml,
}


def may_hold_images(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".xml":
        return heidelberg_xml.is_export(path)
    if suffix in READERS or suffix in UNSUPPORTED:
        return True
    try:
        reader = _reader_by_content(path) if path.is_file() else None
    except OSError:
        return not suffix  # it may be DICOM, and reading it says what is wrong
    # A picture with a strange ending is a backup, or is still being copied.
    return reader is _read_dicom or (reader is not None and not suffix)


def read_pages(path: Path) -> list[Page | UserError]:
    """For each image in a file, its pixels and what the header says, or why it cannot be had."""
    suffix = path.suffix.lower()
    try:
        if suffix in UNSUPPORTED:
            raise PassedOver(f"{suffix} files cannot be read; export the image as DICOM, PNG or TIFF.")
        limits.check_file(path)
        reader = _reader_by_content(path) or READERS.get(suffix)
        if reader is None or (reader is heidelberg_xml.read_xml and not heidelberg_xml.is_export(path)):
            raise PassedOver("It is no image.")
        return reader(path)
    except Exception as error:
        return [as_refusal(error)]


def _reader_by_content(path: Path) -> Reader | None:
    with path.open("rb") as file:
        start = file.read(PREAMBLE_BYTES + 4)
    if start[PREAMBLE_BYTES:] == b"DICM" or BARE_DICOM.match(start):
        return _read_dicom
    return pictures.read_pages if start.startswith(pictures.SIGNATURES) else None
