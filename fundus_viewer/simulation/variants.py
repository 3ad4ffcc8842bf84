"""Forms of atrophy that are easily missed: small and central, crowded, grey, streaked, or around the disc."""

from dataclasses import replace

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import blur
from fundus_viewer.simulation.anatomy import DISC_MM
from fundus_viewer.simulation.lesion import Lesion, Lobule, random_lobules
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.simulation.tissue import Tissue, tint
from fundus_viewer.study.terms import Modality


def small_central(c: Canvas) -> list[Lobule]:
    centre = c.near((0, 0), 0.15)
    return [(*c.near(centre, 0.12), c.log_between(0.22, 0.6)) for _ in range(int(c.rng.integers(1, 4)))]


def crowded(c: Canvas) -> list[Lobule]:
    """Many foci of like size that have just begun to merge."""
    centre = c.near((0, 0), 0.5)
    spread = c.between(0.8, 1.5)
    radius = c.between(0.25, 0.55)
    return [(*c.near(centre, spread), radius * c.log_between(0.6, 1.5)) for _ in range(int(c.rng.integers(14, 40)))]


def around_the_disc(c: Canvas) -> list[Lobule]:
    """A macular lesion that reaches the disc, and may surround it."""
    bridge = [(*c.near((x, -0.2), 0.5), c.between(0.6, 1.7)) for x in (1.2, 2.4, 3.4)]
    collar = [(*c.near(DISC_MM, 0.6), c.between(0.9, 2)) for _ in range(int(c.rng.integers(0, 5)))]
    return random_lobules(c) + bridge + collar


def at_the_edge(c: Canvas) -> list[Lobule]:
    """A lesion that runs out of the image."""
    angle = c.between(0, 2 * np.pi)
    way = np.array([np.cos(angle), np.sin(angle)]) * c.span
    places = (c.centre + way * c.between(0.15, 0.6) for _ in range(int(c.rng.integers(3, 10))))
    return random_lobules(c) + [(*c.near((float(x), float(y)), 0.9), c.log_between(0.4, 1.8)) for x, y in places]


def varied_atrophy(c: Canvas, tissue: Tissue, lesion: Lesion, modality: Modality) -> Tissue:
    """The same tissue, whose atrophy may be grey in parts and crossed by the choroid's vessels."""
    change = tissue.atrophic - tissue.healthy
    level = blur(change[len(change) // 2], 0.3 / c.mm_per_px)
    rim = tissue.rim
    if modality is Modality.FAF and c.chance(0.4):
        change = change + _grey_parts(c, lesion) * (-level - c.between(0.25, 0.55)).clip(0)
        rim = rim + c.sometimes(0.6, 0.05, 0.3) * (1 + 0.7 * c.noise(0.13))  # trickling has a granular, bright margin
    if modality is Modality.NIR and c.chance(0.35):  # a dim lesion that shows chiefly by the choroid's broad bands
        bands = np.tanh(c.streaks(c.between(0.08, 0.22), c.between(1.2, 4))) * c.patches(c.between(2, 5))
        dimmed = np.minimum(c.between(0.22, 0.4) / level.clip(0.1), 1)
        change = change * dimmed + c.between(0.08, 0.25) * bands
        level = level * dimmed
    if modality is Modality.NIR and c.chance(0.2):  # faint foci, speckled with bright crystals
        faint = _some_lobules(c, lesion, 0.3)
        crystals = c.between(0.2, 0.6) * c.spots(900, 0.03, 2.5) * c.patches(0.8)
        change = change + faint * (crystals - (level - c.between(0.13, 0.25)).clip(0))
    if c.chance(0.4):
        threads = c.threads(c.between(0.04, 0.13), c.between(0.6, 2.5)) * c.patches(c.between(1, 3))
        threads *= np.clip(-lesion.onset / 0.15, 0.3, 1)
        if modality is Modality.CFP:
            change = change - tint(c, 0.25, 1, 1) * c.between(0.4, 1.3) * threads * level
        elif modality is Modality.NIR:
            change = change * (1 + c.between(-0.95, 0.5) * threads)
        else:
            change = change * (1 - c.between(0.35, 0.95) * threads)
    return replace(tissue, atrophic=tissue.healthy + change, rim=rim)


def _some_lobules(c: Canvas, lesion: Lesion, share: float) -> Array:
    chosen = (c.rng.random(256) < share).astype(np.float32)
    return blur(chosen[lesion.lobule], c.between(0.02, 0.1) / c.mm_per_px)


def _grey_parts(c: Canvas, lesion: Lesion) -> Array:
    """On [0, 1]: all of the lesion, some of its lobules, or patches of it."""
    if c.chance(0.35):
        return c.zeros() + 1
    if c.chance(0.6):
        return _some_lobules(c, lesion, 0.5)
    return np.asarray(0.5 + 0.5 * np.tanh(c.between(2, 8) * c.noise(c.between(1.2, 3))))
