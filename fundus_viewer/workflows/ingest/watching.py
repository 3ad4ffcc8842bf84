"""Watch a folder, and hand on each file once it is completely written.

The folder is looked at again and again, since network shares do not reliably announce changes.
"""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from fundus_viewer.errors import explain
from fundus_viewer.importing.folders import FileState, file_states, readable
from fundus_viewer.workflows.ingest.intake import Batch, Pending, Taken, is_sheet

QUIET_SECONDS = 5
"""How long a file must stay as it is. One that is cut off after all is refused by its reader, and tried again."""
PADDED_QUIET_SECONDS = 120
"""Some programs make a file its full length first. Uncompressed, it can then be read while it is half empty."""
PADDING_BYTES = 512
LARGEST_BATCH = 512
"""A full folder is taken in steps, so that closing the window loses little."""
FIRST_RETRY_SECONDS = 10
LAST_RETRY_SECONDS = 1800
UNREACHABLE = "The watched folder cannot be reached. Its new files are taken when it is back."


@dataclass(frozen=True)
class Status:
    pending: tuple[Pending, ...] = ()
    trouble: str | None = None
    """Why the folder, or a file in it, cannot be taken just now."""

    @property
    def waiting(self) -> int:
        return sum(one.waiting for one in self.pending)

    @property
    def unreadable(self) -> int:
        return sum(one.problem is not None for one in self.pending)


@dataclass
class _Watched:
    state: FileState
    quiet_from: float
    due_from: float | None
    """None once it has been dealt with."""
    retry_seconds: float = FIRST_RETRY_SECONDS
    pending: Pending | None = None
    failure: str | None = None

    def retry_later(self, now: float) -> None:
        self.due_from = now + self.retry_seconds
        self.retry_seconds = min(2 * self.retry_seconds, LAST_RETRY_SECONDS)


class Watcher:
    def __init__(self, folder: Path, take: Callable[[Batch], Taken]) -> None:
        self.folder = Path(os.path.abspath(folder))  # noqa: PTH100 - as `find_input` spells it
        self._take = take
        self._files: dict[Path, _Watched] = {}
        self._batch_size = LARGEST_BATCH
        self.status = Status()

    def look(self, now: float) -> list[int]:
        """Take what is ready, and give the new visits. `now` is in seconds, on a clock that never goes back."""
        try:
            self._follow(file_states(self.folder), now)
        except OSError:
            self._files.clear()
            self.status = Status(trouble=UNREACHABLE)
            return []
        visits = self._take_due(now)
        pending = tuple(one.pending for _, one in sorted(self._files.items()) if one.pending)
        failures = (one.failure for one in self._files.values() if one.failure)
        self.status = Status(pending, next(failures, None))
        return visits

    def reconsider(self) -> None:
        """The study has changed, so what waited may have been imported."""
        for one in self._files.values():
            if one.pending:
                one.due_from = one.quiet_from

    def _follow(self, states: Mapping[Path, FileState], now: float) -> None:
        before = self._files
        self._files = {}
        for path, state in states.items():
            if path in before and before[path].state == state:
                self._files[path] = before[path]
            else:
                quiet_from = now + (PADDED_QUIET_SECONDS if _is_padded(path, state) else QUIET_SECONDS)
                self._files[path] = _Watched(state, quiet_from, due_from=quiet_from)
        if any(is_sheet(path) and before.get(path) is not self._files.get(path) for path in {*before, *states}):
            for one in self._files.values():
                one.due_from = one.quiet_from

    def _take_due(self, now: float) -> list[int]:
        quiet = {path: one for path, one in self._files.items() if one.quiet_from <= now}
        due = [path for path, one in quiet.items() if one.due_from is not None and one.due_from <= now]
        if not due or any(is_sheet(path) and path not in quiet for path in self._files):
            return []
        due = due[: self._batch_size]
        try:
            taken = self._take(Batch(self.folder, {path: one.state for path, one in quiet.items()}, frozenset(due)))
        except Exception as error:  # nothing may end the watching
            self._failed(due, explain(error), now)
            return []
        self._batch_size = min(2 * self._batch_size, LARGEST_BATCH)
        for path, one in quiet.items():
            if path in taken.read:
                one.pending = taken.pending.get(path)
                one.failure = None
                one.due_from = None
            if path in taken.again:
                one.retry_later(now)
        return taken.visits

    def _failed(self, due: list[Path], why: str, now: float) -> None:
        """Halving the batch finds a file that stops the work, so that it holds up no other."""
        self._batch_size = max(len(due) // 2, 1)
        if len(due) == 1:
            self._files[due[0]].failure = f"{readable(due[0].name)} could not be taken. {why}"
            self._files[due[0]].retry_later(now)


def _is_padded(path: Path, state: FileState) -> bool:
    """Whether the file ends in zeros."""
    try:
        with path.open("rb") as file:
            file.seek(max(state.size - PADDING_BYTES, 0))
            return file.read(PADDING_BYTES) == bytes(PADDING_BYTES)
    except OSError:
        return False
