"""The import preview: what was found about each image, and where, before any visits are joined."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QItemSelectionModel, QModelIndex, QPersistentModelIndex, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QColor, QIcon, QKeyEvent, QPalette
from PySide6.QtWidgets import (
    QCheckBox,
    QHeaderView,
    QPlainTextEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableWidget,
    QTableWidgetItem,
    QWidget,
)

from fundus_viewer.errors import UserError
from fundus_viewer.gui.dialogs.eye_comparison import EyeComparison
from fundus_viewer.gui.dialogs.facts_form import TITLES, FactsForm, in_words
from fundus_viewer.gui.widgets import ALERT, FAINT, Dialog, button, column, label, panel, pixmap, row, with_properties
from fundus_viewer.imaging.display import fitted
from fundus_viewer.reports import words
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.handled import Handled
from fundus_viewer.workflows.ingest.draft import TO_CHECK, Decision, Draft, Row, Vessels
from fundus_viewer.workflows.ingest.importer import GUESSED

ORIGINS = {
    GUESSED: "guessed from the folder",
    "typed": "typed in",
    "header": "from the file",
    "image": "from the image",
    "bar": "from the bar",
    "mark": "from the mark",
    "vessels": "by its vessels",
}
VESSELS = {
    Vessels.NOTHING: "",
    Vessels.MATCH: "match this eye",
    Vessels.OFFER: "match an eye\nin the study",
    Vessels.MISMATCH: "do not match\nthis eye",
    Vessels.UNLIKE: "do not match\nanother image",
}
BEFORE = {Handled.DECLINED: "deleted or declined before", Handled.LEFT_OUT: "left out before"}
ORDERS = {True: "Day first", False: "Month first"}
ICON_PX = 44
COLUMN_PX = 122
PATIENT_COLUMN_PX = 165
SIDE_PX = 270
SIZE = QSize(1300, 660)


def _refusal_list(refusals: Sequence[tuple[str, str]]) -> QPlainTextEdit:
    return QPlainTextEdit("\n".join(f"{file}: {reason}" for file, reason in refusals), readOnly=True)


def show_refusals(parent: QWidget, refusals: Sequence[tuple[str, str]]) -> None:
    dialog = Dialog(parent, "Nothing can be imported")
    dialog.resize(760, 320)
    dialog.present(_refusal_list(refusals))


class _OwnColour(QStyledItemDelegate):
    """What needs the reader stays orange in a selected row."""

    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> None:
        super().initStyleOption(option, index)
        option.palette.setBrush(QPalette.ColorRole.HighlightedText, option.palette.text())


def _table(rows: int) -> QTableWidget:
    titles = ["Image", *TITLES.values(), "Vessels"]
    table = with_properties(QTableWidget(rows, len(titles)), iconSize=QSize(ICON_PX, ICON_PX))
    table.setHorizontalHeaderLabels(titles)
    table.setItemDelegate(_OwnColour(table))
    table.setStyleSheet(f"QTableView::indicator:unchecked {{ border: 1px solid {FAINT}; border-radius: 2px; }}")
    table.verticalHeader().hide()
    table.verticalHeader().setDefaultSectionSize(ICON_PX + 4)
    table.horizontalHeader().setDefaultSectionSize(COLUMN_PX)
    table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    table.setColumnWidth(1, PATIENT_COLUMN_PX)
    table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
    table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    return table


def _image_cell(one: Row) -> QTableWidgetItem:
    before = f"\n{BEFORE[one.arrival.handled]}" if one.arrival.handled else ""
    cell = QTableWidgetItem(QIcon(pixmap(fitted(one.arrival.picture, 2 * ICON_PX))), one.file + before)
    cell.setCheckState(Qt.CheckState.Checked if one.included else Qt.CheckState.Unchecked)
    return cell


def _fact_cell(one: Row, fact: str) -> tuple[str, bool]:
    """Its text, and whether it needs the reader."""
    value = getattr(one.facts, fact)
    if value is None:
        return "unknown", True
    origin = one.origins.get(fact, "")
    is_contested = origin == "sheet" and Flag.HEADER_CONFLICT in one.arrival.image.flags
    return f"{in_words(value)}\n{ORIGINS.get(origin, f'from the {origin}')}", origin == GUESSED or is_contested


def _advice(draft: Draft) -> str:
    rows = [one for one in draft.rows if one.included]
    applies = {
        "An image without a patient goes on waiting.": draft.watched and any(not one.facts.patient for one in rows),
        "Say what kind of image each is: atrophy is bright on infrared and dark on autofluorescence.": any(
            one.facts.modality is None for one in rows
        ),
        "An image whose eye is unknown stands alone, with no growth.": any(one.facts.eye is None for one in rows),
        "Importing confirms the patient that was guessed from the folder.": any(
            one.origins.get("patient") == GUESSED for one in rows
        ),
        "Some files disagree with the sheet, which was followed.": any(
            Flag.HEADER_CONFLICT in one.arrival.image.flags for one in rows
        ),
    }
    return "\n\n".join(text for text, holds in applies.items() if holds)


class ImportDialog(Dialog):
    def __init__(self, parent: QWidget, draft: Draft, confirm: Callable[[Decision], None]) -> None:
        super().__init__(parent, "Import images")
        self.draft = draft
        self._selected: list[Row] = []
        self._offered: list[Row] = []
        """The selected rows that the question on screen is about."""
        self.table = _table(len(draft.rows))
        self.form = FactsForm()
        self.comparison = EyeComparison(self._answer_offer)
        self._scope = label(role="heading")
        self._advice = label(role="alert")
        self._for_good = QCheckBox("Never offer the unticked images again")
        self._orders = {
            order: button("", partial(self._answer_order, order), checkable=True)
            for order in ORDERS
            if draft.open_dates
        }
        for place, one in enumerate(draft.rows):
            self.table.setItem(place, 0, _image_cell(one))
        self.form.edited.connect(self._try_edits)
        self.table.itemSelectionChanged.connect(self._select)
        self.table.itemChanged.connect(self._ticked)

        main = column(self.table, self.comparison)
        main.setStretch(0, 1)
        self.resize(SIZE)
        self.present(self._heading(), row(main, self._side()), confirm=lambda: confirm(self._decision()), verb="Import")
        self._refresh()
        if draft.is_of_one_patient:
            self.table.selectAll()
        else:
            self._go_to(draft.most_pressing(draft.rows))

    def _heading(self) -> QWidget:
        draft = self.draft
        known = f" The study has {words.quantity(len(draft.preview.known), 'other')} already."
        text = f"Check {words.quantity(len(draft.rows), 'new image')}, and untick any to leave out."
        intro = label(text + known if draft.preview.known else text, wrap=False)
        if not self._orders:
            return intro
        for order, choice in self._orders.items():
            example = draft.example_date(order)
            choice.setText(f"{ORDERS[order]}: {words.day(example)}" if example else ORDERS[order])
        question = label(
            "Does the day or the month come first?", "alert" if draft.day_first is None else "", wrap=False
        )
        return panel(row(intro, None, question, *self._orders.values()))

    def _side(self) -> QWidget:
        layout = column(self._scope, self.form, self._advice, None)
        if refusals := [*self.draft.preview.problems, *self.draft.preview.skipped]:
            layout.addWidget(label(f"Not imported: {len(refusals):,}", "heading"))
            layout.addWidget(_refusal_list(refusals))
        if self.draft.watched:
            layout.addWidget(self._for_good)
        side = panel(layout)
        side.setFixedWidth(SIDE_PX)
        return side

    # Showing the draft

    def _refresh(self) -> None:
        with QSignalBlocker(self.table):
            for place, one in enumerate(self.draft.rows):
                self._fill(place, one)
        has_vessels = any(self.draft.vessels(one) is not Vessels.NOTHING for one in self.draft.rows)
        self.table.setColumnHidden(self.table.columnCount() - 1, not has_vessels)
        for order, choice in self._orders.items():
            choice.setChecked(order == self.draft.day_first)
        self._advice.setText(_advice(self.draft))
        self._select()

    def _fill(self, place: int, one: Row) -> None:
        vessels = self.draft.vessels(one)
        cells = [*(_fact_cell(one, fact) for fact in TITLES), (VESSELS[vessels], vessels in TO_CHECK)]
        for field, (text, needs_reader) in enumerate(cells, 1):
            cell = QTableWidgetItem(text)
            if needs_reader or not one.included:
                cell.setForeground(QColor(ALERT if one.included else FAINT))
            self.table.setItem(place, field, cell)

    def _select(self) -> None:
        draft = self.draft
        places = sorted(index.row() for index in self.table.selectionModel().selectedRows())
        self._selected = [draft.rows[place] for place in places]
        self._scope.setText(f"Set for {words.quantity(len(places), 'selected image')}")
        self.form.show_facts([one.facts for one in self._selected])
        self.form.setEnabled(bool(places))
        in_view = self._selected or draft.rows
        shown = draft.most_pressing(in_view)
        self._offered = draft.same_offer(shown, in_view)
        self.comparison.show_row(draft, shown, len(self._offered))

    def _go_to(self, shown: Row) -> None:
        """Select a row, with the others that its question is about."""
        files = {one.file for one in (shown, *self.draft.same_offer(shown, self.draft.rows))}
        places = [place for place, one in enumerate(self.draft.rows) if one.file in files]
        add_row = QItemSelectionModel.SelectionFlag.Select | QItemSelectionModel.SelectionFlag.Rows
        self.table.clearSelection()
        for place in places:
            self.table.selectionModel().select(self.table.model().index(place, 0), add_row)
        self.table.scrollTo(self.table.model().index(places[0], 0))

    # The reader's answers

    def _changed(self) -> None:
        self.message.clear()
        self._refresh()

    def _ticked(self, cell: QTableWidgetItem) -> None:
        self.draft.rows[cell.row()].included = cell.checkState() is Qt.CheckState.Checked
        self._changed()

    def _answer_order(self, day_first: bool) -> None:
        self._try_edits()
        self.draft.answer_order(day_first)
        self._changed()

    def _answer_offer(self, same_eye: bool) -> None:
        asked_about = self._offered
        self._try_edits()
        if same_eye:
            self.draft.accept_offer(asked_about)
        else:
            self.draft.refuse_offer(asked_about)
        self._changed()
        following = self.draft.most_pressing(self.draft.rows)
        if not self._offered and self.draft.vessels(following) is Vessels.OFFER:
            self._go_to(following)

    def _apply_edits(self) -> None:
        if changes := self.form.changes():
            self.draft.edit(self._selected, changes)
            self._changed()

    def _try_edits(self) -> None:
        try:
            self._apply_edits()
        except UserError as error:
            self.message.setText(str(error))

    def _decision(self) -> Decision:
        self._apply_edits()
        return self.draft.decide(self._for_good.isChecked())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Enter in a field sets that field, and does not yet import."""
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and self.form.isAncestorOf(self.focusWidget()):
            self._try_edits()
        else:
            super().keyPressEvent(event)
