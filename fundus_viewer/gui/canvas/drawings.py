"""Lines over the image. They are painted in screen pixels, so they are thin and smooth at any zoom."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from fundus_viewer.arrays import Affine, Array
from fundus_viewer.imaging.display import moved_lines

Rgb = tuple[int, int, int]
WHITE = (255, 255, 255)
SHADOW = QColor(0, 0, 0, 110)
DETAIL_PX = 0.15
"""Corners smaller than this on screen are not drawn."""

BAR_LENGTHS_UM = (5000, 2000, 1000, 500, 200, 100, 50, 20, 10)
LONGEST_BAR_PX = 130


class Drawing(NamedTuple):
    lines: Sequence[Array]
    """Of (x, y) in the shown visit's pixels. A closed line inside another is a hole."""
    colour: Rgb
    closed: bool = True
    fill: float = 0.0
    """The opacity of the inside."""
    opacity: float = 1.0
    width: float = 1.4
    """In screen pixels. 0 draws no line."""
    dashed: bool = False
    shadow: bool = False
    """A dark edge, which keeps the line clear of an image that is as bright as itself."""


def _colour(rgb: Rgb, opacity: float) -> QColor:
    return QColor(*rgb, round(255 * opacity))


def paint(painter: QPainter, drawing: Drawing, to_screen: Affine) -> None:
    path = QPainterPath()
    for line in moved_lines(drawing.lines, to_screen):
        corners = cv2.approxPolyDP(line.astype(np.float32), DETAIL_PX, drawing.closed)[:, 0].tolist()
        if len(corners) == 1:  # a dot
            corners.append([corners[0][0] + DETAIL_PX, corners[0][1]])
        path.addPolygon(QPolygonF([QPointF(x, y) for x, y in corners]))
        if drawing.closed:
            path.closeSubpath()
    if drawing.fill:
        painter.fillPath(path, _colour(drawing.colour, drawing.fill))
    if drawing.shadow:
        painter.strokePath(path, QPen(SHADOW, drawing.width + 1.6))
    if drawing.width:
        style = Qt.PenStyle.DashLine if drawing.dashed else Qt.PenStyle.SolidLine
        pen = QPen(_colour(drawing.colour, drawing.opacity), drawing.width, style)
        if not drawing.closed:
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
        painter.strokePath(path, pen)


def paint_note(painter: QPainter, text: str, corner: QPointF, within: QRectF) -> None:
    """White on a dark plate, which is kept inside the pane."""
    box = QRectF(painter.fontMetrics().boundingRect(text)).adjusted(-6, -3, 6, 3)
    box.moveTo(min(corner.x(), within.right() - box.width()), min(corner.y(), within.bottom() - box.height()))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(QColor(0, 0, 0, 190))
    painter.drawRoundedRect(box, 4, 4)
    painter.setPen(QColor(*WHITE))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def paint_cursor(painter: QPainter, place: QPointF) -> None:
    """Of the other pane. It is open in the middle, so that it hides nothing."""
    for colour, width in ((QColor(0, 0, 0, 150), 3.5), (QColor(*WHITE), 1.5)):
        painter.setPen(QPen(colour, width))
        for way in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
            painter.drawLine(place + way * 4, place + way * 12)


def paint_scale_bar(painter: QPainter, px_per_um: float, within: QRectF) -> None:
    um = next((um for um in BAR_LENGTHS_UM if um * px_per_um <= LONGEST_BAR_PX), BAR_LENGTHS_UM[-1])
    bar = QRectF(within.right() - 14 - um * px_per_um, within.bottom() - 14, um * px_per_um, 3)
    painter.fillRect(bar.adjusted(-6, -20, 6, 6), QColor(0, 0, 0, 120))
    painter.fillRect(bar, QColor(*WHITE))
    painter.setPen(QColor(*WHITE))
    text = f"{um // 1000} mm" if um >= 1000 else f"{um} µm"
    painter.drawText(bar.adjusted(-40, -19, 0, -4), Qt.AlignmentFlag.AlignRight, text)
