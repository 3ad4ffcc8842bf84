"""A progress bar with Cancel, for one child process at a time."""

import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from fundus_viewer.execution.child import Job, call_with_study
from fundus_viewer.gui.widgets import button, label, row, with_properties
from fundus_viewer.study.store import Study

REDRAW_SECONDS = 0.3
"""Without a graphics card each move of the bar redraws the whole window, on a core that the work needs."""


class Runner(QWidget):
    """Work that the reader asked for takes over from upkeep, and otherwise waits its turn."""

    failed = Signal(str)
    ended = Signal(bool)
    """With whether the work was completed."""

    def __init__(self, alone: bool = False) -> None:
        """With `alone`, each piece of work has a process to itself."""
        super().__init__()
        self._alone = alone
        self.job: Job | None = None
        self._done: Callable[[Any], None] | None = None
        self.upkeep = False
        """Whether the present work, or the last, was not asked for."""
        self._waiting: list[Callable[[], None]] = []
        self._stage = label(wrap=False)
        self._bar = with_properties(QProgressBar(), maximum=1000, textVisible=False, maximumHeight=8)
        self.cancel_button = button("Cancel", self.cancel)
        self.setLayout(row(self._stage, self._bar, self.cancel_button))
        self._timer = QTimer(self, interval=40)
        self._timer.timeout.connect(self._poll)
        self._shown_at = 0.0
        self.hide()

    @property
    def busy(self) -> bool:
        return self.job is not None

    def start(
        self,
        study: Study | None,
        function: Callable[..., Any],
        *arguments: Any,
        done: Callable[[Any], None] | None = None,
        upkeep: bool = False,
    ) -> None:
        """Call `function(study, *arguments, progress=...)` in a child, which opens the study for itself."""
        call = (call_with_study, study.folder, study.reader, function) if study else (function, None)

        def begin() -> None:
            self.job = Job(*call, *arguments, alone=self._alone)
            self._done = done
            self.upkeep = upkeep
            self._show(0, "Starting")
            self.show()
            self._timer.start()

        if self.job and self.upkeep:
            self._stop()
        if self.job:
            self._waiting.append(begin)
        else:
            begin()

    def cancel(self) -> None:
        self._waiting.clear()
        if self.job:
            self._stop()
            self.ended.emit(False)

    def _stop(self) -> None:
        if self.job:
            self.job.cancel()
        self.job = None
        self._timer.stop()
        self.hide()

    def _show(self, fraction: float, stage: str) -> None:
        self._bar.setValue(round(1000 * fraction))
        self._stage.setText(stage)
        self._shown_at = time.monotonic()

    def _poll(self) -> None:
        for kind, value in list(self.job.messages()) if self.job else []:
            if kind == "progress":
                self._advance(*value)
            else:
                self._finish(kind == "done", value)

    def _advance(self, fraction: float, stage: str) -> None:
        if stage != self._stage.text() or time.monotonic() - self._shown_at > REDRAW_SECONDS:
            self._show(fraction, stage)

    def _finish(self, completed: bool, outcome: Any) -> None:
        done = self._done
        self._stop()
        if not completed:
            self.failed.emit(outcome)
        elif done:
            done(outcome)
        self.ended.emit(completed)
        if self._waiting and not self.job:
            self._waiting.pop(0)()
