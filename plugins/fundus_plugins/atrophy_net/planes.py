"""What the network sees: seven planes of the image, then four of the reader's clicks and the present outline."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from fundus_viewer.methods import Array, Click, Mask, Modality, Scan
from fundus_viewer.methods.toolkit import blur_within, log_ratio

SIDE = 256
FINE_SIDE = 384
MULTIPLE = 32

CONTRAST_PLANES = 4
"""The first planes scale with the image's contrast."""

IMAGE_PLANES = 7
PROMPT_PLANES = 4
INPUTS = IMAGE_PLANES + PROMPT_PLANES
"""Models of release 0.1.0 take only the first nine."""

UNET: dict[str, Any] = {"inputs": INPUTS, "outputs": 1, "widths": [16, 32, 64, 96, 128], "stride": 2}


def scan_planes(scan: Scan, shape: tuple[int, int]) -> Array:
    return image_planes(scan.view(shape), scan.field.inside(shape), scan.modality)


def image_planes(image: Array, inside: Mask, modality: Modality) -> Array:
    """Brightness, its detail, two colour differences, the modality, and where the field ends.

    Autofluorescence is inverted, so that atrophy is bright in every modality.
    """
    channels = log_ratio(image, inside)
    planes = np.zeros((IMAGE_PLANES, *inside.shape), np.float32)
    brightness = channels[len(channels) // 2]
    planes[0] = brightness * (-1.2 if modality is Modality.FAF else 2)
    planes[1] = 2 * (planes[0] - blur_within(planes[0], inside, 8)) * inside
    if modality is Modality.CFP and len(channels) == 3:
        planes[2] = 3 * (channels[0] - brightness)
        planes[3] = 1.5 * (channels[2] - brightness)
    planes[4] = inside * (modality is Modality.FAF)
    planes[5] = inside * (modality is Modality.CFP)
    planes[6] = inside
    return planes


def prompt_planes(clicks: Sequence[Click], outline: Array | None, shape: tuple[int, ...]) -> Array:
    """Peaks at the clicks on lesion; at those on living retina; the outline as ±1; and the newest click, signed.

    All are zero where there is no click. `outline` is each pixel's share of lesion.
    """
    planes = np.zeros((PROMPT_PLANES, *shape), np.float32)
    if not clicks:
        return planes
    for click in clicks:
        distance = distance_from(click, shape)
        plane = planes[0 if click.inside else 1]
        peak = 3 * _falling(distance, 4) + 1.5 * _falling(distance, 25)
        np.maximum(plane, peak, out=plane)
    if outline is not None:
        planes[2] = 2 * outline - 1
    planes[3] = (2 if clicks[-1].inside else -2) * _falling(distance, 12)
    return planes


def distance_from(click: Click, shape: tuple[int, ...]) -> Array:
    down = np.arange(shape[0], dtype=np.float32)[:, None] - np.float32(click.y)
    across = np.arange(shape[1], dtype=np.float32) - np.float32(click.x)
    return np.asarray(np.sqrt(down**2 + across**2))


def _falling(distance: Array, reach: float) -> Array:
    """Capped, because tinier numbers are denormal, and slow."""
    return cv2.exp(-np.minimum(distance / reach, 20))
