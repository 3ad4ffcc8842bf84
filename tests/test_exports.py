"""Heidelberg's picture exports: the bar, the mark, scan lines, and two images side by side."""

import datetime
import subprocess
import sys

import cv2
import numpy as np
import pytest

from fundus_viewer.imaging.field import find_field
from fundus_viewer.importing import reading
from fundus_viewer.importing.bar import parse_line, read_bar
from fundus_viewer.importing.reading import day_order
from fundus_viewer.study.flags import Flag
from tests.exports import bar, bscan, export, outcomes, random_bar, retina, through_jpeg
from tests.helpers import DATA, circle, needs_data, write

FAF = "BAF 30° ART(7) [HR]"


def dated(folder, *dates):
    for n, date in enumerate(dates):
        write(folder / f"{n}.png", export(f"{date}, OD", FAF, image=retina(n)))
    return folder


def dates(found):
    return [str(image.facts.date) for image in found]


@needs_data
def test_real_bars_and_marks(tmp_path):
    for path in (DATA / "atrophy/faf-series/images").glob("*.jpg"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    found = outcomes(tmp_path)
    assert dates(found) == ["2013-02-11", "2017-02-27", "2020-02-24"]
    assert {(image.facts.eye, image.facts.modality, image.bar.degrees) for image in found} == {("OD", "FAF", 30)}
    (beside_oct,) = outcomes(DATA / "faults/mark-bias")
    assert 17.7 < beside_oct.facts.scale.mean < 19.3


def test_rendered_bars_are_read():
    rng = np.random.default_rng(7)
    for rendered in (random_bar(rng) for _ in range(20)):
        found = read_bar(rendered.strip)
        assert (found.date(rendered.day_first), found.eye, found.kinds, found.degrees) == rendered.truth


@pytest.mark.parametrize(
    "line", ["Doe, Jane, 03.04.1951, #417", "Os, Jan, 03.04.1951", "31/02/2020", "11/02/201, ??", "ART 30° [IR]"]
)
def test_other_lines_say_nothing(line):
    assert parse_line(line) == {}


def test_a_bar_ranks_with_a_header(tmp_path):
    write(tmp_path / "P1_OS_2024-05-05_NIR.png", export("Doe, Jane, 13.04.1951", "28/11/2022, OD", FAF))
    (found,) = outcomes(tmp_path, eye="OS", modality="NIR")
    assert (found.facts.eye, str(found.facts.date), found.facts.modality) == ("OD", "2022-11-28", "FAF")
    assert (found.origins["date"], found.header.eye, found.flags) == ("bar", "OD", ())
    (tmp_path / "visits.csv").write_text(f"file,eye\n{found.file},OS\n")
    (found,) = outcomes(tmp_path)
    assert (found.facts.eye, found.flags) == ("OS", (Flag.HEADER_CONFLICT,))


@pytest.mark.parametrize("held_bytes", [0, reading.HELD_BYTES])
def test_a_later_bar_settles_the_order_of_day_and_month(held_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "HELD_BYTES", held_bytes)
    found = outcomes(dated(tmp_path, "11/02/2013", "2015-03-04", "02/27/2017"), day_first=True)
    assert dates(found) == ["2013-11-02", "2015-03-04", "2017-02-27"]
    assert day_order(image.day_first for image in found) is False
    assert np.array_equal(found[0].pixels[:496], retina(0))


def test_an_open_order_is_asked_unless_it_was_learned(tmp_path):
    dated(tmp_path, "11/02/2013")
    (tmp_path / "0.png").rename(tmp_path / "exported_2024-05-05.png")
    (found,) = outcomes(tmp_path)
    assert found.facts.date is None
    assert found.date_choices == (datetime.date(2013, 2, 11), datetime.date(2013, 11, 2))
    (found,) = outcomes(tmp_path, day_first=True, recall={found.stamp: found.remembered}.get)
    assert (str(found.facts.date), found.date_choices, found.pixels) == ("2013-02-11", (), None)


def test_bars_that_disagree_settle_nothing(tmp_path):
    found = outcomes(dated(tmp_path, "11/02/2013", "27/02/2017", "02/27/2017"), day_first=True)
    assert dates(found) == ["None", "2017-02-27", "2017-02-27"]


@pytest.mark.parametrize(("line", "cause"), [("FA&ICGA 1:02.51 30°", "angiogram"), ("BR 30° ART", "reflectance")])
def test_a_bar_that_names_another_kind_is_believed(line, cause, tmp_path):
    write(tmp_path / "P1_OD_FAF.png", export("28/11/2022, OD", line))
    assert cause in outcomes(tmp_path, modality="FAF")[0].reason


def test_a_multicolour_export_is_no_photograph(tmp_path):
    tinted = np.dstack([export("28/11/2022, OD", "MColor 30° ART")] * 3)
    tinted[:496, :, 0] //= 4
    assert "multicolour" in outcomes(write(tmp_path / "a.png", tinted))[0].reason


def test_the_mark_is_drawn_short_and_means_nothing_in_a_wide_field(tmp_path):
    write(tmp_path / "a.png", export(FAF, mark=10))
    write(tmp_path / "b.png", export("BAF 102° ART", mark=10))
    narrow, wide = outcomes(tmp_path)
    assert 200 / 11 < narrow.seen.scale.mean < 200 / 10.3
    assert wide.facts.scale is None


def test_the_recogniser_is_loaded_only_for_a_bar_and_reports_to_nobody(tmp_path):
    write(tmp_path / "plain/a.png", retina())
    write(tmp_path / "plain/empty_bar.png", export())
    write(tmp_path / "bar/a.png", export(FAF))
    program = (
        "import os, sys, pathlib; from tests.exports import outcomes\n"
        "for folder in sys.argv[1:]:\n"
        "    outcomes(pathlib.Path(folder))\n"
        "    print('onnxruntime' in sys.modules and os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "plain", tmp_path / "bar"], text=True)
    assert printed.split() == ["False", "1"]


@pytest.mark.parametrize("columns", [496, 512])
def test_the_fundus_beside_an_oct_scan_is_found_whatever_its_name(columns, tmp_path):
    bordered = retina()
    bordered[-12:] = 0
    write(tmp_path / "P1_OCT.png", export(image=np.hstack([bordered, bscan(496, columns)])))
    write(tmp_path / "P1_OCT_003.png", bscan(496, 1024))
    found, skipped = outcomes(tmp_path)
    assert find_field(found.pixels).shape == (484, 496)
    assert "OCT scan" in skipped.reason


@pytest.mark.parametrize(("count", "quality"), [(1, None), (25, None), (97, None), (25, 90), (97, 90)])
def test_scan_lines_are_painted_out(count, quality, tmp_path):
    lesion = circle((496, 496), 250, 250, 70)
    clean = export(image=np.hstack([np.where(lesion, np.uint8(230), retina()), bscan()]))
    drawn = np.dstack([clean] * 3)
    for row in np.linspace(248, 83, 1) if count == 1 else np.linspace(83, 413, count):
        drawn[int(row) : int(row) + 2, 83:413] = (0, 128, 0)
    (found,) = outcomes(write(tmp_path / "a.png", through_jpeg(drawn, quality) if quality else drawn))
    assert np.mean((found.pixels[:496, :496] > 175) != lesion) < 0.03 * lesion.mean()


def test_scan_lines_that_hide_everything_are_refused(tmp_path):
    drawn = np.dstack([retina()] * 3)
    drawn[83:413, 83:413] = (0, 128, 0)
    assert "without them" in outcomes(write(tmp_path / "a.png", drawn))[0].problem


@pytest.mark.parametrize("order", [1, -1])
def test_each_of_two_images_side_by_side_is_what_it_is(order, tmp_path):
    halves = [retina(1), retina(2, grain=9)][::order]
    write(tmp_path / "P1_OD_FAF.png", export(image=np.hstack(halves)))
    left, right = outcomes(tmp_path)
    assert [left.facts.modality, right.facts.modality] == ["NIR", "FAF"][::order]
    for found, half in zip((left, right), halves, strict=True):
        assert np.array_equal(found.pixels[find_field(found.pixels).box], half)
    assert find_field(right.pixels).box[1] == slice(496, 992)


def test_two_images_that_look_alike_are_told_apart_by_a_bar_or_a_sheet_only(tmp_path):
    both = np.hstack([retina(1), retina(2)])
    write(tmp_path / "a_FAF.png", export(image=both))
    write(tmp_path / "b.png", export("28/11/2022, OD", "BAF&IR 30° ART", image=both))
    write(tmp_path / "c.png", np.vstack([both, np.hstack([bar("IR 30°"), bar("FA 0:31.20 30°")])]))
    write(tmp_path / "d.png", export(image=both))
    (tmp_path / "visits.csv").write_text("file,modality\nd.png,FAF\nd.png#2,NIR\n")
    found = outcomes(tmp_path)
    assert "angiogram" in found.pop(5).reason
    assert [image.facts.modality for image in found] == [None, None, "FAF", "NIR", "NIR", "FAF", "NIR"]
    assert dates(found[2:4]) == ["2022-11-28"] * 2


def test_a_wide_grey_photograph_is_no_export():
    aperture = circle((1100, 1536), 700, 550, 560)
    assert np.mean(find_field(aperture * np.uint8(120)).mask != aperture) < 0.01


@pytest.mark.parametrize("colour", [True, False])
def test_the_edge_of_a_film_is_no_retina(colour):
    aperture = circle((496, 496), 220, 248, 200)
    picture = retina() * aperture
    picture[40:460, 460:480] = 255
    picture = cv2.merge([picture, picture // 2, picture // 4]) if colour else picture
    assert np.mean(find_field(picture).mask != aperture) < 0.01
