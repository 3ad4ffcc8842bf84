import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from fundus_viewer.imaging.basics import deepest
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import choosing, runs
from tests import plain
from tests.helpers import DATA, areas, column, edit_sheet, needs_data, noise, read, rows, write


def test_a_series_gets_its_true_areas_growth_and_alignment(eye):
    true = [visit.lesion.sum() / np.linalg.det(visit.transform) * (8.8 / 384) ** 2 for visit in eye.visits]
    assert areas(eye.out) == pytest.approx(true, rel=0.05)
    (growth,) = rows(eye.out / "growth.csv")
    assert float(growth["sqrt_mm_per_year"]) == pytest.approx(0.33, rel=0.06)
    assert (growth["visits"], growth["visits_used"], growth["visits_signed"]) == ("4", "4", "0")
    for row, placed, visit in zip(
        rows(eye.out / "measurements.csv"), rows(eye.out / "alignment.csv"), eye.visits, strict=True
    ):
        assert (read(eye.out / row["mask"]) == 255).sum() == int(row["area_px"])
        assert (row["method"], row["status"], row["scale_source"], row["classes"]) == (
            "atrophy-net",
            "proposed",
            "sheet",
            "",
        )
        assert [float(placed[k]) for k in ("a", "b", "tx", "c", "d", "ty")] == pytest.approx(
            visit.transform[:2].ravel(), abs=0.3
        )


def test_evaluate(eye, cli, tmp_path):
    assert "f1" in cli("evaluate", eye.out / "masks", eye.masks, "--out", tmp_path / "scores.csv")
    assert min(map(float, column(tmp_path / "scores.csv", "f1"))) > 0.93
    assert "no table of scores" in cli("evaluate", eye.masks, eye.masks, "--out", eye.images / "visits.csv", status=2)


@needs_data
def test_the_real_series(analyse):
    analyse(DATA / "atrophy/faf-series/images")
    assert areas(analyse.out)[0] < 0.25
    assert column(analyse.out / "alignment.csv", "aligned") == ["yes"] * 3
    assert float(rows(analyse.out / "growth.csv")[0]["mm2_per_year"]) == pytest.approx(3.13, rel=0.15)


@pytest.mark.parametrize("suffix", [".tif", ".bmp", ".png"])
def test_other_encodings_give_the_same_areas(suffix, eye, images, analyse):
    def exported(image):
        with_bar = np.vstack([image, np.zeros((100, 384), np.uint8)])
        with_bar[430:440, 20:200:3] = 255
        return {".tif": image.astype(np.uint16) * 16, ".bmp": np.dstack([image] * 3), ".png": with_bar}[suffix]

    for path in list(images.glob("*.png")):
        image = read(path)
        path.unlink()
        write(path.with_suffix(suffix), exported(image))
    edit_sheet(images, ".png", suffix)
    analyse(images)
    assert areas(analyse.out) == pytest.approx(areas(eye.out), rel=0.02)
    assert read(analyse.out / "masks/visit_01.png").shape == exported(image).shape[:2]


def test_bad_files_are_named_and_the_rest_completes(eye, images, analyse):
    whole = (images / "visit_01.png").read_bytes()
    bad = {
        "cut.png": whole[:5000],
        "empty.jpg": b"",
        "text.tif": b"hello",
        "x.dcm": b"1" * 500,
        "x.vol": b"HSF",
        "x.e2e": b"CM",
    }
    for name, content in (
        bad | {"Thumbs.db": b"x", "._visit_01.png": b"x", "notes.xml": b"<a/>", "P1_OCT_1.png": whole}
    ).items():
        (images / name).write_bytes(content)
    printed = analyse(images, status=1)
    assert sorted(column(analyse.out / "problems.csv", "file")) == sorted(bad)
    assert all(name in printed for name in bad)
    assert areas(analyse.out) == areas(eye.out)


def test_nothing_is_invented_and_the_missing_facts_can_follow(eye, images, analyse):
    (images / "visits.csv").unlink()
    assert "--modality" in analyse(images, status=2)
    assert "--eye" in analyse(images, "--modality", "nir")
    assert column(analyse.out / "growth.csv", "visits") == ["1"] * 4
    assert set(column(analyse.out / "measurements.csv", "area_mm2")) == {""}
    analyse(images, "--modality", "NIR", "--eye", "OD", "--um-per-px", 8800 / 384)
    (growth,) = rows(analyse.out / "growth.csv")
    assert (growth["patient"], growth["mm2_per_year"], growth["flags"]) == ("images", "", "patient-from-folder;no-date")
    assert areas(analyse.out) == pytest.approx(areas(eye.out), rel=0.02)


def test_another_persons_visit_is_kept_out_of_the_growth(images, analyse, tmp_path):
    write_series(tmp_path / "other", seed=11, visits=1, size=384)
    shutil.copy(tmp_path / "other/visit_01.png", images / "visit_03.png")
    analyse(images)
    assert column(analyse.out / "alignment.csv", "aligned") == ["yes", "yes", "no", "yes"]
    assert column(analyse.out / "growth.csv", "visits_used") == ["3"]
    assert "not-aligned" in rows(analyse.out / "review.csv")[0]["flags"]


def test_images_that_share_a_stem_or_a_day_are_both_kept(images, analyse):
    write(images / "visit_02.bmp", read(images / "visit_02.png"))
    line = next(line for line in (images / "visits.csv").read_text().splitlines() if "visit_02" in line)
    edit_sheet(images, line, f"{line}\n{line.replace('.png', '.bmp')}")
    analyse(images)
    assert len(set(column(analyse.out / "measurements.csv", "mask"))) == 5
    assert [(row["visits"], row["visits_used"]) for row in rows(analyse.out / "growth.csv")] == [("5", "4")]


def test_a_disc_on_the_wrong_side_is_flagged(images, analyse):
    edit_sheet(images, ",OD,", ",OS,")
    analyse(images)
    assert "disc-wrong-side" in column(analyse.out / "growth.csv", "flags")[0]


def test_a_second_run_computes_only_what_changed(eye, images, analyse, monkeypatch):
    hidden = (images / "visit_04.png").rename(images / ".later")
    analyse(images, status=1)
    asked, ask = [], runs.ReadyRun.ask
    monkeypatch.setattr(
        runs.ReadyRun, "ask", lambda run, scans, *rest: asked.append(len(scans)) or ask(run, scans, *rest)
    )
    hidden.rename(images / "visit_04.png")
    analyse(images)
    analyse(images)
    assert asked == [1, 1]  # the disc, then the atrophy
    assert areas(analyse.out) == pytest.approx(areas(eye.out), rel=0.005)
    (images / "visit_01.png").unlink()
    analyse(images, status=1)
    assert sorted(path.name for path in (analyse.out / "masks").iterdir()) == [f"visit_0{n}.png" for n in (2, 3, 4)]


def test_a_readers_work_is_not_dropped_for_another_input(images, analyse):
    analyse(images)
    with Study(analyse.out / "study") as study:
        plain.sign(study, study.visit(1))
    assert "reader's work" in analyse(images / "visit_02.png", status=2)
    analyse(images)
    assert column(analyse.out / "measurements.csv", "status") == ["signed", "proposed", "proposed", "proposed"]


def test_hints_fix_a_region_and_are_forgotten_without_the_file(eye, analyse, tmp_path):
    before = read(eye.out / "masks/visit_01.png") > 0
    x, y = deepest(before)
    (tmp_path / "hints.csv").write_text(f"file,x,y,lesion\nvisit_01.png,{x},{y},0\n")
    for _ in range(2):
        analyse(eye.images, "--hints", tmp_path / "hints.csv")
        after = read(analyse.out / "masks/visit_01.png") > 0
        assert not after[y, x]
        assert not (after > before).any()
        assert column(analyse.out / "measurements.csv", "status")[:2] == ["corrected", "proposed"]
    analyse(eye.images)
    assert areas(analyse.out) == areas(eye.out)


def test_results_never_replace_other_peoples_files(images, cli, tmp_path):
    theirs = write(tmp_path / "out/masks/visit_02.png", np.ones((9, 9), np.uint8))
    assert "not written by Fundus Viewer" in cli("analyse", images, "--out", tmp_path / "out", "--no-reports", status=2)
    assert read(theirs).shape == (9, 9)
    for _ in range(2):
        cli("analyse", images, "--out", images, "--no-reports", "--method", "gabor-kmeans")
        assert len(rows(images / "measurements.csv")) == 4


def test_importing_again_adds_only_what_is_new(images, cli, tmp_path):
    assert "Added 4 images" in cli("import", images, "--study", tmp_path / "study")
    moved = shutil.copytree(images, tmp_path / "elsewhere/2021")
    assert "Added 0 images" in cli("import", moved.parent, "--study", tmp_path / "study")
    cli("analyse", tmp_path / "study", "--out", tmp_path / "out", "--no-reports")
    cli("export", tmp_path / "study", "--out", tmp_path / "again", "--no-reports")
    assert rows(tmp_path / "again/measurements.csv") == rows(tmp_path / "out/measurements.csv")


def test_folders_named_for_an_eye_are_no_patients(eye, cli, tmp_path):
    for n, folder in enumerate(("A/OD", "B/OD", "x/first", "y/first"), 1):
        write(tmp_path / "in" / folder / "1.png", read(eye.images / f"visit_0{n}.png"))
    cli("import", tmp_path / "in", "--study", tmp_path / "study", "--modality", "NIR")
    with Study(tmp_path / "study") as study:
        assert [(study.patient(s.patient).code, s.eye) for s in study.all_series()] == [
            ("A", "OD"),
            ("B", "OD"),
            ("x/first", None),
            ("y/first", None),
        ]


def test_a_locked_protocol_allows_no_other_method(analysed, analyse):
    choosing.lock(analysed, analysed.all_series()[0])
    assert "locked" in analyse(analysed.folder, "--method", "chan-vese", status=2)
    assert "locked" in analyse(analysed.folder, "--visit-by-visit", status=2)
    analyse(analysed.folder, "--method", "atrophy-net")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "magic"], "no method"),
        (["--method", "grabcut"], "outlines disc"),
        (["--set", "depth=3"], "no setting"),
        (["--method", "wnet", "--set", "classes=99"], "less than or equal to 8"),
        (["--map", "dark"], "class numbers"),
        (["--model", __file__], "not a Fundus Viewer model"),
    ],
)
def test_bad_options_do_nothing(options, cause, eye, analyse):
    assert cause in analyse(eye.images, *options, status=2)
    assert not analyse.out.exists()


def test_the_command_line_needs_no_qt_and_its_help_no_numpy(eye, tmp_path):
    def modules_after(*arguments):
        code = (
            "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import fundus_viewer.cli as c; c.main()"
        )
        return set(subprocess.check_output([sys.executable, "-c", code, *map(str, arguments)], text=True).split())

    assert "numpy" not in modules_after("--help")
    assert "torch" not in modules_after("methods")
    assert not {"PySide6", "napari"} & modules_after("analyse", eye.images / "visit_01.png", "--out", tmp_path)


def test_demo_and_launcher(cli, tmp_path):
    assert "mm²/year" in cli("demo", "--out", tmp_path)
    assert [len(list(tmp_path.glob(files))) for files in ("reports/*.pdf", "en_face/*.png")] == [2, 6]
    if sys.platform == "linux":
        entry = cli("launcher").removeprefix("The launcher is at ").rstrip(".\n")
        assert f'Exec="{sys.executable}" -m fundus_viewer' in (tmp_path / entry).read_text()


def test_one_folder_holds_one_commands_results(eye, analyse, cli):
    assert "P1" not in analyse(eye.images)
    assert "another command" in cli("disc", eye.images, "--out", analyse.out, status=2)
    assert areas(analyse.out) == areas(eye.out)


def test_an_earlier_visit_becomes_the_reference_unless_one_is_signed(images, cli, tmp_path):
    for name, signed, reference in (("open", False, "visit_01.png"), ("signed", True, "visit_02.png")):
        cli("import", images / "visit_02.png", "--study", tmp_path / name)
        with Study(tmp_path / name) as study:
            plain.sign(study, *study.all_visits()[:signed])
        cli("import", images, "--study", tmp_path / name)
        cli("export", tmp_path / name, "--out", tmp_path / "out", "--no-reports")
        assert column(tmp_path / "out/alignment.csv", "reference") == [reference] * 4


def test_namesakes_of_one_size_and_time_stay_two_patients(cli, tmp_path):
    for n, patient in enumerate("AB"):
        os.utime(write(tmp_path / patient / "export.bmp", noise(n)), (0, 0))
        cli("import", tmp_path / patient, "--study", tmp_path / "study", "--modality", "NIR")
    with Study(tmp_path / "study") as study:
        assert [patient.code for patient in study.patients()] == ["A", "B"]
