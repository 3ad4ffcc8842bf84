"""The Atrophy tab: outline, correct, read the measures, sign."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from fundus_viewer.arrays import Mask
from fundus_viewer.gui import tools
from fundus_viewer.gui.panels.charts import GrowthCurve
from fundus_viewer.gui.panels.class_panel import ClassPanel
from fundus_viewer.gui.dialogs.details import show_measures
from fundus_viewer.gui.canvas.display import Display, Ink
from fundus_viewer.gui.panels.method_panel import MethodPanel
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.panels.toolbox import Toolbox
from fundus_viewer.gui.widgets import button, column, label, row
from fundus_viewer.imaging.basics import region_at
from fundus_viewer.imaging.regions import enclosed
from fundus_viewer.reports import words
from fundus_viewer.study.terms import Status
from fundus_viewer.workflows import errands


class AtrophyTab(QWidget):
    def __init__(self, display: Display, runner: Runner, report: Callable[[], None]) -> None:
        super().__init__()
        self.session = session = display.session
        self._runner = runner
        self.method, self.classes = MethodPanel(session, self._run), ClassPanel(display, self._spread_mapping)
        self.tools = self._toolbox(display)
        self.undo = button("Undo", session.undo, "Ctrl+Z", "Undo this visit's last change")
        self.redo = button("Redo", session.redo, "Ctrl+Shift+Z", "Redo it")
        self.copy = button("Copy previous", session.copy_previous, "V", "Start from the previous visit's outline")
        self.area, self.about = label(role="large", wrap=False), label(role="faint")
        self.sign = button("Sign visit", session.sign, "S", "Sign this visit and go to the next", primary=True)
        self.rate, self.interval = label(role="large", wrap=False), label(role="faint")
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
            row(measures, self.report),
        )
        layout = column(self.method, self.classes, self.tools, edits, *results, margin=8)
        layout.insertSpacing(4, 6)
        self.setLayout(layout)
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        self._follow()

    def _toolbox(self, display: Display) -> Toolbox:
        session, canvas, box = self.session, display.canvas, Toolbox(display.canvas, across=4)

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
        self._runner.start(self.session.study, errands.run_method, self.session.series, method, values)

    def _spread_mapping(self) -> None:
        """The model's other eyes follow in the background."""
        study = self.session.study
        if any(
            series.run == self.session.series.run and series.id != self.session.series.id
            for series in study.all_series()
        ):
            self._runner.start(study, errands.update_all, False)

    def _follow(self) -> None:
        session = self.session
        current, reading = session.current, session.current.reading
        size, near, pace = (
            words.how_large(current),
            words.how_near(current, session.series.fovea_by_hand),
            words.how_fast(session.result),
        )
        fovea = (
            "" if near.value == "–" else f"; fovea {near.value}{'' if session.series.fovea_by_hand else ' (estimated)'}"
        )
        self.area.setText("ungradable" if current.visit.ungradable else size.value)
        self.about.setText(size.detail + fovea)
        self.rate.setText(pace.value)
        self.rate.setVisible(session.result.growth.area is not None)
        self.interval.setText(pace.detail)
        signed = bool(reading and reading.status is Status.SIGNED)
        self.sign.setEnabled(bool(reading) and not (signed and session.result.signed))
        self.undo.setEnabled(bool(reading and reading.undo))
        self.redo.setEnabled(bool(reading and reading.redo))
        self.copy.setEnabled(session.previous is not None)
        self.tools.buttons["Region"].setVisible(session.class_count > 1)
