from PySide6.QtCore import QPoint, Qt

from fundus_viewer.gui.panels.growth_chart import GrowthChart
from fundus_viewer.reports.chart import Chart, Spot
from tests.gui.driver import hover_over

SPOTS = tuple(Spot(737_000 + 365 * n, 2.0 + n, 10 + n, f"<b>Visit {n}") for n in range(4))


def shown(qtbot):
    widget = GrowthChart()
    qtbot.addWidget(widget)
    widget.resize(330, 190)
    widget.show_chart(Chart("Area", spots=SPOTS, fellow=(Spot(737_000, 5.0, 99, "Left eye"),), fellow_name="Left eye"))
    with qtbot.waitExposed(widget):
        widget.show()
    return widget


def test_a_click_chooses_a_visit_of_this_eye_only(qtbot):
    widget = shown(qtbot)
    chosen = []
    widget.chosen.connect(chosen.append)
    fellow = QPoint(round(widget.place_of(10).x()), round(widget.place_of(13).y()))
    for place in (fellow, widget.place_of(12).toPoint() + QPoint(4, -3), QPoint(325, 160)):
        qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=place)
    assert chosen == [12]


def test_it_reads_out_marks_and_greys_itself(qtbot):
    widget = shown(qtbot)
    before = widget.grab().toImage()
    widget.mark(11)
    marked = widget.grab().toImage()
    hover_over(widget, widget.place_of(13))
    assert widget.readout.text == "<b>Visit 3"
    widget.set_updating(True)
    assert widget.readout is None
    assert before != marked != widget.grab().toImage()
    widget.set_updating(False)
    assert widget.grab().toImage() == marked
