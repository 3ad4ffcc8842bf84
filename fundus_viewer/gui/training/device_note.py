"""Where training will run, and how to put an unused graphics card to work."""

from concurrent.futures import Future, ThreadPoolExecutor

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QApplication, QLineEdit, QWidget

from fundus_viewer.gui.training.parts import icon_button
from fundus_viewer.gui.widgets import column, label, panel, row
from fundus_viewer.learning import nvidia


class DeviceNote(QWidget):
    """It stays out of sight unless there is something to be done."""

    known = Signal()
    """`place` has been set."""

    def __init__(self, device: Future[str]) -> None:
        super().__init__()
        self.place = ""
        """Such as "the processor". It is empty until torch has loaded."""
        self.advice = label(role="faint")
        self.command = QLineEdit(readOnly=True)
        self.copy = icon_button("content-copy", "Copy", lambda: QApplication.clipboard().setText(self.command.text()))
        self._command_row = panel(row(self.command, self.copy))
        self.setLayout(column(self.advice, self._command_row))
        self.hide()
        self._device = device
        self._asked: Future[nvidia.Advice | None] | None = None
        self._timer = QTimer(self, interval=100)
        self._timer.timeout.connect(self._poll)
        self._timer.start()

    def _poll(self) -> None:
        if self._asked is None and self._device.done():
            self._asked = ThreadPoolExecutor(1).submit(nvidia.advice)  # the driver may take seconds to answer
        if self._asked and self._asked.done():
            self._timer.stop()
            self.place = self._device.result()
            self._show(self._asked.result())
            self.known.emit()

    def _show(self, advice: nvidia.Advice | None) -> None:
        if advice:
            self.advice.setText(advice.text)
            self.command.setText(advice.command)
            self.command.setCursorPosition(0)
            self._command_row.setVisible(bool(advice.command))
            self.show()
