"""The import preview: what was found about each image, and where, before any visits are joined."""

from collections.abc import Callable

from PySide6.QtCore import QSize
from PySide6.QtGui import QColor, QIcon
from PySide6.QtWidgets import QHeaderView, QPlainTextEdit, QTableWidget, QTableWidgetItem, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.dialogs.facts_form import TITLES, FactsForm, in_words
from fundus_viewer.gui.widgets import ALERT, Dialog, column, label, panel, pixmap, row, with_properties
from fundus_viewer.imaging.display import fitted
from fundus_viewer.reports import words
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Facts
from fundus_viewer.workflows.ingest.preview import Preview

ORIGINS = {
    "folder name": "guessed from the folder",
    "typed": "typed in",
    "header": "from the file",
    "image": "from the image",
    "bar": "from the bar below it",
    "mark": "from the 200 µm mark",
}


class ImportDialog(Dialog):
    def __init__(self, parent: QWidget, preview: Preview, confirm: Callable[[dict[str, Facts]], None]) -> None:
        super().__init__(parent, "Import images")
        self._arrivals = arrivals = preview.arrivals
        self.facts = [arrival.image.facts for arrival in arrivals]
        self._origins = [dict(arrival.image.origins) for arrival in arrivals]
        self._rows: list[int] = []
        self.table = table = with_properties(QTableWidget(len(arrivals), 1 + len(TITLES)), iconSize=QSize(48, 48))
        table.setHorizontalHeaderLabels(["Image", *TITLES.values()])
        table.verticalHeader().hide()
        table.verticalHeader().setDefaultSectionSize(52)
        table.horizontalHeader().setDefaultSectionSize(135)
        table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        table.setColumnWidth(1, 175)
        table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        for n, arrival in enumerate(arrivals):
            table.setItem(n, 0, QTableWidgetItem(QIcon(pixmap(arrival.thumbnail)), arrival.image.file))
            self._fill(n)
        self.form, self.bar, self._scope, self._advice = (
            FactsForm(),
            label(),
            label(role="heading"),
            label(role="alert"),
        )
        self.form.edited.connect(self._try_edits)
        table.itemSelectionChanged.connect(self._select)
        known = f" The study has {words.counted(preview.known, 'other')} already." if preview.known else ""
        problems = with_properties(
            QPlainTextEdit("\n".join(f"{file}: {problem}" for file, problem in (*preview.problems, *preview.skipped))),
            readOnly=True,
            maximumHeight=64,
        )
        side = panel(column(self._scope, self.form, self._advice, None))
        side.setFixedWidth(270)
        intro = label(f"Check the patient, eye and date of {words.counted(len(arrivals), 'new image')}.{known}")
        self.resize(1240, 660)
        skipped = (
            [label("These files are not imported:", "alert"), problems] if preview.problems or preview.skipped else []
        )
        self.present(
            intro,
            row(table, side),
            self.bar,
            *skipped,
            confirm=lambda: confirm(self._checked()),
            verb="Import",
        )
        table.selectAll()

    def _fill(self, n: int) -> None:
        conflict = Flag.HEADER_CONFLICT in self._arrivals[n].image.flags
        for place, fact in enumerate(TITLES, 1):
            value, origin = getattr(self.facts[n], fact), self._origins[n].get(fact, "")
            source = ORIGINS.get(origin, f"from the {origin}")
            item = QTableWidgetItem("unknown" if value is None else f"{in_words(value)}\n{source}")
            if value is None or origin == "folder name" or (conflict and origin == "sheet"):
                item.setForeground(QColor(ALERT))
            self.table.setItem(n, place, item)

    def _select(self) -> None:
        self._rows = sorted(index.row() for index in self.table.selectionModel().selectedRows())
        self._scope.setText(f"Set for {words.counted(len(self._rows), 'selected image')}")
        self.form.show_facts([self.facts[n] for n in self._rows])
        self.form.setEnabled(bool(self._rows))
        bar = self._arrivals[self._rows[0]].bar if self._rows else None
        self.bar.setVisible(bar is not None)
        if bar is not None:
            self.bar.setPixmap(pixmap(fitted(bar, round(1.5 * bar.shape[1]))))
        advice = {
            "Say what kind of image each is: atrophy is bright on infrared and dark on autofluorescence.": any(
                f.modality is None for f in self.facts
            ),
            "An image whose eye is unknown stands alone, with no growth.": any(f.eye is None for f in self.facts),
            "Importing confirms the patient that was guessed from the folder.": any(
                o["patient"] == "folder name" for o in self._origins
            ),
            "Some files disagree with the sheet, which was followed.": any(
                Flag.HEADER_CONFLICT in a.image.flags for a in self._arrivals
            ),
        }
        self._advice.setText("\n\n".join(text for text, applies in advice.items() if applies))

    def _apply_edits(self) -> None:
        changes = self.form.changes()
        for n in self._rows if changes else []:
            self.facts[n] = self.facts[n].replace(**changes)
            self._origins[n] |= dict.fromkeys(changes, "typed")
            self._fill(n)
        self._select()

    def _try_edits(self) -> None:
        try:
            self._apply_edits()
            self.message.clear()
        except UserError as error:
            self.message.setText(str(error))

    def _checked(self) -> dict[str, Facts]:
        self._apply_edits()
        if not all(facts.patient and facts.modality for facts in self.facts):
            raise UserError("Every image needs a patient and a kind of image; select the rows and fill them in.")
        return {arrival.image.file: facts for arrival, facts in zip(self._arrivals, self.facts, strict=True)}
