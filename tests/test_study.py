"""The store, and a visit's versions."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydantic import ValidationError

from fundus_viewer.errors import UserError
from fundus_viewer.study import changes, history
from fundus_viewer.study.database import FORMAT_VERSION
from fundus_viewer.study.derived import Purpose
from fundus_viewer.study.integrity import check
from fundus_viewer.study.listing import listings
from fundus_viewer.study.records import Scale
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import DATABASE, Study
from fundus_viewer.study.terms import ScaleSource, Status
from fundus_viewer.workflows.analysis import models, renew
from fundus_viewer.workflows.review import corrections, facts, overrides
from tests import plain
from tests.helpers import circle
from tests.plain import draw, shown, sign


def spot(radius):
    return circle((plain.SIZE, plain.SIZE), *plain.FOVEA, radius)


def step(action, study, visit):
    action(study, visit, corrections.version_of(shown(study, visit)))


@pytest.mark.parametrize("seed", range(3))
def test_edit_undo_redo_and_reopen_behave_like_two_stacks_per_visit(seed, visits, study):
    rng = np.random.default_rng(seed)
    study = Study(study.folder)
    done = [[shown(study, visit).mask()] for visit in visits[:2]]
    undone = [[], []]
    for n, action in zip(rng.integers(2, size=25), rng.choice(["draw", "undo", "redo", "reopen"], 25), strict=True):
        if action == "reopen":
            study.close()
            study = Study(study.folder)
        elif action == "undo":
            step(history.undo, study, visits[n])
            undone[n] += [done[n].pop()] if len(done[n]) > 1 else []
        elif action == "redo":
            step(history.redo, study, visits[n])
            done[n] += [undone[n].pop()] if undone[n] else []
        else:
            done[n].append(spot(rng.uniform(5, 30)))
            undone[n] = []
            draw(study, visits[n], done[n][-1])
        assert all(np.array_equal(shown(study, v).mask(), own[-1]) for v, own in zip(visits, done, strict=False))
    study.close()


def test_editing_a_signed_visit_asks_first_and_undo_brings_the_signature_back(visits, study):
    sign(study, visits[0])
    signed = shown(study, visits[0])
    with pytest.raises(WouldReopen, match="6 Jan 2020"):
        draw(study, visits[0], spot(6))
    with study.reopening(), study.as_reader("Reader B"):
        draw(study, visits[0], spot(6))
        assert shown(study, visits[0]).status is Status.CORRECTED
        step(history.undo, study, visits[0])
    assert shown(study, visits[0]).seal == signed.seal


def test_neither_redo_nor_history_forges_a_signature(visits, study):
    draw(study, visits[0], spot(20))
    sign(study, visits[0])
    signed = shown(study, visits[0]).reading
    with study.reopening():
        step(history.undo, study, visits[0])
    step(history.redo, study, visits[0])
    assert shown(study, visits[0]).status is Status.CORRECTED
    draw(study, visits[0], spot(9))
    corrections.bring_back(study, shown(study, visits[0]), signed)
    present = shown(study, visits[0])
    assert (present.status, present.lesion) == (Status.CORRECTED, signed.seal.measures)


def test_a_second_window_cannot_overwrite_the_first(visits, study):
    draw(study, visits[0], spot(5))
    earlier = shown(study, visits[0])
    draw(study, visits[0], spot(6))
    with Study(study.folder, "Reader B") as other, pytest.raises(UserError, match="Reader A changed"):
        corrections.correct(other, earlier, corrections.plain_scan(other, visits[0]), spot(9), "brush")
    assert np.array_equal(shown(study, visits[0]).mask(), spot(6))


def test_a_full_disk_loses_only_the_stroke_and_says_so(visits, study):
    first = draw(study, visits[0], spot(9))
    before = shown(study, visits[0])
    study._database.rows("VACUUM")
    study._database.rows(f"PRAGMA max_page_count = {study._database.value('PRAGMA page_count')}")
    noise = np.random.default_rng(0).random(visits[0].shape) > 0.5
    with pytest.raises(UserError, match=r"full.*was not stored"):
        corrections.correct(study, before, corrections.plain_scan(study, visits[0]), noise, "brush")
    assert study.latest_reading(visits[0].id, None) == first


def test_a_vanished_folder_is_reported_and_loses_nothing(visits, study, tmp_path):
    draw(study, visits[0], spot(5))
    before = shown(study, visits[0])
    scan = corrections.plain_scan(study, visits[0])
    study.folder.rename(tmp_path / "away")
    with pytest.raises(UserError, match="was not stored"):
        corrections.correct(study, before, scan, spot(9), "brush")
    with Study(tmp_path / "away") as back:
        assert np.array_equal(shown(back, visits[0]).mask(), spot(5))


def test_a_newer_format_is_refused_untouched(study, cli):
    study._database.rows(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (study.folder / DATABASE).read_bytes()
    assert "newer" in cli("check", study.folder, status=2)
    assert (study.folder / DATABASE).read_bytes() == before


def test_someone_elses_database_is_not_taken_for_a_study(tmp_path):
    with sqlite3.connect(tmp_path / DATABASE) as foreign:
        foreign.execute("CREATE TABLE theirs (x)")
    with pytest.raises(UserError, match="not a Fundus Viewer study"):
        Study(tmp_path)


def test_many_processes_can_make_one_study_at_once(tmp_path):
    def secret_of(folder):
        with Study(folder, create=True) as study:
            return study.notes.secret

    for attempt in range(5):
        with ThreadPoolExecutor(4) as pool:
            assert len(set(pool.map(secret_of, [tmp_path / str(attempt)] * 4))) == 1


def test_records_are_validated_on_every_change(visits, study):
    with pytest.raises(UserError, match="min_focus_um is refused"):
        changes.set_protocol(study, min_focus_um=-1)
    with pytest.raises(ValidationError, match="ungradeable"):
        visits[0].replace(ungradeable=True)
    with pytest.raises(UserError, match="date is refused"):
        facts.correct_visit(study, visits[0], {"comment": "kept?", "date": "soon"})
    assert (study.protocol.min_focus_um, study.visit(visits[0].id)) == (250, visits[0])


def test_check_finds_a_swapped_image_and_a_damaged_outline(visits, study):
    draw(study, visits[1], spot(5))
    assert check(study, models.hash_of_file) == []
    shutil.copy(study.pixels.path(visits[1].pixels), study.pixels.path(visits[0].pixels))
    study._database.rows("UPDATE masks SET mask = x'00'")
    faults = ["The image of visit 1 does not match its record.", "An outline of visit 2 is damaged."]
    assert check(study, models.hash_of_file) == faults


def test_pinning_the_reference_measures_in_its_scale(plain_methods, study, tmp_path):
    images = [plain.picture(4), plain.picture(4, shot=1, zoom=1.05)]
    first, second = plain.add_eye(study, tmp_path / "in", (0, 1), images=images)
    assert [one.area_mm2 for one in plain.result_of(study, first).visits] == pytest.approx([4, 4], rel=0.03)
    overrides.pin_reference(study, shown(study, second))
    assert [one.area_mm2 for one in plain.result_of(study, first).visits] == pytest.approx([4.41] * 2, rel=0.03)


def test_calibrating_any_visit_scales_the_series(plain_methods, study, tmp_path):
    images = [plain.picture(4), plain.picture(4, shot=1, size=2 * plain.SIZE)]
    first, second = plain.add_eye(study, tmp_path / "in", (0, 1), images=images, um_per_px={0: "", 1: ""})
    assert shown(study, first).area_mm2 is None
    overrides.calibrate_on_mark(study, shown(study, second), ((10, 60), (10 + 400 / plain.UM, 60)))
    result = shown(study, first)
    assert (result.scale.mean, result.scale.source) == (pytest.approx(plain.UM, rel=0.01), ScaleSource.MARK)
    assert result.area_mm2 == pytest.approx(4, rel=0.03)


def test_a_readers_scale_outranks_the_references_where_they_agree(visits, study):
    before = shown(study, visits[0]).area_mm2
    overrides.set_scale(study, shown(study, visits[2]), Scale.square(1.05 * plain.UM))
    assert shown(study, visits[0]).area_mm2 == pytest.approx(before * 1.05**2, rel=0.01)


@pytest.mark.parametrize("line", [((90.5, 0), (90.5, 60)), ((90.5, 60), (90.5, 0))])
def test_the_dividing_line_holds_for_the_series_whichever_way_it_is_drawn(visits, study, line):
    overrides.place_fovea(study, shown(study, visits[0]), (60, 96))
    before = shown(study, visits[1])
    overrides.divide(study, shown(study, visits[0]), line)
    after = shown(study, visits[1])
    border = round((after.transform @ (90.5, 96, 1))[0] + 0.5)
    assert after.lesion.area_px == pytest.approx(before.mask()[:, :border].sum(), rel=0.01)
    assert after.area_mm2 + after.peripapillary_mm2 == pytest.approx(before.area_mm2 + before.peripapillary_mm2)


def test_visits_that_do_not_match_are_aligned_by_hand_whichever_is_the_reference(plain_methods, study, tmp_path):
    images = [plain.picture(3), plain.picture(4, eye=1)]
    first, second = plain.add_eye(study, tmp_path / "in", (0, 1), images=images)
    assert shown(study, second).transform is None
    points = [(20, 20), (150, 30), (60, 160)]
    overrides.align_by_hand(study, shown(study, second), first, points, [(x + 5, y) for x, y in points])
    assert shown(study, second).transform[0, 2] == pytest.approx(5, abs=0.01)
    overrides.pin_reference(study, shown(study, second))
    assert shown(study, first).transform[0, 2] == pytest.approx(-5, abs=0.01)


def test_the_listing_counts_what_is_finished(visits, study):
    sign(study, visits[0])
    facts.correct_visit(study, visits[1], {"ungradable": True})
    (listing,) = listings(study)
    assert (listing.patient.code, listing.visits, listing.finished) == ("P", 4, 2)


def test_a_computation_that_was_overtaken_removes_no_newer_result(visits, study):
    series = visits[0].series
    older = renew.compute(renew.gather(study, series))
    draw(study, visits[0], spot(30))
    renew.renew(study, series)
    study.keep_derived(older, Purpose.RESULT)
    assert renew.is_up_to_date(study, series)
