"""The table of patients. Only the rows on screen are ever painted."""

import html
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from fundus_viewer.gui.state.patient_list import Column, Line
from fundus_viewer.gui.thumbnails import Thumbnails, paint_thumbnail
from fundus_viewer.gui.widgets import ALERT, BLUE, FAINT, INK, RAISED, SELECTED
from fundus_viewer.reports import words

Index = QModelIndex | QPersistentModelIndex
COLUMNS = list(Column)
ROW_PX = 54
PADDING_PX = 10
PICTURE_PX = 46
TREND_PX = (56, 34)
STEEP_MM2_A_YEAR = 2.0
"""The pace that a trend shows at 45°, in every row alike."""


def texts(line: Line, column: Column) -> tuple[str, str]:
    """A cell's main text, and the fainter one beneath it."""
    listing = line.listing
    series = listing.series
    match column:
        case Column.PATIENT:
            return listing.patient.code, words.born_and_named(listing.patient)
        case Column.EYE:
            return words.eye_title(series.eye), words.MODALITIES[series.modality]
        case Column.LAST_VISIT:
            return words.day(listing.last_date), words.quantity(listing.visits, "visit")
        case Column.TO_DO:
            return _to_do(line)
    summary = line.summary
    if summary is None:
        return "…", ""
    cell = {Column.AREA: summary.area, Column.GROWTH: summary.pace, Column.FOVEA: summary.fovea}.get(
        column, summary.arrival
    )
    return cell.text, cell.detail


def _to_do(line: Line) -> tuple[str, str]:
    new = "new" if line.unseen else ""
    to_sign = f"{line.to_sign} to sign"
    if line.to_check:
        return f"{line.to_check} to check", ", ".join(filter(None, (new, to_sign)))
    return to_sign if line.to_sign else "signed", new


class PatientModel(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = []

    def show(self, lines: Sequence[Line]) -> None:
        self.beginResetModel()
        self.lines = lines
        self.endResetModel()

    def begins_patient(self, row: int) -> bool:
        return row == 0 or self.lines[row].listing.patient.id != self.lines[row - 1].listing.patient.id

    def rowCount(self, _: Index | None = None) -> int:
        return len(self.lines)

    def columnCount(self, _: Index | None = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        is_title = orientation is Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return COLUMNS[section].value if is_title else None

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = "\n".join(filter(None, texts(self.lines[index.row()], COLUMNS[index.column()])))
        return text if role == Qt.ItemDataRole.DisplayRole else f"<qt>{html.escape(text).replace(chr(10), '<br>')}</qt>"


class PatientPainter(QStyledItemDelegate):
    def __init__(self, model: PatientModel, thumbnails: Thumbnails) -> None:
        super().__init__(model)
        self._model = model
        self._thumbnails = thumbnails

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        line = self._model.lines[index.row()]
        column = COLUMNS[index.column()]
        begins = self._model.begins_patient(index.row())
        cell = QRectF(option.rect)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(cell, QColor(SELECTED))
        if begins:
            painter.fillRect(QRectF(cell.left(), cell.top(), cell.width(), 1), QColor(RAISED))
        room = cell.adjusted(PADDING_PX, 0, -PADDING_PX / 2, 0)
        if column is Column.EYE:
            picture = line.summary and self._thumbnails.of_image(line.summary.pixels, line.listing.series.modality)
            paint_thumbnail(painter, picture, _at_left(room, PICTURE_PX, PICTURE_PX), share=0.8)
            room.setLeft(room.left() + PICTURE_PX + PADDING_PX)
        if column is Column.GROWTH and line.summary and line.summary.curve:
            _paint_trend(painter, line.summary.curve, _at_left(room, *TREND_PX))
            room.setLeft(room.left() + TREND_PX[0] + PADDING_PX)
        if begins or column is not Column.PATIENT:
            _paint_texts(painter, room, *texts(line, column), _colour(line, column), bold=column is Column.PATIENT)
        painter.restore()


def _colour(line: Line, column: Column) -> str:
    if column is not Column.TO_DO:
        return INK
    return ALERT if line.to_check else INK if line.to_sign else FAINT


def _at_left(room: QRectF, width: float, height: float) -> QRectF:
    return QRectF(room.left(), room.center().y() - height / 2, width, height)


def _paint_texts(painter: QPainter, room: QRectF, text: str, detail: str, colour: str, bold: bool) -> None:
    font = QFont(painter.font())
    height = painter.fontMetrics().height() + 2
    top = room.center().y() - height * (1 if detail else 0.5)
    for n, (line, ink) in enumerate(((text, colour), (detail, FAINT))):
        font.setBold(bold and n == 0)
        painter.setFont(font)
        painter.setPen(QColor(ink))
        fitting = painter.fontMetrics().elidedText(line, Qt.TextElideMode.ElideRight, int(room.width()))
        painter.drawText(
            QRectF(room.left(), top + n * height, room.width(), height), Qt.AlignmentFlag.AlignVCenter, fitting
        )


def _paint_trend(painter: QPainter, curve: Sequence[tuple[float, float]], box: QRectF) -> None:
    least = min(area for _, area in curve)
    rise = (max(area for _, area in curve) - least) / STEEP_MM2_A_YEAR
    zoom = min(box.width() / max(curve[-1][0], 0.01), box.height() / max(rise, 0.01))
    corner = box.center() + QPointF(-zoom * curve[-1][0], zoom * rise) / 2
    points = [corner + QPointF(years, (least - area) / STEEP_MM2_A_YEAR) * zoom for years, area in curve]
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(QColor(BLUE), 1.5))
    painter.drawPolyline(QPolygonF(points))
    painter.setBrush(QColor(BLUE))
    painter.drawEllipse(points[-1], 1.5, 1.5)
