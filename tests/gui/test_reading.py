import re

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QFileDialog, QLabel, QLineEdit, QMenu, QScrollArea, QTableWidget

from fundus_viewer.gui.canvas.display import Ink
from fundus_viewer.gui.canvas.panes import Pane
from fundus_viewer.imaging.basics import deepest, region_at
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import move
from fundus_viewer.workflows.review import facts
from tests.gui.driver import LEFT

pytestmark = pytest.mark.xdist_group("one screen")


def area(reader):
    return reader.session.current.area_mm2


def test_open_run_map_paint_undo_close_reopen(new_reader, images):
    reader = new_reader()
    reader.drop(images)
    assert reader.dialog.table.rowCount() == 4
    reader.press("Import")
    reader.settle()
    proposed = reader.session.result
    reader.space.atrophy.method.methods.setCurrentText("W-net")
    reader.press("Run")
    reader.settle()
    brightest = reader.session.answered(reader.session.current).area_mm2
    assert Ink.GHOST in reader.space.canvas.lesion.data
    reader.press("middle")
    assert reader.space.display.preview.sum() > reader.session.answered(reader.session.current).mask().sum()
    assert reader.session.result == proposed
    reader.press("Map class to lesion")
    reader.settle()
    mapped = area(reader)
    assert mapped > brightest
    assert {one.outline.classes for one in reader.session.result.visits} == {(1, 2)}

    reader.press("Brush")
    reader.drag((30, 200), (40, 230), (30, 260))
    painted = area(reader)
    assert painted > mapped
    assert reader.session.outline[230, 40]
    reader.drag((60, 30), (90, 30))
    reader.press("Undo")
    assert area(reader) == painted
    reader.key("Right")
    reader.press("middle")
    reader.press("This visit only")
    overridden = area(reader)
    reader.settle()
    assert [one.status for one in reader.session.result.visits] == ["corrected", "corrected", "proposed", "proposed"]
    reader.window.close()

    again = new_reader()
    again.drop(images)
    again.settle()
    assert (again.session.index, area(again)) == (1, overridden)
    again.key("Left")
    assert area(again) == painted
    assert again.space.atrophy.area.text().endswith(f"{painted:.2f} mm²")
    again.key("Ctrl+Z")
    assert area(again) == mapped
    before = again.session.outline
    again.key("K")
    again.drag(point := deepest(again.session.classes_of(again.session.current) == 2))
    assert np.array_equal(
        before > again.session.outline, before & region_at(again.session.classes_of(again.session.current) == 2, point)
    )


def test_from_a_dropped_folder_to_a_signed_report_in_twelve_actions(new_reader, tmp_path, monkeypatch):
    write_series(tmp_path / "visits", visits=8, size=256)
    reader = new_reader()

    def save_dialog(*_):
        reader.actions += 1
        return str(tmp_path / "report.pdf"), ""

    monkeypatch.setattr(QFileDialog, "getSaveFileName", save_dialog)
    reader.drop(tmp_path / "visits")
    reader.press(reader.dialog.ok.text())
    reader.settle()
    reader.finish_reading()
    reader.press("Report…")
    reader.settle()
    assert reader.session.result.signed
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
    assert reader.actions <= 12


def test_every_correcting_tool(reader):
    session, start = reader.session, reader.session.outline
    inside = deepest(start)
    reader.drag(inside)
    assert not session.outline[inside[::-1]]
    reader.key("Ctrl+Z")
    assert np.array_equal(session.outline, start)
    reader.key("R")
    reader.drag(inside)
    assert np.array_equal(session.outline, start & ~region_at(start, inside))
    reader.key("L")
    reader.drag((20, 20), (80, 20), (80, 80), (20, 80))
    assert session.outline[:90, :90].sum() == pytest.approx(3600, rel=0.06)
    reader.key("X")
    reader.drag((40, 40), (60, 40), (60, 60), (40, 60))
    assert not session.outline[50, 50]
    reader.key("F")
    reader.drag((50, 50))
    assert session.outline[50, 50]
    reader.key("E")
    reader.drag((10, 50), (90, 50))
    assert not session.outline[50, 20:80].any()
    first = area(reader)
    reader.key("Right")
    reader.key("V")
    assert area(reader) == pytest.approx(first, rel=0.03)
    for key in ("Ctrl+Del", "Ctrl+Y", "Ctrl+E", "Ctrl+G"):
        reader.key(key)
    assert len(reader.space.canvas.viewer.layers) == 8
    assert not reader.space.canvas.viewer.canvas.grid.enabled


def test_a_stroke_lands_on_the_visits_own_pixels_and_leaves_plain_lesions_elsewhere(reader):
    reader.key("Right")
    place = deepest(reader.session.outline)
    before = [one.area_mm2 for one in reader.session.result.visits]
    reader.key("R")
    reader.drag(place)
    assert not reader.session.outline[place[::-1]]
    reader.key("Left")
    assert area(reader) == pytest.approx(before[0], rel=0.05)


def test_layers_and_comparisons(reader):
    canvas, space = reader.space.canvas, reader.space
    reader.key("Right")
    for key in "PNOGU":
        reader.key(key)
    assert {Ink.GHOST, Ink.NEW, Ink.BORDER} <= set(np.unique(canvas.lesion.data))
    assert (canvas.onset.data.max(), canvas.doubt.visible) == (4, True)
    assert len(canvas.guides.data) > 200
    QTest.keyPress(reader.window, Qt.Key.Key_H)
    assert not canvas.lesion.visible
    QTest.keyRelease(reader.window, Qt.Key.Key_H)
    shown = canvas.grey.data.copy()
    reader.key("Space")
    assert not np.array_equal(canvas.grey.data, shown)
    reader.key("Space")
    assert (np.array_equal(canvas.grey.data, shown), canvas.lesion.visible) == (True, True)
    space.layers.contrast.setValue(25)
    before, after = (np.ptp(np.percentile(image, (40, 70))) for image in (shown, canvas.grey.data))
    assert after == pytest.approx(2 * before, rel=0.15)

    reader.key("2")
    left, right = reader.dialog.findChildren(Pane)
    on_left, on_right = (
        move(p.to_screen() @ one.transform, (100, 120))
        for p, one in zip((left, right), reader.session.result.visits, strict=False)
    )
    assert on_left == pytest.approx(on_right, abs=1.5)
    reader.press("Close")
    facts.correct_visit(reader.session.study, reader.session.study.visit(4), {"modality": "FAF"})
    reader.key("W")
    assert len(reader.dialog.findChildren(Pane)) == 2


def test_overrides_change_the_measures_at_once(reader):
    session = reader.session
    reader.menu("Place the fovea")
    reader.drag(deepest(session.outline))
    assert "fovea involved" in reader.space.atrophy.about.text()
    before = area(reader)
    reader.menu("Measure the 200")
    reader.drag((100, 300), (120, 300))
    reader.settle()
    assert (area(reader), session.current.withheld) == (None, Flag.SCALE_CONFLICT)
    reader.press("This image's scale is right" + f" ({session.visit.scale.mean:.3g} µm)")
    reader.settle()
    assert area(reader) == pytest.approx(before * (10 / 22.92) ** 2, rel=0.12)

    reader.key("Right")
    true = session.current.transform
    reader.menu("Align by hand")
    for pane, transform in zip(reader.dialog.findChildren(Pane), (np.eye(3), true), strict=True):
        for point in ((60, 60), (320, 90), (150, 330)):
            QTest.mouseClick(pane, LEFT, pos=QPointF(*move(pane.to_screen() @ transform, point)).toPoint())
    reader.press("Align")
    assert session.current.alignment.by_hand
    assert session.current.transform == pytest.approx(true, abs=1.5)

    reader.key("I")
    date = reader.dialog.findChildren(QLineEdit)[1]
    date.setText("3/4/2025")
    reader.press("Save")
    assert "day-first or month-first" in reader.dialog.message.text()
    date.setText("2025-04-03")
    reader.press("Ungradable: leave it out of the growth")
    reader.press("Save")
    reader.settle()
    assert (session.index, session.current.status, session.current.left_out) == (3, "ungradable", Flag.UNGRADABLE)
    reader.key("M")
    assert reader.dialog.findChildren(QTableWidget)[0].rowCount() == 3


def test_cancel_leaves_the_outlines_as_they_were(reader):
    before = reader.session.result
    reader.space.atrophy.method.methods.setCurrentText("Kanezaki")
    reader.press("Run")
    reader.wait(lambda: reader.window.runner.findChild(QLabel).text() != "Starting")
    reader.press("Cancel")
    reader.settle()
    assert (reader.session.result, reader.session.look) == (before, None)


def test_the_preview_asks_what_is_unknown_and_confirms_what_was_guessed(new_reader, images):
    (images / "visits.csv").unlink()
    (images / "bad.png").write_text("no image")
    reader = new_reader()
    reader.drop(images)
    dialog = reader.dialog
    assert "guessed" in dialog.table.item(0, 1).text()
    reader.press("Import")
    assert "kind of image" in dialog.message.text()
    dialog.form.choices["modality"].setCurrentText("infrared")
    dialog.form.choices["eye"].setCurrentText("right eye")
    dialog.form.lines["patient"].setText("<b>&Müller")
    reader.press("Import")
    reader.settle()
    assert reader.session.result.flags == (Flag.NO_DATE, Flag.NO_SCALE)
    assert reader.space.title.text().startswith("<b>&Müller")
    assert reader.space.title.textFormat() == Qt.TextFormat.PlainText
    assert "pixels" in reader.space.atrophy.area.text()


def test_a_strangers_method_is_offered_compared_and_adopted(strangers, reader):
    methods = reader.space.atrophy.method.methods
    assert "absent could not be loaded" in reader.window.message.text()
    methods.setCurrentText("Otsu")
    assert reader.space.atrophy.method.form.asdict()["classes"] == 3
    reader.key("S")
    reader.key("Left")
    reader.menu("The methods on this visit")
    texts = [widget.text() for widget in reader.dialog.findChildren(QLabel)]
    assert sum("F1" in text for text in texts) == 6
    assert any("faulty failed" in text for text in texts)
    [b for b in reader.dialog.findChildren(QAbstractButton) if b.text() == "Use this"][1].click()
    assert reader.dialog.windowTitle() == "Reopen what is signed?"
    reader.press("Change and reopen")
    assert (reader.session.current.run.method, reader.session.current.status) == ("chan-vese", "corrected")


def test_blind_grading_in_the_window(reader):
    def become(name):
        reader.window.reader.click()
        reader.dialog.findChild(QLineEdit).setText(name)
        reader.press("Save")
        reader.settle()
        reader.session.go_to(0)

    reader.menu("Protocol")
    for line, name in zip(reader.dialog.findChildren(QLineEdit)[-2:], "BC", strict=True):
        line.setText(name)
    reader.press("Save")
    reader.settle()
    proposed = area(reader)
    become("B")
    reader.key("R")
    reader.drag(deepest(reader.session.outline))
    reader.finish_reading()
    become("C")
    assert area(reader) == proposed
    reader.key("S")
    become("D")
    reader.menu("Agreement")
    reader.dialog.findChild(QTableWidget).cellClicked.emit(0, 0)
    reader.press("Use this")
    assert area(reader) < proposed


def test_the_window_fits_and_speaks_clinically(reader):
    reader.window.resize(1366, 700)
    for tab in range(3):
        reader.tab(tab)
        for scroller in (s for s in reader.window.findChildren(QScrollArea) if s.isVisible()):
            assert scroller.widget().size() == scroller.viewport().size()
        for control in (b for b in reader.window.findChildren(QAbstractButton) if b.isVisible()):
            assert control.width() >= control.minimumSizeHint().width(), control.text()
    assert (reader.window.width(), reader.window.height()) == (1366, 700)
    reader.key("F1")
    texts = [w.text() for kind in (QLabel, QAbstractButton) for w in reader.window.findChildren(kind) if w.isVisible()]
    texts += [action.text() for menu in reader.window.findChildren(QMenu) for action in menu.actions()]
    assert "Sign this visit and go to the next" in texts
    assert not re.findall(r"napari|\bNone\b|\bTrue\b|affine|tensor|epoch|\w_\w", " ".join(texts))
