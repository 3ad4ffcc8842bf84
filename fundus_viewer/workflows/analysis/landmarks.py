"""The fovea and the dividing line, from all the visits that lie in one frame: a series', or a whole eye's."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Affine
from fundus_viewer.imaging.fovea import pool_fovea
from fundus_viewer.study.frames import Fovea, move
from fundus_viewer.study.records import Line, PlacedDivider, PlacedFovea, Visit
from fundus_viewer.study.terms import FoveaSource
from fundus_viewer.workflows.analysis.findings import Findings


class InFrame(NamedTuple):
    """The visits of one series that lie in the frame."""

    findings: Findings
    to_frame: Mapping[int, Affine]
    """By visit, from its own points."""
    doubted: Collection[int]


class Landmarks(NamedTuple):
    estimate: Fovea | None
    """As the OCT or the images show it."""
    placed: Fovea | None
    """By a reader."""
    divider: Line | None

    @property
    def fovea(self) -> Fovea | None:
        return self.placed or self.estimate

    def moved(self, transform: Affine) -> Landmarks:
        estimate, placed = (fovea and fovea.moved(transform) for fovea in (self.estimate, self.placed))
        return Landmarks(estimate, placed, _moved_line(transform, self.divider))


def find_landmarks(own: InFrame, others: Sequence[InFrame] = ()) -> Landmarks:
    """For the series `own`. Each of an eye's series gets the same, unless signatures hold them apart."""
    series = [own, *others]
    fovea = _latest(series, lambda visit: visit.fovea)
    divider = _latest(series, lambda visit: visit.divider)
    placed = None
    if fovea and fovea.visit.fovea:
        placed = Fovea(point=move(fovea.to_frame, fovea.visit.fovea.point), source=FoveaSource.READER)
    line = _moved_line(divider.to_frame, divider.visit.divider.line) if divider and divider.visit.divider else None
    return Landmarks(_estimate(series), placed, line)


class _Holder(NamedTuple):
    change: int
    visit: Visit
    to_frame: Affine


def _latest(
    series: Sequence[InFrame], placed_on: Callable[[Visit], PlacedFovea | PlacedDivider | None]
) -> _Holder | None:
    """Of decisions that were made at once, as those of a migrated study were, the first series' own counts."""
    holders = [
        _Holder(placed.change, visit, one.to_frame[visit.id])
        for one in series
        for visit in one.findings.records.visits.values()
        if visit.id in one.to_frame and (placed := placed_on(visit))
    ]
    return max(holders, key=lambda holder: holder.change, default=None)


def _estimate(series: Sequence[InFrame]) -> Fovea | None:
    """The pit outranks the images. Of each kind, what a signature was made with stays, so that later visits agree."""
    sealed = [fovea for one in series for fovea in _sealed(one)]
    in_order = sorted(series, key=lambda one: one.findings.records.series.id)
    for source, seen_in in ((FoveaSource.OCT, _pits), (FoveaSource.ESTIMATED, _guesses)):
        if kept := next((fovea for fovea in sealed if fovea.source is source), None):
            return kept
        seen = [
            (fovea.moved(one.to_frame[visit]), visit in one.doubted)
            for one in in_order
            for visit, fovea in seen_in(one.findings)
            if visit in one.to_frame
        ]
        usable = [fovea for fovea, doubted in seen if not doubted] or [fovea for fovea, _ in seen]
        if usable:
            point, error_px = pool_fovea([(fovea.point, fovea.error_px or 0) for fovea in usable])
            return Fovea(point=point, error_px=error_px, source=source)
    return None


def _sealed(one: InFrame) -> Iterator[Fovea]:
    for _, seal in one.findings.records.seals:
        if seal.basis and seal.basis.estimate and seal.basis.reference in one.to_frame:
            yield seal.basis.estimate.moved(one.to_frame[seal.basis.reference])


def _pits(findings: Findings) -> Iterator[tuple[int, Fovea]]:
    return ((visit, view.value.pit) for visit, view in findings.oct_views.items() if view.value.pit)


def _guesses(findings: Findings) -> Iterator[tuple[int, Fovea]]:
    for visit, seen in findings.inspections.items():
        if seen.fovea and seen.fovea_error_px and not seen.wrong_kind:
            yield visit, Fovea(point=seen.fovea, error_px=seen.fovea_error_px, source=FoveaSource.ESTIMATED)


def _moved_line(transform: Affine, line: Line | None) -> Line | None:
    return None if line is None else (move(transform, line[0]), move(transform, line[1]))


def alone(findings: Findings, visit: int) -> Landmarks:
    """Of a visit that is not aligned: what was placed on it, or is seen in it."""
    return find_landmarks(InFrame(findings, {visit: np.eye(3)}, ()))
