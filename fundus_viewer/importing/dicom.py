"""DICOM ophthalmic photography."""

import datetime
import re
import warnings
from pathlib import Path

import numpy as np
import pydicom
from pydicom.pixels.processing import apply_color_lut

from fundus_viewer.arrays import Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.importing import limits
from fundus_viewer.importing.pictures import as_pixels
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import Eye, Modality

FUNDUS = {"OP", "OT", "XC", ""}
"""Values of the Modality tag that a fundus image may carry. OCT scans are OPT."""

WIDE_FIELD_CLASSES = ("1.2.840.10008.5.1.4.1.1.77.1.5.5", "1.2.840.10008.5.1.4.1.1.77.1.5.6")
WIDEST_DEGREES = 60
ANGIOGRAPHY = {"FA", "ICG", "ICGA"}
WORDS = {
    Modality.NIR: {"IR", "NIR", "INFRARED"},
    Modality.FAF: {"AF", "BAF", "FAF", "AUTOFLUORESCENCE"},
    Modality.CFP: {"COLOR", "COLOUR", "CFP"},
}

warnings.filterwarnings("ignore", module="pydicom")  # they quote the header, patient's name included


def read_dicom(path: Path) -> list[tuple[Pixels, Facts]]:
    """Each frame of a fundus image; nothing for OCT scans, reports and directories."""
    data = pydicom.dcmread(path, defer_size="1 MB")
    if str(data.get("Modality", "")) not in FUNDUS or "DirectoryRecordSequence" in data:
        return []
    if "PixelData" not in data:
        raise UserError("The DICOM file holds no image, or is cut off; export it again.")
    frames = int(data.get("NumberOfFrames") or 1)
    limits.check_image(data.Rows, data.Columns, frames)
    facts = _facts(data)
    images = data.pixel_array if frames > 1 else data.pixel_array[None]
    if data.PhotometricInterpretation == "MONOCHROME1":
        images = (2**data.BitsStored - 1 - images.astype(np.int32)).astype(images.dtype)
    elif data.PhotometricInterpretation == "PALETTE COLOR":
        images = apply_color_lut(images, data)
    return [(as_pixels(image), facts) for image in images]


def _facts(data: pydicom.Dataset) -> Facts:
    words = set(re.findall(r"[A-Z]+", f"{data.get('ImageType', '')} {data.get('SeriesDescription', '')}".upper()))
    if words & ANGIOGRAPHY:
        raise UserError("The image is an angiogram; give infrared, autofluorescence or colour images.")
    named = [modality for modality, spellings in WORDS.items() if words & spellings]
    stamps = (str(data.get(tag) or "") for tag in ("AcquisitionDateTime", "ContentDate", "StudyDate"))
    stamp = next((stamp[:8] for stamp in stamps if re.match(r"(19|20)\d{6}", stamp)), None)
    return Facts(
        patient=str(data.get("PatientID") or data.get("PatientName") or "").strip() or None,
        eye={"R": Eye.OD, "L": Eye.OS}.get(data.get("ImageLaterality") or data.get("Laterality")),
        date=datetime.date.fromisoformat(stamp) if stamp else None,
        modality=named[0] if len(named) == 1 else None,
        scale=_scale(data),
    )


def _scale(data: pydicom.Dataset) -> Scale | None:
    wide = data.get("SOPClassUID") in WIDE_FIELD_CLASSES or (data.get("HorizontalFieldOfView") or 0) > WIDEST_DEGREES
    if wide or not data.get("PixelSpacing"):
        return None
    between_rows, between_columns = map(float, data.PixelSpacing)
    return Scale.from_mm(between_columns, between_rows)
