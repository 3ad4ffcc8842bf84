"""The study's series, to search and to work through."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QComboBox, QLineEdit, QListWidget, QListWidgetItem, QWidget

from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import column, label, with_properties
from fundus_viewer.measures.series import VisitResult, title_of
from fundus_viewer.study.listing import Listing, listings
from fundus_viewer.study.terms import Status

ALL = "All eyes"
TO_READ = "Still to sign"
BY_DOUBT = "Most doubtful first"


def _text(listing: Listing) -> str:
    series = listing.series
    mark = "✓" if listing.finished == listing.visits else "◐" if listing.finished else "○"
    eye = series.eye.in_words if series.eye else "eye unknown"
    return f"{mark} {listing.patient.code}\n    {eye} · {series.modality} · {listing.finished}/{listing.visits} signed"


def _doubt(one: VisitResult) -> float:
    return (one.outline and one.outline.doubt) or 0 if one.status is Status.PROPOSED else 0


class EyeList(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.search = QLineEdit(placeholderText="Find a patient", clearButtonEnabled=True)
        self.search.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.order, self.list = QComboBox(), with_properties(QListWidget(), uniformItemSizes=True)
        self.order.addItems([ALL, TO_READ, BY_DOUBT])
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
        self.refill()

    def refill(self) -> None:
        self._listings = {listing.series.id: listing for listing in listings(self.session.study)}
        self._filter()

    def step(self, by: int) -> None:
        self._open(self.list.item(self.list.currentRow() + by))

    def _filter(self) -> None:
        wanted, order = self.search.text().strip().casefold(), self.order.currentText()
        shown = [
            one
            for one in self._listings.values()
            if wanted in f"{title_of(one.patient, one.series)} {one.patient.name or ''}".casefold()
            and (order == ALL or one.finished < one.visits)
        ]
        self.list.clear()
        self._items = {}
        for listing in sorted(shown, key=lambda one: -one.doubt) if order == BY_DOUBT else shown:
            self._items[listing.series.id] = item = QListWidgetItem(_text(listing), self.list)
            item.setSizeHint(QSize(0, 2 * self.fontMetrics().height() + 10))
            item.setData(Qt.ItemDataRole.UserRole, listing.series.id)
        self._follow()

    def _follow(self) -> None:
        result = self.session.result
        finished = sum(one.finished for one in result.visits)
        listing = Listing(result.series, result.patient, len(result.visits), finished, max(map(_doubt, result.visits)))
        self._listings[result.series.id] = listing
        if item := self._items.get(result.series.id):
            item.setText(_text(listing))
            self.list.setCurrentItem(item)

    def _open(self, item: QListWidgetItem | None) -> None:
        self.search.clearFocus()
        if item is None:
            return
        self.session.open(item.data(Qt.ItemDataRole.UserRole))
        order = self.order.currentText()
        visits = self.session.result.visits
        waiting = [n for n, one in enumerate(visits) if not one.finished]
        if order == BY_DOUBT:
            waiting.sort(key=lambda n: -_doubt(visits[n]))
        if order != ALL and waiting:
            self.session.go_to(waiting[0])
