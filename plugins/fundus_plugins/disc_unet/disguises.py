"""Make the disc of a colour photograph look like other discs: with a crescent, a halo, or as a laser sees it."""

import numpy as np

from fundus_viewer.methods import Array
from fundus_viewer.methods.toolkit import blur, distance_to, resize
from fundus_viewer.simulation import Canvas
from fundus_viewer.simulation.myopia import with_myopia

LEAST_RADIUS_PX = 4
"""A smaller disc is left as it is."""


def disguised(c: Canvas, image: Array, disc: Array, myopic: bool) -> tuple[Array, Array]:
    """The changed image, and each pixel's share of the crescent that was painted on it."""
    crescent = np.zeros_like(disc)
    radius = float(np.sqrt(disc.sum() / np.pi))
    if radius > LEAST_RADIUS_PX and myopic:
        image, crescent = with_myopia(c.rng, image, disc)
    elif radius > LEAST_RADIUS_PX:
        if c.chance(0.35):
            image, crescent = _with_crescent(c, image, disc, radius)
        if c.chance(0.45):
            image = _with_halo(c, image, disc, radius)
        if c.chance(0.35):  # a rim hardly paler than the retina
            image = image * np.exp(-c.between(0.05, 0.25) * blur(disc, 0.04 * radius + 0.5) * c.patches(2))[..., None]
        if c.chance(0.4):
            image = _darker(c, image, disc, crescent, radius)
    if c.chance(0.1 if myopic else 0.22):
        image = _as_laser_image(c, image, disc, radius)
    if c.chance(0.25):
        side = round(c.size * c.log_between(0.22, 0.8))
        image = resize(resize(image, (side, side)), image.shape)
    return image, crescent


def _with_crescent(c: Canvas, image: Array, disc: Array, radius: float) -> tuple[Array, Array]:
    dx, dy = c.rng.normal(0, 0.2 * radius, 2).round().astype(int)
    moved = np.roll(disc > 0.5, (dy, dx), (0, 1))
    reach = radius * (c.between(0, 0.3) + c.between(0.01, 0.06) * c.noise(0.5))
    crescent = np.clip(reach + 1 - distance_to(moved), 0, 1) * (1 - disc)
    gain = c.between(0.15, 0.7) * blur(crescent, c.between(0.5, 1.5)) * (1 + 0.2 * c.noise(0.2))
    rim = blur(crescent + disc, 0.07 * radius + 0.5) * (1 - crescent - disc) * c.sometimes(0.6, 0.2, 1.2)
    tint = np.array([c.between(0.3, 0.8), 1, c.between(0.8, 1.6)], np.float32)
    return np.minimum(image * np.exp(gain[..., None] * tint - (rim * c.patches(0.7))[..., None]), 1), crescent


def _with_halo(c: Canvas, image: Array, disc: Array, radius: float) -> Array:
    """Soft, and pale or pigmented. It is no crescent."""
    halo = np.exp(-np.minimum((distance_to(disc > 0.5) / (radius * c.between(0.1, 0.6))) ** 2, 30)) * (1 - disc)
    shade = c.between(-0.15, 0.35) * c.rng.uniform((0.2, 0.7, 0.7), (1, 1, 1.8)).astype(np.float32)
    patchy = halo * (0.3 + c.patches(1.2))
    shaded = image * np.exp(patchy[..., None] * shade)
    return np.asarray(shaded.clip(max=1))


def _darker(c: Canvas, image: Array, disc: Array, crescent: Array, radius: float) -> Array:
    """A more pigmented eye, whose choroid shows."""
    pattern = c.between(0.02, 0.12) * np.tanh(c.streaks(0.004 * radius + 0.02, 0.5)) * (1 - disc)
    shade = c.between(0, 0.5) * (1 - blur(disc + crescent, 0.05 * radius + 0.5))
    return np.asarray(image * np.exp(pattern[..., None] * np.array([1, 0.5, 0.2], np.float32) - shade[..., None]))


def _as_laser_image(c: Canvas, image: Array, disc: Array, radius: float) -> Array:
    """Grey, with a dark disc and perhaps a bright cup."""
    mix = c.between(0.4, 1)
    laser = mix * image[..., 1] + (1 - mix) * image[..., 0]
    if radius > 1:
        on_disc = np.average(laser, weights=disc)
        around = np.average(laser, weights=blur(disc, radius) * (1 - disc))
        darkening = np.log(max(on_disc / (around + 0.01), 1)) + c.between(0.25, 1.6)
        dark = blur(disc, radius * c.between(0.02, 0.09) + 0.3) * darkening
        cup = np.clip((laser / (on_disc + 0.01) - 1) * 4, 0, 1) * disc
        laser = laser * np.exp(c.sometimes(0.6, 0.3, 1.5) * cup * blur(disc, radius / 2) ** 2 - dark)
    return np.asarray(laser, np.float32)
