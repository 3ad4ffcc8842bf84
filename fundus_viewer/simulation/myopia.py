"""Paint on a photograph what hides a disc: wide atrophy around it, a dull rim, and a dark, tessellated fundus."""

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import blur, blur_within, depth, dilate, distance_to, erode
from fundus_viewer.simulation.lookalikes import tessellation
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.simulation.tissue import mottling, tint

DISC_RADIUS_MM = 0.85


def with_myopia(rng: np.random.Generator, image: Array, disc: Array) -> tuple[Array, Array]:
    """A square colour image on [0, 1] with those changes, and each pixel's share of the atrophy.

    `disc` is each pixel's share of the disc, and sets the scale.
    """
    side = len(disc)
    mm_per_px = DISC_RADIUS_MM / float(np.sqrt(disc.sum() / np.pi))
    rows, columns = np.nonzero(disc > 0.5)
    centre = ((side - 1) / 2 - columns.mean()) * mm_per_px, ((side - 1) / 2 - rows.mean()) * mm_per_px
    c = Canvas(rng, side, side * mm_per_px, (float(centre[0]), float(centre[1])))  # the disc is at the origin
    log = np.log(np.moveaxis(image, -1, 0) + 0.02)
    lit = image.max(axis=2) > 0.03
    log = _with_dull_disc(c, log, disc, lit)
    outside = 1 - blur(disc, c.log_between(0.01, 0.05) / mm_per_px + 0.3)
    if c.chance(0.7):
        log += outside * tint(c, 1, 0.75, 0.4) * c.log_between(0.04, 0.3) * tessellation(c)
    log -= outside * c.sometimes(0.5, 0, 0.5)

    inside = _atrophy(c, disc) if c.chance(0.9) else c.zeros() - 9
    bare = c.cover(inside, c.log_between(0.01, 0.1) * np.exp(0.6 * c.noise(1.5))) * outside
    log += bare * _bare_sclera(c, _away(c, disc))
    pigment = np.exp(-np.minimum((inside / c.between(0.04, 0.2)) ** 2, 30)) * c.patches(0.8) * outside
    log -= c.sometimes(0.6, 0.1, 0.7) * pigment * (1 + 0.4 * c.noise(0.12))
    if c.chance(0.35):  # further patches of atrophy, which are no crescent
        patches = c.cover(0.3 * (c.noise(c.between(1.5, 4)) + 0.2 * c.noise(0.6) - c.between(0.7, 1.6)), 0.05)
        log += patches * (1 - bare) * outside * (inside < -0.3) * _bare_sclera(c, c.zeros() + 9)
    slope = c.between(0, 0.28) * c.noise(c.between(3, 9))
    exposure = c.between(0.4, 1.1) / np.percentile(np.exp(log[0] + slope)[lit], 97)
    painted = (np.exp(log + slope) * min(exposure, 1.3) - 0.01).clip(0, 1) * lit
    return np.ascontiguousarray(np.moveaxis(painted, 0, -1), np.float32), c.cover(inside) * (1 - disc)


def _away(c: Canvas, disc: Array) -> Array:
    """The distance outside the disc, in mm."""
    return np.asarray((distance_to(disc > 0.5) - depth(disc > 0.5)) * c.mm_per_px)


def _with_dull_disc(c: Canvas, log: Array, disc: Array, lit: Array) -> Array:
    """The disc keeps its vessels, but may be no brighter than the retina, and redder."""
    margin = max(round(0.08 / c.mm_per_px), 1)
    core = erode(disc > 0.5, margin)
    retina = lit & ~dilate(disc > 0.5, margin)
    if not core.any() or not retina.any():
        return log
    sigma = c.between(0.15, 0.4) / c.mm_per_px
    nearby = retina & dilate(disc > 0.5, 5 * margin)
    if not nearby.any():
        return log
    excess = np.stack([blur_within(channel - channel[nearby].mean(), core, sigma) for channel in log])
    soft = blur(disc, 0.035 / c.mm_per_px + 0.3)
    dull = log - c.between(0.3, 1.05) * excess * soft
    return np.asarray(dull + soft * c.sometimes(0.6, 0, 0.2) * tint(c, 0.5, -0.6, 0.2, 0.6))


def _atrophy(c: Canvas, disc: Array) -> Array:
    """The distance inside a crescent or a ring, in mm. It is mostly widest to one side."""
    angle = c.rng.choice((0, np.pi)) + c.rng.normal(0, 0.5)
    x, y = c.grid
    facing = (x * np.cos(angle).item() + y * np.sin(angle).item()) / (c.distance((0, 0)) + 0.01)
    widest = c.log_between(0.3, 3.2)
    narrowest = widest * c.between(-0.35, 0.6)
    reach = narrowest + (widest - narrowest) * (0.5 + 0.5 * facing).clip(0) ** c.between(1, 2)
    ragged = widest * c.between(0.02, 0.15) * c.noise(c.between(0.8, 2)) + c.between(0, 0.04) * c.noise(0.3)
    return np.asarray(reach - _away(c, disc) + ragged)


def _bare_sclera(c: Canvas, away: Array) -> Array:
    """In log units: pale or grey, speckled with pigment, and crossed by the choroid's vessels."""
    pale = tint(c, c.between(0.3, 0.9), 1, c.between(0.8, 1.5), 0.1) * c.log_between(0.2, 1.25)
    change = pale * (1 + c.between(0.1, 0.4) * c.noise(c.between(1, 2.5))).clip(0.1, 1.6)
    change *= 1 - c.sometimes(0.5, 0.2, 0.9) * np.exp(-away.clip(0) / c.between(0.1, 0.6))  # it slopes to the disc
    change -= c.sometimes(0.35, 0.1, 0.6) * tint(c, 1.2, 0.8, 0.6)
    speckles = np.clip(c.noise(c.between(0.08, 0.2)) + 0.8 * c.noise(1.2) - c.between(0, 1.2), 0, 1.5)
    change -= c.sometimes(0.75, 0.1, 0.55) * speckles * np.clip(away / c.between(0.05, 0.8), 0, 1)
    change -= c.sometimes(0.6, 0.1, 0.5) * tint(c, 0.3, 1, 1) * c.threads(c.between(0.05, 0.14), 1.2) * c.patches(1.5)
    return np.asarray(change + mottling(c, c.between(0.01, 0.04)))
