import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication

from fundus_viewer.gui.canvas.b_scan import BScanView
from fundus_viewer.simulation.oct import raster
from fundus_viewer.workflows.review.oct import PlacedVolume

LEFT = Qt.MouseButton.LeftButton
Y, X = np.indices((300, 300))
LESION = np.hypot(X - 149.5, Y - 149.5) < 40


@pytest.fixture
def view(qtbot):
    """21 B-scans from x = 49.5 to 249.5, ten pixels apart. Each is as grey as ten times its number."""
    scans = np.broadcast_to(10 * np.arange(21, dtype=np.uint8)[:, None, None], (21, 100, 200))
    view = BScanView()
    qtbot.addWidget(view)
    view.resize(416, 500)
    view.set_volume(PlacedVolume(scans, raster(300, 21), um_per_row=20, um_per_column=30))
    view.set_outline(LESION)
    view.show()
    view.results = []
    view.corrected.connect(view.results.append)
    return view


def drag(qtbot, view, start, end, release=True):
    first, last = (QPoint(round(view.x_of(position)), 250) for position in (start, end))
    qtbot.mousePress(view, LEFT, pos=first)
    qtbot.mouseMove(view, last)
    if release:
        qtbot.mouseRelease(view, LEFT, pos=last)


def turn_wheel(view, angle):
    keys, phase = Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase
    event = QWheelEvent(QPointF(), QPointF(), QPoint(), QPoint(0, angle), Qt.MouseButton.NoButton, keys, phase, False)
    QApplication.sendEvent(view, event)


def test_it_shows_the_scan_under_the_cursor_and_the_wheel_steps_upwards(view):
    steps = []
    view.scan_changed.connect(steps.append)
    view.show_point((99.5, 121))
    assert (view.scan, view.cursor_position) == (13, pytest.approx(0.25))
    for angle in (120, 60, 60, -120, 2400):
        turn_wheel(view, angle)
    assert steps == [13, 14, 15, 14, 20]
    assert view.grab().toImage().pixelColor(300, 250).red() == 200
    assert view.picture_rect().height() == pytest.approx(view.picture_rect().width())


def test_dragging_a_mark_corrects_the_outline_there_and_on_no_other_scan(qtbot, view):
    assert view.extents == [pytest.approx((0.3, 0.7))]
    drag(qtbot, view, 0.7, 0.8)
    (outline,) = view.results
    assert view.extents == [pytest.approx((0.3, 0.8), abs=0.006)]
    assert (outline >= LESION).all()
    assert all(view.volume.extents(n, outline) == view.volume.extents(n, LESION) for n in range(21) if n != 10)
    drag(qtbot, view, 0.3, 0.95)
    assert (len(view.results), view.extents) == (2, [])


def test_a_click_a_cancelled_drag_and_a_signed_visit_change_nothing(qtbot, view):
    drag(qtbot, view, 0.71, 0.71)
    drag(qtbot, view, 0.5, 0.9)
    drag(qtbot, view, 0.7, 0.9, release=False)
    qtbot.keyClick(view, Qt.Key.Key_Escape)
    qtbot.mouseRelease(view, LEFT)
    view.set_read_only(True)
    drag(qtbot, view, 0.7, 0.9)
    assert (view.results, view.extents) == ([], [pytest.approx((0.3, 0.7))])
