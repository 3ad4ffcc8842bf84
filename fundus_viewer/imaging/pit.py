"""Find the fovea as the pit in the retina's surface, and claim none where the scan holds none.

Atrophy also thins the retina, and the disc has a cup. What marks the pit is that the retina is thicker on every
side of it, and that the bright inner layers are missing from its floor.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fundus_viewer.arrays import Array, Point
from fundus_viewer.imaging.layers import Layers
from fundus_viewer.imaging.scan_pattern import is_raster, point_on, raster_to_fundus, spacing_px
from fundus_viewer.study.frames import move

GRID_UM = 35
RIM_UM = (500, 750, 1000)
"""The distances from a pit's floor at which its rim is looked for."""
DIRECTIONS = 12
SMOOTHING_UM = 70
WIDEST_SPACING_UM = 600
"""B-scans further apart are taken as single lines."""
LEAST_DEPTH = 0.17
"""Of the rim's thickness. A healthy pit has 0.25 to 0.45."""
LEAST_DEPTH_IN_A_LINE = 0.22
"""A line that passes beside the pit also shows a dip, but a shallower one."""
LEAST_SAG_UM = 40
"""The surface itself must dip. Where only the membrane beneath it seems to rise, that was traced wrongly."""
LEAST_DARKENING = 0.08
"""How much darker than at the rim the top of the retina must be, as a share of the rim's brightness."""
INNER_LAYERS_UM = (15, 90)
MARGIN_UM = 240
"""A floor nearer to the scan's edge may be the slope of a pit beyond it."""
THINNEST_RIM_UM = 130
LEAST_BAND = 0.25
"""How much brighter than the retina above it the pigment band must be. The disc has no such band."""
BAND_UM = 12
FLOOR = 0.2
"""The share of the pit's depth that counts as its floor."""
DARK = 0.6
"""The share of the greatest darkening that counts as the darkest place."""
RIVAL = 0.8
"""With a second dip this nearly as good, neither is claimed."""

LEAST_ERROR_UM = 80
DISAGREEMENT = 0.6
"""The pit is put midway between its thinnest and its darkest place, and its radius reaches a little beyond both."""
LINE_ERROR_UM = 300
"""A single line does not show how far to its side the centre lies, only that it crosses the floor or its slope."""


class Pit(NamedTuple):
    point: Point
    """On the fundus image."""
    error_um: float
    """The radius that should hold the centre, if the B-scans lie where they are said to."""
    evidence: float


def find_pit(layers: Layers, lines: Array, um_per_px: float) -> Pit | None:
    thickness = layers.bruch - layers.inner
    band = layers.mean(layers.pigment - BAND_UM, layers.pigment + BAND_UM) - layers.mean(layers.inner, layers.pigment)
    maps = np.stack([thickness, *_inner_layers(layers), band, _sag(layers)])
    if is_raster(lines) and (spacing_um := spacing_px(lines) * um_per_px) <= WIDEST_SPACING_UM:
        to_fundus = raster_to_fundus(lines, thickness.shape[1])
        found = _deepest(maps, (spacing_um, layers.um_per_column), LEAST_DEPTH)
        if found is None:
            return None
        error_um = float(np.hypot(found.error_um, 0.5 * spacing_um))
        return Pit(move(to_fundus, found.point), error_um, found.evidence)

    pits = []
    for scan, line in enumerate(lines):
        if found := _deepest(maps[:, scan, None], (GRID_UM, layers.um_per_column), LEAST_DEPTH_IN_A_LINE):
            point = point_on(line, (found.point[0] + 0.5) / thickness.shape[1])
            pits.append(Pit(point, float(np.hypot(found.error_um, LINE_ERROR_UM)), found.evidence))
    return max(pits, key=lambda pit: pit.evidence, default=None)


def _sag(layers: Layers) -> Array:
    """How far the surface lies below the chord across it, along each B-scan."""
    reach = round(RIM_UM[1] / layers.um_per_column)
    padded = np.pad(layers.inner, ((0, 0), (reach, reach)), mode="edge")
    return np.asarray(layers.inner - (padded[:, : -2 * reach] + padded[:, 2 * reach :]) / 2)


def _inner_layers(layers: Layers) -> tuple[Array, Array]:
    """Their brightness, and the share of their depth that the retina is thick enough to hold."""
    first, last = INNER_LAYERS_UM
    end = np.minimum(layers.inner + last, layers.pigment - 2 * BAND_UM)
    present = (end - layers.inner - first).clip(0) / (last - first)
    return layers.mean(layers.inner + first, end), present


def _deepest(maps: Array, pixel_um: tuple[float, float], least_depth: float) -> Pit | None:
    """In the (column, scan) of maps whose pixels have that height and width."""
    grid = np.meshgrid(
        *(np.arange(0, count - 0.999, GRID_UM / um) for count, um in zip(maps.shape[1:], pixel_um, strict=True)),
        indexing="ij",
    )
    thickness, top, present, band, sag = (
        ndimage.gaussian_filter(ndimage.map_coordinates(values, grid, order=1), SMOOTHING_UM / GRID_UM, mode="nearest")
        for values in maps
    )
    rim = _rim(thickness)
    depth = 1 - thickness / np.maximum(rim, 1)
    darkening = 1 - present * top / np.maximum(_rim(present * top), 0.01)
    is_macula = (rim >= THINNEST_RIM_UM) & (ndimage.gaussian_filter(band, RIM_UM[0] / 2 / GRID_UM) >= LEAST_BAND)
    plausible = is_macula & (depth >= least_depth) & (darkening >= LEAST_DARKENING) & (sag >= LEAST_SAG_UM)
    evidence = np.where(plausible, depth * np.sqrt(darkening.clip(0)), 0)
    if not evidence.any():
        return None
    best = np.unravel_index(evidence.argmax(), evidence.shape)
    away_um = GRID_UM * np.hypot(*(np.indices(evidence.shape) - np.reshape(best, (2, 1, 1))))
    if evidence[away_um > RIM_UM[-1]].max(initial=0) > RIVAL * evidence[best]:
        return None

    near = away_um <= RIM_UM[0]
    lowest = np.unravel_index(np.where(near, thickness, np.inf).argmin(), near.shape)
    if not _is_enclosed(lowest, near.shape) or away_um[lowest] > RIM_UM[0] - GRID_UM:
        return None
    floor = near * (thickness[lowest] + FLOOR * (rim[best] - thickness[lowest]) - thickness).clip(0)
    thinnest = np.array(ndimage.center_of_mass(floor))
    # Atrophy beside a spared fovea can be the deeper dip, but what is left of its inner layers is brighter.
    shade = (1 - top / np.maximum(_rim(top), 0.01)) * (away_um <= RIM_UM[-1])
    if shade.max() <= 0:
        return None
    darkest = np.array(ndimage.center_of_mass((shade - DARK * shade.max()).clip(0)))
    row, column = (thinnest + darkest) / 2 * GRID_UM / pixel_um
    error_um = np.hypot(LEAST_ERROR_UM, DISAGREEMENT * GRID_UM * np.linalg.norm(thinnest - darkest))
    return Pit((float(column), float(row)), float(error_um), float(evidence[best]))


def _rim(values: Array) -> Array:
    """For each pixel, the highest value in the direction where that is lowest. Beyond the edge it stays as there."""
    reach = round(RIM_UM[-1] / GRID_UM)
    padded = np.pad(values, reach, mode="edge")
    rows, columns = values.shape
    highest = []
    for angle in np.linspace(0, 2 * np.pi, DIRECTIONS if rows > 1 else 2, endpoint=False):
        corners = reach + np.rint(np.outer(RIM_UM, (np.sin(angle), np.cos(angle))) / GRID_UM).astype(int)
        shifted = [padded[y : y + rows, x : x + columns] for y, x in corners]
        highest.append(np.max(shifted, axis=0))
    return np.asarray(np.min(highest, axis=0))


def _is_enclosed(place: tuple[np.intp, ...], shape: tuple[int, ...]) -> bool:
    margin = MARGIN_UM / GRID_UM
    return all(count == 1 or margin <= at <= count - 1 - margin for at, count in zip(place, shape, strict=True))
