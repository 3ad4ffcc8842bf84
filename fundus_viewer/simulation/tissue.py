"""How each modality shows an eye. Brightness is in log units, so that effects add."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import blur
from fundus_viewer.simulation.anatomy import Anatomy
from fundus_viewer.simulation.lesion import Lesion
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.study.terms import Modality


@dataclass(frozen=True)
class Tissue:
    """Arrays are (channels, rows, columns), or broadcast to that."""

    healthy: Array
    atrophic: Array
    rim: Array
    """Added in a band just outside the atrophy."""
    disc: Array
    vessels: Array
    border_mm: Array
    """How soft the atrophy's border is."""
    disc_border_mm: float


def tint(c: Canvas, red: float, green: float, blue: float, spread: float = 0.2) -> Array:
    return np.asarray(np.array([red, green, blue]) * c.rng.normal(1, spread, 3), np.float32)[:, None, None]


def mottling(c: Canvas, strength: float) -> Array:
    total = c.zeros()
    for grain in (0.06, 0.13, 0.3, 0.8):
        total += strength * c.log_between(0.25, 1.3) * c.noise(grain)
    return np.asarray(total * np.exp(c.between(0, 0.4) * c.noise(c.log_between(0.4, 2))))


def _blotches(c: Canvas, strength: float) -> Array:
    """Ragged, mottled patches that are too faint or too vague to be called atrophy."""
    if c.chance(0.35):
        return c.zeros()
    grain = c.log_between(0.5, 2.2)
    shape = c.noise(grain) + c.between(0.15, 0.5) * c.noise(grain / 3) - c.between(0.5, 1.7)
    patches = 0.5 + 0.5 * np.tanh(c.log_between(1.5, 7) * shape)
    return np.asarray(patches * (strength * c.between(-0.4, 1) + mottling(c, c.between(0, 0.3) * strength)))


def _unevenness(c: Canvas, lesion: Lesion) -> Array:
    """A factor on the lesion's contrast: some lobules, and some stretches, are faint."""
    levels = np.exp(c.rng.normal(0, c.between(0, 0.45), 256)).clip(0.5, 1.6).astype(np.float32)
    by_lobule = blur(levels[lesion.lobule], c.log_between(0.03, 0.3) / c.mm_per_px)
    return np.asarray(by_lobule * np.exp(c.between(0.03, 0.3) * c.noise(c.between(0.8, 3)))).clip(0.45, 2)


def clumps(c: Canvas, grain: float) -> Array:
    """Irregular patches on [0, 1] that cover a small part of the canvas."""
    return np.asarray(1.5 * (c.noise(grain) + 0.4 * c.noise(grain / 3) - c.between(1.1, 2.2))).clip(0, 1)


def _soft_border(c: Canvas, widest: float) -> Array:
    return np.asarray(c.log_between(0.004, widest) * np.exp(0.6 * c.noise(1.5)))


def _pigment_scar(c: Canvas) -> Array:
    """A sharply bounded patch near the fovea, on [0, 1]."""
    return c.cover(c.between(0.2, 0.7) - c.distance(c.near((0, 0), 0.9)) + 0.15 * c.noise(0.5), 0.03)


def _beneath(c: Canvas, healthy: Array) -> Array:
    """The healthy retina with some of its detail gone, as it is where the pigment layer has died."""
    return np.asarray(healthy + c.between(0, 0.8) * (blur(healthy, 0.35 / c.mm_per_px) - healthy))


def _shifted_pigment(c: Canvas, lesion: Lesion) -> Array:
    """Sharp-edged blotches on about [-1, 1], in the macula and around lesions. They are not atrophy."""
    where = c.blob(c.near((0, 0), 0.6), c.between(0.8, 2.5))
    where = np.maximum(where, c.patches(2) * np.exp(-np.maximum(lesion.onset, 0) / c.between(0.4, 1.5)))
    grain = c.log_between(0.14, 0.5)
    return np.asarray(where * np.tanh(c.between(0.7, 2) * (c.noise(grain) + 0.5 * c.noise(grain / 2.5))))


def infrared(c: Canvas, eye: Anatomy, lesion: Lesion) -> Tissue:
    macula = c.blob(c.near((0, 0), 0.3), c.between(1.2, 3.5))
    healthy = mottling(c, c.between(0.012, 0.05)) * (1 + c.sometimes(0.6, 0, 1.6) * macula)
    healthy += c.between(0.02, 0.12) * c.noise(c.between(1.5, 4)) + c.between(-0.35, 0.2) * macula
    healthy += c.log_between(0.008, 0.13) * eye.choroid * (0.3 + c.patches(3)) * (1 - 0.7 * macula)
    healthy += c.between(-0.15, 0.3) * eye.drusen + c.sometimes(0.6, 0.1, 0.7) * eye.specks
    healthy -= c.sometimes(0.3, 0.05, 0.25) * c.spots(700, c.between(0.05, 0.09), 2.5)  # pseudodrusen
    healthy += c.between(-0.3, 0.3) * c.blob(c.near((0, 0), 0.1), c.between(0.1, 0.7))
    healthy += c.between(-0.1, 0.5) * np.exp(np.minimum(eye.disc, 0) / c.between(0.5, 2.5))
    if c.chance(0.55):  # nerve fibres shine between the large vessels, and stop at them
        near_vessels = np.tanh(6 * blur(eye.vessels**2, c.between(0.15, 0.5) / c.mm_per_px))
        away = 1 - c.blob((0, 0), 3.0)
        healthy += c.between(0.1, 0.55) * away * near_vessels * c.patches(1.5) * (1 + 0.25 * c.streaks(0.06, 1))
    if c.chance(0.15):
        healthy -= c.between(0.2, 0.9) * _pigment_scar(c)
    if c.chance(0.55):  # the foveal pit and the lens throw back a small, ragged reflex
        reflex = c.between(0.05, 0.3) - c.distance(c.near(c.centre, 0.4)) + 0.05 * c.noise(0.15)
        healthy += c.between(0.1, 0.45) * c.cover(reflex, c.between(0.03, 0.12))

    contrast = c.log_between(0.23, 0.85)
    healthy += _blotches(c, 0.1 + 0.15 * contrast)
    healthy += c.sometimes(0.6, 0.08, 0.3) * (0.1 + contrast) * _shifted_pigment(c, lesion)
    healthy += c.sometimes(0.3, 0.1, 0.35) * contrast * c.patches(2) * np.exp(-lesion.onset.clip(0) / 0.8)
    gain = contrast * _unevenness(c, lesion)
    gain += contrast * c.log_between(0.06, 0.5) * eye.choroid * (0.15 + c.patches(1.8))
    gain += mottling(c, c.log_between(0.015, 0.05) + 0.05 * contrast)
    gain -= contrast * c.sometimes(0.4, 0.3, 1.1) * clumps(c, c.between(0.15, 0.5))
    gain -= contrast * c.sometimes(0.4, 0.2, 0.7) * np.exp(-np.minimum(24 * c.noise(c.between(0.5, 1.2)) ** 2, 30))
    gain += c.sometimes(0.4, 0.15, 0.6) * c.spots(500, 0.03, 2.5) * c.patches(1.2)
    disc = -c.between(0.15, 1.3) * (0.6 + 0.4 * np.tanh(eye.disc / 0.15)) * (1 + 0.3 * c.noise(0.9))
    disc += c.sometimes(0.85, 0.2, 1.7) * c.cover(eye.cup, c.between(0.04, 0.25)) * (1 + 0.25 * c.noise(0.2))
    return Tissue(
        healthy=healthy[None],
        atrophic=_beneath(c, healthy) + gain,
        rim=-c.sometimes(0.65, 0.02, 0.25) * (0.3 + c.patches(0.8)),
        disc=disc + 0.06 * c.noise(0.12),
        vessels=-c.between(0.2, 0.8) * eye.vessels,
        border_mm=_soft_border(c, 0.06),
        disc_border_mm=c.log_between(0.015, 0.09),
    )


def autofluorescence(c: Canvas, eye: Anatomy, lesion: Lesion) -> Tissue:
    macula = c.blob(c.near((0, 0), 0.4), c.between(2, 4))
    fovea = c.near((0, 0), 0.08)
    pigment = c.between(0.1, 0.7) * c.blob(fovea, c.between(0.7, 1.8))
    pigment += c.sometimes(0.9, 0.2, 1.5) * c.blob(fovea, c.between(0.2, 0.6)) * (1 + 0.15 * c.noise(0.25))
    healthy = mottling(c, c.between(0.012, 0.04)) * (1 + c.sometimes(0.75, 0, 2.5) * macula)
    healthy += c.between(0.02, 0.1) * c.noise(3) + c.between(0, 0.4) * macula - pigment
    healthy += c.between(-0.25, 0.35) * eye.drusen + c.between(-0.4, 0.5) * eye.specks
    healthy -= c.sometimes(0.4, 0.08, 0.35) * c.spots(1000, c.between(0.04, 0.08), 2.5)
    healthy += c.sometimes(0.4, 0.1, 0.4) * c.spots(500, c.between(0.03, 0.07), 2)
    healthy -= c.between(0, 0.5) * np.exp(np.minimum(eye.disc, 0) / c.between(0.3, 1.2))

    contrast = c.log_between(0.35, 2.2)
    healthy -= _blotches(c, 0.08 + 0.12 * contrast)
    healthy += c.sometimes(0.5, 0.05, 0.2) * min(0.3 + contrast, 1.5) * _shifted_pigment(c, lesion)
    loss = contrast * _unevenness(c, lesion)
    loss += contrast * c.log_between(0.01, 0.15) * eye.choroid + mottling(c, c.log_between(0.015, 0.09))
    loss -= contrast * c.sometimes(0.4, 0.15, 0.6) * clumps(c, c.between(0.12, 0.4))
    return Tissue(
        healthy=healthy[None],
        atrophic=_beneath(c, healthy) - loss,
        rim=c.sometimes(0.75, 0.05, 0.5) * (0.15 + c.patches(0.6)) * (1 + 0.3 * c.noise(0.12)),
        disc=-c.between(0.9, 2.6) + 0.1 * c.noise(0.5) + c.between(-0.3, 0.4) * c.cover(eye.cup, 0.15),
        vessels=-c.between(0.45, 1.7) * eye.vessels,
        border_mm=_soft_border(c, 0.05),
        disc_border_mm=c.log_between(0.015, 0.1),
    )


def colour(c: Canvas, eye: Anatomy, lesion: Lesion) -> Tissue:
    macula = c.blob(c.near((0, 0), 0.15), c.between(0.5, 2.2))
    healthy = tint(c, 0.7, 1, 0.8) * (mottling(c, c.between(0.008, 0.03)) + c.between(0.02, 0.08) * c.noise(3))
    healthy -= tint(c, 0.6, 1, 0.9) * c.between(0, 0.4) * macula
    healthy += tint(c, 0.8, 1, 0.5, 0.4) * c.log_between(0.008, 0.11) * eye.choroid * (1 - c.blob((0, 0), 2.2))
    healthy += tint(c, 0.45, 1, 0.4) * c.between(0.05, 0.35) * eye.drusen
    healthy += tint(c, 0.7, 1, 0.8) * c.between(-0.5, 0.5) * eye.specks
    healthy += tint(c, 0.5, 1, 1.2) * c.between(0, 0.3) * np.exp(np.minimum(eye.disc, 0) / c.between(0.5, 2))

    contrast = c.log_between(0.13, 0.75)
    healthy += tint(c, 0.9, 1, 0.7, 0.35) * _blotches(c, 0.06 + 0.15 * contrast)
    healthy += tint(c, 0.8, 1, 0.7) * c.sometimes(0.5, 0.02, 0.1) * _shifted_pigment(c, lesion)
    tessellation = np.tanh(c.noise(c.between(0.15, 0.45)) + 0.6 * eye.choroid) * c.patches(3)
    healthy += tint(c, 1, 1, 0.6) * c.sometimes(0.5, 0.02, 0.14) * tessellation
    healthy -= c.sometimes(0.25, 0.2, 0.8) * c.spots(int(c.log_between(10, 300)), 0.03, 4)  # dust on film
    pale = tint(c, c.between(0.3, 1.0), 1, c.between(0.3, 1.5), 0.1)
    gain = pale * contrast * _unevenness(c, lesion)
    gain += tint(c, 0.35, 1, 1) * (c.log_between(0.015, 0.08) + 0.15 * contrast) * eye.choroid
    gain += tint(c, 0.6, 1, 1) * mottling(c, c.log_between(0.01, 0.05))
    gain -= c.sometimes(0.4, 0.1, 0.6) * clumps(c, c.between(0.15, 0.4))
    disc = tint(c, 0.65, 1, 0.9, 0.3) * c.between(0.15, 0.75) * (1 + 0.25 * c.noise(0.9))
    disc += c.sometimes(0.5, 0.05, 0.25) * c.patches(1) * c.cover(0.07 - eye.disc, 0.03)  # the scleral ring
    disc += tint(c, 0.25, 1, 1.5) * c.between(0.1, 0.6) * c.cover(eye.cup, c.between(0.05, 0.25))
    return Tissue(
        healthy=healthy,
        atrophic=healthy + gain + tint(c, 0.6, 1, 0.9) * c.between(0, 0.15) * macula,
        rim=-c.sometimes(0.6, 0.02, 0.2) * (0.2 + c.patches(0.6)),
        disc=disc,
        vessels=-tint(c, 0.35, 1, 0.7) * c.between(0.2, 0.75) * eye.vessels,
        border_mm=_soft_border(c, 0.08),
        disc_border_mm=c.log_between(0.015, 0.08),
    )


TISSUES: dict[Modality, Callable[[Canvas, Anatomy, Lesion], Tissue]] = {
    Modality.NIR: infrared,
    Modality.FAF: autofluorescence,
    Modality.CFP: colour,
}
