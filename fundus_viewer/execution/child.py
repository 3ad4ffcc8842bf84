"""Run one function in a child process, with progress and Cancel."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fundus_viewer.errors import explain
from fundus_viewer.progress import Cancelled
from fundus_viewer.study.store import Study


class Message(NamedTuple):
    kind: Literal["progress", "done", "failed"]
    value: Any


class Job:
    """Calls `function(*arguments, progress=...)`.

    The function and its arguments are pickled, so the child works on a snapshot.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, childs_end = context.Pipe(duplex=False)
        self._process = context.Process(target=_work, args=(childs_end, function, arguments), daemon=True)
        self._process.start()
        childs_end.close()

    @property
    def pid(self) -> int | None:
        return self._process.pid

    @property
    def running(self) -> bool:
        return not self._pipe.closed

    def messages(self, timeout: float = 0) -> Iterator[Message]:
        """What has arrived. The last message of a job that was not cancelled is `done` or `failed`."""
        while self.running:
            try:
                if not self._pipe.poll(timeout):
                    return
                message: Message = self._pipe.recv()
            except EOFError, OSError:
                message = Message("failed", "The work was stopped, perhaps for lack of memory; the study is unharmed.")
            if message.kind in ("done", "failed"):
                self._pipe.close()
            yield message

    def cancel(self) -> None:
        """The child stops at its next report, or is killed. The store survives either."""
        self._pipe.close()
        self._process.join(0.05)
        self._process.kill()


def call_with_study(folder: Path, reader: str, function: Callable[..., Any], *arguments: Any, **callbacks: Any) -> Any:
    """Call `function(study, *arguments)` with a connection of the caller's own."""
    with Study(folder, reader) as study:
        return function(study, *arguments, **callbacks)


def _work(pipe: Connection, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
    def send(message: Message) -> None:
        try:
            pipe.send(message)
        except OSError:
            raise Cancelled from None

    if hasattr(os, "nice"):
        os.nice(10)  # the reader's window comes first
    try:
        try:
            send(Message("done", function(*arguments, progress=lambda *state: send(Message("progress", state)))))
        except Exception as error:
            send(Message("failed", explain(error)))
    except Cancelled:
        return
