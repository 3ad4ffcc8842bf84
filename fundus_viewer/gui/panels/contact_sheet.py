"""Every image of the study with its file's name and its disc label. Only those on screen are read."""

from functools import partial
from pathlib import PurePosixPath
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPixmap
from PySide6.QtWidgets import QFrame, QListView, QStyledItemDelegate, QStyleOptionViewItem

from fundus_viewer.arrays import Array
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.thumbnails import Thumbnails, paint_thumbnail
from fundus_viewer.gui.widgets import BLUE, FAINT, INK
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.study.files import PixelFiles
from fundus_viewer.study.listing import visit_numbers
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.records import DiscLabel, Visit
from fundus_viewer.study.terms import DiscStatus, Modality
from fundus_viewer.workflows.review import disc_labels

Index = QModelIndex | QPersistentModelIndex
PICTURE_PX = 104
CELL = QSize(PICTURE_PX + 12, PICTURE_PX + 44)
STATES = {None: "to do", DiscStatus.WEAK: "✓ accepted", DiscStatus.EXACT: "✓ exact", DiscStatus.ABSENT: "✓ no disc"}


class _Visits(QAbstractListModel):
    def __init__(self) -> None:
        super().__init__()
        self.numbers: list[int] = []

    def show(self, numbers: list[int]) -> None:
        if numbers != self.numbers:
            self.beginResetModel()
            self.numbers = numbers
            self.endResetModel()

    def rowCount(self, _: Index | None = None) -> int:
        return len(self.numbers)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        return self.numbers[index.row()] if role == Qt.ItemDataRole.UserRole else None


def _close_up(files: PixelFiles, visit: Visit, modality: Modality, label: DiscLabel, mask: PackedMask) -> Array:
    return disc_labels.close_up(Scan.of(files.read(visit.pixels), modality), label, mask.unpacked())


class _Cell(QStyledItemDelegate):
    def __init__(self, sheet: QListView, session: Session, thumbnails: Thumbnails) -> None:
        super().__init__(sheet)
        self._session = session
        self._thumbnails = thumbnails

    def sizeHint(self, *_: object) -> QSize:
        return CELL

    def _picture(self, visit: Visit, label: DiscLabel | None) -> QPixmap | None:
        study = self._session.study
        modality = study.series(visit.series).modality
        if label is None:
            return self._thumbnails.of_image(visit.pixels, modality)
        make = partial(_close_up, study.pixels, visit, modality, label, study.mask(visit, label.mask))
        return self._thumbnails.get((visit.pixels, label.id), make)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        study = self._session.study
        visit = study.find_visit(index.data(Qt.ItemDataRole.UserRole))
        if visit is None:
            return
        label = study.disc_label(visit)
        square = QRectF(option.rect.left() + 6, option.rect.top() + 6, PICTURE_PX, PICTURE_PX)
        painter.save()
        paint_thumbnail(painter, self._picture(visit, label), square)
        if visit.id == self._session.visit.id:
            painter.setPen(QPen(QColor(BLUE), 3))
            painter.drawRect(square)
        font = painter.font()
        font.setPixelSize(11)
        painter.setFont(font)
        name = painter.fontMetrics().elidedText(
            PurePosixPath(visit.file).name, Qt.TextElideMode.ElideMiddle, PICTURE_PX
        )
        for n, (text, colour) in enumerate([(name, INK), (STATES[label and label.status], BLUE if label else FAINT)]):
            painter.setPen(QColor(colour))
            painter.drawText(QRectF(square.left(), square.bottom() + 4 + 15 * n, PICTURE_PX, 15), text)
        painter.restore()


class ContactSheet(QListView):
    """A click opens the image."""

    def __init__(self, session: Session, thumbnails: Thumbnails) -> None:
        super().__init__()
        self._session = session
        self.visits = _Visits()
        self.setModel(self.visits)
        self.setItemDelegate(_Cell(self, session, thumbnails))
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setMovement(QListView.Movement.Static)
        self.setUniformItemSizes(True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.clicked.connect(self._open)
        thumbnails.arrived.connect(self.viewport().update)

    def follow(self) -> None:
        self.visits.show(visit_numbers(self._session.study))
        if self._session.visit.id in self.visits.numbers:
            self.scrollTo(self.visits.index(self.visits.numbers.index(self._session.visit.id)))
        self.viewport().update()

    def _open(self, index: QModelIndex) -> None:
        visit = self._session.study.visit(self.visits.numbers[index.row()])
        self._session.open(visit.series, visit.id)
