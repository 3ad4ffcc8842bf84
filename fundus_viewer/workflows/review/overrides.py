"""A reader's word over the product's on alignment, reference, fovea, dividing line and scale.

Each is kept on the image that it was given on. Each raises `WouldReopen` if it would alter a signed number.
"""

from collections.abc import Sequence

import numpy as np

from fundus_viewer.arrays import Point
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.alignment import from_landmarks
from fundus_viewer.imaging.disc import DISC_TO_FOVEA_MM
from fundus_viewer.measures.scale_check import MARK_ERROR_PX, MARK_UM
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.study.changes import Changing, changing
from fundus_viewer.study.records import (
    LARGEST_UM,
    SMALLEST_UM,
    Fact,
    HandAlignment,
    Line,
    PlacedDivider,
    PlacedFovea,
    Scale,
    Visit,
)
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import FoveaSource, ScaleSource

ESTIMATE_ERROR = 0.14
"""The distance from disc to fovea varies by 0.34 mm in 4.76 (PMC4577126); this is two standard deviations."""


def with_corrected(visit: Visit, *facts: Fact) -> tuple[Fact, ...]:
    return tuple(dict.fromkeys((*visit.corrected, *facts)))


def _require_aligned(shown: VisitResult) -> None:
    if shown.transform is None:
        raise UserError("This visit is not aligned; align it by hand, or do this on another visit.")


def align_by_hand(
    study: Study, shown: VisitResult, other: Visit, in_other: Sequence[Point], in_visit: Sequence[Point]
) -> None:
    if other.id == shown.visit.id:
        raise UserError("This is the reference visit; choose the visit that should be moved onto it.")
    matrix = from_landmarks(in_other, in_visit).matrix
    assert matrix is not None
    with changing(study, "a visit was aligned by hand") as change:
        change.update(shown.visit, by_hand=HandAlignment(other=other.id, matrix=matrix))


def pin_reference(study: Study, shown: VisitResult) -> None:
    with changing(study, "another visit was made the reference") as change:
        change.update(shown.visit, pinned=change.number)


def place_fovea(study: Study, shown: VisitResult, point: Point) -> None:
    _require_aligned(shown)
    with changing(study, "the fovea was placed") as change:
        change.update(shown.visit, fovea=PlacedFovea(change=change.number, point=point))


def divide(study: Study, shown: VisitResult, line: Line | None) -> None:
    """Count what lies beyond a line, as seen from the fovea, as peripapillary. None removes the line."""
    _require_aligned(shown)
    if line:
        rows, columns = shown.visit.shape
        x, y = shown.frame.fovea.point if shown.frame and shown.frame.fovea else (columns / 2, rows / 2)
        start, end = line
        fovea_is_clockwise = (end[0] - start[0]) * (y - start[1]) > (end[1] - start[1]) * (x - start[0])
        line = (end, start) if fovea_is_clockwise else line
    with changing(study, "the dividing line was drawn" if line else "the dividing line was removed") as change:
        change.update(shown.visit, divider=PlacedDivider(change=change.number, line=line))


def calibrate(change: Changing, visit: Visit, scale: Scale | None) -> None:
    """The series is measured in this scale from now on, unless its other visits contradict it."""
    if scale and not SMALLEST_UM <= scale.mean <= LARGEST_UM:
        raise UserError(f"That gives {scale.mean:.3g} µm per pixel, which no fundus image has; try again.")
    corrected = with_corrected(change.study.visit(visit.id), "scale")
    change.update(visit, scale=scale, calibrated=change.number, corrected=corrected)


def set_scale(study: Study, shown: VisitResult, scale: Scale) -> None:
    with changing(study, "the scale was set") as change:
        calibrate(change, shown.visit, scale)


def calibrate_on_mark(study: Study, shown: VisitResult, ends: Line) -> None:
    length = max(float(np.hypot(*np.subtract(*ends))), 1e-3)
    side = MARK_UM / length
    set_scale(study, shown, Scale(x=side, y=side, source=ScaleSource.MARK, error=MARK_ERROR_PX / length))


def estimate_scale(study: Study, shown: VisitResult) -> None:
    fovea = shown.frame and shown.frame.fovea
    if not (fovea and fovea.source is FoveaSource.READER and shown.disc and shown.disc.circle):
        raise UserError("The estimate needs the optic disc in view and a fovea that you placed; place the fovea first.")
    distance = max(float(np.hypot(*np.subtract(fovea.point, shown.disc.circle[:2]))), 1e-3)
    side = 1000 * DISC_TO_FOVEA_MM / distance
    set_scale(study, shown, Scale(x=side, y=side, source=ScaleSource.ESTIMATED, error=ESTIMATE_ERROR))


def prefer(study: Study, shown: VisitResult) -> None:
    """Use this image for its day."""
    with changing(study, "another image was chosen for its day") as change:
        for other in study.visits(shown.visit.series):
            if other.date == shown.visit.date:
                change.update(other, preferred=other.id == shown.visit.id)
