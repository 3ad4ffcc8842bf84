"""The shape of a lesion at every stage of its growth."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.simulation.texture import Canvas

Lobule = tuple[float, float, float]
"""The x and y of its centre, and its radius, in mm."""


@dataclass(frozen=True)
class Lesion:
    """Lobules that spread outwards and merge."""

    onset: Array
    """How far the border must advance, in mm, to reach each pixel. At most 0 within the lesion as drawn."""

    lobule: Array
    """The number of the lobule that reaches each pixel first."""

    def advance_for(self, pixels: float) -> float:
        """The advance at which the lesion covers so many pixels."""
        rank = min(round(pixels), self.onset.size - 1)
        return float(np.partition(self.onset, rank, axis=None)[rank]) if rank else float(self.onset.min()) - 1


def random_lesion(
    c: Canvas, lobules: Callable[[Canvas], list[Lobule]] | None = None, walls: float = 0.45, lasting: float = 1.0
) -> Lesion:
    """Small, single, multifocal, confluent, ring-shaped or very large, by chance, unless `lobules` says where.

    `walls` is the chance of thin walls of living retina between the lobules, and `lasting` scales how
    long they hold out.
    """
    warp = c.between(0.02, 0.16)
    ragged = c.sometimes(0.7, 0.005, 0.05)
    x, y = (axis + warp * c.noise(c.between(0.8, 2)) + ragged * c.noise(c.between(0.2, 0.45)) for axis in c.grid)
    first = c.zeros() + 99  # the onset by the nearest lobule
    second = first.copy()  # and by the next
    lobule = np.zeros(first.shape, np.uint8)
    for number, (cx, cy, radius) in enumerate((lobules or random_lobules)(c)):
        stretch = c.log_between(0.85, 1.18)
        onset = cv2.magnitude((x - cx) * stretch, (y - cy) / stretch) - radius
        lobule[onset < first] = number
        later = np.maximum(first, onset)
        second = np.minimum(second, later)
        first = np.minimum(first, onset)
    if c.chance(walls):  # they outlast the lobules on both sides
        wall = np.exp(-(np.minimum((second - first) / c.between(0.06, 0.2), 5) ** 2))
        first += wall * (lasting * c.between(0.15, 0.6)) * c.patches(0.9)
    if c.chance(0.35):  # islands
        islands = 0.12 * (c.noise(c.between(0.35, 0.9)) - c.between(1.2, 2.2))
        first = np.maximum(first, islands + 0.05 * np.minimum(first, 0))
    if c.chance(0.3):  # a spared fovea, often at the end of a peninsula
        fx, fy = c.near((0, 0), 0.15)
        radius = c.between(0.25, 0.7)
        dx, dy = c.near((0, 0), 0.45)
        for step in range(int(c.rng.integers(1, 4))):
            first = np.maximum(first, radius * 0.8**step - cv2.magnitude(x - fx - step * dx, y - fy - step * dy))
    return Lesion(first, lobule)


def random_lobules(c: Canvas) -> list[Lobule]:
    centre = c.near((0, 0), 1.3 if c.chance(0.25) else 0.45)
    #            count    radius        spread
    kinds = [
        ((1, 4), (0.12, 0.5), (0.3, 1.2)),  # early
        ((1, 5), (0.6, 2.0), (0.2, 0.7)),  # single
        ((5, 26), (0.12, 0.65), (0.7, 1.6)),  # multifocal
        ((6, 22), (0.3, 1.1), (0.5, 1.3)),  # confluent
        ((6, 22), (0.5, 2.3), (1.0, 2.0)),  # very large
    ]
    count, radii, spreads = kinds[c.rng.choice(len(kinds), p=(0.07, 0.22, 0.25, 0.26, 0.2))]
    spread = c.between(*spreads)
    lobules = [(*c.near(centre, spread), c.log_between(*radii)) for _ in range(int(c.rng.integers(*count)))]
    satellites = int(c.sometimes(0.5, 1, 9))
    return lobules + [(*c.near(centre, spread + 0.9), c.log_between(0.1, 0.4)) for _ in range(satellites)]
