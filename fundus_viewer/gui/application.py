"""Start the window."""

import os
import sys
import threading
import traceback
from concurrent.futures import Future
from importlib.resources import files
from pathlib import Path
from types import TracebackType

from napari.qt import get_qapp
from psygnal import EmitLoopError
from PySide6.QtCore import QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from fundus_viewer.errors import explain
from fundus_viewer.gui.screens.window import TITLE, MainWindow
from fundus_viewer.gui.widgets import apply_style

ICON = str(files("fundus_resources") / "icon.png")
WARM_UP_MS = 1200


def create_window() -> MainWindow:
    """A shown window, which turns every failure into a sentence in its banner."""
    application = get_qapp()
    application.setApplicationName(TITLE)
    apply_style(application)
    application.setWindowIcon(QIcon(ICON))
    device: Future[str] = Future()
    window = MainWindow(device)

    def show_failure(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if os.environ.get("FUNDUS_VIEWER_TRACEBACK"):
            traceback.print_exception(error)
        cause = error.__cause__ if isinstance(error, EmitLoopError) else error
        if isinstance(cause, Exception):
            window.tell(explain(cause))
        else:
            window.close()

    sys.excepthook = show_failure
    window.show()
    QTimer.singleShot(WARM_UP_MS, window, lambda: threading.Thread(target=_warm_up, args=(device,)).start())
    return window


def _warm_up(device: Future[str]) -> None:
    """Load torch behind the reader's back, so that the first click or box answers at once."""
    from fundus_viewer.learning.devices import choose_device, describe_device

    device.set_result(describe_device(choose_device()))


def run(path: Path | None) -> None:
    window = create_window()
    QTimer.singleShot(0, window, lambda: window.open_path(path) if path else window.reopen_last())
    QApplication.exec()
