"""What the mouse does on the canvas: pointing, painting, and drawing lines and boxes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QCursor, QPainter, QPixmap

from fundus_viewer.arrays import Mask, Point
from fundus_viewer.gui.canvas import colours
from fundus_viewer.gui.canvas.drawings import Drawing, Rgb
from fundus_viewer.imaging import regions
from fundus_viewer.study.records import Box

GRIP_PX = 8


class Sketchpad(Protocol):
    """The panes that show the visit in view."""

    @property
    def zoom(self) -> float:
        """Screen pixels to one of the visit."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def sketch(self, *drawings: Drawing, note: str = "", name: str = "gesture") -> None:
        """In place of the last sketch of that name. The note stands beside the mouse."""


@dataclass
class Sketching:
    """A tool that draws as it is dragged."""

    pad: Sketchpad
    pans = False

    def cursor(self) -> QCursor:
        return QCursor(Qt.CursorShape.CrossCursor)

    def hover(self, point: Point | None) -> None:
        if point is None:
            self.pad.sketch()


@dataclass
class Pointer(Sketching):
    """A click acts, and a drag moves the image."""

    action: Callable[[Point], None]
    pans = True

    def drag(self, points: Sequence[Point]) -> None:
        pass

    def finish(self, points: Sequence[Point]) -> None:
        self.action(points[0])


@dataclass
class Brush(Sketching):
    """Its width is in screen pixels, so zooming in makes it finer."""

    width: Callable[[], int]
    colour: Rgb
    action: Callable[[Mask], None]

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

    def drag(self, points: Sequence[Point]) -> None:
        self.pad.sketch(Drawing([np.array(points)], self.colour, closed=False, opacity=0.5, width=self.width()))

    def finish(self, points: Sequence[Point]) -> None:
        self.pad.sketch()
        self.action(regions.stroke(points, self.width() / self.pad.zoom, self.pad.shape))


@dataclass
class Lasso(Sketching):
    colour: Rgb
    action: Callable[[Mask], None]

    def drag(self, points: Sequence[Point]) -> None:
        self.pad.sketch(Drawing([np.array(points)], self.colour, fill=0.2))

    def finish(self, points: Sequence[Point]) -> None:
        self.pad.sketch()
        if len(set(points)) > 2:
            self.action(regions.polygon(points, self.pad.shape))


@dataclass
class Ruler(Sketching):
    action: Callable[[tuple[Point, Point]], None]

    def drag(self, points: Sequence[Point]) -> None:
        self.pad.sketch(Drawing([np.array([points[0], points[-1]])], colours.PEN, closed=False, width=2))

    def finish(self, points: Sequence[Point]) -> None:
        self.pad.sketch()
        if np.hypot(*np.subtract(points[0], points[-1])) > 2:
            self.action((points[0], points[-1]))


@dataclass
class BoxTool(Sketching):
    """Drag outside the box for a new one, inside it to move it, and at an edge or a corner to resize it."""

    action: Callable[[Box], None]
    box: Box | None = None

    def show(self, box: Box | None) -> None:
        lines = [np.array([box[:2], (box[2], box[1]), box[2:], (box[0], box[3])]) - 0.5] if box else []
        self.pad.sketch(Drawing(lines, colours.PEN), name="box")

    def hover(self, point: Point | None) -> None:
        if point is None:
            self.show(self.box)

    def _dragged(self, start: Point, end: Point) -> Box:
        corners = np.array([start, end]) + 0.5
        grip = GRIP_PX / self.pad.zoom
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
            if len(points) > 1:
                self.action(self._dragged(points[0], points[-1]))
        finally:
            self.show(self.box)
