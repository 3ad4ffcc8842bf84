"""Start the window."""

import os
import re
import sys
import traceback
from importlib.resources import files
from pathlib import Path
from types import TracebackType

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from fundus_viewer.errors import explain
from fundus_viewer.gui import loading
from fundus_viewer.gui.screens.window import TITLE, MainWindow
from fundus_viewer.gui.widgets import apply_style

ICON = str(files("fundus_resources") / "icon.png")
PYSIDE_PREFIX = re.compile(r"Error calling Python override of \S+\(\): ")
"""PySide puts this before the text of an error that was raised while an event was handled."""


def create_window() -> MainWindow:
    """A window, not yet shown, which turns every failure into a sentence."""
    application = QApplication.instance()
    if not isinstance(application, QApplication):
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_ShareOpenGLContexts)
        application = QApplication([TITLE])
    application.setApplicationName(TITLE)
    apply_style(application)
    application.setWindowIcon(QIcon(ICON))
    window = MainWindow()

    def show_failure(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        from psygnal import EmitLoopError

        if os.environ.get("FUNDUS_VIEWER_TRACEBACK"):
            traceback.print_exception(error)
        cause = error.__cause__ if isinstance(error, EmitLoopError) else error
        if isinstance(cause, Exception):
            window.tell(PYSIDE_PREFIX.sub("", explain(cause)))
        else:
            window.quit()

    sys.excepthook = show_failure
    return window


def start(path: Path | None) -> MainWindow:
    """The list of patients shows first, and all else is loaded behind it."""
    window = create_window()
    window.show()
    QTimer.singleShot(0, window, lambda: window.open_path(path) if path else window.reopen_last())
    QTimer.singleShot(100, window, lambda: [loading.load(part) for part in loading.Part])
    return window


def run(path: Path | None) -> None:
    window = start(path)
    QApplication.exec()
    window.quit()
