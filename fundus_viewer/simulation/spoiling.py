"""Spoil an image as a bad sitting would, and measure how much was lost."""

from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Array, Mask, Pixels
from fundus_viewer.imaging.basics import blur, blur_within, erode, grey, unit_range
from fundus_viewer.simulation.texture import Canvas


class Damage(NamedTuple):
    """What was added to an image's own flaws."""

    blur_mm: float
    """The standard deviation of a Gaussian."""
    fading: float
    """The share of the detail's contrast that haze or overexposure took, on [0, 1]."""
    grain: float
    """The noise, as a share of the image's level and of the contrast that is left."""


def spoiled(c: Canvas, pixels: Pixels, frame: Mask) -> tuple[Pixels, Damage]:
    """With one or more of blur, haze, overexposure, darkness and noise, from slight to ruinous."""
    flaws = c.rng.random(5) < 0.13
    flaws[c.rng.choice(5, p=(0.3, 0.22, 0.18, 0.12, 0.18))] = True
    blurred, hazy, overexposed, dark, noisy = flaws
    sound = unit_range(pixels)
    level = float(np.median(grey(sound)[frame])) + 0.01
    image = sound
    if hazy:
        veil = c.between(0.9, 1.25) * np.median(sound[frame], axis=0) if c.chance(0.4) else c.between(level, 0.95)
        image = image + (1 - c.log_between(0.06, 0.8)) * (np.asarray(veil, np.float32) - image)
    if overexposed:
        image = image * c.between(0.7, 1.5) / level if c.chance(0.6) else image + c.between(0.6, 1.1) - level
        image = image.clip(0, 1) if c.chance(0.8) else sound ** c.log_between(0.1, 0.6)
    kept = _contrast_kept(sound, image, frame)
    blur_mm = c.log_between(0.025, 0.3) if blurred else 0.0
    if blurred:
        within = frame if image.ndim == 2 else np.dstack([frame] * 3)
        image = blur_within(image, within, blur_mm / c.mm_per_px)
    if dark:
        image = image * c.log_between(0.03, 0.5)
    noise = c.log_between(0.02, 0.3) * float(grey(image)[frame].mean()) * 2 if noisy else c.sometimes(0.6, 0, 0.012)
    grain = blur(c.rng.standard_normal(image.shape, np.float32), c.between(0.3, 0.8))
    result = np.rint(255 * (image + noise * grain)).clip(1, 255).astype(np.uint8)
    result[~frame] = 0
    error = blur(grey(unit_range(result) - image.clip(1 / 255, 1)) * frame, 0.8)
    relative = float(error[frame].std()) / (float(grey(image)[frame].mean()) + 0.004)
    return result, Damage(blur_mm, 1 - kept, relative / max(kept, 0.05))


def _contrast_kept(before: Array, after: Array, frame: Mask) -> float:
    """The slope of one image's log detail against the other's."""
    inner = erode(frame, 5)
    logs = (np.log(grey(image) + 0.05) for image in (before, after))
    old, new = ((log - blur(log, 2.5))[inner] for log in logs)
    return float(np.clip(old @ new / (old @ old + 1e-9), 0, 1))
