"""From a network's logits to one disc."""

import cv2
import numpy as np
from scipy.special import expit

from fundus_plugins.disc_unet import paper, quick
from fundus_plugins.disc_unet.crf import dense_crf
from fundus_viewer.imaging.basics import blur, dilate, grey, unit_range
from fundus_viewer.methods import Array, Model, Preset, Scan


def outline_disc(model: Model, scan: Scan, crf: bool) -> Array:
    """The disc and its crescent over the field, or zeros if there is no disc."""
    found = (paper if model.card.settings["preset"] == Preset.PAPER else quick).find(model, scan)
    if found is None:
        return np.zeros((2, 8, 8), np.float32)
    window, logits = found
    disc = blur(logits[0], 1)
    disc = expit(dense_crf(disc, grey(unit_range(window.view(scan.pixels)))) if crf else disc)
    if (region := quick.likeliest(disc)) is None:
        return np.zeros((2, 8, 8), np.float32)
    hull = np.zeros(region.shape, np.uint8)
    cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(region.view(np.uint8))), 1)
    disc = np.where(cv2.erode(hull, np.ones((3, 3))) > 0, 1, disc * dilate(hull.view(bool), 2)).astype(np.float32)
    crescent = expit(logits[1]) if model.card.settings.get("crescent") else np.zeros_like(disc)
    _, parts = cv2.connectedComponents(((crescent + disc) > 0.5).view(np.uint8))
    crescent *= dilate(np.isin(parts, parts[region]), 1)
    return np.stack([window.over_field(plane, scan.field) for plane in (disc, crescent)])
