"""The pieces that the Train workspace is built from."""

from collections.abc import Callable, Sequence
from functools import partial
from math import ceil
from typing import Any

import qtawesome
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPixmap
from PySide6.QtWidgets import QFrame, QPushButton, QSizePolicy, QWidget

from fundus_viewer.arrays import Array
from fundus_viewer.gui.widgets import BLUE, FAINT, FIELD, INK, RAISED, Part, button, column, pixmap

MARGIN = 16
GAP = 10
CAPTION_PX = 22
LEAST_SIDE_PX = 150
"""A smaller picture hides its outline, and cuts its caption."""

CARD_STYLE = f"""
QFrame#card {{ background: {FIELD}; border-radius: 6px; }}
QProgressBar {{ background: {RAISED}; border: none; border-radius: 4px; }}
QProgressBar::chunk {{ background: {BLUE}; border-radius: 4px; }}
"""


class Card(QFrame):
    """A darker box around things that belong together."""

    def fill(self, *parts: Part) -> Card:
        self.setObjectName("card")
        self.setStyleSheet(CARD_STYLE)
        layout = column(*parts, margin=MARGIN)
        layout.setSpacing(GAP)
        self.setLayout(layout)
        return self


def icon_button(icon: str, text: str, action: Callable[[], Any], tip: str = "", primary: bool = False) -> QPushButton:
    widget = button(text, action, tip=tip, primary=primary)
    widget.setIcon(qtawesome.icon(f"mdi6.{icon}", color=INK))
    return widget


def set_primary(widget: QPushButton, primary: bool) -> None:
    widget.setProperty("primary", primary)
    widget.style().polish(widget)


class PictureGrid(QWidget):
    """Pictures with captions, as large as fit. Without any it shows a faint icon, if it is given one."""

    def __init__(self, empty_icon: str = "") -> None:
        super().__init__()
        self.pictures: list[tuple[str, QPixmap]] = []
        self._columns: int | None = None
        self._empty_icon = empty_icon
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def show_pictures(self, pictures: Sequence[tuple[str, Array]], columns: int | None = None) -> None:
        """Row by row. Without `columns`, in as many as make them largest, and only those that fit.

        The captions of the last row may have a second line.
        """
        self.pictures = [(caption, pixmap(picture)) for caption, picture in pictures]
        self._columns = columns
        self.update()

    def _side(self, count: int, columns: int) -> int:
        """No picture is enlarged."""
        rows = ceil(count / columns)
        own = max(max(picture.width(), picture.height()) for _, picture in self.pictures)
        across = (self.width() + GAP) // columns - GAP
        down = (self.height() - self.fontMetrics().height()) // rows - CAPTION_PX
        return max(min(across, down, own), 1)

    def _arrangement(self) -> tuple[int, int]:
        """How many pictures are shown, and in how many columns."""
        if self._columns:
            return len(self.pictures), self._columns
        for count in range(len(self.pictures), 0, -1):
            columns = max(range(count, 0, -1), key=partial(self._side, count))
            if self._side(count, columns) >= LEAST_SIDE_PX:
                return count, columns
        return len(self.pictures), len(self.pictures)

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.pictures:
                self._paint_pictures(painter)
            elif self._empty_icon:
                side = min(self.height(), 96)
                place = QRect((self.width() - side) // 2, (self.height() - side) // 2, side, side)
                qtawesome.icon(f"mdi6.{self._empty_icon}", color=RAISED).paint(painter, place)

    def _paint_pictures(self, painter: QPainter) -> None:
        count, columns = self._arrangement()
        side = self._side(count, columns)
        painter.setPen(QColor(FAINT))
        for number, (caption, picture) in enumerate(self.pictures[:count]):
            row, place = divmod(number, columns)
            left = place * (side + GAP)
            top = row * (side + CAPTION_PX)
            fitted = picture.scaled(
                side, side, Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
            )
            painter.fillRect(left, top, side, side, Qt.GlobalColor.black)
            painter.drawPixmap(left + (side - fitted.width()) // 2, top + (side - fitted.height()) // 2, fitted)
            lines = [
                self.fontMetrics().elidedText(line, Qt.TextElideMode.ElideMiddle, side) for line in caption.split("\n")
            ]
            below = QRect(left, top + side + 2, side, 2 * CAPTION_PX)
            painter.drawText(below, Qt.AlignmentFlag.AlignLeft, "\n".join(lines))
