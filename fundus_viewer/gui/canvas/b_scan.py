"""One B-scan of a volume, with the cursor's column and the outline's extents, whose marks a reader can drag."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from fundus_viewer.arrays import Mask, Point
from fundus_viewer.gui.widgets import AMBER, BLUE, FAINT, INK
from fundus_viewer.imaging.scan_pattern import Extent
from fundus_viewer.workflows.review.oct import PlacedVolume

STRETCH = (1.0, 3.0)
"""How many times the depth is magnified more than the width: as much as there is room for. Devices show 3."""
MARGIN_PX = 8
CAPTION_PX = 24
BAR_PX = 6
HANDLE_PX = 6
GRAB_PX = 8
SCALE_UM = 200
WHEEL_NOTCH = 120


class _Drag(NamedTuple):
    extent: int
    side: int
    """0 for its left mark, 1 for its right."""
    slip: float
    """From the pointer to the mark when it was taken, so that a click moves nothing."""
    before: list[Extent]


class BScanView(QWidget):
    scan_changed = Signal(int)
    pointed = Signal(float, float)
    """With the point of the fundus image that the pointer is over."""
    corrected = Signal(object)
    """With the whole outline, once a mark has been dragged."""

    def __init__(self) -> None:
        super().__init__()
        self.volume: PlacedVolume | None = None
        self.scan = 0
        self.extents: list[Extent] = []
        self.cursor_position: float | None = None
        self._outline: Mask | None = None
        self._why = ""
        self._read_only = False
        self._drag: _Drag | None = None
        self._wheel = 0
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumSize(240, 140)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setAccessibleName("OCT B-scan")

    def sizeHint(self) -> QSize:
        return QSize(480, 420)

    # What it is told

    def set_volume(self, volume: PlacedVolume | None, why: str = "") -> None:
        """Without a volume it shows `why`. It stays at the same place of the image, and at first in the middle."""
        earlier = self.volume
        self.volume = volume
        self._why = why
        if volume:
            self.scan = volume.nearest(earlier.point(self.scan, 0.5))[0] if earlier else len(volume.scans) // 2
        self._refresh()

    def set_outline(self, outline: Mask | None) -> None:
        self._outline = outline
        self._refresh()

    def set_read_only(self, read_only: bool) -> None:
        if read_only != self._read_only:
            self._read_only = read_only
            self._refresh()

    def show_point(self, point: Point) -> None:
        """The B-scan that is nearest to a point of the fundus image, with the cursor there."""
        if self.volume and not self._drag:
            scan, position = self.volume.nearest(point)
            self.cursor_position = position if 0 <= position <= 1 else None
            self.show_scan(scan)
            self.update()

    def show_scan(self, scan: int) -> None:
        if self.volume and scan != self.scan and 0 <= scan < len(self.volume.scans):
            self.scan = scan
            self._refresh()
            self.scan_changed.emit(scan)

    def step(self, upwards: int) -> None:
        """By so many B-scans towards the top of the fundus image."""
        if self.volume and not self._drag:
            last = len(self.volume.scans) - 1
            first_is_highest = self.volume.point(0, 0.5)[1] < self.volume.point(last, 0.5)[1]
            self.show_scan(int(np.clip(self.scan + (-upwards if first_is_highest else upwards), 0, last)))

    def _refresh(self) -> None:
        """A drag under way is dropped, since what it began on has changed."""
        self._drag = None
        self.extents = []
        if self.volume and self._outline is not None:
            self.extents = self.volume.extents(self.scan, self._outline)
        self.update()

    # Geometry

    def picture_rect(self) -> QRectF:
        """Where the B-scan is drawn."""
        assert self.volume
        _, rows, columns = self.volume.scans.shape
        true_aspect = rows * self.volume.um_per_row / (columns * self.volume.um_per_column)
        room = QRectF(self.rect()).adjusted(MARGIN_PX, CAPTION_PX, -MARGIN_PX, -MARGIN_PX - 2 * HANDLE_PX)
        width = min(room.width(), room.height() / (true_aspect * STRETCH[0]))
        picture = QRectF(0, 0, width, min(room.height(), width * true_aspect * STRETCH[1]))
        picture.moveCenter(room.center())
        return picture

    def x_of(self, position: float) -> float:
        picture = self.picture_rect()
        return picture.left() + position * picture.width()

    def _position_at(self, x: float) -> float:
        picture = self.picture_rect()
        return (x - picture.left()) / picture.width()

    def _mark_at(self, x: float) -> tuple[int, int] | None:
        marks = [(abs(self.x_of(ends[side]) - x), n, side) for n, ends in enumerate(self.extents) for side in (0, 1)]
        if self._read_only or not marks or min(marks)[0] > GRAB_PX:
            return None
        return min(marks)[1:]

    # The reader's hand

    def mousePressEvent(self, event: QMouseEvent) -> None:
        x = event.position().x()
        if event.button() is Qt.MouseButton.LeftButton and (mark := self._mark_at(x)):
            extent, side = mark
            self._drag = _Drag(extent, side, self.extents[extent][side] - self._position_at(x), list(self.extents))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.volume is None:
            return
        x = event.position().x()
        position = float(np.clip(self._position_at(x), 0, 1))
        if self._drag:
            self._move_mark(self._drag, float(np.clip(self._position_at(x) + self._drag.slip, 0, 1)))
        is_on_mark = self._drag or self._mark_at(x)
        self.setCursor(Qt.CursorShape.SplitHCursor if is_on_mark else Qt.CursorShape.ArrowCursor)
        self.cursor_position = position
        self.pointed.emit(*self.volume.point(self.scan, position))
        self.update()

    def _move_mark(self, drag: _Drag, position: float) -> None:
        """Dragged onto its partner, it takes the extent away."""
        start, end = drag.before[drag.extent]
        self.extents[drag.extent] = (start, max(position, start)) if drag.side else (min(position, end), end)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drag = self._drag
        if drag is None or event.button() is not Qt.MouseButton.LeftButton:
            return
        assert self.volume and self._outline is not None
        outline = self.volume.corrected(self.scan, self._outline, self.extents)
        changed = not np.allclose(self.extents, drag.before) and (outline != self._outline).any()
        self.set_outline(outline if changed else self._outline)
        if changed:
            self.corrected.emit(outline)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._wheel += event.angleDelta().y()  # a touchpad sends parts of a notch
        notches = int(self._wheel / WHEEL_NOTCH)
        self._wheel -= notches * WHEEL_NOTCH
        self.step(notches)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.step(1 if event.key() == Qt.Key.Key_Up else -1)
        elif event.key() == Qt.Key.Key_Escape and self._drag:
            self._refresh()
        else:
            super().keyPressEvent(event)

    # Painting

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setPen(QColor(FAINT))
            if self.volume is None:
                room = self.rect().adjusted(3 * MARGIN_PX, 0, -3 * MARGIN_PX, 0)
                painter.drawText(room, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._why)
                return
            picture = self.picture_rect()
            self._paint_scan(painter, self.volume, picture)
            self._paint_extents(painter, picture)
            if self.cursor_position is not None and not self._drag:
                x = self.x_of(self.cursor_position)
                painter.setPen(QPen(QColor(BLUE), 1))
                painter.drawLine(QLineF(x, picture.top(), x, picture.bottom()))

    def _paint_scan(self, painter: QPainter, volume: PlacedVolume, picture: QRectF) -> None:
        scan = np.ascontiguousarray(volume.scans[self.scan])
        rows, columns = scan.shape
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(picture, QImage(scan.data, columns, rows, columns, QImage.Format.Format_Grayscale8))
        caption = QRectF(picture.left(), picture.top() - CAPTION_PX, picture.width(), CAPTION_PX)
        painter.drawText(caption, Qt.AlignmentFlag.AlignVCenter, f"B-scan {self.scan + 1} of {len(volume.scans)}")

        corner = picture.bottomLeft() + QPointF(MARGIN_PX, -MARGIN_PX)
        across = QPointF(SCALE_UM / volume.um_per_column * picture.width() / columns, 0)
        upwards = QPointF(0, -SCALE_UM / volume.um_per_row * picture.height() / rows)
        painter.setPen(QPen(QColor(INK), 1))
        painter.drawPolyline([corner + upwards, corner, corner + across])
        painter.drawText(corner + across + QPointF(4, 0), f"{SCALE_UM} µm")

    def _paint_extents(self, painter: QPainter, picture: QRectF) -> None:
        """Under the picture and as thin lines through it, so that the layers stay in view."""
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        faint = QColor(AMBER)
        faint.setAlpha(170)
        middle = picture.bottom() + HANDLE_PX + 2
        for ends in self.extents:
            left, right = map(self.x_of, ends)
            painter.fillRect(QRectF(left, middle - BAR_PX / 2, right - left, BAR_PX), faint)
            for x in (left, right):
                painter.setPen(QPen(faint, 1))
                painter.drawLine(QLineF(x, picture.top(), x, middle))
                if not self._read_only:
                    painter.setPen(QPen(Qt.GlobalColor.black, 1))
                    painter.setBrush(QColor(AMBER))
                    painter.drawEllipse(QPointF(x, middle), HANDLE_PX, HANDLE_PX)
