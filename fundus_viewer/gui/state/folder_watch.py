"""A watched folder beside an open window. A thread looks, so that a share that hangs holds up nothing."""

import threading
import time
from pathlib import Path
from queue import SimpleQueue

from fundus_viewer.errors import UserError
from fundus_viewer.execution.child import Job, call_with_study
from fundus_viewer.workflows.ingest import intake
from fundus_viewer.workflows.ingest.watching import Status, Watcher

READER = "watched folder"
"""The name on what it changes in a study."""
LOOK_SECONDS = 2.0
REST_FACTOR = 4
"""A folder that is slow to list is left alone for this many times as long."""
MESSAGE_SECONDS = 0.2


class FolderWatch:
    def __init__(self, folder: Path, home: Path) -> None:
        """`home` is the folder of the study that takes the images."""
        self.home = home
        self._watcher = Watcher(folder, self._take_in_child)
        self.folder = self._watcher.folder
        self.reading = False
        """Whether files are being read just now."""
        self._visits: SimpleQueue[int] = SimpleQueue()
        self._stopped = threading.Event()
        self._outdated = threading.Event()
        self._taking_seconds = 0.0
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def status(self) -> Status:
        return self._watcher.status

    def new_visits(self) -> list[int]:
        """Those since the last call."""
        return [self._visits.get() for _ in range(self._visits.qsize())]

    def reconsider(self) -> None:
        self._outdated.set()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        rest = 0.0
        while not self._stopped.wait(rest):
            if self._outdated.is_set():
                self._outdated.clear()
                self._watcher.reconsider()
            start = time.monotonic()
            self._taking_seconds = 0
            for visit in self._watcher.look(start):
                self._visits.put(visit)
            listing_seconds = time.monotonic() - start - self._taking_seconds
            rest = max(LOOK_SECONDS, REST_FACTOR * listing_seconds)

    def _take_in_child(self, batch: intake.Batch) -> intake.Taken:
        """A damaged file may crash its decoder, and must not take the window along."""
        start = time.monotonic()
        job = Job(call_with_study, self.home, READER, intake.take, batch)
        self.reading = True
        try:
            while not self._stopped.is_set():
                for kind, value in job.messages(MESSAGE_SECONDS):
                    if kind == "failed":
                        raise UserError(value)
                    if kind == "done":
                        taken: intake.Taken = value
                        return taken
                    if self._stopped.is_set():
                        break
            job.cancel()
            return intake.Taken()
        finally:
            self.reading = False
            self._taking_seconds = time.monotonic() - start
