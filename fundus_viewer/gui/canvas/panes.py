"""Pictures that stand side by side and zoom together."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF, QTransform, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.gui.widgets import BLUE, pixmap
from fundus_viewer.imaging.display import borders, outline_colours, thumbnail
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.study.frames import move

LARGEST = 1536


@dataclass
class Lens:
    """The square that linked panes show, in units of the field's size from its centre."""

    centre: Array = field(default_factory=lambda: np.zeros(2))
    span: float = 1.02
    panes: list[QWidget] = field(default_factory=list)


class Pane(QWidget):
    """The wheel zooms and a drag moves every pane of the lens. A click gives the point in the file."""

    clicked = Signal(float, float)

    def __init__(self, lens: Lens) -> None:
        super().__init__()
        self._lens = lens
        self.marks: list[Point] = []
        lens.panes.append(self)
        self.setMinimumSize(180, 180)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_scan(self, scan: Scan, outlines: Sequence[Mask] = (), like: Scan | None = None) -> None:
        """The lesion's outline, and perhaps a second. With `like`, an aligned scan is laid over that one's field."""
        view = thumbnail(scan, min(max(scan.field.shape), LARGEST))
        self._image = pixmap(view)
        self._view_to_file = scan.field.to_file(view.shape) @ [[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]]
        self._lines = [
            (QPolygonF([QPointF(*p) for p in line.tolist()]), colour)
            for mask, colour in reversed(list(zip(outlines, outline_colours(scan.modality), strict=False)))
            for line in borders(mask)
        ]
        home = scan
        onto = np.eye(3)
        if like and like.transform is not None and scan.transform is not None:
            home = like
            onto = like.transform @ np.linalg.inv(scan.transform)
        (x, y) = home.field.centre
        side = max(home.field.shape)
        self._to_lens = np.array([[1, 0, -x], [0, 1, -y], [0, 0, side]]) / side @ onto
        self.update()

    @property
    def _zoom(self) -> float:
        return min(self.width(), self.height()) / self._lens.span

    def to_screen(self) -> Affine:
        x, y = np.array([self.width(), self.height()]) / 2 - self._zoom * self._lens.centre
        return np.asarray(np.array([[self._zoom, 0, x], [0, self._zoom, y], [0, 0, 1]]) @ self._to_lens)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.setTransform(QTransform(*(self.to_screen() @ self._view_to_file).T.flat))
            painter.drawPixmap(0, 0, self._image)
            painter.setTransform(QTransform(*self.to_screen().T.flat))
            for line, colour in self._lines:
                pen = QPen(QColor(*colour), 1.5)
                pen.setCosmetic(True)
                painter.setPen(pen)
                painter.drawPolygon(line)
            painter.resetTransform()
            painter.setPen(QPen(QColor(BLUE), 2))
            for number, mark in enumerate(self.marks, 1):
                place = QPointF(*move(self.to_screen(), mark))
                painter.drawEllipse(place, 6, 6)
                painter.drawText(place + QPointF(9, -6), str(number))

    def _look(self, centre: Array, span: float) -> None:
        self._lens.centre = centre
        self._lens.span = span
        for pane in self._lens.panes:
            pane.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        lens = self._lens
        offset = np.array((event.position() - QPointF(self.rect().center())).toTuple()) / self._zoom
        span = float(np.clip(lens.span * 0.85 ** (event.angleDelta().y() / 120), 0.03, 2))
        self._look(lens.centre + offset * (1 - span / lens.span), span)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position()
        self._centre = self._lens.centre

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._look(self._centre - np.array((event.position() - self._pressed).toTuple()) / self._zoom, self._lens.span)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (event.position() - self._pressed).manhattanLength() < 5:
            self.clicked.emit(*move(np.linalg.inv(self.to_screen()), (event.position().x(), event.position().y())))
