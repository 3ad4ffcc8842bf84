"""Whole regions of an outline: foci, holes and strokes."""

from collections.abc import Sequence

import cv2
import numpy as np

from fundus_viewer.arrays import Mask, Point
from fundus_viewer.imaging.basics import dilate, region_at
from fundus_viewer.imaging.field import Field

HUGGING_REACH = 0.45
"""A focus that touches the disc and ends within this many disc diameters of it, about 0.8 mm, is peripapillary.
The limit is our own: published grading leaves it to the reader, who here draws the dividing line."""

TOUCHING_GAP = 0.036
"""A focus this many disc diameters from it, about 65 µm, touches it: the disc's own border is no surer."""

DISC_MARGIN = 0.03
"""The blurred edge of the disc and its crescent, in their diameters."""

FRAME_CONTACT = 0.015
"""A lesion reaches the frame if they share this part of the field's width: 0.13 mm at 30°, half the least focus."""


def bounds(mask: Mask, margin: int = 0) -> tuple[slice, slice]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(max(y - margin, 0), y + height + margin), slice(max(x - margin, 0), x + width + margin)


def without_specks(mask: Mask, least_px: float) -> Mask:
    kept = np.zeros_like(mask)
    box = bounds(mask)
    if mask[box].size:
        _, foci, stats, _ = cv2.connectedComponentsWithStats(mask[box].astype(np.uint8))
        kept[box] = mask[box]
        for number in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] < least_px) + 1:
            x, y, width, height = stats[number, :4]
            speck = np.s_[y : y + height, x : x + width]
            kept[box][speck] &= foci[speck] != number
    return kept


def no_lesion_zone(disc_and_crescent: Mask) -> Mask:
    """The two planes as one, with a margin for their blurred edge."""
    both: Mask = disc_and_crescent[0] | disc_and_crescent[1]
    margin = round(DISC_MARGIN * max(both[bounds(both)].shape))
    if margin:
        box = bounds(both, margin)
        both[box] = dilate(both[box].copy(), margin)
    return both


def around_disc(lesion: Mask, disc: Mask) -> tuple[Mask, bool]:
    """The foci that hug the disc, and whether a focus that reaches further merges with it too."""
    apart = np.zeros_like(lesion)
    diameter = max(disc[bounds(disc)].shape)
    reach = round(HUGGING_REACH * diameter)
    box = bounds(disc, reach)
    if not reach or not lesion[box].any():
        return apart, False
    away = cv2.distanceTransform((~disc[box]).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    _, foci = cv2.connectedComponents(lesion[box].astype(np.uint8))
    touching = set(np.unique(foci[away < TOUCHING_GAP * diameter + 1])) - {0}
    reaching = set(np.unique(foci[away > reach - 2])) - {0}
    apart[box] = np.isin(foci, list(touching - reaching))
    return apart, bool(touching & reaching)


def touches_frame(lesion: Mask, field: Field) -> bool:
    return bool(np.count_nonzero(lesion[field.rim]) > FRAME_CONTACT * max(field.shape))


def enclosed(outline: Mask, point: Point) -> Mask:
    """The hole in the outline at a point; empty if the point is not walled in."""
    from scipy.ndimage import binary_fill_holes

    holes = np.zeros_like(outline)
    box = bounds(outline, 1)
    holes[box] = binary_fill_holes(outline[box]) & ~outline[box]
    return region_at(holes, point)


def polygon(points: Sequence[Point], shape: tuple[int, ...]) -> Mask:
    corners = np.rint(np.array(points) * 16).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [corners], (1,), shift=4).view(bool)


def stroke(points: Sequence[Point], width: float, shape: tuple[int, ...]) -> Mask:
    path = np.rint(np.array([points[0], *points]) * 16).astype(np.int32)
    return cv2.polylines(np.zeros(shape, np.uint8), [path], False, (1,), max(round(width), 1), shift=4).view(bool)
