"""One simulated eye, photographed at any stage of its disease."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Pixels, Point
from fundus_viewer.imaging.basics import sample
from fundus_viewer.simulation.anatomy import DISC_MM, Anatomy, random_anatomy
from fundus_viewer.simulation.camera import photograph, random_frame
from fundus_viewer.simulation.lesion import Lesion, random_lesion
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.simulation.tissue import TISSUES, Tissue
from fundus_viewer.study.terms import Modality

MM_PER_DEGREE = 0.293
NO_LESION = -50.0
"""An advance at which no lesion has begun."""

DISC_TRANSLUCENCY = 0.3
"""How much of the retina's texture shows on the disc."""


@dataclass(frozen=True)
class SimulatedVisit:
    """`lesion`, `disc` and `crescent` give the share of each pixel that is covered, on [0, 1]."""

    pixels: Pixels
    modality: Modality
    lesion: Array
    disc: Array
    crescent: Array
    transform: Affine
    """From the eye's canvas to this image."""


@dataclass(frozen=True)
class Appearance:
    """An eye before any camera has seen it, with the share of each pixel that its parts cover."""

    log_image: Array
    """(channels, rows, columns)."""
    lesion: Array
    disc: Array
    crescent: Array


class SimulatedEye:
    """A right eye with a lesion. Everything about it follows from the canvas's random generator."""

    def __init__(self, canvas: Canvas, modality: Modality) -> None:
        self.canvas = canvas
        self.modality = modality
        self.anatomy = self._draw_anatomy()
        lesion = self._draw_lesion()
        outside_disc = np.maximum(self.anatomy.disc, self.anatomy.crescent) < 0
        self.lesion = replace(lesion, onset=np.where(outside_disc, lesion.onset, np.maximum(lesion.onset, 9)))
        self._unbounded_onset = lesion.onset
        self._tissue = self._draw_tissue(lesion)
        self._rim_mm = canvas.between(0.05, 0.22)
        self._crescent_gain = canvas.between(0.6, 1.6)

    def _draw_anatomy(self) -> Anatomy:
        return random_anatomy(self.canvas)

    def _draw_lesion(self) -> Lesion:
        return random_lesion(self.canvas)

    def _draw_tissue(self, lesion: Lesion) -> Tissue:
        return TISSUES[self.modality](self.canvas, self.anatomy, lesion)

    def appearance(self, advance: float) -> Appearance:
        """The eye once its lesion's border has moved `advance` mm outwards."""
        c = self.canvas
        tissue = self._tissue
        eye = self.anatomy
        inside = advance - self._unbounded_onset
        slope: Array = cv2.magnitude(*(cv2.Sobel(inside, -1, dx, 1 - dx, scale=1 / 8) for dx in (0, 1))) / c.mm_per_px
        inside /= cv2.blur(slope, (3, 3)).clip(0.3, 3)
        atrophy = 0.5 + 0.5 * np.tanh(inside / (0.45 * c.mm_per_px + tissue.border_mm))
        atrophy = np.maximum(atrophy, self._crescent_gain * c.cover(eye.crescent, 0.025))
        within = np.maximum(inside, eye.crescent)
        falling = np.minimum(within, 0) / self._rim_mm
        rim = np.exp(falling.clip(-30))
        image = tissue.healthy + tissue.rim * rim
        image = image + atrophy * (tissue.atrophic - image)
        image += c.cover(eye.disc, tissue.disc_border_mm) * (tissue.disc + DISC_TRANSLUCENCY * tissue.healthy - image)
        image += tissue.vessels
        disc = c.cover(eye.disc)
        crescent = c.cover(eye.crescent)
        return Appearance(image, c.cover(inside) * (1 - np.maximum(disc, crescent)), disc, crescent * (1 - disc))

    def visit(self, advance: float, flaws: float = 1.0, transform: Affine | None = None) -> SimulatedVisit:
        """A photograph of `appearance(advance)`. Without a transform it gets a random frame."""
        eye = self.appearance(advance)
        image = eye.log_image
        truths = [eye.lesion, eye.disc, eye.crescent]
        shape = eye.disc.shape
        if transform is None:
            transform = np.eye(3)
            frame = random_frame(self.canvas, self.modality)
        else:
            back = np.linalg.inv(transform)
            image = np.stack([sample(channel, back, shape, None) for channel in image])
            truths = [sample(truth, back, shape) for truth in truths]
            frame = sample(np.ones_like(eye.disc), back, shape) > 0.99
        lesion, disc, crescent = (truth * frame for truth in truths)
        pixels = photograph(self.canvas, image, self.modality, frame, flaws)
        return SimulatedVisit(pixels, self.modality, lesion, disc, crescent, transform)

    def series(self, areas_mm2: list[float], flaws: float = 0.5) -> list[SimulatedVisit]:
        """A visit for each area."""
        return self.visits([self.lesion.advance_for(area / self.canvas.mm_per_px**2) for area in areas_mm2], flaws)

    def visits(self, advances: list[float], flaws: float = 0.5) -> list[SimulatedVisit]:
        """The first is in the canvas's frame; the eye moves between the others."""
        return [self.visit(one, flaws, self._movement() if n else np.eye(3)) for n, one in enumerate(advances)]

    def _movement(self) -> Affine:
        c = self.canvas
        turn: Array = cv2.getRotationMatrix2D((c.size / 2, c.size / 2), c.between(-3.5, 3.5), c.between(0.97, 1.03))
        turn[:, 2] += c.rng.uniform(-0.04, 0.04, 2) * c.size
        return np.vstack([turn, (0, 0, 1)])


def random_canvas(rng: np.random.Generator, size: int) -> Canvas:
    """A field of 15° to 55°, mostly about 30°, on the macula or now and then on the disc."""
    degrees = rng.uniform(15, 55) if rng.random() < 0.35 else rng.uniform(19, 34)
    aim: Point = DISC_MM if rng.random() < 0.08 else (rng.uniform(-0.3, 1.2), 0.0)
    x, y = rng.normal(aim, 0.5)
    return Canvas(rng, size, float(degrees * MM_PER_DEGREE), (float(x), float(y)))


def random_visit(canvas: Canvas, modality: Modality, healthy: float = 0.2) -> SimulatedVisit:
    """One image of a new eye, which has no lesion with probability `healthy`."""
    return SimulatedEye(canvas, modality).visit(NO_LESION if canvas.chance(healthy) else 0.0)
