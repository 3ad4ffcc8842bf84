"""Each tool, with real clicks, and the lock on a signed visit."""

from functools import partial

import numpy as np
import pytest
from PySide6.QtWidgets import QLineEdit

from fundus_viewer.gui.canvas.tools import Brush
from fundus_viewer.imaging.basics import deepest, region_at
from fundus_viewer.imaging.display import smooth_borders


def area(reader):
    return reader.session.current.area_mm2


def noted_mm2(reader):
    return float(reader.canvas.note.removesuffix(" mm²").replace("−", "-"))


def test_the_painting_tools(reader):
    session, start = reader.session, reader.session.outline
    inside = deepest(start)
    reader.drag(inside)
    assert session.current.status == "proposed"
    reader.key("R")
    reader.drag(inside)
    assert np.array_equal(session.outline, start & ~region_at(start, inside))
    reader.key("Ctrl+Z")
    assert np.array_equal(session.outline, start)
    reader.key("Ctrl+Shift+Z")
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
    assert session.current.reading.action == "copy from previous"
    assert area(reader) == pytest.approx(first, rel=0.03)


def test_a_click_and_a_grown_region_are_previewed_and_stop_at_a_barrier(reader):
    session = reader.session
    x, y = inside = deepest(session.outline)
    focus = region_at(session.outline, inside)
    reader.key("R")
    reader.drag(inside)
    reader.settle()
    without = area(reader)
    reader.key("C")
    reader.hover(inside)
    reader.wait(lambda: reader.canvas.note)
    promised = noted_mm2(reader)
    assert area(reader) == without
    reader.drag(inside)
    assert area(reader) - without == pytest.approx(promised, abs=0.006)
    assert session.outline[focus].mean() > 0.8
    reader.key("Ctrl+Z")

    seen = []
    pull = inside, (x + 20, y), (x + 110, y)
    reader.drag(*pull, then=lambda: seen.append(noted_mm2(reader)))
    assert area(reader) - without == pytest.approx(seen[0], abs=0.02)
    assert session.outline[focus].mean() > 0.7
    assert session.current.reading.action == "grow by grey level"
    reader.key("Ctrl+Z")

    reader.key("A")
    reader.drag((x + 4, 5), (x + 4, 200), (x + 4, 380))
    reader.key("C")
    for gesture in ([inside], pull):
        reader.drag(*gesture)
        added = session.outline & focus
        assert (added[:, : x - 1].any(), added[:, x + 5 :].any()) == (True, False)
        reader.key("Ctrl+Z")
    reader.key("A")
    reader.drag((20, 20))
    assert session.barriers == []


def test_an_edge_is_dragged_out_and_in(reader):
    session = reader.session
    start = session.outline
    line = max(smooth_borders(start), key=len)
    x, y = np.rint(line[line[:, 0].argmin()]).astype(int).tolist()
    reader.key("D")
    reader.drag((x, y), (x - 5, y), (x - 10, y))
    assert (session.outline[y, x - 8], session.outline[y, x - 13], (start > session.outline).any()) == (
        True,
        False,
        False,
    )
    reader.key("Ctrl+Z")
    reader.drag((x, y), (x + 4, y), (x + 8, y))
    assert (session.outline[y, x : x + 6].any(), session.outline[y, x + 11]) == (False, True)
    assert not (session.outline > start).any()


def test_a_signature_needs_a_name_and_locks_the_visit(new_reader, analysed):
    reader = new_reader(name=None)
    reader.open(analysed.folder)
    session = reader.session
    inside = deepest(session.outline)
    reader.key("R")
    reader.key("S")
    assert session.current.status == "proposed"
    reader.type_in(reader.dialog.findChild(QLineEdit), "Dr Demo")
    reader.press("That is me")
    assert (session.result.visits[0].seal.reader, session.index) == ("Dr Demo", 1)

    reader.key("Left")
    signed = session.current
    for key in ("R", "B", "C", "V", "Ctrl+Z"):
        reader.key(key)
        reader.drag(inside)
    assert session.current == signed
    reader.press("Reopen")
    assert session.current.status == "corrected"
    reader.key("Ctrl+Z")
    assert session.current.seal == signed.seal
    reader.press("Reopen")
    reader.drag(inside)
    assert area(reader) < signed.area_mm2


def test_a_key_in_the_middle_of_a_stroke_abandons_it(reader):
    for key in ("Esc", "Space", "Right", "E", "Backspace"):
        reader.key("B")
        reader.drag((30, 200), (40, 230), then=partial(reader.key, key))
        assert {one.status for one in reader.session.result.visits} == {"proposed"}, key
        assert not reader.canvas.drawings["gesture"]


def test_a_task_and_its_instruction_end_with_its_tool(reader):
    reader.key("Right")
    for task in ("Align by hand", "Draw the dividing line"):
        reader.menu(task)
        assert reader.told
        reader.key("B")
        assert (reader.told, reader.space.panes.second.canvas.isVisible()) == ("", False)
        assert reader.space.tools.buttons["Brush"].isChecked()
        assert isinstance(reader.canvas.tool, Brush)
