"""One fovea for an eye, from the estimates of its visits."""

from collections.abc import Sequence

import numpy as np

from fundus_viewer.arrays import Array, Point

SHARED_VARIANCE = 0.8
"""The share of an estimate's squared error that all images of one eye have in common, and that no number of
visits averages away: the same vessels and lesion mislead at every visit."""

LEAST_RADIUS = 1e-6


def pool_fovea(estimates: Sequence[tuple[Point, float]]) -> tuple[Point, float]:
    """The pooled point and its 95% radius, from at least one point with its own, all in one frame.

    Surer estimates count for more, and one that lies far from the others for little. The radius falls only by
    the part of the error that is not shared, and grows where the estimates disagree.
    """
    points = np.array([point for point, _ in estimates], float)
    radii = np.maximum([radius for _, radius in estimates], LEAST_RADIUS)
    precision = radii**-2
    apart = np.linalg.norm(points[:, None] - points, axis=2)
    centre = points[(apart @ precision).argmin()]
    for _ in range(5):
        weights = precision / (1 + (np.linalg.norm(points - centre, axis=1) / radii) ** 2) ** 2
        weights /= weights.sum()
        centre = weights @ points
    shared = SHARED_VARIANCE * (weights @ radii) ** 2
    own = (1 - SHARED_VARIANCE) * (weights**2 @ radii**2)
    return (float(centre[0]), float(centre[1])), float(np.sqrt(shared + own + _dissent(points, precision, centre) ** 2))


def _dissent(points: Array, precision: Array, centre: Array) -> float:
    """The distance from the centre within which two thirds of the estimates lie, counted by their precision."""
    distances = np.linalg.norm(points - centre, axis=1)
    order = distances.argsort()
    counted = np.cumsum(precision[order]) / precision.sum()
    return float(distances[order][np.searchsorted(counted, 2 / 3 - 1e-9)])
