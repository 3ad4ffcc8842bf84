"""Changes to an outline that follow the mouse: a region grown by grey level, a dragged edge, and barriers."""

from collections.abc import Sequence

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask, Point
from fundus_viewer.imaging import regions
from fundus_viewer.imaging.basics import blur, dilate, grey, region_at
from fundus_viewer.imaging.display import grey_limits, moved_lines, smooth_borders
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.study.frames import move
from fundus_viewer.study.terms import Modality

GROWING_SIDE = 1024
"""A region grows on a view of at most this size, so that it keeps up with the mouse."""

GRAIN_SHARE = 0.002
"""The image is first blurred over this share of its field: 18 µm of a 30° image."""

PINHOLE_SHARE = 0.012
"""A grown region keeps no hole narrower than this share of the field: 0.1 mm of a 30° image."""

BARRIER_PX = 2
"""A thinner line would let a region through at its corners."""


def barrier_mask(barriers: Sequence[Array], shape: tuple[int, ...]) -> Mask:
    wall = np.zeros(shape, np.uint8)
    cv2.polylines(wall, [np.rint(line).astype(np.int32) for line in barriers], False, (1,), BARRIER_PX)
    return wall.view(bool)


def stopped_at(barriers: Sequence[Array], before: Mask, after: Mask, point: Point) -> Mask:
    """`after`, with only as much of the change as can be reached from the point without crossing a barrier."""
    if not barriers:
        return after
    return before ^ region_at((before ^ after) & ~barrier_mask(barriers, before.shape), point)


class GrowingRegion:
    """From a point outside the outline it takes in what looks like atrophy; from one inside, what does not."""

    def __init__(self, scan: Scan, outline: Mask, seed: Point, barriers: Sequence[Array] = ()) -> None:
        field = scan.field
        place = round(seed[1]), round(seed[0])
        self.adds = not outline[place]
        self._field = field
        self._outline = outline
        self._open = field.mask & (~outline if self.adds else outline)
        if self.adds and scan.disc is not None and not scan.disc[place]:
            self._open &= ~scan.disc
        shape = field.view_shape(min(max(field.shape), GROWING_SIDE))
        self._to_file = field.to_file(shape)
        to_view = np.linalg.inv(self._to_file)
        x, y = move(to_view, seed)
        self._seed = int(np.clip(round(x), 0, shape[1] - 1)), int(np.clip(round(y), 0, shape[0] - 1))
        self._free = field.view(self._open.view(np.uint8) * np.uint8(255), shape) > 0
        self._free &= ~barrier_mask(moved_lines(barriers, to_view), shape)

        low, high = grey_limits(scan)
        level = blur(field.view(grey(scan.pixels), shape).astype(np.float32), max(GRAIN_SHARE * max(shape), 0.6))
        wants_dark = self.adds == (scan.modality is Modality.FAF)
        self._unlike = (level - level[self._seed[::-1]]) * np.float32((1 if wants_dark else -1) / (high - low))
        self._region = np.zeros(shape, bool)

    def grow(self, tolerance: float) -> None:
        """To all that differs from the seed by less than this share of the image's range of grey."""
        region = region_at((self._unlike <= tolerance) & self._free, self._seed)
        box = regions.bounds(region, 1)
        pinhole_px = np.pi / 4 * (PINHOLE_SHARE * max(region.shape)) ** 2
        if region[box].size:
            region[box] |= ~regions.without_specks(~region[box], pinhole_px) & self._free[box] & ~_rim(region[box])
        self._region = region

    @property
    def lines(self) -> list[Array]:
        return moved_lines(smooth_borders(self._region), self._to_file)

    @property
    def pixels(self) -> float:
        """Its area in the file's pixels."""
        return int(np.count_nonzero(self._region)) * abs(float(np.linalg.det(self._to_file)))

    def outline(self) -> Mask:
        """The whole outline with the region added or removed."""
        change = self._field.outline(self._region.astype(np.float32)) & self._open
        return self._outline ^ change


def _rim(region: Mask) -> Mask:
    """What lies around a region and is no hole in it."""
    outside = np.pad(~region, 1, constant_values=True)
    return region_at(outside, (0, 0))[1:-1, 1:-1]


class HeldEdge:
    """The stretch of an outline's border around the point at which it was taken hold of."""

    def __init__(self, outline: Mask, line: Array, index: int) -> None:
        self._outline = outline
        self._line = np.roll(line, len(line) // 2 - index, axis=0)
        self._middle = len(line) // 2
        lengths = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(self._line, axis=0).T))])
        self._along = np.abs(lengths - lengths[self._middle])

    @staticmethod
    def near(outline: Mask, point: Point, reach: float) -> HeldEdge | None:
        best = None
        for line in smooth_borders(outline):
            distances = np.hypot(*(line - point).T)
            if distances.min() <= reach:
                reach = float(distances.min())
                best = HeldEdge(outline, line, int(distances.argmin()))
        return best

    def swept(self, to: Point, reach: float) -> Array:
        """The ground between the border and its new course through `to`. A longer pull moves a longer stretch."""
        pull = np.asarray(to) - self._line[self._middle]
        reach = min(max(reach, 1.3 * float(np.hypot(*pull))), max(float(self._along.max()), 1))
        near = self._along <= reach
        old = self._line[near]
        new = old + np.cos(np.pi / 2 * self._along[near] / reach)[:, None] ** 2 * pull
        return np.concatenate([old, new[::-1]])

    def adds(self, to: Point) -> bool:
        """Whether the pull is outward. The lesion lies to the left of its border."""
        before, held, after = self._line[[self._middle - 1, self._middle, (self._middle + 1) % len(self._line)]]
        along = after - before
        return bool(np.dot((-along[1], along[0]), np.asarray(to) - held) > 0)

    def outline(self, to: Point, reach: float) -> Mask:
        ground = regions.polygon(self.swept(to, reach).tolist(), self._outline.shape)
        if self.adds(to):
            return self._outline | ground
        left = self._outline & ~ground
        slivers = dilate(ground, 1) & left & ~cv2.morphologyEx(left.view(np.uint8), cv2.MORPH_OPEN, _SQUARE).view(bool)
        return np.asarray(left & ~slivers)


_SQUARE = np.ones((3, 3), np.uint8)
