"""The dialog in which a reader enters an eye's injections."""

import datetime
from collections.abc import Callable, Iterable
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QFormLayout, QLineEdit, QTableWidgetItem, QWidget

from fundus_viewer.errors import UserError, explain
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, button, label, row, table
from fundus_viewer.importing import cells
from fundus_viewer.importing.typed_dates import repeated, typed_dates
from fundus_viewer.measures.courses import courses_of
from fundus_viewer.reports import answers, words
from fundus_viewer.study.records import DRUG_NAMES, Course, Injection, Treatment
from fundus_viewer.workflows.ingest.treatments import injections_in
from fundus_viewer.workflows.review import facts

REPEATS = {"Only on these dates": 0, "Every month until": 1, "Every other month until": 2}
LAST_DRUG = "last_drug"
LISTED_COURSES = 4


class TreatmentDialog(Dialog):
    """Nothing is stored until Save, which is one step to undo."""

    def __init__(self, parent: QWidget, session: Session) -> None:
        eye = session.series.eye
        super().__init__(parent, f"Treatment of the {eye.in_words}" if eye else "Treatment of this eye")
        self._session = session
        self._series = session.series
        self._shown = session.result.treatment or Treatment()
        self._treatment = self._shown
        self.drug = _drug_box(self._shown)
        self.dates = QLineEdit(placeholderText="2024-05-08, 2024-06-05, today")
        self.repeat = QComboBox()
        self.repeat.addItems(list(REPEATS))
        self.until = QLineEdit("today")
        self.until.setEnabled(False)
        self.repeat.currentTextChanged.connect(lambda text: self.until.setEnabled(bool(REPEATS[text])))
        self.table = table(["Date", "Drug"], [])
        self._summary = label(role="faint")
        self._remove = button("Remove", self._remove_selected, tip="Remove the selected rows (Delete)")
        self._end = button("End the course", lambda: self._try(self._end_selected), tip="On the date typed above")
        self.table.itemSelectionChanged.connect(self._follow_selection)

        today = button("Today", lambda: self._try(self._add_today), tip="Add an injection that was given today")
        add = button("Add", lambda: self._try(self._add_typed), tip="Add these injections to the list (Enter)")
        form = QFormLayout()
        form.addRow("Drug", self.drug)
        form.addRow("Given on", row(self.dates, today))
        form.addRow("Repeat", row(self.repeat, self.until, add))
        load = button("Load a sheet…", self._choose_sheet, tip="Take this eye's rows from a sheet of injections")
        self._fill()
        self.resize(560, 520)
        whose = label(f"{words.patient_name(session.result.patient)}: {words.eye_title(eye).lower()}", "title")
        self.present(
            whose, form, self.table, row(self._remove, self._end, None, load), self._summary, confirm=self._save
        )
        self.dates.setFocus()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter adds what is typed, and saves only when nothing is."""
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.dates.text().strip():
            self._try(self._add_typed)
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace) and self.table.hasFocus():
            self._remove_selected()
        else:
            super().keyPressEvent(event)

    def load_sheet(self, path: Path) -> None:
        self._try(lambda: self._add(injections_in(path, self._session.study, self._series)))

    def _choose_sheet(self) -> None:
        name, _ = QFileDialog.getOpenFileName(self, "A sheet of injections", filter="Sheets (*.csv *.xlsx)")
        if name:
            self.load_sheet(Path(name))

    def _try(self, action: Callable[[], None]) -> None:
        self.message.clear()
        try:
            action()
        except (UserError, OSError) as error:
            self.message.setText(explain(error))

    def _add(self, injections: Iterable[Injection]) -> None:
        self._treatment = self._treatment.replace(injections=[*self._treatment.injections, *injections])
        self._fill()

    def _add_on(self, dates: Iterable[datetime.date]) -> None:
        drug = cells.name(self.drug.currentText())
        self._add(Injection(date=date, drug=drug) for date in dates)
        _settings().setValue(LAST_DRUG, drug)

    def _add_today(self) -> None:
        self._add_on([datetime.date.today()])

    def _add_typed(self) -> None:
        today = datetime.date.today()
        months = REPEATS[self.repeat.currentText()]
        until = self.until.text() if months else ""
        dates = typed_dates(self.dates.text(), today, beside=until)
        if not dates:
            raise UserError("Type the date of an injection first.")
        if months:
            ends = typed_dates(until, today, beside=self.dates.text())
            if len(dates) != 1 or len(ends) != 1:
                raise UserError("To repeat, give one date for the first injection and one for the end.")
            dates = repeated(dates[0], months, ends[0])
        self._add_on(dates)
        self.dates.clear()
        self.repeat.setCurrentIndex(0)

    def _entries(self) -> list[Injection | Course]:
        """The table's rows, with the latest injection first."""
        return [*reversed(self._treatment.injections), *self._treatment.stated]

    def _selected(self) -> list[Injection | Course]:
        entries = self._entries()
        return [entries[index.row()] for index in self.table.selectionModel().selectedRows()]

    def _remove_selected(self) -> None:
        selected = self._selected()
        injections = tuple(one for one in self._treatment.injections if one not in selected)
        stated = tuple(one for one in self._treatment.stated if one not in selected)
        self._treatment = Treatment(injections=injections, stated=stated)
        self._fill()

    def _end_selected(self) -> None:
        """Of a course that is known only by its dates."""
        (course,) = self._selected()
        assert isinstance(course, Course)
        dates = typed_dates(self.dates.text(), datetime.date.today())
        if len(dates) != 1 or dates[0] < course.start:
            raise UserError("Type the day on which the course ended, which cannot be before its start.")
        stated = [one.replace(stop=dates[0]) if one == course else one for one in self._treatment.stated]
        self._treatment = self._treatment.replace(stated=stated)
        self.dates.clear()
        self._fill()

    def _fill(self) -> None:
        entries = self._entries()
        self.table.clearSelection()
        self.table.setRowCount(len(entries))
        for number, entry in enumerate(entries):
            self.table.setItem(number, 0, QTableWidgetItem(_when(entry)))
            self.table.setItem(number, 1, QTableWidgetItem(entry.drug or "not named"))
        courses = [answers.course_name(course) for course in courses_of(self._treatment)]
        earlier = [words.quantity(len(courses) - LISTED_COURSES, "earlier course")] * (len(courses) > LISTED_COURSES)
        self._summary.setText("\n".join([*earlier, *courses[-LISTED_COURSES:]]) or "No treatment is recorded.")
        self._follow_selection()

    def _follow_selection(self) -> None:
        selected = self._selected()
        self._remove.setEnabled(bool(selected))
        self._end.setVisible(len(selected) == 1 and isinstance(selected[0], Course))

    def _save(self) -> None:
        if self.dates.text().strip():
            self._add_typed()
        if self._treatment != self._shown:
            self._session.do(lambda study, _: facts.change_treatment(study, self._series, self._shown, self._treatment))


def _settings() -> QSettings:
    return QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "fundus-viewer", "treatment")


def _drug_box(treatment: Treatment) -> QComboBox:
    """It starts with this eye's last drug or, for an untreated eye, the one that was last entered."""
    given = [course.drug for course in reversed(courses_of(treatment)) if course.drug]
    last = given[0] if given else str(_settings().value(LAST_DRUG, ""))
    box = QComboBox(editable=True)
    box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    box.addItems(list(filter(None, dict.fromkeys([last, *given, *DRUG_NAMES]))))
    box.setCurrentText(last)
    box.setPlaceholderText("Choose or type its name")
    return box


def _when(entry: Injection | Course) -> str:
    if isinstance(entry, Injection):
        return words.day(entry.date)
    return f"{words.day(entry.start)} to {words.day(entry.stop)}" if entry.stop else f"since {words.day(entry.start)}"


def edit_treatment(parent: QWidget, session: Session) -> None:
    TreatmentDialog(parent, session)
