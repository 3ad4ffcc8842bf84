"""Whole regions of an outline: foci, holes, and what a click means."""

from collections.abc import Sequence

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask, Point
from fundus_viewer.imaging.basics import blur, depth, dilate, disk, grey, region_at, resize
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.study.frames import move

CLICK_SURE = 0.7
"""A click changes only what the method is this sure of: too little costs a second click, too much an undo."""


def bounds(mask: Mask, margin: int = 0) -> tuple[slice, slice]:
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(max(y - margin, 0), y + height + margin), slice(max(x - margin, 0), x + width + margin)


def without_specks(mask: Mask, least_px: float) -> Mask:
    kept, box = np.zeros_like(mask), bounds(mask)
    if mask[box].size:
        _, foci, stats, _ = cv2.connectedComponentsWithStats(mask[box].astype(np.uint8))
        kept[box] = mask[box]
        for number in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] < least_px) + 1:
            x, y, width, height = stats[number, :4]
            speck = np.s_[y : y + height, x : x + width]
            kept[box][speck] &= foci[speck] != number
    return kept


def around_disc(lesion: Mask, disc: Mask) -> tuple[Mask, bool]:
    """The foci that hug the disc, and whether a focus that reaches further merges with it too."""
    apart = np.zeros_like(lesion)
    reach = round(0.45 * max(disc[bounds(disc)].shape))
    if not reach or not lesion[box := bounds(disc, reach)].any():
        return apart, False
    away = cv2.distanceTransform((~disc[box]).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_3)
    _, foci = cv2.connectedComponents(lesion[box].astype(np.uint8))
    touching, reaching = (set(np.unique(foci[near])) - {0} for near in (away < 0.08 * reach + 1, away > reach - 2))
    apart[box] = np.isin(foci, list(touching - reaching))
    return apart, bool(touching & reaching)


def touches_frame(lesion: Mask, field: Field) -> bool:
    return bool(np.count_nonzero(lesion[field.rim]) > 0.015 * max(field.shape))


def enclosed(outline: Mask, point: Point) -> Mask:
    """The hole in the outline at a point; empty if the point is not walled in."""
    from scipy.ndimage import binary_fill_holes

    holes, box = np.zeros_like(outline), bounds(outline, 1)
    holes[box] = binary_fill_holes(outline[box]) & ~outline[box]
    return region_at(holes, point)


def polygon(points: Sequence[Point], shape: tuple[int, ...]) -> Mask:
    corners = np.rint(np.array(points) * 16).astype(np.int32)
    return cv2.fillPoly(np.zeros(shape, np.uint8), [corners], (1,), shift=4).view(bool)


def stroke(points: Sequence[Point], width: float, shape: tuple[int, ...]) -> Mask:
    path = np.rint(np.array([points[0], *points]) * 16).astype(np.int32)
    return cv2.polylines(np.zeros(shape, np.uint8), [path], False, (1,), max(round(width), 1), shift=4).view(bool)


def clicked_region(probability: Array, outline: Mask, field: Field, point: Point, inside: bool) -> Mask:
    """What a click changes: the region at the point where a method that was told of it disagrees.

    The reader is right about the point itself, whatever the method says. Slivers that
    would carry the change along the border to other places are cut.
    """
    shape = field.view_shape(384)
    belief = resize(probability if inside else 1 - probability, shape)
    present = field.view(outline.view(np.uint8) * np.uint8(255), shape)
    open_to_change = present < 192 if inside else present > 64
    x, y = (
        int(np.clip(round(v), 0, n - 1))
        for v, n in zip(move(np.linalg.inv(field.to_file(shape)), point), shape[::-1], strict=True)
    )
    spot = cv2.circle(np.zeros(shape, np.float32), (x, y), 2, (1.0,), -1)
    belief = np.maximum(belief - (CLICK_SURE - 0.5), blur(spot, 0.8))
    change = (belief > 0.5) & open_to_change
    core = region_at(cv2.morphologyEx(change.view(np.uint8), cv2.MORPH_OPEN, disk(1)).view(bool) | (spot > 0), (x, y))
    return np.asarray(field.outline(belief * dilate(core, 3)) & (outline != inside))


def whole_focus_if_meant(part: Mask, outline: Mask, scan: Scan, point: Point) -> Mask:
    """What a click on lesion removes: the part that the method gives up, or the focus that it lies in.

    A click near the middle of a focus, on a part that looks more like it than like healthy retina, finds no
    natural border nearer than the focus's own.
    """
    field, focus = scan.field, region_at(outline, point)
    shape = field.view_shape(256)
    whole, given_up = (field.view(mask.view(np.uint8) * np.uint8(255), shape) > 127 for mask in (focus, part))
    x, y = np.clip(np.rint(move(np.linalg.inv(field.to_file(shape)), point)), 0, np.array(shape[::-1]) - 1).astype(int)
    room, beside, outside = depth(whole), dilate(given_up, 4) & (whole > given_up), dilate(whole, 4) > whole
    if room[y, x] < 0.5 * room.max() or not (given_up.any() and beside.any() and outside.any()):
        return part
    brightness = grey(scan.view(shape))
    own, lesion, healthy = (float(brightness[mask].mean()) for mask in (given_up, beside, outside))
    return part if (own - lesion) * (healthy - lesion) > 0.5 * (healthy - lesion) ** 2 else focus
