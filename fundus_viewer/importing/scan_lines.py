"""Paint out the green lines with which an export shows where its OCT scans lie. They would cut a lesion to strips."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.errors import UserError

GREEN = 12
"""By how much the green of a line's soft edge exceeds its red and blue."""
PLAINLY_GREEN = 40
SHORTEST_LINE = 0.15
"""Of the image's height."""
LEAST_GREY = 0.15
"""The share of the image that is lit and grey around the lines."""
MOST_OTHER_COLOURS = 0.1
"""Of that grey part."""
LIT = 25
SMEAR = np.ones((15, 15), np.uint8)
"""JPEG spreads the colour of close lines over the retina between them, though not their brightness."""
LINE_LEVELS = (75, 150)
"""The brightness of dark green and of bright green."""
LINE_TOLERANCE = 8
WIDEST_GAP = np.ones((21, 21), np.uint8)
"""What is hidden over more than this cannot be painted in."""


def without_scan_lines(image: Array) -> Array:
    """A grey image with such lines, in one channel and without them. Any other image as it is."""
    if image.ndim == 2 or image.dtype != np.uint8 or not _is_grey_but_for_green(image[::3, ::3]):
        return image
    greenness = _greenness(image)
    if np.count_nonzero(greenness > PLAINLY_GREEN) < SHORTEST_LINE * len(image):
        return image
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    drawn = greenness > GREEN
    smeared = cv2.morphologyEx(drawn.view(np.uint8), cv2.MORPH_OPEN, SMEAR).view(bool)
    if smeared.any():
        drawn &= ~smeared | _even_rows(grey, smeared)[:, None] | _even_rows(grey.T, smeared.T)
    hidden = cv2.erode(drawn.view(np.uint8), WIDEST_GAP)
    if hidden.any():
        raise UserError("The green lines of the OCT scan hide the retina; export the image without them.")
    return cv2.inpaint(grey, drawn.view(np.uint8), 2, cv2.INPAINT_NS)


def _greenness(image: Array) -> Array:
    red, green, blue = cv2.split(np.ascontiguousarray(image))
    return cv2.subtract(green, cv2.max(red, blue))


def _is_grey_but_for_green(image: Array) -> bool:
    red, green, blue = cv2.split(np.ascontiguousarray(image))
    brightest = cv2.max(red, cv2.max(green, blue))
    coloured = brightest - cv2.min(red, cv2.min(green, blue)) > 2 * GREEN
    others = (brightest > LIT) & (_greenness(image) <= GREEN)
    grey_share = np.mean(others & ~coloured)
    return bool(grey_share > LEAST_GREY and np.mean(others & coloured) < MOST_OTHER_COLOURS * grey_share)


def _even_rows(grey: Array, within: Mask) -> Mask:
    """The rows that have a line's brightness nearly all along."""
    on_line = np.any([cv2.absdiff(grey, np.full_like(grey, level)) <= LINE_TOLERANCE for level in LINE_LEVELS], axis=0)
    return np.asarray(np.sum(on_line & within, axis=1) > 0.7 * within.sum(axis=1))
