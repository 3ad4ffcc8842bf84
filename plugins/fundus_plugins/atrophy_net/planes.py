"""What the network sees of an image."""

from typing import Any

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import blur_within
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.methods.interface import Click
from fundus_viewer.study.terms import Modality

SIDE, FINE_SIDE = 256, 384
IMAGE_PLANES = 4
UNET: dict[str, Any] = {"inputs": 9, "outputs": 1, "widths": [16, 32, 64, 96, 128], "stride": 2}
MULTIPLE = 32


def image_planes(scan: Scan, shape: tuple[int, int]) -> Array:
    """Brightness, its detail, two colour differences, the modality, and where the field ends.

    Autofluorescence is inverted, so that atrophy is bright in every modality.
    """
    inside, channels = scan.field.inside(shape), scan.log_ratio(shape)
    planes = np.zeros((7, *shape), np.float32)
    brightness = channels[len(channels) // 2]
    planes[0] = brightness * (-1.2 if scan.modality is Modality.FAF else 2)
    planes[1] = 2 * (planes[0] - blur_within(planes[0], inside, 8)) * inside
    if scan.modality is Modality.CFP and len(channels) == 3:
        planes[2], planes[3] = 3 * (channels[0] - brightness), 1.5 * (channels[2] - brightness)
    planes[4] = inside * (scan.modality is Modality.FAF)
    planes[5] = inside * (scan.modality is Modality.CFP)
    planes[6] = inside
    return planes


def click_planes(click: Click | None, shape: tuple[int, ...]) -> Array:
    """A peak on the first plane for a click on lesion, on the second for one on living retina."""
    planes = np.zeros((2, *shape), np.float32)
    if click is not None:
        y, x = np.ogrid[: shape[0], : shape[1]]
        distance = np.hypot(x - click.x, y - click.y)
        planes[0 if click.inside else 1] = 3 * np.exp(-distance / 4) + 1.5 * np.exp(-distance / 25)
    return planes
