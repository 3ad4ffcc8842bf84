import datetime
import io
import struct

import imagecodecs
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from fundus_viewer.errors import UserError
from fundus_viewer.importing.pictures import read_mask
from fundus_viewer.importing.reading import Found, Problem, Skipped
from tests.exports import outcomes, retina
from tests.helpers import DATA, circle, needs_data, noise, write

PIXELS = np.add.outer(np.arange(64), 2 * np.arange(80)).astype(np.uint8)
COLOUR = np.dstack([PIXELS, PIXELS // 2, PIXELS // 8])


def one(path, **typed):
    (outcome,) = outcomes(path, **typed)
    return outcome


def dataset(**tags):
    data = pydicom.Dataset()
    for tag, value in tags.items():
        setattr(data, tag, value)
    return data


def dicom(path, pixels=PIXELS, syntax=uid.ExplicitVRLittleEndian, encoded=None, bits=None, **tags):
    data = dataset(SOPClassUID=uid.OphthalmicPhotography8BitImageStorage, SpecificCharacterSet="ISO_IR 100")
    data.set_pixel_data(pixels, "MONOCHROME2", bits or 8 * pixels.itemsize)
    data.file_meta.TransferSyntaxUID = syntax
    data.update(dataset(**{"Modality": "OP", "SeriesDescription": "Volume IR"} | tags))
    if encoded:
        data.PixelData = encapsulate([encoded])
    data.save_as(path, enforce_file_format=True)
    return path


def encoded(kind, pixels=PIXELS):
    if kind == "lossless":
        return imagecodecs.jpeg8_encode(pixels, lossless=True, predictor=1)
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind, quality=98, no_jp2=True)
    return content.getvalue()


def agreement(pixels):
    return np.corrcoef(pixels.ravel(), PIXELS.ravel())[0, 1]


@needs_data
@pytest.mark.parametrize(
    ("name", "patient", "date", "um"),
    [
        ("devices/spectralis_ir.dcm", "dicom-1", "2019-03-12", 10.994),
        ("devices/spectralis_macula.vol", "01234", "2017-01-11", 11.821),
        ("devices/spectralis_disc.vol", "01234", "2017-01-11", 11.715),
        ("oct/atrophy", "atrophy", "2022-06-01", 11.6),
    ],
)
def test_real_device_files(name, patient, date, um):
    found = one(DATA / name)
    facts = found.facts
    assert (facts.patient, facts.eye, str(facts.date), facts.modality) == (patient, "OD", date, "NIR")
    assert (facts.scale.mean, found.shape) == (pytest.approx(um, abs=0.001), (768, 768))
    assert set(found.origins.values()) == {"header"}


@needs_data
def test_an_accent_in_a_vol_file(tmp_path):
    content = (DATA / "devices/spectralis_disc.vol").read_bytes()
    (tmp_path / "a.vol").write_bytes(content.replace(b"01234\0", b"Pe\xf1a\0\0", 1))
    assert one(tmp_path).facts.patient == "Peña"


def test_dicom_facts_and_no_extension(tmp_path):
    person = {"PatientID": "7", "IssuerOfPatientID": "A", "PatientName": "Müller^Eva", "PatientBirthDate": "19410203"}
    tags = {"ImageLaterality": "L", "Laterality": "R", "PixelSpacing": [0.01, 0.005], "StudyInstanceUID": "1.2"}
    dicom(tmp_path / "IM0001", **person, **tags)
    found = one(tmp_path)
    facts = found.facts
    assert np.array_equal(found.pixels, PIXELS)
    assert (facts.patient, facts.issuer, facts.name, str(facts.birth_date)) == ("7", "A", "Müller, Eva", "1941-02-03")
    assert (facts.eye, facts.scale.x, facts.scale.y, facts.uids[0]) == ("OS", 5, 10, "1.2")


@pytest.mark.parametrize(
    ("tags", "date"),
    [
        ({"ContentDate": "19000101", "StudyDate": "20200101"}, "2020-01-01"),
        ({"ContentDate": "20240505", "StudyDate": "20200101"}, "2020-01-01"),
        ({"AcquisitionDate": "20200102", "StudyDate": "20200101"}, "2020-01-02"),
        ({"AcquisitionDateTime": "19700101000000", "StudyDate": "20200101"}, "2020-01-01"),
        ({"AcquisitionDateTime": "20200103101500.5+0100", "AcquisitionDate": "20200102"}, "2020-01-03"),
        ({"ContentDate": "20240505", "StudyDate": "19000101"}, "None"),
    ],
)
def test_the_date_is_that_of_the_acquisition(tags, date, tmp_path):
    assert str(one(dicom(tmp_path / "a.dcm", **tags)).facts.date) == date


@pytest.mark.parametrize(
    "tags",
    [
        {},
        {"PixelSpacing": [1, 1]},
        {"PixelSpacing": 0.01},
        {"PixelSpacing": [0.2646, 0.2646]},
        {"PixelSpacing": [0.0847, 0.0847]},
        {"PixelSpacing": [0.01, 0.01], "HorizontalFieldOfView": 200},
    ],
)
def test_no_scale_is_assumed(tags, tmp_path):
    facts = one(dicom(tmp_path / "a.dcm", retina(), **tags)).facts
    assert (facts.scale, facts.eye, facts.date) == (None, None, None)


def test_facts_in_functional_groups_belong_to_their_frame(tmp_path):
    shared = [dataset(PixelMeasuresSequence=[dataset(PixelSpacing=[0.0115, 0.0115])])]
    own = [dataset(FrameAnatomySequence=[dataset(FrameLaterality=side)]) for side in "RLL"]
    frames = np.stack([PIXELS, PIXELS * 0, PIXELS[::-1]])
    dicom(tmp_path / "a.dcm", frames, SharedFunctionalGroupsSequence=shared, PerFrameFunctionalGroupsSequence=own)
    first, blank, third = outcomes(tmp_path)
    assert [(found.facts.eye, found.facts.scale.x) for found in (first, third)] == [("OD", 11.5), ("OS", 11.5)]
    assert (blank.file, third.file) == ("a.dcm#2", "a.dcm#3")
    assert "blank" in blank.problem


@pytest.mark.parametrize(("name", "implicit"), [("a.dcm", False), ("IM1", True), ("1.2.840.5", False)])
def test_dicom_without_a_preamble(name, implicit, tmp_path):
    data = pydicom.dcmread(dicom(tmp_path / name, Laterality="OD"))
    pydicom.dcmwrite(tmp_path / name, pydicom.Dataset(dict(data)), implicit_vr=implicit, little_endian=True)
    assert b"DICM" not in (tmp_path / name).read_bytes()[:132]
    found = one(tmp_path)
    assert np.array_equal(found.pixels, PIXELS)
    assert found.facts.eye == "OD"


@pytest.mark.parametrize(
    ("stored", "bits"),
    [
        (255 - PIXELS, 8),
        (4095 - 16 * PIXELS.astype("u2"), 12),
        (2047 - 16 * PIXELS.astype("i2"), 12),
        (100 - 100 * PIXELS.astype("i2"), 16),
    ],
)
def test_monochrome1_is_inverted(stored, bits, tmp_path):
    pixels = one(dicom(tmp_path / "a.dcm", stored, bits=bits, PhotometricInterpretation="MONOCHROME1")).pixels
    assert agreement(pixels) > 0.999
    assert pixels.min() == 0


COMPRESSIONS = [(uid.JPEGBaseline8Bit, "JPEG"), (uid.JPEGLosslessSV1, "lossless"), (uid.JPEG2000Lossless, "JPEG2000")]


@pytest.mark.parametrize(("syntax", "kind"), COMPRESSIONS)
def test_compressed_dicom(syntax, kind, tmp_path):
    pixels = one(dicom(tmp_path / "a.dcm", syntax=syntax, encoded=encoded(kind))).pixels
    assert np.abs(pixels.astype(int) - PIXELS).max() <= 2


@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
@pytest.mark.parametrize(("syntax", "kind"), COMPRESSIONS)
def test_half_an_image_is_refused(syntax, kind, ending, tmp_path):
    whole = encoded(kind, noise(0, PIXELS.shape))
    half = whole[: len(whole) // 2] + ending
    dicom(tmp_path / "a.dcm", syntax=syntax, encoded=half)
    (tmp_path / "b.jpg").write_bytes(half)
    assert ["cut off" in outcome.problem for outcome in outcomes(tmp_path)] == [True, True]


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif", "pages.tif", "a.dcm"])
def test_a_file_that_is_cut_off_is_refused(name, tmp_path):
    path = tmp_path / name
    if name == "a.dcm":
        dicom(path)
    else:
        more = {"save_all": True, "append_images": [Image.fromarray(noise(1))] * 2} if name == "pages.tif" else {}
        Image.fromarray(noise(0)).save(path, **more)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "cut off" in one(tmp_path).problem


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"Modality": "OPT"}, "OCT scan"),
        ({"Modality": "CT"}, "modality CT"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "", "FA"], "SeriesDescription": ""}, "angiogram"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "", "REDFREE"], "SeriesDescription": ""}, "red-free"),
        ({"SeriesDescription": "Blue Reflectance"}, "reflectance"),
        ({"SeriesDescription": "Infrared Autofluorescence"}, "infrared autofluorescence image"),
        ({"AcquisitionDeviceTypeCodeSequence": [dataset(CodeValue="R-1021B")]}, "front of the eye"),
        ({"AnatomicRegionSequence": [dataset(CodeMeaning="Cornea")]}, "front of the eye"),
    ],
)
def test_what_is_known_to_be_something_else_is_passed_over(tags, cause, tmp_path):
    assert cause in one(dicom(tmp_path / "a.dcm", **tags), modality="NIR").reason


def test_raw_data_and_what_is_only_unsupported_are_passed_over(tmp_path):
    raw = pydicom.dcmread(dicom(tmp_path / "a.dcm", Modality="OT", SOPClassUID=uid.RawDataStorage))
    del raw.PixelData
    raw.save_as(tmp_path / "a.dcm")
    deep = PIXELS.astype("u2") * 16
    stream = imagecodecs.jpeg8_encode(deep, bitspersample=12)
    dicom(tmp_path / "b.dcm", deep, uid.JPEGExtended12Bit, stream, bits=12)
    (tmp_path / "c.jpg").write_bytes(stream)
    dicom(tmp_path / "d.dcm", syntax=uid.MPEG2MPML, encoded=b"film")
    (tmp_path / "e.fda").write_bytes(b"FOCT")
    causes = "raw data", "12-bit JPEG", "12-bit JPEG", "MPEG2", ".fda files"
    assert all(cause in outcome.reason for cause, outcome in zip(causes, outcomes(tmp_path), strict=True))


def xml_series(folder, side, light="", kind="LOCALIZER"):
    def image(kind, name):
        write(folder / name, noise(len(name)))
        return (
            f"<Image><ImageType><Type>{kind}</Type><LightSource>{light}</LightSource></ImageType>"
            "<OphthalmicAcquisitionContext><ScaleX>0.0113</ScaleX><ScaleY>0.0113</ScaleY></OphthalmicAcquisitionContext>"
            f"<ImageData><ExamURL>file:///C:\\x\\{name}</ExamURL></ImageData></Image>"
        )

    images = image(kind, f"l{side}{light}.tif") + image("OCT", f"o{side}.tif")
    return f"<Series><Laterality>{side}</Laterality>{images}</Series>"


def xml_export(series, patient="<PatientID>007</PatientID>"):
    date = "<StudyDate><Date><Year>2020</Year><Month>3</Month><Day>4</Day></Date></StudyDate>"
    return f"<HEDX><BODY><Patient>{patient}<Study>{date}{series}</Study></Patient></BODY></HEDX>"


def test_xml_gives_each_series_its_own_outcome_and_claims_its_pictures(tmp_path):
    series = [xml_series(tmp_path, side) for side in ("R", "L", "")]
    series += [xml_series(tmp_path, "R", light, "ANGIO") for light in ("ICGA", "BAF")]
    (tmp_path / "lRBAF.tif").unlink()
    (tmp_path / "e.xml").write_text(xml_export("".join(series)))
    (tmp_path / "settings.xml").write_text("<Series><Colour>red</Colour></Series>")
    *found, angiogram, missing = outcomes(tmp_path)
    said = [(f.facts.patient, f.facts.eye, str(f.facts.date), f.facts.modality, f.facts.scale.x) for f in found]
    assert said == [("007", eye, "2020-03-04", "NIR", 11.3) for eye in ("OD", "OS", None)]
    assert (angiogram.file, missing.file) == ("e.xml#4", "e.xml#5")
    assert "angiogram" in angiogram.reason
    assert "lRBAF.tif is missing" in missing.problem
    write(tmp_path / "lR.tif", noise(99, (70, 70)))
    assert outcomes(tmp_path)[0].stamp != found[0].stamp


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "windows-1252", "UTF-8", "UTF-16"])
def test_xml_is_read_as_it_declares(encoding, tmp_path):
    export = xml_export(xml_series(tmp_path, "R"), "<ID>86</ID><LastName>Peña</LastName><FirstNames>Ana</FirstNames>")
    (tmp_path / "e.xml").write_text(f'<?xml version="1.0" encoding="{encoding}"?>{export}', encoding)
    facts = one(tmp_path).facts
    assert (facts.patient, facts.name) == ("86", "Peña, Ana")


def test_xml_of_one_series_whose_picture_was_renamed(tmp_path):
    (tmp_path / "e.xml").write_text(xml_series(tmp_path, "L"))
    (tmp_path / "lL.tif").rename(tmp_path / "LOCALIZER 0 [lL.tif].tif")
    found = one(tmp_path)
    assert (found.file, found.facts.eye, found.facts.modality) == ("e.xml", "OS", "NIR")


def e2e(items):
    """One chunk of (series, type, content) and perhaps a slice, in the layout that eyepy parses."""
    header = struct.pack("<12sI10H4I", b"MDbDir", 100, *[0] * 10, len(items), 0, 0, 0)
    start = 36 + 2 * len(header) + 44 * len(items)
    folders = containers = b""
    for series, kind, content, *own_slice in items:
        owner = struct.pack("<4i2HII", 1, -1 if series < 0 else 1, series, *(own_slice or [-1]), 0, 0, kind, 0)
        folders += struct.pack("<4I", 0, start + len(containers), len(content), 0) + owner
        containers += struct.pack("<12s5I", b"MDbData", 0, 0, 0, len(content), 0) + owner + content
    return struct.pack("<12sI10H", b"CMDb", 100, *[0] * 10) + 2 * header + folders + containers


def e2e_picture(series, pixels=PIXELS):
    return series, 2**30, struct.pack("<5I", pixels.size, 33620481, pixels.size, *pixels.shape) + pixels.tobytes()


def e2e_modality(series, *texts):
    return series, 9007, struct.pack("<2I", 2, 64) + b"".join(t.encode("utf-16-le").ljust(64, b"\0") for t in texts)


@pytest.mark.parametrize("prefix", [b"", b"E2EMultipleVolumeFile".ljust(64, b"\0")])
def test_e2e_gives_every_series_and_assumes_nothing(prefix, tmp_path):
    ticks = (datetime.datetime(2021, 5, 6, 12) - datetime.datetime(1601, 1, 1)).total_seconds() * 10**7
    items = [
        (-1, 9, struct.pack("<31s66sI1s25s", b"Ana", b"Diaz", 19410203, b"F", "Peña".encode("latin1"))),
        *((1, 11, bytes(14) + b"L"), e2e_modality(1, "Infra-Red", "IR"), e2e_picture(1)),
        (1, 10005, struct.pack("<16xQ", int(ticks))),
        *((2, 3, bytes(4) + b"R"), (2, 10005, bytes(24)), e2e_picture(2)),
        e2e_picture(3, PIXELS * 0),
        *(e2e_modality(4, "Fluorescein Angiography", "FA"), e2e_picture(4)),
    ]
    (tmp_path / "a.e2e").write_bytes(prefix + e2e(items))
    *found, blank, angiogram = outcomes(tmp_path)
    assert [(f.facts.patient, f.facts.eye, f.facts.modality, f.facts.date, f.facts.scale) for f in found] == [
        ("Peña", "OS", "NIR", datetime.date(2021, 5, 6), None),
        ("Peña", "OD", None, None, None),
    ]
    assert (found[0].facts.name, str(found[0].facts.birth_date)) == ("Diaz, Ana", "1941-02-03")
    assert np.array_equal(found[0].pixels, PIXELS)
    assert (type(blank), type(angiogram)) == (Problem, Skipped)
    (tmp_path / "a.e2e").write_bytes(prefix + e2e(items)[:-3000])
    assert "cut off" in one(tmp_path).problem


def test_each_page_has_its_own_outcome(tmp_path):
    pages = [Image.fromarray(page) for page in (PIXELS[:16, :20], PIXELS * 0, 255 - PIXELS)]
    Image.fromarray(PIXELS).save(tmp_path / "a.tif", save_all=True, append_images=pages)
    found = outcomes(tmp_path)
    assert list(map(type, found)) == [Found, Problem, Found, Skipped]
    assert [found[n].pixels[0, 0] for n in (0, 2)] == [0, 255]


def test_colour_and_sixteen_bits(tmp_path):
    deep = COLOUR.astype(np.uint16) * 16
    assert np.array_equal(one(write(tmp_path / "c.png", deep[..., ::-1])).pixels, deep)
    assert np.array_equal(one(write(tmp_path / "g.bmp", np.dstack([PIXELS] * 3))).pixels, PIXELS)
    for colour in (COLOUR, deep):
        planes = np.moveaxis(colour, 2, 0)
        tifffile.imwrite(tmp_path / "p.tif", planes, photometric="rgb", planarconfig="separate", compression="lzw")
        assert np.array_equal(one(tmp_path / "p.tif").pixels, colour)


@pytest.mark.parametrize("kind", ["u1", "u2", ">u2", "i2", "u4", "f4"])
def test_a_tiff_keeps_its_polarity_at_every_depth(kind, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS.astype(kind), photometric="minisblack")
    tifffile.imwrite(tmp_path / "b.tif", (255 - PIXELS).astype(kind), photometric="miniswhite")
    assert [agreement(found.pixels) for found in outcomes(tmp_path)] == pytest.approx([1, 1], abs=0.001)


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
def test_an_orientation_tag_is_not_applied(suffix, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(PIXELS).save(tmp_path / f"a.{suffix}", exif=exif)
    assert agreement(one(tmp_path).pixels) > 0.999


def test_limits_are_checked_on_the_header(tmp_path):
    huge = bytearray(write(tmp_path / "a.bmp", PIXELS).read_bytes())
    huge[18:26] = struct.pack("<2i", 60_000, 60_000)
    (tmp_path / "a.bmp").write_bytes(huge)
    assert "64 megapixels" in one(tmp_path / "a.bmp").problem
    assert "limit of 200" in one(dicom(tmp_path / "a.dcm", NumberOfFrames=5000)).problem


LESION = circle((64, 80), 40, 30, 15)


def painted(outside, inside, dtype=np.uint8):
    return Image.fromarray(np.where(LESION[..., None], inside, outside).astype(dtype).squeeze())


def with_palette(*palette, **info):
    image = painted(0, 1)
    image.putpalette(palette)
    image.info |= info
    return image


MASKS = {
    "0 and 1": painted(0, 1),
    "0 and 2": painted(0, 2),
    "16 bits": painted(0, 1000, np.uint16),
    "one bit": Image.fromarray(LESION),
    "dark red in a palette": with_palette(0, 0, 0, 128, 0, 0),
    "a transparent palette": with_palette(255, 255, 255, 0, 0, 255, transparency=0),
    "black with alpha": painted((0, 0, 0, 0), (0, 0, 0, 255)),
    "white with alpha": painted((255, 255, 255, 0), (255, 255, 255, 255)),
    "grey with alpha": painted((255, 0), (255, 128)),
    "opaque": painted((0, 0, 0, 255), (255, 255, 255, 255)),
}


@pytest.mark.parametrize("name", MASKS)
def test_a_mask_as_programs_save_it(name, tmp_path):
    for suffix in ("png",) if "transparent" in name else ("png", "tif"):
        MASKS[name].save(tmp_path / f"m.{suffix}")
        assert np.array_equal(read_mask(tmp_path / f"m.{suffix}"), LESION * 255)


def test_masks_that_leave_a_part_out_or_are_lossy(tmp_path):
    values = (LESION * 255).astype(np.uint8)
    assert np.mean(read_mask(write(tmp_path / "m.jpg", values)) == values) > 0.99
    values[:9] = 128
    for mask in (values, values * (values == 128), values * 0):
        assert np.array_equal(read_mask(write(tmp_path / "m.png", mask)), mask)


def test_a_mask_that_could_mean_two_things_is_refused(tmp_path):
    labels = LESION.astype(np.uint8)
    labels[:9] = 2
    for mask in (Image.fromarray(labels), painted(1, 2), painted((255, 255, 255), (255, 0, 0))):
        mask.save(tmp_path / "m.png")
        with pytest.raises(UserError, match="several labels or colours"):
            read_mask(tmp_path / "m.png")
