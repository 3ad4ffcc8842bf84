"""The Train workspace: learn from the readers' labels, judge the result, and keep the versions."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QButtonGroup, QFileDialog, QStackedWidget, QWidget

from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.training.device_note import DeviceNote
from fundus_viewer.gui.training.labels_card import LabelsCard
from fundus_viewer.gui.training.parts import GAP, Card, icon_button, set_primary
from fundus_viewer.gui.training.verdict_card import VerdictCard
from fundus_viewer.gui.training.versions_card import VersionsCard
from fundus_viewer.gui.widgets import Part, button, column, label, panel, row
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Target
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import installed
from fundus_viewer.study.files import write_whole
from fundus_viewer.workflows.analysis import models
from fundus_viewer.workflows.training import remote_job, train
from fundus_viewer.workflows.training.time_left import duration

FILES = "Models (*.safetensors)"
SIDE_PX = 330
LEARN = {Target.ATROPHY: "Learn from my corrections", Target.DISC: "Learn from my disc labels"}


class TrainPage(QWidget):
    news = Signal(bool)
    """Whether a new model waits for the reader's decision."""

    def __init__(self, session: Session, device: Future[str], tell: Callable[[str], None]) -> None:
        """`device` says, once torch has loaded, where training will run."""
        super().__init__()
        self.session = session
        self.waiting: train.Trained | None = None
        """A new model that has been neither adopted nor discarded."""
        self._tell = tell
        self._learners = [method for method in installed().methods.values() if method.learns]
        self.methods = QButtonGroup(self)
        for number, method in enumerate(self._learners):
            self.methods.addButton(button(method.title, self._choose_method, checkable=True), number)
        self.methods.button(0).setChecked(True)
        self.labels = LabelsCard()
        self.verdict = VerdictCard(self._adopt_new, self._discard)
        self.versions = VersionsCard(self._use_version, self._export_model)
        self.runner = Runner(alone=True)  # so each training tries the card anew, and gives its memory back
        self.where = label()
        self.device = DeviceNote(device)
        self.outcome = label()
        self.learn = icon_button("school-outline", "", self._fine_tune)
        self.from_images = icon_button(
            "image-multiple-outline", "Learn from the images alone", self._train_on_study, "It needs no corrections"
        )
        self.job = icon_button("folder-arrow-right-outline", "Export a job…", self._export_job)
        self.import_model = icon_button("import", "Import a model…", self._import_model)
        self._stack = QStackedWidget()
        self._lay_out()
        self.runner.failed.connect(self._failed)
        self.runner.ended.connect(self._ended)
        self.device.known.connect(self._refresh)
        self.labels.counted.connect(self._follow)
        session.measured.connect(self._refresh)

    def _lay_out(self) -> None:
        learning = Card().fill(
            label("Learning", "heading"),
            self.where,
            self.device,
            row(self.learn, self.from_images, None),
            self.runner,
            self.outcome,
        )
        elsewhere = Card().fill(
            label("Another computer", "heading"),
            label(
                "A job holds images and labels without names, to learn from on a faster computer. "
                "A model that you import is tested here first.",
                "faint",
            ),
            row(self.job, self.import_model),
        )
        self._stack.addWidget(_spaced(self.labels, learning))
        self._stack.addWidget(self.verdict)
        side = _spaced(self.versions, elsewhere)
        side.setFixedWidth(SIDE_PX)
        chooser = row(label("Train the", "heading", wrap=False), *self.methods.buttons(), None)
        body = row(self._stack, side)
        body.setSpacing(GAP)
        page = column(chooser, body, margin=GAP)
        page.setSpacing(GAP)
        self.setLayout(page)

    @property
    def method(self) -> AnyMethod:
        return self._learners[self.methods.checkedId()]

    # Showing the state

    def showEvent(self, _: QShowEvent) -> None:
        self._refresh()

    def hideEvent(self, _: QHideEvent) -> None:
        self._say("")

    def _choose_method(self) -> None:
        self._say("")
        self._refresh()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        if self._present_model():
            self.labels.read(self.session.study, self.method.target)
        else:
            self.labels.show_images_alone(len(self.session.study.all_visits()))
        self._follow()

    def _present_model(self) -> Model | None:
        return train.present_model(self.session.study, self.method, self.session.series.id)

    def _follow(self) -> None:
        study = self.session.study
        method = self.method
        busy = self.runner.busy
        free = not busy and self.waiting is None
        present = self._present_model()
        has_labels = bool(self.labels.overview and self.labels.overview.labels)
        needs_no_labels = method.shipped_model() is None
        for choice in self.methods.buttons():
            choice.setEnabled(free or choice.isChecked())
        self.learn.setText(LEARN[method.target])
        self.learn.setVisible(not busy and present is not None)
        self.learn.setEnabled(has_labels)
        self.from_images.setVisible(not busy and needs_no_labels)
        set_primary(self.learn, has_labels)
        set_primary(self.from_images, present is None)
        self.job.setEnabled(free and has_labels and not needs_no_labels)
        self.import_model.setEnabled(free)
        self.versions.follow(study, method, present, self._why_frozen())
        self.outcome.setVisible(bool(self.outcome.text()))
        self._stack.setCurrentIndex(int(self.waiting is not None))
        self._say_where()

    def _why_frozen(self) -> str:
        """A new model is judged against the version in use, which must therefore stay."""
        if self.waiting:
            return "Adopt or discard the new model before you change the version."
        return "The version cannot be changed until this work has ended." if self.runner.busy else ""

    def _say_where(self) -> None:
        sentences = []
        if self.device.place:
            sentences.append(f"It runs on this computer, on {self.device.place}.")
        if seconds := self.session.study.notes.training_seconds.get(self.method.name):
            sentences.append(f"Last time it took {duration(seconds)}.")
        sentences.append("You can go on reading meanwhile, and no outline changes until you adopt the result.")
        self.where.setText(" ".join(sentences))

    def _say(self, text: str, role: str = "") -> None:
        """How the last thing that the reader asked for has ended."""
        self.outcome.setText(text)
        self.outcome.setProperty("role", role)
        self.outcome.style().polish(self.outcome)

    # Working in the child process

    def _start(self, function: Callable[..., Any], *arguments: Any, done: Callable[[Any], None]) -> None:
        self._say("")
        self.runner.start(self.session.study, function, *arguments, done=done)
        self._follow()

    def _train(self, function: Callable[..., train.Trained], *arguments: Any) -> None:
        began = time.monotonic()
        name = self.method.name

        def done(trained: train.Trained) -> None:
            self._set_waiting(trained)
            study = self.session.study
            study.note(training_seconds=study.notes.training_seconds | {name: time.monotonic() - began})

        self._start(function, name, *arguments, done=done)

    def _fine_tune(self) -> None:
        self._train(train.fine_tune, self.session.series.id)

    def _train_on_study(self) -> None:
        self._train(train.train_on_study)

    def _failed(self, reason: str) -> None:
        self._say(f"{reason} Nothing has changed.", "alert")
        if not self.isVisible():
            self._tell(f"The work in Train has stopped. {reason}")

    def _ended(self, completed: bool) -> None:
        if not completed and not self.outcome.text():
            self._say("You cancelled it. Nothing has changed.")
        if self.isVisible():
            self._follow()

    # Deciding

    def _set_waiting(self, trained: train.Trained | None) -> None:
        self.waiting = trained
        if trained:
            names = [method.name for method in self._learners]
            self.methods.button(names.index(trained.model.card.method)).setChecked(True)
            self.verdict.show_verdict(trained)
        self.news.emit(trained is not None)
        self._refresh()

    def _adopt_new(self) -> None:
        assert self.waiting is not None
        self._adopt(self.waiting.model, "The new model is now in use.")

    def _discard(self) -> None:
        self._say("The new model was discarded. Nothing has changed.")
        self._set_waiting(None)

    def _use_version(self, model: Model | None) -> None:
        self._adopt(model, "The version in use has changed.")

    def _adopt(self, model: Model | None, told: str) -> None:
        """If the study refuses, a new model goes on waiting."""
        name = self.method.name

        def adopted() -> None:
            self._say(f"{told} Corrected and signed visits stay as they are.")
            self._set_waiting(None)
            self.session.changed_everywhere.emit()

        self.session.do(lambda study, _: models.adopt(study, name, model), then=adopted)

    # Files

    def _import_model(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import a model", filter=FILES)[0]:
            self._start(train.vet_file, Path(path), done=self._set_waiting)

    def _export_model(self, model: Model) -> None:
        if path := QFileDialog.getSaveFileName(self, "Export the model", f"{model.card.method}.safetensors", FILES)[0]:
            write_whole(Path(path), models.with_mappings(self.session.study, model).to_bytes())
            self._say(f"The model is in {path}.")
            self._follow()

    def _export_job(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Export the job to an empty folder"):
            told = f"The job is in {path}. Its README.txt says how to run it."
            self._start(remote_job.export_job, self.method, Path(path), done=lambda _: self._say(told))


def _spaced(upper: Part, lower: Part) -> QWidget:
    """One above the other. The upper takes the spare room."""
    layout = column(upper, lower)
    layout.setSpacing(GAP)
    layout.setStretch(0, 1)
    return panel(layout)
