from unittest.mock import patch

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from fundus_viewer.execution.child import Job
from fundus_viewer.gui.state import folder_watch
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.filing import facts_of
from fundus_viewer.workflows.analysis.renew import is_up_to_date
from fundus_viewer.workflows.ingest import watching
from tests import exports, plain
from tests.helpers import DATA, needs_data, write

MOST_ACTIONS = 9


def to_signed_report(reader, folder, report, answer=None):
    """The dates of the signed visits."""
    reader.drop(folder)
    assert reader.dialog.table.rowCount() == 3
    if answer:
        reader.press(answer)
    reader.press("Import")
    reader.settle()
    reader.finish_reading()
    reader.save_letter(report)
    assert reader.session.result.signed
    assert report.read_bytes().startswith(b"%PDF")
    assert reader.actions <= MOST_ACTIONS
    assert not reader.typed
    return [str(one.visit.date) for one in reader.session.result.visits]


def test_three_exports_with_open_dates_to_a_signed_report(new_reader, tmp_path):
    visits = write_series(tmp_path / "simulated", visits=3, size=496, modality="FAF")
    for n, (visit, date) in enumerate(zip(visits, ("11/02/2013", "03/12/2014", "07/08/2016"), strict=True)):
        write(tmp_path / f"P7/{n}.jpg", exports.export(f"{date}, OD", "BAF 30° ART(50)", image=visit.pixels, mark=11))
    reader = new_reader()
    dates = to_signed_report(reader, tmp_path / "P7", tmp_path / "report.pdf", "Day first: 11 Feb 2013")
    assert dates == ["2013-02-11", "2014-12-03", "2016-08-07"]
    assert reader.session.study.notes.day_first is True


@needs_data
def test_three_real_exports_to_a_signed_report(new_reader, tmp_path):
    reader = new_reader()
    dates = to_signed_report(reader, DATA / "atrophy/faf-series/images", tmp_path / "report.pdf")
    assert dates == ["2013-02-11", "2017-02-27", "2020-02-24"]
    assert reader.session.series.modality == "FAF"


def test_a_watched_folder_from_arrival_to_filing(reader, new_reader, eye, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(folder_watch, "LOOK_SECONDS", 0.1)
    folder = tmp_path / "exports"
    write(folder / "1.png", eye.visits[3].pixels // 2 + 40)
    write(folder / "2.png", plain.picture(3, eye=1))
    write(folder / "Q_OD_2024-02-01_IR.png", plain.picture(3))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(folder))
    reader.menu("Watch a folder")
    bar = reader.window.watch_bar
    study = reader.session.study
    reader.wait(lambda: bar.new.isVisible() and bar.waiting.isVisible())
    assert [line.listing.patient.code for line in reader.lines() if line.unseen] == ["Q"]
    reader.wait(lambda: is_up_to_date(study, 2))
    assert reader.session.result.patient.code == "P1"
    reader.press("1 new")
    assert reader.session.result.patient.code == "Q"
    reader.wait(bar.new.isHidden)

    reader.press("2 waiting for a patient")
    dialog = reader.dialog
    assert "right eye of P1" in dialog.comparison.finding.text()
    assert all(picture.isVisible() for picture in dialog.comparison.pictures)
    reader.press("Same eye")
    reader.click_row(1, tick=True)
    reader.click_row(0)
    reader.type_in(dialog.form.choices["modality"].lineEdit(), "ir")
    reader.type_in(dialog.form.lines["date"], "28.2.2025")
    QTest.keyClick(dialog.form.lines["date"], Qt.Key.Key_Return)
    assert QApplication.activeModalWidget() is dialog
    reader.press("Import")
    reader.wait(lambda: reader.session.visit.file == "1.png" and bar.waiting.text() == "1 waiting for a patient")
    filed = facts_of(study, reader.session.visit)
    assert (filed.patient, filed.eye, filed.modality, str(filed.date)) == ("P1", "OD", "NIR", "2025-02-28")

    reader.window.close()
    for watched in (folder, None):
        again = new_reader()
        again.window.reopen_last()
        watch = again.window.watch_bar.watch
        assert (watch and watch.folder) == watched
        if watch:
            again.menu("Stop watching")
        again.window.close()


def test_an_import_does_not_take_the_screen_from_a_reader_who_has_gone_on(reader, tmp_path):
    write(tmp_path / "new/Q_OD_2024-02-01_IR.png", plain.picture(3))
    reader.drop(tmp_path / "new")
    confirm = reader.dialog.ok.text()
    with patch.object(Job, "messages", return_value=[]):  # however quick the import is, the reader is quicker
        reader.press(confirm)
        reader.key("Right")
    reader.settle()
    assert (reader.session.result.patient.code, reader.session.index) == ("P1", 1)
    assert reader.told.startswith("Added 1 image")
