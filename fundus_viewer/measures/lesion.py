"""The size and shape of one visit's lesion."""

from dataclasses import replace

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.imaging.basics import sample_mask
from fundus_viewer.study.frames import Fovea, Frame, LesionMeasures, move
from fundus_viewer.study.terms import Eye

ETDRS_RADII_MM = (0.5, 1.5, 3.0)
"""The grid's circles have diameters of 1, 3 and 6 mm (DICOM PS3.17 UU.5)."""

ETDRS_FIELDS = (
    "centre",
    *(f"{ring}_{side}" for ring in ("inner", "outer") for side in ("superior", "inferior", "nasal", "temporal")),
)


def measure_lesion(lesion: Mask, frame: Frame, eye: Eye | None) -> LesionMeasures:
    """Measure in the reference visit's frame and scale, beyond its edge too."""
    left, top, width, height = cv2.boundingRect(lesion.view(np.uint8))
    crop = lesion[top : top + height, left : left + width]
    area_px = int(np.count_nonzero(crop))
    if not area_px:
        return _no_lesion(frame, eye)

    to_reference = frame.to_reference
    reference_px = area_px * abs(float(np.linalg.det(to_reference)))
    mm_x, mm_y = (frame.scale.x / 1000, frame.scale.y / 1000) if frame.scale else (1.0, 1.0)
    to_mm = np.diag([mm_x, mm_y, 1]) @ to_reference
    crop_to_mm = to_mm @ np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
    square, origin, step = _on_square_pixels(crop, crop_to_mm)
    area = reference_px * mm_x * mm_y
    perimeter = crofton_perimeter(square) * step
    measures = LesionMeasures(
        area_px=area_px,
        reference_px=reference_px,
        foci=cv2.connectedComponents(crop.astype(np.uint8))[0] - 1,
        circularity=min(4 * np.pi * area / perimeter**2, 1) if perimeter else None,
        fovea_involved=frame.fovea and _involved(lesion, frame.fovea),
    )
    if frame.scale is None:
        return measures
    measures = replace(measures, area_mm2=area, perimeter_mm=perimeter)
    if frame.fovea is None or not square.any():
        return measures

    rows, columns = np.nonzero(square)
    fovea_x, fovea_y = move(to_mm, frame.fovea.point)
    dx = columns.astype(np.float32) * np.float32(step) + np.float32(origin[0] - fovea_x)
    dy = rows.astype(np.float32) * np.float32(step) + np.float32(origin[1] - fovea_y)
    squared = dx * dx + dy * dy
    outside_by = max(float(np.sqrt(squared.min())) - step / 2, step / 2)
    distance = 0.0 if _covers(lesion, frame.fovea.point) else outside_by
    placed_well = (frame.fovea_error_mm or 0) <= ETDRS_RADII_MM[0]  # else the centre itself may lie in another field
    fields = tuple((_etdrs_counts(dx, dy, squared, eye) * area / len(rows)).tolist()) if eye and placed_well else None
    return replace(measures, fovea_mm=distance, etdrs_mm2=fields)


def peripapillary_mm2(frame: Frame, crescent_px: int | None, divided_px: int) -> float | None:
    """The crescent, which is None where no disc is seen, and what lies beyond the dividing line."""
    if crescent_px is None and frame.divider is None:
        return None
    return frame.mm2((crescent_px or 0) + divided_px)


def _no_lesion(frame: Frame, eye: Eye | None) -> LesionMeasures:
    nothing = frame.mm2(0)
    fields = (0.0,) * len(ETDRS_FIELDS) if frame.fovea and frame.scale and eye else None
    involved = False if frame.fovea else None
    return LesionMeasures(0, 0.0, 0, nothing, nothing, fovea_involved=involved, etdrs_mm2=fields)


def _covers(lesion: Mask, point: Point) -> bool:
    x, y = round(point[0]), round(point[1])
    return bool(0 <= y < lesion.shape[0] and 0 <= x < lesion.shape[1] and lesion[y, x])


def _involved(lesion: Mask, fovea: Fovea) -> bool | None:
    """Said only if it is true of every place where the fovea may be."""
    if not fovea.error_px:
        return _covers(lesion, fovea.point)
    x, y = fovea.point
    reach = int(fovea.error_px) + 2
    rows = np.arange(lesion.shape[0])[max(round(y) - reach, 0) : max(round(y) + reach, 0)]
    columns = np.arange(lesion.shape[1])[max(round(x) - reach, 0) : max(round(x) + reach, 0)]
    possible = np.hypot(rows[:, None] - y, columns - x) <= max(fovea.error_px, 1)
    there = lesion[np.ix_(rows, columns)][possible]
    if not there.size or there.any() != there.all():
        return None
    return bool(there.all())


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
