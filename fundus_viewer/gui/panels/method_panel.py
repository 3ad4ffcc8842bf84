"""The Methods workspace: run any method, see its outline beside the present one, and adopt it."""

from typing import Any

from magicgui.widgets import Container
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from fundus_viewer.arrays import Mask
from fundus_viewer.gui.canvas import tools
from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.forms import form_for
from fundus_viewer.gui.icons import icon_button
from fundus_viewer.gui.panels.class_panel import ClassPanel
from fundus_viewer.gui.panels.reading_tools import LOOK
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.panels.toolbox import Toolbox
from fundus_viewer.gui.widgets import button, card, column, label, row, with_properties
from fundus_viewer.measures.overlap import dice
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.methods.registry import DEFAULT_METHOD, atrophy_methods
from fundus_viewer.reports import words
from fundus_viewer.study.records import Run
from fundus_viewer.workflows.analysis import choosing
from fundus_viewer.workflows.evaluation.candidates import Candidate, candidates

ROW_PX = 26
MOST_ROWS = 7


class MethodPanel(QWidget):
    """Every number stands in the row of the method that gave it, and the canvas shows the chosen row's outline."""

    def __init__(self, panes: Panes, runner: Runner) -> None:
        super().__init__()
        self._panes = panes
        self._session = session = panes.session
        self._runner = runner
        self._methods = atrophy_methods()
        self._looked_at: Run | None = None
        """The last method that was run on the whole series."""
        self._candidates: dict[str, Candidate] = {}
        """By title, the outlines of one visit alone."""
        self._candidates_of = 0
        self.tools = Toolbox(panes)
        self.tools.add(*LOOK)
        tip = "Click one region of a class to make it lesion, or not"
        self.tools.add(
            "shape-outline", "Region", "K", tip, tools.Pointer(panes, session.switch_class_region), edits=True
        )
        self.methods = self._table()
        self.summary = label(role="faint")
        self.run = icon_button(
            "play", "Run on this eye", self._run, tip="Show its outlines beside the present ones; no result changes"
        )
        self.run_all = button("Try all on this visit", self._run_all, tip="Outline this visit by every method")
        self.advanced = with_properties(button("▸ Settings", self._unfold, checkable=True), flat=True)
        self.form: Container[Any] = Container()
        self.outcome = label()
        self.classes = ClassPanel(panes)
        self.adopt = button(
            "Adopt for this eye",
            session.adopt_look,
            tip="Use it for every visit that no reader has worked on",
            primary=True,
        )
        self.use_here = button("Use for this visit", self._use_here)
        self._card = card(column(self.outcome, self.classes, row(self.adopt, self.use_here), margin=10))
        self._layout = column(
            label("Methods", "title"),
            self.methods,
            self.summary,
            row(self.run, self.run_all),
            self._card,
            self.advanced,
            self.form.native,
            None,
            margin=12,
        )
        self._layout.setSpacing(8)
        self.setLayout(self._layout)
        self.methods.currentItemChanged.connect(self._chosen)
        self.classes.previewed.connect(self._follow)
        session.opened.connect(self._opened)
        session.measured.connect(self._follow)
        session.moved.connect(self._follow)
        self._opened()

    def _table(self) -> QTreeWidget:
        table = with_properties(QTreeWidget(), rootIsDecorated=False, uniformRowHeights=True)
        table.setHeaderLabels(["Method", "This visit", "Overlap"])
        table.headerItem().setToolTip(2, "With the present outline (F1)")
        table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        table.setStyleSheet(f"QTreeView::item {{ height: {ROW_PX}px; padding: 0 7px; }}")
        for method in self._methods:
            QTreeWidgetItem(table, [method.title])
        header = table.header()
        header.setProperty("role", "plain")
        header.setStretchLastSection(False)
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.setFixedHeight(ROW_PX * min(len(self._methods), MOST_ROWS) + ROW_PX + 6)
        return table

    @property
    def method(self) -> AnyMethod:
        return self._methods[max(self.methods.currentIndex().row(), 0)]

    @property
    def _adopted(self) -> Run | None:
        return self._session.study.protocol.locked or self._session.series.adopted

    @property
    def _in_use(self) -> str:
        return self._adopted.method if self._adopted else DEFAULT_METHOD

    def _opened(self) -> None:
        self._looked_at = None
        names = [method.name for method in self._methods]
        self.methods.setCurrentIndex(
            self.methods.model().index(names.index(self._in_use) if self._in_use in names else 0, 0)
        )

    def showEvent(self, _: QShowEvent) -> None:
        self._chosen()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            display = self._panes.main.display
            display.candidate = None
            display.preview = None
            display.shows_classes = False
            if self._session.look:
                self._session.look_at(None)

    def _chosen(self) -> None:
        if not self.isVisible():
            return
        self._build_form()
        run = self._looked_at
        self._session.look_at(run if run and run.method == self.method.name else None)

    def _build_form(self) -> None:
        method = self.method
        runs = (run for run in (self._looked_at, self._adopted) if run)
        known = next((run.parameters for run in runs if (run.method, run.version) == (method.name, method.version)), {})
        old = self.form.native
        self.form = form_for(method.parameters(**known))
        self._layout.replaceWidget(old, self.form.native)
        old.setParent(None)
        self.advanced.setVisible(bool(len(self.form)))
        self._unfold()

    def _unfold(self) -> None:
        self.advanced.setText("▾ Settings" if self.advanced.isChecked() else "▸ Settings")
        self.form.native.setVisible(self.advanced.isChecked() and bool(len(self.form)))

    # Running

    def _run(self) -> None:
        session = self._session
        series = session.series

        def show(run: Run) -> None:
            if session.series.id == series.id:
                self._looked_at = run
                self._chosen()

        self._runner.start(session.study, choosing.look, series, self.method.name, self.form.asdict(), done=show)

    def _run_all(self) -> None:
        visit = self._session.visit

        def show(found: list[Candidate]) -> None:
            self._candidates = {candidate.title: candidate for candidate in found}
            self._candidates_of = visit.id
            self._follow()

        self._runner.start(self._session.study, candidates, visit, done=show)

    def _candidate(self, method: AnyMethod) -> Candidate | None:
        session = self._session
        if session.look and session.look.run.method == method.name:
            answered = session.answered(session.current)
            return Candidate(method.title, session.look.run, answered.mask())
        return self._candidates.get(method.title) if self._candidates_of == session.visit.id else None

    def _use_here(self) -> None:
        candidate = self._candidate(self.method)
        assert candidate and candidate.outline is not None
        self._session.correct(candidate.outline, f"adopt {candidate.title}", run=candidate.run, classes=None)

    # Showing

    def _follow(self) -> None:
        if not self.isVisible():
            return
        session = self._session
        method = self.method
        candidate = self._candidate(method)
        outline = candidate and candidate.outline
        is_in_use = method.name == self._in_use
        has_classes = (session.look is not None or is_in_use) and session.class_count > 1
        display = self._panes.main.display
        display.candidate = outline
        display.second_name = "" if outline is None else method.title
        display.shows_classes = has_classes
        self.classes.follow(has_classes)
        self._fill_table()
        self.tools.lock(session.locked or not has_classes)
        self.summary.setText(method.summary)
        self.outcome.setText(self._outcome(candidate, is_in_use))
        self.adopt.setVisible(session.look is not None and not has_classes)
        self.use_here.setVisible(outline is not None and not has_classes)
        self.use_here.setEnabled(not session.locked)
        self._panes.refresh()

    def _outcome(self, candidate: Candidate | None, is_in_use: bool) -> str:
        title = self.method.title
        if candidate and candidate.failure:
            return candidate.failure
        if candidate:
            return f"{title} is the second line on the image. No result has changed."
        if is_in_use:
            return f"{title} outlines the visits of this eye that no reader has worked on."
        return f"Run {title} to see its outline beside the present one. No result changes until you adopt it."

    def _fill_table(self) -> None:
        current = self._session.current
        present = current.mask()
        for row_number, method in enumerate(self._methods):
            candidate = self._candidate(method)
            cells = ["", ""]
            if method is self.method and (preview := self._panes.main.display.preview) is not None:
                cells = self._scores(preview, present)
            elif candidate:
                cells = ["failed", ""] if candidate.outline is None else self._scores(candidate.outline, present)
            elif current.run and current.run.method == method.name and not (current.outline and current.outline.drawn):
                cells = [words.how_large(current).value, ""]
            title = f"{method.title} (in use)" if method.name == self._in_use else method.title
            item = self.methods.topLevelItem(row_number)
            assert item is not None
            for place, text in enumerate([title, *cells]):
                item.setText(place, text)

    def _scores(self, outline: Mask, present: Mask) -> list[str]:
        current = self._session.current
        counted = current.frame.counted(outline) if current.frame else outline
        return [words.area_of(current, int(counted.sum())), f"{dice(outline, present):.0%}"]
