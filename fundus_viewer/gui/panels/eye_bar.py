"""Above an eye: the way back, whose eye it is, the patient's other series, and the workspaces."""

from collections.abc import Callable
from enum import StrEnum

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from fundus_viewer.gui.icons import icon_button
from fundus_viewer.gui.state.scene import Scene
from fundus_viewer.gui.widgets import Choices, button, label, row
from fundus_viewer.reports import words
from fundus_viewer.study.records import Series
from fundus_viewer.study.terms import Eye, Modality

LONGEST_TEXT_PX = 250
MODALITY_TITLES = {Modality.FAF: "FAF", Modality.NIR: "NIR", Modality.CFP: "Colour"}


class Work(StrEnum):
    READING = "Reading"
    METHODS = "Methods"
    DISC = "Disc"
    TRAIN = "Train"


class EyeBar(QWidget):
    def __init__(
        self,
        scene: Scene,
        back: Callable[[], None],
        choose_work: Callable[[Work], None],
        toggle_oct: Callable[[], None],
    ) -> None:
        super().__init__()
        self._session = session = scene.session
        self._others = scene.others
        self._all: list[Series] = []
        self.back = icon_button("chevron-left", "Patients", back, "Backspace", "Back to the list of patients")
        self.patient = label(role="title", wrap=False)
        self.details = label(role="faint", wrap=False)
        self.eyes = Choices(self._choose_eye)
        self.modalities = Choices(self._choose_modality)
        self.oct = button("OCT", toggle_oct, "4", "Show the B-scan under the cursor", checkable=True)
        self.works = Choices(choose_work, role="tab")
        self.show_work(Work.READING, has_news=False)
        layout = row(self.back, self.patient, self.details, self.eyes, self.modalities, self.oct, None, self.works)
        layout.setSpacing(16)
        layout.setContentsMargins(8, 4, 8, 4)
        self.setLayout(layout)
        session.measured.connect(self._follow)
        self._follow()

    def show_work(self, work: Work, has_news: bool) -> None:
        self._work = work
        self._has_news = has_news
        self._show_works()

    def _show_works(self) -> None:
        """A reader who grades blind neither trains on the others' outlines nor exports them."""
        titles = {one: one.value for one in Work} | {Work.TRAIN: f"{Work.TRAIN}{' ●' * self._has_news}"}
        if self._session.study.grader:
            del titles[Work.TRAIN]
        self.works.offer(titles, self._work)

    def _follow(self) -> None:
        session = self._session
        own = session.series
        self._all = sorted(session.study.all_series(own.patient), key=lambda one: (one.eye or "unknown", one.modality))
        patient = session.result.patient
        for widget, text in ((self.patient, patient.code), (self.details, words.born_and_named(patient))):
            widget.ensurePolished()
            widget.setText(widget.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, LONGEST_TEXT_PX))
            widget.setVisible(bool(text))
        self._show_works()
        self.eyes.offer({one.eye: words.eye_title(one.eye) for one in self._all}, own.eye)
        of_this_eye = [one for one in self._all if one.eye == own.eye] if own.eye else [own]
        self.modalities.offer({one.id: MODALITY_TITLES[one.modality] for one in of_this_eye}, own.id)
        self.oct.setVisible(self._others.eye_has_oct)

    def _choose_eye(self, eye: Eye | None) -> None:
        """In the same modality, if it has that."""
        own = self._session.series
        series = min((one for one in self._all if one.eye == eye), key=lambda one: one.modality is not own.modality)
        if eye != own.eye:
            self._session.open(series.id)

    def _choose_modality(self, series: int) -> None:
        """On the nearest day."""
        for other in self._others.counterparts():
            if other.series.series.id == series:
                self._session.open(series, other.shown.visit.id)
