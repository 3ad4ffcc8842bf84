"""Lay a series out: its reference, its scale, its fovea, each visit's frame, and the doubts about each image."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from statistics import median_high

import numpy as np

from fundus_viewer.imaging.alignment import WELL_ALIGNED
from fundus_viewer.imaging.copies import originals
from fundus_viewer.measures.scale_check import ScaledVisit, check_scales, conflicts_with
from fundus_viewer.study.flags import WITHHOLDING, Flag, raised
from fundus_viewer.study.frames import Basis, Frame, magnification
from fundus_viewer.study.records import IDENTITY, Alignment, Matrix, Visit, as_affine
from fundus_viewer.workflows.analysis.findings import Findings
from fundus_viewer.workflows.analysis.landmarks import InFrame, Landmarks, alone, find_landmarks
from fundus_viewer.workflows.analysis.linking import Links, link, link_best

BLURRED = 0.55
"""Of the sharpness of the series' usual visit. Sound visits have over 0.68, and those blurred by 70 µm about 0.4."""

SAME_SPAN = 1.2
"""Sharpness is compared between fields whose widths differ by less than this factor."""

OFF_MACULA = 0.35
"""An image whose centre lies this many of its widths from the fovea was aimed at something else."""


@dataclass(frozen=True)
class Placement:
    """One visit in its series."""

    alignment: Alignment
    frame: Frame
    flags: tuple[Flag, ...]
    picture: int
    """The first visit that is the same picture: itself, unless it is a copy."""
    width_px: int
    quality: float = 0.0
    shows_macula: bool = True

    @property
    def doubted(self) -> bool:
        return any(flag in WITHHOLDING for flag in self.flags)


@dataclass(frozen=True)
class Layout:
    basis: Basis
    placements: dict[int, Placement]
    fixed: bool = True
    """Whether a pin or a signature decides the reference."""

    @property
    def frames(self) -> dict[int, Frame]:
        return {visit: placement.frame for visit, placement in self.placements.items()}

    def in_frame(self, findings: Findings) -> InFrame:
        """Its aligned visits, with the reference as the frame."""
        matrices = {visit: frame.matrix for visit, frame in self.frames.items() if frame.matrix}
        doubted = [visit for visit, one in self.placements.items() if {Flag.WRONG_KIND, Flag.POOR_IMAGE} & {*one.flags}]
        return InFrame(
            findings, {visit: np.linalg.inv(as_affine(matrix)) for visit, matrix in matrices.items()}, doubted
        )


def lay_out(findings: Findings, barred: Collection[int] = ()) -> Layout:
    """The reference is the earliest visit that passes the checks. `barred` visits have failed a later one."""
    records = findings.records
    sealed = records.sealed_basis
    fixed = sealed.reference if sealed else next((visit.id for visit in records.pinned), None)
    links = link(findings, fixed) if fixed else link_best(findings, _candidates(findings, barred))
    doubts = _image_doubts(findings, links.aligned)
    scaled = _scaled(findings, links)
    if sealed:
        scale = sealed.scale
        stated_by = sealed.scale_from
        conflicts = conflicts_with(scale, scaled)
    else:
        scale, stated_by, conflicts = check_scales(scaled)
    has_heir = any(one.visit.id not in {*conflicts, *barred} for one in scaled)
    if not fixed and links.reference in conflicts and links.reference not in barred and has_heir:
        return lay_out(findings, {*barred, *conflicts})

    basis = Basis(reference=links.reference, scale=scale, scale_from=stated_by, estimate=None)
    order = list(records.visits)
    pictures = originals([findings.surveys[visit].thumbprint for visit in order])
    placements = {}
    for visit, picture in zip(records.visits.values(), pictures, strict=True):
        alignment = links.alignments[visit.id]
        survey = findings.surveys[visit.id]
        aligned = alignment.matrix is not None
        in_conflict = conflicts if aligned else check_scales([ScaledVisit(visit, IDENTITY, survey.width_px)]).conflicts
        flags = {
            Flag.NOT_ALIGNED: not aligned,
            Flag.POOR_ALIGNMENT: aligned and alignment.score < WELL_ALIGNED,
            Flag.TWO_EYES: aligned and links.contested,
            Flag.SCALE_CONFLICT: visit.id in in_conflict,
        }
        placements[visit.id] = Placement(
            alignment=alignment,
            frame=Frame(matrix=alignment.matrix, scale=scale if aligned else visit.scale),
            flags=raised(flags) + doubts[visit.id],
            picture=order[picture],
            width_px=survey.width_px,
            quality=findings.inspections[visit.id].quality,
        )
    layout = Layout(basis, placements, fixed=fixed is not None)
    return with_landmarks(findings, layout, find_landmarks(layout.in_frame(findings)))


def _blurred(findings: Findings, aligned: Mapping[int, Matrix]) -> set[int]:
    """The visits that are much less sharp than is usual among those that may show as wide a field."""
    surveys = findings.surveys
    spans = {visit: surveys[visit].width_px / magnification(matrix) for visit, matrix in aligned.items()}

    sharpness = np.array([survey.sharpness for survey in surveys.values()])
    widths = np.array([spans.get(visit, np.nan) for visit in surveys])
    ratios = widths[:, None] / widths
    is_alike = np.isnan(ratios) | ((ratios > 1 / SAME_SPAN) & (ratios < SAME_SPAN))
    usual = [median_high(sharpness[row].tolist()) for row in is_alike]
    return {visit for visit, own, level in zip(surveys, sharpness, usual, strict=True) if own < BLURRED * level}


def _image_doubts(findings: Findings, aligned: Mapping[int, Matrix]) -> dict[int, tuple[Flag, ...]]:
    blurred = _blurred(findings, aligned)
    doubts = {}
    for visit, inspection in findings.inspections.items():
        flags = {
            Flag.WRONG_KIND: inspection.wrong_kind,
            Flag.POOR_IMAGE: inspection.poor or visit in blurred,
            Flag.BLURRED: visit in blurred,
        }
        doubts[visit] = raised(flags)
    return doubts


def _candidates(findings: Findings, barred: Collection[int]) -> list[int]:
    """Those that pass, by date; then the others, with the best image first."""
    records = findings.records
    doubts = _image_doubts(findings, aligned={})
    signed_apart = {visit for visit, seal in records.seals if seal.basis is None}

    def faults(visit: Visit) -> tuple[bool, bool, bool, bool]:
        return visit.id in signed_apart, visit.ungradable, bool(doubts[visit.id]), visit.id in barred

    def rank(visit: Visit) -> tuple[object, float]:
        return faults(visit), -findings.inspections[visit.id].quality if doubts[visit.id] else 0

    return [visit.id for visit in sorted(records.visits.values(), key=rank)]


def _scaled(findings: Findings, links: Links) -> list[ScaledVisit]:
    """The aligned visits, with the reference first."""
    visits = findings.records.visits
    aligned = sorted(links.aligned.items(), key=lambda item: item[0] != links.reference)
    return [ScaledVisit(visits[visit], matrix, findings.surveys[visit].width_px) for visit, matrix in aligned]


def with_landmarks(findings: Findings, layout: Layout, landmarks: Landmarks) -> Layout:
    """They are in the reference's pixels. A visit that is not aligned has only its own."""
    placements = {}
    for visit, placement in layout.placements.items():
        matrix = placement.frame.matrix
        own = landmarks.moved(as_affine(matrix)) if matrix else alone(findings, visit)
        survey = findings.surveys[visit]
        off_centre = float(np.hypot(*np.subtract(own.fovea.point, survey.centre))) if own.fovea else 0.0
        placements[visit] = replace(
            placement,
            frame=Frame(matrix=matrix, scale=placement.frame.scale, fovea=own.fovea, divider=own.divider),
            shows_macula=off_centre < OFF_MACULA * survey.width_px,
        )
    return Layout(layout.basis.replace(estimate=landmarks.estimate), placements, layout.fixed)
