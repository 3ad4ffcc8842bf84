"""An open study on screen: the list, the canvas and the tabs, kept in step with the session."""

from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QFileDialog, QTabWidget, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.canvas.display import Display, Layer
from fundus_viewer.gui.canvas.scale_bar import ScaleBar
from fundus_viewer.gui.canvas.tools import Pointer, Ruler
from fundus_viewer.gui.canvas.view import Tool, ViewerCanvas
from fundus_viewer.gui.dialogs import comparisons, details
from fundus_viewer.gui.panels.atrophy_tab import AtrophyTab
from fundus_viewer.gui.panels.charts import Timeline
from fundus_viewer.gui.panels.disc_tab import DiscTab
from fundus_viewer.gui.panels.eye_list import EyeList
from fundus_viewer.gui.panels.flag_bar import FlagBar
from fundus_viewer.gui.panels.layer_panel import LayerPanel
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.panels.train_tab import TrainTab
from fundus_viewer.gui.screens.upkeep import Upkeep
from fundus_viewer.gui.state.session import Question, Session
from fundus_viewer.gui.widgets import Dialog, column, label, panel, row, scrolling
from fundus_viewer.reports import words
from fundus_viewer.workflows.export.output_folder import safe_name
from fundus_viewer.workflows.export.report import report_name, write_report
from fundus_viewer.workflows.review import overrides
from fundus_viewer.workflows.review.remedies import NeedsReader

FLICKER_MS = 450


class Workspace(QWidget):
    def __init__(self, session: Session, runner: Runner, device: Future[str], tell: Callable[[str], None]) -> None:
        super().__init__()
        self.session = session
        self.runner = runner
        self.tell = tell
        self.canvas = ViewerCanvas()
        self.display = Display(self.canvas, session)
        self.eyes = EyeList(session)
        self.layers = LayerPanel(self.display, self._layers_changed)
        self.atrophy = AtrophyTab(self.display, runner, self.save_report)
        self.disc = DiscTab(self.display, runner, tell)
        self.train = TrainTab(session, device, tell)
        self.tabs = QTabWidget()
        self.timeline = Timeline(session)
        self.title = label(wrap=False)
        self.state = label(role="faint", wrap=False)
        self.flags = FlagBar(session, self.carry_out)
        self.scale_bar = ScaleBar(self.canvas, session)
        self._arrange()

        self.upkeep = Upkeep(session, runner, tell)
        self._flicker = QTimer(self, interval=FLICKER_MS)
        self._flicker.timeout.connect(self._flick)
        self._flickered = False
        self._begun = False
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        session.opened.connect(self._entered)
        session.asked.connect(self._ask)
        self.tabs.currentChanged.connect(self._tab_changed)

    def _arrange(self) -> None:
        for title, tab in (("Atrophy", self.atrophy), ("Disc", self.disc), ("Train", self.train)):
            self.tabs.addTab(scrolling(tab), title)
        self.tabs.setFixedWidth(320)
        self.title.setMinimumWidth(1)
        left = panel(column(self.eyes, self.layers, margin=8))
        left.setFixedWidth(245)
        heading = row(self.title, None, self.state, margin=4)
        middle = column(heading, self.canvas.widget, row(self.flags, self.scale_bar), self.timeline)
        middle.setStretch(1, 1)
        middle.setSpacing(0)
        self.setLayout(row(left, middle, self.tabs))

    def begin(self) -> None:
        """Once the canvas has its size."""
        self._begun = True
        self.session.measured.emit()
        self._entered()

    def shut(self) -> None:
        self.upkeep.stop()
        self._flicker.stop()
        self.train.runner.cancel()
        self.canvas.close()
        self.session.close()

    @property
    def idle(self) -> bool:
        """Whether nothing is under way or about to start."""
        return self._begun and self.upkeep.idle

    # Following the session

    def _entered(self) -> None:
        self.display.preview = None
        self.display.fit()

    def _follow(self) -> None:
        session = self.session
        result = session.result
        current = session.current
        self._flicker.stop()
        self.display.refresh()
        self.title.setText(
            f"{result.patient.code} · {words.eye_name(result.series)} · {words.visit_name(result, current)}"
        )
        state = f"signed by {current.seal.reader}" if current.seal else current.status
        self.state.setText(f"{state} · reference" if result.basis and current is result.reference else state)
        self.scale_bar.update()

    def _layers_changed(self) -> None:
        self.timeline.colour_by_date = Layer.ONSET in self.display.layers
        self.timeline.update()
        self.display.refresh()

    def _tab_changed(self) -> None:
        if self.train.isVisible():
            self.canvas.use(None)
        self.display.refresh()

    def _ask(self, question: Question) -> None:
        """Once the dialog that led to it has closed."""
        text = label(question.text)
        text.setMinimumWidth(420)
        dialog = Dialog(self, question.title)

        def present() -> None:
            dialog.present(text, confirm=question.proceed, verb=question.verb)
            dialog.ok.setDefault(False)  # a stray Enter must not answer it

        QTimer.singleShot(0, dialog, present)

    # Comparing

    @property
    def other_visit(self) -> int:
        """The visit chosen beside “New since” or, if that is this one, its neighbour."""
        if len(self.session.result.visits) < 2:
            raise UserError("This eye has only one visit, so there is nothing to compare it with.")
        index = self.session.index
        if self.display.since != index:
            return self.display.since
        return index - 1 if index else 1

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

    # What needs more from the reader than one click

    def carry_out(self, task: NeedsReader) -> None:
        ruler = partial(Ruler, self.canvas)
        match task:
            case NeedsReader.DETAILS:
                details.edit_visit(self, self.session)
            case NeedsReader.ALIGN:
                comparisons.align_by_hand(self, self.session)
            case NeedsReader.MEASURE_MARK:
                self._ask_for(
                    "Zoom in, then drag along one arm of the 200 µm mark.", ruler, overrides.calibrate_on_mark
                )
            case NeedsReader.DIVIDE:
                self._ask_for(
                    "Drag a line between the lesion and the atrophy around the disc.", ruler, overrides.divide
                )
            case NeedsReader.PLACE_FOVEA:
                self._ask_for("Click the centre of the fovea.", Pointer, overrides.place_fovea)
            case NeedsReader.DELETE:
                self.session.ask_to_delete([self.session.visit], "this image")

    def _ask_for(
        self, instruction: str, make: Callable[[Callable[..., None]], Tool], action: Callable[..., None]
    ) -> None:
        """Lend the mouse to one gesture, whose result goes to `action(study, shown visit, result)`."""
        self.tabs.setCurrentIndex(0)

        def done(gesture: object) -> None:
            self.tell("")
            self.atrophy.tools.take_up()
            self.session.do(action, gesture)

        self.canvas.use(make(done))
        self.tell(instruction)

    def save_report(self, whole_patient: bool = False) -> None:
        study = self.session.study
        series = self.session.series
        code = self.session.result.patient.code
        chosen = study.all_series(series.patient) if whole_patient else [series]
        name = safe_name(code) if whole_patient else report_name(code, series)
        path, _ = QFileDialog.getSaveFileName(self, "Save the report", f"{name}.pdf", "PDF (*.pdf)")
        if path:
            path = path if path.lower().endswith(".pdf") else f"{path}.pdf"
            told = f"The report is saved as {path}."
            self.runner.start(study, write_report, chosen, Path(path), done=lambda _: self.tell(told))
