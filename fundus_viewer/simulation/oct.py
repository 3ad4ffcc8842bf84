"""One simulated eye on other devices: in another modality, and as an OCT volume."""

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array
from fundus_viewer.imaging.basics import blur
from fundus_viewer.imaging.scan_pattern import moved
from fundus_viewer.simulation.anatomy import Anatomy
from fundus_viewer.simulation.eye import SimulatedEye
from fundus_viewer.simulation.lesion import Lesion
from fundus_viewer.study.terms import Modality
from fundus_viewer.study.volumes import Volume

DEPTH_UM = 1400

INNER_LAYERS = ((0.3, 105), (0.55, 140), (0.8, 80), (1.0, 135))
"""From the ganglion cells to the outer plexiform layer: where each ends as a share of all, and its grey."""


class SameEye(SimulatedEye):
    """Another eye's vessels, disc and lesion, as another modality shows them."""

    def __init__(self, eye: SimulatedEye, modality: Modality) -> None:
        self._original = eye
        super().__init__(eye.canvas, modality)

    def _draw_anatomy(self) -> Anatomy:
        return self._original.anatomy

    def _draw_lesion(self) -> Lesion:
        return self._original.lesion


def raster(size: int, scans: int, share: float = 2 / 3) -> Array:
    """Level B-scans over a square in the middle of an image, from the lowest up, as a Spectralis takes them."""
    low, high = (size - 1) / 2 + np.array([-0.5, 0.5]) * share * size
    heights = np.linspace(high, low, scans) if scans > 1 else [(low + high) / 2]
    return np.array([[(low, y), (high, y)] for y in heights])


class SimulatedOct:
    """The layers of a simulated eye. Thicknesses are in µm, on the eye's canvas."""

    def __init__(self, eye: SimulatedEye) -> None:
        self._eye = eye
        c = eye.canvas
        radius = c.distance((0, 0))
        pit = c.blob((0, 0), c.between(0.42, 0.65))
        self._fibres = (1 - pit) * (8 + 4 * radius + 70 * np.exp(np.minimum(eye.anatomy.disc, 0) / 1.2))
        parafovea = 105 + c.between(60, 90) * np.exp(-(((radius - 0.9) / 1.5) ** 2))
        self._inner = parafovea * (1 - c.between(0.8, 0.97) * pit) * (1 + 0.03 * c.noise(1.5))
        self._nuclei = c.between(55, 70) + c.between(40, 60) * c.blob((0, 0), 0.7)
        self._choroid = c.between(130, 300)

    def volume(
        self, advance: float, lines: Array, transform: Affine | None = None, rows: int = 248, columns: int = 256
    ) -> Volume:
        """Along `lines` of the photograph that `transform` leads to from the canvas."""
        c = self._eye.canvas
        anatomy = self._eye.anatomy
        on_canvas = lines if transform is None else moved(lines, np.linalg.inv(transform))
        along = (np.arange(columns)[:, None] + 0.5) / columns
        points = (on_canvas[:, :1] + along * (on_canvas[:, 1:] - on_canvas[:, :1])).astype(np.float32)

        def under(image: Array) -> Array:
            """(scans, 1, columns)."""
            values = cv2.remap(image, points[..., 0], points[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            return values[:, None]

        share = c.cover(advance - self._eye.lesion.onset)
        atrophy = under(share)
        retina = 1 - under(c.cover(anatomy.disc, 0.05))
        drusen = 60 * under(anatomy.drusen).clip(0, 1) * (1 - atrophy)
        sinking = under(blur(share, 0.18 / c.mm_per_px))

        bend = c.between(-60, 200) * (2 * along.T - 1) ** 2 + c.between(-100, 100) * along.T
        membrane = (0.5 * DEPTH_UM - bend + c.rng.normal(0, 12, (len(lines), 1, 1))).astype(np.float32)
        pigment = membrane - drusen - 10 - 22 * (1 - atrophy)
        receptors = pigment - 42 * (1 - sinking)
        nuclei = receptors - under(self._nuclei) * (1 - 0.7 * sinking)
        inner = under(self._inner) * retina
        surface = nuclei - inner - under(self._fibres) + 350 * under(c.cover(anatomy.cup, 0.15))

        depth = (np.arange(rows, dtype=np.float32)[:, None] + 0.5) * (DEPTH_UM / rows)
        below = np.maximum(depth - membrane, 0)
        vessels = (0.5 + 0.4 * under(anatomy.choroid) * np.sin(below / 25)).clip(0, 1.5)
        choroid = 120 - 35 * vessels * (below < self._choroid)
        grey = choroid * np.exp(-below / (330 + 500 * atrophy)) + 65 * atrophy * np.exp(-below / 900)
        layers: list[tuple[Array, Array | float]] = [
            (membrane, 150),
            (membrane - drusen, 215 - 25 * atrophy),
            (pigment, 165 - 60 * sinking),
            (receptors, 65),
        ]
        layers += [(nuclei - inner * (1 - end), shade) for end, shade in reversed(INNER_LAYERS)]
        for bottom, shade in [*layers, (nuclei - inner, 195)]:
            grey = np.where(depth < bottom, shade, grey)
        grey = grey * (1 - 0.45 * under(anatomy.vessels).clip(0, 1) * (depth > nuclei))
        grey = retina * grey + (1 - retina) * 170 * np.exp(-np.maximum(depth - surface, 0) / 400)
        grey = np.where(depth < surface, 0, grey) * c.rng.uniform(0.85, 1.05, (len(lines), 1, 1))
        scans = np.stack([blur(scan, 0.7) for scan in grey.astype(np.float32)])
        scans += 12 + 11 * c.rng.standard_normal(scans.shape, np.float32)
        magnification = 1 if transform is None else np.linalg.det(transform) ** 0.5
        return Volume(scans.clip(0, 255).astype(np.uint8), lines, DEPTH_UM / rows, 1000 * c.mm_per_px / magnification)
