"""From a method's probabilities to the outlines that it proposes. No method is run here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.errors import UserError
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.basics import resize, sample_mask, unit_range
from fundus_viewer.imaging.regions import around_disc, touches_frame, without_specks
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.imaging.steadying import Sighting, steady
from fundus_viewer.measures.lesion import mm2_per_pixel
from fundus_viewer.methods import lesion_classes
from fundus_viewer.study.flags import Flag
from fundus_viewer.study.records import Frame, Protocol, Run, Visit
from fundus_viewer.workflows.models import Mappings

NO_CLASS = 255
USUAL_FIELD_UM = 8800
"""Without a scale, specks are judged as if the field were 30°. No measure depends on it."""

DOUBTFUL = 0.3


@dataclass(frozen=True)
class Seen:
    """One visit with a method's answer."""

    visit: Visit
    scan: Scan
    frame: Frame
    evidence: Array
    class_map: Array | None = None
    """Where the caller has it already."""


@dataclass(frozen=True)
class Proposal:
    outline: Mask
    peripapillary: Mask
    flags: tuple[Flag, ...]
    doubt: float
    classes: tuple[int, ...] | None = None


def class_map(evidence: Array, scan: Scan) -> Array:
    """Each pixel's class at the file's resolution; `NO_CLASS` where no lesion can be."""
    best = resize(evidence[0], scan.field.shape)
    numbers = np.zeros_like(best)
    for number, plane in enumerate(evidence[1:], 1):
        enlarged = resize(plane, scan.field.shape)
        np.copyto(numbers, number, where=enlarged > best, casting="unsafe")
        best = cv2.max(best, enlarged)
    classes = np.full(scan.field.mask.shape, NO_CLASS, np.uint8)
    np.copyto(classes[scan.field.box], numbers, where=scan.field.mask[scan.field.box])
    if scan.disc is not None:
        classes[scan.disc] = NO_CLASS
    return classes


def of_classes(classes: Array, chosen: Sequence[int]) -> Mask:
    return cv2.LUT(classes, np.isin(np.arange(256), chosen).view(np.uint8)).view(bool)


def lesion_probability(evidence: Array, chosen: Sequence[int] | None) -> Array:
    return np.asarray(unit_range(evidence[[0] if chosen is None else list(chosen)]).sum(axis=0))


def doubt_map(probability: Array) -> Array:
    """1 where the method has no opinion, 0 where it is sure. The thin band along a sure border is left out."""
    return cv2.morphologyEx(1 - np.abs(2 * probability - 1), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))


def propose_outlines(
    series: Sequence[Seen], run: Run, mappings: Mappings, protocol: Protocol, corrected: Mapping[int, Mask]
) -> list[Proposal]:
    """`corrected` holds readers' outlines by visit. They inform the others."""
    if len(series[0].evidence) > 1:
        proposals = list(in_threads(lambda seen: from_classes(seen, mappings, protocol), series))
        return _joined(series, proposals) if run.parameters.get("join_previous") else proposals
    probabilities = {seen.visit.id: lesion_probability(seen.evidence, None) for seen in series}
    if protocol.whole_series:
        probabilities |= _steadied(series, probabilities, corrected)

    def outline(seen: Seen) -> Proposal:
        probability = probabilities[seen.visit.id]
        return _finished(seen.scan.field.outline(probability), probability, seen, protocol)

    return list(in_threads(outline, series))


def from_classes(seen: Seen, mappings: Mappings, protocol: Protocol) -> Proposal:
    chosen = lesion_classes(mappings, seen.scan.modality, len(seen.evidence))
    if not chosen and mappings[seen.scan.modality]:
        raise UserError(f"The method found classes 0 to {len(seen.evidence) - 1}; map one of those.")
    classes = class_map(seen.evidence, seen.scan) if seen.class_map is None else seen.class_map
    proposal = _finished(of_classes(classes, chosen), lesion_probability(seen.evidence, chosen), seen, protocol)
    unconfirmed = () if seen.scan.modality in mappings else (Flag.MAPPING_UNCONFIRMED,)
    return replace(proposal, classes=chosen, flags=proposal.flags + unconfirmed)


def border_flags(outline: Mask, scan: Scan) -> tuple[Flag, ...]:
    merges = scan.disc is not None and around_disc(outline, scan.disc)[1]
    return _raised({Flag.TOUCHES_FRAME: touches_frame(outline, scan.field), Flag.TOUCHES_DISC: merges})


def _raised(flags: dict[Flag, bool]) -> tuple[Flag, ...]:
    return tuple(flag for flag, raised in flags.items() if raised)


def _finished(lesion: Mask, probability: Array, seen: Seen, protocol: Protocol) -> Proposal:
    """Without the disc, the atrophy around it, and foci under the study's minimum diameter."""
    scan = seen.scan
    disc = np.zeros_like(lesion) if scan.disc is None else scan.disc
    pixel_um2 = 1e6 * (mm2_per_pixel(seen.frame) or 0) or (USUAL_FIELD_UM / max(scan.field.shape)) ** 2
    lesion = without_specks(lesion > disc, np.pi / 4 * protocol.min_focus_um**2 / pixel_um2)
    apart, merges = around_disc(lesion, disc)
    lesion = lesion > apart
    unsure = np.count_nonzero(doubt_map(probability) > 0.4)
    doubt = round(float(unsure / (np.count_nonzero(probability > 0.5) + unsure + 0.002 * probability.size)), 4)
    flags = {
        Flag.TOUCHES_FRAME: touches_frame(lesion, scan.field),
        Flag.TOUCHES_DISC: merges,
        Flag.DOUBTFUL: doubt > DOUBTFUL,
    }
    return Proposal(lesion, apart, _raised(flags), doubt)


def _joinable(seen: Seen) -> bool:
    return seen.scan.transform is not None and not seen.visit.ungradable


def _steadied(
    series: Sequence[Seen], probabilities: dict[int, Array], corrected: Mapping[int, Mask]
) -> dict[int, Array]:
    sightings = {}
    for seen in filter(_joinable, series):
        visit, field, probability = seen.visit, seen.scan.field, probabilities[seen.visit.id]
        if visit.date and seen.scan.transform is not None:
            shape, outline = probability.shape, corrected.get(visit.id)
            share = None if outline is None else unit_range(field.view(outline.view(np.uint8) * np.uint8(255), shape))
            to_reference = np.linalg.solve(seen.scan.transform, field.to_file(shape))
            sightings[visit.id] = Sighting(
                probability, field.inside(shape), to_reference, visit.date.toordinal(), share
            )
    return dict(zip(sightings, steady(list(sightings.values())), strict=True))


def _joined(series: Sequence[Seen], proposals: list[Proposal]) -> list[Proposal]:
    """Each outline united with the one that the method found at the previous aligned visit."""
    joined, order = list(proposals), [n for n, seen in enumerate(series) if _joinable(seen)]
    for before, n in pairwise(order):
        earlier, scan = series[before].scan, series[n].scan
        assert earlier.transform is not None and scan.transform is not None
        carried = sample_mask(
            proposals[before].outline, earlier.transform @ np.linalg.inv(scan.transform), scan.field.mask.shape
        )
        joined[n] = replace(proposals[n], outline=proposals[n].outline | (carried & scan.field.mask))
    return joined
