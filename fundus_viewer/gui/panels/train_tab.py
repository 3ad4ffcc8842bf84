"""The Train tab: learn from the corrections, judge the result, and keep the versions."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QListWidget, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.panels.charts import LossCurve
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Dialog, button, column, label, pixmap, row, with_properties
from fundus_viewer.learning.model import Model
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import find_method, installed
from fundus_viewer.reports import words
from fundus_viewer.study.files import write_whole
from fundus_viewer.workflows.analysis import models
from fundus_viewer.workflows.training import dataset, remote_job, train

FILES = "Models (*.safetensors)"
USUAL_SECONDS = 60


class TrainTab(QWidget):
    def __init__(self, session: Session, device: Future[str], tell: Callable[[str], None]) -> None:
        super().__init__()
        self.session = session
        self._device = device
        self._tell = tell
        self._trained: train.Trained | None = None
        self._versions: list[Model | None] = []
        self.methods = QComboBox()
        self.versions = with_properties(QListWidget(), wordWrap=True)
        for method in (method for method in installed().methods.values() if method.learns):
            self.methods.addItem(method.title, method.name)
        self.versions.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.material = label()
        self.where = label(role="faint")
        self.tune = button("Learn from my corrections", self._fine_tune, primary=True)
        self.from_images = button("Train on the whole study", self._train_on_study, tip="It needs no corrections")
        self.runner = Runner()
        self.curve = LossCurve()
        self.review = button("See the new model…", self._review, primary=True)
        self.use = button("Use this model", self._use_selected)
        self.roll_back = button("Roll back", self._roll_back, tip="Go back to the model that this one learned from")
        self.job = button(
            "Export a job for another computer…", self._export_job, tip="Images and labels without identifiers"
        )
        files = row(button("Import model…", self._import), button("Export model…", self._export))
        learning = (
            self.methods,
            self.material,
            self.where,
            self.tune,
            self.from_images,
            self.runner,
            self.curve,
            self.review,
        )
        self.setLayout(
            column(
                *learning,
                label("Versions", "heading"),
                self.versions,
                row(self.use, self.roll_back),
                files,
                self.job,
                margin=8,
            )
        )
        self.runner.loss.connect(self.curve.add)
        self.runner.failed.connect(tell)
        self.runner.ended.connect(self._follow)
        self.methods.currentIndexChanged.connect(self._follow)
        session.measured.connect(self._follow)

    @property
    def method(self) -> AnyMethod:
        return find_method(self.methods.currentData())

    def showEvent(self, _: QShowEvent) -> None:
        self._follow()

    def _follow(self) -> None:
        if not self.isVisible():
            return
        study = self.session.study
        method = self.method
        idle = not self.runner.busy
        taught = dataset.labelled_images(study, method.target)
        present = train.present_model(study, method, self.session.series.id)
        self.material.setText(f"To learn from: {dataset.in_words(taught, method.target)}.")
        minutes = max(round(study.notes.training_seconds.get(method.name, USUAL_SECONDS) / 60), 1)
        place = f" on {self._device.result()}" if self._device.done() else ""
        self.where.setText(
            f"It takes about {words.quantity(minutes, 'minute')}{place}. You can go on reading meanwhile."
        )
        if not self._device.done():
            QTimer.singleShot(500, self, self._follow)
        shipped = method.shipped_model()
        self.tune.setEnabled(idle and bool(taught) and present is not None)
        self.from_images.setVisible(shipped is None)
        self.from_images.setEnabled(idle)
        self.job.setVisible(shipped is not None)
        self.curve.setVisible(not idle)
        self.review.setVisible(self._trained is not None)
        self.roll_back.setEnabled(models.adopted(study, method.name) is not None)
        own = [model for model in models.all_of(study, method.name) if not shipped or model.hash != shipped.hash]
        self._versions = [*own, *[None] * bool(shipped)]
        self.versions.clear()
        for model in (model or shipped for model in self._versions):
            assert model is not None
            self.versions.addItem(_describe(model, model is shipped, bool(present and present.hash == model.hash)))

    def _start(self, function: Callable[..., train.Trained], *arguments: Any) -> None:
        began = time.monotonic()
        name = self.method.name

        def done(trained: train.Trained) -> None:
            study = self.session.study
            study.note(training_seconds=study.notes.training_seconds | {name: time.monotonic() - began})
            self._arrived(trained)

        self.curve.losses.clear()
        self.runner.start(self.session.study, function, name, *arguments, done=done, losses=True)
        self._follow()

    def _fine_tune(self) -> None:
        self._start(train.fine_tune, self.session.series.id)

    def _train_on_study(self) -> None:
        self._start(train.train_on_study)

    def _arrived(self, trained: train.Trained) -> None:
        self._trained = trained
        self._tell("A new model is ready. See it in the Train tab; nothing changes until you adopt it.")

    def _review(self) -> None:
        assert self._trained is not None
        model = self._trained.model
        verdict = self._trained.verdict
        dialog = Dialog(self, "The new model")

        def decide(adopt: bool) -> None:
            if adopt:
                self._adopt(model.card.method, model)
            self._trained = None
            self._follow()
            dialog.accept()

        recommended = bool(verdict and verdict.recommended)
        undecided = verdict is None or (verdict.better and not recommended)
        heading = "It is better" if recommended else "It is yours to judge" if undecided else "It is not better"
        parts: list[Any] = [
            label(heading, "large"),
            label(verdict.text if verdict else "There are no labels and model to compare it with."),
        ]
        for name, pictures in (
            zip(("Before", "After"), zip(*verdict.pictures, strict=True), strict=True)
            if verdict and verdict.pictures
            else ()
        ):
            strip = label()
            height = max(len(picture) for picture in pictures)
            strip.setPixmap(pixmap(np.hstack([np.pad(p, ((0, height - len(p)), (0, 6), (0, 0))) for p in pictures])))
            parts += [label(f"{name}, drawn over your outline", "faint"), strip]
        adopt = button("Adopt the new model", lambda: decide(True), primary=recommended)
        discard = button("Discard it", lambda: decide(False), primary=not recommended and not undecided)
        dialog.setMinimumWidth(520)
        dialog.present(*parts, row(adopt, discard))
        (adopt if recommended else discard).setDefault(True)

    def _adopt(self, method: str, model: Model | None) -> None:
        self.session.do(lambda study, _: models.adopt(study, method, model), then=self.session.changed_everywhere.emit)

    def _selected(self) -> Model | None:
        if self.versions.currentRow() < 0:
            raise UserError("Choose a version in the list first.")
        return self._versions[self.versions.currentRow()]

    def _use_selected(self) -> None:
        self._adopt(self.method.name, self._selected())

    def _roll_back(self) -> None:
        present = models.adopted(self.session.study, self.method.name)
        parents = [model for model in self._versions if model and present and model.hash == present.card.parent]
        self._adopt(self.method.name, parents[0] if parents else None)

    def _import(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import a model", filter=FILES)[0]:
            self.runner.start(self.session.study, train.vet, Model.load(Path(path)), done=self._arrived)

    def _export(self) -> None:
        model = self._selected() or self.method.shipped_model()
        if model and (
            path := QFileDialog.getSaveFileName(self, "Export the model", f"{model.card.method}.safetensors", FILES)[0]
        ):
            write_whole(Path(path), models.with_mappings(self.session.study, model).to_bytes())

    def _export_job(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Export the job to an empty folder"):
            told = f"The job is in {path}; its README.txt says how to run it."
            self.runner.start(
                self.session.study, remote_job.export_job, self.method, Path(path), done=lambda _: self._tell(told)
            )


def _describe(model: Model, shipped: bool, in_use: bool) -> str:
    card = model.card
    name = "As shipped" if shipped else words.day(card.created.astimezone().date())
    lines = [f"● {name} · {model.hash[:8]} · in use" if in_use else f"○ {name} · {model.hash[:8]}"]
    lines += [] if shipped else [card.data + (f", from {card.parent[:8]}" if card.parent else "")]
    lines += [f"F1 {card.scores['before']:.3f} → {card.scores['after']:.3f}"] if "after" in card.scores else []
    return "\n".join(lines)
