"""Run the atrophy network."""

from functools import lru_cache

import cv2
import numpy as np
from scipy.special import expit

from fundus_plugins.atrophy_net.planes import FINE_SIDE, MULTIPLE, SIDE, prompt_planes, scan_planes
from fundus_viewer.learning.unet import ready_unet
from fundus_viewer.methods import Array, Model, Prompts, Scan
from fundus_viewer.methods.toolkit import blur, dilate, resize

SMALL_SIDE = 160
BROAD_SHARE = 0.18
"""A region as wide as this share of the field is broad: 1.6 mm of a 30° image."""

PINHOLE_SHARE = 0.018
"""A hole narrower than this share of the field is closed: 160 µm of a 30° image."""

_remembered_planes = lru_cache(maxsize=2)(scan_planes)
"""Both looks at the image that is being clicked on, since each move of the mouse asks again."""


def predict(model: Model, scan: Scan, prompts: Prompts) -> Array:
    """The mean of two looks, one of them turned and, unless the image is of middling size, closer.

    From the middle of a very large lesion the closer look cannot see the border. So it is given the broad
    regions that only the wider look marks.
    """
    size = max(scan.field.shape)
    closer_side = FINE_SIDE if size >= FINE_SIDE else SIDE
    wider_side = SMALL_SIDE if size < SMALL_SIDE else SIDE
    closer = _look(model, scan, prompts, closer_side, turned=True)
    wider = resize(_look(model, scan, prompts, wider_side, turned=False), closer.shape)
    if wider_side < closer_side:
        closer = closer + _broad_part(wider - closer)
    probability = _calmed((wider + closer) / 2)
    return (probability if prompts.clicks else _without_pinholes(probability))[None]


def _look(model: Model, scan: Scan, prompts: Prompts, side: int, turned: bool) -> Array:
    field = scan.field
    shape = field.view_shape(side, MULTIPLE)
    to_view = np.linalg.inv(field.to_file(shape))
    clicks = [click.moved(to_view) for click in prompts.clicks]
    outline = None if prompts.outline is None else field.view(prompts.outline * np.uint8(255), shape) / np.float32(255)
    image = _remembered_planes(scan, shape) if clicks else scan_planes(scan, shape)
    planes = np.concatenate([image, prompt_planes(clicks, outline, shape)])
    planes = planes[: model.card.settings["unet"]["inputs"]]
    axes = (-2, -1) if turned else ()
    logits = ready_unet(model).predict(np.flip(planes, axes)[None].copy())
    return np.asarray(expit(np.flip(logits[0, 0], axes)))


def _broad_part(difference: Array) -> Array:
    side = 2 * round(BROAD_SHARE * max(difference.shape) / 2) + 1
    return cv2.morphologyEx(difference.clip(0), cv2.MORPH_OPEN, np.ones((side, side), np.uint8))


def _calmed(probability: Array) -> Array:
    """Smoothed where it hovers about one half over a whole region, in which the outline would be ragged."""
    doubt = cv2.morphologyEx(1 - np.abs(2 * probability - 1), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    share = np.minimum(1.5 * blur(doubt, 1.5), 1)
    return np.asarray(probability + share * (blur(probability, max(probability.shape) / 150) - probability))


def _without_pinholes(probability: Array) -> Array:
    _, holes, stats, _ = cv2.connectedComponentsWithStats((probability <= 0.5).view(np.uint8), connectivity=4)
    is_pinhole = stats[:, cv2.CC_STAT_AREA] < np.pi / 4 * (PINHOLE_SHARE * max(probability.shape)) ** 2
    is_pinhole[0] = False
    if not is_pinhole.any():
        return probability
    pinholes = dilate(np.isin(holes, np.flatnonzero(is_pinhole)), 1)
    return np.where(pinholes, np.maximum(probability, 1 - probability), probability)
