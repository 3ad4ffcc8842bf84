"""A form for an image's patient, eye, date, modality and scale."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.importing import cells
from fundus_viewer.reports import words
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import Eye, Modality

TITLES = {"patient": "Patient", "eye": "Eye", "date": "Date", "modality": "Kind of image", "scale": "µm per pixel"}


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


class FactsForm(QWidget):
    """It reports only what the reader has changed, so that it can stand for many images at once."""

    edited = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.lines = {"patient": QLineEdit(), "date": QLineEdit(placeholderText="year-month-day"), "scale": QLineEdit()}
        self.choices = {"eye": QComboBox(), "modality": QComboBox()}
        self._shown: dict[str, str] = {}
        for fact, values in (("eye", Eye), ("modality", Modality)):
            self.choices[fact].addItems(["", *(in_words(value) for value in values)])
            self.choices[fact].activated.connect(self.edited)
        for line in self.lines.values():
            line.editingFinished.connect(self.edited)
        form = QFormLayout(self)
        form.setContentsMargins(0, 0, 0, 0)
        for fact, title in TITLES.items():
            form.addRow(title, self.lines.get(fact) or self.choices[fact])

    def show_facts(self, everything: list[Facts]) -> None:
        """A fact on which they differ is left blank."""
        for fact in TITLES:
            texts = {in_words(getattr(facts, fact)) for facts in everything}
            self._shown[fact] = text = texts.pop() if len(texts) == 1 else ""
            if fact in self.lines:
                self.lines[fact].setText(text)
            else:
                self.choices[fact].setCurrentText(text)

    def changes(self) -> dict[str, Any]:
        texts = {fact: line.text().strip() for fact, line in self.lines.items()} | {
            f: box.currentText() for f, box in self.choices.items()
        }
        return {fact: self._parse(fact, text) for fact, text in texts.items() if text != self._shown[fact].strip()}

    @staticmethod
    def _parse(fact: str, text: str) -> Any:
        if fact == "date":
            return typed_date(text)
        if fact == "scale" and text:
            try:
                return Scale.square(cells.um_per_px(text))
            except ValueError as error:
                raise UserError(f"The scale “{text}” {error}.") from None
        options = {in_words(value): value for value in {"eye": Eye, "modality": Modality}.get(fact, ())}
        return options.get(text, text or None)
