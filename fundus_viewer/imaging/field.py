"""Find the retina in a file, and move between the file's pixels and a small view of the retina."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Pixels, Point
from fundus_viewer.imaging.basics import eight_bit, resize, sample

BAR_ROWS = 100
"""Height of the information bar below the square image of a Heidelberg export."""

MARK_PX = 72
"""The corner above that bar which holds the burnt-in 200 µm mark."""


@dataclass(frozen=True)
class Field:
    """The pixels of a file that show retina. A *view* is their bounding box, at any resolution."""

    mask: Mask

    @cached_property
    def box(self) -> tuple[slice, slice]:
        x, y, width, height = cv2.boundingRect(self.mask.view(np.uint8))
        return slice(y, y + height), slice(x, x + width)

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns) of the bounding box."""
        return tuple(self.mask[self.box].shape)

    @property
    def centre(self) -> Point:
        rows, columns = self.box
        return (columns.start + columns.stop - 1) / 2, (rows.start + rows.stop - 1) / 2

    def view_shape(self, side: int, multiple: int = 1) -> tuple[int, int]:
        """The shape of a view whose longer side is `side`."""
        rows, columns = (max(round(length * side / max(self.shape) / multiple), 1) * multiple for length in self.shape)
        return rows, columns

    def view(self, image: Array, shape: tuple[int, ...]) -> Array:
        return resize(image[self.box], shape)

    def inside(self, shape: tuple[int, ...]) -> Mask:
        """The pixels of a view that are wholly retina."""
        return self.view(self.mask.view(np.uint8) * np.uint8(255), shape) > 250

    def to_file(self, shape: tuple[int, ...]) -> Affine:
        """From the points of a view to those of the file."""
        rows, columns = self.box
        sy, sx = self.shape[0] / shape[0], self.shape[1] / shape[1]
        return np.array([[sx, 0, columns.start + (sx - 1) / 2], [0, sy, rows.start + (sy - 1) / 2], [0, 0, 1]])

    def restore(self, view: Array) -> Array:
        """A view at the file's resolution and in its coordinates; 0 off the field."""
        whole = np.zeros(self.mask.shape, view.dtype)
        np.copyto(whole[self.box], resize(view, self.shape), where=self.mask[self.box])
        return whole

    def outline(self, probability: Array) -> Mask:
        """Where a view of probabilities, enlarged to the file's resolution, is over one half."""
        whole = np.zeros(self.mask.shape, bool)
        x, y, width, height = cv2.boundingRect((probability > 0.5).view(np.uint8))
        to_file = self.to_file(probability.shape)
        corners = (to_file @ [[x - 1, x + width + 1], [y - 1, y + height + 1], [1, 1]]).clip(0).astype(int)
        (left, right), (top, bottom) = corners[:2]
        part = np.s_[top : bottom + 1, left : right + 1]
        if width and whole[part].size:
            to_view = np.linalg.solve(to_file, [[1, 0, left], [0, 1, top], [0, 0, 1]])
            enlarged = sample(probability.astype(np.float32), to_view, whole[part].shape, None)
            whole[part] = (enlarged > 0.5) & self.mask[part]
        return whole

    @cached_property
    def rim(self) -> tuple[Array, Array]:
        """Rows and columns of a closed line just inside the field's edge."""
        inset = 1 + max(self.shape) // 300
        inner = cv2.erode(self.mask.view(np.uint8), np.ones((2 * inset + 1,) * 2), borderValue=(0,))
        lines, _ = cv2.findContours(inner, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        columns, rows = np.concatenate([np.zeros((0, 1, 2), int), *lines]).reshape(-1, 2).T
        return rows, columns


def export_side(image: Array) -> int | None:
    """The side of the square fundus image in a grey Heidelberg export; None for any other picture.

    Such an export has an information bar below the square, an OCT scan to its right, or both.
    """
    rows, columns = image.shape[:2]
    side = rows - BAR_ROWS
    if image.ndim == 3:
        return None
    if side > BAR_ROWS and (columns == side or columns >= 1.5 * side):
        bar, above = image[side:, :side], image[side - BAR_ROWS : side, :side]
        if np.median(bar) < 16 and (columns == side or np.median(above[-5:]) > np.median(bar) + 4):
            return int(side)
    if columns >= 1.5 * rows:
        steps = np.abs(np.diff(image[::4, rows - 12 : rows + 12].astype(np.int16), axis=1)).mean(axis=0)
        if steps[11] > 3 * np.median(steps) + 8:
            return int(rows)
    return None


def read_mark(pixels: Pixels) -> float | None:
    """µm per pixel by an export's burnt-in 200 µm mark: a white L with equal arms, at the lower left."""
    image = eight_bit(pixels)
    if (side := export_side(image)) is None:
        return None
    white = (image[max(side - 2 * MARK_PX, 0) : side, : 2 * MARK_PX] > 215).view(np.uint8)
    _, regions, boxes, _ = cv2.connectedComponentsWithStats(white, connectivity=4)
    for number, (x, y, width, height, area) in enumerate(boxes[1:], 1):
        mark = regions[y : y + height, x : x + width] == number
        thin = area <= 3 * (width + height) and min(width, height) >= 8
        if thin and x < 24 and abs(width - height) <= 2 and mark[:, 0].all() and mark[-1].all():
            return round(400 / float(width + height), 3)
    return None


def find_field(pixels: Pixels) -> Field:
    """Leave out black borders, the information bar, the scale mark and an OCT scan.

    The field is convex, so that a black disc or lesion at the frame stays inside it.
    """
    image = eight_bit(pixels)
    level = image if image.ndim == 2 else cv2.max(image[..., 0], cv2.max(image[..., 1], image[..., 2]))
    side = export_side(image)
    level = level[:side, :side]
    darkest, typical = np.percentile(level[::4, ::4], [1, 75])
    black = min(darkest, 0.15 * typical)
    # Light scatters beyond a camera's aperture; a laser image's border is computed, and clean.
    threshold = black + (0.02 if image.ndim == 2 else 0.15) * (typical - black)
    lit = cv2.morphologyEx((level > threshold).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    parts, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    large = [part for part in parts if cv2.contourArea(part) > 0.02 * lit.size]
    mask = np.zeros(image.shape[:2], np.uint8)
    if large:
        cv2.fillConvexPoly(mask, cv2.convexHull(np.concatenate(large)), 1)
    else:
        mask[:side, :side] = 1
    if side and side > 6 * MARK_PX:
        mask[side - MARK_PX :, :MARK_PX] = 0
    return Field(mask.view(bool))
