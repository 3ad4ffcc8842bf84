"""The Disc workspace: a box becomes an outline, and one key makes it a label."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QFileDialog, QMenu, QProgressBar, QWidget

from fundus_viewer.arrays import Mask
from fundus_viewer.gui.canvas import colours, tools
from fundus_viewer.gui.canvas.panes import Panes
from fundus_viewer.gui.panels.contact_sheet import ContactSheet
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.panels.toolbox import Toolbox
from fundus_viewer.gui.thumbnails import Thumbnails
from fundus_viewer.gui.widgets import add_action, button, column, label, row, with_properties
from fundus_viewer.importing.folders import Problem
from fundus_viewer.methods import Prompts, Target
from fundus_viewer.methods.registry import BOX_METHOD, DISC_METHOD, installed
from fundus_viewer.reports import words
from fundus_viewer.study.listing import disc_progress, next_without_disc
from fundus_viewer.study.records import Box, Visit
from fundus_viewer.study.terms import DiscStatus
from fundus_viewer.workflows.analysis import models
from fundus_viewer.workflows.export.discs import export_labels
from fundus_viewer.workflows.review import disc_labels

STATES = {
    DiscStatus.WEAK: "You accepted this outline.",
    DiscStatus.EXACT: "You accepted this outline as exact.",
    DiscStatus.ABSENT: "You said that this image shows no disc.",
}
DRAW_A_BOX = "Drag a box around the optic disc; the outline appears when you let go."


def _disc_methods(chosen: str) -> QComboBox:
    box = QComboBox()
    box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    for method in installed().methods.values():
        if method.target is Target.DISC:
            box.addItem(method.title, method.name)
    box.setCurrentIndex(box.findData(chosen))
    return box


class DiscPanel(QWidget):
    def __init__(self, panes: Panes, runner: Runner, thumbnails: Thumbnails, tell: Callable[[str], None]) -> None:
        super().__init__()
        self._panes = panes
        self.display = panes.main.display
        self.session = panes.session
        self._runner = runner
        self._tell = tell
        self._prompts = Prompts()
        self._drawn = False
        self._draft_put_away: Mask | None = None
        self._visit = 0
        self._box_tool = tools.BoxTool(panes, self._set_box)
        self.tools = self._toolbox(panes)
        self.counter = label(role="large", wrap=False)
        self.state = label()
        self.state.setFixedHeight(2 * self.fontMetrics().height() + 2)
        self._bar = with_properties(QProgressBar(), textVisible=False, maximumHeight=6)
        tip = "Accept the outline and go to the next image"
        self.accept = button("Accept", lambda: self._store(exact=False), "A", tip, primary=True)
        self.exact = button("Accept as exact", lambda: self._store(exact=True), "T", "Vouch for every part of it")
        absent = button("No disc here", self._absent, "D", "Say that this image shows no disc")
        skip = button("Skip", self._next, "S", "Leave this image for later")
        self.sheet = ContactSheet(self.session, thumbnails)
        self.box_method = _disc_methods(BOX_METHOD)
        self.finder = _disc_methods(DISC_METHOD)
        self.finder.activated.connect(self._choose_finder)
        self._show_finder()
        from_box = label("From a box", "faint", wrap=False), self.box_method
        unaided = label("With no box", "faint", wrap=False), self.finder
        top = row(self.counter, None, self._files_button())
        decisions = row(self.accept, self.exact, absent, skip)
        layout = column(top, self._bar, self.state, decisions, self.sheet, row(*from_box, None, *unaided), margin=12)
        layout.setSpacing(8)
        self.setLayout(layout)
        self.session.measured.connect(self._follow)
        self.session.moved.connect(self._follow)

    def _toolbox(self, panes: Panes) -> Toolbox:
        box = Toolbox(panes)
        size = box.size_slider.value
        tip = "Drag a box around the disc; drag it or its edges to adjust it"
        box.add("vector-rectangle", "Box", "B", tip, self._box_tool)
        box.add("lasso", "Draw", "L", "Draw the disc's exact outline", tools.Lasso(panes, colours.ADDED, self._draw))
        keep = tools.Brush(panes, size, colours.ADDED, lambda stroke: self._stroke(stroke, keep=True))
        box.add("brush", "Keep", "K", "Stroke what is disc", keep, sized=True)
        remove = tools.Brush(panes, size, colours.REMOVED, lambda stroke: self._stroke(stroke, keep=False))
        box.add("eraser", "Remove", "R", "Stroke what is not disc", remove, sized=True)
        return box

    def _files_button(self) -> QWidget:
        menu = QMenu(self)
        add_action(menu, "Import boxes from a sheet…", self._import_boxes)
        add_action(menu, "Import a folder of masks…", self._import_masks)
        add_action(menu, "Export the labels…", self._export)
        files = button("Import and export", lambda: None)
        files.setMenu(menu)
        return files

    def showEvent(self, _: QShowEvent) -> None:
        """A draft outlasts a look at another workspace."""
        self._box_tool.show(self._box_tool.box)
        self.display.disc_draft = self._draft_put_away
        self._follow()
        self._panes.refresh()

    def hideEvent(self, _: QHideEvent) -> None:
        self._draft_put_away = self.display.disc_draft
        self.display.disc_draft = None
        self._box_tool.show(None)

    def _clear(self, box: Box | None = None) -> None:
        self._prompts = Prompts(box=box)
        self._drawn = False
        self.display.disc_draft = self._draft_put_away = None
        self._box_tool.box = box
        self._box_tool.show(box)
        self._visit = 0

    def _follow(self) -> None:
        if not self.isVisible():
            return
        visit = self.session.visit
        stored = self.session.study.disc_label(visit)
        if visit.id != self._visit:
            self._clear(stored and stored.box)
            self._visit = visit.id
            self._panes.refresh()
        self.sheet.follow()
        done, total = disc_progress(self.session.study)
        self.counter.setText(f"{done:,} of {total:,} labelled")
        self._bar.setRange(0, total)
        self._bar.setValue(done)
        disc = self.session.current.disc
        found = bool(stored.circle if stored else disc and disc.circle)
        drafted = self.display.disc_draft is not None
        if drafted or stored:
            self.state.setText(
                STATES[stored.status]
                if stored and not drafted
                else "Accept the outline, or move the box or add strokes until it fits."
            )
        else:
            self.state.setText(f"Accept the proposed outline if it fits. {DRAW_A_BOX}" if found else DRAW_A_BOX)
        for widget in (self.accept, self.exact):
            widget.setEnabled(drafted or found)

    def _shown(self) -> Mask:
        if self.display.disc_draft is not None:
            return self.display.disc_draft
        current = self.session.current
        if stored := self.session.study.disc_label(current.visit):
            return self.session.study.mask(current.visit, stored.mask).unpacked()
        return current.disc.masks.unpacked()[0] if current.disc else np.zeros(current.visit.shape, bool)

    def _choose_finder(self) -> None:
        session = self.session
        try:
            name = self.finder.currentData()
            session.do(
                lambda study, _: disc_labels.choose_finder(study, session.scan, name),
                then=session.changed_everywhere.emit,
            )
        finally:
            self._show_finder()

    def _show_finder(self) -> None:
        self.finder.setCurrentIndex(self.finder.findData(self.session.study.settings.disc_method or DISC_METHOD))

    def _draft(self, outline: Mask, drawn: bool) -> None:
        self.display.disc_draft = outline
        self._drawn = drawn
        self._follow()
        self._panes.refresh()

    def _cut(self, prompts: Prompts) -> None:
        name = self.box_method.currentData()
        model = models.in_use(self.session.study, name)
        outline, _ = disc_labels.outline_disc(self.session.scan, prompts, model=model, name=name)
        self._prompts = prompts
        self._box_tool.box = prompts.box
        self._draft(outline, drawn=False)

    def _set_box(self, box: Box) -> None:
        self._cut(replace(self._prompts, box=box))

    def _stroke(self, stroke: Mask, keep: bool) -> None:
        if self._prompts.box is None:
            self._draft(self._shown() | stroke if keep else self._shown() & ~stroke, self._drawn)
            return
        kept, removed = (
            np.zeros_like(stroke) if old is None else old & ~stroke
            for old in (self._prompts.keep, self._prompts.remove)
        )
        self._cut(
            replace(self._prompts, keep=kept | stroke if keep else kept, remove=removed if keep else removed | stroke)
        )

    def _draw(self, outline: Mask) -> None:
        self._prompts = Prompts()
        self._box_tool.box = None
        self._draft(outline, drawn=True)

    def _store(self, exact: bool) -> None:
        stored = self.session.study.disc_label(self.session.visit)
        unchanged = self.display.disc_draft is None and stored and stored.status is DiscStatus.EXACT
        self._label(
            self._shown(), DiscStatus.EXACT if exact or self._drawn or unchanged else DiscStatus.WEAK, self._prompts.box
        )

    def _absent(self) -> None:
        self._label(np.zeros(self.session.visit.shape, bool), DiscStatus.ABSENT, None)

    def _label(self, outline: Mask, status: DiscStatus, box: Box | None) -> None:
        scan = self.session.scan
        self.session.do(
            lambda study, shown: disc_labels.store_label(study, shown.visit, scan, outline, status, box),
            then=self._labelled,
        )

    def _labelled(self) -> None:
        self._clear()
        self._next()

    def _next(self) -> None:
        following = next_without_disc(self.session.study, self.session.visit)
        if following is None:
            self._tell("There is no other image to label. The Train workspace can now learn from the labels.")
        self._open(following or self.session.visit)

    def _open(self, visit: Visit) -> None:
        self.session.open(visit.series, visit.id)

    def _run(self, function: Callable[..., Any], *arguments: Any, done: Callable[[Any], None]) -> None:
        self._runner.start(self.session.study, function, *arguments, done=done)

    def _imported(self, outcome: tuple[int, list[Problem]]) -> None:
        added, problems = outcome
        first = (
            f" {words.quantity(len(problems), 'image')} got none. {problems[0].file}: {problems[0].problem}"
            if problems
            else ""
        )
        self._tell(f"Added {words.quantity(added, 'label')}.{first}")
        self._clear()
        self.session.changed_everywhere.emit()

    def _import_boxes(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import boxes", filter="Sheets (*.csv *.xlsx)")[0]:
            self._run(disc_labels.import_labels, Path(path), None, done=self._imported)

    def _import_masks(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Import a folder of masks"):
            self._run(disc_labels.import_labels, None, Path(path), done=self._imported)

    def _export(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Export the labels to"):
            self._run(
                export_labels,
                Path(path),
                done=lambda count: self._tell(f"Exported {words.quantity(count, 'label')} to {path}."),
            )
