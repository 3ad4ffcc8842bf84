"""What a watched folder has brought, in the status bar."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.widgets import ALERT, Dialog, button, label, row
from fundus_viewer.workflows.ingest.unseen import unseen_by_series

if TYPE_CHECKING:
    from fundus_viewer.gui.screens.study_screens import StudyScreens
    from fundus_viewer.gui.state.folder_watch import FolderWatch
    from fundus_viewer.workflows.ingest.watching import Status

POLL_MS = 250


class WatchBar(QWidget):
    def __init__(self, review: Callable[[], None], open_study: Callable[[Path], object]) -> None:
        """`open_study` is called when images arrive while no study is on screen."""
        super().__init__()
        self.watch: FolderWatch | None = None
        self.screens: StudyScreens | None = None
        self._open_study = open_study
        self._to_analyse = False
        self.state = button("", self._explain, tip="Where the watched folder is, and how it is doing")
        self.state.setFlat(True)
        self.new = button("", self._open_new, tip="Go to the next image that has arrived")
        self.waiting = button("", review, tip="Say whose these images are, or see why they could not be read")
        self.waiting.setStyleSheet(f"color: {ALERT};")
        self.setLayout(row(self.state, self.new, self.waiting))
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self.hide()

    def follow(self, watch: FolderWatch | None) -> None:
        if self.watch:
            self.watch.stop()
        self.watch = watch
        self.setVisible(watch is not None)
        if watch:
            self._to_analyse = True  # the window may have closed before the last arrivals were analysed
            self._refresh(watch)
            self._timer.start()
        else:
            self._timer.stop()

    def reconsider(self) -> None:
        if self.watch:
            self.watch.reconsider()

    def _poll(self) -> None:
        watch = self.watch
        if watch is None or QApplication.mouseButtons() != Qt.MouseButton.NoButton:  # nothing is redrawn under a stroke
            return
        if watch.new_visits():
            self._to_analyse = True
            if self.screens:
                self.screens.list_changed()
                self.screens.space.session.reload()
            else:
                self._open_study(watch.home)
        space = self.screens and self.screens.built_space
        if self._to_analyse and space and space.idle:
            self._to_analyse = False
            if self._unseen:
                space.upkeep.whole_study()
        self._refresh(watch)

    def _refresh(self, watch: FolderWatch) -> None:
        status = watch.status
        activity = "Reading the watched folder" if watch.reading else "Watching a folder"
        self.state.setText("The watched folder needs a look" if status.trouble else activity)
        self.state.setStyleSheet(f"color: {ALERT};" if status.trouble else "")
        new = sum(map(len, self._unseen.values()))
        self.new.setText(f"{new:,} new")
        self.new.setVisible(new > 0)
        self.waiting.setText(_pending_in_words(status))
        self.waiting.setVisible(bool(status.pending))

    def _open_new(self) -> None:
        """The visit that has been new for the longest."""
        if self.screens and (unseen := self._unseen):
            series, visits = next(iter(unseen.items()))
            self.screens.open_eye(series, visits[0])

    @property
    def _unseen(self) -> dict[int, list[int]]:
        with suppress(UserError):  # a lost share costs only the count
            return unseen_by_series(self.screens.study) if self.screens else {}
        return {}

    def _explain(self) -> None:
        if watch := self.watch:
            usual = "While the window is open, its new files are taken once they are completely written."
            text = label(watch.status.trouble or usual)
            text.setMinimumWidth(420)
            Dialog(self.window(), "The watched folder").present(label(str(watch.folder), "faint"), text)


def _pending_in_words(status: Status) -> str:
    counts = {"waiting for a patient": status.waiting, "unreadable": status.unreadable}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
