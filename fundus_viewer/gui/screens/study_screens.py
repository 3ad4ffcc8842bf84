"""An open study: the list of patients, and one eye. The eye's screen is built behind the list."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from PySide6.QtCore import QSettings, QTimer, Signal
from PySide6.QtWidgets import QStackedWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui import loading
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.screens.patients import PatientsScreen
from fundus_viewer.gui.state.patient_list import Column, Filter, Line
from fundus_viewer.gui.thumbnails import Thumbnails
from fundus_viewer.gui.widgets import reader_is_engaged
from fundus_viewer.study.listing import outside_changes
from fundus_viewer.study.store import Study

if TYPE_CHECKING:
    from fundus_viewer.gui.screens.workspace import Workspace

POLL_MS = 50
LIST_REFRESH_MS = 2000
"""How often the screen looks for what an analysis or another window has changed."""


class StudyScreens(QStackedWidget):
    built = Signal()
    """The eye's screen exists now."""

    def __init__(
        self,
        study: Study,
        runner: Runner,
        settings: QSettings,
        tell: Callable[[str], None],
        add_images: Callable[[], None],
        as_reader: Callable[[Callable[[], object]], None],
    ) -> None:
        """`as_reader` does something once the reader's name is known."""
        super().__init__()
        self.study = study
        self.runner = runner
        self.settings = settings
        self.tell = tell
        self.as_reader = as_reader
        self._changes = outside_changes(study)
        self.thumbnails = Thumbnails(study.pixels)
        self.patients = PatientsScreen(study, self.thumbnails, self.open_line, add_images)
        self.addWidget(self.patients)
        self.built_space: Workspace | None = None
        self._list_is_old = False
        self._builder = QTimer(self, interval=POLL_MS)
        self._builder.timeout.connect(self._build_if_loaded)
        self._builder.start()
        self._refresher = QTimer(self, interval=LIST_REFRESH_MS)
        self._refresher.timeout.connect(self._refresh_if_changed)
        self._refresher.start()

    @property
    def space(self) -> Workspace:
        """It waits for napari, if that is still loading."""
        return self.built_space or self._build()

    def _build(self) -> Workspace:
        self._builder.stop()
        loading.load(loading.Part.EYE).result()
        from fundus_viewer.gui.screens.workspace import Workspace

        space = self.built_space = Workspace(self)
        self.addWidget(space)
        space.session.listed.connect(self.list_changed)
        space.session.lost.connect(self._eye_lost)
        space.session.told.connect(self.tell)
        self.built.emit()
        space.upkeep.soon()
        return space

    def _build_if_loaded(self) -> None:
        if loading.load(loading.Part.EYE).done():
            self._build()

    @property
    def shows_list(self) -> bool:
        return self.currentWidget() is self.patients

    @property
    def activity(self) -> object:
        """It differs after the reader has gone elsewhere or changed something."""
        steps = self.built_space.session.steps if self.built_space else 0
        return self.shows_list, steps, self.patients.search.text()

    def shut(self) -> None:
        self._builder.stop()
        self._refresher.stop()
        self.thumbnails.close()
        if self.built_space:
            self.built_space.shut()
        self.study.close()

    def list_changed(self) -> None:
        self.thumbnails.try_again()
        self._list_is_old = not self.shows_list
        if self.shows_list:
            self.patients.read_again()

    def _refresh_if_changed(self) -> None:
        with suppress(UserError):  # a lost share is reported when the reader next acts
            if not (self.shows_list or reader_is_engaged()):
                self.space.session.catch_up()
            elif self.shows_list and self._changes != (changes := outside_changes(self.study)):
                self._changes = changes
                self.patients.read_again()
                if self.built_space:
                    self.built_space.upkeep.soon()

    def show_list(self) -> None:
        space = self.space
        self.setCurrentWidget(self.patients)
        space.leave()
        self.patients.read_again()
        if (row := self.patients.row_of(space.session.series.id)) is not None:
            self.patients.table.selectRow(row)
        self.tell("")
        space.upkeep.soon()

    def _eye_lost(self) -> None:
        if not self.shows_list:
            self.show_list()
            self.tell("The images that were on screen have been deleted.")

    def open_eye(self, series: int, visit: int | None = None) -> None:
        space = self.space
        space.session.open(series, visit)
        self.setCurrentWidget(space)

    def open_line(self, line: Line) -> None:
        """At the visit that the list was asked about, or else at the latest."""
        self.tell("")
        self.open_eye(line.listing.series.id, line.unseen[0] if line.unseen else None)
        patients = self.patients.list
        session = self.space.session
        if line.unseen:
            return
        if Filter.NEEDS_A_LOOK in patients.filters or patients.column is Column.TO_DO:
            session.go_to_most_doubtful()
        elif Filter.TO_SIGN in patients.filters and session.current.finished:
            session.go_to_unfinished()

    def step(self, by: int) -> None:
        """To the next eye up or down the list."""
        if self._list_is_old:
            self._list_is_old = False
            self.patients.read_again()
        if line := self.patients.after(self.space.session.series.id, by):
            self.open_line(line)
