"""How fast each part of a lesion's border moves, and when it would reach each place. Pure functions of masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.imaging.basics import blur

SLOWEST = 0.005
"""mm a year. No border is taken to stand still for ever."""

NEAR_MM = 0.15
SHRINK = 0.2


@dataclass(frozen=True)
class Spread:
    """On the grid of the masks."""

    distance: Array
    """mm from the last border; negative inside."""
    speed: Array
    """mm a year, of the border nearby."""
    usual_speed: float

    @property
    def arrival(self) -> Array:
        """Years after the last visit."""
        return np.asarray(self.distance / self.speed)


def signed_distance(lesion: Mask) -> Array:
    """In pixels from the border, which runs between them; negative inside."""
    inside = cv2.distanceTransform(lesion.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    outside = cv2.distanceTransform((~lesion).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.where(lesion, 0.5 - inside, outside - 0.5)


def spread_of(lesions: Sequence[Mask], years: Sequence[float], mm_per_px: float) -> Spread:
    """The lesions lie on one grid of square pixels, in order of date. None is empty."""
    distances = np.stack([signed_distance(lesion) for lesion in lesions]) * np.float32(mm_per_px)
    border = np.abs(distances[-1]) < mm_per_px
    along = distances[:, border]
    slopes = [(along[a] - along[b]) / (years[b] - years[a]) for a, b in combinations(range(len(years)), 2)]
    own = np.median(slopes, axis=0)
    usual = max(float(np.median(own)), SLOWEST)
    speeds = np.zeros(border.shape, np.float32)
    speeds[border] = own.clip(0, 3 * usual)
    weight = blur(border.astype(np.float32), NEAR_MM / mm_per_px)
    prior = SHRINK * float(weight[border].mean())
    speed = (blur(speeds, NEAR_MM / mm_per_px) + prior * usual) / (weight + prior)
    return Spread(distances[-1], speed.clip(SLOWEST), usual)
