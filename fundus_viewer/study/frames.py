"""The frame in which each visit is measured."""

from collections.abc import Sequence

import numpy as np

from fundus_viewer.arrays import Affine, Point
from fundus_viewer.study.records import Frame, Scale, Series, Visit, as_matrix


def series_scale(series: Series, visits: Sequence[Visit]) -> Scale | None:
    """The reference's scale or, if it has none, that of the first visit aligned with it."""
    for visit in sorted(visits, key=lambda visit: visit.id != series.reference):
        if visit.scale and visit.id == series.reference:
            return visit.scale
        if visit.scale and visit.transform is not None:
            return visit.scale.through(visit.transform)
    return None


def frames_of(series: Series, visits: Sequence[Visit]) -> list[Frame]:
    scale = series_scale(series, visits)
    return [
        Frame(scale=visit.scale) if (transform := visit.transform) is None else _aligned(series, transform, scale)
        for visit in visits
    ]


def move(transform: Affine, point: Point) -> Point:
    x, y, _ = np.asarray(transform) @ (*point, 1)
    return float(x), float(y)


def _aligned(series: Series, transform: Affine, scale: Scale | None) -> Frame:
    line = series.divider
    return Frame(
        matrix=as_matrix(transform),
        scale=scale,
        fovea=series.fovea and move(transform, series.fovea),
        divider=line and (move(transform, line[0]), move(transform, line[1])),
    )
