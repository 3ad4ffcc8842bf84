"""The atrophy around the optic disc, settled between the visits of a series."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import blur, sample
from fundus_viewer.imaging.window import Window
from fundus_viewer.study.records import Circle

SIDE = 128
SPAN_RADII = 8
NEIGHBOURS = 5
"""A crescent grows over decades, so each visit takes the mean of this many that are nearest in time."""


class CrescentView(NamedTuple):
    """One visit, in its own pixels."""

    disc: Mask
    crescent: Mask
    field: Mask
    circle: Circle
    transform: Affine
    """From the reference."""


def steadied_crescents(views: Iterable[CrescentView]) -> list[int]:
    """Each visit's crescent in its own pixels, as far as the visits see it. They come in order of date."""
    transforms = []
    places = []
    close_ups = []
    for view in views:
        window = Window(view.circle[:2], SPAN_RADII * view.circle[2], SIDE)
        transforms.append(view.transform)
        places.append(np.linalg.solve(view.transform, window.to_file))
        close_ups.append(np.dstack([window.share(mask) for mask in (view.disc, view.disc | view.crescent, view.field)]))
    common = np.median(places, axis=0)
    shares = [
        sample(blur(close_up, 1), np.linalg.solve(place, common), (SIDE, SIDE))
        for close_up, place in zip(close_ups, places, strict=True)
    ]
    areas = []
    for n, transform in enumerate(transforms):
        start = min(max(n - NEIGHBOURS // 2, 0), max(len(shares) - NEIGHBOURS, 0))
        disc, both, seen = np.moveaxis(np.sum(shares[start : start + NEIGHBOURS], axis=0), -1, 0)
        crescent: Array = (both > seen / 2) & (disc <= seen / 2) & (seen > 0.5)
        areas.append(round(np.count_nonzero(crescent) * abs(np.linalg.det(transform @ common))))
    return areas
