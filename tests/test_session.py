"""The window's state, without a display."""

import subprocess
import sys

import numpy as np
import pytest
from psygnal import EmitLoopError

from fundus_viewer.errors import UserError
from fundus_viewer.gui.state.session import Session
from fundus_viewer.study.changes import set_protocol
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Eye, Status
from fundus_viewer.workflows.analysis import choosing, renew
from fundus_viewer.workflows.review import facts
from tests import plain
from tests.helpers import circle


@pytest.fixture
def session(visits, study):
    session = Session(Study(study.folder, "Reader A"))
    assert session.index == 3
    session.go_to(0)
    session.questions = []
    session.asked.connect(session.questions.append)
    yield session
    session.close()


def change(session, **changes):
    session.do(lambda study, shown: facts.correct_visit(study, shown.visit, changes))


def statuses(session):
    return [one.status for one in session.result.visits]


def test_it_imports_no_qt():
    code = "import sys, fundus_viewer.gui.state.session; print(*sys.modules)"
    assert not {"PySide6", "napari"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_signing_goes_on_to_the_next_and_the_place_is_remembered(session):
    session.go_to(2)
    session.sign()
    session.sign()
    assert (statuses(session), session.index) == ([Status.PROPOSED] * 2 + [Status.SIGNED] * 2, 0)
    session.go_to(1)
    other = Session(Study(session.study.folder))
    other.go_to(3)
    other.close()
    again = Session(Study(session.study.folder))
    assert again.index == 3
    again.close()


def test_a_stroke_is_measured_at_once_and_the_rate_waits_for_the_other_visits(session):
    before = session.result.growth.area.value
    session.correct(circle(session.visit.shape, *plain.FOVEA, 20), "brush")
    assert session.current.area_mm2 == pytest.approx(np.pi * (20 * plain.UM / 1000) ** 2, rel=0.01)
    assert session.renewing
    session.go_to(1)
    assert (session.current.status, session.renewing) == (Status.PROPOSED, False)
    assert session.result.growth.area.value > before


def test_strokes_in_quick_succession_give_what_the_last_alone_would(session):
    def areas_after(radii):
        for radius in radii:
            session.correct(circle(session.visit.shape, *plain.FOVEA, radius), "brush")
        session.finish_renewal()
        assert session.up_to_date
        return [one.area_mm2 for one in session.result.visits]

    alone = areas_after([20])
    assert areas_after([23, 17, 22, 18, 20]) == alone


def test_undoing_a_stroke_at_once_leaves_no_older_work_running(session):
    start = session.outline
    session.correct(circle(session.visit.shape, *plain.FOVEA, 20), "brush")
    session.undo()
    assert (session.renewing, session.up_to_date) == (False, True)
    assert np.array_equal(session.outline, start)


def test_a_visit_can_be_signed_straight_after_a_stroke(session):
    session.correct(circle(session.visit.shape, *plain.FOVEA, 20), "brush")
    session.sign()
    assert (statuses(session)[0], session.index, session.result.complete) == (Status.SIGNED, 1, True)


def test_a_corrected_date_is_renewed_at_once(session):
    before = session.result.growth.area.value
    session.go_to(3)
    change(session, date=plain.day(3.2))
    assert session.up_to_date
    assert session.result.growth.area.value < 0.96 * before


def test_a_change_that_reopens_is_asked_about_and_can_be_undone(session):
    for _ in range(4):
        session.sign()
    before = [one.seal for one in session.result.visits]
    told = []
    session.reopened.connect(lambda text, _: told.append(text))
    session.go_to(0)
    change(session, eye=Eye.OS)
    (question,) = session.questions
    assert all(date in question.text for date in ("6 Jan 2020", "5 Jan 2021", "6 Jan 2023"))
    assert statuses(session) == [Status.SIGNED] * 4
    question.proceed()
    assert (session.series.eye, statuses(session), len(told)) == (Eye.OS, [Status.CORRECTED], 1)
    session.undo_change()
    assert [one.seal for one in session.result.visits] == before
    with pytest.raises(UserError, match="no change"):
        session.undo_change()


def test_a_stroke_on_a_signed_visit_is_asked_about(session):
    session.sign()
    session.go_to(0)
    session.correct(np.zeros(session.visit.shape, bool), "eraser")
    assert session.current.status is Status.SIGNED
    session.questions[0].proceed()
    assert session.current.area_mm2 == 0
    session.undo()
    assert session.current.status is Status.SIGNED


def test_signing_a_visit_in_doubt_is_asked_about(session):
    session.go_to(3)
    change(session, date=plain.day(-9))
    assert session.current.lesion is None  # the new earliest visit has yet to be tried as the reference
    renew.renew(session.study, session.series.id)
    session.reload()
    assert (session.index, session.current.withheld) == (0, Flag.OUT_OF_ORDER)
    session.sign()
    assert session.current.status is Status.PROPOSED
    session.questions[0].proceed()
    assert statuses(session)[0] is Status.SIGNED


def test_a_look_changes_nothing_until_its_classes_are_mapped(session):
    before = session.result
    session.look_at(choosing.look(session.study, session.series, "chan-vese", {}))
    session.reload()
    assert (session.result, session.class_count) == (before, 2)
    session.look_at(None)
    assert (session.result, session.class_count) == (before, 1)
    session.look_at(choosing.look(session.study, session.series, "chan-vese", {}))
    preview = session.with_classes([1])
    session.map_classes([1])
    assert (session.look, session.current.run.method, session.up_to_date) == (None, "chan-vese", True)
    assert np.array_equal(session.outline, preview)
    assert Flag.MAPPING_UNCONFIRMED not in session.result.flags


def test_a_second_look_leaves_an_adopted_one_in_place(session):
    session.look_at(choosing.look(session.study, session.series, "chan-vese", {}))
    session.adopt_look()
    adopted = session.result
    session.look_at(choosing.look(session.study, session.series, "atrophy-net", {}))
    session.look_at(choosing.look(session.study, session.series, "gabor-kmeans", {}))
    session.reload()
    assert (session.result, session.current.run.method) == (adopted, "chan-vese")


def test_deleting_asks_and_the_last_image_empties_the_session(session):
    emptied = []
    session.emptied.connect(lambda: emptied.append(True))
    session.ask_to_delete([session.visit], "this image")
    assert len(session.result.visits) == 4
    session.questions.pop().proceed()
    assert (len(session.result.visits), emptied) == (3, [])
    session.ask_to_delete(session.study.all_visits(), "this patient")
    session.questions.pop().proceed()
    assert emptied


def test_an_image_that_cannot_be_read_is_blank_and_cannot_be_signed(visits, study):
    study.pixels.path(visits[3].pixels).write_bytes(b"damaged")
    session = Session(Study(study.folder))
    assert not session.images.to_show(session.visit, session.series.modality).scan.pixels.any()
    with pytest.raises(UserError, match="cannot be read"):
        session.sign()
    session.close()


def test_nothing_is_signed_while_the_screen_may_show_another_visit(session):
    session.moved.connect(lambda: 1 / 0)
    with pytest.raises(EmitLoopError):
        session.go_to(1)
    with pytest.raises(UserError, match="not up to date"):
        session.sign()
    assert Status.SIGNED not in statuses(session)


def test_undo_that_undoes_the_change_that_it_names(session):
    session.sign()
    session.go_to(0)
    undos = []
    session.reopened.connect(lambda _, undo: undos.append(undo))
    change(session, date=plain.day(0.05))
    session.questions[0].proceed()
    session.go_to(2)
    change(session, comment="later")
    undos[0]()
    assert (statuses(session)[0], session.visit.comment) == (Status.SIGNED, "later")


def test_undoing_a_change_to_another_patient_asks_and_a_mapping_is_one_step(session, tmp_path):
    before = session.result
    session.look_at(choosing.look(session.study, session.series, "chan-vese", {}))
    session.map_classes([1])
    session.open(plain.add_eye(session.study, tmp_path / "Q", (0,), patient="Q", eye=1)[0].series)
    session.undo_change()
    (question,) = session.questions
    assert question.text == "Your last change was to P: classes were mapped to lesion."
    question.proceed()
    assert plain.result_of(session.study, before.visits[0].visit).growth == before.growth


def test_it_catches_up_with_another_window_and_knows_a_dispute(session, study, visits):
    set_protocol(study, graders=("B", "C"))
    for name, radius in (("B", 10), ("C", 20)):
        with study.as_reader(name):
            plain.draw(study, visits[0], circle(visits[0].shape, *plain.FOVEA, radius))
            plain.sign(study, visits[0])
    assert session.dispute is None
    session.catch_up()
    assert (session.dispute.second.grader, session.needs_a_look(session.current)) == ("C", True)
    session.sign()
    assert "blind readers disagree" in session.questions[0].text
    session.questions[0].proceed()
    session.go_to(0)
    assert session.dispute is None
