"""What names and folders say, and that every image of an input has one outcome."""

import os
import sys
import threading

import numpy as np
import pytest

from fundus_viewer.importing.names import facts_in_name, other_kind
from fundus_viewer.importing.reading import Found, Problem, Remembered, Skipped
from tests.exports import outcomes
from tests.helpers import noise, write


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("P012_OD_2013-02-11_FAF.png", "P012 OD 2013-02-11 FAF"),
        ("P012_FAF_2013-02-11_10-30-05_OD.png", "P012 OD 2013-02-11 FAF"),
        ("2013-02-11_1030_OD.png", "1030 OD 2013-02-11 None"),
        ("P012_FAF_visit2_30deg_OD.png", "P012 OD None FAF"),
        ("GA_NIR_P001_OD_20130211.png", "P001 OD 2013-02-11 NIR"),
        ("scan_OD_P001.png", "P001 OD None None"),
        ("site_7 os 20130211.tif", "site_7 OS 2013-02-11 None"),
        ("20130211_OD.png", "20130211 OD None None"),
        ("Dupont_OG.png", "Dupont OS None None"),
        ("OG_OD.png", "OG OD None None"),
        ("nir_010.png", "None None None NIR"),
        ("Goodwin_OD_vs_OS.png", "None None None None"),
    ],
)
def test_names(name, said):
    found = facts_in_name(name)
    assert f"{found.patient} {found.eye} {found.date} {found.modality}" == said


def test_names_that_say_another_kind_of_image():
    others = "P1_OCT_003.png", "bscan12.tif", "P1_OD_FA.png", "P1_red-free.png", "P1/ICGA/1.png"
    assert all(map(other_kind, others))
    assert not any(map(other_kind, ("P1_IR_OCT.jpg", "P1 12-Oct-2020.png", "doctor.png", "FA_OD.png", "Iris_OS.png")))


@pytest.mark.parametrize(
    ("files", "patients"),
    [
        ("P001/scan_OD P002/scan_OD", "P001 P002"),
        ("P001/visit1/scan_OD P001/visit2/scan_OD", "P001 P001"),
        ("Diaz/aufnahme_OD Smith/aufnahme_OD", "Diaz Smith"),
        ("P001/IMG_0001_OD P001/IMG_0002_OD P002/IMG_0001_OD P002/IMG_0002_OD", "P001 P001 P002 P002"),
        ("P001/1_OD P001/2_OD P002/1_OD", "P001 P001 P002"),
        ("P001/cam1_OD P002/cam1_OD", "P001 P002"),
        ("StudyX_NIR_P001_OD StudyX_NIR_P002_OD", "StudyX_P001 StudyX_P002"),
        ("2020/Smith_OD 2021/Smith_OD", "Smith Smith"),
        ("first/P7_OD second/P7_OD", "P7 P7"),
        ("a/Diaz_OD a/Smith_OD b/Diaz_OD b/Smith_OD", "Diaz Smith Diaz Smith"),
        ("b1/Diaz_OD b1/Smith_OD b2/Diaz_OD b2/Smith_OD", "Diaz Smith Diaz Smith"),
    ],
)
def test_whose_files_they_are(files, patients, tmp_path):
    for n, file in enumerate(files.split()):
        write(tmp_path / f"{file}.png", noise(n))
    assert [found.facts.patient for found in outcomes(tmp_path)] == patients.split()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_name_in_cp1252(tmp_path):
    folder = tmp_path / os.fsdecode("Müller".encode("cp1252"))
    write(folder / os.fsdecode("Peña_OD.png".encode("cp1252")), noise(0))
    (folder / os.fsdecode("vacío.png".encode("cp1252"))).touch()
    (folder / "visits.csv").write_text("file,modality\nPeña_OD.png,NIR\n", "utf-8")
    found, empty = outcomes(tmp_path)
    assert (found.file, found.facts.patient, found.facts.modality) == ("Müller/Peña_OD.png", "Peña", "NIR")
    assert empty == ("Müller/vacío.png", "vacío.png is empty; export it again.")


def test_colour_outranks_what_is_typed(tmp_path):
    write(tmp_path / "a.png", np.dstack([noise(0) // 8, noise(0) // 2, noise(0)]))
    write(tmp_path / "b.png", noise(1))
    assert [found.facts.modality for found in outcomes(tmp_path, modality="NIR")] == ["CFP", "NIR"]


def test_every_image_has_one_outcome(tmp_path):
    for n, name in enumerate(("a.png", "b_OCT.png", "listed_OCT.png", "masks/a.png", "no_ending.png")):
        write(tmp_path / name, noise(n))
    (tmp_path / "no_ending.png").rename(tmp_path / "no_ending")
    (tmp_path / "broken.jpg").write_text("no picture")
    (tmp_path / "notes.txt").write_text("no picture")
    (tmp_path / "visits.csv").write_text("file\nlisted_OCT.png\nabsent.png\n")
    assert sorted((outcome.file, type(outcome)) for outcome in outcomes(tmp_path)) == [
        ("a.png", Found),
        ("absent.png", Problem),
        ("b_OCT.png", Skipped),
        ("broken.jpg", Problem),
        ("listed_OCT.png", Found),
        ("masks/a.png", Skipped),
        ("no_ending", Found),
    ]


def test_an_unchanged_file_is_recalled_on_the_callers_thread(tmp_path):
    for n in range(2):
        write(tmp_path / f"P1_OD_{n}.png", noise(n))
    before = outcomes(tmp_path)
    stored = {found.stamp: found.remembered.model_dump_json() for found in before}

    def recall(stamp):
        assert threading.current_thread() is threading.main_thread()
        return Remembered.model_validate_json(stored[stamp]) if stamp in stored else None

    write(tmp_path / "P1_OD_1.png", noise(9, (70, 70)))
    same, changed = outcomes(tmp_path, recall=recall)
    assert (same.pixels, same.hash, same.facts) == (None, before[0].hash, before[0].facts)
    assert changed.pixels.shape == (70, 70)
