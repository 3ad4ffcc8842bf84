"""The one form that all pixels take."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Pixels
from fundus_viewer.errors import UserError

LIT = 0.1
"""Of the brightest value."""
COLOURED = 0.04
"""How far a pixel's channels may differ in a grey JPEG, as a share of the brightest value."""
MOST_COLOURED = 0.3
"""The share of a grey image's lit pixels that a logo or an overlay may take."""


def as_pixels(image: Array) -> Pixels:
    """uint8 or uint16, and one channel if it is grey stored as RGB."""
    if image.dtype not in (np.uint8, np.uint16):
        values = np.nan_to_num(image.astype(np.float32))
        values -= values.min(initial=0)
        image = np.rint(values * (65535 / values.max(initial=1e-12))).astype(np.uint16)
    image = np.ascontiguousarray(image)
    if image.ndim == 3 and _is_grey(image):
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    if (image == image[0, 0]).all():
        raise UserError("The image is blank; export it again.")
    return image


def _is_grey(image: Array) -> bool:
    some = image[::5, ::5]
    brightest = some.max(axis=2)
    lit = brightest > LIT * brightest.max()
    coloured = np.ptp(some, axis=2) > COLOURED * brightest.max()
    return bool(np.sum(lit & coloured) <= MOST_COLOURED * lit.sum())


def without_alpha(image: Array) -> Array:
    if image.ndim == 2:
        return image
    return image[..., 0] if image.shape[2] < 3 else image[..., :3]


def inverted(image: Array, bits: int | None = None) -> Array:
    """For an image whose lowest value is white. Other types than these two have no fixed black, so the darkest is."""
    if image.dtype in (np.uint8, np.uint16):
        black = 2 ** (bits or 8 * image.itemsize) - 1
        return np.asarray(black - np.minimum(image, black))
    values = image.astype(np.float64)
    return np.asarray(np.nanmax(values) - values)
