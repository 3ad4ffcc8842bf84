"""An eye's autofluorescence, infrared and OCT in the window."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtTest import QTest

from fundus_viewer import api
from fundus_viewer.gui.canvas import colours
from fundus_viewer.imaging.basics import deepest
from fundus_viewer.simulation.folders import write_series
from fundus_viewer.study.frames import move
from tests.gui.driver import LEFT


def test_reading_autofluorescence_with_infrared_and_its_b_scans(new_reader, tmp_path):
    write_series(tmp_path / "in", visits=2, size=384, with_faf=True, b_scans=25)
    api.analyse(tmp_path / "in", tmp_path / "out", reports=False)
    reader = new_reader()
    reader.open(tmp_path / "out", visit=1)
    session = reader.session
    panes = reader.space.panes
    assert session.series.modality == "FAF"
    alone = reader.canvas.layers.image.data.mean()

    reader.key("3")
    second = panes.second
    infrared = second.display.backdrop
    assert (infrared.series.series.modality, infrared.days) == ("NIR", 0)
    spot = deepest(session.outline)
    assert infrared.shown.mask()[tuple(np.rint(move(infrared.transform, spot)).astype(int)[::-1])]
    reader.key("E")
    reader.drag(spot, (spot[0] + 8, spot[1]), canvas=second.canvas)
    assert not session.outline[spot[1], spot[0] + 4]
    reader.settle()
    reader.key("6")
    (only_there,) = (one for one in reader.canvas.drawings["layers"] if one.colour == colours.ONLY_THERE)
    assert any((line.min(axis=0) < spot).all() and (spot < line.max(axis=0)).all() for line in only_there.lines)
    reader.space.comparison.blend.setValue(100)
    assert reader.canvas.layers.image.data.mean() != pytest.approx(alone, abs=1)
    reader.key("Ctrl+Z")

    reader.press("OCT")
    assert (second.canvas.isVisible(), reader.space.settings.blend) == (False, 0)
    view = reader.space.oct.view
    reader.hover(spot)
    assert view.scan == view.volume.nearest(spot)[0]
    (line,) = reader.canvas.drawings["b-scan"][0].lines
    assert line[:, 1].mean() == pytest.approx(spot[1], abs=12)
    before = session.current.area_mm2
    start = QPoint(round(view.x_of(view.extents[0][0])), view.height() // 2)
    end = start - QPoint(25, 0)
    QTest.mousePress(view, LEFT, pos=start)
    QTest.mouseMove(view, end)
    QTest.mouseRelease(view, LEFT, pos=end)
    assert session.current.area_mm2 > before

    reader.key("5")
    assert "under Bruch" in panes.main.legend.text()
    assert reader.canvas.layers.tint.visible
    reader.press("NIR")
    assert (session.series.modality, session.index) == ("NIR", 1)
    assert "on the OCT" in reader.space.results.fovea.detail.text()
