"""The letter's dialog: the doctor's impression and plan, beside the page as it will print."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QCheckBox, QLabel, QPlainTextEdit, QScrollArea, QVBoxLayout, QWidget

from fundus_viewer.errors import UserError, explain
from fundus_viewer.gui.dialogs import printing
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, button, column, label, row
from fundus_viewer.reports import words
from fundus_viewer.reports.letter import as_text
from fundus_viewer.study.files import write_whole
from fundus_viewer.workflows.export.report import letter_of, letter_pdf, patient_results
from fundus_viewer.workflows.review import letters

PAUSE_MS = 350
"""After so long without typing, the words are stored and the page is drawn again."""
FORM_WIDTH = 380
LARGEST = (1240, 1100)


def show_letter(parent: QWidget, session: Session) -> LetterDialog:
    if not session.result.complete:
        session.do(lambda *_: None)  # it brings the other visits up to date after a stroke
    return LetterDialog(parent, session)


class LetterDialog(Dialog):
    def __init__(self, parent: QWidget, session: Session) -> None:
        super().__init__(parent, "Letter")
        self._study = session.study
        self._patient = session.result.patient
        self.letter = letter_of(self._study, patient_results(self._study, session.series))
        self._earlier = letters.last_written(self._study, self._patient.id)
        written = self.letter.written
        self.impression = self._field(written.impression if written else "", "What you make of it")
        self.plan = self._field(written.plan if written else "", "Treatment, and the next visit")
        self._stored = self._typed()
        self._shown = self._stored
        self._pause = QTimer(self, singleShot=True, interval=PAUSE_MS)
        self._pause.timeout.connect(lambda: self._attempt(self._refresh))
        self.with_report = QCheckBox("Add the full report after the letter")
        self.note = label(role="faint")
        self.pages: list[QLabel] = []
        self._sheets = QVBoxLayout()
        self._preview = self._scrolling(self._sheets)
        room = self.screen().availableSize()
        self.resize(min(LARGEST[0], room.width() - 40), min(LARGEST[1], room.height() - 60))
        self.present(row(self._form(), self._preview))
        self.impression.setFocus()
        self._pause.start(0)

    def _field(self, text: str, hint: str) -> QPlainTextEdit:
        field = QPlainTextEdit(text, placeholderText=hint, tabChangesFocus=True)
        field.textChanged.connect(lambda: self._pause.start(PAUSE_MS))
        return field

    @staticmethod
    def _scrolling(sheets: QVBoxLayout) -> QScrollArea:
        inner = QWidget()
        inner.setLayout(sheets)
        area = QScrollArea(widgetResizable=True)
        area.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setWidget(inner)
        return area

    def _form(self) -> QWidget:
        earlier = self._earlier
        offer = f"Start from the letter of {words.day(earlier.date)}" if earlier else ""
        self.reuse = button(offer, self._start_from_earlier, tip="It was written before the latest visit")
        self.print_button = button("Print…", lambda: self._attempt(self._print), "Ctrl+P", "Print it", primary=True)
        self.save_button = button("Save as PDF…", lambda: self._attempt(self._save), "Ctrl+S", "Save it as a file")
        self.copy_button = button("Copy as text", lambda: self._attempt(self._copy), tip="For pasting into the notes")
        draft = label("It is marked as a draft until every visit of this patient is signed.", "alert")
        form = QWidget()
        form.setFixedWidth(FORM_WIDTH)
        fields = label("Impression", "heading"), self.impression, label("Plan", "heading"), self.plan
        actions = row(self.print_button, self.save_button, self.copy_button)
        form.setLayout(column(self.reuse, *fields, draft, self.with_report, actions, self.note, margin=4))
        self.reuse.setVisible(bool(earlier and (earlier.impression or earlier.plan) and not self.letter.written))
        draft.setVisible(bool(self.letter.head.stamp))
        return form

    def _start_from_earlier(self) -> None:
        assert self._earlier
        self.impression.setPlainText(self._earlier.impression)
        self.plan.setPlainText(self._earlier.plan)

    def _typed(self) -> tuple[str, str]:
        return self.impression.toPlainText().strip(), self.plan.toPlainText().strip()

    def _attempt(self, action: Callable[[], None]) -> bool:
        """The words are stored first, so that nothing leaves the dialog that the study does not hold."""
        try:
            self._store()
            action()
        except (UserError, OSError) as error:
            self.message.setText(explain(error))
            return False
        self.message.setText("")
        return True

    def _store(self) -> None:
        """A colleague's words stay under their name until they are changed."""
        typed = self._typed()
        if typed != self._stored:
            self.letter = replace(self.letter, written=letters.set_text(self._study, self._patient.id, *typed))
            self._stored = typed
            self.reuse.hide()

    def _refresh(self) -> None:
        ratio = self.devicePixelRatioF()
        width = max(self._preview.viewport().width() - 24, 200)
        pictures = list(printing.page_pictures(letter_pdf(self._study, self.letter), round(width * ratio)))
        while len(self.pages) < len(pictures):
            self.pages.append(QLabel(alignment=Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop))
            self._sheets.addWidget(self.pages[-1])
        while len(self.pages) > len(pictures):
            self.pages.pop().deleteLater()
        for page, picture in zip(self.pages, pictures, strict=True):
            picture.setDevicePixelRatio(ratio)
            page.setPixmap(picture)
        too_long = f"The letter now runs to {len(pictures)} pages."
        self.note.setText(too_long if len(pictures) > 1 else "Your words are kept with the patient as you type.")
        if self._stored != self._shown:
            QTimer.singleShot(0, self, self._scroll_to_words)
        self._shown = self._stored

    def _scroll_to_words(self) -> None:
        bar = self._preview.verticalScrollBar()
        bar.setValue(bar.maximum())

    def _pdf(self) -> bytes:
        return letter_pdf(self._study, self.letter, self.with_report.isChecked())

    def _print(self) -> None:
        if printer := printing.ask_for_printer(self):
            printing.print_on(printer, self._pdf())
            self.note.setText("The letter has gone to the printer.")

    def _save(self) -> None:
        name = f"{self._patient.code} letter {self.letter.date}"
        if path := printing.ask_where_to_save(self, "Save the letter", name, "pdf"):
            write_whole(path, self._pdf())
            self.note.setText(f"The letter is saved as {path}.")

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(as_text(self.letter))
        self.note.setText("The letter is copied; paste it into the notes.")

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._pause.start()

    def done(self, result: int) -> None:
        """If the words cannot be stored it says so and stays open, once."""
        self._pause.stop()
        warned = bool(self.message.text())
        if self._attempt(lambda: None) or warned:
            super().done(result)
