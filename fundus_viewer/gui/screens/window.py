"""The main window: opening studies and images, messages, and who is reading."""

import os
from concurrent.futures import Future
from pathlib import Path

from PySide6.QtCore import QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QMainWindow, QMenu, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.dialogs.import_dialog import ImportDialog
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.screens import menus
from fundus_viewer.gui.screens.workspace import Workspace
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, button, column, label, panel, row
from fundus_viewer.methods.registry import installed
from fundus_viewer.reports import words
from fundus_viewer.study.records import Facts
from fundus_viewer.study.store import DATABASE, Study, is_study
from fundus_viewer.workflows.desktop import locations
from fundus_viewer.workflows.ingest import importer
from fundus_viewer.workflows.ingest.preview import Preview, preview

TITLE = "Fundus Viewer"


class Window(QMainWindow):
    def __init__(self, device: Future[str]) -> None:
        """`device` says, once torch has loaded, where training will run."""
        super().__init__()
        self._device = device
        self.settings = QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "fundus-viewer", "window")
        self.space: Workspace | None = None
        self.message = label()
        self.runner = Runner()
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
        for widget in (self.runner, self.reader):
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
        lines = (
            label("Drop a folder of an eye's visits here", "large", wrap=False),
            label(words.DISCLAIMER, "faint", wrap=False),
        )
        choices = (
            button("Choose a folder or a study…", self._choose, primary=True),
            button("Try a simulated eye", self._demo),
        )
        return panel(
            column(
                None, row(None, lines[0], None), row(None, *choices, None, margin=12), row(None, lines[1], None), None
            )
        )

    def _build_menus(self) -> None:
        bar = self.menuBar()
        for old in bar.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
            old.clear()
            old.deleteLater()
        bar.clear()
        file = bar.addMenu("&File")
        menus.add(file, "Add a folder of images, or open a study…", self._choose, "Ctrl+O")
        menus.add(file, "Start a new study from a folder…", self._new_study)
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

    def open_path(self, path: Path, home: Path | None = None) -> None:
        """A study is opened. Images go through the preview: into `home`, the open study, or one of their own."""
        path = path.parent if path.name == DATABASE else path / "study" if is_study(path / "study") else path
        if is_study(path):
            self._show(Study(path, self._reader_name))
            return
        home = home or (self.space.session.study.folder if self.space else locations.study_for(path))
        if is_study(home) and not (self.space and self.space.session.study.folder == home):
            with Study(home) as earlier:
                filled = bool(earlier.all_series())
            if filled:
                self._show(Study(home, self._reader_name))
        study = self.space.session.study if self.space and self.space.session.study.folder == home else None
        self.runner.start(study, preview, path, done=lambda found: self._previewed(path, home, found))

    def _previewed(self, path: Path, home: Path, found: Preview) -> None:
        def confirm(facts: dict[str, Facts]) -> None:
            with Study(home, self._reader_name, create=True) as study:
                self.runner.start(
                    study,
                    importer.import_images,
                    path,
                    Facts(),
                    facts,
                    done=lambda outcome: self._imported(home, outcome),
                )

        if found.arrivals:
            ImportDialog(self, found, confirm)
        elif found.known:
            confirm({})
        else:
            refusals = [*found.problems, *found.skipped]
            self.tell(
                ": ".join(refusals[0]) if refusals else f"There are no fundus images in {path}; choose another folder."
            )

    def _imported(self, home: Path, outcome: importer.Imported) -> None:
        if not (self.space and self.space.session.study.folder == home):
            self._show(Study(home, self._reader_name))
        assert self.space is not None
        session = self.space.session
        session.listed.emit()
        if first := session.study.find_visit(outcome.first_added):
            session.open(first.series)
        self.space.upkeep.whole_study()
        if outcome.problems:
            files = words.counted(len(outcome.problems), "file")
            self.tell(f"{files} could not be imported. {': '.join(outcome.problems[0])}")

    def _show(self, study: Study) -> None:
        if not study.all_series():
            study.close()
            raise UserError("That study has no images; drop a folder of images on the window.")
        self._shut()
        self.space = Workspace(Session(study), self.runner, self._device, self.tell)
        self.space.session.reopened.connect(self._offer_undo)
        self.space.session.emptied.connect(self._emptied)
        self._set_content(self.space)
        self.settings.setValue("study", str(study.folder.resolve()))
        self.setWindowTitle(f"{TITLE}: {study.folder}")
        self._show_reader(study)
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

        def back_to_start() -> None:
            self._shut()
            self._set_content(self._welcome())
            self.settings.remove("study")
            self.setWindowTitle(TITLE)
            self.reader.hide()
            self._build_menus()

        QTimer.singleShot(0, self, back_to_start)

    def _shut(self) -> None:
        space = self.space
        self.space = None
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

    # The reader

    @property
    def _reader_name(self) -> str | None:
        return str(self.settings.value("reader", "")) or None

    def _show_reader(self, study: Study) -> None:
        self.reader.setText(f"Reader: {study.reader.replace('&', '&&')}{' (blind)' * bool(study.grader)}")
        self.reader.show()

    def _change_reader(self) -> None:
        assert self.space is not None
        study, names = self.space.session.study, QComboBox(editable=True)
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
        self._shut()
