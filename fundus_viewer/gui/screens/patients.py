"""The first screen: every patient with both eyes, and what is to do."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QModelIndex, QObject, Qt
from PySide6.QtGui import QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QAbstractItemView, QApplication, QFrame, QHeaderView, QLineEdit, QTableView, QWidget

from fundus_viewer.gui.panels.patient_table import COLUMNS, PADDING_PX, ROW_PX, PatientModel, PatientPainter
from fundus_viewer.gui.state.patient_list import NEAR_FOVEA_MM, Column, Filter, Line, PatientList
from fundus_viewer.gui.thumbnails import Thumbnails
from fundus_viewer.gui.widgets import bind_key, button, column, label, row, with_properties
from fundus_viewer.reports import words
from fundus_viewer.study.store import Study

WIDTH_SHARES = dict(zip(Column, (16, 14, 11, 19, 12, 12, 8.5, 9), strict=True))
TIPS = {
    Filter.TO_SIGN: "Patients with a visit that is not signed",
    Filter.NEEDS_A_LOOK: "Patients with a warning on a visit that is not signed",
    Filter.NEAR_FOVEA: f"The atrophy has not reached the fovea, but is within {NEAR_FOVEA_MM} mm or two years of it",
    Filter.NEW: "Patients with an image from the watched folder that nobody has looked at",
}


class PatientsScreen(QWidget):
    def __init__(
        self, study: Study, thumbnails: Thumbnails, open_line: Callable[[Line], None], add_images: Callable[[], None]
    ) -> None:
        super().__init__()
        self.list = PatientList(study)
        self._open_line = open_line
        self.search = with_properties(QLineEdit(placeholderText="Find by ID, name or birth date"), role="search")
        self.search.setClearButtonEnabled(True)
        self.search.setFixedWidth(280)
        self.filters = {one: button(one, self._show, tip=TIPS[one], checkable=True) for one in Filter}
        for one in self.list.filters:
            self.filters[one].setChecked(True)
        self.count = label(role="faint", wrap=False)
        self.model = PatientModel()
        self.table = self._table(thumbnails)
        self.nobody = label("No patient matches. Clear the search or a filter.", "faint")
        self.nobody.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.table.viewport().setLayout(column(self.nobody))
        add = button("Import…", add_images, tip="Add a folder of images; or drop it on the window", primary=True)
        top = row(
            label("Patients", "large", wrap=False),
            self.search,
            *self.filters.values(),
            None,
            self.count,
            add,
            margin=PADDING_PX,
        )
        top.setSpacing(8)
        top.insertSpacing(1, 12)
        layout = column(top, self.table)
        layout.setSpacing(0)
        self.setLayout(layout)
        self.search.textChanged.connect(self._show)
        self.search.installEventFilter(self)
        bind_key(self, "Ctrl+F", "Find a patient", self.search.selectAll)
        self._show()

    def _table(self, thumbnails: Thumbnails) -> QTableView:
        table = with_properties(QTableView(), showGrid=False, mouseTracking=True)
        table.setModel(self.model)
        table.setItemDelegate(PatientPainter(self.model, thumbnails))
        table.setFrameShape(QFrame.Shape.NoFrame)
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        table.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        table.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(ROW_PX)
        header = table.horizontalHeader()
        header.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        header.setStretchLastSection(True)
        header.setProperty("role", "plain")
        header.setHighlightSections(False)
        header.setSortIndicatorShown(True)
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
        header.sectionClicked.connect(self._sort)
        table.entered.connect(self._point_at)
        table.clicked.connect(lambda index: self._open_line(self.model.lines[index.row()]))
        thumbnails.arrived.connect(table.viewport().update)
        return table

    def resizeEvent(self, _: QResizeEvent) -> None:
        for n, one in enumerate(COLUMNS[:-1]):
            self.table.setColumnWidth(n, int(WIDTH_SHARES[one] / sum(WIDTH_SHARES.values()) * (self.width() - 16)))

    def showEvent(self, _: QShowEvent) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        """The search has the keyboard, and lends the table the keys that move and open."""
        if not (isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and self.model.lines):
            return False
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._open_line(self.model.lines[max(self.table.currentIndex().row(), 0)])
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown):
            QApplication.sendEvent(self.table, event)
        else:
            return False
        return True

    def _point_at(self, index: QModelIndex) -> None:
        self.table.setAutoScroll(False)
        self.table.selectRow(index.row())
        self.table.setAutoScroll(True)

    def read_again(self) -> None:
        """The table stays where it was scrolled to."""
        scrolled = self.table.verticalScrollBar().value()
        row = self.table.currentIndex().row()
        chosen = self.model.lines[row].listing.series.id if row >= 0 else None
        self.list.read()
        self._show()
        self.table.verticalScrollBar().setValue(scrolled)
        if (moved_to := self.row_of(chosen)) is not None:
            self._point_at(self.model.index(moved_to, 0))

    def row_of(self, series: int | None) -> int | None:
        return next((n for n, line in enumerate(self.model.lines) if line.listing.series.id == series), None)

    def after(self, series: int, step: int) -> Line | None:
        """The next line up or down that passes the filters."""
        row = self.row_of(series)
        lines = self.model.lines[::step] if row is None else self.model.lines[row::step][1:]
        return next(filter(self.list.passes, lines), None)

    def _sort(self, section: int) -> None:
        self.list.sort_by(COLUMNS[section])
        self._show()
        self.table.scrollToTop()

    def _show(self) -> None:
        patients = self.list
        patients.search = self.search.text()
        patients.filters = {one for one, control in self.filters.items() if control.isChecked()}
        lines = patients.shown()
        self.model.show(lines)
        self.nobody.setVisible(not lines)
        for one, control in self.filters.items():
            count = patients.count(one)
            control.setText(f"{one} · {count:,}" if count else one)
            if one is Filter.NEW:
                control.setHidden(not (count or control.isChecked()))
        shown = len({line.listing.patient.id for line in lines})
        everyone = words.quantity(patients.patients, "patient")
        self.count.setText(everyone if shown == patients.patients else f"{shown:,} of {everyone}")
        order = Qt.SortOrder.AscendingOrder if patients.ascending else Qt.SortOrder.DescendingOrder
        self.table.horizontalHeader().setSortIndicator(COLUMNS.index(patients.column), order)
