"""The size and shape of one visit's lesion."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.imaging.basics import sample_mask
from fundus_viewer.study.frames import move
from fundus_viewer.study.records import IDENTITY, Frame, as_affine
from fundus_viewer.study.terms import Eye

ETDRS_RADII_MM = (0.5, 1.5, 3.0)
ETDRS_FIELDS = (
    "centre",
    *(f"{ring}_{side}" for ring in ("inner", "outer") for side in ("superior", "inferior", "nasal", "temporal")),
)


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
    """From the fovea to the nearest lesion; 0 if it is involved."""
    fovea_involved: bool | None = None
    etdrs_mm2: tuple[float, ...] | None = None
    """In the order of `ETDRS_FIELDS`."""


def counted(outline: Mask, frame: Frame) -> Mask:
    """The outline less what lies on the disc's side of the dividing line."""
    if frame.divider is None:
        return outline
    (x0, y0), (x1, y1) = frame.divider
    y, x = np.ogrid[: outline.shape[0], : outline.shape[1]]
    return np.asarray(outline & ((x1 - x0) * (y - y0) <= (y1 - y0) * (x - x0)))


def to_reference(frame: Frame) -> Affine:
    return np.linalg.inv(as_affine(frame.matrix or IDENTITY))


def mm2_per_pixel(frame: Frame) -> float | None:
    return frame.scale and frame.scale.x * frame.scale.y * 1e-6 * abs(float(np.linalg.det(to_reference(frame))))


def measure_lesion(lesion: Mask, frame: Frame, eye: Eye | None) -> LesionMeasures:
    """Measure in the reference visit's frame and scale, beyond its edge too."""
    left, top, width, height = cv2.boundingRect(lesion.view(np.uint8))
    crop = lesion[top : top + height, left : left + width]
    area_px = int(np.count_nonzero(crop))
    reference_px = area_px * abs(float(np.linalg.det(to_reference(frame))))
    pixel_mm2, knows_fields = mm2_per_pixel(frame), bool(frame.fovea and frame.scale and eye)
    if not area_px:
        nothing = pixel_mm2 and 0.0
        fields = (0.0,) * len(ETDRS_FIELDS) if knows_fields else None
        return LesionMeasures(0, 0, 0, nothing, nothing, None, None, frame.fovea and False, fields)

    x, y = (round(axis) for axis in frame.fovea or (-1, -1))
    involved = frame.fovea and bool(0 <= y < lesion.shape[0] and 0 <= x < lesion.shape[1] and lesion[y, x])
    foci = cv2.connectedComponents(crop.astype(np.uint8))[0] - 1
    sx, sy = (frame.scale.x / 1000, frame.scale.y / 1000) if frame.scale else (1.0, 1.0)
    to_mm = np.diag([sx, sy, 1]) @ to_reference(frame)
    crop_to_mm = to_mm @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
    square, origin, step = _on_square_pixels(crop, crop_to_mm)
    area, perimeter = reference_px * sx * sy, crofton_perimeter(square) * step
    circularity = min(4 * np.pi * area / perimeter**2, 1) if perimeter else None
    if not pixel_mm2:
        return LesionMeasures(area_px, reference_px, foci, circularity=circularity, fovea_involved=involved)

    distance, fields = None, None
    if frame.fovea and square.any():
        rows, columns = np.nonzero(square)
        fovea = move(to_mm, frame.fovea)
        dx = columns.astype(np.float32) * np.float32(step) + np.float32(origin[0] - fovea[0])
        dy = rows.astype(np.float32) * np.float32(step) + np.float32(origin[1] - fovea[1])
        squared = dx * dx + dy * dy
        distance = 0.0 if involved else max(float(np.sqrt(squared.min())) - step / 2, step / 2)
        fields = tuple((_etdrs_counts(dx, dy, squared, eye) * area / len(rows)).tolist()) if eye else None
    return LesionMeasures(area_px, reference_px, foci, area, perimeter, circularity, distance, involved, fields)


def crofton_perimeter(mask: Mask) -> float:
    """From how often lines in four directions cross the border, in pixels."""
    m = np.pad(mask, 1)
    straight = np.count_nonzero(m[1:] != m[:-1]) + np.count_nonzero(m[:, 1:] != m[:, :-1])
    diagonal = np.count_nonzero(m[1:, 1:] != m[:-1, :-1]) + np.count_nonzero(m[1:, :-1] != m[:-1, 1:])
    return float(np.pi / 8 * (straight + diagonal / np.sqrt(2)))


def _on_square_pixels(crop: Mask, to_mm: Affine) -> tuple[Mask, Point, float]:
    """The mask on an upright grid of square pixels, with its first pixel's place and the pixels' side.

    The side is the longer of the mask's own: finer pixels would show its steps, and lengthen the border.
    """
    rows, columns = crop.shape
    corners = to_mm @ [[-2, columns + 1, -2, columns + 1], [-2, -2, rows + 1, rows + 1], [1, 1, 1, 1]]
    low, high = corners[:2].min(axis=1), corners[:2].max(axis=1)
    step = float(np.linalg.svd(to_mm[:2, :2], compute_uv=False).max())
    grid_to_mm = np.array([[step, 0, low[0]], [0, step, low[1]], [0, 0, 1]])
    shape = tuple(np.ceil((high - low)[::-1] / step).astype(int) + 1)
    return sample_mask(crop, np.linalg.inv(to_mm) @ grid_to_mm, shape), (low[0], low[1]), step


def _etdrs_counts(dx: Array, dy: Array, squared: Array, eye: Eye) -> Array:
    """Nasal is towards the disc: to the right in a right eye."""
    ring = np.sum([squared > radius**2 for radius in ETDRS_RADII_MM], axis=0, dtype=np.uint8)
    temporal = (dx < 0) if eye is Eye.OD else (dx > 0)
    side = np.where(np.abs(dy) > np.abs(dx), (dy > 0).view(np.uint8), temporal.view(np.uint8) + 2)
    counts = np.bincount(ring * 4 + side, minlength=12)
    return np.concatenate([[counts[:4].sum()], counts[4:12]])
