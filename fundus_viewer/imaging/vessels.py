"""A map of the retinal vessels, which stay the same while the light and the lesion change."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Pixels
from fundus_viewer.imaging.basics import blur, blur_within, erode, grey, unit_range
from fundus_viewer.imaging.field import Field

SIDE = 384
FRAME_SHADOW_PX = 16
"""Blur smears a dark frame this far into the field, where it looks like a vessel."""


@dataclass(frozen=True, eq=False)
class VesselMap:
    strength: Array
    """uint8 view of the field, bright on dark lines."""
    log: Array
    """The logarithm of the same view."""
    inside: Mask
    to_file: Affine
    sharpness: float
    """Of the vessels: their fine curvature against their coarse one. It falls with blur."""

    @cached_property
    def features(self) -> tuple[Array, Array | None]:
        """SIFT points and their descriptors."""
        points, descriptors = cv2.SIFT.create(1500).detectAndCompute(self.strength, self.inside.view(np.uint8))
        return np.array([point.pt for point in points], np.float32), descriptors

    @cached_property
    def landmarks(self) -> Array:
        """Bends and forks, spread over the field, as (count, 1, 2)."""
        found = cv2.goodFeaturesToTrack(self.strength, 400, 0.01, 10, mask=self.inside.view(np.uint8), blockSize=7)
        return np.zeros((0, 1, 2), np.float32) if found is None else found


def map_vessels(pixels: Pixels, field: Field) -> VesselMap:
    """Valleys of the log image. Unlike a ridge filter's, their strength is about 0 at a lesion's edge."""
    shape = field.view_shape(SIDE)
    inside = erode(field.inside(shape), 4)
    view = unit_range(field.view(grey(pixels), shape))
    log = np.log(view + 0.1 * float(view.mean()) + 1e-3)
    fine = _valleys(log, 1.2)
    coarse = _valleys(log, 2.4)
    both = (fine + coarse) * inside
    typical = blur_within(both, inside, 24)
    strength = np.tanh(both / (2 * typical + 2 * float(both.mean()) + 1e-6))
    sharpness = _sharpness(log, coarse, inside)
    return VesselMap(cv2.convertScaleAbs(strength, alpha=255), log, inside, field.to_file(shape), sharpness)


def _sharpness(log: Array, valleys: Array, inside: Mask) -> float:
    """The depth of the strongest vessels at a fine scale, as a share of that at a coarse one. Noise averages out."""
    middle = erode(inside, FRAME_SHADOW_PX)
    if not middle.any():
        return 0.0
    strongest = middle & (valleys >= np.percentile(valleys[middle], 97))
    level = {sigma: float(blur(log, sigma)[strongest].mean()) for sigma in (1, 2, 4, 8)}
    fine_depth = max(level[2] - level[1], 0)
    coarse_depth = max(level[8] - level[4], 1e-6)
    return fine_depth / coarse_depth


def _valleys(image: Array, sigma: float) -> Array:
    """Curvature across a dark line, less the slope: the dark foot of an edge has both."""
    smooth = blur(image, sigma)
    xx, yy, xy = (cv2.Sobel(smooth, -1, dx, dy, scale=sigma**2 / 4) for dx, dy in ((2, 0), (0, 2), (1, 1)))
    slope = cv2.magnitude(*(cv2.Sobel(smooth, -1, dx, 1 - dx, scale=sigma / 8) for dx in (0, 1)))
    middle = (xx + yy) / 2
    spread = cv2.magnitude((xx - yy) / 2, xy)
    across = middle + spread
    along = np.abs(middle - spread)
    strength = across - along * 0.5 - 0.6 * slope
    return np.asarray(strength.clip(0))
