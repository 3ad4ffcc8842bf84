"""The reading screen, and the Methods workspace."""

import re

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QLineEdit, QMenu, QTableWidget

from fundus_viewer.gui.canvas import colours
from fundus_viewer.imaging.basics import deepest, region_at
from fundus_viewer.imaging.display import AMBER_RGB, BLUE_RGB
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import move
from fundus_viewer.workflows.review import facts
from tests.gui.driver import LEFT


def area(reader):
    return reader.session.current.area_mm2


def drawn(canvas):
    """The colours of the lines over the image."""
    return {drawing.colour for drawing in canvas.drawings["layers"] if len(drawing.lines)}


def test_the_w_net_from_run_to_mapped_growth_and_all_is_kept(new_reader, images):
    reader = new_reader()
    reader.drop(images)
    assert reader.dialog.table.rowCount() == 4
    reader.press("Import")
    reader.settle()
    assert reader.session.index == 3
    reader.session.go_to(0)
    proposed = reader.session.result
    reader.press("Methods")
    reader.choose_method("W-net")
    reader.press("Run on this eye")
    reader.settle()
    brightest = reader.session.answered(reader.session.current).area_mm2
    assert reader.method_cells("W-net")[1] == f"{brightest:.2f} mm²"
    assert reader.method_cells("Atrophy network")[1] == f"{area(reader):.2f} mm²"
    assert {AMBER_RGB, BLUE_RGB} <= drawn(reader.canvas)
    reader.choose_method("Kanezaki")
    assert BLUE_RGB not in drawn(reader.canvas)
    reader.choose_method("W-net")
    reader.press("middle")
    assert reader.space.panes.main.display.preview.sum() > reader.session.answered(reader.session.current).mask().sum()
    assert reader.session.result == proposed
    reader.press("Map class to lesion")
    reader.settle()
    mapped = area(reader)
    assert mapped > brightest
    assert {one.outline.classes for one in reader.session.result.visits} == {(1, 2)}
    assert reader.session.result.growth.area != proposed.growth.area
    reader.key("Right")
    reader.press("middle")
    reader.press("This visit only")
    overridden = area(reader)

    reader.press("Reading")
    reader.key("Left")
    reader.press("Brush")
    reader.drag((30, 200), (40, 230), (30, 260))
    painted = area(reader)
    assert painted > mapped
    assert reader.session.outline[230, 40]
    reader.drag((60, 30), (90, 30))
    reader.press("Undo")
    assert area(reader) == painted
    reader.settle()
    assert [one.status for one in reader.session.result.visits] == ["corrected", "corrected", "proposed", "proposed"]
    reader.window.close()

    again = new_reader()
    again.window.reopen_last()
    again.choose_line(0)
    again.session.go_to(1)
    assert area(again) == overridden
    again.key("Left")
    assert again.space.results.area.value.text().endswith(f"{painted:.2f} mm²")
    again.key("Ctrl+Z")
    assert area(again) == mapped
    before = again.session.outline
    again.press("Methods")
    again.key("K")
    again.drag(point := deepest(again.session.classes_of(again.session.current) == 2))
    assert np.array_equal(
        before > again.session.outline, before & region_at(again.session.classes_of(again.session.current) == 2, point)
    )


def test_from_a_dropped_folder_to_a_signed_report(new_reader, tmp_path):
    write_series(tmp_path / "visits", visits=8, size=256)
    reader = new_reader()
    reader.drop(tmp_path / "visits")
    reader.press(reader.dialog.ok.text())
    reader.settle()
    reader.finish_reading()
    reader.save_letter(tmp_path / "report.pdf")
    assert reader.session.result.signed
    assert reader.session.study.folder.name == "Clinic"
    assert (tmp_path / "report.pdf").read_bytes().startswith(b"%PDF")
    assert reader.actions <= 13


def test_the_outline_lies_on_the_image_at_any_zoom(reader):
    canvas = reader.canvas
    pixels = reader.session.scan.pixels
    spot = deepest(reader.session.outline)
    reader.space.layer_menu.fill.setValue(0)
    for turns in (0, 8):
        place = canvas.on_screen(spot)
        wheel = place, place, QPoint(), QPoint(0, 120 * turns), Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(canvas.surface, QWheelEvent(*wheel, Qt.ScrollPhase.NoScrollPhase, False))
        assert (canvas.on_screen(spot) - place).manhattanLength() < 0.01
        QTest.qWait(50)
        screen = canvas.grab().toImage()
        places = np.random.default_rng(0).uniform(60, canvas.height() - 60, (400, 2)).round()
        places[:, 0] += (canvas.width() - canvas.height()) // 2
        seen = [QColor(screen.pixel(int(x), int(y))).blue() for x, y in places]

        def likeness(shift, places=places, seen=seen):
            points = np.rint([move(np.linalg.inv(canvas.to_screen), place + 0.5) for place in places] + np.array(shift))
            return np.corrcoef(seen, pixels[points[:, 1].astype(int), points[:, 0].astype(int)])[0, 1]

        assert likeness((0, 0)) > max(0.9, *(likeness(shift) for shift in ((2, 0), (-2, 0), (0, 2), (0, -2))))


def test_a_stroke_lands_on_the_visits_own_pixels_and_leaves_plain_lesions_elsewhere(reader):
    reader.key("Right")
    place = deepest(reader.session.outline)
    before = [one.area_mm2 for one in reader.session.result.visits]
    reader.key("R")
    reader.drag(place)
    assert not reader.session.outline[place[::-1]]
    reader.key("Left")
    assert area(reader) == pytest.approx(before[0], rel=0.05)


def test_layers_and_flicker(reader):
    canvas = reader.canvas
    reader.key("Right")
    for key in "PNOGUY":
        reader.key(key)
    assert {AMBER_RGB, BLUE_RGB, colours.NEW, colours.FORECASTS[2]} <= drawn(canvas)
    assert "not a measurement" in reader.space.panes.main.legend.text()
    reader.key("U")
    assert len(np.unique(canvas.layers.tint.data.reshape(-1, 4), axis=0)) == 5
    QTest.keyPress(reader.window, Qt.Key.Key_H)
    assert (drawn(canvas), canvas.layers.tint.visible) == (set(), False)
    QTest.keyRelease(reader.window, Qt.Key.Key_H)
    shown = canvas.layers.image.data.copy()
    reader.key("B")
    reader.key("Space")
    assert (np.array_equal(canvas.layers.image.data, shown), canvas.tool) == (False, None)
    reader.key("Space")
    assert np.array_equal(canvas.layers.image.data, shown)
    assert canvas.tool is not None
    reader.space.layer_menu.contrast.setValue(25)
    before, after = (np.ptp(np.percentile(image, (40, 70))) for image in (shown, canvas.layers.image.data))
    assert after == pytest.approx(2 * before, rel=0.15)
    for key in ("Ctrl+Del", "Ctrl+Y", "Ctrl+E", "Ctrl+G"):
        reader.key(key)
    assert (len(canvas.layers.viewer.layers), canvas.layers.viewer.canvas.grid.enabled) == (2, False)


def test_the_second_pane_follows_the_first(reader):
    session = reader.session
    reader.key("Right")
    reader.key("2")
    panes = reader.space.panes
    assert panes.second.display.subject.one is session.result.visits[0]
    panes.camera.magnify(3, (150, 150))
    first, second = (
        pane.canvas.on_screen(move(pane.display.subject.from_world, (100, 120))) for pane in (panes.main, panes.second)
    )
    assert (first - second).manhattanLength() < 1.5
    reader.hover((140, 150))
    assert move(session.current.transform, panes.camera.cursor) == pytest.approx((140, 150))
    reader.key("Right")
    assert panes.second.display.subject.one is session.result.visits[1]
    facts.correct_visit(session.study, session.study.visit(4), {"eye": "OS"})
    reader.key("W")
    assert (panes.second.display.subject.one.visit.id, panes.second.canvas.shows_cursor) == (4, False)
    assert "Left eye" in reader.space.comparison.chooser.currentText()
    reader.key("2")
    assert panes.second.canvas.isHidden()
    assert QApplication.activeModalWidget() is None


def test_the_chart_and_the_timeline_lead_to_visits(reader):
    chart = reader.space.results.chart
    QTest.mouseClick(chart, LEFT, pos=chart.place_of(3).toPoint())
    assert reader.session.visit.id == 3
    timeline = reader.space.timeline
    QTest.mouseClick(timeline, LEFT, pos=QPointF(timeline.places()[1], 30).toPoint())
    assert reader.session.index == 1
    change = area(reader) - reader.session.result.visits[0].area_mm2
    assert reader.space.results.area.detail.text().startswith(f"+{change:.2f} mm² since 8 Mar 2021")


def test_overrides_change_the_measures_at_once(reader):
    session = reader.session
    reader.press("Fovea")
    reader.drag(deepest(session.outline))
    assert reader.space.results.fovea.value.text() == "Fovea involved"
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
    for canvas, transform in ((reader.space.panes.second.canvas, np.eye(3)), (reader.canvas, true)):
        for point in ((60, 60), (320, 90), (150, 330)):
            reader.drag(move(transform, point), canvas=canvas)
    assert reader.space.panes.second.canvas.isHidden()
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
    reader.press("Methods")
    reader.choose_method("Kanezaki")
    reader.press("Run on this eye")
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
    assert reader.space.bar.patient.text().startswith("<b>&Müller")
    assert reader.space.bar.patient.textFormat() == Qt.TextFormat.PlainText
    assert "pixels" in reader.space.results.area.value.text()


def test_a_broken_method_is_named_also_to_a_reader_who_lingers_on_the_list(strangers, new_reader, analysed):
    reader = new_reader()
    reader.window.open_path(analysed.folder)
    reader.wait(lambda: reader.window.screens.built_space)
    reader.choose_line(0)
    assert "absent could not be loaded" in reader.told


def test_a_strangers_method_is_offered_compared_and_adopted(strangers, reader):
    assert "absent could not be loaded" in reader.told
    reader.press("Methods")
    reader.choose_method("Otsu")
    assert reader.space.methods.form.asdict()["classes"] == 3
    reader.press("Try all on this visit")
    reader.settle()
    assert reader.method_cells("Otsu")[2].endswith("%")
    reader.choose_method("faulty")
    assert "faulty failed" in reader.space.methods.outcome.text()
    reader.choose_method("Chan")
    reader.press("Use for this visit")
    assert (reader.session.current.run.method, reader.session.current.status) == ("chan-vese", "corrected")


def test_blind_grading_in_the_window(reader):
    def become(name):
        reader.window.reader.click()
        reader.dialog.findChild(QLineEdit).setText(name)
        reader.press("That is me")
        reader.patients.filters["To sign"].setChecked(False)
        reader.choose_line(0)
        reader.session.go_to(0)
        reader.settle()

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
    reader.key("S")
    assert (reader.session.current.status, reader.space.panes.main.caption.text()[:4]) == ("proposed", "B · ")
    reader.press("Start from the outline of B")
    assert area(reader) < proposed


def test_the_window_fits_and_speaks_clinically(reader):
    reader.window.resize(1366, 700)
    for work in ("Train", "Disc", "Methods", "Reading"):
        reader.press(work)
        for control in (b for b in reader.window.findChildren(QAbstractButton) if b.isVisible()):
            assert control.width() >= control.minimumSizeHint().width(), control.text()
    assert (reader.window.width(), reader.window.height()) == (1366, 700)
    place = reader.canvas.geometry()
    reader.window.tell("A long sentence. " * 30)
    QTest.qWait(10)
    message = reader.window.message.text
    assert (reader.canvas.geometry(), message.height() >= message.heightForWidth(message.width())) == (place, True)
    reader.key("F1")
    texts = [w.text() for kind in (QLabel, QAbstractButton) for w in reader.window.findChildren(kind) if w.isVisible()]
    texts += [action.text() for menu in reader.window.findChildren(QMenu) for action in menu.actions()]
    assert "Sign this visit and go to the next" in texts
    assert not re.findall(r"napari|\bNone\b|\bTrue\b|affine|tensor|epoch|\w_\w", " ".join(texts))
