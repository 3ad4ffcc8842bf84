"""A reader's word over the product's: alignment, reference, fovea, scale, identity. Measures follow."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from fundus_viewer.arrays import Affine, Point
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.alignment import from_landmarks
from fundus_viewer.imaging.disc import DISC_TO_FOVEA_MM
from fundus_viewer.study import history
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.frames import move
from fundus_viewer.study.records import LARGEST_UM, SMALLEST_UM, Facts, Scale, Series, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import ScaleSource
from fundus_viewer.workflows import placing

MARK_UM = 200


@contextmanager
def _remeasuring(study: Study, visit: Visit) -> Iterator[Series]:
    with study.transaction():
        yield study.series(visit.series)
        history.remeasure(study, visit.series)


def _to_reference(visit: Visit) -> Affine:
    if visit.transform is None:
        raise UserError("This visit is not aligned; align it by hand, or do this on another visit.")
    return np.linalg.inv(visit.transform)


def align_by_hand(study: Study, visit: Visit, in_reference: Sequence[Point], in_visit: Sequence[Point]) -> None:
    with _remeasuring(study, visit) as series:
        if series.reference == visit.id:
            raise UserError("This is the reference visit; choose the visit that should be moved onto it.")
        study.change(visit, alignment=from_landmarks(in_reference, in_visit))


def pin_reference(study: Study, visit: Visit) -> None:
    """It re-measures the whole series, and so reopens its signed visits."""
    with _remeasuring(study, visit) as series:
        placing.rebase(study, series, visit)


def place_fovea(study: Study, visit: Visit, point: Point) -> None:
    with _remeasuring(study, visit) as series:
        study.change(series, fovea=move(_to_reference(visit), point), fovea_by_hand=True)


def divide(study: Study, visit: Visit, line: tuple[Point, Point] | None) -> None:
    """Count what lies beyond a line, as seen from the fovea, as peripapillary. None removes the line."""
    with _remeasuring(study, visit) as series:
        if line:
            a, b = (move(_to_reference(visit), end) for end in line)
            x, y = series.fovea or move(_to_reference(visit), (visit.shape[1] / 2, visit.shape[0] / 2))
            line = (b, a) if (b[0] - a[0]) * (y - a[1]) > (b[1] - a[1]) * (x - a[0]) else (a, b)
        study.change(series, divider=line)


def set_scale(study: Study, visit: Visit, um_per_px: float, source: ScaleSource) -> None:
    """Areas are in the reference's scale, so the reference gets this one, through the alignment."""
    if not SMALLEST_UM <= um_per_px <= LARGEST_UM:
        raise UserError(f"That gives {um_per_px:.3g} µm per pixel, which no fundus image has; try again.")
    scale = Scale(x=um_per_px, y=um_per_px, source=source)
    with _remeasuring(study, visit) as series:
        if series.reference and visit.transform is not None:
            study.change(study.visit(series.reference), scale=scale.through(visit.transform))
        study.change(visit, scale=scale)


def calibrate_on_mark(study: Study, visit: Visit, ends: tuple[Point, Point]) -> None:
    set_scale(study, visit, MARK_UM / max(float(np.hypot(*np.subtract(*ends))), 1e-3), ScaleSource.MARK)


def estimate_scale(study: Study, visit: Visit) -> None:
    series, label = study.series(visit.series), study.disc(visit)
    if not (series.fovea and series.fovea_by_hand and label and label.circle and visit.transform is not None):
        raise UserError("The estimate needs the optic disc in view and a fovea that you placed; place the fovea first.")
    distance = float(np.hypot(*np.subtract(move(visit.transform, series.fovea), label.circle[:2])))
    set_scale(study, visit, 1000 * DISC_TO_FOVEA_MM / max(distance, 1e-3), ScaleSource.ESTIMATED)


def correct_facts(study: Study, visit: Visit, facts: Facts) -> Visit:
    if not (facts.patient and facts.modality):
        raise UserError("A visit needs a patient and a kind of image; fill both in.")
    with study.transaction():
        settled = (Flag.PATIENT_FROM_FOLDER, Flag.HEADER_CONFLICT)
        visit = study.change(visit, flags=tuple(flag for flag in visit.flags if flag not in settled))
        return placing.place(study, visit, facts)


def prefer(study: Study, visit: Visit) -> None:
    """Use this image for its day."""
    with study.transaction():
        for other in study.visits(visit.series):
            if other.date == visit.date:
                study.change(other, preferred=other.id == visit.id)
