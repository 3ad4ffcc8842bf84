"""Studies that release 0.1.0 (commit f3fdd1c) wrote, with the tables that it exported from them.

`study-v1-full` has three simulated eyes. Anna's has a pinned reference, a typed scale, a fovea, a dividing line, a
hand alignment, a treatment, disc labels, and visits that are signed twice, corrected and undone. Bert's has two
blind readers: they agree on one visit, a third has settled another, and the last waits. Cleo's is outlined by an
adopted W-net with a mapping, and has an ungradable visit.
"""

import shutil
from pathlib import Path

import pytest

from fundus_viewer.methods import Modality
from fundus_viewer.study.database import FORMAT_VERSION
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus, Status
from fundus_viewer.workflows.analysis import models, renew, results
from fundus_viewer.workflows.review import corrections, disc_labels, facts, grading
from tests import plain
from tests.helpers import areas, column, rows
from tests.test_study import step

DATA = Path(__file__).parent / "data"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(DATA / "study-v1-full", tmp_path / "study")


def assert_same_cells(found, expected, but=()):
    assert len(found) == len(expected)
    for new, old in zip(found, expected, strict=True):
        assert {name: new[name] for name in old if name not in but} == {n: v for n, v in old.items() if n not in but}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_study_of_every_format_opens_whole(version, tmp_path, cli):
    folder = shutil.copytree(DATA / f"study-v{version}", tmp_path / "study")
    cli("check", folder)
    cli("export", folder, "--out", tmp_path / "out", "--no-reports")
    expected = DATA / f"study-v{version}.csv"
    for name in ("file", "date", "status", "area_px", "reader", "comment", "classes"):
        assert column(tmp_path / "out/measurements.csv", name) == column(expected, name)
    assert areas(tmp_path / "out") == pytest.approx([float(area) for area in column(expected, "area_mm2")])


@pytest.mark.parametrize(("name", "reader"), [("open", ""), ("first", "Dr First"), ("second", "Dr Second")])
def test_export_gives_every_cell_that_the_release_gave(name, reader, folder, cli, tmp_path):
    cli("export", folder, "--out", tmp_path / "out", "--no-reports", "--reader", reader)
    expected = rows(DATA / f"study-v1-full-exports/{name}.csv")
    found = rows(tmp_path / "out/measurements.csv")
    if reader:  # the release showed a blind reader an older proposal for a visit that was reviewed in the open
        found, expected = ([row for row in table if row["patient"] == "Bert"] for table in (found, expected))
    assert_same_cells(found, expected, but=["flags", "used_in_fit"] if reader else [])
    if not reader:
        assert_same_cells(rows(tmp_path / "out/growth.csv"), rows(DATA / "study-v1-full-exports/growth.csv"))


def test_pseudonyms_and_shifts_are_kept(folder, cli, tmp_path):
    cli("export", folder, "--out", tmp_path / "out", "--no-reports", "--pseudonymise")
    tables = tmp_path / "out/measurements.csv", DATA / "study-v1-full-exports/codes.csv"
    found, expected = ({(row["file"], row["date"], row["reader"]) for row in rows(table)} for table in tables)
    assert found == expected


def test_every_decision_outlasts_a_new_analysis(folder):
    with Study(folder, "Dr Open") as study:
        numbers = [series.id for series in study.all_series()]
        before = [results.series_result(study, number) for number in numbers]
        assert renew.renew_each(study, numbers) == {}
        anna, bert, cleo = after = [results.series_result(study, number) for number in numbers]
        for old, new in zip(before, after, strict=True):
            assert new.reference.visit == old.reference.visit
            for was, now in zip(old.visits, new.visits, strict=True):
                assert (now.status, now.reading, now.run.model) == (was.status, was.reading, was.run.model)
                assert now.lesion == was.lesion or not was.seal
        assert anna.visits[2].area_mm2 == pytest.approx(before[0].visits[2].area_mm2, rel=0.005)
        assert anna.visits[3].frame.fovea.point == pytest.approx(before[0].visits[3].frame.fovea.point, abs=0.01)
        assert anna.visits[3].frame.divider[0] == pytest.approx(before[0].visits[3].frame.divider[0], abs=0.01)
        assert (anna.visits[3].alignment.by_hand, anna.courses[0].drug) == (True, "pegcetacoplan")
        assert [entry.visit.id for entry in grading.agreement(study).queue] == [bert.visits[2].visit.id]
        labels = [label.status for _, label in disc_labels.labels_of(study)]
        assert labels == [DiscStatus.EXACT, DiscStatus.WEAK, DiscStatus.ABSENT]
        wnet = models.adopted(study, "wnet")
        assert (cleo.visits[0].run.model, cleo.visits[0].outline.classes) == (wnet.hash, (2,))
        assert models.with_mappings(study, wnet).card.mappings == {Modality.NIR: (2,)}
        assert sum(patient.held_out.get("atrophy", False) for patient in study.patients()) == 1


def test_old_signatures_are_guarded_and_old_undo_steps_work(folder):
    with Study(folder, "Dr Open") as study:
        first, _, third, _ = study.all_visits()[:4]
        facts.correct_visit(study, first, {"comment": "This alters no number."})
        with pytest.raises(WouldReopen):
            facts.correct_visit(study, first, {"date": plain.START})
        before = plain.shown(study, third).outline.area_px
        step(corrections.history.redo, study, third)
        assert plain.shown(study, third).outline.area_px > before
        assert plain.shown(study, first).status is Status.SIGNED
