"""The study's series, to search and to work through."""

from contextlib import suppress

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QComboBox, QLineEdit, QListWidget, QListWidgetItem, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import column, label, with_properties
from fundus_viewer.measures.series import VisitResult, title_of
from fundus_viewer.study.listing import Listing, listings
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows.ingest.unseen import mark_seen, unseen_by_series

ALL = "All eyes"
TO_READ = "Still to sign"
BY_DOUBT = "Most doubtful first"
NEW = "Newly arrived"
ROW_PADDING_PX = 10


def _text(listing: Listing, is_new: bool) -> str:
    series = listing.series
    mark = "✓" if listing.finished == listing.visits else "◐" if listing.finished else "○"
    eye = series.eye.in_words if series.eye else "eye unknown"
    title = f"{mark} {listing.patient.code}{' · new' if is_new else ''}"
    return f"{title}\n    {eye} · {series.modality} · {listing.finished}/{listing.visits} signed"


def _doubt(one: VisitResult) -> float:
    return (one.outline and one.outline.doubt) or 0 if one.status is Status.PROPOSED else 0


class EyeList(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.search = QLineEdit(placeholderText="Find a patient", clearButtonEnabled=True)
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.list = with_properties(QListWidget(), uniformItemSizes=True)
        self.order = QComboBox()
        self.order.addItems([ALL, TO_READ, BY_DOUBT, NEW])
        self.order.setCurrentText(TO_READ if session.study.grader else ALL)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for widget in (self.order, self.list):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(column(label("Eyes", "heading"), self.search, self.order, self.list))
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(lambda: self._open(self.list.item(0)))
        self.order.currentIndexChanged.connect(self._filter)
        self.order.activated.connect(self.refill)
        self.list.itemClicked.connect(self._open)
        session.listed.connect(self.refill)
        session.measured.connect(self._follow)
        session.opened.connect(self._see)
        session.moved.connect(self._see)
        self.refill()

    def refill(self) -> None:
        self._listings = {listing.series.id: listing for listing in listings(self.session.study)}
        self.unseen = unseen_by_series(self.session.study)
        self._filter()

    def open_new(self) -> None:
        """The visit that has been new for the longest."""
        for series, visits in self.unseen.items():
            self.session.open(series, visits[0])
            return

    def step(self, by: int) -> None:
        self._open(self.list.item(self.list.currentRow() + by))

    def _is_shown(self, listing: Listing) -> bool:
        wanted = self.search.text().strip().casefold()
        if wanted not in f"{title_of(listing.patient, listing.series)} {listing.patient.name or ''}".casefold():
            return False
        if self.order.currentText() == NEW:
            return listing.series.id in self.unseen
        return self.order.currentText() == ALL or listing.finished < listing.visits

    def _filter(self) -> None:
        shown = list(filter(self._is_shown, self._listings.values()))
        if self.order.currentText() == BY_DOUBT:
            pass
        self.list.clear()
        self._items = {}
        for listing in shown:
            item = QListWidgetItem(_text(listing, listing.series.id in self.unseen), self.list)
            item.setSizeHint(QSize(0, 2 * self.fontMetrics().height() + ROW_PADDING_PX))
            item.setData(Qt.ItemDataRole.UserRole, listing.series.id)
            self._items[listing.series.id] = item
        self._follow()

    def _follow(self) -> None:
        result = self.session.result
        finished = sum(one.finished for one in result.visits)
        listing = Listing(result.series, result.patient, len(result.visits), finished, None)
        self._listings[result.series.id] = listing
        if item := self._items.get(result.series.id):
            item.setText(_text(listing, result.series.id in self.unseen))
            self.list.setCurrentItem(item)

    def _see(self) -> None:
        session = self.session
        if session.visit.id in self.unseen.get(session.series.id, ()):
            with suppress(UserError):  # a lost share costs only the mark
                mark_seen(session.study, session.visit.id)
                self.unseen = unseen_by_series(session.study)
            self._follow()

    def _open(self, item: QListWidgetItem | None) -> None:
        self.search.clearFocus()
        if item is None:
            return
        series = item.data(Qt.ItemDataRole.UserRole)
        if series in self.unseen:
            self.session.open(series, self.unseen[series][0])
            return
        self.session.open(series)
        order = self.order.currentText()
        visits = self.session.result.visits
        waiting = [n for n, one in enumerate(visits) if not one.finished]
        if order == BY_DOUBT:
            waiting.sort(key=lambda n: -_doubt(visits[n]))
        if order != ALL and waiting:
            self.session.go_to(waiting[0])
