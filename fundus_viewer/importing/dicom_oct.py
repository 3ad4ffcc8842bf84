"""DICOM ophthalmic tomography. Its frames name the fundus image that they lie on, which is another file."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pydicom

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.importing import dicom, limits, oct
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.volumes import Volume

TOMOGRAPHY = ("OPT", "OCT")
WHITE_PERCENTILE = 99.99
TRANSVERSE = "The OCT file holds en-face slices and no B-scans, so it was not used."


class ScanFile(NamedTuple):
    """The header of a file with one or more B-scans."""

    path: Path
    facts: Facts
    fundus_uid: str | None
    """Of the image that it lies on."""
    frames: int


def read_header(path: Path) -> ScanFile | None:
    """None for any other file."""
    try:
        data = dicom.open_dicom(path, stop_before_pixels=True)
        if data.get("Modality") not in TOMOGRAPHY:
            return None
        references = _locations(data, 0) or dicom.frame_value(data, 0, "ReferencedImageSequence") or [{}]
        fundus_uid = references[0].get("ReferencedSOPInstanceUID")
        return ScanFile(path, dicom.frame_facts(data, 0), fundus_uid and str(fundus_uid), dicom.frame_count(data))
    except Exception:  # it has been passed over as an OCT scan, and stays so
        return None


def read_scans(files: Sequence[ScanFile], fundus_shape: tuple[int, int], scale: Scale | None) -> Volume:
    """The frames of one series, which may lie in one file or in a file each."""
    fundus_uid = files[0].fundus_uid
    scans: list[Array] = []
    edges = []
    for file in files:
        data = dicom.open_dicom(file.path)
        limits.check_volume(sum(one.frames for one in files), data.Rows, data.Columns)
        limits.check_file(file.path)
        dicom.check_compression(data)
        edges += [_edges(data, frame, fundus_uid) for frame in range(file.frames)]
        frames = (dicom.frame_pixels(data, frame, file.frames) for frame in range(file.frames))
        scans += [frame if frame.ndim == 2 else frame[..., 1] for frame in frames]
    if len({scan.shape for scan in scans}) > 1:
        raise UserError(oct.UNEQUAL)
    try:
        um_per_row, um_per_column = (1000 * float(mm) for mm in dicom.frame_value(data, 0, "PixelSpacing"))
    except TypeError, ValueError:
        raise UserError(oct.NO_SCALE) from None
    length_px = max(float(np.linalg.norm(edges[0][1] - edges[0][0])), 1)
    um_per_px = scale.mean if scale else um_per_column * data.Columns / length_px
    return oct.checked(_eight_bit(np.stack(scans)), np.array(edges), fundus_shape, um_per_row, um_per_px)


def _locations(data: pydicom.Dataset, frame: int) -> Sequence[pydicom.Dataset]:
    return dicom.frame_value(data, frame, "OphthalmicFrameLocationSequence") or []


def _edges(data: pydicom.Dataset, frame: int, fundus_uid: str | None) -> Array:
    """The standard gives a row and then a column, for both ends or for every A-scan."""
    on_fundus = (one for one in _locations(data, frame) if one.get("ReferencedSOPInstanceUID") == fundus_uid)
    location = next(on_fundus, None)
    if fundus_uid is None or location is None or not location.get("ReferenceCoordinates"):
        raise UserError(oct.NO_GEOMETRY)
    if location.get("OphthalmicImageOrientation") == "TRANSVERSE":
        raise UserError(TRANSVERSE)
    points = np.array(location.ReferenceCoordinates, float).reshape(-1, 2)[:, ::-1]
    travelled = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    chord = points[-1] - points[0]
    is_bent = travelled > float(np.linalg.norm(chord)) + 1
    if is_bent or (location.get("OphthalmicImageOrientation") == "NONLINEAR" and len(points) < 3):
        raise UserError(oct.CIRCLE)
    return points[[0, -1]]


def _eight_bit(scans: Array) -> Array:
    if scans.dtype == np.uint8:
        return scans
    white = max(float(np.percentile(scans[:, ::4, ::4], WHITE_PERCENTILE)), 1e-12)
    return np.stack([cv2.convertScaleAbs(scan.clip(0).astype(np.float32), alpha=255 / white) for scan in scans])
