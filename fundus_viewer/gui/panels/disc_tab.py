"""The Disc tab: a box becomes an outline, and one key makes it a label."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QSize
from PySide6.QtGui import QHideEvent, QIcon, QShowEvent
from PySide6.QtWidgets import QFileDialog, QListWidget, QListWidgetItem, QProgressBar, QWidget

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.gui import tools
from fundus_viewer.gui.canvas.display import Display, Ink
from fundus_viewer.gui.panels.runner import Runner
from fundus_viewer.gui.panels.toolbox import Toolbox
from fundus_viewer.gui.widgets import Dialog, button, column, label, pixmap, row, with_properties
from fundus_viewer.importing.folders import Problem
from fundus_viewer.methods import Prompts
from fundus_viewer.reports import words
from fundus_viewer.study.records import Box, Visit
from fundus_viewer.study.terms import DiscStatus
from fundus_viewer.workflows import discs

STATES = {
    DiscStatus.PROPOSED: "Proposed by the network",
    DiscStatus.WEAK: "Accepted (a weak label)",
    DiscStatus.EXACT: "Exact (a true label)",
    DiscStatus.ABSENT: "No disc here",
}


class DiscTab(QWidget):
    def __init__(self, display: Display, runner: Runner, tell: Callable[[str], None]) -> None:
        super().__init__()
        self.display, self.session, self._runner, self._tell = display, display.session, runner, tell
        self._prompts, self._drawn, self._visit = Prompts(), False, 0
        canvas, self.tools = display.canvas, Toolbox(display.canvas, across=4)
        self._box_tool, width = tools.BoxTool(canvas, self._set_box), self.tools.width_slider.value
        self.tools.add("Box", "B", "Drag a box around the disc; drag it or its edges to adjust it", self._box_tool)
        self.tools.add(
            "Keep", "K", "Stroke what is disc", tools.Brush(canvas, width, Ink.BORDER, lambda s: self._stroke(s, True))
        )
        self.tools.add(
            "Remove",
            "R",
            "Stroke what is not disc",
            tools.Brush(canvas, width, Ink.ERASED, lambda s: self._stroke(s, False)),
        )
        self.tools.add("Draw", "L", "Draw the disc's exact outline", tools.Lasso(canvas, self._draw))
        self.counter, self.state, self._bar = (
            label(role="large"),
            label(role="faint"),
            with_properties(QProgressBar(), textVisible=False, maximumHeight=6),
        )
        self.accept = button(
            "Accept", lambda: self._store(exact=False), "A", "Accept the outline and go to the next image", primary=True
        )
        self.exact = button(
            "Accept as exact", lambda: self._store(exact=True), "T", "Vouch for every part of the outline"
        )
        self.absent = button("No disc here", self._absent, "D", "Say that this image shows no disc")
        self.skip = button("Skip", self._next, "S", "Leave this image for later")
        self.review = button("Review all labels", lambda: self._run(discs.thumbnails, done=self._show_sheet))
        files = row(button("Import boxes…", self._import_boxes), button("Import masks…", self._import_masks))
        hint = label("Drag a box around the optic disc. The outline appears when you let go.", "faint")
        decisions = row(self.accept, self.exact), row(self.absent, self.skip)
        self.setLayout(
            column(
                self.counter,
                self._bar,
                hint,
                self.tools,
                self.state,
                *decisions,
                None,
                self.review,
                files,
                button("Export labels…", self._export),
                margin=8,
            )
        )
        self.session.measured.connect(self._follow)
        self.session.moved.connect(self._follow)

    def showEvent(self, _: QShowEvent) -> None:
        self.display.discs_only = True
        self._follow()
        self.display.refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        if not event.spontaneous():
            self.display.discs_only = False
            self._clear()

    def _clear(self, box: Box | None = None) -> None:
        self._prompts, self._drawn, self.display.disc_draft, self._box_tool.box = (Prompts(box=box), False, None, box)
        self._box_tool.show(box)
        self._visit = 0

    def _follow(self) -> None:
        if not self.display.discs_only:
            return
        visit, study = self.session.visit, self.session.study
        stored, (done, total) = study.disc(visit), discs.progress_of(study)
        if visit.id != self._visit:
            self.display.refresh()
            self._clear(stored and stored.box)
            self._visit = visit.id
        self.counter.setText(f"{done:,} of {total:,} labelled")
        self._bar.setRange(0, total)
        self._bar.setValue(done)
        drafted, found = self.display.disc_draft is not None, bool(stored and stored.circle)
        told = stored and (found or stored.status is DiscStatus.ABSENT)
        self.state.setText(
            "Not accepted yet" if drafted else STATES[stored.status] if stored and told else "No outline yet"
        )
        for widget in (self.accept, self.exact):
            widget.setEnabled(drafted or found)

    def _shown(self) -> Mask:
        visit, stored = self.session.visit, self.session.study.disc(self.session.visit)
        if self.display.disc_draft is not None:
            return self.display.disc_draft
        return self.session.study.disc_masks(stored, visit)[0] if stored else np.zeros(visit.shape, bool)

    def _draft(self, outline: Mask, drawn: bool) -> None:
        self.display.disc_draft, self._drawn = outline, drawn
        self._follow()
        self.display.refresh()

    def _cut(self, prompts: Prompts) -> None:
        outline = discs.outline_disc(self.session.scan, prompts)[0]
        self._prompts, self._box_tool.box = prompts, prompts.box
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
        self._prompts, self._box_tool.box = Prompts(), None
        self._draft(outline, drawn=True)

    def _store(self, exact: bool) -> None:
        stored = self.session.study.disc(self.session.visit)
        unchanged = self.display.disc_draft is None and stored and stored.status is DiscStatus.EXACT
        self._label(
            self._shown(), DiscStatus.EXACT if exact or self._drawn or unchanged else DiscStatus.WEAK, self._prompts.box
        )

    def _absent(self) -> None:
        self._label(np.zeros(self.session.visit.shape, bool), DiscStatus.ABSENT, None)

    def _label(self, outline: Mask, status: DiscStatus, box: Box | None) -> None:
        discs.label(self.session.study, self.session.visit, self.session.scan, outline, status, box)
        self._clear()
        self._next()

    def _next(self) -> None:
        following = discs.next_unlabelled(self.session.study, self.session.visit)
        if following is None:
            self._tell("There is no other image to label. The Train tab can now learn from the labels.")
        self._open(following or self.session.visit)

    def _open(self, visit: Visit) -> None:
        self.session.open(visit.series, visit.id)

    def _run(self, function: Callable[..., Any], *arguments: Any, done: Callable[[Any], None]) -> None:
        self._runner.start(self.session.study, function, *arguments, done=done)

    def _show_sheet(self, pictures: list[tuple[Visit, DiscStatus, Array]]) -> None:
        dialog = Dialog(self, "Disc labels")
        sheet = with_properties(QListWidget(), iconSize=QSize(128, 128), gridSize=QSize(170, 175))
        sheet.setViewMode(QListWidget.ViewMode.IconMode)
        sheet.setResizeMode(QListWidget.ResizeMode.Adjust)
        sheet.setMovement(QListWidget.Movement.Static)
        for visit, status, picture in pictures:
            QListWidgetItem(QIcon(pixmap(picture)), f"{Path(visit.file).name}\n{STATES[status]}", sheet)

        def choose(item: QListWidgetItem) -> None:
            self._open(pictures[sheet.row(item)][0])
            dialog.accept()

        sheet.itemClicked.connect(choose)
        dialog.resize(1080, 640)
        dialog.present(label("Click a label to open it." if pictures else "There are no labels yet.", "faint"), sheet)

    def _imported(self, outcome: tuple[int, list[Problem]]) -> None:
        added, problems = outcome
        first = (
            f" {words.counted(len(problems), 'image')} got none. {problems[0].file}: {problems[0].problem}"
            if problems
            else ""
        )
        self._tell(f"Added {words.counted(added, 'label')}.{first}")
        self._clear()

    def _import_boxes(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Import boxes", filter="Sheets (*.csv *.xlsx)")[0]:
            self._run(discs.import_labels, Path(path), None, done=self._imported)

    def _import_masks(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Import a folder of masks"):
            self._run(discs.import_labels, None, Path(path), done=self._imported)

    def _export(self) -> None:
        if path := QFileDialog.getExistingDirectory(self, "Export the labels to"):
            self._run(
                discs.export_labels,
                Path(path),
                done=lambda count: self._tell(f"Exported {words.counted(count, 'label')} to {path}."),
            )
