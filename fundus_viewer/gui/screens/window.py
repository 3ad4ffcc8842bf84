"""The main window: opening studies and images, messages, and who is reading."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QEvent, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtOpenGLWidgets import QOpenGLWidget
from PySide6.QtWidgets import QFileDialog, QMainWindow, QMenu, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui import loading
from fundus_viewer.gui.dialogs.reader import ask_for_name
from fundus_viewer.gui.dialogs.shortcuts import show_shortcuts
from fundus_viewer.gui.panels.message import Message
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.panels.watch_bar import WatchBar
from fundus_viewer.gui.screens.study_screens import StudyScreens
from fundus_viewer.gui.screens.watching import WatchedFolders
from fundus_viewer.gui.widgets import Dialog, add_action, button, column, label, panel, row
from fundus_viewer.reports import words
from fundus_viewer.study.listing import has_visits
from fundus_viewer.study.store import DATABASE, Study, is_study
from fundus_viewer.workflows.desktop import locations

if TYPE_CHECKING:
    from fundus_viewer.gui.screens.importing import Importing
    from fundus_viewer.workflows.ingest.importer import Imported

TITLE = "Fundus Viewer"
FIRST_SIZE = (1360, 700)


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.settings = QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "fundus-viewer", "window")
        self.screens: StudyScreens | None = None
        self.runner = Runner()
        self.watch_bar = WatchBar(self._review_waiting, self._show_if_filled)
        self._watched = WatchedFolders(self.settings, self.watch_bar)
        self._content: QWidget = self._welcome()
        self._layout = column(self._content)
        middle = panel(self._layout)
        self.setCentralWidget(middle)
        QOpenGLWidget(middle).hide()  # else Qt would close the window and open it again for napari's canvas
        self.message = Message(middle)
        self.reader = button("", self._change_reader, tip="The name on your corrections and signatures")
        self.reader.setFlat(True)
        self.runner.setFixedWidth(430)
        self.runner.failed.connect(self.tell)
        for widget in (self.watch_bar, self.runner, self.reader):
            self.statusBar().addPermanentWidget(widget)
            widget.hide()
        self.statusBar().setFixedHeight(32)
        self.setWindowTitle(TITLE)
        self.setAcceptDrops(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.resize(*FIRST_SIZE)
        if isinstance(geometry := self.settings.value("geometry"), QByteArray):
            self.restoreGeometry(geometry)
        self._build_menus()

    def _welcome(self) -> QWidget:
        invitation = label("Drop a folder of fundus images here", "large", wrap=False)
        promise = label(
            "They are sorted by patient and eye, aligned and outlined. Your files are only read.", "faint", False
        )
        disclaimer = label(words.DISCLAIMER, "faint", wrap=False)
        choices = (
            button("Choose a folder or a study…", self._choose, primary=True),
            button("Watch a folder…", self._choose_watched, tip="Take in whatever a device exports to a folder"),
            button("Try a simulated eye", self._demo),
        )
        lines = row(None, invitation, None), row(None, promise, None), row(None, *choices, None, margin=16)
        return panel(column(None, *lines, None, row(None, disclaimer, None)))

    def _build_menus(self) -> None:
        bar = self.menuBar()
        for old in bar.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
            old.clear()
            old.deleteLater()
        bar.clear()
        file = bar.addMenu("&File")
        add_action(file, "Add a folder of images, or open a study…", self._choose, "Ctrl+O")
        add_action(file, "Start a new study from a folder…", self._new_study)
        add_action(file, "Watch a folder…", self._choose_watched)
        if self.watch_bar.watch:
            add_action(file, "Stop watching the folder", self._stop_watching)
        add_action(file, "Quit", self.close, "Ctrl+Q")
        if self.screens and self.screens.built_space:
            self.screens.built_space.add_menus(bar)
        add_action(bar.addMenu("&Help"), "Shortcuts", lambda: show_shortcuts(self), "F1")

    def tell(self, text: str) -> None:
        self.message.tell(text)

    # Opening

    @property
    def _usual_home(self) -> Path:
        """The study that was last open, or else the clinic's."""
        last = str(self.settings.value("study", ""))
        return Path(last) if last else locations.clinic_study()

    def reopen_last(self) -> None:
        home = self._usual_home
        if self._show_if_filled(home):
            return
        if is_study(home):
            self._back_to_start(home)
        elif home != locations.clinic_study():
            self.settings.remove("study")
            self.tell(
                f"The study in {home} cannot be found. If its disk is not connected, "
                "connect it and open the study again before you add images."
            )

    @property
    def _home(self) -> Path | None:
        """The open study, or an empty one that a watched folder is to fill."""
        if self.screens:
            return self.screens.study.folder
        return self.watch_bar.watch.home if self.watch_bar.watch else None

    @property
    def _home_for_images(self) -> Path:
        """Patients' images never join the demonstration."""
        home = self._home
        return self._usual_home if home is None or locations.is_demo(home) else home

    @property
    def _importing(self) -> Importing:
        loading.load(loading.Part.IMPORTING).result()
        from fundus_viewer.gui.screens.importing import Importing

        return Importing(self, self.runner, lambda: self._reader_name, self.tell, self._activity, self._imported)

    def open_path(self, path: Path, home: Path | None = None) -> None:
        """A study is opened. Images go through the preview: into `home`, or else the usual study."""
        if path.name == DATABASE:
            path = path.parent
        elif is_study(path / "study"):
            path = path / "study"
        if is_study(path):
            self._open_study(path)
            return
        home = home or self._home_for_images
        self._show_if_filled(home)
        self._importing.start(path, home)

    def _open_study(self, home: Path) -> None:
        if self._show_if_filled(home):
            return
        if not self._watched.of(home):
            raise UserError("That study has no images; drop a folder of images on the window.")
        self._back_to_start(home)

    def _show_if_filled(self, home: Path) -> bool:
        """Whether the study is on screen now."""
        if self.screens and self._home == home:
            return True
        if not is_study(home):
            return False
        study = Study(home, self._reader_name)
        if not has_visits(study):
            study.close()
            return False
        self._show(study)
        if self.screens and locations.is_demo(home):
            self.screens.open_line(self.screens.patients.list.lines[0])
        return True

    def _activity(self) -> object:
        return self.screens.activity if self.screens else None

    def _imported(self, home: Path, outcome: Imported, has_waited: bool) -> None:
        """A reader who has waited is shown one patient's latest image, or else the list. No other is disturbed."""
        self.watch_bar.reconsider()
        if not (has_waited or self._home == home) or not self._show_if_filled(home):
            return
        screens = self.screens
        assert screens is not None
        study = screens.study
        added = [visit for visit in map(study.find_visit, outcome.visits) if visit]
        patients = {study.series(series).patient for series in {visit.series for visit in added}}
        screens.space.session.reload()
        screens.list_changed()
        if has_waited and len(patients) == 1:
            last = [visit for visit in study.visits(added[0].series) if visit.id in outcome.visits][-1]
            screens.open_eye(last.series, last.id)
        elif has_waited and patients:
            screens.show_list()
        screens.space.upkeep.whole_study()

    def _show(self, study: Study) -> None:
        self._shut()
        self.screens = StudyScreens(study, self.runner, self.settings, self.tell, self._choose, self._as_reader)
        self.screens.built.connect(self._space_built)
        self._set_content(self.screens)
        self.watch_bar.screens = self.screens
        self._remember(study.folder)
        self.setWindowTitle(f"{TITLE}: {study.folder}")
        self._show_reader()
        self._watched.resume(study.folder)
        self._build_menus()

    def _remember(self, home: Path) -> None:
        if not locations.is_demo(home):
            self.settings.setValue("study", str(home.resolve()))

    def _space_built(self) -> None:
        assert self.screens is not None
        session = self.screens.space.session
        session.reopened.connect(self.message.tell)
        session.changed_everywhere.connect(self._show_reader)
        session.emptied.connect(self._emptied)
        self._build_menus()

    def _set_content(self, content: QWidget) -> None:
        self._layout.replaceWidget(self._content, content)
        self._content.hide()
        self._content.deleteLater()
        self._content = content
        self.message.raise_()

    def _emptied(self) -> None:
        """Once the deletion that led to it has returned."""
        home = self._home
        assert home is not None
        QTimer.singleShot(0, self, lambda: self._back_to_start(home))

    def _back_to_start(self, home: Path) -> None:
        """The study has no images. The next ones go into it."""
        self._shut()
        self._set_content(self._welcome())
        self.setWindowTitle(TITLE)
        self.reader.hide()
        self._watched.resume(home)
        self._remember(home)
        self._build_menus()

    def _shut(self) -> None:
        screens = self.screens
        self.screens = None
        self.watch_bar.screens = None
        if screens:
            screens.shut()
        self.runner.cancel()

    def _choose(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Choose a folder of images, or a study"):
            self.open_path(Path(path))

    def _new_study(self) -> None:
        images = QFileDialog.getExistingDirectory(self, "Choose the folder of images")
        if images and (home := QFileDialog.getExistingDirectory(self, "Choose an empty folder for the study")):
            self.open_path(Path(images), Path(home))

    def _demo(self) -> None:
        self.runner.start(None, locations.demo_study, done=self.open_path)

    # The watched folder

    def _choose_watched(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Choose the folder that the device exports to"):
            self.watch(Path(path))

    def watch(self, folder: Path) -> None:
        if is_study(folder):
            raise UserError("That is a study; choose the folder that the device exports to.")
        home = self._home_for_images
        Study(home, create=True).close()
        self._watched.remember(home, folder)
        self._open_study(home)
        self._watched.resume(home)
        self._build_menus()

    def _stop_watching(self) -> None:
        self._watched.stop()
        self._build_menus()

    def _review_waiting(self) -> None:
        if watch := self.watch_bar.watch:
            self._importing.start(watch.folder, watch.home, waiting=[one.file for one in watch.status.pending])

    # The reader

    @property
    def _reader_name(self) -> str | None:
        return str(self.settings.value("reader", "")) or None

    def _show_reader(self) -> None:
        assert self.screens is not None
        study = self.screens.study
        name = f"{study.reader.replace('&', '&&')}{' (blind)' * bool(study.grader)}"
        self.reader.setText(f"Reader: {name}" if self._reader_name else "Who is reading?")
        self.reader.show()

    def _as_reader(self, action: Callable[[], object]) -> None:
        if self._reader_name:
            action()
        else:
            self._change_reader(then=action)

    def _change_reader(self, then: Callable[[], object] = lambda: None) -> None:
        assert self.screens is not None
        study = self.screens.study

        def named(name: str) -> None:
            self.settings.setValue("reader", name)
            if study.grader or name in study.protocol.graders:  # they see other outlines
                self._show(Study(study.folder, name))
                return
            study.reader = name
            self._show_reader()
            then()

        ask_for_name(self, self._reader_name, study.protocol.graders, named)

    # Events

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        """Several files stand for the folder that holds them."""
        paths = [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]
        self.open_path(Path(os.path.commonpath(paths)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        pressed = event.type() == QKeyEvent.Type.KeyPress
        space = self.screens.space if self.screens and not self.screens.shows_list else None
        if space and event.key() == Qt.Key.Key_H and not event.isAutoRepeat():
            space.settings.set(hidden=pressed)
        elif event.key() == Qt.Key.Key_Escape and pressed:
            self.tell("")
            if space:
                space.put_down()

    keyReleaseEvent = keyPressEvent

    def changeEvent(self, event: QEvent) -> None:
        """H may be let go while another window has the keyboard."""
        space = self.screens.built_space if event.type() == QEvent.Type.ActivationChange and self.screens else None
        if space and space.settings.hidden:
            space.settings.set(hidden=False)
        super().changeEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        space = self.screens.built_space if self.screens else None
        if space and space.would_lose_a_model:
            event.ignore()
            text = label("A model is still learning, or waits for your decision under Train. If you quit, it is lost.")
            Dialog(self, "Quit?").present(text, confirm=self.quit, verb="Quit all the same")
            return
        self.settings.setValue("geometry", self.saveGeometry())
        self.watch_bar.follow(None)
        self._shut()

    def quit(self) -> None:
        """Without asking."""
        self._shut()
        self.close()
