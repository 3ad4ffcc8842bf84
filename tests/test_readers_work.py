"""No change loses a reader's work, alters a signed number unasked, or leaves a stale result."""

import datetime
import errno
import itertools
import os
import shutil
import stat
import sys
import threading

import numpy as np
import pytest

from fundus_viewer import api
from fundus_viewer.errors import UserError
from fundus_viewer.methods.registry import installed
from fundus_viewer.study import changes, files
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.listing import listings
from fundus_viewer.study.patients import PatientIndex
from fundus_viewer.study.records import Facts, Injection, Treatment
from fundus_viewer.study.seals import WouldReopen
from fundus_viewer.study.store import DATABASE, Study
from fundus_viewer.study.terms import DiscStatus, Eye, Status
from fundus_viewer.workflows.analysis import batch, choosing, renew, results
from fundus_viewer.workflows.export.output_folder import Output
from fundus_viewer.workflows.ingest.importer import import_images
from fundus_viewer.workflows.review import corrections, disc_labels, facts, grading, overrides, signing
from tests import plain
from tests.helpers import all_bytes, circle, column, edit_sheet, noise, rows, write
from tests.plain import draw, result_of, shown, sign, statuses

pytestmark = pytest.mark.usefixtures("plain_methods")
LINE = (140, 10), (140, 180)
TREATMENT = Treatment(injections=[Injection(drug="pegcetacoplan", date=datetime.date(2021, 2, 1))])


def decide_everything(study, signed=True):
    visits = study.all_visits()
    overrides.place_fovea(study, shown(study, visits[1]), (70, 60))
    overrides.divide(study, shown(study, visits[2]), LINE)
    facts.set_treatment(study, study.series(visits[0].series), TREATMENT)
    facts.correct_visit(study, visits[3], {"ungradable": True})
    sign(study, *visits[: 3 * signed])
    return result_of(study, visits[0])


def numbers(result):
    return result.treatment, result.growth, [(one.status, one.frame, one.lesion, one.seal) for one in result.visits]


def label_disc(study, visit, mask):
    disc_labels.store_label(study, visit, corrections.plain_scan(study, visit), mask, DiscStatus.EXACT)


@pytest.mark.parametrize("way", ["sheet", "analyse", "details", "patient dialog"])
def test_correcting_the_id_changes_only_the_id(way, visits, study, tmp_path):
    before = decide_everything(study)
    edit_sheet(tmp_path / "P", ",P,", ",Q-17,")
    if way in ("sheet", "analyse"):
        assert import_images(study, tmp_path / "P", mirror=way == "analyse").problems == []
    elif way == "details":
        facts.correct_visit(study, visits[2], {"patient": "Q-17"}, whole_series=True)
    else:
        facts.rename_patient(study, before.patient, "Q-17", None, None)
    after = results.series_result(study, visits[0].series)
    assert numbers(after) == numbers(before)
    assert after.patient == before.patient.replace(code="Q-17")


def test_one_eye_can_go_to_another_patient_with_all_its_decisions(visits, study, tmp_path):
    before = decide_everything(study)
    (other,) = plain.add_eye(study, tmp_path / "Q", (0,), "Q", 1)
    facts.correct_visit(study, other, {"eye": Eye.OS})
    facts.merge_patients(study, before.patient, result_of(study, other).patient)
    assert numbers(result_of(study, visits[0])) == numbers(before)
    assert [patient.code for patient in study.patients()] == ["Q"]
    changes.undo(study, changes.last_change(study))
    assert result_of(study, visits[0]).patient == before.patient
    assert result_of(study, visits[0]).treatment == TREATMENT


@pytest.mark.parametrize("signed", [False, True])
def test_an_image_is_known_by_its_pixels(signed, analyse, tmp_path):
    folder = plain.write_eye(tmp_path / "in")
    analyse(folder)
    with Study(analyse.out / "study") as study:
        before = decide_everything(study, signed)
    (folder / "sub").mkdir()
    for path in list(folder.glob("*.*")):
        path.rename(folder / "sub" / path.name)
    (folder / "sub/0.png").rename(folder / "sub/first.png")
    edit_sheet(folder / "sub", "0.png", "first.png")
    analyse(folder)
    assert column(analyse.out / "measurements.csv", "file") == ["sub/first.png", "sub/1.png", "sub/2.png", "sub/3.png"]
    (folder / "sub/1.png").rename(folder / "sub/not in the sheet.png")
    analyse(folder, status=1)  # the sheet lists a file that is not there
    with Study(analyse.out / "study") as study:
        assert len(study.all_visits(withdrawn_too=True)) == 4
        assert numbers(result_of(study, study.visit(1))) == numbers(before)


def test_nothing_was_done_changes_nothing(analyse, tmp_path):
    folder = plain.write_eye(tmp_path / "in")
    analyse(folder)
    with Study(analyse.out / "study") as study:
        decide_everything(study, signed=False)
    analyse(folder)
    before = all_bytes(analyse.out)
    edit_sheet(folder, "2021-01-05", "2021-13-45")
    assert "2021-13-45" in analyse(folder, status=2)
    assert all_bytes(analyse.out) == before


def test_a_method_that_fails_everywhere_leaves_the_results_and_the_method_as_they_were(strangers, analyse, tmp_path):
    folder = plain.write_eye(tmp_path / "in", (0, 1))
    analyse(folder)
    before = rows(analyse.out / "measurements.csv"), all_bytes(analyse.out / "masks")
    assert "faulty failed" in analyse(folder, "--method", "faulty", status=2)
    assert (rows(analyse.out / "measurements.csv"), all_bytes(analyse.out / "masks")) == before
    with Study(analyse.out / "study") as study:
        assert renew.is_up_to_date(study, 1)


def test_an_image_that_leaves_the_input_comes_back_with_its_decisions(analyse, tmp_path):
    folder = plain.write_eye(tmp_path / "in")
    analyse(folder)
    with Study(analyse.out / "study") as study:
        facts.correct_visit(study, study.visit(4), {"ungradable": True})
    hidden = (folder / "3.png").rename(folder / ".hidden")
    analyse(folder, status=1)
    assert len(rows(analyse.out / "measurements.csv")) == 3
    hidden.rename(folder / "3.png")
    analyse(folder)
    assert column(analyse.out / "measurements.csv", "status")[3] == "ungradable"


def test_a_sheet_cannot_change_a_signed_number_but_the_rest_of_it_is_followed(analyse, tmp_path):
    folder = plain.write_eye(tmp_path / "in")
    analyse(folder)
    with Study(analyse.out / "study") as study:
        sign(study, study.visit(2))
    edit_sheet(folder, "2021-01-05", "2021-01-20")
    edit_sheet(folder, "2022-01-05", "2022-01-20")
    for _ in range(2):
        assert "signed visit of 5 Jan 2021" in analyse(folder, status=1)
        assert column(analyse.out / "problems.csv", "file") == ["1.png"]
        assert column(analyse.out / "measurements.csv", "date")[1:3] == ["2021-01-05", "2022-01-20"]


CHANGES = {
    "date": (lambda s, v: facts.correct_visit(s, v[1], {"date": plain.day(1.2)}), [1]),
    "disc": (lambda s, v: label_disc(s, v[1], circle(v[1].shape, 20, 20, 9)), [1]),
    "ungradable": (lambda s, v: facts.correct_visit(s, v[2], {"ungradable": True}), [2]),
    "protocol": (lambda s, v: changes.set_protocol(s, min_focus_um=400), [0, 1, 2, 3]),
    "eye": (lambda s, v: facts.correct_visit(s, v[0], {"eye": Eye.OS}), [0, 1, 2, 3]),
    "scale": (lambda s, v: facts.correct_visit(s, v[3], {"scale": v[3].scale.replace(x=44, y=44)}), [0, 1, 2, 3]),
    "fovea": (lambda s, v: overrides.place_fovea(s, shown(s, v[2]), (50, 50)), [0, 1, 2, 3]),
    "line": (lambda s, v: overrides.divide(s, shown(s, v[2]), LINE), [0, 1, 2, 3]),
    "reference": (lambda s, v: overrides.pin_reference(s, shown(s, v[2])), [0, 1, 2, 3]),
}


@pytest.mark.parametrize("word", CHANGES)
def test_a_signed_number_changes_only_by_reopening_which_says_why_and_can_be_undone(word, visits, study):
    change, reopens = CHANGES[word]
    sign(study, *visits)
    before = result_of(study, visits[0])
    with pytest.raises(WouldReopen) as refusal:
        change(study, visits)
    assert sorted(visit.id for visit, _ in refusal.value.signed) == [visits[n].id for n in reopens]
    assert result_of(study, visits[0]) == before
    with study.reopening():
        change(study, visits)
    assert [n for n, visit in enumerate(visits) if shown(study, visit).status is not Status.SIGNED] == reopens
    assert word in study.history(visits[reopens[0]])[-1].action
    changes.undo(study, changes.last_change(study))
    assert numbers(result_of(study, visits[0])) == numbers(before)


def test_what_alters_no_signed_number_asks_nothing(visits, study, tmp_path):
    sign(study, *visits[1:3])
    before = [shown(study, visit).seal for visit in visits]
    label_disc(study, visits[1], shown(study, visits[1]).disc.masks.unpacked()[0])
    overrides.pin_reference(study, shown(study, visits[0]))
    facts.correct_visit(study, visits[1], {"comment": "Floater"})
    facts.correct_visit(study, visits[3], {"date": plain.day(3.1), "ungradable": True})
    plain.add_eye(study, tmp_path / "earlier", (-1,), images=[plain.picture(plain.true_area(-1), shot=9, zoom=1.04)])
    assert [shown(study, visit).seal for visit in visits] == before
    assert result_of(study, visits[0]).reference.visit.id == visits[0].id


def test_nothing_stale_is_shown_signed_or_exported(visits, study, cli, tmp_path):
    before = result_of(study, visits[0])
    facts.correct_visit(study, visits[3], {"date": plain.day(3.2)})
    stale = results.series_result(study, visits[0].series)
    assert (stale.complete, stale.growth.area, [one.lesion for one in stale.visits]) == (False, None, [None] * 4)
    with pytest.raises(UserError, match="just changed"):
        signing.sign(study, before.visits[3])
    cli("export", study.folder, "--out", tmp_path / "out", "--no-reports")
    assert float(column(tmp_path / "out/growth.csv", "mm2_per_year")[0]) < 0.96 * before.growth.area.value


def test_untried_is_not_aligned_and_a_pin_erases_nothing(visits, study, tmp_path):
    before = decide_everything(study, signed=False)
    (stranger,) = plain.add_eye(study, tmp_path / "Q", (5,), "Q", 1)
    draw(study, stranger, circle(stranger.shape, 90, 90, 8))
    facts.correct_visit(study, stranger, {"patient": "P"})
    assert results.series_result(study, visits[0].series).growth.area is None
    assert shown(study, stranger).left_out is Flag.NOT_ALIGNED
    assert result_of(study, visits[0]).growth.area == before.growth.area
    overrides.pin_reference(study, shown(study, stranger))
    assert shown(study, visits[1]).frame.fovea.point == (70, 60)
    overrides.pin_reference(study, shown(study, visits[0]))
    assert numbers(result_of(study, visits[0]))[2][:4] == numbers(before)[2]


def test_consensus_follows_the_present_readings(visits, study, cli, tmp_path):
    def read_blind(name, radius):
        with study.as_reader(name), study.reopening():
            draw(study, visits[0], circle(visits[0].shape, *plain.FOVEA, radius))
            sign(study, visits[0])
            assert {reading.grader for reading in study.history(visits[0])} == {name}

    def counts():
        return shown(study, visits[0]).status, len(grading.agreement(study).queue), listings(study)[0].finished

    changes.set_protocol(study, graders=("B", "C"))
    proposed = shown(study, visits[0]).mask()
    read_blind("B", 20)
    with study.as_reader("C"):
        assert np.array_equal(shown(study, visits[0]).mask(), proposed)
    read_blind("C", 20.4)
    assert (counts(), shown(study, visits[0]).seal.reader) == ((Status.SIGNED, 0, 1), "B")
    read_blind("C", 10)
    assert counts() == (Status.PROPOSED, 1, 0)
    cli("export", study.folder, "--out", tmp_path / "c", "--reader", "C", "--no-reports")
    assert column(tmp_path / "c/measurements.csv", "area_px")[0] == "317"

    with study.reopening():
        overrides.place_fovea(study, shown(study, visits[1]), (60, 60))
    read_blind("B", 22)
    read_blind("C", 22.3)
    assert counts() == (Status.SIGNED, 0, 1)
    assert shown(study, visits[0]).lesion.area_px == circle(visits[0].shape, *plain.FOVEA, 22).sum()
    read_blind("C", 12)
    draw(study, visits[0], proposed)
    sign(study, visits[0])
    assert (counts(), shown(study, visits[0]).seal.reader) == ((Status.SIGNED, 0, 1), "Reader A")


def test_a_stored_answer_is_keyed_on_the_disc_too(study, tmp_path):
    def outline_with(study, discs):
        (visit,) = plain.add_eye(study, tmp_path / "in", (0,))
        series = study.series(visit.series)
        choosing.adopt(study, [series], choosing.choose(study, [series], "gabor-kmeans"))
        for disc in discs:
            label_disc(study, visit, disc)
            outline = shown(study, visit).mask()
        return outline

    wrong, right = (circle((plain.SIZE, plain.SIZE), x, 92, 14) for x in (86, 170))
    with Study(tmp_path / "fresh", create=True) as fresh:
        assert np.array_equal(outline_with(study, [wrong, right]), outline_with(fresh, [right]))


@pytest.mark.parametrize("locked", [False, True])
def test_a_new_version_of_a_method_runs_and_is_recorded_as_itself(locked, visits, study, monkeypatch):
    if locked:
        choosing.lock(study, study.series(visits[0].series))
    assert renew.is_up_to_date(study, visits[0].series)
    monkeypatch.setattr(plain.Bright, "version", "2")
    assert not renew.is_up_to_date(study, visits[0].series)
    assert shown(study, visits[0]).run.version == "2"


def test_a_method_knows_each_visits_facts_and_can_ask_for_the_whole_series(visits, study, monkeypatch):
    requests = []

    class Curious(plain.Bright):
        uses_facts = whole_series = True
        version = "curious"

        def propose(self, request):
            requests.append([(scan.date, round(scan.um_per_px), scan.eye) for scan in request.scans])
            return super().propose(request)

    monkeypatch.setitem(installed().methods, "atrophy-net", Curious())
    result_of(study, visits[0])
    facts.correct_visit(study, visits[3], {"date": plain.day(3.1)})
    result_of(study, visits[0])
    assert requests == [[(plain.day(year), 46, Eye.OD) for year in (0, 1, 2, last)] for last in (3, 3.1)]


def test_signed_visits_are_exported_when_their_method_is_gone(visits, study, cli, tmp_path, monkeypatch):
    sign(study, *visits)
    before = result_of(study, visits[0]).growth.area.value
    monkeypatch.delitem(installed().methods, "atrophy-net")
    cli("export", study.folder, "--out", tmp_path / "out", "--no-reports")
    assert float(column(tmp_path / "out/growth.csv", "mm2_per_year")[0]) == pytest.approx(before)


def test_everything_imported_is_analysed_for_whoever_asks(study, tmp_path):
    import_images(study, plain.write_eye(tmp_path / "in"))
    assert api.results(study)[0].growth.sqrt_area.value == pytest.approx(0.33, rel=0.03)


def test_renaming_a_large_patient_is_small_and_leaves_no_old_name(study, tmp_path):
    lines = ["file,patient,eye,modality"]
    for n in range(200):
        lines.append(f"{write(tmp_path / 'in' / f'{n}.png', noise(n)).name},Oldname,OD,NIR")
    (tmp_path / "in/visits.csv").write_text("\n".join(lines))
    import_images(study, tmp_path / "in")
    size = (study.folder / DATABASE).stat().st_size
    edit_sheet(tmp_path / "in", "Oldname", "Newname")
    import_images(study, tmp_path / "in")
    facts.rename_patient(study, study.patients()[0], "Third", None, None)
    assert (study.folder / DATABASE).stat().st_size < 1.3 * size
    assert not any(name in all_bytes(study.folder) for name in (b"Oldname", b"Newname"))


@pytest.mark.parametrize("is_failing_kind", [stat.S_ISREG, stat.S_ISDIR], ids=["file", "folder"])
@pytest.mark.parametrize("fails_at", [0, 2, 4])
def test_a_full_disk_leaves_a_study_that_is_whole(fails_at, is_failing_kind, analyse, cli, tmp_path, monkeypatch):
    """Each file is synced, and then its folder. The fifth file is the model."""
    if is_failing_kind is stat.S_ISDIR and sys.platform == "win32":
        pytest.skip("Windows cannot sync a folder")
    folder = plain.write_eye(tmp_path / "in")
    model = tmp_path / "model.safetensors"
    cli("train", "wnet", folder, "--out", model, "--epochs", 1)
    calls = itertools.count()

    def sync(descriptor):
        if is_failing_kind(os.fstat(descriptor).st_mode) and next(calls) == fails_at:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        assert "No space left" in analyse(folder, "--model", model, status=2)
    assert "whole" in cli("check", analyse.out / "study")
    analyse(folder, "--model", model)


@pytest.mark.parametrize("refusal", [errno.EINVAL, errno.EACCES])
def test_a_share_that_cannot_sync_a_folder_is_written_to(refusal, tmp_path, monkeypatch):
    def sync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(refusal, os.strerror(refusal))

    monkeypatch.setattr(os, "fsync", sync)
    files.write_whole(tmp_path / "file", b"content")
    assert (tmp_path / "file").read_bytes() == b"content"


def test_a_lost_image_comes_back_from_its_original_with_its_signature(visits, study, cli, tmp_path):
    sign(study, visits[1])
    before = result_of(study, visits[0])
    study.pixels.path(visits[1].pixels).unlink()
    assert "Restored 1 image" in cli("import", tmp_path / "P", "--study", study.folder)
    assert "whole" in cli("check", study.folder)
    assert result_of(study, visits[0]) == before
    assert "Restored" not in cli("import", tmp_path / "P", "--study", study.folder)


def test_a_folder_that_cannot_be_written_to_is_named(analyse, tmp_path):
    (tmp_path / "out/.fundus-viewer-output").mkdir(parents=True)
    assert "could not be written" in analyse(plain.write_eye(tmp_path / "in"), status=2)


def test_of_two_runs_into_one_folder_one_waits(tmp_path):
    folder = plain.write_eye(tmp_path / "in")
    waiting = threading.Event()
    options = batch.Options(reports=False, waiting=lambda _: waiting.set())
    second = threading.Thread(target=batch.analyse, args=(folder, tmp_path / "out", options))
    with Output(tmp_path / "out", ["measurements.csv"]):
        second.start()
        assert waiting.wait(30)
        assert not (tmp_path / "out/study").exists()
    second.join()
    assert len(rows(tmp_path / "out/measurements.csv")) == 4


def test_one_id_under_two_issuers_or_names_is_two_patients_and_letter_case_is_none(study):
    people = [
        Facts(patient="sim6", issuer="North", name="Peña, Ana"),
        Facts(patient="SIM6", name="ANA PENA"),
        Facts(patient="sim6", issuer="South", name="Peña, Ana"),
        Facts(patient="sim6", issuer="North", name="Roe, Ann"),
    ]
    with changes.changing(study, "a test") as change:
        index = PatientIndex(change)
        assert [index.find_or_add(person).id for person in people] == [1, 1, 2, 3]


def test_importing_again_without_the_typed_facts_mentions_nothing(study, tmp_path):
    folder = plain.write_eye(tmp_path / "in")
    (folder / "visits.csv").unlink()
    typed = {f"{n}.png": Facts(patient="P", eye="OD", modality="NIR", date=plain.day(n)) for n in range(4)}
    import_images(study, folder, confirmed=typed)
    sign(study, *study.all_visits())
    again = import_images(study, shutil.copytree(folder, tmp_path / "copy"))
    assert (again.added, again.known, again.problems) == (0, 4, [])
    assert statuses(study, study.visit(1)) == [Status.SIGNED] * 4
