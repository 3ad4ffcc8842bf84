"""What the quick network sees: the whole field to find the disc, then a close-up to outline it."""

import cv2
import numpy as np

from fundus_viewer.methods import Array, Mask, Scan
from fundus_viewer.methods.toolkit import Window, blur_within, log_ratio, unit_range

SIDE = 160
CLOSE_UP = 2.4
"""The span of a close-up, in disc diameters."""

CONTRAST_PLANES = 4
"""The first planes scale with the image's contrast."""

INPUTS = 6
WIDTHS = [16, 32, 48, 64, 96]


def image_planes(image: Array, inside: Mask) -> Array:
    """Brightness, its detail, two colour differences, whether there is colour, and where the field ends."""
    channels = log_ratio(image, inside)
    planes = np.zeros((INPUTS, *inside.shape), np.float32)
    brightness = channels[len(channels) // 2]
    planes[0] = 1.5 * brightness
    planes[1] = 4 * (brightness - blur_within(brightness, inside, 5)) * inside
    if len(channels) == 3:
        planes[2] = 3 * (channels[0] - brightness)
        planes[3] = 1.5 * (channels[2] - brightness)
        planes[4] = inside
    planes[5] = inside
    return planes


def window_planes(scan: Scan, window: Window) -> Array:
    return image_planes(unit_range(window.view(scan.pixels)), window.share(scan.field.mask) > 0.98)


def whole_field(scan: Scan, side: int = SIDE) -> Window:
    return Window(scan.field.centre, max(scan.field.shape), side)


def close_up(disc: Mask, window: Window | None = None) -> Window:
    """Around a disc that is drawn in the file, or in a window on it."""
    left, top, width, height = cv2.boundingRect(disc.astype(np.uint8))
    to_file = window.to_file if window else np.eye(3)
    x, y, _ = to_file @ (left + (width - 1) / 2, top + (height - 1) / 2, 1)
    diameter = max(width, height) * np.hypot(*to_file[:2, 0])
    return Window((float(x), float(y)), float(CLOSE_UP * diameter), SIDE)
