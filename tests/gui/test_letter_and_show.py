"""The letter's dialog and the patient's screen, on a session without the rest of the window."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication, QPdfWriter
from PySide6.QtWidgets import QWidget

from fundus_viewer.gui.dialogs import printing
from fundus_viewer.gui.dialogs.letter import show_letter
from fundus_viewer.gui.screens import patient_show
from fundus_viewer.gui.state.session import Session
from fundus_viewer.reports import film
from fundus_viewer.study.changes import changing
from fundus_viewer.study.records import LetterText
from fundus_viewer.study.store import Study
from tests import plain
from tests.test_letter import page_texts

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def session(study, visits):
    session = Session(Study(study.folder, study.reader))
    yield session
    session.close()


@pytest.fixture
def parent(qtbot, tmp_path, monkeypatch):
    """Files are saved in `tmp_path`, and the printer writes printed.pdf there."""
    monkeypatch.setattr(printing, "ask_for_printer", lambda _: QPdfWriter(str(tmp_path / "printed.pdf")))
    monkeypatch.setattr(printing, "ask_where_to_save", lambda *asked: tmp_path / f"saved.{asked[-1]}")
    qtbot.addWidget(widget := QWidget())
    return widget


def test_a_letter_is_typed_previewed_copied_saved_printed_and_kept(qtbot, parent, session, tmp_path):
    dialog = show_letter(parent, session)
    qtbot.waitUntil(lambda: bool(dialog.pages))
    empty = dialog.pages[0].pixmap().toImage()
    qtbot.keyClicks(dialog.impression, "<b>Stable")
    qtbot.waitUntil(lambda: dialog.pages[0].pixmap().toImage() != empty)
    qtbot.keyClicks(dialog.plan, "Review")
    for control in (dialog.copy_button, dialog.save_button, dialog.print_button):
        qtbot.mouseClick(control, LEFT)
    assert "Impression: <b>Stable\n\nPlan: Review" in QGuiApplication.clipboard().text()
    (page,) = page_texts(tmp_path / "saved.pdf")
    assert "<b>Stable Plan Review" in page
    (paper,) = printing.page_pictures((tmp_path / "printed.pdf").read_bytes(), 100)
    assert paper.toImage().pixelColor(30, 50).lightness() < 245
    qtbot.keyClicks(dialog.plan, " soon")
    qtbot.keyClick(dialog, Qt.Key.Key_Escape)
    with session.study.as_reader("Secretary"):
        again = show_letter(parent, session)
        assert again.plan.toPlainText() == "Review soon"
        assert again.letter.authorship.endswith("by Reader A")
        again.reject()
    assert len(session.study.patients()[0].letters) == 1


def test_older_words_are_offered_and_not_assumed(qtbot, parent, session):
    old = LetterText(impression="Stable", reader="Reader B", date=plain.day(1))
    with changing(session.study, "a letter was written") as change:
        change.update(session.result.patient, letters=(old,))
    dialog = show_letter(parent, session)
    assert dialog.impression.toPlainText() == ""
    qtbot.mouseClick(dialog.reuse, LEFT)
    dialog.reject()
    assert (dialog.letter.written.impression, dialog.letter.written.reader) == ("Stable", "Reader A")


def test_words_that_cannot_be_kept_hold_the_dialog_open(qtbot, parent, session):
    dialog = show_letter(parent, session)
    dialog.plan.setPlainText("word " * 3000)
    dialog.reject()
    assert dialog.isVisible()
    assert "shorten" in dialog.message.text()
    dialog.plan.setPlainText("word")
    dialog.reject()
    assert session.study.patients()[0].letters[0].plan == "word"


def test_the_patients_screen_plays_steps_saves_and_leaves(qtbot, parent, session, tmp_path, monkeypatch):
    for name in ("MOVING_SECONDS", "HOLD_SECONDS", "LAST_HOLD_SECONDS"):
        monkeypatch.setattr(film, name, 0.1)
    show = patient_show.show_patient(parent, session)
    days = show.film.days
    assert show.isFullScreen()
    assert show.day == days[0]
    qtbot.waitUntil(lambda: show.day == days[-1] and not show.playing)
    qtbot.waitUntil(show.isActiveWindow)
    qtbot.keyClick(show, Qt.Key.Key_Left)
    assert show.day == days[-2]
    qtbot.keyClick(show, Qt.Key.Key_Space)
    qtbot.waitUntil(lambda: show.day == days[-1])
    qtbot.mouseClick(show.save_button, LEFT)
    assert "Your right eye" in page_texts(tmp_path / "saved.pdf")[0]
    qtbot.mouseClick(show.film_button, LEFT)
    qtbot.waitUntil(lambda: "film is saved" in show.note.text(), timeout=30_000)
    assert (tmp_path / "saved.mp4").read_bytes()[4:8] == b"ftyp"
    with qtbot.waitSignal(show.finished):
        qtbot.keyClick(show, Qt.Key.Key_Escape)
