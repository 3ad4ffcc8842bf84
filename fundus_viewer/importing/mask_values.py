"""What the values of a mask mean, as the usual drawing and labelling programs save them."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.importing.pixels import without_alpha

LEFT_OUT = (0.5, 127, 128, 32767, 32768, 32896)
"""Half of white, at each depth."""
MOST_LABELS = 16
"""A mask with more values than this has soft edges."""
NEARLY_WHITE = 0.75
PATCH = np.ones((5, 5), np.uint8)
"""A value that fills this much is a label, and no part of a soft edge."""

ADVICE = "save it with the lesion white and the rest black."


def as_mask(image: Array, lossy: bool) -> Array:
    """0 outside, 255 inside, 128 left out. The image may be grey or RGB, with or without alpha."""
    colours = np.atleast_3d(_painted(image))
    values = colours.max(axis=2)
    marked = colours[values > 0]
    if (marked == marked[:1]).all():
        is_half_white = marked.size and np.ptp(marked[0]) == 0 and marked[0, 0] in LEFT_OUT
        return np.asarray((values > 0) * np.uint8(128 if is_half_white else 255))
    white = 1 if values.max() <= 1 else 255 if values.max() <= 255 else 65535
    if not lossy and _has_other_labels(colours, white):
        raise UserError(f"It has several labels or colours, and any could be the lesion; {ADVICE}")
    if values.max() < NEARLY_WHITE * white and white > 1:
        raise UserError(f"It has several shades, and none is white; {ADVICE}")
    halves = np.rint(values.clip(0) * np.float32(2 / white))
    return np.asarray(np.rint(halves * 127.5), np.uint8)


def _painted(image: Array) -> Array:
    """The colours, with black where they are transparent. Where one colour was used, the alpha alone is the mask."""
    colours = without_alpha(image)
    if image.ndim == 2 or image.shape[2] not in (2, 4) or np.ptp(image[..., -1]) == 0:
        return colours
    alpha = image[..., -1]
    shown = alpha > alpha.max() / 2
    if (colours[shown] == colours[shown][0]).all():
        return np.asarray(shown, np.uint8)
    return np.asarray(np.atleast_3d(colours) * shown[..., None])


def _has_other_labels(colours: Array, white: int) -> bool:
    """Whether a patch is neither black, white nor half white, or a colour stands on white."""
    values = colours.max(axis=2)
    levels = np.unique(values)
    if len(levels) > MOST_LABELS:
        return False
    is_grey = colours.min(axis=2) == values
    plain = np.isin(values, (0, white)) | (is_grey & np.isin(values, LEFT_OUT))
    if levels[0] > 0 and not is_grey.all():
        return True
    return any(cv2.erode(((values == level) & ~plain).view(np.uint8), PATCH).any() for level in levels)
