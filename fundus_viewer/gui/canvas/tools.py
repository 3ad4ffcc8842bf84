"""What the mouse does on the canvas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QCursor, QPainter, QPixmap

from fundus_viewer.arrays import Mask, Point
from fundus_viewer.gui.canvas.display import Ink
from fundus_viewer.gui.canvas.view import ViewerCanvas
from fundus_viewer.imaging import regions
from fundus_viewer.study.records import Box


class _Crosshair:
    pans = False

    def cursor(self) -> QCursor:
        return QCursor(Qt.CursorShape.CrossCursor)


@dataclass
class Pointer(_Crosshair):
    """A click acts, and a drag moves the image."""

    action: Callable[[Point], None]
    pans = True

    def drag(self, points: Sequence[Point]) -> None:
        pass

    def finish(self, points: Sequence[Point]) -> None:
        self.action(points[0])


@dataclass
class Brush:
    """Its width is in screen pixels, so zooming in makes it finer."""

    canvas: ViewerCanvas
    width: Callable[[], int]
    ink: Ink
    action: Callable[[Mask], None]
    pans = False

    def cursor(self) -> QCursor:
        side = self.width() + 4
        image = QPixmap(side, side)
        image.fill(Qt.GlobalColor.transparent)
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for inset, colour in ((1, "black"), (2, "white")):
                painter.setPen(QColor(colour))
                painter.drawEllipse(inset, inset, side - 2 * inset, side - 2 * inset)
        return QCursor(image)

    def _width_px(self) -> float:
        return float(self.width() / self.canvas.zoom * abs(np.linalg.det(self.canvas.to_visit)) ** 0.5)

    def drag(self, points: Sequence[Point]) -> None:
        self.canvas.paint([points[max(len(points) - 2, 0)], points[-1]], self._width_px(), int(self.ink))

    def finish(self, points: Sequence[Point]) -> None:
        self.action(regions.stroke(points, self._width_px(), self.canvas.shape))


@dataclass
class Lasso(_Crosshair):
    canvas: ViewerCanvas
    action: Callable[[Mask], None]

    def drag(self, points: Sequence[Point]) -> None:
        self.canvas.draw(self.canvas.pen, [np.array([*points, points[0]])])

    def finish(self, points: Sequence[Point]) -> None:
        self.canvas.draw(self.canvas.pen, [])
        if len(set(points)) > 2:
            self.action(regions.polygon(points, self.canvas.shape))


@dataclass
class Ruler(_Crosshair):
    canvas: ViewerCanvas
    action: Callable[[tuple[Point, Point]], None]

    def drag(self, points: Sequence[Point]) -> None:
        self.canvas.draw(self.canvas.pen, [np.array([points[0], points[-1]])])

    def finish(self, points: Sequence[Point]) -> None:
        self.canvas.draw(self.canvas.pen, [])
        if np.hypot(*np.subtract(points[0], points[-1])) > 2:
            self.action((points[0], points[-1]))


@dataclass
class BoxTool(_Crosshair):
    """Drag outside the box for a new one, inside it to move it, and at an edge or a corner to resize it."""

    canvas: ViewerCanvas
    action: Callable[[Box], None]
    box: Box | None = None

    def show(self, box: Box | None) -> None:
        corners = box and np.array([box[:2], (box[2], box[1]), box[2:], (box[0], box[3]), box[:2]]) - 0.5
        self.canvas.draw(self.canvas.pen, [] if corners is None else [corners])

    def _dragged(self, start: Point, end: Point) -> Box:
        corners = np.array([start, end]) + 0.5
        grip = 8 / self.canvas.zoom
        if self.box:
            present = np.reshape(self.box, (2, 2))
            if ((present[0] - grip < corners[0]) & (corners[0] < present[1] + grip)).all():
                held = np.abs(present - corners[0]) < grip
                corners = present + (held if held.any() else 1) * np.subtract(end, start)
        x0, y0, x1, y1 = np.rint(np.sort(corners, axis=0)).ravel().tolist()
        return x0, y0, x1, y1

    def drag(self, points: Sequence[Point]) -> None:
        self.show(self._dragged(points[0], points[-1]))

    def finish(self, points: Sequence[Point]) -> None:
        try:
            if points[0] != points[-1]:
                self.action(self._dragged(points[0], points[-1]))
        finally:
            self.show(self.box)
