"""Where the optic disc is, and which eye that shows."""

import cv2
import numpy as np

from fundus_viewer.arrays import Mask
from fundus_viewer.imaging.field import Field
from fundus_viewer.study.terms import Eye

DISC_TO_FOVEA_MM = 4.76
"""Mean of a population; its standard deviation is 0.34 mm (PMC4577126)."""

OFF_CENTRE = 0.22
"""A disc this many field widths from the centre shows which eye it is."""

LEAST_FREE_POINTS = 8
PLAUSIBLE_RADII = (0.6, 1.6)
"""A fitted radius is believed within these multiples of the enclosing circle's."""

Circle = tuple[float, float, float]


def fit_circle(disc: Mask, field: Field) -> Circle | None:
    """Through the disc's own border, not where the frame cuts it."""
    lines, _ = cv2.findContours(disc.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    if not lines:
        return None
    points = max(lines, key=len).reshape(-1, 2).astype(float)
    (x, y), enclosing = cv2.minEnclosingCircle(points.astype(np.float32))
    rim = np.column_stack(field.rim[::-1]).astype(np.int32)
    free = points[[len(rim) > 2 and cv2.pointPolygonTest(rim, tuple(point), False) > 0 for point in points]]
    if len(free) >= LEAST_FREE_POINTS:
        cx, cy, rest = np.linalg.lstsq(np.column_stack([2 * free, np.ones(len(free))]), (free**2).sum(axis=1))[0]
        radius = float(np.sqrt(max(rest + cx**2 + cy**2, 0)))
        if PLAUSIBLE_RADII[0] * enclosing < radius < PLAUSIBLE_RADII[1] * enclosing:
            return float(cx), float(cy), radius
    return x, y, enclosing


def eye_shown(side: float) -> Eye | None:
    return None if abs(side) < OFF_CENTRE else Eye.OD if side > 0 else Eye.OS
