"""Find the retina in a file, and move between the file's pixels and a small view of the retina."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Pixels
from fundus_viewer.imaging.basics import eight_bit, resize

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

    def view_shape(self, side: int, multiple: int = 1) -> tuple[int, int]:
        """The shape of a view whose longer side is `side`."""
        rows, columns = (
            max(round(length * side / max(self.shape) / multiple), 1) * multiple for length in self.shape
        )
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

    def restore(self, view: Array, outside: float = 0) -> Array:
        """A view at the file's resolution and in its coordinates."""
        whole = np.full(self.mask.shape, outside, view.dtype)
        np.copyto(whole[self.box], resize(view, self.shape), where=self.mask[self.box])
        return whole


def has_information_bar(image: Array) -> bool:
    rows, columns = image.shape[:2]
    return bool(rows - columns == BAR_ROWS and np.median(image[columns:]) < 16)


def find_field(pixels: Pixels) -> Field:
    """Leave out black borders, the information bar and the scale mark.

    The field is convex, so that a black disc or lesion at the frame stays inside it.
    """
    image = eight_bit(pixels)
    level = image if image.ndim == 2 else cv2.max(image[..., 0], cv2.max(image[..., 1], image[..., 2]))
    barred = has_information_bar(level)
    if barred:
        level = level[:-BAR_ROWS]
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
        mask[: len(level)] = 1
    if barred and len(level) > 4 * MARK_PX:
        mask[len(level) - MARK_PX :, :MARK_PX] = 0
    return Field(mask.view(bool))
