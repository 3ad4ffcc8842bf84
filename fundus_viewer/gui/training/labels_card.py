"""What a method would learn from."""

from concurrent.futures import Future, ThreadPoolExecutor

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QHideEvent

from fundus_viewer.errors import explain
from fundus_viewer.execution.child import call_with_study
from fundus_viewer.gui.training.parts import Card, PictureGrid
from fundus_viewer.gui.widgets import label
from fundus_viewer.methods import Target
from fundus_viewer.reports.words import quantity
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.training.holding_out import HELD_SHARE
from fundus_viewer.workflows.training.overview import Overview, overview

NOTHING_YET = {
    Target.ATROPHY: (
        "No corrected visits yet",
        "Open an eye, correct the outlines that are wrong, and sign those that are right. Each of those visits then "
        "appears here. Correct visits of two patients or more, so that one can be kept aside to test the result.",
    ),
    Target.DISC: (
        "No disc labels yet",
        "Go to Disc, drag a box around the optic disc, and accept its outline. Each label then appears here. "
        "Label images of two patients or more, so that one can be kept aside to test the result.",
    ),
}


class LabelsCard(Card):
    """The study is read in a background thread, since a large one takes seconds."""

    counted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.overview: Overview | None = None
        """None unless the labels have been counted."""
        self.count = label(role="large")
        self.advice = label()
        self.grid = PictureGrid("image-edit-outline")
        self.fill(label("What it learns from", "heading"), self.count, self.advice, self.grid)
        self._target: Target | None = None
        self._background = ThreadPoolExecutor(1)
        self._reading: Future[Overview] | None = None
        self._timer = QTimer(self, interval=40)
        self._timer.timeout.connect(self._poll)

    def read(self, study: Study, target: Target) -> None:
        """What is shown of the same target stays meanwhile, so that it does not flicker."""
        if target is not self._target:
            self._show(None, "Counting the labels…", "")
        self._target = target
        if self._reading:
            self._reading.cancel()
        self._reading = self._background.submit(call_with_study, study.folder, study.reader, overview, target)
        self._timer.start()

    def hideEvent(self, _: QHideEvent) -> None:
        """While it is out of sight, a patient whom it shows may be deleted."""
        self._forget()

    def _forget(self) -> None:
        self._timer.stop()
        self._target = None
        self._show(None, "", "")

    def show_images_alone(self, images: int) -> None:
        """For a method that has no model yet for labels to improve."""
        self._forget()
        self._show(
            None,
            f"{quantity(images, 'image')}, with no labels",
            "It sorts the pixels of this study's images into classes by itself. Afterwards you say in Methods which "
            "class is lesion, and from then on it can learn from your corrections too.",
        )

    def _poll(self) -> None:
        assert self._reading and self._target
        if not self._reading.done():
            return
        self._timer.stop()
        try:
            found = self._reading.result()
        except Exception as error:
            self._show(None, "The labels could not be read", explain(error))
            return
        if found.labels:
            self._show(found, _count(found, self._target), _advice(found))
        else:
            self._show(found, *NOTHING_YET[self._target])
        self.counted.emit()

    def _show(self, found: Overview | None, count: str, advice: str) -> None:
        self.overview = found
        self.count.setText(count)
        self.advice.setText(advice)
        self.grid.show_pictures(found.pictures if found else [])


def _count(found: Overview, target: Target) -> str:
    signed = found.labels - found.corrected
    if target is Target.DISC:
        labels = quantity(found.labels, "disc label")
    elif signed and found.corrected:
        labels = f"{found.corrected:,} corrected and {quantity(signed, 'signed visit')}"
    else:
        labels = quantity(found.labels, "signed visit" if signed else "corrected visit")
    return f"{labels} of {quantity(found.patients, 'patient')}"


def _advice(found: Overview) -> str:
    sentences = [f"{found.from_boxes:,} of them came from a box."] if found.from_boxes else []
    sentences.append(_how_it_is_tested(found))
    if found.pictures:
        sentences.append("Below are the newest, as many as fit.")
    return " ".join(sentences)


def _how_it_is_tested(found: Overview) -> str:
    if not found.corrected:
        return "These outlines were signed as proposed, so they teach nothing new. Correct a few that are wrong first."
    if found.corrected == 1:
        return "One image is too few to test a new model on, so its result will be only a preview."
    if found.patients == 1:
        return "Some of these are kept aside to test the new model. Label a second patient to test it on other eyes."
    return f"About one patient in {HELD_SHARE} is kept aside and never learned from, to test the new model fairly."
