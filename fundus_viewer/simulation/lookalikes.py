"""What a retina may show that resembles atrophy and is not. Each function gives a change in log units."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import blur
from fundus_viewer.simulation.anatomy import Anatomy
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.simulation.tissue import mottling, tint
from fundus_viewer.study.terms import Modality


def lookalikes(c: Canvas, eye: Anatomy, modality: Modality, share: float) -> Array:
    """Some of them, by chance, as (channels, rows, columns). `share` scales how often each comes."""
    change = np.zeros((3 if modality is Modality.CFP else 1, c.size, c.size), np.float32)
    if modality is Modality.CFP:
        if c.chance(0.4 * share):
            change += tint(c, 0.5, 1, 1.5, 0.3) * c.log_between(0.12, 0.6) * _sheen(c, eye)
        if c.chance(0.2 * share):
            change += tint(c, 0.5, 1, 0.5) * c.between(0.12, 0.55) * _flecks(c)
        if c.chance(0.2 * share):
            change += tint(c, 0.7, 1, 0.8, 0.3) * _detachment(c)
        if c.chance(0.12 * share):
            change += tint(c, 0.45, 1, 0.7, 0.3) * c.between(0.3, 0.9) * _exudates(c)
        if c.chance(0.25 * share):
            change += tint(c, 1, 0.75, 0.4) * c.between(0.06, 0.3) * tessellation(c)
        if c.chance(0.12 * share):  # large soft drusen
            change += tint(c, 0.5, 1, 0.4) * c.between(0.1, 0.3) * c.spots(int(c.log_between(8, 90)), 0.17, 1.1)
    elif modality is Modality.NIR:
        if c.chance(0.2 * share):
            change += c.log_between(0.08, 0.35) * _sheen(c, eye)
        if c.chance(0.3 * share):
            change += c.between(0.2, 0.9) * _nerve_fibres(c, eye)
        if c.chance(0.08 * share):
            change += c.between(0.15, 0.5) * _flecks(c)
        if c.chance(0.2 * share):
            change += _detachment(c) - c.between(0, 0.3) * _dome(c, c.between(0.7, 1.6), 0.15)
    else:
        if c.chance(0.15 * share):
            change += c.between(0.2, 0.6) * _flecks(c) - c.sometimes(0.5, 0.1, 0.4) * _flecks(c)
        if c.chance(0.08 * share):
            change += _detachment(c)
        if c.chance(0.25 * share):  # a granular macula
            change += (
                c.blob(c.near((0, 0), 0.7), c.between(2, 5)) * c.between(0.06, 0.2) * c.noise(c.between(0.08, 0.2))
            )
    return change


def tessellation(c: Canvas) -> Array:
    """The choroid's bright vessels with dark pigment between them, where the retina is thin."""
    first, second = (c.threads(c.between(0.08, 0.2), c.between(0.8, 2.5)) for _ in range(2))
    blend = c.patches(3)
    stronger = np.maximum(blend * first, (1 - blend) * second)
    pattern = stronger * 2.2 - 0.5
    return np.asarray(pattern * (0.3 + c.patches(3)) * (1 - c.between(0.3, 1) * c.blob((0, 0), 2)))


def _dome(c: Canvas, radius: float, softness: float) -> Array:
    return c.cover(radius - c.distance(c.near((0, 0), 0.15)) + 0.06 * c.noise(1), softness)


def _sheen(c: Canvas, eye: Anatomy) -> Array:
    """A young retina's wet shine: in patches beside the vessels, and in a ring around the fovea."""
    nearness = blur(eye.vessels, c.between(0.1, 0.4) / c.mm_per_px)
    beside = np.tanh(1.5 * nearness / (nearness.std() + 1e-4)) * (1 - blur(eye.vessels, 1).clip(0, 0.5) * 2)
    grain = c.noise(c.between(0.5, 1.6)) + c.between(0.2, 0.6) * c.noise(0.25) + 1.5 * beside - c.between(0.8, 2)
    patches = (0.5 + 0.5 * np.tanh(c.log_between(0.8, 4) * grain)) * (1 - c.blob((0, 0), 1.6)) * (0.3 + beside)
    offset = c.oval_distance(c.near((0, 0), 0.08), 0, c.between(0.75, 1)) - c.between(0.7, 1.5) + 0.06 * c.noise(0.5)
    width = np.where(offset < 0, c.between(0.04, 0.15), c.between(0.1, 0.7)).astype(np.float32)
    ring = np.exp(-np.minimum((offset / width) ** 2, 30)) * c.patches(1.2) * c.sometimes(0.7, 0.5, 1.4)
    glitter = 1 + c.between(0.1, 0.45) * c.streaks(c.between(0.04, 0.1), c.between(0.1, 0.7))
    return np.asarray((patches + ring) * glitter)


def _nerve_fibres(c: Canvas, eye: Anatomy) -> Array:
    """Bright bundles that arch from the disc along the arcades."""
    arcades = blur(eye.vessels**2, c.between(0.4, 0.9) / c.mm_per_px)
    near_disc = np.exp(np.minimum(eye.disc, 0) / c.between(1.5, 5))
    return np.asarray(arcades / (arcades.max() + 1e-4) * near_disc * 1.6 * (1 + 0.12 * c.streaks(0.05, 1.2)))


def _flecks(c: Canvas) -> Array:
    """Short, branching deposits, scattered over the posterior pole."""
    grain = c.between(0.2, 0.45)
    lines = np.exp(-np.minimum(c.between(3, 9) * c.noise(grain * 1.4) ** 2, 30))
    pieces = np.clip(2 * (c.noise(grain) - c.between(0.3, 1.2)), 0, 1)
    return np.asarray(lines * pieces * np.tanh(2 * c.blob(c.near((0, 0), 0.3), c.between(1.8, 5))))


def _exudates(c: Canvas) -> Array:
    """Bright, hard-edged grains that crowd into rings and plaques."""
    offset = c.distance(c.near((0, 0), 1.3)) - c.between(0, 1.5) + 0.3 * c.noise(0.9)
    crowding = np.exp(-np.minimum((offset / c.between(0.25, 0.7)) ** 2, 30)) * (0.4 + c.patches(1))
    return np.asarray(np.clip(2 * (c.noise(c.between(0.09, 0.2)) + c.between(2, 3.2) * crowding - 2.8), 0, 1))


def _detachment(c: Canvas) -> Array:
    """A smooth, round blister of fluid: a little paler or darker, with a rim and perhaps precipitates."""
    radius = c.log_between(0.7, 2.8)
    inside = radius - c.oval_distance(c.near((0, 0), 0.5), c.between(0, 3), c.between(1, 1.25)) + 0.05 * c.noise(2)
    dome = c.cover(inside, c.between(0.05, 0.25))
    rim = cv2.exp(-np.minimum((inside / c.between(0.06, 0.25)) ** 2, 30)) * (0.3 + c.patches(2))
    change = dome * (c.between(-0.25, 0.16) + mottling(c, 0.008)) + c.between(-0.1, 0.22) * rim
    return np.asarray(change + dome * c.sometimes(0.4, 0.1, 0.35) * c.spots(150, 0.04, radius))
