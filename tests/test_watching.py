"""A watched folder, on a clock that the test moves."""

import shutil
from functools import partial

import cv2
import pytest

from fundus_viewer.errors import UserError
from fundus_viewer.study.deletion import delete_visits
from fundus_viewer.study.files import as_png, hash_of
from fundus_viewer.workflows.ingest import intake
from fundus_viewer.workflows.ingest.draft import Draft, carry_out
from fundus_viewer.workflows.ingest.preview import preview
from fundus_viewer.workflows.ingest.unseen import mark_seen, unseen_by_series
from fundus_viewer.workflows.ingest.watching import PADDED_QUIET_SECONDS, UNREACHABLE, Status, Watcher
from tests import plain
from tests.helpers import all_bytes, write

NAME = "Secret_OD_2020-01-06_IR"


class Clinic:
    def __init__(self, study, folder):
        self.study = study
        self.folder = folder
        self.now = 0
        folder.mkdir()
        self.reopen()

    def reopen(self):
        self.watcher = Watcher(self.folder, partial(intake.take, self.study))

    def wait(self, seconds=8):
        """The files of the visits that were taken meanwhile."""
        taken = []
        for _ in range(seconds // 2):
            self.now += 2
            taken += self.watcher.look(self.now)
        assert self.watcher.status.trouble in (None, UNREACHABLE)
        return [self.study.visit(visit).file for visit in taken]

    def export(self, name, eye=0, shot=0):
        return write(self.folder / f"{name}.png", plain.picture(3, eye, shot))

    @property
    def waiting(self):
        return [one.file for one in self.watcher.status.pending if one.waiting]

    def review(self):
        return Draft(preview(self.study, self.folder, self.waiting), watched=self.folder)

    def confirm(self, draft, for_good=False):
        carry_out(self.study, self.folder, draft.decide(for_good), self.waiting)
        self.watcher.reconsider()


@pytest.fixture
def clinic(study, tmp_path):
    return Clinic(study, tmp_path / "exports")


def pixels(study):
    return [visit.pixels for visit in study.all_visits()]


@pytest.mark.parametrize("pause", [2, 30])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
def test_a_file_that_is_copied_slowly_is_taken_once_and_whole(suffix, pause, clinic):
    content = cv2.imencode(suffix, plain.picture(3))[1]
    step = len(content) // 4 + 1
    with (clinic.folder / f"{NAME}{suffix}").open("wb", buffering=0) as file:
        for start in range(0, len(content), step):
            assert clinic.wait(pause) == []
            file.write(content[start : start + step])
    assert clinic.wait(200) == [NAME + suffix]
    assert pixels(clinic.study) == [hash_of(cv2.imdecode(content, cv2.IMREAD_UNCHANGED))]
    assert clinic.watcher.status == Status()


def test_a_file_that_has_its_full_length_before_its_pixels_is_waited_for(clinic):
    image = plain.picture(3)
    content = cv2.imencode(".bmp", image)[1].tobytes()
    path = clinic.folder / f"{NAME}.bmp"
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert clinic.wait(PADDED_QUIET_SECONDS - 2) == []
    path.write_bytes(content)
    clinic.wait()
    assert pixels(clinic.study) == [hash_of(image)]


def test_a_file_that_changes_while_it_is_read_is_not_taken_as_it_was(clinic, monkeypatch):
    clinic.export(NAME)
    preview_input = intake.preview_input

    def written_to_meanwhile(*arguments):
        monkeypatch.undo()
        found = preview_input(*arguments)
        clinic.export(NAME, shot=1)
        return found

    monkeypatch.setattr(intake, "preview_input", written_to_meanwhile)
    clinic.wait(30)
    assert pixels(clinic.study) == [hash_of(plain.picture(3, shot=1))]


@pytest.mark.parametrize("leaves_empty_folder", [False, True])
def test_a_share_that_vanishes_and_returns(leaves_empty_folder, clinic, tmp_path):
    clinic.export(NAME)
    assert len(clinic.wait()) == 1
    later = clinic.folder / "Secret_OD_2021-01-06_IR.png"
    content = as_png(plain.picture(4, shot=1))
    later.write_bytes(content[:5000])
    clinic.wait(2)
    away = clinic.folder.rename(tmp_path / "away")
    if leaves_empty_folder:
        clinic.folder.mkdir()
    assert clinic.wait(20) == []
    assert clinic.watcher.status.trouble == (None if leaves_empty_folder else UNREACHABLE)
    (away / later.name).write_bytes(content)
    shutil.copytree(away, clinic.folder, dirs_exist_ok=True)  # it returns with other file numbers and times
    assert clinic.wait(20) == [later.name]
    assert len(pixels(clinic.study)) == 2
    assert clinic.watcher.status == Status()


def test_a_file_that_stops_the_work_holds_up_no_other_and_is_tried_again(clinic):
    fatal = {clinic.export("A_OD_2020-01-06_IR")}
    clinic.export("B_OD_2020-01-06_IR", eye=1)

    def take(batch):
        if fatal & batch.due:
            raise UserError("The work was stopped.")
        return intake.take(clinic.study, batch)

    clinic.watcher = Watcher(clinic.folder, take)
    assert [visit for now in range(-12, 0, 2) for visit in clinic.watcher.look(now)] == [1]
    assert clinic.watcher.status.trouble == "A_OD_2020-01-06_IR.png could not be taken. The work was stopped."
    fatal.clear()
    clinic.now = 10
    assert clinic.wait() == ["A_OD_2020-01-06_IR.png"]


def test_what_is_finished_with_is_not_read_again(clinic, monkeypatch):
    clinic.export(NAME)
    clinic.export("Secret_OD_ICGA", shot=1)
    assert len(clinic.wait()) == 1
    clinic.reopen()
    monkeypatch.delattr(intake, "preview_input")
    assert clinic.wait() == []


def test_what_a_reader_deleted_is_not_taken_again_and_leaves_no_trace(clinic):
    path = clinic.export(NAME)
    clinic.wait()
    (visit,) = clinic.study.all_visits()
    delete_visits(clinic.study, [visit])
    shutil.copy(path, path.with_stem("Secret_OD_2020-01-07_IR"))
    path.touch()
    clinic.reopen()
    assert (clinic.wait(), clinic.waiting) == ([], [])
    kept = all_bytes(clinic.study.folder)
    assert not [trace for trace in ("Secret", visit.pixels[:10], visit.source.stamp[:10]) if trace.encode() in kept]


def test_only_what_leaves_nothing_to_ask_is_taken(clinic):
    first = clinic.export("P_OD_2020-01-06_IR")
    clinic.wait()
    clinic.export("P_OD_2021-01-06_IR", shot=1)
    clinic.export("P/OD_2022-01-06_IR", shot=2)
    doubtful = [
        clinic.export("OD_2023-01-06_IR", shot=3),
        clinic.export("P_OD_2024-01-06_IR", eye=1),
        clinic.export("Q_OD_2020-01-06_IR", shot=4),
        clinic.export("R_OD_IR", eye=2),
        clinic.export("S_OD_2020-01-06_IR", eye=3),
        clinic.export("S_OD_2021-01-06_IR", eye=4),
        clinic.export("T/OD_2020-01-06_IR", eye=5),
        shutil.copy(first, first.with_stem("P_OD_2025-01-06_IR")),
    ]
    assert clinic.wait() == ["P/OD_2022-01-06_IR.png", "P_OD_2021-01-06_IR.png"]
    assert sorted(clinic.folder / file for file in clinic.waiting) == sorted(doubtful)
    assert unseen_by_series(clinic.study) == {1: [1, 2, 3]}
    mark_seen(clinic.study, 2)
    assert unseen_by_series(clinic.study) == {1: [1, 3]}


def test_a_reader_files_one_leaves_one_waiting_and_declines_one(clinic):
    for eye in range(3):
        clinic.export(f"OD_202{eye}-01-06_IR", eye)
    clinic.wait()
    draft = clinic.review()
    assert [row.facts.patient for row in draft.rows] == [None] * 3
    draft.edit(draft.rows[:1], {"patient": "P"})
    draft.rows[2].included = False
    clinic.confirm(draft, for_good=True)
    assert (clinic.wait(), clinic.waiting) == ([], ["OD_2021-01-06_IR.png"])
    assert [patient.code for patient in clinic.study.patients()] == ["P"]


def test_what_a_reader_left_out_is_never_taken_unasked(clinic):
    clinic.export("S_OD_2020-01-06_IR", eye=3)
    clinic.export("S_OS_2020-01-06_IR", eye=4)
    draft = Draft(preview(clinic.study, clinic.folder))
    draft.rows[1].included = False
    carry_out(clinic.study, clinic.folder, draft.decide())
    assert (clinic.wait(), clinic.waiting) == ([], ["S_OS_2020-01-06_IR.png"])


def test_a_sheet_counts_once_it_is_whole(clinic):
    clinic.export("1")
    clinic.wait()
    assert clinic.waiting == ["1.png"]
    sheet = clinic.folder / "visits.csv"
    sheet.write_text("file,eye,date,modality,patient\n1.png,OD,2020-01-06,IR,P1")
    assert clinic.wait(4) == []
    sheet.write_text(sheet.read_text() + "23\n")
    assert (clinic.wait(), clinic.waiting) == (["1.png"], [])
    assert [patient.code for patient in clinic.study.patients()] == ["P123"]
