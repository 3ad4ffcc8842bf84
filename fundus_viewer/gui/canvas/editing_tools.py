"""The tools that show a change to the outline, with its size, before it is made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from PySide6.QtCore import QTimer

from fundus_viewer.arrays import Array, Point
from fundus_viewer.gui.canvas import colours
from fundus_viewer.gui.canvas.drawings import WHITE, Drawing
from fundus_viewer.gui.canvas.tools import Sketching, Sketchpad
from fundus_viewer.gui.state.click_preview import ClickPreviews
from fundus_viewer.gui.state.session import Session
from fundus_viewer.imaging.editing import GrowingRegion, HeldEdge
from fundus_viewer.reports import words

POLL_MS = 5
STILL_PX = 3
"""A mouse that has moved less than this on screen is still where the preview was made."""

FULL_RANGE_PX = 900
"""A drag of this length would take in every grey."""

EDGE_GRIP_PX = 24


def _show_change(pad: Sketchpad, session: Session, lines: Sequence[Array], pixels: float, adds: bool) -> None:
    colour = colours.ADDED if adds else colours.REMOVED
    note = words.signed_area(session.current, pixels if adds else -pixels)
    pad.sketch(Drawing(lines, colour, fill=0.3), note=note)


class ClickTool(Sketching):
    """Hovering previews what a click would add or remove. Press and drag grows a region by grey level instead."""

    def __init__(self, pad: Sketchpad, session: Session) -> None:
        super().__init__(pad)
        self._session = session
        self.previews = ClickPreviews(session)
        self._region: GrowingRegion | None = None
        self._timer = QTimer(interval=POLL_MS)
        self._timer.timeout.connect(self._show_preview)
        self._hovered: Point | None = None
        session.measured.connect(self._preview_again)

    def _preview_again(self) -> None:
        """The outline under the mouse may have changed."""
        if hovered := self._hovered:
            self._end_preview()
            self.hover(hovered)

    def hover(self, point: Point | None) -> None:
        self._region = None
        if point is None or not self._session.can_click(point):
            self._end_preview()
        else:
            self._hovered = point
            self.previews.ask(point, STILL_PX / self.pad.zoom)
            self._timer.start()

    def _end_preview(self) -> None:
        self._timer.stop()
        self._hovered = None
        self.previews.forget()
        self.pad.sketch()

    def _show_preview(self) -> None:
        if preview := self.previews.arrived():
            _show_change(self.pad, self._session, preview.lines, preview.pixels, preview.click.inside)
        if not self.previews.busy:
            self._timer.stop()

    def drag(self, points: Sequence[Point]) -> None:
        session = self._session
        if len(points) == 1 or not session.can_click(points[0]):
            return
        if self._region is None:
            self._end_preview()
            self._region = GrowingRegion(session.scan, session.outline, points[0], session.barriers)
        distance = float(np.hypot(*np.subtract(points[-1], points[0]))) * self.pad.zoom
        self._region.grow(distance / FULL_RANGE_PX)
        _show_change(self.pad, session, self._region.lines, self._region.pixels, self._region.adds)

    def finish(self, points: Sequence[Point]) -> None:
        region = self._region
        self._region = None
        preview = self.previews.at(points[0], STILL_PX / self.pad.zoom)
        self._end_preview()
        if region:
            self._session.correct(region.outline(), "grow by grey level")
        elif preview:
            self._session.correct(preview.outline, "click", clicks=preview.clicks)
        else:
            self._session.click(points[0])


@dataclass
class EdgeTool(Sketching):
    """Drag the border to where it belongs. The brush's size says how much of it follows."""

    session: Session
    width: Callable[[], int]
    _edge: HeldEdge | None = field(default=None, init=False)

    @property
    def _reach(self) -> float:
        return 2 * self.width() / self.pad.zoom

    def drag(self, points: Sequence[Point]) -> None:
        if len(points) == 1:
            self._edge = HeldEdge.near(self.session.outline, points[0], EDGE_GRIP_PX / self.pad.zoom)
            self.pad.sketch(note="" if self._edge else "Press on the outline")
        elif self._edge:
            swept = self._edge.swept(points[-1], self._reach)
            pixels = cv2.contourArea(swept.astype(np.float32))
            _show_change(self.pad, self.session, [swept], pixels, self._edge.adds(points[-1]))

    def finish(self, points: Sequence[Point]) -> None:
        self.pad.sketch()
        if self._edge and len(points) > 1:
            self.session.correct(self._edge.outline(points[-1], self._reach), "drag the edge")


@dataclass
class BarrierTool(Sketching):
    """A drag draws a line that clicks and growing regions do not cross. A click removes all such lines."""

    session: Session

    def show(self) -> None:
        self.pad.sketch(barrier_drawing(self.session.barriers), name="barriers")

    def drag(self, points: Sequence[Point]) -> None:
        self.pad.sketch(barrier_drawing([np.array(points)]))

    def finish(self, points: Sequence[Point]) -> None:
        self.pad.sketch()
        self.session.barriers = [*self.session.barriers, np.array(points)] if len(points) > 1 else []
        self.show()


def barrier_drawing(lines: Sequence[Array]) -> Drawing:
    return Drawing(lines, WHITE, closed=False, width=2.5)
