"""The pane of the visit in view and, when it is asked for, a second one that zooms with it."""

from collections.abc import Callable

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QWidget

from fundus_viewer.gui.canvas.camera import Camera
from fundus_viewer.gui.canvas.display import Mode, Subject
from fundus_viewer.gui.canvas.drawings import Drawing
from fundus_viewer.gui.canvas.editing_tools import barrier_drawing
from fundus_viewer.gui.canvas.pane import Pane
from fundus_viewer.gui.canvas.view import Tool
from fundus_viewer.gui.icons import icon_button
from fundus_viewer.gui.state.scene import Scene
from fundus_viewer.gui.widgets import row
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.reports import words

FLICKER_MS = 450


def caption_of(result: SeriesResult, one: VisitResult) -> str:
    state = f"signed by {one.seal.reader}" if one.seal else words.STATES[one.status]
    acuity = f"acuity {one.visit.acuity.text}" if one.visit.acuity else ""
    return " · ".join(filter(None, (words.visit_name(result, one), state, acuity)))


class Panes(QWidget):
    refreshed = Signal()
    lent = Signal()
    second_closed = Signal()
    """Whatever stood beside the first pane has gone."""

    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene = scene
        self.session = session = scene.session
        self.settings = scene.settings
        self.camera = Camera()
        self.main = Pane(self.camera, scene)
        self._second: Pane | None = None
        self._beside: QWidget | None = None
        self._fitted_to: int | None = None
        self._shown_visit = 0
        self._loan_ended: Callable[[], None] | None = None
        self._flicker = QTimer(self, interval=FLICKER_MS)
        self._flicker.timeout.connect(self._flick)
        self._row = row()
        self._row.addWidget(self.main.canvas, 1)
        self._row.setSpacing(2)
        self.setLayout(self._row)
        for signal in (session.measured, session.moved):
            signal.connect(self.stop_flicker)
        for signal in (scene.settings.changed, scene.prognosis.changed):
            signal.connect(self.refresh)
        session.opened.connect(self._opened)

    @property
    def second(self) -> Pane:
        """It is made when it is first needed."""
        if self._second is None:
            self._second = Pane(self.camera, self.scene)
            self._second.top.addWidget(icon_button("close", "", self.close_second, tip="Close this pane"))
        return self._second

    def open_second(self) -> Pane:
        self.open_beside(self.second.canvas)
        return self.second

    def open_beside(self, widget: QWidget) -> None:
        self.close_second()
        self._beside = widget
        self._row.addWidget(widget, 1)
        widget.show()

    def close_second(self) -> None:
        beside = self._beside
        self._beside = None
        if beside is None:
            return
        beside.hide()
        if self._second:
            self._second.canvas.attach(self.camera)
            self._second.canvas.use(None)
            self._second.canvas.shows_cursor = True
            self._second.display.backdrop = None
        self.second_closed.emit()
        self.refresh()

    @property
    def _all(self) -> list[Pane]:
        return [self.main, *filter(None, [self._second])]

    @property
    def _of_the_visit(self) -> list[Pane]:
        """Those whose points are the pixels of the visit in view."""
        return [pane for pane in self._all if pane is self.main or pane.display.other is None]

    def shut(self) -> None:
        self._flicker.stop()
        for pane in self._all:
            pane.canvas.shut()

    def showEvent(self, _: object) -> None:
        self.refresh()

    def _opened(self) -> None:
        self._fitted_to = None
        self.main.display.preview = None
        self.close_second()

    def refresh(self) -> None:
        if not self.isVisible():
            return
        session = self.session
        if self._shown_visit != session.visit.id:
            self._shown_visit = session.visit.id
            for pane in self._all:
                pane.canvas.abandon_gesture()
        if self._fitted_to != session.result.reference.visit.id:  # the world is the reference's pixels
            self._fitted_to = session.result.reference.visit.id
            self.main.display.fit()
        subject = self.main.display.subject
        flicker = "Flicker: " if self._flicker.isActive() else ""
        is_about_file = self.main.display.mode is Mode.DISC
        self.main.refresh(session.visit.file if is_about_file else flicker + caption_of(subject.result, subject.one))
        self.refreshed.emit()
        self.sketch(barrier_drawing([] if self.settings.hidden or is_about_file else session.barriers), name="barriers")

    # For the tools

    @property
    def zoom(self) -> float:
        return self.main.canvas.zoom

    @property
    def shape(self) -> tuple[int, ...]:
        return self.session.visit.shape

    def sketch(self, *drawings: Drawing, note: str = "", name: str = "gesture") -> None:
        for pane in self._all:
            pane.canvas.draw(name, *(drawings if pane in self._of_the_visit else ()))
            if name == "gesture" and note != pane.canvas.note:
                pane.canvas.note = note
                pane.canvas.surface.update()

    def lend(self, tool: Tool | None, ended: Callable[[], None]) -> None:
        """The mouse, to a task. `ended` is called when it is given another tool."""
        self.use(tool)
        self._loan_ended = ended
        self.lent.emit()

    def use(self, tool: Tool | None) -> None:
        ended = self._loan_ended
        self._loan_ended = None
        if ended:
            ended()
        if tool and self.flickering:
            self.stop_flicker()
        self.main.canvas.use(tool)
        if self._second and self._second.display.backdrop:
            self._second.canvas.use(tool)

    # Flicker

    @property
    def flickering(self) -> bool:
        return self._flicker.isActive()

    def start_flicker(self) -> None:
        """The mouse can only look meanwhile, since the image under it keeps changing."""
        self.use(None)
        self._flicker.start()
        self._flick()

    def stop_flicker(self) -> None:
        if self.flickering:
            self._flicker.stop()
            self.main.display.other = None
        self.refresh()

    def _flick(self) -> None:
        display = self.main.display
        other = self.session.compared(self.settings.since)
        display.other = Subject.of(self.session.result, other) if other and display.other is None else None
        self.refresh()
