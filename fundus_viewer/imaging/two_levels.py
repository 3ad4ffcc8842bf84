"""Describe an image as two levels that drift across it: healthy retina, and lesion a step above that.

One smooth surface cannot follow shadows and sheen, and a lesion is seldom equally plain all over. So the pixels are
sorted into the two kinds and each kind's level is measured nearby, in turn, as a bias field is estimated in MRI.
Lesion is bright here, with its plainest part at about 1. Lengths are in pixels of a `VIEW`.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.imaging.basics import blur, dilate, disk, erode

VIEW = (256, 256)
ROUNDS = 8

FIRST_GUESS = 0.3
"""What is brighter than this is taken for lesion at the start."""

BORDER = 0.45
"""The share of the step above which a pixel is lesion. It is under a half, since a lesion has dark vessels in it."""

BORDER_PX = 2
"""So near to a lesion, the retina is of neither kind."""

HEALTHY_REACH_PX = 14
STEP_REACH_PX = 40
"""How far each level is averaged: about 0.5 and 1.4 mm in a field of 30°."""

OVERALL_WEIGHT = 0.1
"""Of a level's median over the image, which takes over where no pixel of its kind is near."""

DARKEST = 0.3
"""Vessels and pigment count as no darker than this below healthy retina."""

LEAST_STEP = 0.5
"""So that what is faint in an eye without lesion is not stretched into one."""

FLATTENING = 0.15
FLATTENING_ROUNDS = 15
FLATTENING_RATE = 0.24
"""The iteration is stable below a quarter."""


@dataclass(frozen=True)
class Levels:
    """`(image - healthy) * weight` is 0 on healthy retina, and 1 on typical lesion."""

    healthy: Array
    weight: Array


def flattened(image: Array) -> Array:
    """The image with its mottling levelled and its steps kept, by total variation."""
    scale = max(image.shape) / max(VIEW)
    across = np.zeros_like(image)
    down = np.zeros_like(image)
    flat = image
    for _ in range(FLATTENING_ROUNDS):
        across[:, :-1] += FLATTENING_RATE * np.diff(flat, axis=1)
        down[:-1] += FLATTENING_RATE * np.diff(flat, axis=0)
        excess = np.maximum(cv2.magnitude(across, down) / (FLATTENING * scale), 1)
        across /= excess
        down /= excess
        flat = image + across + down
        flat[:, 1:] -= across[:, :-1]
        flat[1:] -= down[:-1]
    return blur(flat, 0.7 * scale)


def fit_levels(image: Array, usable: Mask, prior: Array, sharpness: Array) -> Levels:
    """`prior` says on (0, 1] how plausible lesion is at each pixel.

    A focus counts for less if the mean `sharpness` along its border is under 1.
    """
    flat = flattened(image)
    lesion = usable & (flat * prior > FIRST_GUESS)
    step = None
    for _ in range(ROUNDS):
        healthy = _healthy_level(image, usable, lesion, step)
        step = _step(image - healthy, lesion)
        scale = 1 / np.maximum(step, LEAST_STEP)
        share = (flat - healthy) * scale
        foci = _Foci(usable & (share > BORDER))
        # A focus that reaches from the macula to the rim is as plausible there as it is on the whole.
        trust = np.maximum(prior, foci.spread(foci.means(prior, foci.mask), outside=0))
        border = foci.mask & ~erode(foci.mask | ~usable, 1)
        trust *= foci.spread(np.minimum(foci.means(sharpness, border), 1), outside=1)
        lesion = usable & (share * trust > BORDER)
    return Levels(healthy, scale * trust)


def _healthy_level(image: Array, usable: Mask, lesion: Mask, step: Array | None) -> Array:
    """Once its `step` is known, a lesion too shows how the light runs across it."""
    known = usable & ~dilate(lesion, BORDER_PX)
    overall = float(np.median(image[known])) if known.any() else 0.0
    levels = np.maximum(image, overall - DARKEST)
    if step is not None:
        levels = np.where(lesion, image - step, levels)
        known |= lesion
    return _nearby_mean(levels, known, HEALTHY_REACH_PX, overall)


def _step(heights: Array, lesion: Mask) -> Array:
    overall = float(np.median(heights[lesion])) if lesion.any() else 1.0
    return _nearby_mean(heights, lesion, STEP_REACH_PX, overall)


def _nearby_mean(image: Array, known: Mask, reach: float, overall: float) -> Array:
    weight = known.astype(np.float32)
    total = blur(image * weight, reach) + OVERALL_WEIGHT * overall
    return np.asarray(total / (blur(weight, reach) + OVERALL_WEIGHT))


class _Foci:
    """The connected parts of a mask."""

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self._count, numbers = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
        self._numbers = np.asarray(numbers, np.int32)

    def means(self, image: Array, where: Mask) -> Array:
        """One value for each focus, after one for the background."""
        numbers = self._numbers[where]
        sizes = np.bincount(numbers, minlength=self._count)
        return np.asarray(np.bincount(numbers, image[where], self._count) / np.maximum(sizes, 1), np.float32)

    def spread(self, values: Array, outside: float) -> Array:
        """An image with each focus's value on it and on its blurred border."""
        painted = cv2.dilate(values[self._numbers] * self.mask, disk(BORDER_PX))
        return np.where(dilate(self.mask, BORDER_PX), painted, np.float32(outside))
