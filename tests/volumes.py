"""A simulated eye's OCT, written as each kind of device file."""

import struct
from functools import cache
from types import SimpleNamespace

import numpy as np
from pydicom import uid

from fundus_viewer.importing import oct
from fundus_viewer.simulation import Canvas, SimulatedEye
from fundus_viewer.simulation.folders import write_xml_export
from fundus_viewer.simulation.oct import SimulatedOct, raster
from fundus_viewer.study.terms import Modality
from tests.test_formats import dataset, dicom, e2e, e2e_picture

SIZE = 256
UM = 8800 / SIZE
FUNDUS_UID = "1.2.3.4"


@cache
def scanned_eye():
    canvas = Canvas(np.random.default_rng(11), SIZE, 8.8, (0.4, 0.2))
    eye = SimulatedEye(canvas, Modality.NIR)
    visit = eye.visit(0, 0.3, np.eye(3))
    volume = SimulatedOct(eye).volume(0, raster(SIZE, 33), rows=160, columns=128)
    fovea = tuple(canvas.to_pixels(np.zeros(2)))
    return SimpleNamespace(pixels=visit.pixels, lesion=visit.lesion > 0.5, volume=volume, fovea=fovea)


def _raw(scan):
    darkest, brightest = oct.LOG_RANGE
    return (np.exp(darkest + scan / 255 * (brightest - darkest)) - oct.NOISE_FLOOR).clip(0)


def write_xml(folder, volume):
    folder.mkdir(exist_ok=True)
    write_xml_export(folder / "a.xml", scanned_eye().pixels, volume, UM)
    return folder / "a.xml"


def write_vol(folder, volume, pattern=3, stated=None):
    folder.mkdir(exist_ok=True)
    count, rows, columns = volume.scans.shape
    sizes = columns, stated or count, rows, volume.um_per_column / 1000, 0.1, volume.um_per_row / 1000
    fundus = SIZE, SIZE, UM / 1000, UM / 1000, 30, 0, b"OD", 0, pattern, 256
    content = struct.pack("<12s3I3d2I2dId4sQiI36x24s", b"HSF-OCT-103", *sizes, *fundus, b"P").ljust(2048, b"\0")
    content += scanned_eye().pixels.tobytes()
    for scan, line in zip(volume.scans, volume.lines, strict=True):
        content += struct.pack("<16x4d", *(line.ravel() + 0.5) * UM / 1000).ljust(256, b"\0")
        content += _raw(scan).astype("<f4").tobytes()
    (folder / "a.vol").write_bytes(content)
    return folder / "a.vol"


def write_e2e(folder, volume, degrees=30, pattern=3, stated=None):
    from eyepy.io.he.e2e_format import Bscan

    folder.mkdir(exist_ok=True)
    order = Bscan.LUT.argsort()
    codes = order[np.searchsorted(Bscan.LUT[order], _raw(np.arange(256)))].astype("<u2")
    items = [(1, 11, bytes(14) + b"R"), e2e_picture(1, scanned_eye().pixels)]
    for n, (scan, line) in enumerate(zip(volume.scans, volume.lines, strict=True)):
        ends = ((line.ravel() + 0.5) / SIZE - 0.5) * degrees
        header = struct.pack("<12x4f8xf24xI4xI", *ends, volume.um_per_row / 1000, stated or len(volume.scans), pattern)
        picture = struct.pack("<5I", 2 * scan.size, 35652097, scan.size, *scan.shape) + codes[scan].tobytes()
        items += [(1, 10004, header.ljust(428, b"\0"), 2 * n), (1, 2**30, picture, 2 * n)]
    (folder / "a.e2e").write_bytes(e2e(items))
    return folder / "a.e2e"


def write_dicom(folder, volume, located=True, one_file=True, **tags):
    """It gives the path of the (last) OCT file."""
    folder.mkdir(exist_ok=True)
    shared = {"PatientID": "P", "ImageLaterality": "R", "StudyInstanceUID": "1.2"}
    dicom(folder / "ir.dcm", scanned_eye().pixels, **shared, SOPInstanceUID=FUNDUS_UID, PixelSpacing=[UM / 1000] * 2)
    spacing = dataset(PixelSpacing=[round(um / 1000, 8) for um in (volume.um_per_row, volume.um_per_column)])
    shared |= {"Modality": "OPT", "SeriesInstanceUID": "1.2.9", "SOPClassUID": uid.OphthalmicTomographyImageStorage}
    shared |= {"SharedFunctionalGroupsSequence": [dataset(PixelMeasuresSequence=[spacing])]} | tags
    count = len(volume.scans)
    for n, part in enumerate([slice(None)] if one_file else [slice(n, n + 1) for n in range(count)]):
        places = [
            dataset(ReferencedSOPInstanceUID=FUNDUS_UID, ReferenceCoordinates=(line[:, ::-1].ravel() + 0.5).tolist())
            for line in volume.lines[part]
        ]
        frames = [dataset(OphthalmicFrameLocationSequence=[place]) for place in places if located]
        path = dicom(folder / f"oct{n}.dcm", volume.scans[part], **shared, PerFrameFunctionalGroupsSequence=frames)
    return path
