"""What a reader does with both panes: align a visit by hand, and settle two blind readers' disagreement."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QPushButton

from fundus_viewer.arrays import Mask, Point
from fundus_viewer.errors import UserError
from fundus_viewer.gui.canvas.camera import Camera
from fundus_viewer.gui.canvas.display import Subject
from fundus_viewer.gui.canvas.pane import Pane
from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.canvas.tools import Pointer
from fundus_viewer.gui.widgets import button
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.reports import words
from fundus_viewer.workflows.review import overrides

LANDMARKS = 3
ALIGNING = (
    "Click the same three vessel forks, far apart and in the same order, on both images. "
    "A fourth click on one of them starts it again."
)


class PaneTasks(QObject):
    """A task also ends when the reader closes the second pane, takes a tool or goes to another visit."""

    def __init__(self, panes: Panes, tell: Callable[[str], None], take_up_tool: Callable[[], None]) -> None:
        super().__init__()
        self._panes = panes
        self._session = panes.session
        self._tell = tell
        self._take_up_tool = take_up_tool
        self._visit: int | None = None
        self._buttons: list[QPushButton] = []
        panes.refreshed.connect(self._follow)
        panes.second_closed.connect(self._closed)

    @property
    def is_under_way(self) -> bool:
        return self._visit is not None

    def give_up(self) -> None:
        if self._visit is not None:
            self._panes.close_second()

    def _begin(self, beside: VisitResult, caption: str, instruction: str) -> Pane:
        self._take_up_tool()
        pane = self._panes.open_second()
        self._visit = self._session.visit.id
        pane.display.other = Subject.of(self._session.result, beside)
        pane.fixed_caption = caption
        pane.refresh("")
        self._tell(instruction)
        return pane

    def _follow(self) -> None:
        if self._visit == self._session.visit.id:
            self._panes.second.refresh("")
        else:
            self.give_up()

    def _closed(self) -> None:
        if self._visit is None:
            return
        self._visit = None
        for pane in (self._panes.main, self._panes.second):
            pane.canvas.marks = []
            pane.display.preview = None
            pane.fixed_caption = ""
        while self._buttons:
            self._buttons[-1].hide()
            self._buttons.pop().deleteLater()
        self._tell("")
        self._take_up_tool()

    def align_by_hand(self) -> None:
        """Each pane zooms by itself meanwhile, since the two images are not known to match."""
        session = self._session
        reference = session.result.reference
        if reference is session.current:
            raise UserError("This is the reference visit; go to the visit that should be moved onto it.")
        second = self._begin(reference, f"Reference: {words.visit_name(session.result, reference)}", ALIGNING)
        second.canvas.attach(Camera())
        second.display.fit()
        canvases = second.canvas, self._panes.main.canvas

        def mark(number: int, point: Point) -> None:
            canvas = canvases[number]
            canvas.marks = [*(canvas.marks if len(canvas.marks) < LANDMARKS else []), point]
            canvas.surface.update()
            marks = [each.marks for each in canvases]
            if all(len(points) == LANDMARKS for points in marks):
                session.do(overrides.align_by_hand, reference.visit, *marks, then=self.give_up)

        second.canvas.use(Pointer(self._panes, partial(mark, 0)))
        self._panes.lend(Pointer(self._panes, partial(mark, 1)), self.give_up)

    def settle(self) -> None:
        """Two blind readers' outlines of the visit in view, one in each pane."""
        session = self._session
        if session.dispute is None:
            raise UserError("That disagreement has been settled meanwhile.")
        readings = session.dispute.first, session.dispute.second
        second = self._begin(
            session.current, "", "Start from one of the two readings, correct it if need be, and sign."
        )
        for pane, reading in zip((self._panes.main, second), readings, strict=True):
            name = reading.grader or reading.reader
            outline = session.study.mask(session.visit, reading.outline.mask).unpacked()
            title = f"Start from the outline of {name.replace('&', '&&')}"
            self._buttons.append(button(title, partial(self._adopt, name, outline), primary=True))
            pane.bottom.insertWidget(0, self._buttons[-1])
            self._buttons[-1].show()
            pane.display.preview = outline
            assert reading.seal is not None
            pane.fixed_caption = f"{name} · {words.area_of(session.current, reading.seal.measures.area_px)}"
        self._panes.lend(None, self.give_up)
        self._panes.refresh()

    def _adopt(self, name: str, outline: Mask) -> None:
        self.give_up()
        self._session.correct(outline, f"adopt {name}")
