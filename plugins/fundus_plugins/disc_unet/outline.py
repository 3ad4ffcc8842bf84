"""From a network's logits to one disc."""

import cv2
import numpy as np
from scipy.special import expit

from fundus_plugins.disc_unet import paper, quick
from fundus_plugins.disc_unet.crf import dense_crf
from fundus_viewer.methods import Array, Mask, Model, Preset, Scan
from fundus_viewer.methods.toolkit import blur, dilate, grey, unit_range

NO_DISC = (2, 8, 8)
"""The shape of an answer that is all zeros."""


def outline_disc(model: Model, scan: Scan, crf: bool) -> Array:
    """The disc and its crescent over the field, or zeros if there is no disc."""
    found = (paper if model.card.settings["preset"] == Preset.PAPER else quick).find(model, scan)
    if found is None:
        return np.zeros(NO_DISC, np.float32)
    window, logits = found
    smooth = blur(logits[0], 1)
    disc = expit(dense_crf(smooth, grey(unit_range(window.view(scan.pixels)))) if crf else smooth)
    if (region := quick.likeliest(disc)) is None:
        return np.zeros(NO_DISC, np.float32)
    disc = _convex(disc, region)
    crescent = expit(logits[1]) if model.card.settings.get("crescent") else np.zeros_like(disc)
    crescent *= _joined_to(region, crescent + disc > 0.5)
    return np.stack([window.over_field(plane, scan.field) for plane in (disc, crescent)])


def _convex(disc: Array, region: Mask) -> Array:
    """Sure within the region's convex hull, and nothing beyond it. The border keeps its probabilities."""
    hull = np.zeros(region.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(region.view(np.uint8))), 1)
    return np.where(cv2.erode(hull, np.ones((3, 3))) > 0, 1, disc * dilate(hull.view(bool), 2)).astype(np.float32)


def _joined_to(region: Mask, mask: Mask) -> Mask:
    _, parts = cv2.connectedComponents(mask.view(np.uint8))
    return dilate(np.isin(parts, parts[region]), 1)
