"""A form for an image's patient, eye, date, modality and scale."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells
from fundus_viewer.reports import words
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import Eye, Modality

TITLES = {"patient": "Patient", "eye": "Eye", "date": "Date", "modality": "Kind of image", "scale": "µm per pixel"}
NOUNS = {"modality": "kind of image"}
PARSERS: dict[str, Callable[[str], Any]] = {
    "patient": lambda text: cells.name(text) or None,
    "eye": cells.eye,
    "modality": cells.modality,
    "scale": lambda text: Scale.square(cells.um_per_px(text)),
}


def in_words(value: Any) -> str:
    if isinstance(value, Scale):
        return f"{value.mean:.5g}"
    if isinstance(value, Modality):
        return words.MODALITIES[value]
    return value.in_words if isinstance(value, Eye) else str(value or "")


def typed_date(text: str, name: str = "date") -> Any:
    try:
        return cells.dates_like([text.strip()])(text.strip()) if text.strip() else None
    except ValueError as error:
        raise UserError(f"The {name} “{text}” {error}.") from None


def _parse(fact: str, text: str) -> Any:
    """As a cell of a visit sheet is."""
    if not text:
        return None
    if fact == "date":
        return typed_date(text)
    try:
        return PARSERS[fact](text)
    except ValueError as error:
        raise UserError(f"The {NOUNS.get(fact, fact)} “{text}” {error}.") from None


class FactsForm(QWidget):
    """It reports only what the reader has changed, so that it can stand for many images at once."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.lines = {fact: QLineEdit(self) for fact in ("patient", "date", "scale")}
        self.lines["date"].setPlaceholderText("year-month-day")
        self.choices = {"eye": self._choice(Eye), "modality": self._choice(Modality)}
        self._shown: dict[str, str] = {}
        for line in self.lines.values():
            line.editingFinished.connect(self.edited)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        fields = [self.lines.get(fact) or self.choices[fact] for fact in TITLES]
        for title, field in zip(TITLES.values(), fields, strict=True):
            form.addRow(title, field)
        for field, following in pairwise(fields):
            self.setTabOrder(field, following)

    def _choice(self, values: Iterable[Eye | Modality]) -> QComboBox:
        """Its values can be picked or typed."""
        box = QComboBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        box.addItems(["", *map(in_words, values)])
        box.setCompleter(None)  # type: ignore[arg-type]
        box.activated.connect(self.edited)
        if line := box.lineEdit():
            line.editingFinished.connect(self.edited)
        return box

    def show_facts(self, everything: list[Facts]) -> None:
        """A fact on which they differ is left blank."""
        for fact in TITLES:
            texts = {in_words(getattr(facts, fact)) for facts in everything}
            self._shown[fact] = texts.pop() if len(texts) == 1 else ""
            if fact in self.lines:
                self.lines[fact].setText(self._shown[fact])
            else:
                self.choices[fact].setCurrentIndex(self.choices[fact].findText(self._shown[fact]))
                self.choices[fact].setEditText(self._shown[fact])

    def changes(self) -> dict[str, Any]:
        texts = {fact: line.text().strip() for fact, line in self.lines.items()}
        texts |= {fact: box.currentText().strip() for fact, box in self.choices.items()}
        return {fact: _parse(fact, text) for fact, text in texts.items() if text != self._shown[fact].strip()}
