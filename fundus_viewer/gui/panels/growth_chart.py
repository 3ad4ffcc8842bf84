"""A chart in the window. `reports.chart` says what it shows, and `reports.chart_layout` where."""

from PySide6.QtCore import QEvent, QMarginsF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QPolygonF,
    QResizeEvent,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from fundus_viewer.gui.widgets import BLUE, FAINT, FIELD, INK, PANEL, RAISED
from fundus_viewer.reports.chart import Chart, Ink
from fundus_viewer.reports.chart_layout import Dot, Fill, Layout, Readout, Shape, Stroke, Text, lay_out

COLOURS = {
    Ink.EYE: BLUE,
    Ink.FELLOW: "#8d97a6",
    Ink.FORECAST: "#d9a3cb",
    Ink.TREATMENT: "#4cc9a4",
    Ink.TEXT: INK,
    Ink.FAINT: FAINT,
    Ink.GRID: RAISED,
}
UPDATING_OPACITY = 0.35
ROOMY = QSize(460, 300)
"""From this size on the lettering is a little larger."""


class GrowthChart(QWidget):
    chosen = Signal(int)
    """With the id of the visit that was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self.chart = Chart()
        self.marked: int | None = None
        self.readout: Readout | None = None
        """Of what is under the pointer."""
        self._updating = False
        self._layout: Layout | None = None
        self._picture: QPixmap | None = None
        self.setMouseTracking(True)
        self.setMinimumSize(240, 150)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def sizeHint(self) -> QSize:
        return QSize(330, 240)

    def show_chart(self, chart: Chart) -> None:
        if chart != self.chart:
            self.chart = chart
            self.setAccessibleName(chart.title)
            self._forget_layout()

    def mark(self, visit_id: int | None) -> None:
        """Ring the visit that is in view."""
        self.marked = visit_id
        self.update()

    def set_updating(self, updating: bool) -> None:
        """Grey it while its numbers are being worked out anew. It gives no read-outs meanwhile."""
        self._updating = updating
        self._show_readout(None)
        self.update()

    def place_of(self, visit_id: int) -> QPointF:
        return QPointF(*self._laid_out().places[visit_id])

    def _forget_layout(self) -> None:
        self._layout = None
        self._picture = None
        self.readout = None
        self.update()

    def _lettering(self) -> QFont:
        font = self.font()
        font.setPixelSize(12 if self.size().boundedTo(ROOMY) == ROOMY else 11)
        return font

    def _laid_out(self) -> Layout:
        if self._layout is None:
            font = self._lettering()
            width_of = QFontMetricsF(font).horizontalAdvance
            self._layout = lay_out(self.chart, self.width(), self.height(), font.pixelSize(), width_of)
        return self._layout

    def _painter(self, device: QWidget | QPixmap) -> QPainter:
        painter = QPainter(device)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self._lettering())
        return painter

    def _painted(self) -> QPixmap:
        """All that stays the same from one visit to the next."""
        ratio = self.devicePixelRatioF()
        if self._picture is None or self._picture.devicePixelRatio() != ratio:
            self._picture = QPixmap(self.size() * ratio)
            self._picture.setDevicePixelRatio(ratio)
            self._picture.fill(Qt.GlobalColor.transparent)
            with self._painter(self._picture) as painter:
                for shape in self._laid_out().shapes:
                    _paint(painter, shape)
        return self._picture

    def resizeEvent(self, _: QResizeEvent) -> None:
        self._forget_layout()

    def paintEvent(self, _: QPaintEvent) -> None:
        picture = self._painted()
        places = self._laid_out().places
        with self._painter(self) as painter:
            painter.setOpacity(UPDATING_OPACITY if self._updating else 1)
            painter.drawPixmap(0, 0, picture)
            if self.marked in places:
                painter.setPen(QPen(QColor(INK), 1.6))
                painter.drawEllipse(QPointF(*places[self.marked]), 7, 7)
            if self.readout:
                self._paint_readout(painter, self.readout)

    def _paint_readout(self, painter: QPainter, readout: Readout) -> None:
        """Above its mark if there is room, else below, and always within the chart."""
        wrapped = Qt.TextFlag.TextWordWrap
        text = painter.boundingRect(QRectF(0, 0, self.width() - 20, self.height()), wrapped, readout.text)
        padding = QMarginsF(7, 4, 7, 4)
        box = text + padding
        x, y = readout.place
        above = y - 12 - box.height()
        top = above if above >= 0 else min(y + 14, self.height() - box.height() - 1)
        box.moveTo(min(max(x - box.width() / 2, 1), self.width() - box.width() - 1), top)
        painter.setPen(QColor(FAINT))
        painter.setBrush(QColor(FIELD))
        painter.drawRoundedRect(box, 4, 4)
        painter.setPen(QColor(INK))
        painter.drawText(box - padding, wrapped, readout.text)

    def _under(self, event: QMouseEvent) -> Readout | None:
        return self._laid_out().readout_at((event.position().x(), event.position().y()))

    def _show_readout(self, readout: Readout | None) -> None:
        if readout != self.readout:
            self.readout = readout
            clickable = readout and readout.visit is not None
            self.setCursor(Qt.CursorShape.PointingHandCursor if clickable else Qt.CursorShape.ArrowCursor)
            self.update()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._show_readout(None if self._updating else self._under(event))

    def leaveEvent(self, _: QEvent) -> None:
        self._show_readout(None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        found = self._under(event)
        if event.button() is Qt.MouseButton.LeftButton and found and found.visit is not None:
            self.chosen.emit(found.visit)


def _paint(painter: QPainter, shape: Shape) -> None:
    colour = QColor(COLOURS[shape.ink])
    match shape:
        case Stroke(points, _, width, dashed):
            pen = QPen(colour, width, c=Qt.PenCapStyle.FlatCap)
            if dashed:
                pen.setDashPattern([4, 3])
            painter.setPen(pen)
            painter.drawPolyline(QPolygonF([QPointF(*point) for point in points]))
        case Fill(points, _, opacity):
            colour.setAlphaF(opacity)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour)
            painter.drawPolygon(QPolygonF([QPointF(*point) for point in points]))
        case Dot(centre, radius, _, hollow):
            painter.setPen(QPen(colour, 1.2) if hollow else QPen(QColor(PANEL), 0.8))
            painter.setBrush(QColor(PANEL) if hollow else colour)
            painter.drawEllipse(QPointF(*centre), radius, radius)
        case Text(start, text, _):
            painter.setPen(colour)
            painter.drawText(QPointF(*start), text)
