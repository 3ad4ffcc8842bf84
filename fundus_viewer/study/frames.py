"""The frame in which a visit is measured, and the measures that come of it."""

from dataclasses import dataclass

import numpy as np

from fundus_viewer.arrays import Affine, Mask, Point
from fundus_viewer.study.records import IDENTITY, Line, Matrix, Record, Scale, as_affine, as_matrix
from fundus_viewer.study.terms import FoveaSource


def move(transform: Affine, point: Point) -> Point:
    x, y, _ = np.asarray(transform) @ (*point, 1)
    return float(x), float(y)


def magnification(matrix: Matrix) -> float:
    """How many of a visit's pixels one of the reference's spans."""
    a, b, _, c, d, _ = matrix
    return float(abs(a * d - b * c) ** 0.5)


class Fovea(Record):
    point: Point
    source: FoveaSource
    error_px: float | None = None
    """The radius that holds the true fovea 95 times in 100. None where the point is taken as it is."""

    def moved(self, transform: Affine) -> Fovea:
        error_px = self.error_px and self.error_px * magnification(as_matrix(transform))
        return Fovea(point=move(transform, self.point), source=self.source, error_px=error_px)


class Frame(Record):
    """All that turns an outline's pixels into measures. Points are in the outline's own image."""

    matrix: Matrix | None = None
    """From the reference. None for a visit that is not aligned, and so is measured in its own frame."""
    scale: Scale | None = None
    """Of the reference, or of the visit itself if it is not aligned."""
    fovea: Fovea | None = None
    divider: Line | None = None
    """A line with the peripapillary atrophy on its clockwise side."""

    @property
    def to_reference(self) -> Affine:
        return np.linalg.inv(as_affine(self.matrix or IDENTITY))

    @property
    def um_per_px(self) -> float | None:
        """Of the visit's own pixels."""
        return self.scale and self.scale.mean / magnification(self.matrix or IDENTITY)

    @property
    def fovea_error_mm(self) -> float | None:
        side = self.um_per_px
        return self.fovea.error_px * side / 1000 if self.fovea and self.fovea.error_px and side else None

    def mm2(self, pixels: float) -> float | None:
        """The area of so many of the visit's own pixels."""
        side = self.um_per_px
        return None if side is None else pixels * (side / 1000) ** 2

    def counted(self, outline: Mask) -> Mask:
        """The outline less what lies on the disc's side of the dividing line."""
        if self.divider is None:
            return outline
        (x0, y0), (x1, y1) = self.divider
        y, x = np.ogrid[: outline.shape[0], : outline.shape[1]]
        return np.asarray(outline & ((x1 - x0) * (y - y0) <= (y1 - y0) * (x - x0)))


class Basis(Record):
    """What the aligned visits of a series are measured by. It stays as it is while a signature rests on it."""

    reference: int
    scale: Scale | None
    scale_from: int | None
    """The visit that stated the scale. None if it was pooled from marks, or there is none."""
    estimate: Fovea | None
    """The fovea as the OCT or the images show it, in the reference's pixels."""


@dataclass(frozen=True)
class LesionMeasures:
    """None is unknown: there is no scale, no fovea, or no lesion to measure."""

    area_px: int
    reference_px: float
    """The area in pixels of the reference visit."""
    foci: int
    area_mm2: float | None = None
    perimeter_mm: float | None = None
    circularity: float | None = None
    fovea_mm: float | None = None
    """From the fovea to the nearest lesion; 0 if it lies in one."""
    fovea_involved: bool | None = None
    """None too where the lesion's border lies within the fovea's error."""
    etdrs_mm2: tuple[float, ...] | None = None
    """In the order of `measures.lesion.ETDRS_FIELDS`."""
