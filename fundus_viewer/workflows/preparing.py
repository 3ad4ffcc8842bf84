"""Prepare a series for any method: field of view, alignment, optic disc, fovea."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fundus_viewer.arrays import Array, Mask, Pixels
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.alignment import align
from fundus_viewer.imaging.basics import dilate
from fundus_viewer.imaging.disc import estimate_fovea, fit_circle, side_of
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.illumination import even_out
from fundus_viewer.imaging.regions import bounds
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.imaging.vessels import VesselMap, map_vessels
from fundus_viewer.learning.model import Model
from fundus_viewer.methods import Request
from fundus_viewer.methods.registry import DISC_METHOD, find_method
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.study import history
from fundus_viewer.study.frames import frames_of, move
from fundus_viewer.study.records import IDENTITY, Alignment, DiscLabel, Series, Visit, as_affine, as_matrix
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import DiscStatus, Status
from fundus_viewer.workflows import models

Disc = tuple[DiscLabel, Mask]
"""A label, with the disc and its crescent as two planes."""


@dataclass(frozen=True)
class Material:
    """A snapshot of a series, which needs no study and can travel to another process."""

    series: Series
    visits: list[Visit]
    pixels: list[Pixels]
    discs: dict[int, Disc]
    """By visit; missing where the disc has yet to be looked for."""
    disc_model: Model | None
    """None for the shipped one."""


@dataclass(frozen=True)
class Findings:
    """What preparing has added."""

    series: Series
    visits: list[Visit]
    new_discs: dict[int, Disc] = field(default_factory=dict)


def _signed(study: Study, visit: Visit) -> bool:
    readings = (study.reading(visit, grader) for grader in ("", *study.protocol.graders))
    return any(reading and reading.status is Status.SIGNED for reading in readings)


def gather(study: Study, series: Series) -> Material:
    visits, model = study.visits(series.id), models.adopted(study, DISC_METHOD)
    discs = {}
    for visit in visits:
        label = study.disc(visit)
        if label and (
            label.status is not DiscStatus.PROPOSED or label.model == (model and model.hash) or _signed(study, visit)
        ):
            discs[visit.id] = label, study.disc_masks(label, visit)
    return Material(
        series, visits, list(in_threads(study.pixels.read, [visit.pixels for visit in visits])), discs, model
    )


def prepare(material: Material, light: bool, progress: Progress = silent) -> tuple[list[Scan], Findings]:
    """Whatever the study knows already is not computed again."""
    series = material.series
    scans = list(in_threads(lambda pixels: Scan.of(pixels, series.modality), material.pixels))
    series = series.replace(reference=series.reference or material.visits[0].id)
    visits = _aligned(series, material.visits, scans, part(progress, 0, 0.5))

    unseen = [n for n, visit in enumerate(visits) if visit.id not in material.discs]
    found = find_discs([scans[n] for n in unseen], material.disc_model, part(progress, 0.5, 1)) if unseen else []
    new_discs = {
        visits[n].id: (
            disc_label(visits[n], masks, scans[n].field, DiscStatus.PROPOSED, DISC_METHOD).replace(
                model=material.disc_model and material.disc_model.hash
            ),
            masks,
        )
        for n, masks in zip(unseen, found, strict=True)
    }
    discs = material.discs | new_discs
    scans = [
        replace(scan, transform=visit.transform, disc=no_lesion_zone(discs[visit.id][1]))
        for scan, visit in zip(scans, visits, strict=True)
    ]
    if series.fovea is None:
        series = _with_fovea(series, visits, scans, discs)
    return even_out(scans) if light else scans, Findings(series, visits, new_discs)


def record(study: Study, findings: Findings) -> bool:
    """Store the findings, where nobody has decided meanwhile. False if the series has changed under them."""
    with study.transaction():
        series, visits = study.series(findings.series.id), study.visits(findings.series.id)
        same_visits = [visit.id for visit in visits] == [visit.id for visit in findings.visits]
        if not same_visits or series.reference not in (None, findings.series.reference):
            return False
        # A first fovea changes every visit's measures, which no run may do to a signed one.
        fovea = series.fovea or (None if any(_signed(study, visit) for visit in visits) else findings.series.fovea)
        study.change(series, reference=findings.series.reference, fovea=fovea, log=False)
        for stored, found in zip(visits, findings.visits, strict=True):
            study.change(stored, alignment=stored.alignment or found.alignment, sharpness=found.sharpness, log=False)
        for label, masks in findings.new_discs.values():
            study.add_disc(label, masks)
        history.remeasure(study, series.id)
    return True


def prepared_scans(study: Study, series: Series, light: bool, progress: Progress = silent) -> dict[int, Scan]:
    """Prepare a series in its study, and give each visit's scan by its number."""
    scans, findings = prepare(gather(study, series), light, progress)
    record(study, findings)
    return {visit.id: scan for visit, scan in zip(findings.visits, scans, strict=True)}


def find_discs(scans: Sequence[Scan], model: Model | None, progress: Progress = silent) -> list[Mask]:
    method = find_method(DISC_METHOD)
    answers = method.propose(
        Request(scans, method.parameters(), model, progress=lambda done, _: progress(done, "Finding the disc"))
    )
    return [disc_masks(planes, scan.field) for planes, scan in zip(answers, scans, strict=True)]


def disc_masks(planes: Array, field: Field) -> Mask:
    masks = np.zeros((2, *field.mask.shape), bool)
    for mask, plane in zip(masks, planes, strict=False):
        outline = field.outline(plane)
        box = bounds(outline)
        mask[box] = outline[box] & ~masks[0][box]
    return masks


def disc_label(visit: Visit, masks: Mask, field: Field, status: DiscStatus, reader: str) -> DiscLabel:
    circle = fit_circle(masks[0], field)
    side, crescent_px = side_of(circle, field) if circle else 0, int(np.count_nonzero(masks[1]))
    return DiscLabel(visit=visit.id, reader=reader, status=status, circle=circle, side=side, crescent_px=crescent_px)


def no_lesion_zone(masks: Mask) -> Mask:
    """The disc and its crescent, with a margin for their blurred edge."""
    both: Mask = masks[0] | masks[1]
    margin = round(0.03 * max(both[bounds(both)].shape))
    zone, box = np.zeros_like(both), bounds(both, margin)
    if margin:
        zone[box] = dilate(both[box].copy(), margin)
    return zone if margin else both


def _aligned(series: Series, visits: list[Visit], scans: list[Scan], progress: Progress) -> list[Visit]:
    if all(visit.alignment and visit.sharpness is not None for visit in visits):
        return visits
    maps: dict[int, VesselMap] = {}

    def vessels(n: int) -> VesselMap:
        if n not in maps:
            maps[n] = map_vessels(scans[n].pixels, scans[n].field)
        return maps[n]

    home = [visit.id for visit in visits].index(series.reference or 0)
    reference = vessels(home)

    def with_reference(n: int) -> Visit:
        visit = visits[n]
        alignment = visit.alignment or (Alignment(matrix=IDENTITY) if n == home else align(reference, vessels(n)))
        return visit.replace(alignment=alignment, sharpness=visit.sharpness or vessels(n).sharpness)

    done = list(in_threads(with_reference, each(range(len(visits)), progress, "Aligning visits")))
    # Years of change can hide a likeness that the visit next in time still shows.
    for n in sorted(range(len(visits)), key=lambda n: abs(n - home)):
        helpers = [k for k, other in enumerate(done) if other.transform is not None and k != home]
        if done[n].transform is None and visits[n].alignment is None and helpers:
            nearest = min(helpers, key=lambda k: abs(k - n))
            step, so_far = align(vessels(nearest), vessels(n)), done[nearest].transform
            if step.matrix and so_far is not None:
                done[n] = done[n].replace(alignment=step.replace(matrix=as_matrix(as_affine(step.matrix) @ so_far)))
    return done


def _with_fovea(series: Series, visits: list[Visit], scans: list[Scan], discs: dict[int, Disc]) -> Series:
    """The median of the aligned visits' estimates."""
    estimates = []
    for visit, scan, frame in zip(visits, scans, frames_of(series, visits), strict=True):
        circle = discs[visit.id][0].circle
        if circle and scan.transform is not None:
            back = np.linalg.inv(scan.transform)
            if place := estimate_fovea(circle, scan.field, series.eye, frame.scale and frame.scale.through(back).mean):
                estimates.append(move(back, place))
    return series.replace(fovea=tuple(np.median(estimates, axis=0).tolist())) if estimates else series
