import shutil
import sqlite3
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fundus_viewer.errors import UserError
from fundus_viewer.measures.series import measure_series
from fundus_viewer.study import history
from fundus_viewer.study.database import FORMAT_VERSION
from fundus_viewer.study.records import Reading
from fundus_viewer.study.store import DATABASE, Study
from fundus_viewer.study.terms import ScaleSource, Status
from fundus_viewer.workflows import grading, overrides, placing
from fundus_viewer.workflows.checking import check
from tests.helpers import add_visit, areas, circle, column


def spot(radius):
    return circle((64, 64), 32, 32, radius)


def draw(study, visit, radius, sign=False):
    reading = history.edit(study, visit, study.reading(visit), spot(radius), "brush")
    return grading.sign(study, visit, reading) if sign else reading


def propose(study, visit, radius):
    proposal = Reading(
        visit=visit.id, reader="m", status=Status.PROPOSED, action="propose", frame=history.frame_of(study, visit)
    )
    history.propose(study, visit, proposal, spot(radius))


def outline(study, visit):
    return study.outline(study.reading(visit), visit)


def measured(study, visit):
    return measure_series(study, study.series(visit.series))


@given(
    st.lists(
        st.tuples(st.integers(0, 1), st.sampled_from(["undo", "redo", "reopen"]) | st.integers(1, 30)), max_size=14
    )
)
def test_edit_undo_redo_and_reopen_behave_like_two_stacks_per_visit(steps):
    with tempfile.TemporaryDirectory() as folder:
        study = Study(Path(folder), create=True)
        visits = [add_visit(study, day=day) for day in (0, 100)]
        for visit in visits:
            propose(study, visit, 31)
        done, undone = [[31], [31]], [[], []]
        for n, step in steps:
            visit = visits[n]
            if step == "reopen":
                study.close()
                study = Study(Path(folder))
            elif step == "undo":
                history.undo(study, visit, study.reading(visit))
                undone[n] += [done[n].pop()] if len(done[n]) > 1 else []
            elif step == "redo":
                history.redo(study, visit, study.reading(visit))
                done[n] += [undone[n].pop()] if undone[n] else []
            else:
                draw(study, visit, step)
                done[n], undone[n] = [*done[n], step], []
            assert all(
                np.array_equal(outline(study, v), spot(radii[-1])) for v, radii in zip(visits, done, strict=True)
            )
        study.close()


def test_no_proposal_changes_a_corrected_or_signed_visit(study):
    visit = add_visit(study)
    for sign in (False, True):
        draw(study, visit, 5, sign)
        propose(study, visit, 20)
        assert np.array_equal(outline(study, visit), spot(5))


def test_an_edit_reopens_a_signed_visit_and_undo_forges_no_signature(study):
    visit = add_visit(study)
    assert draw(study, visit, 5, sign=True).reader == "Reader A"
    assert history.undo(study, visit, draw(study, visit, 6)).status is Status.CORRECTED
    assert [r.action for r in study.history(visit)][1:] == ["brush", "sign", "brush", "undo"]


def test_a_second_window_cannot_overwrite_the_first(study):
    visit = add_visit(study)
    shown = draw(study, visit, 5)
    draw(study, visit, 6)
    with Study(study.folder, "Reader B") as other, pytest.raises(UserError, match="Reader A changed"):
        history.edit(other, visit, shown, spot(9), "brush")
    assert np.array_equal(outline(study, visit), spot(6))


def test_a_full_disk_loses_only_the_stroke_and_says_so(study):
    visit = add_visit(study, shape=(600, 600))
    first = history.edit(study, visit, None, circle(visit.shape, 50, 50, 9), "brush")
    study.database.rows(f"PRAGMA max_page_count = {study.database.value('PRAGMA page_count')}")
    with pytest.raises(UserError, match=r"full.*was not stored"):
        history.edit(study, visit, first, np.random.default_rng(0).random(visit.shape) > 0.5, "brush")
    assert study.reading(visit) == first


def test_a_vanished_folder_is_reported_and_loses_nothing(study, tmp_path):
    visit = add_visit(study)
    draw(study, visit, 5)
    study.folder.rename(tmp_path / "away")
    with pytest.raises(UserError, match="was not stored"):
        draw(study, visit, 9)
    with Study(tmp_path / "away") as back:
        assert np.array_equal(outline(back, visit), spot(5))


def test_a_newer_format_is_refused_untouched(study, cli):
    study.database.rows(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (study.folder / DATABASE).read_bytes()
    assert "newer" in cli("check", study.folder, status=2)
    assert (study.folder / DATABASE).read_bytes() == before


def test_someone_elses_database_is_not_taken_for_a_study(tmp_path):
    with sqlite3.connect(tmp_path / DATABASE) as foreign:
        foreign.execute("CREATE TABLE theirs (x)")
    with pytest.raises(UserError, match="not a Fundus Viewer study"):
        Study(tmp_path)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_study_of_every_format_opens_whole(version, tmp_path, cli):
    folder = shutil.copytree(Path(__file__).parent / "data" / f"study-v{version}", tmp_path / "study")
    cli("check", folder)
    cli("export", folder, "--out", tmp_path / "out", "--no-reports")
    expected = Path(__file__).parent / "data" / f"study-v{version}.csv"
    for name in ("file", "date", "status", "area_px", "reader", "comment", "classes"):
        assert column(tmp_path / "out" / "measurements.csv", name) == column(expected, name)
    assert areas(tmp_path / "out") == pytest.approx([float(a) for a in column(expected, "area_mm2")])


def test_check_finds_a_swapped_image_and_a_damaged_outline(study):
    first, second = add_visit(study), add_visit(study, day=9)
    draw(study, second, 5)
    assert check(study) == []
    shutil.copy(study.pixels.path(second.pixels), study.pixels.path(first.pixels))
    study.database.rows("UPDATE readings SET mask = x'00'")
    assert check(study) == ["The image of visit 1 does not match its record.", "An outline of visit 2 is damaged."]


def test_pinning_the_reference_measures_again_and_reopens(study):
    first, second = add_visit(study), add_visit(study, day=365, matrix=(2, 0, -32, 0, 2, -32))
    draw(study, first, 10, sign=True)
    draw(study, second, 20, sign=True)
    assert [one.area_mm2 for one in measured(study, first).visits] == pytest.approx([np.pi] * 2, rel=0.02)
    overrides.pin_reference(study, second)
    assert [one.area_mm2 for one in measured(study, first).visits] == pytest.approx([4 * np.pi] * 2, rel=0.02)
    assert {one.status for one in measured(study, first).visits} == {"corrected"}


def test_calibrating_any_visit_scales_the_series(study):
    first, second = add_visit(study, um=None), add_visit(study, day=365, matrix=(2, 0, -32, 0, 2, -32), um=None)
    draw(study, first, 10)
    assert measured(study, first).visits[0].area_mm2 is None
    overrides.calibrate_on_mark(study, second, ((10, 60), (14, 60)))
    result = measured(study, first).visits[0]
    assert (result.scale.mean, result.scale.source) == (pytest.approx(100), ScaleSource.MARK)
    assert result.area_mm2 == pytest.approx(np.pi, rel=0.02)


@pytest.mark.parametrize("line", [((32.5, 0), (32.5, 60)), ((32.5, 60), (32.5, 0))])
def test_the_dividing_line_holds_for_the_series_whichever_way_it_is_drawn(study, line):
    first, second = add_visit(study), add_visit(study, day=365)
    overrides.place_fovea(study, first, (15, 32))
    draw(study, second, 10)
    overrides.divide(study, first, line)
    result = measured(study, first).visits[1]
    assert result.lesion.area_px == spot(10)[:, :33].sum()
    assert result.peripapillary_mm2 == pytest.approx(spot(10)[:, 33:].sum() / 100)


def test_moving_the_reference_to_another_patient_keeps_both_series_whole(study):
    first, second = add_visit(study), add_visit(study, day=365, matrix=(1, 0, 5, 0, 1, 0))
    draw(study, first, 10)
    moved = overrides.correct_facts(study, first, placing.facts_of(study, first).replace(patient="Q"))
    assert (study.series(second.series).reference, study.series(moved.series).patient) == (second.id, "Q")
    assert np.array_equal(study.visit(second.id).transform, np.eye(3))
    assert np.array_equal(outline(study, moved), spot(10))


def test_blind_readers_agree_or_are_settled(study, cli, tmp_path):
    near, far = add_visit(study), add_visit(study, day=365)
    study.set_protocol(graders=("B", "C"))
    for visit in (near, far):
        propose(study, visit, 15)
    for name, radii in (("B", (20, 20)), ("C", (20.4, 10))):
        with study.as_reader(name):
            for visit, radius in zip((near, far), radii, strict=True):
                assert np.array_equal(outline(study, visit), spot(15))
                draw(study, visit, radius, sign=True)
                assert {reading.reader for reading in study.history(visit)} == {"m", name}
    found = grading.agreement(study)
    assert (found.visits, [pair.visit.id for pair in found.queue]) == (2, [far.id])
    assert [study.reading(visit).status for visit in (near, far)] == [Status.SIGNED, Status.PROPOSED]
    draw(study, far, 18, sign=True)
    assert grading.agreement(study).queue == []
    cli("export", study.folder, "--out", tmp_path / "c", "--reader", "C", "--no-reports")
    assert column(tmp_path / "c" / "measurements.csv", "area_px")[1] == str(spot(10).sum())
