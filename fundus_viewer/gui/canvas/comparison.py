"""What the second pane shows: another visit, the eye in another modality, or the fellow eye."""

from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QComboBox

from fundus_viewer.arrays import Affine
from fundus_viewer.errors import UserError
from fundus_viewer.gui.canvas.display import Subject
from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.state.place import transform_of
from fundus_viewer.gui.widgets import card, label, row, slider
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.reports import words
from fundus_viewer.workflows.review.counterparts import Counterpart


class Choice(NamedTuple):
    series: int
    visit: int | None = None
    """None follows the visit in view: the one before it or, in another series, the nearest in time."""


def _nearest_in_time(result: SeriesResult, shown: VisitResult) -> VisitResult:
    day = shown.visit.date
    gaps = [abs((one.visit.date - day).days) if one.visit.date and day else np.inf for one in result.visits]
    return result.visits[int(np.argmin(gaps))]


class Comparison(QObject):
    def __init__(self, panes: Panes) -> None:
        super().__init__()
        self._panes = panes
        self._session = panes.session
        self._settings = panes.settings
        self._others = panes.scene.others
        self.choice: Choice | None = None
        self._choices: list[Choice] = []
        self.chooser = QComboBox(sizeAdjustPolicy=QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.chooser.setMinimumContentsLength(34)
        self.chooser.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.chooser.activated.connect(lambda n: self.show(self._choices[n]))
        self.blend = slider(0, 100, 0, lambda percent: self._settings.set(blend=percent / 100))
        self.blend.setFixedWidth(130)
        self._blend_title = label(wrap=False)
        self._blender = card(row(self._blend_title, self.blend, margin=6))
        self._blender.hide()
        panes.main.bottom.insertWidget(0, self._blender)
        panes.refreshed.connect(self._follow)
        panes.second_closed.connect(self._closed)

    def toggle(self) -> None:
        if self.choice:
            self._panes.close_second()
        elif len(self._session.result.visits) > 1:
            self.show(Choice(self._session.series.id))
        else:
            self.show_other_series()

    def show_other_series(self) -> None:
        """The fellow eye if there is one. Asked again, the patient's next series."""
        numbers = [one.id for one in self._others.series]
        if not numbers:
            raise UserError("This patient has no other series of images to compare this one with.")
        shown = self.choice.series if self.choice else 0
        self.show(Choice(numbers[(numbers.index(shown) + 1) % len(numbers)] if shown in numbers else numbers[0]))

    def show_other_modality(self) -> None:
        siblings = self._session.study.siblings(self._session.series)
        if not siblings:
            raise UserError("This eye has no other kind of image.")
        self.show(Choice(siblings[0].id))

    def show(self, choice: Choice) -> None:
        if self.choice is None:
            self._panes.open_second().top.insertWidget(0, self.chooser)
            self.chooser.show()
        self.choice = choice
        self.blend.setValue(0)
        is_own = choice.series == self._session.series.id
        self._settings.set(since=choice.visit if is_own else None, beside=None if is_own else choice.series)

    def _closed(self) -> None:
        if self.choice:
            self.choice = None
            self.chooser.hide()
            self._blender.hide()
            self.blend.setValue(0)
            self._settings.set(since=None, beside=None)

    def _follow(self) -> None:
        if self.choice is None:
            return
        session = self._session
        others = {one.id: self._others.result(one.id) for one in self._others.series}
        counterparts = {one.series.series.id: one for one in self._others.counterparts()}
        counterpart = counterparts.get(self.choice.series)
        subject = None
        if self.choice.series == session.series.id and (one := session.compared(self.choice.visit)):
            subject = Subject.of(session.result, one)
        elif self.choice.series in others:
            subject = self._side_by_side(others[self.choice.series], counterpart)
        if subject is None:
            self._panes.close_second()
            return
        self._show_subject(subject, counterpart)
        shown = {
            number: counterparts[number].shown if number in counterparts else _nearest_in_time(other, session.current)
            for number, other in others.items()
        }
        self._fill_chooser(others, shown, subject)

    def _show_subject(self, subject: Subject, counterpart: Counterpart | None) -> None:
        """An image that is registered with the visit in view carries that visit's outline, and takes its tools."""
        is_linked = counterpart is not None and counterpart.transform is not None
        is_aligned = subject.one.transform is not None and self._session.current.transform is not None
        pane = self._panes.second
        pane.display.backdrop = counterpart if is_linked else None
        pane.display.other = None if is_linked else subject
        pane.canvas.shows_cursor = is_linked or (subject.result is self._session.result and is_aligned)
        pane.canvas.use(self._panes.main.canvas.tool if is_linked else None)
        pane.refresh("", note=counterpart.why_not or "" if counterpart else "")
        self._blend_title.setText(f"Blend in {words.MODALITIES[subject.result.series.modality]}")
        self._blender.setVisible(is_linked)

    def _side_by_side(self, other: SeriesResult, counterpart: Counterpart | None) -> Subject:
        one = counterpart.shown if counterpart else _nearest_in_time(other, self._session.current)
        return Subject(other, one, transform_of(one) @ self._field_onto_field(other))

    def _field_onto_field(self, other: SeriesResult) -> Affine:
        """From this series' reference to another's, middle on middle and equally wide."""
        own, theirs = (
            self._session.images.to_show(result.reference.visit, result.series.modality).scan.field
            for result in (self._session.result, other)
        )
        zoom = max(theirs.shape) / max(own.shape)
        x, y = np.subtract(theirs.centre, zoom * np.array(own.centre))
        return np.array([[zoom, 0, x], [0, zoom, y], [0, 0, 1]])

    def _fill_chooser(self, others: dict[int, SeriesResult], shown: dict[int, VisitResult], subject: Subject) -> None:
        own = self._session.result
        titles = {
            Choice(own.series.id, one.visit.id): _title(own, one)
            for one in own.visits
            if one is not self._session.current
        }
        linked = {one.series.series.id for one in self._others.counterparts() if one.transform is not None}
        for number, other in others.items():
            kind = other.series.modality
            title = f"{words.eye_title(other.series.eye)}, {kind} · {_title(other, shown[number])}"
            if number in linked:  # its own area would stand over another outline
                title = f"{kind} · {words.visit_name(other, shown[number])}, under the {own.series.modality} outline"
            titles[Choice(number)] = title
        self._choices = list(titles)
        self.chooser.clear()
        self.chooser.addItems(list(titles.values()))
        chosen = Choice(subject.result.series.id, subject.one.visit.id if subject.result is own else None)
        self.chooser.setCurrentIndex(self._choices.index(chosen))


def _title(result: SeriesResult, one: VisitResult) -> str:
    return f"{words.visit_name(result, one)} · {'withheld' if one.withheld else words.how_large(one).value}"
