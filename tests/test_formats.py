import datetime
import io
import struct

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from fundus_viewer.errors import UserError
from fundus_viewer.importing.folders import find_input
from fundus_viewer.importing.readers import read_images
from tests.helpers import DATA, needs_data, noise, write

PIXELS = np.add.outer(np.arange(64), 2 * np.arange(80)).astype(np.uint8)


def dicom(path, pixels=PIXELS, syntax=uid.ExplicitVRLittleEndian, encoded=None, **tags):
    data = pydicom.Dataset()
    data.set_pixel_data(pixels, "MONOCHROME2", 8)
    data.file_meta.TransferSyntaxUID = syntax
    usual = {
        "SOPClassUID": uid.OphthalmicPhotography8BitImageStorage,
        "Modality": "OP",
        "SpecificCharacterSet": "ISO_IR 100",
    }
    for tag, value in (usual | {"SeriesDescription": "Volume IR"} | tags).items():
        setattr(data, tag, value)
    if encoded:
        data.PixelData = encapsulate([encoded])
    data.save_as(path, enforce_file_format=True)
    return path


def encoded(kind):
    Image.fromarray(PIXELS).save(content := io.BytesIO(), kind, quality=98, no_jp2=True)
    return content.getvalue()


@needs_data
@pytest.mark.parametrize(
    ("name", "patient", "date", "um"),
    [
        ("spectralis_ir.dcm", "dicom-1", "2019-03-12", 10.994),
        ("spectralis_macula.vol", "01234", "2017-01-11", 11.821),
        ("spectralis_disc.vol", "01234", "2017-01-11", 11.715),
    ],
)
def test_real_device_files(name, patient, date, um):
    ((pixels, facts),) = read_images(DATA / "devices" / name)
    assert (facts.patient, facts.eye, str(facts.date), facts.modality) == (patient, "OD", date, "NIR")
    assert (facts.scale.mean, pixels.shape) == (pytest.approx(um, abs=0.001), (768, 768))


@needs_data
def test_an_accent_in_a_vol_file(tmp_path):
    (tmp_path / "a.vol").write_bytes(
        (DATA / "devices/spectralis_disc.vol").read_bytes().replace(b"01234\0", b"Pe\xf1a\0\0", 1)
    )
    assert read_images(tmp_path / "a.vol")[0][1].patient == "Peña"


def test_dicom_facts_and_no_extension(tmp_path):
    tags = {"PatientID": "Müller", "ImageLaterality": "L", "Laterality": "R", "PixelSpacing": [0.01, 0.005]}
    dicom(tmp_path / "IM0001", ContentDate="20200102", StudyDate="20200101", **tags)
    ((pixels, facts),) = read_images(tmp_path / find_input(tmp_path).files[0])
    assert np.array_equal(pixels, PIXELS)
    assert (facts.patient, facts.eye, facts.date) == ("Müller", "OS", datetime.date(2020, 1, 2))
    assert (facts.scale.x, facts.scale.y) == (5, 10)


@pytest.mark.parametrize(
    "tags", [{}, {"PixelSpacing": [1, 1]}, {"PixelSpacing": [0.01, 0.01], "HorizontalFieldOfView": 200}]
)
def test_no_scale_is_assumed(tags, tmp_path):
    ((_, facts),) = read_images(dicom(tmp_path / "a.dcm", **{"HorizontalFieldOfView": 30} | tags))
    assert (facts.scale, facts.eye, facts.date) == (None, None, None)


def test_monochrome1_is_inverted(tmp_path):
    assert np.array_equal(
        read_images(dicom(tmp_path / "a.dcm", 255 - PIXELS, PhotometricInterpretation="MONOCHROME1"))[0][0], PIXELS
    )


@pytest.mark.parametrize(("syntax", "kind"), [(uid.JPEGBaseline8Bit, "JPEG"), (uid.JPEG2000Lossless, "JPEG2000")])
def test_compressed_dicom(syntax, kind, tmp_path):
    ((pixels, _),) = read_images(dicom(tmp_path / "a.dcm", syntax=syntax, encoded=encoded(kind)))
    assert np.abs(pixels.astype(int) - PIXELS).max() <= 2


def test_a_failed_decode_is_no_black_image(tmp_path):
    with pytest.raises(UserError, match="blank"):
        read_images(dicom(tmp_path / "a.dcm", PIXELS * 0))
    with pytest.raises(UserError, match="damaged"):
        read_images(dicom(tmp_path / "b.dcm", syntax=uid.JPEGBaseline8Bit, encoded=encoded("JPEG")[:400]))


def test_oct_in_dicom_is_passed_over(tmp_path):
    assert read_images(dicom(tmp_path / "a.dcm", Modality="OPT")) == []


def test_xml_gives_each_series_its_own_eye_and_claims_its_pictures(tmp_path):
    def image(kind, name):
        write(tmp_path / name, noise(len(name)))
        scale = (
            "<OphthalmicAcquisitionContext><ScaleX>0.0113</ScaleX><ScaleY>0.0113</ScaleY>"
            "</OphthalmicAcquisitionContext>"
        )
        return (
            f"<Image><ImageType><Type>{kind}</Type></ImageType>{scale}"
            f"<ImageData><ExamURL>file:///C:\\x\\{name}</ExamURL></ImageData></Image>"
        )

    series = "".join(
        f"<Series><Laterality>{side}</Laterality>{image('LOCALIZER', f'l{side}.tif')}"
        f"{image('OCT', f'o{side}.tif')}</Series>"
        for side in ("R", "L", "")
    )
    date = "<StudyDate><Date><Year>2020</Year><Month>3</Month><Day>4</Day></Date></StudyDate>"
    (tmp_path / "e.xml").write_text(
        f"<HEDX><BODY><Patient><PatientID>007</PatientID><Study>{date}{series}</Study></Patient></BODY></HEDX>"
    )
    assert find_input(tmp_path).files == ["e.xml"]
    found = [(f.patient, f.eye, str(f.date), f.modality, f.scale.x) for _, f in read_images(tmp_path / "e.xml")]
    assert found == [("007", eye, "2020-03-04", "NIR", 11.3) for eye in ("OD", "OS", None)]


def e2e(items):
    """One chunk of (series, type, content), in the layout that eyepy parses."""
    header = struct.pack("<12sI10H4I", b"MDbDir", 100, *[0] * 10, len(items), 0, 0, 0)
    start, folders, containers = 36 + 2 * len(header) + 44 * len(items), b"", b""
    for series, kind, content in items:
        owner = struct.pack("<4i2HII", 1, -1 if series < 0 else 1, series, -1, 0, 0, kind, 0)
        folders += struct.pack("<4I", 0, start + len(containers), len(content), 0) + owner
        containers += struct.pack("<12s5I", b"MDbData", 0, 0, 0, len(content), 0) + owner + content
    return struct.pack("<12sI10H", b"CMDb", 100, *[0] * 10) + 2 * header + folders + containers


def test_e2e_gives_every_series_and_assumes_nothing(tmp_path):
    picture = struct.pack("<5I", PIXELS.size, 33620481, PIXELS.size, *PIXELS.shape) + PIXELS.tobytes()
    infrared = struct.pack("<2I", 2, 32) + b"".join(
        text.encode("utf-16-le").ljust(32, b"\0") for text in ("Infra-Red", "IR")
    )
    patient = struct.pack("<31s66sI1s25s", b"", b"", 0, b"F", "Peña".encode("latin1"))
    content = e2e(
        [(-1, 9, patient), (1, 11, bytes(14) + b"L"), (1, 9007, infrared), (1, 2**30, picture), (2, 2**30, picture)]
    )
    (tmp_path / "a.e2e").write_bytes(content)
    found = read_images(tmp_path / "a.e2e")
    assert [(f.patient, f.eye, f.modality, f.date, f.scale) for _, f in found] == [
        ("Peña", "OS", "NIR", None, None),
        ("Peña", None, None, None, None),
    ]
    assert np.array_equal(found[0][0], PIXELS)
    (tmp_path / "a.e2e").write_bytes(content[:-3000])
    with pytest.raises(UserError, match="cut off"):
        read_images(tmp_path / "a.e2e")


def test_pages_colour_and_sixteen_bits(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.tif", save_all=True, append_images=[Image.fromarray(255 - PIXELS)])
    assert [pixels[0, 0] for pixels, _ in read_images(tmp_path / "a.tif")] == [0, 255]
    rgb = np.dstack([PIXELS, PIXELS // 2, PIXELS // 8]).astype(np.uint16) * 16
    assert np.array_equal(read_images(write(tmp_path / "c.png", rgb[..., ::-1]))[0][0], rgb)
    assert np.array_equal(read_images(write(tmp_path / "g.bmp", np.dstack([PIXELS] * 3)))[0][0], PIXELS)


def test_limits_are_checked_on_the_header(tmp_path):
    huge = bytearray(write(tmp_path / "a.bmp", PIXELS).read_bytes())
    huge[18:26] = struct.pack("<2i", 60_000, 60_000)
    (tmp_path / "a.bmp").write_bytes(huge)
    with pytest.raises(UserError, match="64 megapixels"):
        read_images(tmp_path / "a.bmp")
    with pytest.raises(UserError, match="limit of 200"):
        read_images(dicom(tmp_path / "a.dcm", NumberOfFrames=5000))
