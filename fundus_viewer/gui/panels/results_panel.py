"""The answers: how large, how fast and how near the fovea; the chart; and signing."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from fundus_viewer.gui.icons import icon, icon_button
from fundus_viewer.gui.panels.growth_chart import GrowthChart
from fundus_viewer.gui.panels.warnings import Warnings
from fundus_viewer.gui.state.prognosis import Foreseen, Prognosis
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.widgets import Choices, column, label, panel, row, rule, scrolling
from fundus_viewer.measures.series import SeriesResult
from fundus_viewer.reports import answers, chart, words
from fundus_viewer.reports.words import Headline
from fundus_viewer.workflows.review.remedies import NeedsReader

CHART_SHARE = 0.37
"""Of the panel's height."""

CHARTS = {"area": "Area", "fovea": "To the fovea"}


class Commands(NamedTuple):
    sign: Callable[[], object]
    letter: Callable[[], object]
    show_patient: Callable[[], object]
    treatment: Callable[[], object]
    measures: Callable[[], object]
    carry_out: Callable[[NeedsReader], None]
    is_stalled: Callable[[], bool]


class _Answer(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.value = label(role="large")
        self.detail = label(role="faint")
        layout = column(self.value, self.detail)
        layout.setSpacing(0)
        self.setLayout(layout)

    def say(self, headline: Headline) -> None:
        self.value.setText(headline.value)
        self.detail.setText(headline.detail[:1].upper() + headline.detail[1:])


class ResultsPanel(QWidget):
    def __init__(self, session: Session, prognosis: Prognosis, commands: Commands) -> None:
        super().__init__()
        self._session = session
        self._prognosis = prognosis
        self._commands = commands
        self._kind = "area"
        self._charted: object = None
        self.area = _Answer()
        self.rate = _Answer()
        self.fovea = _Answer()
        self.warnings = Warnings(session, commands.carry_out, commands.is_stalled)
        self.chart = GrowthChart()
        self.chart.chosen.connect(session.go_to_visit)
        self._kinds = Choices(self._choose_chart, role="tab")
        self._kinds.offer(CHARTS, self._kind)
        self.sentences = label()
        self.sentences.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.sentences.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scale = label(role="faint")
        self.sign = icon_button("check", "Sign", commands.sign, "S", "Sign this visit and go to the next", primary=True)
        self.reopen = icon_button(
            "lock-open-variant-outline", "Reopen", session.reopen, tip="Take the signature off, to change the outline"
        )
        self._lay_out(commands)
        for signal in (session.measured, session.moved, prognosis.changed):
            signal.connect(self._follow)

    def _lay_out(self, commands: Commands) -> None:
        treatment = icon_button("needle", "Treatment", commands.treatment, "T", "Enter this eye's injections")
        measures = icon_button("table", "", commands.measures, "M", "Show every measure of every visit")
        above_chart = row(self._kinds, None, treatment, measures)
        parts = self.area, self.rate, self.fovea, self.warnings, above_chart, self.chart, self.sentences, self.scale
        body = column(*parts, None, margin=12)
        body.setSpacing(8)
        self._body = panel(body)
        letter = icon_button("file-document-outline", "Letter", commands.letter, "Ctrl+P", "Write and print the letter")
        show = icon_button(
            "monitor-eye", "Show", commands.show_patient, "F5", "Show the patient their eyes, on the full screen"
        )
        layout = column(scrolling(self._body), rule(), row(self.sign, self.reopen, letter, show, margin=10))
        layout.setSpacing(0)
        self.setLayout(layout)

    def resizeEvent(self, _: QResizeEvent) -> None:
        self.chart.setFixedHeight(round(CHART_SHARE * self.height()))

    def showEvent(self, _: QShowEvent) -> None:
        self._follow()

    def _choose_chart(self, kind: str) -> None:
        self._kind = kind
        self._follow()

    def _follow(self) -> None:
        if not self.isVisible():
            return
        session = self._session
        result = session.result
        current = session.current
        known = self._prognosis.known
        self.area.say(words.size_and_change(result, current))
        self.area.value.setEnabled(current.withheld is None)
        self.rate.say(Headline("Updating…", " ") if session.renewing else words.growth(result))
        self.fovea.say(self._near(known))
        self.scale.setText(f"Scale: {words.series_scale(result)}." if result.basis else "")
        self.reopen.setVisible(session.locked)
        self.sign.setVisible(not (current.finished and result.signed))
        self.sign.setText("Next" if current.finished else "Sign")
        self.sign.setIcon(icon("arrow-right" if current.finished else "check"))
        self.sign.setEnabled(current.finished or (current.lesion is not None and not session.image_fault))
        self._follow_chart(known)
        body = self._body  # Qt would make room for longer text only a frame later, and let it overlap till then
        body.resize(body.width(), max(body.height(), body.heightForWidth(body.width())))

    def _near(self, known: Foreseen | None) -> Headline:
        current = self._session.current
        near = words.fovea(current)
        outlook = known and known.outlook
        is_last = outlook and outlook.start and outlook.start[0] == current.visit.date
        is_spared = current.lesion and current.lesion.fovea_involved is False
        if outlook and is_last and is_spared and outlook.years_to_fovea:
            return Headline(near.value, f"reached in {answers.years_to_fovea(outlook)} at this pace; {near.detail}")
        return near

    def _follow_chart(self, known: Foreseen | None) -> None:
        """While a change reaches the other visits and the forecast, the last chart stays, greyed out."""
        session = self._session
        result = session.result
        is_ready = not session.renewing and (known is not None or not self._prognosis.waiting)
        wanted = result.series.id, id(result), known is not None, self._kind
        is_another_eye = not isinstance(self._charted, tuple) or self._charted[0] != result.series.id
        if wanted != self._charted and (is_ready or is_another_eye):
            self._charted = wanted
            self.chart.show_chart(self._chart_of(result, known))
            self.sentences.setText("\n\n".join(answers_in_words(known)) if known else "")
        self.chart.set_updating(session.renewing)
        self.sentences.setEnabled(is_ready)
        self.chart.mark(session.visit.id)

    def _chart_of(self, result: SeriesResult, known: Foreseen | None) -> chart.Chart:
        if self._kind == "fovea":
            return chart.fovea_chart(result)
        return chart.growth_chart(result, known.fellow, known.outlook) if known else chart.growth_chart(result)


def answers_in_words(known: Foreseen) -> list[str]:
    """Without a rate there is nothing to add to the reason that the headline gives."""
    result = known.result
    if result.growth.area is None:
        return [answers.treatment(result)] if result.courses else []
    paragraphs = [
        [answers.treatment(result) if result.courses else "", answers.fellow_eye(result, known.fellow)],
        [answers.time_to_fovea(result, known.outlook), answers.fovea_approach(result)],
        [answers.since_last_visit(result), answers.standing(result)],
        [answers.forecast(known.outlook), answers.hindcast(known.hindcast)],
    ]
    return [text for sentences in paragraphs if (text := " ".join(filter(None, sentences)))]
