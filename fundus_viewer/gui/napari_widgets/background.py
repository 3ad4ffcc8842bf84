"""Work in a thread, with a progress bar, Cancel and a line for what came of it.

A child process would run a user's script again, and with it open a second napari.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui.widgets import Container, Label, ProgressBar, PushButton
from psygnal import Signal
from psygnal.qt import start_emitting_from_queue

from fundus_viewer.errors import explain
from fundus_viewer.progress import Cancelled, Progress

POLL_MS = 30


def sentence() -> Label:
    """A label that wraps, and never takes its text for markup."""
    widget = Label()
    policy = widget.native.sizePolicy()
    widget.native.setSizePolicy(policy.Policy.Preferred, policy.Policy.Preferred)
    widget.native.setWordWrap(True)
    widget.native.setTextFormat(type(widget.native.textFormat()).PlainText)
    return widget


class Background(Container[Any]):
    """One piece of work counts at a time. Starting another drops it."""

    _sent = Signal(object, object)
    """From the thread: the work that sends it, and what to call in napari's thread."""

    def __init__(self) -> None:
        self.message = sentence()
        self._bar = ProgressBar(max=100)
        self.cancel_button = PushButton(text="Cancel")
        self._row: Container[Any] = Container(
            widgets=[self._bar, self.cancel_button], layout="horizontal", labels=False
        )
        super().__init__(widgets=[self._row, self.message], labels=False)
        self.margins = self._row.margins = (0, 0, 0, 0)
        self._row.hide()
        self._present: threading.Thread | None = None
        self._one_at_a_time = threading.Lock()
        self.cancel_button.clicked.connect(lambda: self._end("Cancelled."))
        self._sent.connect(self._receive, thread="main")
        start_emitting_from_queue(POLL_MS)

    @property
    def busy(self) -> bool:
        return self._present is not None

    def start[T](self, work: Callable[[Progress], T], done: Callable[[T], None]) -> None:
        self._present = threading.Thread(target=self._work, args=(work, done))
        self._show(0, "Starting")
        self._row.show()
        self._present.start()

    def _work[T](self, work: Callable[[Progress], T], done: Callable[[T], None]) -> None:
        own = threading.current_thread()

        def progress(fraction: float, stage: str) -> None:
            if self._present is not own or not threading.main_thread().is_alive():
                raise Cancelled
            self._sent.emit(own, partial(self._show, fraction, stage))

        try:
            with self._one_at_a_time:
                progress(0, "Starting")
                self._sent.emit(own, partial(self._finish, done, work(progress)))
        except Cancelled:
            return
        except Exception as error:
            self._sent.emit(own, partial(self._end, explain(error)))

    def _receive(self, sender: threading.Thread, call: Callable[[], None]) -> None:
        if sender is self._present:
            call()

    def _show(self, fraction: float, stage: str) -> None:
        self._bar.value = round(100 * fraction)
        self.message.value = f"{stage}…"

    def _finish[T](self, done: Callable[[T], None], result: T) -> None:
        self._end("")
        try:
            done(result)
        except Exception as error:
            self._end(explain(error))

    def _end(self, message: str) -> None:
        self._present = None
        self._row.hide()
        self.message.value = message
