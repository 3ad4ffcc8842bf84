"""The pictures of a series for its report, all in the reference visit's frame."""

from dataclasses import dataclass

import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import sample
from fundus_viewer.imaging.display import borders, onset_map, outline_colours, thumbnail
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.store import Study

SIDE = 420
MARGIN = 0.05


@dataclass(frozen=True)
class Picture:
    image: Array
    lines: list[Array]
    colour: tuple[int, int, int]
    to_file: Affine
    """From the picture's points to the visit's."""


@dataclass(frozen=True)
class Pictures:
    by_visit: dict[int, Picture]
    onset: Array
    onset_visits: list[VisitResult]


def pictures_of(study: Study, result: SeriesResult, photographs: bool = True) -> Pictures:
    """Without `photographs` the outlines stand on plain grey, and no imported pixel is used."""
    shape = SIDE, SIDE
    reference = result.reference
    canvas = np.eye(3)
    pictures = {}
    lesions: dict[int, tuple[Mask, Affine]] = {}
    for one in sorted(result.visits, key=lambda one: one is not reference):
        visit = one.visit
        scan = Scan.of(study.pixels.read(visit.pixels), result.series.modality)
        step = max(scan.field.shape) * (1 + 2 * MARGIN) / SIDE
        x, y = scan.field.centre
        own = np.array([[step, 0, x - step * SIDE / 2], [0, step, y - step * SIDE / 2], [0, 0, 1]])
        if one is reference:
            canvas = own
        to_file = own if one.transform is None else one.transform @ canvas
        view = thumbnail(scan, SIDE) if photographs else np.full((*scan.field.view_shape(SIDE), 3), 90, np.uint8)
        image = sample(view, np.linalg.solve(scan.field.to_file(view.shape), to_file), shape)
        lines = []
        if one.lesion and not visit.ungradable:
            lesion = one.counted()
            lines = borders(lesion, np.linalg.inv(to_file))
            lesions[visit.id] = lesion, to_file
        pictures[visit.id] = Picture(image, lines, outline_colours(scan.modality)[0], to_file)
    joined = [one for one in result.joined if one.visit.id in lesions]
    return Pictures(pictures, onset_map([lesions[one.visit.id] for one in joined], shape), joined)
