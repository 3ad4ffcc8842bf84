"""A simulated eye whose border moves faster in some places than in others."""

from dataclasses import replace

import numpy as np

from fundus_viewer.simulation.eye import SimulatedEye
from fundus_viewer.simulation.lesion import Lesion, random_lesion
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.study.terms import Modality

UNEVENNESS = 0.45
"""The standard deviation of the logarithm of the speed, over one retina."""

CENTRE_SPEED = 0.10
OUTER_SPEED = 0.24
OUTER_MM = 3.5
"""A border moves by so many mm a year at the fovea, and this far from it (PMC8558522)."""

USUAL_SPEED = 0.15
"""What that gives 1.25 mm from the fovea, where an advance of 1 mm is one of 1 mm."""


class UnevenEye(SimulatedEye):
    """Its lesion has `first_mm2` at an advance of 0. Beyond that, each place has a speed of its own."""

    def __init__(self, canvas: Canvas, modality: Modality, first_mm2: float) -> None:
        self._first_mm2 = first_mm2
        super().__init__(canvas, modality)

    def _draw_lesion(self) -> Lesion:
        c = self.canvas
        lesion = random_lesion(c)
        ahead = lesion.onset - lesion.advance_for(self._first_mm2 / c.mm_per_px**2)
        by_place = np.interp(c.distance((0, 0)), (0, OUTER_MM), (CENTRE_SPEED, OUTER_SPEED)) / USUAL_SPEED
        speed = by_place * np.exp(UNEVENNESS * c.noise(c.between(1.5, 3.5)))
        return replace(lesion, onset=(ahead / speed).astype(np.float32))
