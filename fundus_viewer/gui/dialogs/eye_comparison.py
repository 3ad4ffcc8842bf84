"""A new image beside the one that its vessels were compared with, and the question whether they are one eye."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fundus_viewer.arrays import Array
from fundus_viewer.gui.widgets import button, column, label, pixmap, row
from fundus_viewer.imaging.display import fitted
from fundus_viewer.reports import words
from fundus_viewer.workflows.ingest.draft import Draft, Row, Vessels
from fundus_viewer.workflows.ingest.matching import KnownEye, is_patient
from fundus_viewer.workflows.ingest.preview import PICTURE_PX

BAR_PX = 400


class _Finding(NamedTuple):
    text: str
    picture: Array | None = None
    caption: str = ""


def _whose(known: KnownEye) -> str:
    eye = f"the {known.series.eye.in_words}" if known.series.eye else "an eye"
    return f"{eye} of {words.patient_name(known.patient)}"


def _finding(draft: Draft, shown: Row) -> _Finding:
    state = draft.vessels(shown)
    match = shown.arrival.match
    if match and state in (Vessels.OFFER, Vessels.MATCH):
        question = " Is it the same eye?" if state is Vessels.OFFER else ""
        caption = f"In the study: {words.day(match.known.visit.date)}"
        return _Finding(f"Its vessels match {_whose(match.known)}.{question}", match.picture, caption)
    if state is Vessels.MISMATCH:
        text = "Its vessels were not matched to the eye that it is filed under. Check the patient and the eye."
        expected = shown.arrival.expected
        if (
            expected
            and is_patient(expected.known.patient, shown.facts)
            and expected.known.series.eye == shown.facts.eye
        ):
            return _Finding(text, expected.picture, f"In the study: {words.day(expected.known.visit.date)}")
        return _Finding(text)
    if other := draft.unlike(shown):
        text = f"Its vessels do not match {other.file}, which is filed under the same eye. Check both."
        return _Finding(text, other.arrival.picture, "Also new")
    return _Finding("")


class EyeComparison(QWidget):
    def __init__(self, answer: Callable[[bool], None]) -> None:
        super().__init__()
        self.pictures = label(wrap=False), label(wrap=False)
        self._captions = label("New", "faint", wrap=False), label(role="faint", wrap=False)
        self._file = label(role="heading")
        self._bar = label(wrap=False)
        self.finding = label()
        self._same = button("", lambda: answer(True), primary=True)
        self._other = button("Another eye", lambda: answer(False))
        for picture in self.pictures:
            picture.setFixedSize(PICTURE_PX, PICTURE_PX)
            picture.setAlignment(Qt.AlignmentFlag.AlignCenter)
        sides = [column(picture, caption) for picture, caption in zip(self.pictures, self._captions, strict=True)]
        about = column(self._file, self.finding, row(self._same, self._other, None), None, self._bar, margin=6)
        layout = row(*sides, about)
        layout.setStretch(len(sides), 1)
        self.setLayout(layout)

    def show_row(self, draft: Draft, shown: Row, offered: int) -> None:
        """`offered` is how many images an answer holds for."""
        finding = _finding(draft, shown)
        self._file.setText(shown.file)
        self.finding.setText(finding.text)
        self.pictures[0].setPixmap(pixmap(shown.arrival.picture))
        self._captions[1].setText(finding.caption)
        for widget in (self.pictures[1], *self._captions):
            widget.setVisible(finding.picture is not None)
        if finding.picture is not None:
            self.pictures[1].setPixmap(pixmap(finding.picture))
        self._bar.setVisible(shown.arrival.bar is not None)
        if shown.arrival.bar is not None:
            self._bar.setPixmap(pixmap(fitted(shown.arrival.bar, BAR_PX)))
        self._same.setText(f"Same eye, for {offered:,} images" if offered > 1 else "Same eye")
        for control in (self._same, self._other):
            control.setVisible(offered > 0)
