"""Let infrared settle what autofluorescence leaves in doubt around the fovea, where pigment darkens healthy retina."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import dilate, disk

PIGMENT_MM = (1.5, 2.0)
"""The infrared image counts in full within the first distance from the fovea, and not at all beyond the second."""
SURE = 0.97
"""No probability of the infrared image counts for more, so it cannot overrule autofluorescence that is this sure."""
BORDER_MM = 0.08
"""Doubt that is no wider than twice this is only the soft border of a sure outline."""


def with_infrared(probability: Array, infrared: Array, fovea_mm: Array, mm_per_px: float) -> Array:
    """The two images' odds, multiplied where the first is in doubt. All are views of the autofluorescence image.

    `infrared` is 0.5 where that image shows nothing, and `fovea_mm` is each pixel's distance from the fovea.
    """
    border_px = max(round(BORDER_MM / mm_per_px), 1)
    unsure = (probability > 1 - SURE) & (probability < SURE)
    in_doubt = cv2.morphologyEx(unsure.view(np.uint8), cv2.MORPH_OPEN, disk(border_px)).view(bool)
    weight = np.interp(fovea_mm, PIGMENT_MM, (1, 0)) * (dilate(in_doubt, 2 * border_px) & unsure)
    odds = _odds(probability) * _odds(infrared) ** weight
    joint = odds / (1 + odds)
    return np.where(weight > 0, joint, probability).astype(np.float32)


def _odds(probability: Array) -> Array:
    modest = probability.clip(1 - SURE, SURE)
    return np.asarray(modest / (1 - modest))
