"""Where B-scans lie on a fundus image. `lines` is (scans, 2, 2), as in `Volume`."""

from collections.abc import Sequence

import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.imaging.basics import distance_to, sample

LEAST_RASTER = 3
PARALLEL = 0.02
"""How far the B-scans of a raster may differ in direction and length, as a share of their length."""
UNEVEN = 0.4
"""How far a step from one B-scan to the next may differ from the usual one, as a share of that."""
REACH_PX = 12
"""A dragged mark moves the border this far to each side of a B-scan that has no neighbours."""
HALF_PIXEL = 0.75
"""Along a diagonal: how far from a line the centre of a pixel on it can be."""

Extent = tuple[float, float]
"""From where to where along a B-scan, with 0 its left edge and 1 its right."""


def are_parallel(lines: Array) -> bool:
    directions = lines[:, 1] - lines[:, 0]
    differences = np.linalg.norm(directions - directions[0], axis=1)
    return len(lines) >= LEAST_RASTER and bool(differences.max() <= PARALLEL * np.linalg.norm(directions[0]))


def offsets_across(lines: Array) -> Array:
    """How far each of parallel lines lies to the side of the first, in pixels."""
    dx, dy = lines[0, 1] - lines[0, 0]
    return np.asarray((lines[:, 0] - lines[0, 0]) @ (-dy, dx) / np.hypot(dx, dy))


def is_raster(lines: Array) -> bool:
    """Parallel, in order, and evenly spaced."""
    if not are_parallel(lines):
        return False
    steps = np.diff(offsets_across(lines))
    usual = np.median(steps)
    return bool(np.abs(steps - usual).max() < UNEVEN * abs(usual))


def spacing_px(lines: Array) -> float:
    """Between the neighbours of a raster."""
    return float(abs(offsets_across(lines)[-1]) / (len(lines) - 1))


def raster_to_fundus(lines: Array, columns: int) -> Affine:
    """From (column, scan) of a map with a row for each B-scan to the fundus image."""
    along = (lines[:, 1] - lines[:, 0]).mean(axis=0) / columns
    across, first = np.polyfit(np.arange(len(lines)), lines[:, 0], 1)
    return np.vstack([np.column_stack([along, across, first + along / 2]), (0, 0, 1)])


def on_fundus(values: Array, to_fundus: Affine, shape: tuple[int, ...]) -> Array:
    """A raster's map in the fundus image's pixels, and 0 outside the scan."""
    back = np.linalg.inv(to_fundus)
    inside = sample(np.ones(values.shape, np.float32), back, shape) >= 0.5
    return np.asarray(sample(values, back, shape, None) * inside)


def moved(lines: Array, transform: Affine) -> Array:
    return np.asarray(lines @ transform[:2, :2].T + transform[:2, 2])


def point_on(line: Array, position: float) -> Point:
    x, y = line[0] + position * (line[1] - line[0])
    return float(x), float(y)


def nearest_scan(lines: Array, point: Point) -> tuple[int, float]:
    """The B-scan that passes nearest to a point, and the position along it. Beyond its ends that is not in 0 to 1."""
    directions = lines[:, 1] - lines[:, 0]
    positions = ((point - lines[:, 0]) * directions).sum(axis=1) / (directions**2).sum(axis=1)
    nearest = lines[:, 0] + positions.clip(0, 1)[:, None] * directions
    scan = int(np.linalg.norm(nearest - point, axis=1).argmin())
    return scan, float(positions[scan])


def extents_along(outline: Mask, line: Array) -> list[Extent]:
    """The stretches of a B-scan that lie in an outline, from left to right."""
    steps = max(round(float(np.linalg.norm(line[1] - line[0]))), 1)
    positions = (np.arange(steps) + 0.5) / steps
    x, y = np.floor(line[0] + positions[:, None] * (line[1] - line[0]) + 0.5).astype(int).T
    seen = (x >= 0) & (y >= 0) & (x < outline.shape[1]) & (y < outline.shape[0])
    inside = np.zeros(steps, bool)
    inside[seen] = outline[y[seen], x[seen]]
    borders = np.flatnonzero(np.diff(inside, prepend=False, append=False)) / steps
    return [(float(start), float(end)) for start, end in borders.reshape(-1, 2)]


def with_extents(outline: Mask, lines: Array, scan: int, wanted: Sequence[Extent]) -> Mask:
    """The outline, corrected so that it has the wanted extents along one B-scan.

    The change fades towards the neighbouring B-scans, and ends before them: what was checked there stays.
    """
    start, end = lines[scan]
    length = float(np.linalg.norm(end - start))
    dx, dy = (end - start) / length
    y, x = np.indices(outline.shape, np.float32)
    along = (x - start[0]) * dx + (y - start[1]) * dy
    aside = np.abs((y - start[1]) * dx - (x - start[0]) * dy)
    reach = max(spacing_px(lines) - HALF_PIXEL, 1) if is_raster(lines) else REACH_PX
    near = (aside < reach) & (along >= 0) & (along <= length)

    positions = along[near] / length
    was_in = _within(extents_along(outline, lines[scan]), positions)
    is_in = _within(wanted, positions)
    # On the line the border moves all the way, and further to the side ever less far.
    rounding = np.sqrt(1 - (np.maximum(aside[near] - HALF_PIXEL, 0) / reach) ** 2)
    from_border = distance_to(outline)[near] + distance_to(~outline)[near]
    corrected = outline.copy()
    taken = outline[near]
    for value in (True, False):
        stretch = (is_in == value) & (was_in != value)
        if stretch.any():
            # A border that slants crosses the pixels beside the line a little before or after the stretch.
            beyond = np.maximum(along[near][stretch].min() - along[near], along[near] - along[near][stretch].max())
            reached = (is_in == value) & (beyond <= aside[near])
            taken[reached & (from_border <= rounding * from_border[stretch].max())] = value
    corrected[near] = taken
    return corrected


def _within(extents: Sequence[Extent], positions: Array) -> Mask:
    inside = np.zeros(positions.shape, bool)
    for start, end in extents:
        inside |= (positions >= start) & (positions < end)
    return inside
