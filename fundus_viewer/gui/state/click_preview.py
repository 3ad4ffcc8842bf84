"""What a click would do, worked out in a thread while the mouse hovers."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Array, Mask, Point
from fundus_viewer.gui.state.session import PendingClick, Session
from fundus_viewer.imaging.display import smooth_borders
from fundus_viewer.methods import Click


class Preview(NamedTuple):
    outline: Mask
    clicks: tuple[Click, ...]
    lines: list[Array]
    """Around what would change."""
    pixels: int

    @property
    def click(self) -> Click:
        return self.clicks[-1]


def _preview(pending: PendingClick) -> Preview:
    outline, clicks = pending.work_out()
    change = outline ^ pending.before
    return Preview(outline, clicks, smooth_borders(change), int(np.count_nonzero(change)))


def _is_near(point: Point, other: Point | None, reach: float) -> bool:
    return other is not None and bool(np.hypot(point[0] - other[0], point[1] - other[1]) <= reach)


class ClickPreviews:
    """One is computed at a time, and then the one for where the mouse has got to. Call `forget` after a change."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._thread = ThreadPoolExecutor(1)
        self._running: Future[Preview] | None = None
        self._asked: Point | None = None
        self._next: Point | None = None
        self._latest: Preview | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None

    def ask(self, point: Point, reach: float) -> None:
        """Unless it has been asked for within `reach` of there."""
        self._next = None if _is_near(point, self._asked, reach) else point
        if self._running is None:
            self._start_next()

    def _start_next(self) -> None:
        if self._next is not None:
            self._asked = self._next
            self._next = None
            self._running = self._thread.submit(_preview, self._session.pending_click(self._asked))

    def arrived(self) -> Preview | None:
        """Each preview once, when it is ready."""
        running = self._running
        if running is None or not running.done():
            return None
        self._running = None
        self._latest = running.result()
        self._start_next()
        return self._latest

    def at(self, point: Point, reach: float) -> Preview | None:
        """The one that is on show, if it was made for a click here."""
        latest = self._latest
        return latest if latest and _is_near(point, latest.click[:2], reach) else None

    def forget(self) -> None:
        if self._running:
            self._running.cancel()
        self._running = None
        self._asked = None
        self._next = None
        self._latest = None
