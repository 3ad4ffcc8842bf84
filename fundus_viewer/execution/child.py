"""Run a function in a child process, with progress and Cancel.

A new process takes seconds to load scipy and torch. So one that has done its work well rests, and does the next.
"""

import gc
import multiprocessing
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fundus_viewer.errors import explain
from fundus_viewer.progress import Cancelled
from fundus_viewer.study.store import Study

REST_SECONDS = 300
"""After so long without work a process is ended, which gives its memory back."""


class Message(NamedTuple):
    kind: Literal["progress", "done", "failed"]
    value: Any


class _Child:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, childs_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(childs_end,), daemon=True)
        self.process.start()
        childs_end.close()

    def end(self) -> None:
        """It stops at its next report, or is killed. The store survives either."""
        self.pipe.close()
        self.process.join(0.05)
        self.process.kill()


class _RestingPlace:
    """It holds at most one child. Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: _Child | None = None
        self._timer: threading.Timer | None = None

    def take(self) -> _Child | None:
        child = self._exchange(None)
        return child if child and child.process.is_alive() else None

    def put(self, child: _Child | None) -> None:
        if earlier := self._exchange(child):
            earlier.end()

    def _exchange(self, child: _Child | None) -> _Child | None:
        with self._lock:
            earlier = self._child
            self._child = child
            if self._timer:
                self._timer.cancel()
            if child:
                self._timer = threading.Timer(REST_SECONDS, end_resting_child)
                self._timer.daemon = True
                self._timer.start()
            return earlier


_resting = _RestingPlace()


def end_resting_child() -> None:
    _resting.put(None)


class Job:
    """Calls `function(*arguments, progress=...)`.

    The function and its arguments are pickled, so the child works on a snapshot. With `alone`, its process does
    nothing before or after.
    """

    def __init__(self, function: Callable[..., Any], *arguments: Any, alone: bool = False) -> None:
        request = pickle.dumps((function, arguments))
        resting = None if alone else _resting.take()
        self._child = resting or _Child()
        self._alone = alone
        self.running = True
        with suppress(OSError):  # `messages` tells of a child that has died
            self._child.pipe.send_bytes(request)

    @property
    def pid(self) -> int | None:
        return self._child.process.pid

    def messages(self, timeout: float = 0) -> Iterator[Message]:
        """What has arrived. The last message of a job that was not cancelled is `done` or `failed`."""
        while self.running:
            try:
                if not self._child.pipe.poll(timeout):
                    return
                message: Message = self._child.pipe.recv()
            except EOFError, OSError:
                message = Message("failed", "The work was stopped, perhaps for lack of memory; the study is unharmed.")
            if message.kind == "done" and not self._alone:
                self.running = False
                _resting.put(self._child)
            elif message.kind != "progress":
                self.cancel()
            yield message

    def cancel(self) -> None:
        if self.running:
            self.running = False
            self._child.end()


def call_with_study(folder: Path, reader: str, function: Callable[..., Any], *arguments: Any, **callbacks: Any) -> Any:
    """Call `function(study, *arguments)` with a connection of the caller's own."""
    with Study(folder, reader) as study:
        return function(study, *arguments, **callbacks)


def _serve(pipe: Connection) -> None:
    """Until the other end is closed."""
    if hasattr(os, "nice"):
        os.nice(10)  # the reader's window comes first
    gc.set_threshold(100_000)  # loading torch makes a million lasting objects
    with suppress(Cancelled, EOFError, OSError):
        while True:
            _work(pipe, pipe.recv_bytes())


def _work(pipe: Connection, request: bytes) -> None:
    def send(message: Message) -> None:
        try:
            pipe.send(message)
        except OSError:
            raise Cancelled from None

    try:
        function, arguments = pickle.loads(request)
        send(Message("done", function(*arguments, progress=lambda *state: send(Message("progress", state)))))
    except Exception as error:
        send(Message("failed", explain(error)))
