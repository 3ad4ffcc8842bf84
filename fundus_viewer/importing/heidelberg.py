"""The fundus images in Heidelberg VOL, E2E and XML exports.

eyepy's ready-made volumes assume a field, a modality and an eye where the file gives none, so only
its parsers are used, and what the file does not say stays unknown.
"""

import datetime
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any
from xml.etree import ElementTree

import numpy as np

from fundus_viewer.arrays import Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits
from fundus_viewer.importing.names import MODALITIES
from fundus_viewer.importing.pictures import as_pixels, read_picture
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import Eye, Modality

EYES = {"OD": Eye.OD, "R": Eye.OD, "OS": Eye.OS, "L": Eye.OS}
E2E_FUNDUS_IMAGE = 33620481


def read_vol(path: Path) -> list[tuple[Pixels, Facts]]:
    import construct
    from eyepy.io.he.vol_reader import vol_format

    # The B-scans come last and are not needed. eyepy takes text as ASCII, which an accent would break.
    fields = [
        field.name / construct.Bytes(field.sizeof()) if field.name in ("patient_id", "visit_id") else field
        for field in vol_format.subcons
    ]
    header = construct.Struct(*fields[:-2]).parse_file(path)
    limits.check_image(header.size_y_slo, header.size_x_slo)
    facts = Facts(
        patient=header.patient_id.partition(b"\0")[0].decode("cp1252", "replace").strip() or None,
        eye=EYES.get(header.scan_position.strip()),
        date=datetime.datetime.fromisoformat(header.visit_date).date() if header.visit_date > "1950" else None,
        modality=Modality.NIR,
        scale=Scale.from_mm(header.scale_x_slo, header.scale_y_slo),
    )
    return [(as_pixels(construct.Struct(*fields[:-1]).parse_file(path).localizer), facts)]


def read_e2e(path: Path) -> list[tuple[Pixels, Facts]]:
    """Each series' fundus images. The format's date and scale are not known for sure, so neither is read."""
    from eyepy.io.he.e2e_format import TypesEnum
    from eyepy.io.he.e2e_reader import HeE2eReader

    def first(structure: Any, kind: Any) -> Any:
        return next((folder.data for folder in structure.folders.get(kind, [])), None)

    images: list[tuple[Pixels, Facts]] = []
    with HeE2eReader(path) as reader:
        folders = getattr(reader.file_hierarchy, "all_folders", [])
        if not folders or max(folder.start + folder.size for folder in folders) > path.stat().st_size:
            raise UserError("The E2E file is cut off or damaged; export it again.")
        for series in reader.series:
            patient, side = first(series.patient, TypesEnum.patient), first(series, TypesEnum.laterality)
            names = getattr(first(series, TypesEnum.enface_modality), "text", [])
            slices = list(series.slices.values())
            beside_oct = any(TypesEnum.bscanmeta in part.folders for part in slices)
            facts = Facts(
                patient=(patient and patient.patient_id.strip()) or None,
                eye=EYES.get(side.laterality.name) if side else None,
                modality=_modality(names[-1] if names else "", beside_oct),
            )
            holders = [series] if TypesEnum.image in series.folders else slices
            for folder in (folder for holder in holders for folder in holder.folders.get(TypesEnum.image, [])):
                kind, _, rows, columns = np.frombuffer(folder.get_bytes(), "<u4", 4, offset=4).tolist()
                if kind == E2E_FUNDUS_IMAGE:
                    limits.check_image(rows, columns, len(images) + 1)
                    images.append((as_pixels(folder.data.data), facts))
    if not images:
        raise UserError("The E2E file holds no fundus image; export it again with its infrared image.")
    return images


def read_xml(path: Path) -> list[tuple[Pixels, Facts]]:
    """The fundus image of every series, each with its own eye; nothing for XML of another kind."""
    images = []
    for patient, study, series in _xml_series(path):
        kinds = [image.findtext("ImageType/Type") for image in series.findall("Image")]
        day = [study.findtext(f"StudyDate/Date/{part}") or "" for part in ("Year", "Month", "Day")]
        for image, kind in zip(series.findall("Image"), kinds, strict=True):
            if kind not in ("LOCALIZER", "ANGIO"):
                continue
            x, y = (float(image.findtext(f"OphthalmicAcquisitionContext/Scale{axis}") or 0) for axis in "XY")
            facts = Facts(
                patient=(patient.findtext("PatientID") or "").strip() or None,
                eye=EYES.get((series.findtext("Laterality") or "").strip()),
                date=datetime.date(*map(int, day)) if all(day) else None,
                modality=_modality(image.findtext("ImageType/LightSource") or "", "OCT" in kinds),
                scale=Scale.from_mm(x, y),
            )
            images.append((read_picture(path.with_name(_picture_name(image)))[0][0], facts))
    return images


def pictures_of_xml(path: Path) -> set[Path]:
    """The picture files that belong to an XML export, B-scans included."""
    try:
        images = [image for _, _, series in _xml_series(path) for image in series.iter("ImageData")]
    except (UserError, OSError):
        return set()  # `read_xml` reports it
    return {path.parent / _picture_name(image) for image in images}


def _xml_series(path: Path) -> Iterator[tuple[ElementTree.Element, ElementTree.Element, ElementTree.Element]]:
    with path.open("rb") as file:
        if b"<HEDX" not in file.read(4096):
            return
    limits.check_file(path, limits.SHEET_BYTES)
    try:
        root = ElementTree.fromstring(path.read_text(encoding="utf-8", errors="replace"))
    except ElementTree.ParseError:
        raise UserError("The XML export is cut off or damaged; export it again.") from None
    for patient in root.iter("Patient"):
        for study in patient.findall("Study"):
            yield from ((patient, study, series) for series in study.findall("Series"))


def _picture_name(element: ElementTree.Element) -> str:
    return PureWindowsPath(element.findtext(".//ExamURL") or "").name


def _modality(name: str, beside_oct: bool) -> Modality | None:
    name = name.strip().casefold()
    return MODALITIES.get(name) if name else Modality.NIR if beside_oct else None
