"""Where panes look. Those that share a camera zoom together and show each other's cursor."""

import numpy as np
from psygnal import Signal

from fundus_viewer.arrays import Affine, Point
from fundus_viewer.study.frames import magnification
from fundus_viewer.study.records import as_matrix

MARGIN = 0.98
ZOOM_RANGE = (0.5, 40)
"""As multiples of the zoom that fits the image."""


def scale_of(transform: Affine) -> float:
    return magnification(as_matrix(transform))


class Camera:
    """Its points are the canvas's world: the pixels of the series' reference visit."""

    moved = Signal()
    pointed = Signal()

    def __init__(self) -> None:
        self.centre = np.zeros(2)
        self.magnification = 1.0
        """1 fits the extent."""
        self.cursor: Point | None = None
        self._extent = np.ones(2)

    def fit(self, centre: Point, width: float, height: float) -> None:
        self._extent = np.array([width, height], float)
        self.centre = np.array(centre, float)
        self.magnification = 1.0
        self.moved.emit()

    def zoom(self, width: int, height: int) -> float:
        """Screen pixels to one of the world, in a pane of this size."""
        return MARGIN * self.magnification * float(np.min((max(width, 1), max(height, 1)) / self._extent))

    def to_screen(self, width: int, height: int) -> Affine:
        zoom = self.zoom(width, height)
        x, y = np.array([width, height]) / 2 - zoom * self.centre
        return np.array([[zoom, 0, x], [0, zoom, y], [0, 0, 1]])

    def magnify(self, factor: float, around: Point) -> None:
        wanted = float(np.clip(self.magnification * factor, *ZOOM_RANGE))
        self.centre = around + (self.centre - around) * self.magnification / wanted
        self.magnification = wanted
        self.moved.emit()

    def shift(self, by: Point) -> None:
        self.centre = self.centre + by
        self.moved.emit()

    def point_at(self, point: Point | None) -> None:
        self.cursor = point
        self.pointed.emit()
