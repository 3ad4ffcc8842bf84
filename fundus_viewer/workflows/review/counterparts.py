"""The images of an eye's other modalities that a reader sees beside a visit."""

import datetime
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Affine, Mask
from fundus_viewer.imaging.basics import sample_mask
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import as_affine
from fundus_viewer.study.store import Study
from fundus_viewer.workflows.analysis.results import series_result

NOT_YET = "These images are still being aligned."
NOT_LINKED = "These two kinds of image could not be aligned. Check that they show the same eye."
NOT_ALIGNED = "One of these images is not aligned with its own series, so they cannot be laid on each other."


class Counterpart(NamedTuple):
    series: SeriesResult
    shown: VisitResult
    days: int | None
    """How much later it was taken. None if a date is unknown."""
    transform: Affine | None
    """From the points of the visit in view to this image's."""
    why_not: str | None
    """Why there is no transform, as a sentence for the reader."""


def sibling_results(study: Study, result: SeriesResult) -> list[SeriesResult]:
    """The eye's other series. Keep them until the study changes: measuring a series takes some milliseconds."""
    return [series_result(study, sibling.id) for sibling in study.siblings(result.series)]


def counterpart(result: SeriesResult, shown: VisitResult, sibling: SeriesResult) -> Counterpart:
    """The sibling's visit on the nearest day. One that is sound and aligned is preferred to any that is not."""

    def days(other: VisitResult) -> int | None:
        return (other.visit.date - shown.visit.date).days if other.visit.date and shown.visit.date else None

    def rank(other: VisitResult) -> tuple[bool, bool, int, bool]:
        apart = days(other)
        distance = datetime.timedelta.max.days if apart is None else abs(apart)
        is_doubted = bool(other.withheld or other.visit.ungradable)
        return other.transform is None, is_doubted, distance, Flag.SAME_DAY in other.flags

    other = min(sibling.visits, key=rank)
    link = next((link for link in result.links if link.series.id == sibling.series.id), None)
    if link is None or link.reference.id != sibling.reference.visit.id:
        return Counterpart(sibling, other, days(other), None, NOT_YET)
    if link.matrix is None:
        return Counterpart(sibling, other, days(other), None, NOT_LINKED)
    if shown.transform is None or other.transform is None:
        return Counterpart(sibling, other, days(other), None, NOT_ALIGNED)
    transform = other.transform @ as_affine(link.matrix) @ np.linalg.inv(shown.transform)
    return Counterpart(sibling, other, days(other), transform, None)


def disagreement(shown: VisitResult, other: Counterpart) -> tuple[Mask, Mask] | None:
    """In the visit's pixels, and where both images reach: what only it outlines, and what only the other does."""
    if other.transform is None or not (shown.version and other.shown.version):
        return None
    shape = shown.visit.shape
    theirs = sample_mask(other.shown.counted(), other.transform, shape)
    reached = sample_mask(np.ones(other.shown.visit.shape, bool), other.transform, shape)
    own = shown.counted()
    return own & ~theirs & reached, theirs & ~own
