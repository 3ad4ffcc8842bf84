import datetime

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from fundus_viewer.gui.dialogs.treatment import edit_treatment
from fundus_viewer.study import changes
from fundus_viewer.study.records import Course, Injection, Treatment
from fundus_viewer.workflows.review import facts


@pytest.fixture
def opened(reader):
    def open_dialog():
        edit_treatment(reader.window, reader.session)
        return reader.dialog

    return open_dialog


def test_injections_are_typed_repeated_loaded_removed_and_undone(reader, opened, tmp_path):
    session = reader.session
    dialog = opened()
    reader.type_in(dialog.drug.lineEdit(), "<b>Drug")
    reader.type_in(dialog.dates, "1/2/2023")
    QTest.keyClick(dialog.dates, Qt.Key.Key_Return)
    assert "day-first or month-first" in dialog.message.text()
    dialog.repeat.setCurrentText("Every other month until")
    reader.type_in(dialog.until, "30/9/2023")
    QTest.keyClick(dialog.dates, Qt.Key.Key_Return)
    assert (dialog.table.rowCount(), dialog.message.text(), session.result.courses) == (4, "", ())
    (sheet := tmp_path / "any name.csv").write_text("patient,eye,date\nP1,OD,2023-10-02\nP1,OS,2023-11-02\n")
    dialog.load_sheet(sheet)
    reader.press("Today")
    dialog.table.selectRow(0)
    reader.press("Remove")
    meanwhile = Treatment(injections=[Injection(date=datetime.date(2023, 12, 1))])
    facts.set_treatment(session.study, session.series, meanwhile)
    reader.press("Save")
    (course,) = session.result.courses
    assert (course.drug, [date.month for date in course.injections]) == ("<b>Drug", [2, 4, 6, 8, 10, 12])

    session.do(lambda study, _: changes.undo(study, changes.last_change(study)))
    assert session.result.treatment == meanwhile
    assert opened().drug.currentText() == "<b>Drug"


def test_a_course_known_by_its_dates_can_be_ended(reader, opened):
    stated = Treatment(stated=[Course(drug="A", start=datetime.date(2022, 1, 1))])
    reader.session.do(lambda study, _: facts.set_treatment(study, reader.session.series, stated))
    dialog = opened()
    dialog.table.selectRow(0)
    reader.type_in(dialog.dates, "2023-03-04")
    reader.press("End the course")
    reader.press("Save")
    assert [course.stop for course in reader.session.result.courses] == [datetime.date(2023, 3, 4)]
