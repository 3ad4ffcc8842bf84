"""The tools with which an outline is corrected."""

from collections.abc import Callable

from fundus_viewer.arrays import Mask, Point
from fundus_viewer.gui.canvas import colours, tools
from fundus_viewer.gui.canvas.editing_tools import BarrierTool, ClickTool, EdgeTool
from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.panels.toolbox import Toolbox
from fundus_viewer.imaging.basics import region_at
from fundus_viewer.imaging.regions import enclosed
from fundus_viewer.workflows.review import overrides

LOOK = "hand-back-right-outline", "Look", "Q", "Look without changing anything; drag to move the image", None


class ReadingTools(Toolbox):
    def __init__(self, panes: Panes) -> None:
        super().__init__(panes)
        self._session = session = panes.session
        size = self.size_slider.value
        self.click_tool = ClickTool(panes, session)
        self.add(*LOOK)
        tip = "Click to add or remove the region that hovering shows; press and drag to grow one by grey level"
        self.add("cursor-default-click-outline", "Click", "C", tip, self.click_tool, edits=True)
        edge = EdgeTool(panes, session, size)
        self.add("vector-curve", "Edge", "D", "Drag the outline to where it belongs", edge, edits=True, sized=True)
        tip = "Draw a line that Click does not cross; a click removes all such lines"
        self.add("fence", "Barrier", "A", tip, BarrierTool(panes, session), edits=True)
        brush = tools.Brush(panes, size, colours.ADDED, self._adding("brush"))
        self.add("brush", "Brush", "B", "Paint lesion", brush, edits=True, sized=True)
        eraser = tools.Brush(panes, size, colours.REMOVED, self._removing("eraser"))
        self.add("eraser", "Eraser", "E", "Erase lesion", eraser, edits=True, sized=True)
        lasso = tools.Lasso(panes, colours.ADDED, self._adding("lasso"))
        self.add("lasso", "Lasso", "L", "Draw around what is lesion", lasso, edits=True)
        scissors = tools.Lasso(panes, colours.REMOVED, self._removing("cut out"))
        self.add("content-cut", "Cut out", "X", "Draw around what is not lesion", scissors, edits=True)
        self.add(
            "format-color-fill", "Fill", "F", "Click a hole to fill it", tools.Pointer(panes, self._fill), edits=True
        )
        remover = tools.Pointer(panes, self._remove_focus)
        self.add("close-circle-outline", "Remove", "R", "Click a focus to remove it whole", remover, edits=True)
        self.add("crosshairs", "Fovea", "Z", "Click the centre of the fovea", tools.Pointer(panes, self._place_fovea))
        tip = "Start from the previous visit's outline"
        self._copy = self.add_command("content-duplicate", "Previous", "V", tip, session.copy_previous)
        self._undo = self.add_command("undo", "Undo", "Ctrl+Z", "Undo this visit's last change", session.undo)
        self._redo = self.add_command(
            "redo", "Redo", "Ctrl+Shift+Z", "Redo this visit's last undone change", session.redo
        )
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        session.opened.connect(self.choose)
        self._follow()

    def _follow(self) -> None:
        session = self._session
        is_open = not (session.locked or session.image_fault)
        self.lock(not is_open)
        self._undo.setEnabled(is_open and session.can_undo)
        self._redo.setEnabled(is_open and session.can_redo)
        self._copy.setEnabled(is_open and (session.previous is not None or (session.renewing and session.index > 0)))

    def _adding(self, action: str) -> Callable[[Mask], None]:
        return lambda region: self._session.correct(self._session.outline | region, action)

    def _removing(self, action: str) -> Callable[[Mask], None]:
        return lambda region: self._session.correct(self._session.outline & ~region, action)

    def _fill(self, point: Point) -> None:
        self._adding("fill")(enclosed(self._session.outline, point))

    def _remove_focus(self, point: Point) -> None:
        self._removing("remove focus")(region_at(self._session.outline, point))

    def _place_fovea(self, point: Point) -> None:
        self.choose()
        if self._session.can_click(point):
            self._session.do(overrides.place_fovea, point)
