"""The main window: opening studies and images, messages, and who is reading."""

import hashlib
import os
from concurrent.futures import Future
from pathlib import Path

import platformdirs
from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QMainWindow, QMenu, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.panels.watch_bar import WatchBar
from fundus_viewer.gui.screens import menus
from fundus_viewer.gui.screens.importing import Importing
from fundus_viewer.gui.screens.workspace import Workspace
from fundus_viewer.gui.state.folder_watch import FolderWatch
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, button, column, label, panel, row
from fundus_viewer.methods.registry import installed
from fundus_viewer.reports import words
from fundus_viewer.study.store import DATABASE, Study, is_study
from fundus_viewer.workflows.desktop import locations
from fundus_viewer.workflows.ingest.importer import Imported

TITLE = "Fundus Viewer"


def _watch_key(home: Path) -> str:
    return f"watched/{hashlib.sha256(bytes(home.resolve())).hexdigest()[:16]}"


class MainWindow(QMainWindow):
    def __init__(self, device: Future[str]) -> None:
        """`device` says, once torch has loaded, where training will run."""
        super().__init__()
        self._device = device
        self.settings = QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "fundus-viewer", "window")
        self.space: Workspace | None = None
        self.message = label()
        self.runner = Runner()
        self.watch_bar = WatchBar(self._review_waiting, self._show_if_filled)
        self._importing = Importing(self, self.runner, lambda: self._reader_name, self.tell, self._imported)
        self._undo = button("Undo that", self._undo_change)
        self._banner = panel(row(self.message, self._undo, button("Dismiss", lambda: self.tell("")), margin=4))
        self._banner.layout().setStretch(0, 1)  # type: ignore[union-attr]
        self._banner.setAutoFillBackground(True)
        self._banner.setStyleSheet(".QWidget { background: #1f4d68; }")
        self._content: QWidget = self._welcome()
        self._layout = column(self._content, self._banner)
        self._layout.setStretch(0, 1)
        self.setCentralWidget(panel(self._layout))
        self.reader = button("", self._change_reader, tip="The name on your corrections and signatures")
        self.reader.hide()
        self.runner.setFixedWidth(430)
        self.runner.failed.connect(self.tell)
        for widget in (self.watch_bar, self.runner, self.reader):
            self.statusBar().addPermanentWidget(widget)
        self.runner.hide()
        self.statusBar().setFixedHeight(32)
        self.setWindowTitle(TITLE)
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.resize(1360, 700)
        self._build_menus()
        self.tell(" ".join(installed().broken.values()))

    def _welcome(self) -> QWidget:
        invitation = label("Drop a folder of an eye's visits here", "large", wrap=False)
        disclaimer = label(words.DISCLAIMER, "faint", wrap=False)
        choices = (
            button("Choose a folder or a study…", self._choose, primary=True),
            button("Watch a folder…", self._choose_watched, tip="Take in whatever a device exports to a folder"),
            button("Try a simulated eye", self._demo),
        )
        lines = row(None, invitation, None), row(None, *choices, None, margin=12), row(None, disclaimer, None)
        return panel(column(None, *lines, None))

    def _build_menus(self) -> None:
        bar = self.menuBar()
        for old in bar.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
            old.clear()
            old.deleteLater()
        bar.clear()
        file = bar.addMenu("&File")
        menus.add(file, "Add a folder of images, or open a study…", self._choose, "Ctrl+O")
        menus.add(file, "Start a new study from a folder…", self._new_study)
        menus.add(file, "Watch a folder…", self._choose_watched)
        if self.watch_bar.watch:
            menus.add(file, "Stop watching the folder", self._stop_watching)
        menus.add(file, "Quit", self.close, "Ctrl+Q")
        if self.space:
            menus.add_menus(bar, self.space)
        menus.add(bar.addMenu("&Help"), "Shortcuts", lambda: menus.show_shortcuts(self, self.space), "F1")

    def tell(self, text: str) -> None:
        self.message.setText(text)
        self._undo.hide()
        self._banner.setVisible(bool(text))

    def _offer_undo(self, text: str) -> None:
        self.tell(text)
        self._undo.show()

    def _undo_change(self) -> None:
        assert self.space is not None
        self.tell("")
        self.space.session.undo_change()

    # Opening

    def reopen_last(self) -> None:
        if (last := str(self.settings.value("study", ""))) and is_study(Path(last)):
            self.open_path(Path(last))

    @property
    def _home(self) -> Path | None:
        """The open study, or an empty one that a watched folder is to fill."""
        if self.space:
            return self.space.session.study.folder
        return self.watch_bar.watch.home if self.watch_bar.watch else None

    def _home_for(self, images: Path) -> Path:
        """Patients' images never join the demonstration, which lies where the system may clear it away."""
        home = self._home
        if home is None or home.resolve().is_relative_to(platformdirs.user_cache_path("fundus-viewer").resolve()):
            return locations.study_for(images)
        return home

    def open_path(self, path: Path, home: Path | None = None) -> None:
        """A study is opened. Images go through the preview: into `home`, the open study, or one of their own."""
        if path.name == DATABASE:
            path = path.parent
        elif is_study(path / "study"):
            path = path / "study"
        if is_study(path):
            self._open_study(path)
            return
        home = home or self._home_for(path)
        self._show_if_filled(home)
        self._importing.start(path, home)

    def _open_study(self, home: Path) -> None:
        if self._show_if_filled(home, again=True):
            return
        if not self._watched_folder(home):
            raise UserError("That study has no images; drop a folder of images on the window.")
        self._back_to_start(home)

    def _show_if_filled(self, home: Path, again: bool = False) -> bool:
        """Whether the study is on screen now."""
        if self.space and self._home == home and not again:
            return True
        if not is_study(home):
            return False
        study = Study(home, self._reader_name)
        if not study.all_series():
            study.close()
            return False
        self._show(study)
        return True

    def _imported(self, home: Path, outcome: Imported) -> None:
        self.watch_bar.reconsider()
        if not self._show_if_filled(home):
            return
        assert self.space is not None
        session = self.space.session
        session.listed.emit()
        if first := session.study.find_visit(outcome.first_added):
            session.open(first.series, first.id)
        self.space.upkeep.whole_study()

    def _show(self, study: Study) -> None:
        self._shut()
        self.space = Workspace(Session(study), self.runner, self._device, self.tell)
        self.space.session.reopened.connect(self._offer_undo)
        self.space.session.emptied.connect(self._emptied)
        self._set_content(self.space)
        self.watch_bar.space = self.space
        self.settings.setValue("study", str(study.folder.resolve()))
        self.setWindowTitle(f"{TITLE}: {study.folder}")
        self._show_reader(study)
        self._resume_watching(study.folder)
        self._build_menus()
        self.setFocus()
        QTimer.singleShot(0, self.space, self.space.begin)

    def _set_content(self, content: QWidget) -> None:
        self._layout.replaceWidget(self._content, content)
        self._content.hide()
        self._content.deleteLater()
        self._content = content

    def _emptied(self) -> None:
        """Once the deletion that led to it has returned."""
        home = self._home
        QTimer.singleShot(0, self, lambda: self._back_to_start(home))

    def _back_to_start(self, home: Path | None) -> None:
        """A study without images is kept in mind only if a watched folder is to fill it."""
        self._shut()
        self._set_content(self._welcome())
        self.setWindowTitle(TITLE)
        self.reader.hide()
        self._resume_watching(home)
        if home and self.watch_bar.watch:
            self.settings.setValue("study", str(home.resolve()))
        else:
            self.settings.remove("study")
        self._build_menus()

    def _shut(self) -> None:
        space = self.space
        self.space = None
        self.watch_bar.space = None
        if space:
            space.shut()
        self.runner.cancel()

    def _choose(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Choose a folder of images, or a study"):
            self.open_path(Path(path))

    def _new_study(self) -> None:
        images = QFileDialog.getExistingDirectory(self, "Choose the folder of images")
        if images and (home := QFileDialog.getExistingDirectory(self, "Choose an empty folder for the study")):
            self.open_path(Path(images), Path(home))

    def _demo(self) -> None:
        self.open_path(locations.demo_study(locations.demo_images()))

    # The watched folder. Each computer remembers its own for each study, since each has its own way to a share.

    def _watched_folder(self, home: Path) -> Path | None:
        folder = str(self.settings.value(_watch_key(home), ""))
        return Path(folder) if folder else None

    def _choose_watched(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Choose the folder that the device exports to"):
            self.watch(Path(path))

    def watch(self, folder: Path) -> None:
        """For the open study or, without one, for a study of the folder's own."""
        if is_study(folder):
            raise UserError("That is a study; choose the folder that the device exports to.")
        home = self._home_for(folder)
        Study(home, create=True).close()
        self.settings.setValue(_watch_key(home), str(folder.absolute()))
        if self.space and self._home == home:
            self._resume_watching(home)
            self._build_menus()
        else:
            self._open_study(home)

    def _stop_watching(self) -> None:
        if watch := self.watch_bar.watch:
            self.settings.remove(_watch_key(watch.home))
            if not self.space:
                self.settings.remove("study")
        self._resume_watching(None)
        self._build_menus()

    def _resume_watching(self, home: Path | None) -> None:
        folder = self._watched_folder(home) if home else None
        watch = self.watch_bar.watch
        if not (home and folder):
            self.watch_bar.follow(None)
        elif watch is None or (watch.home, watch.folder) != (home, folder):
            self.watch_bar.follow(FolderWatch(folder, home))

    def _review_waiting(self) -> None:
        if watch := self.watch_bar.watch:
            self._importing.start(watch.folder, watch.home, waiting=[one.file for one in watch.status.pending])

    # The reader

    @property
    def _reader_name(self) -> str | None:
        return str(self.settings.value("reader", "")) or None

    def _show_reader(self, study: Study) -> None:
        self.reader.setText(f"Reader: {study.reader.replace('&', '&&')}{' (blind)' * bool(study.grader)}")
        self.reader.show()

    def _change_reader(self) -> None:
        assert self.space is not None
        study = self.space.session.study
        names = QComboBox(editable=True)
        names.addItems(list(dict.fromkeys([study.reader, *study.protocol.graders])))

        def save() -> None:
            if not names.currentText().strip():
                raise UserError("A signature needs a name; type yours.")
            self.settings.setValue("reader", names.currentText().strip())
            self._show(Study(study.folder, self._reader_name))

        Dialog(self, "Who is reading?").present(names, confirm=save)

    # Events

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        """Several files stand for the folder that holds them."""
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        self.open_path(Path(os.path.commonpath(paths)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.space and event.key() == Qt.Key.Key_H and not event.isAutoRepeat():
            self.space.hide_overlays(event.type() == QKeyEvent.Type.KeyPress)
        elif self.space and event.key() == Qt.Key.Key_Escape and self.space.atrophy.isVisible():
            self.tell("")
            self.space.atrophy.tools.take_up()

    keyReleaseEvent = keyPressEvent

    def closeEvent(self, _: QCloseEvent) -> None:
        self.watch_bar.follow(None)
        self._shut()
