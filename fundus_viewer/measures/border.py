"""How fast each part of a lesion's border moves, and when it would reach each place. Pure functions of masks.

The constants were set on simulated eyes, apart from those that test them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.imaging.basics import blur

SLOWEST = 0.005
"""mm a year. No border is taken to stand still for ever."""

FASTEST = 0.46
FASTEST_TIMES_USUAL = 4
"""A point that is faster than both has leapt, or was missed before. The first is three standard deviations above
the published 0.13 ± 0.11 mm a year (PMC8558522)."""

FADING = 2.0
"""In the fit of a point's speed, the first visit's residual counts for exp(−FADING) of the last one's."""

STEADY_MM = 0.012
"""A point that strays by this much from its own line has half the say of one that does not."""

SMOOTHING_MM = (1.0, 0.35, 0.12)
SHRINKAGE = 0.2
"""Speeds are averaged widely, then more closely. Each time the wider average counts like this share of a border."""


class Spread(NamedTuple):
    """On the grid of the masks."""

    distance: Array
    """mm from the last border; negative inside."""
    speed: Array
    """mm a year, of the border nearby."""


def signed_distance(lesion: Mask) -> Array:
    """In pixels from the border, which runs between them; negative inside."""
    inside = cv2.distanceTransform(lesion.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    outside = cv2.distanceTransform((~lesion).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.where(lesion, 0.5 - inside, outside - 0.5)


def spread_of(lesions: Sequence[Mask], years: Array, mm_per_px: float) -> Spread:
    """Three or more lesions on one grid of square pixels, none of them empty. `years` rises to 0 at the last."""
    distances = np.stack([signed_distance(lesion) for lesion in lesions]) * np.float32(mm_per_px)
    border = np.abs(distances[-1]) < mm_per_px
    speeds, weights = _own_speeds(distances[:, border], years)
    return Spread(distances[-1], _smoothed(speeds, weights, border, mm_per_px).clip(SLOWEST))


def _own_speeds(distances: Array, years: Array) -> tuple[Array, Array]:
    """Of each border point, from its distance to the lesion at each visit; and how much say it has."""
    speeds = -np.polyfit(years, distances, 1, w=np.exp(-FADING * years / years[0]))[0]
    straying = np.std(distances + speeds * years[:, None], axis=0)
    weights = 1 / (1 + (straying / STEADY_MM) ** 2)
    usual = float(np.quantile(speeds, 0.5, weights=weights, method="inverted_cdf"))
    return speeds.clip(0, max(FASTEST, FASTEST_TIMES_USUAL * usual)), weights / weights.mean()


def _smoothed(speeds: Array, weights: Array, border: Mask, mm_per_px: float) -> Array:
    """At every pixel. Far from any steady border it is the eye's mean."""
    weighted = np.zeros(border.shape, np.float32)
    weighted[border] = speeds * weights
    weight = np.zeros(border.shape, np.float32)
    weight[border] = weights
    speed = np.full(border.shape, np.average(speeds, weights=weights), np.float32)
    for sigma_mm in SMOOTHING_MM:
        sigma = sigma_mm / mm_per_px
        of_a_border = 2 / (sigma * (2 * np.pi) ** 0.5)  # what the blur leaves of a straight one, two pixels wide
        prior = SHRINKAGE * of_a_border
        speed = (blur(weighted, sigma) + prior * speed) / (blur(weight, sigma) + prior)
    return speed
