"""DICOM ophthalmic photography."""

import warnings
from pathlib import Path
from typing import Any

import pydicom
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import pixel_array

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells, dates, jpeg, limits
from fundus_viewer.importing.kinds import OtherKind, modality_in, words_in
from fundus_viewer.importing.pages import DAMAGED, Page, PassedOver, attempt
from fundus_viewer.importing.pixels import inverted
from fundus_viewer.study.records import Facts, Scale

FUNDUS = {"OP", "OT", "XC", "SC", ""}
"""Values of the Modality tag that a fundus image may carry."""
OCT = {"OPT", "OCT", "OPTENF", "OPTBSV"}

EXTERNAL_CODES = {"R-1021B", "409903006"}
"""The external camera, in the old and the new SNOMED."""
EXTERNAL_WORDS = {"EXTERNAL", "KERATOSCOPE", "PUPILLOGRAPH", "SPECULAR", "CORNEA", "IRIS", "ANTERIOR", "EYELID"}

WIDE_FIELD_CLASSES = ("1.2.840.10008.5.1.4.1.1.77.1.5.5", "1.2.840.10008.5.1.4.1.1.77.1.5.6")
DATE_TAGS = ("AcquisitionDateTime", "AcquisitionDate", "FrameAcquisitionDateTime", "StudyDate")
"""ContentDate is not among them: it may be the day of the export."""
EYE_TAGS = ("FrameLaterality", "ImageLaterality", "Laterality")
UID_TAGS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
SYNTAX_BY_ENCODING: dict[Any, uid.UID] = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}

warnings.filterwarnings("ignore", module="pydicom")  # they quote the header, patient's name included


def open_dicom(path: Path, stop_before_pixels: bool = False) -> pydicom.Dataset:
    data = pydicom.dcmread(path, defer_size="1 MB", stop_before_pixels=stop_before_pixels, force=True)
    if "TransferSyntaxUID" not in data.file_meta:
        data.file_meta.TransferSyntaxUID = SYNTAX_BY_ENCODING[data.original_encoding]
    return data


def frame_count(data: pydicom.Dataset) -> int:
    return int(data.get("NumberOfFrames") or 1)


def read_dicom(path: Path) -> list[Page | UserError]:
    """Each frame of a fundus image."""
    data = open_dicom(path)
    _check_kind(data)
    described = Facts(modality=modality_in(f"{data.get('ImageType', '')}; {data.get('SeriesDescription', '')}"))
    check_compression(data)
    frames = frame_count(data)
    limits.check_size(data.Rows, data.Columns, frames)

    def read_frame(frame: int) -> Page:
        return Page(frame_pixels(data, frame, frames), described.updated(frame_facts(data, frame)))

    return [attempt(read_frame, frame) for frame in range(frames)]


def _check_kind(data: pydicom.Dataset) -> None:
    modality = str(data.get("Modality") or "")
    sop_class = data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID")
    if modality in OCT:
        raise PassedOver(OtherKind.OCT.reason)
    if "PixelData" not in data:
        is_cut_off = not sop_class or "Image Storage" in sop_class.name
        if is_cut_off and modality in FUNDUS:
            raise UserError(DAMAGED)
        raise PassedOver("The DICOM file holds no image, but a report, a list of files or a device's raw data.")
    if modality not in FUNDUS:
        raise PassedOver(f"It is no fundus image, but of the DICOM modality {modality}.")
    for sequence in ("AcquisitionDeviceTypeCodeSequence", "AnatomicRegionSequence"):
        for code in data.get(sequence) or []:
            if code.get("CodeValue") in EXTERNAL_CODES or EXTERNAL_WORDS & set(words_in(str(code.get("CodeMeaning")))):
                raise PassedOver(OtherKind.EXTERNAL.reason)


def check_compression(data: pydicom.Dataset) -> None:
    syntax = data.file_meta.TransferSyntaxUID
    if syntax == uid.JPEGExtended12Bit and data.BitsStored > 8:
        raise PassedOver(jpeg.TWELVE_BITS)
    try:
        can_decode = get_decoder(syntax).is_available
    except NotImplementedError:
        can_decode = False
    if not can_decode:
        raise PassedOver(f"It is compressed as “{syntax.name}”, which cannot be read; export it uncompressed.")


def frame_pixels(data: pydicom.Dataset, frame: int, frames: int) -> Array:
    if data.file_meta.TransferSyntaxUID in uid.JPEGTransferSyntaxes:
        jpeg.check_whole(get_frame(data.PixelData, frame, number_of_frames=frames))
    image = pixel_array(data, index=frame)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(image, data)[..., :3]
    # The standard asks for INVERSE beside MONOCHROME1, so the two do not cancel.
    lowest_is_white = data.PhotometricInterpretation == "MONOCHROME1" or data.get("PresentationLUTShape") == "INVERSE"
    is_rescaled_downwards = (frame_value(data, frame, "RescaleSlope") or 1) < 0
    if image.ndim == 2 and lowest_is_white != is_rescaled_downwards:
        return inverted(image, data.BitsStored)
    return image


def frame_value(data: pydicom.Dataset, frame: int, tag: str) -> Any:
    """From the frame's own functional groups, the shared ones, or the top level."""
    own = (data.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
    for groups in (*own, *(data.get("SharedFunctionalGroupsSequence") or [])):
        for element in groups.iterall():
            if element.keyword == tag and element.value:
                return element.value
    measures = data.get("PixelMeasuresSequence") or [{}]
    return data.get(tag) or measures[0].get(tag)


def frame_facts(data: pydicom.Dataset, frame: int) -> Facts:
    def text(tag: str) -> str:
        return str(frame_value(data, frame, tag) or "").strip()

    date = dates.visit_date(*map(text, DATE_TAGS))
    eyes = (cells.EYES.get(text(tag).casefold()) for tag in EYE_TAGS if text(tag))
    study, series, image = map(text, UID_TAGS)
    return Facts(
        patient=text("PatientID") or text("PatientName") or None,
        issuer=text("IssuerOfPatientID") or None,
        name=cells.full_name(*text("PatientName").partition("=")[0].split("^")[:2]),
        birth_date=dates.birth_date(text("PatientBirthDate"), date),
        uids=(study, series, image) if study or series or image else None,
        eye=next(eyes, None),
        date=date,
        scale=_scale(data, frame),
    )


def _scale(data: pydicom.Dataset, frame: int) -> Scale | None:
    degrees = data.get("HorizontalFieldOfView") or 0
    spacing = frame_value(data, frame, "PixelSpacing")
    if data.get("SOPClassUID") in WIDE_FIELD_CLASSES or degrees > limits.WIDEST_DEGREES:
        return None
    try:
        between_rows, between_columns = map(float, spacing)
    except TypeError, ValueError:  # absent, or not two numbers
        return None
    return Scale.from_mm(between_columns, between_rows)
