"""Tell whether two files hold one picture, also if one was compressed again."""

import numpy as np

from fundus_viewer.arrays import Array, Pixels
from fundus_viewer.imaging.basics import eight_bit, grey, resize
from fundus_viewer.imaging.field import Field

SIDE = 16
MOST_COARSE_DIFFERENCE = 1
MOST_GRAIN_DIFFERENCE = 3.0
"""In grey levels. Two sittings differ in their light and in their grain by far more; JPEG changes less."""


def thumbprint(pixels: Pixels, field: Field) -> bytes:
    """The whole field very small, and its middle as it is."""
    image = grey(eight_bit(pixels))[field.box]
    row, column = (max(length // 2 - SIDE // 2, 0) for length in image.shape)
    middle = image[row : row + SIDE, column : column + SIDE]
    return resize(image, (SIDE, SIDE)).tobytes() + resize(middle, (SIDE, SIDE)).tobytes()


def originals(thumbprints: list[bytes]) -> list[int]:
    """For each picture, the place of the first one that is the same."""
    prints: Array = np.frombuffer(b"".join(thumbprints), np.uint8).reshape(len(thumbprints), 2, -1).astype(np.int16)
    found: list[int] = []
    for place, (coarse, grain) in enumerate(prints):
        earlier = prints[: place + 1]
        same_light = np.abs(earlier[:, 0] - coarse).max(axis=1) <= MOST_COARSE_DIFFERENCE
        candidates = np.flatnonzero(same_light)
        differences = np.sqrt(np.mean((earlier[candidates, 1] - grain).astype(float) ** 2, axis=1))
        first = int(candidates[differences <= MOST_GRAIN_DIFFERENCE][0])
        found.append(found[first] if first < place else place)
    return found
