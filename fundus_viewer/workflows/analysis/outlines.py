"""From a method's probabilities to the outlines that it proposes. No method is run here, and no image is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.errors import UserError
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.basics import resize, sample_mask, unit_range
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.regions import around_disc, touches_frame, without_specks
from fundus_viewer.imaging.steadying import VisitView, steady
from fundus_viewer.methods import Modality, Scan, lesion_classes
from fundus_viewer.study.flags import Flag, raised
from fundus_viewer.study.records import Mappings, Protocol
from fundus_viewer.workflows.analysis.ordering import USUAL_FIELD_MM, OwnSize

NO_CLASS = 255

UNSURE = 0.4
"""A pixel is in doubt if its probability lies between 0.2 and 0.8."""

DOUBTFUL = 0.3
"""An outline is doubtful if the method is unsure of this share of it."""

LEAST_JUDGED = 0.002
"""Doubt is a share of the lesion and of this part of the field, so a few unsure pixels in a healthy eye are none."""


@dataclass(frozen=True)
class AnsweredVisit:
    """One visit with a method's answer."""

    planes: Array
    """uint8, over the view of the field."""
    field: Field
    disc: Mask
    """Where no lesion can be."""
    um_per_px: float | None = None
    transform: Affine | None = None
    """From the reference. None for a visit that may be joined with no other."""
    day: int | None = None

    @staticmethod
    def of(scan: Scan, planes: Array) -> AnsweredVisit:
        disc = np.zeros_like(scan.field.mask) if scan.disc is None else scan.disc
        day = scan.date.toordinal() if scan.date else None
        return AnsweredVisit(planes, scan.field, disc, scan.um_per_px, scan.transform, day)


@dataclass(frozen=True)
class Proposed:
    outline: Mask
    peripapillary: Mask
    flags: tuple[Flag, ...]
    doubt: float
    classes: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Rules:
    """How probabilities become outlines."""

    modality: Modality
    mappings: Mappings
    protocol: Protocol
    join_previous: bool = False

    def classes(self, planes: int) -> tuple[int, ...] | None:
        """Those that are lesion; None for an answer that is the lesion itself."""
        if planes == 1:
            return None
        chosen = lesion_classes(self.mappings, self.modality, planes)
        if not chosen and self.mappings[self.modality]:
            raise UserError(f"The method found classes 0 to {planes - 1}; map one of those.")
        return chosen


def class_map(planes: Array, field: Field, disc: Mask | None) -> Array:
    """Each pixel's class at the file's resolution; `NO_CLASS` where no lesion can be."""
    best = resize(planes[0], field.shape)
    numbers = np.zeros_like(best)
    for number, plane in enumerate(planes[1:], 1):
        enlarged = resize(plane, field.shape)
        np.copyto(numbers, number, where=enlarged > best, casting="unsafe")
        best = cv2.max(best, enlarged)
    classes = np.full(field.mask.shape, NO_CLASS, np.uint8)
    np.copyto(classes[field.box], numbers, where=field.mask[field.box])
    if disc is not None:
        np.copyto(classes, NO_CLASS, where=disc)
    return classes


def _of_classes(planes: Array, field: Field, chosen: Sequence[int]) -> Mask:
    """Where `class_map` would give one of the chosen classes, without making it."""
    lesion = np.zeros(field.mask.shape, bool)
    others = [number for number in range(len(planes)) if number not in chosen]
    if not (chosen and others):
        return field.mask.copy() if chosen else lesion
    enlarged = [resize(plane, field.shape) for plane in planes]
    best, rival = (reduce(cv2.max, [enlarged[number] for number in side]) for side in (chosen, others))
    wins = best >= rival if min(chosen) < min(others) else best > rival
    lesion[field.box] = wins & field.mask[field.box]
    return lesion


def lesion_probability(planes: Array, chosen: Sequence[int] | None) -> Array:
    return np.asarray(unit_range(planes[[0] if chosen is None else list(chosen)]).sum(axis=0))


def doubt_map(probability: Array) -> Array:
    """1 where the method has no opinion, 0 where it is sure. The thin band along a sure border is left out."""
    return cv2.morphologyEx(1 - np.abs(2 * probability - 1), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))


def own_size(planes: Array, field: Field, disc: Mask, chosen: Sequence[int] | None) -> OwnSize:
    """At the answer's resolution, and by the usual rules whatever the study's are."""
    shape = planes.shape[1:]
    probability = lesion_probability(planes, chosen)
    small_field = Field(field.inside(shape))
    small_disc = field.view(disc.view(np.uint8), shape) > 0
    retina = small_field.mask & ~small_disc
    lesion = without_specks((probability > 0.5) & retina, _least_px(Protocol(), None, small_field))
    lesion &= ~around_disc(lesion, small_disc)[0]
    file_px = field.shape[0] * field.shape[1] / lesion.size
    return OwnSize(
        area_px=np.count_nonzero(lesion) * file_px,
        unsure_px=np.count_nonzero((doubt_map(probability) > UNSURE) & retina) * file_px,
        touches_frame=touches_frame(lesion, small_field),
        from_classes=chosen is not None,
    )


def propose_outlines(series: Sequence[AnsweredVisit], rules: Rules) -> list[Proposed]:
    """Steadied and outlined in one go, with nothing stored. The visits come in order of date."""
    if len(series[0].planes) > 1 or not rules.protocol.whole_series:
        return outline_each(series, rules)
    views = {
        n: view_of(visit.planes, visit.field, visit.transform, visit.day)
        for n, visit in enumerate(series)
        if visit.day is not None and visit.transform is not None
    }
    steadied = list(series)
    for n, probability in zip(views, steady(list(views.values())), strict=True):
        steadied[n] = replace(series[n], planes=np.rint(255 * probability[None]).astype(np.uint8))
    return outline_each(steadied, rules)


def view_of(planes: Array, field: Field, transform: Affine, day: int, corrected: Mask | None = None) -> VisitView:
    """A visit as the steadying takes it."""
    shape = planes.shape[1:]
    share = None if corrected is None else unit_range(field.view(corrected * np.uint8(255), shape))
    to_reference = np.linalg.solve(transform, field.to_file(shape))
    return VisitView(lesion_probability(planes, None), field.inside(shape), to_reference, day, share)


def outline_each(series: Sequence[AnsweredVisit], rules: Rules) -> list[Proposed]:
    def outline(visit: AnsweredVisit) -> Proposed:
        if len(visit.planes) > 1:
            return from_classes(visit, rules)
        probability = lesion_probability(visit.planes, None)
        return _finished(visit.field.outline(probability), probability, visit, rules.protocol)

    proposals = list(in_threads(outline, series))
    return _joined(series, proposals) if rules.join_previous else proposals


def from_classes(visit: AnsweredVisit, rules: Rules) -> Proposed:
    chosen = rules.classes(len(visit.planes)) or ()
    lesion = _of_classes(visit.planes, visit.field, chosen)
    proposed = _finished(lesion, lesion_probability(visit.planes, chosen), visit, rules.protocol)
    unconfirmed = raised({Flag.MAPPING_UNCONFIRMED: rules.modality not in rules.mappings})
    return replace(proposed, classes=chosen, flags=proposed.flags + unconfirmed)


def border_flags(outline: Mask, field: Field, disc: Mask | None) -> tuple[Flag, ...]:
    merges = disc is not None and around_disc(outline, disc)[1]
    return raised({Flag.TOUCHES_FRAME: touches_frame(outline, field), Flag.TOUCHES_DISC: merges})


def _least_px(protocol: Protocol, um_per_px: float | None, field: Field) -> float:
    um_per_px = um_per_px or 1000 * USUAL_FIELD_MM / max(*field.shape, 1)
    return np.pi / 4 * (protocol.min_focus_um / um_per_px) ** 2


def _finished(lesion: Mask, probability: Array, visit: AnsweredVisit, protocol: Protocol) -> Proposed:
    """Without the disc, the atrophy around it, and foci under the study's minimum diameter."""
    lesion = without_specks(lesion & ~visit.disc, _least_px(protocol, visit.um_per_px, visit.field))
    peripapillary, merges = around_disc(lesion, visit.disc)
    lesion &= ~peripapillary
    unsure = np.count_nonzero(doubt_map(probability) > UNSURE)
    judged = np.count_nonzero(probability > 0.5) + unsure + LEAST_JUDGED * probability.size
    doubt = round(float(unsure / judged), 4)
    flags = {
        Flag.TOUCHES_FRAME: touches_frame(lesion, visit.field),
        Flag.TOUCHES_DISC: merges,
        Flag.DOUBTFUL: doubt > DOUBTFUL,
    }
    return Proposed(lesion, peripapillary, raised(flags), doubt)


def _joined(series: Sequence[AnsweredVisit], proposals: list[Proposed]) -> list[Proposed]:
    """Each outline united with the one that the method found at the previous aligned visit."""
    joined = list(proposals)
    transforms = {n: visit.transform for n, visit in enumerate(series) if visit.transform is not None}
    for before, n in pairwise(transforms):
        field = series[n].field
        back = transforms[before] @ np.linalg.inv(transforms[n])
        carried = sample_mask(proposals[before].outline, back, field.mask.shape)
        joined[n] = replace(proposals[n], outline=proposals[n].outline | (carried & field.mask))
    return joined
