"""What the window asks, offers and lets a reader take back."""

from functools import partial

from PySide6.QtWidgets import QLabel, QLineEdit, QTableWidget

from fundus_viewer.imaging.basics import deepest
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.listing import listings
from fundus_viewer.workflows.analysis.results import series_result
from tests.helpers import all_bytes, edit_sheet


def statuses(reader):
    return [one.status for one in reader.session.result.visits]


def test_reopening_is_asked_undone_and_kept_in_the_history(reader):
    reader.key("R")
    reader.drag(deepest(reader.session.outline))
    reader.key("Ctrl+Z")
    reader.finish_reading()
    reader.session.go_to(0)
    reader.key("I")
    reader.dialog.findChildren(QLineEdit)[1].setText("2021-03-01")
    reader.press("Save")
    assert any("8 Mar 2021" in text.text() for text in reader.dialog.findChildren(QLabel))
    reader.press("Change and reopen")
    assert statuses(reader) == ["corrected", "signed", "signed", "signed"]
    reader.press("Undo that")
    assert (statuses(reader), reader.session.visit.date.day) == (["signed"] * 4, 8)

    reader.menu("History")
    versions = reader.dialog.findChild(QTableWidget)
    reasons = [versions.item(row, 4).text() for row in range(versions.rowCount())]
    assert "reopened because the date of a visit was changed" in reasons
    versions.selectRow(reasons.index("remove focus"))
    area = versions.item(versions.currentRow(), 2).text()
    reader.press("Bring this version back")
    assert reader.dialog
    reader.press("Change and reopen")
    assert reader.space.results.area.value.text() == area


def test_a_mistyped_year_is_mended_in_one_click_and_the_fellow_eye_is_analysed_unasked(new_reader, images):
    last = (images / "visits.csv").read_text().splitlines()[-1].split(",")[3]
    edit_sheet(images, last, "2012" + last[4:])
    write_series(images / "other", "P2", seed=5, visits=1, size=256)
    reader = new_reader()
    reader.drop(images)
    reader.press(reader.dialog.ok.text())
    reader.settle()
    study = reader.session.study
    assert all(series_result(study, one.series.id).complete for one in listings(study))
    assert reader.patients.model.index(0, 7).data().startswith("1 to check")
    reader.press("Needs a look · 1")
    reader.choose_line(0)
    assert reader.session.current.withheld is Flag.OUT_OF_ORDER
    reader.press(reader.space.results.warnings.buttons[0].text())
    reader.settle()
    assert (str(reader.session.visit.date), reader.session.result.flags) == (last, ())


def test_an_unreadable_image_is_shown_blank_under_its_own_name_until_it_is_dropped_again(new_reader, analysed, eye):
    analysed.pixels.path(analysed.visit(2).pixels).unlink()
    reader = new_reader()
    reader.open(analysed.folder)
    reader.key("Right")
    pane = reader.space.panes.main
    assert (pane.canvas.layers.image.data.any(), "cannot be read" in pane.legend.text()) == (False, True)
    assert reader.space.results.area.value.text() == f"{reader.session.current.area_mm2:.2f} mm²"
    reader.key("S")
    assert "signed" not in statuses(reader)
    assert pane.legend.width() > pane.legend.height()
    thumbnails = reader.window.screens.thumbnails
    thumbnail = partial(thumbnails.of_image, reader.session.visit.pixels, reader.session.series.modality)
    reader.wait(lambda: thumbnail() is None and not thumbnails.busy)
    reader.drop(eye.images)
    reader.wait(lambda: reader.told == "Restored 1 image that the study had lost.")
    reader.settle()
    assert (pane.canvas.layers.image.data.any(), "cannot be read" in pane.legend.text()) == (True, False)
    reader.wait(lambda: thumbnail() is not None)
    reader.press("Patients")
    assert reader.window.screens.shows_list


def test_a_patient_is_renamed_and_deleted(reader):
    folder = reader.session.study.folder
    reader.menu("ID, name")
    for line, text in zip(
        reader.dialog.findChildren(QLineEdit), ("Secret 7", "Secret, Ann", "1941-05-06"), strict=True
    ):
        line.setText(text)
    reader.press("Save")
    assert reader.space.bar.patient.text().startswith("Secret 7")
    reader.menu("Delete this image")
    assert reader.dialog
    reader.press("Delete")
    reader.settle()
    assert (len(statuses(reader)), reader.session.result.complete) == (3, True)
    reader.menu("Delete this patient")
    assert reader.dialog
    reader.press("Delete")
    reader.wait(lambda: reader.window.screens is None)
    assert b"Secret" not in all_bytes(folder)
