"""An open study on screen: the list, the canvas and the tabs, kept in step with the session."""

from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QTabWidget, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.panels.atrophy_tab import AtrophyTab
from fundus_viewer.gui.canvas.view import Canvas, Tool
from fundus_viewer.gui.panels.charts import Timeline
from fundus_viewer.gui.panels.disc_tab import DiscTab
from fundus_viewer.gui.canvas.display import Display, Layer
from fundus_viewer.gui.panels.eye_list import EyeList
from fundus_viewer.gui.panels.layer_panel import LayerPanel
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.canvas.scale_bar import ScaleBar
from fundus_viewer.gui.state.session import Session
from fundus_viewer.gui.panels.train_tab import TrainTab
from fundus_viewer.gui.widgets import column, label, panel, row, scrolling
from fundus_viewer.measures.series import ABOUT_THE_SERIES
from fundus_viewer.reports import words
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows import errands, exporting
from fundus_viewer.workflows.export.output_folder import safe_name

FLICKER_MS = 450
ADVICE = {
    Flag.NO_SCALE: "Set one under Visit ▸ Scale.",
    Flag.NOT_ALIGNED: "Check it, then use Visit ▸ Align by hand.",
    Flag.TOUCHES_DISC: "Use Visit ▸ Draw the dividing line.",
    Flag.NO_DATE: "Add it under Visit ▸ Details.",
    Flag.EYE_UNKNOWN: "Set it under Visit ▸ Details.",
}


class Workspace(QWidget):
    def __init__(self, session: Session, runner: Runner, device: Future[str], tell: Callable[[str], None]) -> None:
        super().__init__()
        self.session, self.runner, self.tell = session, runner, tell
        self.canvas = Canvas()
        self.display = Display(self.canvas, session)
        self.eyes, self.layers = EyeList(session), LayerPanel(self.display, self._layers_changed)
        self.atrophy = AtrophyTab(self.display, runner, self.save_report)
        self.disc, self.train = DiscTab(self.display, runner, tell), TrainTab(session, runner, device, tell)
        self.tabs, self.timeline = QTabWidget(), Timeline(session)
        for title, tab in (("Atrophy", self.atrophy), ("Disc", self.disc), ("Train", self.train)):
            self.tabs.addTab(scrolling(tab), title)
        self.title, self.state, self.flags = (label(wrap=False), label(role="faint", wrap=False), label(role="alert"))
        self.title.setMinimumWidth(1)
        self.flags.setFixedHeight(2 * self.fontMetrics().height() + 2)
        self.scale_bar = ScaleBar(self.canvas, session)
        left = panel(column(self.eyes, self.layers, margin=8))
        left.setFixedWidth(245)
        self.tabs.setFixedWidth(320)
        middle = column(
            row(self.title, None, self.state, margin=4),
            self.canvas.widget,
            row(self.flags, self.scale_bar),
            self.timeline,
        )
        middle.setStretch(1, 1)
        middle.setSpacing(0)
        self.setLayout(row(left, middle, self.tabs))

        self._flicker, self._flickered = QTimer(self, interval=FLICKER_MS), False
        self._flicker.timeout.connect(self._flick)
        self._upkeep = QTimer(self, singleShot=True, interval=300)
        self._upkeep.timeout.connect(self.keep_up)
        self._begun = False
        self._declined: set[int] = set()
        """Series whose upkeep failed or was cancelled: it waits until the reader runs a method."""
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        session.moved.connect(self._later)
        session.opened.connect(self._entered)
        self.tabs.currentChanged.connect(self._tab_changed)
        runner.ended.connect(self._work_ended)

    def begin(self) -> None:
        """Once the canvas has its size."""
        self._begun = True
        self._follow()
        self._entered()

    def shut(self) -> None:
        self.runner.ended.disconnect(self._work_ended)
        for timer in (self._flicker, self._upkeep):
            timer.stop()
        self.train.runner.cancel()
        self.canvas.close()
        self.session.close()

    # Following the session

    def _entered(self) -> None:
        self.display.preview = None
        self.display.fit()
        self._later()

    def _later(self) -> None:
        self._upkeep.start()

    def _follow(self) -> None:
        session = self.session
        current, reading = session.current, session.current.reading
        self._flicker.stop()
        self.display.refresh()
        self.title.setText(
            f"{session.series.patient} · {words.eye_name(session.series)} · {words.visit_name(session.result, current)}"
        )
        signed = reading and reading.status is Status.SIGNED and f"signed by {reading.reader}"
        self.state.setText((signed or current.status) + " · reference" * (current.visit.id == session.series.reference))
        shown = [*current.warnings, *(flag for flag in current.flags if flag in ABOUT_THE_SERIES)]
        self.flags.setText(" ".join(f"{flag.text} {ADVICE.get(flag, '')}".strip() for flag in shown))
        self.flags.setToolTip(self.flags.text())
        self.scale_bar.update()

    def _layers_changed(self) -> None:
        self.timeline.colour_by_date = Layer.ONSET in self.display.layers
        self.timeline.update()
        self.display.refresh()

    def _tab_changed(self) -> None:
        if self.train.isVisible():
            self.canvas.use(None)
        self.display.refresh()
        self._later()

    # Keeping the proposals up to date

    @property
    def idle(self) -> bool:
        """Whether nothing is under way or about to start."""
        return self._begun and not (self.runner.busy or self._upkeep.isActive())

    def keep_up(self) -> None:
        """Outline an eye that has no outlines, and let corrections and new visits reach the other visits."""
        study = self.session.study
        series = study.series(self.session.series.id)
        if self.runner.busy or self.display.discs_only or series.id in self._declined:
            return
        if not errands.is_up_to_date(study, series):
            self.runner.start(study, errands.update, series, upkeep=True)
        elif self.session.class_count > 1:
            self.session.prepare_classes()

    def _work_ended(self, completed: bool) -> None:
        if completed:
            self._declined.clear()
        else:
            self._declined.add(self.session.series.id)
        self.session.listed.emit()
        if QApplication.mouseButtons() == Qt.MouseButton.NoButton:  # a stroke under way reloads when it ends
            self.session.reload()
        self._later()

    # Comparing

    @property
    def other_visit(self) -> int:
        """The visit chosen beside “New since” or, if that is this one, its neighbour."""
        if len(self.session.result.visits) < 2:
            raise UserError("This eye has only one visit, so there is nothing to compare it with.")
        index = self.session.index
        return self.display.since if self.display.since != index else index - 1 if index else 1

    def toggle_flicker(self) -> None:
        if self._flicker.isActive():
            self._follow()
        else:
            self._flickered = False
            self._flick()
            self._flicker.start()

    def _flick(self) -> None:
        self._flickered = not self._flickered
        one = self.session.result.visits[self.other_visit if self._flickered else self.session.index]
        self.display.refresh(one)
        self.state.setText(f"flicker: {words.visit_name(self.session.result, one)}")

    def hide_overlays(self, hidden: bool) -> None:
        self.display.hidden = hidden
        self.display.refresh()

    def ask_for(
        self, instruction: str, make: Callable[[Callable[..., None]], Tool], action: Callable[..., None]
    ) -> None:
        """Lend the mouse to one gesture, whose result goes to `action(study, visit, result)`."""
        self.tabs.setCurrentIndex(0)

        def done(gesture: object) -> None:
            self.tell("")
            self.atrophy.tools.take_up()
            self.session.do(action, gesture)
            self._later()

        self.canvas.use(make(done))
        self.tell(instruction)

    def save_report(self, whole_patient: bool = False) -> None:
        series = self.session.series
        chosen = self.session.study.all_series(series.patient) if whole_patient else [series]
        name = safe_name(series.patient) if whole_patient else exporting.report_name(series)
        if path := QFileDialog.getSaveFileName(self, "Save the report", f"{name}.pdf", "PDF (*.pdf)")[0]:
            path = path if path.lower().endswith(".pdf") else f"{path}.pdf"
            self.runner.start(
                self.session.study,
                exporting.write_report,
                chosen,
                Path(path),
                done=lambda _: self.tell(f"The report is saved as {path}."),
            )
