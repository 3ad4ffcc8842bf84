"""The fundus images and OCT scans of a Heidelberg XML export, whose pictures lie beside it.

eyepy reads only the first series, and gives it an eye and a modality where the file has none.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import eight_bit, grey
from fundus_viewer.importing import cells, dates, limits, oct
from fundus_viewer.importing.kinds import modality_of_fundus
from fundus_viewer.importing.pages import Page, PassedOver, as_refusal, attempt
from fundus_viewer.importing.pictures import read_picture
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.volumes import Volume

ROOT = "HEDX"
PARTS = {"BODY", "Patient", "Study", "Series"}
"""An export that another program has split up has one of these as its root."""
FUNDUS_TYPES = ("LOCALIZER", "ANGIO")
"""ANGIO is any image that was taken without an OCT scan."""
CONTEXT = "OphthalmicAcquisitionContext"


class _Series(NamedTuple):
    patient: Element
    study: Element
    series: Element


def is_export(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            _, root = next(ElementTree.iterparse(file, ["start"]))
        return root.tag == ROOT or (root.tag in PARTS and _parse(path).find(".//ImageData/ExamURL") is not None)
    except ElementTree.ParseError, UserError:
        return False
    except OSError, ValueError, LookupError:
        return True  # it may be one, and reading it says what is wrong


def read_xml(path: Path) -> list[Page | UserError]:
    """The fundus image of every series, each with its own eye."""
    pages = [
        attempt(_read_image, path.parent, owners, image)
        for owners in _all_series(_parse(path))
        for image in owners.series.findall("Image")
        if image.findtext("ImageType/Type") in FUNDUS_TYPES
    ]
    if not pages:
        raise PassedOver("The XML export holds no fundus image.")
    return pages


def pictures_of_xml(path: Path) -> list[Path]:
    """The picture files that belong to an export, B-scans included."""
    try:
        return [_picture(path.parent, image) for image in _parse(path).iter("ImageData")]
    except UserError, OSError:
        return []  # `read_xml` reports it


def _parse(path: Path) -> Element:
    limits.check_file(path, limits.SHEET_BYTES)
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise UserError(
            f"The XML export is cut off or damaged at line {error.position[0]}, or is not in the character set "
            "that it declares; export it again."
        ) from None
    except ValueError, LookupError:
        raise UserError("The XML file declares a character set that cannot be read; save it as UTF-8.") from None


def _all_series(root: Element) -> Iterator[_Series]:
    """With an empty element for a patient or a study that the file lacks."""
    parents = {child: parent for parent in root.iter() for child in parent}
    absent = Element("")
    for series in root.iter("Series"):
        study = parents.get(series, absent)
        yield _Series(parents.get(study, absent), study, series)


def _picture(folder: Path, element: Element) -> Path:
    """Windows ignores letter case, and programs that sort exports keep the old name in brackets."""
    name = PureWindowsPath(_text(element, ".//ExamURL")).name
    if (folder / name).is_file():
        return folder / name
    plain = unquote(name).casefold()
    fitting = [
        path for path in folder.iterdir() if plain == path.name.casefold() or f"[{plain}]" in path.name.casefold()
    ]
    return fitting[0] if len(fitting) == 1 else folder / name


def _read_image(folder: Path, owners: _Series, image: Element) -> Page:
    facts = _facts(owners, image)
    picture = _picture(folder, image)
    if not picture.is_file():
        raise UserError(f"Its picture {picture.name} is missing; keep the files of an export in one folder.")
    try:
        pixels = read_picture(picture)[0].pixels
    except Exception as error:
        refusal = as_refusal(error)
        raise type(refusal)(f"Its picture {picture.name} cannot be used. {refusal}") from error
    has_scans = _scans_in(owners.series) and image.findtext("ImageType/Type") == "LOCALIZER"
    volume = partial(_read_scans, folder, owners.series, image, pixels.shape) if has_scans else None
    return Page(pixels, facts, volume)


def _scans_in(series: Element) -> list[Element]:
    return [image for image in series.findall("Image") if image.findtext("ImageType/Type") == "OCT"]


def _read_scans(folder: Path, series: Element, fundus: Element, shape: tuple[int, ...]) -> Volume:
    images = _scans_in(series)
    if "circ" in _text(series, "Type").casefold() or images[0].find(f"{CONTEXT}/Center") is not None:
        raise UserError(oct.CIRCLE)
    limits.check_volume(len(images), limits.SMALLEST_SIDE, limits.SMALLEST_SIDE)
    pictures = [_picture(folder, image) for image in images]
    unlisted = max(int(_number(series, "NumImages")) - len(series.findall("Image")), 0)
    present = sum(picture.is_file() for picture in pictures)
    if present < len(images) + unlisted:
        raise oct.missing_scans(present, len(images) + unlisted)
    scale = _scale(fundus)
    ends = [f"{CONTEXT}/{end}/Coord/{axis}" for end in ("Start", "End") for axis in "XY"]
    if scale is None or not all(_text(image, end) for image in images for end in ends):
        raise UserError(oct.NO_GEOMETRY)
    ends_mm = np.reshape([_number(image, end) for image in images for end in ends], (-1, 2))
    first = _read_scan(pictures[0])
    limits.check_volume(len(images), *first.shape)
    scans = np.empty((len(images), *first.shape), np.uint8)
    for number, picture in enumerate(pictures):
        scan = _read_scan(picture) if number else first
        if scan.shape != first.shape:
            raise UserError(oct.UNEQUAL)
        scans[number] = scan
    um_per_row = 1000 * _number(images[0], f"{CONTEXT}/ScaleY")
    return oct.checked(scans, 1000 * ends_mm / (scale.x, scale.y), shape, um_per_row, scale.mean)


def _read_scan(picture: Path) -> Array:
    try:
        return eight_bit(grey(read_picture(picture)[0].pixels))
    except Exception:  # the picture's name may be the patient's
        raise UserError(oct.CUT_OFF) from None


def _facts(owners: _Series, image: Element) -> Facts:
    patient, study, series = owners
    beside_oct = bool(_scans_in(series))
    name = cells.full_name(_text(patient, "LastName"), _text(patient, "FirstNames"))
    date = dates.visit_date(_stamp(study, "StudyDate"))
    uids = _text(study, "StudyUID"), _text(series, "SeriesUID"), ""
    return Facts(
        patient=_text(patient, "PatientID") or _text(patient, "ID") or name,
        name=name,
        birth_date=dates.birth_date(_stamp(patient, "Birthdate"), date),
        uids=uids if any(uids) else None,
        eye=cells.EYES.get((_text(image, "Laterality") or _text(series, "Laterality")).casefold()),
        date=date,
        modality=modality_of_fundus(_text(image, "ImageType/LightSource"), beside_oct),
        scale=_scale(image),
    )


def _scale(image: Element) -> Scale | None:
    return Scale.from_mm(_number(image, f"{CONTEXT}/ScaleX"), _number(image, f"{CONTEXT}/ScaleY"))


def _number(element: Element, path: str) -> float:
    """0 if it is absent."""
    return float(_text(element, path).replace(",", ".") or 0)


def _text(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def _stamp(element: Element, tag: str) -> str:
    return "".join(_text(element, f"{tag}/Date/{part}").zfill(2) for part in ("Year", "Month", "Day"))
