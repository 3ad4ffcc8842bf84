"""The quick preset: one small U-net that finds the disc in the whole field and outlines it in a close-up."""

import cv2
import numpy as np
from scipy.special import expit

from fundus_plugins.disc_unet.planes import close_up, whole_field, window_planes
from fundus_viewer.learning.unet import ready_unet
from fundus_viewer.methods import Array, Mask, Model, Scan
from fundus_viewer.methods.toolkit import Window

LEAST_DISC_PX = 4
FINE_SIDE = 256
HINT = 0.3
"""The probability at which a place is worth a closer look."""

FITS = 0.1
"""A window fits if its span is within this share of a close-up's."""


def look(model: Model, scan: Scan, window: Window) -> Array:
    """Logits of the disc and its crescent in a window, averaged with those of its half turn."""
    planes = window_planes(scan, window)
    logits = ready_unet(model).predict(np.stack([planes, planes[:, ::-1, ::-1]]))
    mean = (logits[0] + logits[1, :, ::-1, ::-1]) / 2
    in_field = planes[-1] > 0
    return np.asarray(np.where(in_field, mean, -8))


def find(model: Model, scan: Scan) -> tuple[Window, Array] | None:
    """A close-up of the disc with its logits, or None if the field shows no disc.

    In a photograph a dull disc shows only by its vessels, so one that has none at first is searched more finely.
    """
    found = _approach(model, scan, whole_field(scan))
    if found is None and scan.pixels.ndim == 3 and max(scan.field.shape) >= FINE_SIDE:
        return _approach(model, scan, whole_field(scan, FINE_SIDE))
    return found


def _approach(model: Model, scan: Scan, window: Window) -> tuple[Window, Array] | None:
    """Close in on the likeliest disc until the window fits it. A first hint may be weak, but must be borne out."""
    for threshold in (HINT, 0.5):
        logits = look(model, scan, window)
        if (disc := likeliest(expit(logits[0]), threshold)) is None:
            return None
        closer = close_up(disc, window)
        if abs(closer.span / window.span - 1) < FITS:
            return window, logits
        window = closer
    return window, look(model, scan, window)


def likeliest(probability: Array, threshold: float = 0.5) -> Mask | None:
    """The region over the threshold that holds most probability, unless it is a speck."""
    count, regions = cv2.connectedComponents((probability > threshold).view(np.uint8))
    mass = np.bincount(regions.ravel().astype(np.intp), probability.ravel() ** 2)[1:]
    return None if count == 1 or mass.max() < LEAST_DISC_PX else np.asarray(regions == mass.argmax() + 1)
