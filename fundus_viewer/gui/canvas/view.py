"""One pane: napari's images, our lines over them, and the mouse."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QCursor, QHideEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QStackedLayout, QWidget

from fundus_viewer.arrays import Affine, Point
from fundus_viewer.gui.canvas import drawings
from fundus_viewer.gui.canvas.camera import Camera, scale_of
from fundus_viewer.gui.canvas.drawings import Drawing
from fundus_viewer.gui.canvas.layers import ImageLayers
from fundus_viewer.study.frames import move

CLICK_PX = 4
"""A press that moves no further than this is a click."""

WHEEL_STEP = 1.18
NOTE_OFFSET = QPointF(16, 18)


class Tool(Protocol):
    """What the left mouse button does. Points are in the shown visit's own pixels."""

    pans: bool
    """Whether dragging moves the image, as the other buttons always do."""

    def cursor(self) -> QCursor: ...
    def hover(self, point: Point | None) -> None: ...
    def drag(self, points: Sequence[Point]) -> None: ...
    def finish(self, points: Sequence[Point]) -> None: ...


class ViewerCanvas(QWidget):
    relaid = Signal()
    """The sheet has changed, and the pictures must be shown again."""

    def __init__(self, camera: Camera) -> None:
        super().__init__()
        self.layers = ImageLayers()
        self.surface = _Surface(self)
        self.tool: Tool | None = None
        self.to_visit: Affine = np.eye(3)
        """From the world to the pixels that drawings and tools are in."""
        self.drawings: dict[str, Sequence[Drawing]] = {}
        self.note = ""
        """It is shown beside the mouse."""
        self.marks: list[Point] = []
        """Numbered points."""
        self.um_per_px: float | None = None
        self.shows_cursor = True
        """Whether the other pane's cursor means the same place here."""
        self.camera = camera
        self.attach(camera)
        stack = QStackedLayout(self)
        stack.setStackingMode(QStackedLayout.StackingMode.StackAll)
        stack.addWidget(self.layers.widget)
        stack.addWidget(self.surface)
        stack.setCurrentWidget(self.surface)
        self.setMinimumSize(240, 240)

    def attach(self, camera: Camera) -> None:
        self.camera.moved.disconnect(self.look)
        self.camera.pointed.disconnect(self._pointed)
        self.camera = camera
        camera.moved.connect(self.look)
        camera.pointed.connect(self._pointed)

    def shut(self) -> None:
        self.layers.widget.close()

    def hideEvent(self, _: QHideEvent) -> None:
        self.abandon_gesture()

    def resizeEvent(self, _: QResizeEvent) -> None:
        self.look()

    def look(self) -> None:
        """Follow the camera."""
        if self.isVisible() and self.layers.look(self.camera.centre, self.camera.zoom(self.width(), self.height())):
            self.relaid.emit()
        self.surface.update()

    def _pointed(self) -> None:
        if self.note or not self.surface.has_mouse:
            self.surface.update()

    @property
    def to_screen(self) -> Affine:
        """From the visit's pixels."""
        return np.asarray(self.camera.to_screen(self.width(), self.height()) @ np.linalg.inv(self.to_visit))

    @property
    def zoom(self) -> float:
        """Screen pixels to one of the visit."""
        return scale_of(self.to_screen)

    def on_screen(self, point: Point) -> QPointF:
        return QPointF(*move(self.to_screen, point))

    def draw(self, name: str, *shown: Drawing) -> None:
        """In place of what had that name."""
        if shown or self.drawings.get(name):
            self.drawings[name] = shown
            self.surface.update()

    def abandon_gesture(self) -> None:
        """Nothing comes of what has been dragged or previewed so far."""
        self.surface.held = None
        if self.tool:
            self.tool.hover(None)

    def use(self, tool: Tool | None) -> None:
        if self.tool is not tool:
            self.abandon_gesture()
        self.tool = tool
        self.surface.setCursor(tool.cursor() if tool else Qt.CursorShape.OpenHandCursor)


class _Surface(QWidget):
    """The glass over the images."""

    def __init__(self, canvas: ViewerCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self._points: list[Point] = []
        self.held: Tool | None = None
        self._pressed: QPointF | None = None
        self._last = QPointF()
        self._has_moved = False
        self.has_mouse = False
        self.setMouseTracking(True)

    def paintEvent(self, _: QPaintEvent) -> None:
        canvas = self._canvas
        to_screen = canvas.to_screen
        within = QRectF(self.rect())
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for group in canvas.drawings.values():
                for drawing in group:
                    drawings.paint(painter, drawing, to_screen)
            for number, mark in enumerate(canvas.marks, 1):
                drawings.paint_cursor(painter, canvas.on_screen(mark))
                drawings.paint_note(painter, str(number), canvas.on_screen(mark) + QPointF(8, 8), within)
            if canvas.um_per_px:
                drawings.paint_scale_bar(painter, canvas.zoom / canvas.um_per_px, within)
            if self.has_mouse and canvas.note:
                drawings.paint_note(painter, canvas.note, self._last + NOTE_OFFSET, within)
            if not self.has_mouse and canvas.shows_cursor and canvas.camera.cursor:
                drawings.paint_cursor(painter, canvas.on_screen(move(canvas.to_visit, canvas.camera.cursor)))

    def _in_visit(self, place: QPointF) -> Point:
        return move(np.linalg.inv(self._canvas.to_screen), (place.x(), place.y()))

    def _in_world(self, place: QPointF) -> Point:
        return move(np.linalg.inv(self._canvas.to_visit), self._in_visit(place))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None:  # a second button
            return
        self._pressed = self._last = event.position()
        self._has_moved = False
        self.has_mouse = True
        self.held = self._canvas.tool if event.button() == Qt.MouseButton.LeftButton else None
        self._points = [self._in_visit(event.position())]
        if self.held and not self.held.pans:
            self.held.drag(self._points)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        canvas = self._canvas
        place = event.position()
        before = self._last
        self._last = place
        self.has_mouse = True
        if self._pressed is None:
            if canvas.tool:
                canvas.tool.hover(self._in_visit(place))
        elif self._has_moved or (place - self._pressed).manhattanLength() > CLICK_PX:
            before = before if self._has_moved else self._pressed
            self._has_moved = True
            if self.held and not self.held.pans:
                self._points.append(self._in_visit(place))
                self.held.drag(self._points)
            else:
                x, y = np.subtract(self._in_world(before), self._in_world(place))
                canvas.camera.shift((x, y))
        canvas.camera.point_at(self._in_world(place) if canvas.shows_cursor else None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.buttons() != Qt.MouseButton.NoButton:
            return
        tool = self.held
        self.held = None
        self._pressed = None
        if tool and not (tool.pans and self._has_moved):
            tool.finish(self._points)

    def leaveEvent(self, _: QEvent) -> None:
        self.has_mouse = False
        self._canvas.camera.point_at(None)
        if self._canvas.tool and self._pressed is None:
            self._canvas.tool.hover(None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._canvas.camera.magnify(WHEEL_STEP ** (event.angleDelta().y() / 120), self._in_world(event.position()))
