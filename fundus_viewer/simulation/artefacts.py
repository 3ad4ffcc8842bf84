"""What cameras, lids and exports lay over a retina, beyond the usual flaws of `camera`."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask, Pixels
from fundus_viewer.imaging.basics import blur, unit_range
from fundus_viewer.simulation.camera import near_edge
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.study.terms import Modality


def shadows(c: Canvas, modality: Modality) -> Array:
    """In log units: of the pupil, of lashes, and of frames that were averaged with too little overlap."""
    shade = c.zeros()
    if c.chance(0.3):
        shape = c.oval_distance(c.anywhere(), c.between(0, np.pi), c.log_between(1, 2.2))
        reach = c.between(0.12, 0.35) * c.span
        shade -= c.between(0.3, 1.1) * c.cover(reach - shape + 0.02 * c.span * c.noise(2), c.between(0.3, 0.7) * reach)
    if c.chance(0.15):
        lashes = _lashes(c)
        shade += lashes * (c.between(0.2, 0.7) if modality is Modality.CFP and c.chance(0.5) else -c.between(0.3, 1))
    if modality is not Modality.CFP and c.chance(0.2):
        axis = int(c.rng.integers(2))
        from_edge = c.span / 2 - c.rng.choice((-1, 1)).item() * (c.grid[axis] - c.centre[axis])
        shade -= c.between(0.5, 3) * c.cover(
            c.between(0.01, 0.1) * c.span - from_edge, c.log_between(0.003, 0.04) * c.span
        )
    return shade


def overlaid(c: Canvas, pixels: Pixels, modality: Modality, frame: Mask, worn: bool) -> Pixels:
    """The image with, by chance, a reflex, a device's own contrast, burnt-in marks and, if `worn`, blur and grain."""
    image = unit_range(pixels)
    level = float(np.median(image[::4, ::4][frame[::4, ::4]]))
    if modality is not Modality.CFP and c.chance(0.35):
        image = c.between(0.3, 0.7) + (image - level) * c.log_between(0.8, 1.7) * min(0.45 / level, 1.3)
    if modality is Modality.NIR and c.chance(0.42):
        image = image + _reflex(c) * (c.between(0.9, 1.35) - image).clip(0)
    if modality is Modality.CFP and c.chance(0.2):  # dust and reflexes on the lens
        for _ in range(int(c.rng.integers(1, 4))):
            spot = c.cover(c.log_between(0.1, 0.6) - c.distance(c.near(c.centre, 0.2 * c.span)), c.between(0.04, 0.25))
            image = image + spot[..., None] * c.log_between(0.05, 0.4) * c.rng.uniform(0.5, 1, 3).astype(np.float32)
    if worn and c.chance(0.12):
        image = blur(image, c.between(0.02, 0.075) / c.mm_per_px)
    if worn and c.chance(0.15):
        image = image + c.between(0.01, 0.045) * c.rng.standard_normal(image.shape, np.float32)
    pixels = (image * 255).clip(2, 255).astype(np.uint8)
    if modality is not Modality.CFP and c.chance(0.1):
        _burn_in(c, pixels)
    pixels[~frame] = 0
    return pixels


def _reflex(c: Canvas) -> Array:
    """The lens of a laser ophthalmoscope throws back a smooth spot near the axis, smeared where frames were averaged.

    The patient looks along that axis, so the spot is often near the fovea.
    """
    centre = c.near((0, 0), 0.4) if c.chance(0.5) else c.near(c.centre, 0.12 * c.span)
    radius = c.between(0.15, 0.5)
    oval = c.between(0.95, 1.35)
    softness = c.log_between(0.015, 0.09)
    drift = np.array(c.near((0, 0), 0.45 * radius)) * (1.3, 0.5)
    copies = [centre] + [
        c.near(tuple(centre + drift * c.between(-1, 1.5)), 0.1 * radius) for _ in range(int(c.sometimes(0.65, 1, 5)))
    ]
    spots = [c.cover(radius - c.oval_distance(place, 0, oval), softness) for place in copies]
    halo = c.sometimes(0.5, 0.05, 0.25) * c.blob(centre, 2 * radius)
    return np.asarray(np.maximum(np.mean(spots, axis=0), halo) * min(c.between(0.25, 1.6), 1))


def _lashes(c: Canvas) -> Array:
    """Blurred stripes that reach in from one side, on [0, 1]."""
    x, y = near_edge(c)
    along = np.array([x - c.centre[0], y - c.centre[1]], np.float32)
    along /= np.hypot(*along)
    across = (c.grid[0] * along[1] - c.grid[1] * along[0] + 0.15 * c.noise(4)) / c.between(0.25, 0.8)
    stripes = np.interp(across % 32, np.arange(33), c.rng.random(33)).astype(np.float32)
    return np.asarray(blur(stripes, 0.08 / c.mm_per_px) * np.tanh(2.5 * c.blob((x, y), c.between(0.2, 0.4) * c.span)))


def _burn_in(c: Canvas, pixels: Pixels) -> None:
    """A figure's letter, or the line of an OCT scan."""
    if c.chance(0.5):
        letter = chr(ord("A") + int(c.rng.integers(8)))
        place = round(0.02 * c.size), round(0.11 * c.size)
        cv2.putText(pixels, letter, place, cv2.FONT_HERSHEY_SIMPLEX, c.size / 280, 255, max(c.size // 128, 1))
    else:
        row = round(c.between(0.3, 0.7) * c.size)
        pixels[row] = 0.5 * pixels[row] + c.between(0, 127)
