"""A sentence that floats over the window, and so moves nothing."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QFrame, QWidget

from fundus_viewer.gui.widgets import button, label, row

WIDEST_PX = 560
TOP_PX = 88


class Message(QFrame):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setProperty("role", "message")
        self.text = label()
        self.undo = button("Undo that", self._undo_it)
        layout = row(self.text, self.undo, button("Dismiss", lambda: self.tell(""), tip="Esc does the same"), margin=10)
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._parent = parent
        parent.installEventFilter(self)
        self.tell("")

    def _undo_it(self) -> None:
        undo = self._undo
        self.tell("")
        if undo:
            undo()

    def tell(self, text: str, undo: Callable[[], None] | None = None) -> None:
        self._undo = undo
        self.text.setText(text)
        self.undo.setVisible(undo is not None)
        self.setVisible(bool(text))
        self._place()
        self.raise_()

    def _place(self) -> None:
        buttons = 190 if self.undo.isVisibleTo(self) else 110
        width = min(self.fontMetrics().horizontalAdvance(self.text.text()) + buttons + 10, WIDEST_PX)
        self.setGeometry((self._parent.width() - width) * 2 // 5, TOP_PX, width, self.heightForWidth(width))

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False
