"""The Train workspace by itself, with a method that learns one grey level, and no child process."""

from concurrent.futures import Future

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QFileDialog

from fundus_viewer.errors import UserError, explain
from fundus_viewer.execution.child import Message
from fundus_viewer.gui.panels import runner
from fundus_viewer.gui.screens.train_page import TrainPage
from fundus_viewer.gui.state.session import Session
from fundus_viewer.learning import nvidia
from fundus_viewer.methods import Card, Model
from fundus_viewer.methods.registry import installed
from fundus_viewer.progress import silent
from fundus_viewer.study.changes import set_protocol
from fundus_viewer.workflows.analysis import choosing, models
from fundus_viewer.workflows.review.corrections import plain_scan
from fundus_viewer.workflows.training import acceptance
from tests import plain


def model_of(level):
    return Model(Card(method="atrophy-net"), {"level": np.array([level], np.float32)})


class Level(plain.Bright):
    """As installed it misses the lesion."""

    shipped = model_of(250)

    def shipped_model(self):
        return self.shipped

    def propose(self, request):
        for scan in request.each_scan():
            yield 255 * scan.view(scan.field.shape)[None] > request.model.weights["level"]

    def train(self, examples, parameters, start, training):
        return model_of(np.median([example.scan.pixels[example.outline].min() for example in examples]))


class HeldJob:
    """It does its work in this process, once the test lets it."""

    def __init__(self, function, *arguments, **_):
        self.work = lambda: function(*arguments, progress=silent)
        self.sent = []

    def finish(self):
        try:
            self.sent.append(Message("done", self.work()))
        except UserError as error:
            self.sent.append(Message("failed", explain(error)))

    def messages(self):
        while self.sent:
            yield self.sent.pop(0)

    def cancel(self):
        self.sent.clear()


@pytest.fixture
def page(qtbot, plain_methods, study, tmp_path, monkeypatch):
    monkeypatch.setitem(installed().methods, "atrophy-net", Level())
    monkeypatch.setattr(runner, "Job", HeldJob)
    monkeypatch.setattr(acceptance, "SIMULATED_EYES", 1)
    monkeypatch.setattr(nvidia, "advice", lambda: nvidia.Advice("A card is not in use.", "install it"))
    plain.add_eye(study, tmp_path / "P", (0, 1, 2))
    device = Future()
    device.set_result("the processor")
    told = []
    page = TrainPage(Session(study), device, told.append)
    page.told = told
    page.dots = []
    page.news.connect(page.dots.append)
    qtbot.addWidget(page)
    page.resize(1366, 660)
    page.show()
    qtbot.waitUntil(lambda: bool(page.device.place and page.labels.overview))
    yield page
    page.session.images.close()


@pytest.fixture
def click(qtbot, page):
    """With `finish`, it also waits for the work that the click began."""

    def click(control, finish=False):
        assert control.isVisible()
        assert control.isEnabled()
        qtbot.mouseClick(control, Qt.MouseButton.LeftButton)
        if finish:
            page.runner.job.finish()
            qtbot.waitUntil(lambda: not page.runner.busy)
        qtbot.waitUntil(lambda: "Counting" not in page.labels.count.text())

    return click


@pytest.fixture
def corrected(qtbot, page, study):
    for visit in study.all_visits():
        plain.draw(study, visit, plain_scan(study, visit).pixels > 175)
    page.session.reload()
    qtbot.waitUntil(page.learn.isEnabled)


def test_without_labels_it_says_what_to_do(page, click):
    assert page.labels.count.text() == "No corrected visits yet"
    assert not page.learn.isEnabled()
    assert not page.job.isEnabled()
    assert "on the processor" in page.where.text()
    click(page.device.copy)
    assert QApplication.clipboard().text() == "install it"
    click(next(choice for choice in page.methods.buttons() if choice.text() == "W-net"))
    assert page.labels.count.text() == "3 images, with no labels"
    assert page.from_images.isVisible()
    assert not page.learn.isVisible()


def test_a_new_model_waits_until_it_is_discarded_or_adopted(page, click, study, corrected):
    assert page.labels.count.text() == "3 corrected visits of 1 patient"
    assert len(page.labels.grid.pictures) == 3
    click(page.learn)
    click(page.runner.cancel_button)
    assert (page.outcome.text(), page.dots) == ("You cancelled it. Nothing has changed.", [])

    click(page.learn, finish=True)
    assert page.verdict.headline.text() == "The new model is better"
    assert [caption.split()[:2] for caption, _ in page.verdict.grid.pictures] == [["Before:", "0%"], ["After:", "100%"]]
    click(page.verdict.discard)
    assert (page.dots, study.model_names()) == ([True, False], [])

    click(page.learn, finish=True)
    new = page.waiting.model
    click(page.verdict.adopt)
    assert (page.dots[2:], page.told) == ([True, False], [])
    assert models.adopted(study, "atrophy-net").hash == new.hash
    assert "in use\nFrom 2 corrected visits" in page.versions.list.item(0).text()
    click(page.versions.roll_back)
    assert models.adopted(study, "atrophy-net") is None
    assert page.versions.list.currentItem().text() == "As installed · in use"


def test_files_go_out_and_come_in_and_a_refusal_loses_no_model(
    qtbot, page, click, study, corrected, tmp_path, monkeypatch
):
    path = tmp_path / "model.safetensors"
    for name in ("getOpenFileName", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, name, lambda *_, **__: (str(path), ""))
    path.write_text("a letter")
    click(page.import_model, finish=True)
    assert "is not a Fundus Viewer model" in page.outcome.text()

    click(page.versions.export)
    click(page.import_model, finish=True)
    assert page.verdict.headline.text() == "The new model is not better"
    choosing.lock(study, page.session.series)
    with qtbot.captureExceptions() as refusals:
        click(page.verdict.adopt)
    assert "locked" in str(refusals[0][1])
    assert page.dots == [True]


def test_a_blind_reader_is_shown_nobodys_outlines(page, click, study, corrected):
    set_protocol(study, graders=(study.reader, "Reader B"))
    click(page.learn, finish=True)
    assert page.waiting
    assert page.labels.grid.pictures == page.verdict.grid.pictures == []
