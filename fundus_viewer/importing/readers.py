"""Which reader takes which file."""

from collections.abc import Callable
from pathlib import Path

from fundus_viewer.arrays import Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.importing import heidelberg, limits, pictures
from fundus_viewer.study.records import Facts

Reader = Callable[[Path], list[tuple[Pixels, Facts]]]

UNSUPPORTED = {".gif", ".heic", ".avif", ".fda", ".fds", ".sdb", ".img", ".oct", ".raw", ".cr2", ".nef", ".psd"}


def _read_dicom(path: Path) -> list[tuple[Pixels, Facts]]:
    from fundus_viewer.importing.dicom import read_dicom  # pydicom is slow to import

    return read_dicom(path)


def _refuse(path: Path) -> list[tuple[Pixels, Facts]]:
    raise UserError(f"{path.suffix} files cannot be read; export the image as DICOM, PNG or TIFF.")


READERS: dict[str, Reader] = {
    **dict.fromkeys(pictures.SUFFIXES, pictures.read_picture),
    **dict.fromkeys((".dcm", ".dicom"), _read_dicom),
    **dict.fromkeys(UNSUPPORTED, _refuse),
    ".vol": heidelberg.read_vol,
    ".e2e": heidelberg.read_e2e,
    ".xml": heidelberg.read_xml,
}


def reader_for(path: Path) -> Reader | None:
    """None for a file that is plainly no image."""
    if path.suffix.lower() in READERS:
        return READERS[path.suffix.lower()]
    try:
        with path.open("rb") as file:
            return _read_dicom if file.read(132)[128:] == b"DICM" else None
    except OSError:
        return None


def read_images(path: Path) -> list[tuple[Pixels, Facts]]:
    """The fundus images in a file, with what its header says. Every failure is a `UserError`."""
    try:
        limits.check_file(path)
        reader = reader_for(path)
        return reader(path) if reader else []
    except UserError:
        raise
    except Exception as error:  # parsers of damaged files raise anything
        if isinstance(error, OSError) and error.strerror:
            raise UserError(f"{Path(error.filename or path).name} cannot be opened: {error.strerror}.") from error
        raise UserError("The file is damaged, cut off or not what its name says; export it again.") from error
