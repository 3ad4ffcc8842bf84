"""The structures of one simulated eye, before any modality gives them a brightness."""

from dataclasses import dataclass

import numpy as np

from fundus_viewer.arrays import Array, Point
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.simulation.vessels import draw_vessels

DISC_MM: Point = (4.6, -0.45)


@dataclass(frozen=True)
class Anatomy:
    """`disc`, `cup` and `crescent` are distances inside their borders, in mm."""

    disc: Array
    cup: Array
    crescent: Array
    vessels: Array
    choroid: Array
    drusen: Array
    specks: Array


def random_anatomy(c: Canvas, twigs: bool = False) -> Anatomy:
    """`twigs` adds the small vessels that converge on the fovea."""
    centre = c.near(DISC_MM, 0.25)
    radius = c.between(0.68, 1.05)
    tilt = c.between(-0.6, 0.6)
    oval = c.between(0.93, 1.18) + c.sometimes(0.12, 0, 0.3)
    disc = radius - c.oval_distance(centre, tilt, oval) + c.between(0, 0.018) * c.noise(0.6)
    cup = radius * c.between(0.15, 0.7) - c.distance(c.near((centre[0] - 0.1, centre[1]), 0.07))

    reach = c.log_between(0.08, 0.9) if c.chance(0.6) else 0.0
    side = np.pi + c.rng.normal(0, 0.6)
    shift = reach * c.between(0.3, 0.8)
    around = centre[0] + shift * np.cos(side).item(), centre[1] + shift * np.sin(side).item()
    crescent = radius + reach - 1.15 * shift - c.distance(around) + reach * c.between(0.03, 0.2) * c.noise(0.45)

    bands = np.tanh(c.streaks(c.between(0.07, 0.2), c.between(0.8, 3)))
    crossing = np.tanh(c.streaks(c.between(0.05, 0.14), c.between(0.3, 1.5)))
    blend = c.patches(2.5)
    drusen = c.zeros()
    if c.chance(0.6):
        drusen += c.spots(int(c.log_between(5, 300)), c.between(0.03, 0.08), c.between(0.8, 3))
        drusen += c.spots(int(c.log_between(1, 50)), c.between(0.08, 0.2), c.between(0.6, 2))
    return Anatomy(
        disc=disc,
        cup=cup + 0.05 * c.noise(0.25),
        crescent=crescent if reach else c.zeros() - 9,
        vessels=draw_vessels(c, (centre[0] + c.between(0, 0.25), centre[1]), twigs),
        choroid=1.5 * (blend * bands + (1 - blend) * crossing),
        drusen=drusen,
        specks=c.spots(int(c.log_between(1, 120)), c.between(0.02, 0.05), c.between(0.8, 2.5)),
    )
