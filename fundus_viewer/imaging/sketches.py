"""An image's vessels in a few kilobytes, to find among thousands of eyes the few that are worth aligning with."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import blur_within, resize, sample
from fundus_viewer.imaging.vessels import SIDE as MAP_SIDE
from fundus_viewer.imaging.vessels import VesselMap


class Grain(NamedTuple):
    """How finely vessels are drawn. Lengths are in the drawing's pixels."""

    side: int
    reach: int
    """The largest shift that is tried: a fifth of the field."""
    vessel_sigma: float
    ground_sigma: float
    """What is coarser, such as the course of the arcades, all eyes share."""
    notable: float
    """A correlation that the likest of some hundred other simulated eyes seldom reaches."""


class Search(NamedTuple):
    """Half a step between its turns or its magnifications moves the edge of a drawing by about a pixel."""

    grain: Grain
    turns: tuple[float, ...]
    zooms: tuple[float, ...]


COARSE = Grain(side=48, reach=10, vessel_sigma=0.6, ground_sigma=1.5, notable=0.24)
FINE = Grain(side=64, reach=12, vessel_sigma=0.45, ground_sigma=1.3, notable=0.15)

QUICK = Search(COARSE, turns=(-5, 0, 5), zooms=(0.92, 1, 1.08))
CLOSE = Search(FINE, turns=(-6, -3, 0, 3, 6), zooms=(0.92, 0.96, 1, 1.04, 1.08))
OTHER_FIELD = Search(COARSE, turns=(-5, 0, 5), zooms=tuple(1.08**step for step in range(-8, 9) if abs(step) > 1))
"""Up to the magnification between fields of 55° and 30°."""

CLOSELY_SEARCHED = 300
"""How many of the quick search's likest eyes the close one looks at."""
MOST_PER_SEARCH = 3
OVERSAMPLING = 4
"""Vessels are turned and magnified at this many times a drawing's size, so that thin ones survive."""
LEVELS = 127


def sketch(vessels: VesselMap) -> Array:
    """The coarse drawing and then the fine one, as one row of int8."""
    layers = _layers(vessels)
    drawings = [_drawn(layers, grain, 0, 1, grain.side).ravel() for grain in (COARSE, FINE)]
    return np.concatenate([np.rint(one * LEVELS / (np.abs(one).max() + 1e-6)) for one in drawings]).astype(np.int8)


class Sketches:
    """Those of many eyes."""

    def __init__(self, sketches: Sequence[Array]) -> None:
        rows = np.array(sketches, np.float32).reshape(len(sketches), COARSE.side**2 + FINE.side**2)
        self._coarse = _unit_rows(rows[:, : COARSE.side**2])
        self._fine = _unit_rows(rows[:, COARSE.side**2 :])

    def candidates(self, vessels: VesselMap) -> Iterator[int]:
        """The places of the sketches that may be of this eye. A dearer search starts only when more are asked for."""
        if not len(self._coarse):
            return
        layers = _layers(vessels)
        quick = _likeness(layers, self._coarse, QUICK)
        yield from _notable(quick, COARSE)
        likest = np.argsort(-quick)[:CLOSELY_SEARCHED]
        close = _likeness(layers, self._fine[likest], CLOSE)
        yield from likest[_notable(close, FINE) or [int(close.argmax())]].tolist()
        yield from _notable(_likeness(layers, self._coarse, OTHER_FIELD), COARSE)


def _notable(likeness: Array, grain: Grain) -> list[int]:
    return [int(place) for place in np.argsort(-likeness)[:MOST_PER_SEARCH] if likeness[place] >= grain.notable]


def _likeness(layers: tuple[Array, Array], rows: Array, search: Search) -> Array:
    """Each row's correlation with the vessels, at the shift, turn and magnification that suit it best."""
    grain = search.grain
    best = np.zeros(len(rows), np.float32)
    for turn, zoom in product(search.turns, search.zooms):
        drawing = _drawn(layers, grain, turn, zoom, grain.side + 2 * grain.reach)
        shifts = sliding_window_view(drawing, (grain.side, grain.side)).reshape(-1, grain.side**2)
        correlations = rows @ shifts.T / _lengths(shifts)
        best = np.maximum(best, correlations.max(axis=1))
    return best


def _layers(vessels: VesselMap) -> tuple[Array, Array]:
    """The vessels and the field, at half the map's size."""
    rows, columns = vessels.strength.shape
    shape = max(rows // 2, 1), max(columns // 2, 1)
    return resize(vessels.strength.astype(np.float32), shape), resize(vessels.inside.astype(np.float32), shape)


def _drawn(layers: tuple[Array, Array], grain: Grain, turn: float, zoom: float, side: int) -> Array:
    """A square with the middle of the field in its middle."""
    rows, columns = layers[0].shape
    large = OVERSAMPLING * side
    centre = np.array([columns - 1, rows - 1]) / 2
    magnification = zoom * OVERSAMPLING * grain.side / (MAP_SIDE / 2)
    forth = np.vstack([cv2.getRotationMatrix2D(centre.tolist(), turn, magnification), (0, 0, 1)])
    forth[:2, 2] += (large - 1) / 2 - centre
    back = np.linalg.inv(forth)
    strength, inside = (resize(sample(layer, back, (large, large)), (side, side)) for layer in layers)
    level = strength / np.maximum(inside, 0.5)
    lines = blur_within(level, inside, grain.vessel_sigma) - blur_within(level, inside, grain.ground_sigma)
    return np.asarray(lines * inside)


def _lengths(rows: Array) -> Array:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-6)


def _unit_rows(rows: Array) -> Array:
    return np.asarray(rows / _lengths(rows)[:, None])
