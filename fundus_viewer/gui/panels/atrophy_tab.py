"""The Atrophy tab: outline, correct, read the measures, sign."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from fundus_viewer.arrays import Mask
from fundus_viewer.gui.canvas import tools
from fundus_viewer.gui.canvas.display import Display, Ink
from fundus_viewer.gui.dialogs.details import show_measures
from fundus_viewer.gui.panels.charts import GrowthCurve
from fundus_viewer.gui.panels.class_panel import ClassPanel
from fundus_viewer.gui.panels.method_panel import MethodPanel
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.panels.toolbox import Toolbox
from fundus_viewer.gui.widgets import button, column, label, row
from fundus_viewer.imaging.basics import region_at
from fundus_viewer.imaging.regions import enclosed
from fundus_viewer.reports import words
from fundus_viewer.reports.words import Headline
from fundus_viewer.study.records import Run
from fundus_viewer.study.terms import FoveaSource
from fundus_viewer.workflows.analysis import choosing


class AtrophyTab(QWidget):
    def __init__(self, display: Display, runner: Runner, report: Callable[[], None]) -> None:
        super().__init__()
        self.session = session = display.session
        self._runner = runner
        self.method = MethodPanel(session, self._run)
        self.classes = ClassPanel(display)
        self.tools = self._toolbox(display)
        self.undo = button("Undo", session.undo, "Ctrl+Z", "Undo this visit's last change")
        self.redo = button("Redo", session.redo, "Ctrl+Shift+Z", "Redo it")
        self.copy = button("Copy previous", session.copy_previous, "V", "Start from the previous visit's outline")
        self.area = label(role="large", wrap=False)
        self.about = label(role="faint")
        self.sign = button("Sign visit", session.sign, "S", "Sign this visit and go to the next", primary=True)
        self.rate = label(role="large", wrap=False)
        self.interval = label(role="faint")
        self.scale = label(role="faint")
        self.curve = GrowthCurve(session)
        self.report = button("Report…", report, "Ctrl+P", "Save this eye's report as a PDF")
        measures = button(
            "All measures", lambda: show_measures(self, session), "M", "Show every measure of every visit"
        )
        edits = row(self.undo, self.redo, self.copy)
        results = (
            row(self.area, None, self.sign),
            self.about,
            self.rate,
            self.interval,
            self.curve,
            self.scale,
            row(measures, self.report),
        )
        layout = column(self.method, self.classes, self.tools, edits, *results, margin=8)
        layout.insertSpacing(4, 6)
        self.setLayout(layout)
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        self._follow()

    def _toolbox(self, display: Display) -> Toolbox:
        session = self.session
        canvas = display.canvas
        box = Toolbox(display.canvas, across=4)

        def add(action: str) -> Callable[[Mask], None]:
            return lambda region: session.correct(session.outline | region, action)

        def remove(action: str) -> Callable[[Mask], None]:
            return lambda region: session.correct(session.outline & ~region, action)

        width = box.width_slider.value
        box.add(
            "Click", "C", "Click a region to add or remove it; drag to move the image", tools.Pointer(session.click)
        )
        box.add("Brush", "B", "Paint lesion", tools.Brush(canvas, width, Ink.BORDER, add("brush")))
        box.add("Eraser", "E", "Erase lesion", tools.Brush(canvas, width, Ink.ERASED, remove("eraser")))
        box.add("Lasso", "L", "Draw around what is lesion", tools.Lasso(canvas, add("lasso")))
        box.add("Cut out", "X", "Draw around what is not lesion", tools.Lasso(canvas, remove("cut out")))
        box.add(
            "Fill", "F", "Click a hole to fill it", tools.Pointer(lambda at: add("fill")(enclosed(session.outline, at)))
        )
        box.add(
            "Remove",
            "R",
            "Click a focus to remove it whole",
            tools.Pointer(lambda at: remove("remove focus")(region_at(session.outline, at))),
        )
        box.add(
            "Region",
            "K",
            "Click one region of a class to make it lesion, or not",
            tools.Pointer(session.switch_class_region),
        )
        return box

    def _run(self, method: str, values: dict[str, Any]) -> None:
        session = self.session
        series = session.series

        def show(run: Run) -> None:
            if session.series.id == series.id:
                session.look_at(run)

        self._runner.start(session.study, choosing.look, series, method, values, done=show)

    def _follow(self) -> None:
        session = self.session
        result = session.result
        current = session.current
        size = words.how_large(current)
        near = words.how_near(current)
        pace = Headline("…", "updating") if session.renewing else words.how_fast(result)
        fovea = "" if near.value == "–" or current.withheld else f"; fovea {near.value}"
        if fovea and current.frame and current.frame.fovea and current.frame.fovea.source is FoveaSource.ESTIMATED:
            fovea += " (estimated)"
        self.area.setText("ungradable" if current.visit.ungradable else size.value)
        self.area.setEnabled(current.withheld is None)
        self.about.setText(size.detail + fovea)
        self.rate.setText(pace.value)
        self.rate.setVisible(pace.value != "–")
        self.interval.setText(pace.detail)
        self.scale.setText(f"Scale: {words.series_scale(result)}" if result.basis else "")
        self.sign.setEnabled(not result.signed and (current.finished or current.lesion is not None))
        self.undo.setEnabled(session.can_undo)
        self.redo.setEnabled(session.can_redo)
        self.copy.setEnabled(session.previous is not None or (session.renewing and session.index > 0))
        self.tools.buttons["Region"].setVisible(session.class_count > 1)
