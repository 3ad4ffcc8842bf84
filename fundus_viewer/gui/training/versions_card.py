"""A method's models in a study, and which of them is in use."""

from collections.abc import Callable

import qtawesome
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QListWidget, QListWidgetItem

from fundus_viewer.gui.training.parts import Card, icon_button
from fundus_viewer.gui.widgets import BLUE, FAINT, label, row, with_properties
from fundus_viewer.learning.model import Model
from fundus_viewer.methods.interface import AnyMethod
from fundus_viewer.reports import words
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis import models


class VersionsCard(Card):
    def __init__(self, adopt: Callable[[Model | None], None], export: Callable[[Model], None]) -> None:
        """`adopt` gets None to go back to how the method was installed."""
        super().__init__()
        self._adopt = adopt
        self._models: list[Model] = []
        self._shipped: Model | None = None
        self._adopted: Model | None = None
        self._frozen = False
        self.list = with_properties(QListWidget(), wordWrap=True, spacing=2)
        self.list.setFrameShape(QFrame.Shape.NoFrame)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.note = label(role="faint")
        self.use = icon_button("check", "Use", lambda: self._use(self._selected), "Use the selected version")
        self.roll_back = icon_button(
            "undo", "Roll back", self._roll_back, "Go back to the version that the one in use learned from"
        )
        self.export = icon_button(
            "export", "Export…", lambda: export(self._selected), "Save the selected version as a file"
        )
        self.fill(label("Versions", "heading"), self.list, self.note, row(self.use, self.roll_back, self.export))
        self.list.currentRowChanged.connect(self._enable)

    def follow(self, study: Study, method: AnyMethod, present: Model | None, frozen: str) -> None:
        """`frozen` says why the version in use cannot be changed now, if so."""
        self._shipped = method.shipped_model()
        self._adopted = models.adopted(study, method.name)
        self._frozen = bool(frozen)
        shipped = [self._shipped] if self._shipped else []
        own = [model for model in models.all_of(study, method.name) if not any(_same(model, s) for s in shipped)]
        self.list.clear()
        self._models = own + shipped
        for model in self._models:
            self.list.addItem(self._item(model, in_use=_same(model, present)))
            if _same(model, present):
                self.list.setCurrentRow(self.list.count() - 1)
        self.note.setText(frozen if self._models else f"This study has no {method.title} yet.")
        self.note.setVisible(bool(self.note.text()))
        self._enable()

    def _item(self, model: Model, in_use: bool) -> QListWidgetItem:
        card = model.card
        created = card.created.astimezone()
        name = "As installed" if model is self._shipped else f"{words.day(created.date())}, {created:%H:%M}"
        lines = [f"{name} · in use" if in_use else name]
        if card.data and model is not self._shipped:
            lines.append(f"From {card.data}")
        if {"before", "after"} <= card.scores.keys():
            lines.append(f"Agreement {card.scores['before']:.1%} → {card.scores['after']:.1%}")
        icon = "mdi6.check-circle" if in_use else "mdi6.circle-outline"
        item = QListWidgetItem(qtawesome.icon(icon, color=BLUE if in_use else FAINT), "\n".join(lines))
        item.setToolTip(f"Results name this model by its code, which begins {model.hash[:12]}")
        return item

    @property
    def _selected(self) -> Model:
        return self._models[self.list.currentRow()]

    def _enable(self) -> None:
        selected = self.list.currentRow() >= 0
        self.export.setEnabled(selected)
        self.use.setEnabled(selected and not self._frozen and not _same(self._selected, self._adopted or self._shipped))
        self.roll_back.setEnabled(self._adopted is not None and not self._frozen)

    def _use(self, model: Model | None) -> None:
        self._adopt(None if model is self._shipped else model)

    def _roll_back(self) -> None:
        assert self._adopted is not None
        self._use(next((model for model in self._models if model.hash == self._adopted.card.parent), None))


def _same(model: Model, other: Model | None) -> bool:
    return other is not None and model.hash == other.hash
