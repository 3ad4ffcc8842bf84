"""Ask who is reading."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QComboBox, QWidget

from fundus_viewer.errors import UserError
from fundus_viewer.gui.widgets import Dialog, label


def ask_for_name(parent: QWidget, present: str | None, graders: Sequence[str], named: Callable[[str], None]) -> None:
    box = QComboBox(editable=True)
    box.addItems(list(dict.fromkeys([present or "", *graders])))
    box.setMinimumWidth(360)

    def save() -> None:
        if not box.currentText().strip():
            raise UserError("A signature needs a name; type yours.")
        named(box.currentText().strip())

    why = label("Your name goes on what you correct and sign. This computer remembers it.", "faint")
    Dialog(parent, "Who is reading?").present(why, box, confirm=save, verb="That is me")
    box.setFocus()
