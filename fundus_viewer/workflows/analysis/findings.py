"""What is found by looking at the images: field, quality, disc, alignments, the OCT and a method's probabilities.

These are the slow steps. Each is looked up by its inputs first, and an image is read only if one is missing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Protocol

import numpy as np
from pydantic import ConfigDict

from fundus_viewer.arrays import Array, Mask, Pixels
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.alignment import align
from fundus_viewer.imaging.basics import unit_range
from fundus_viewer.imaging.copies import thumbprint
from fundus_viewer.imaging.disc import fit_circle
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.illumination import even_out
from fundus_viewer.imaging.modalities import align_modalities
from fundus_viewer.imaging.regions import bounds, no_lesion_zone
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.imaging.scan_pattern import raster_to_fundus
from fundus_viewer.imaging.vessels import VesselMap, map_vessels
from fundus_viewer.measures.series import Disc, OctView
from fundus_viewer.methods.inspection import Inspection
from fundus_viewer.methods.registry import find_inspector
from fundus_viewer.progress import Progress, each, part, silent
from fundus_viewer.study.derived import Computed, Derived, NotComputed, Stored
from fundus_viewer.study.frames import Frame
from fundus_viewer.study.packing import PackedMask, digest_of
from fundus_viewer.study.records import Alignment, Circle, Record, as_affine, as_matrix
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.study.volumes import Volume
from fundus_viewer.workflows.analysis.runs import ReadyRun


class Images(Protocol):
    def read(self, name: str) -> Pixels:
        """The pixels with this hash."""


class Volumes(Protocol):
    def content(self, name: str) -> bytes:
        """The packed volume with this hash."""


class ModalityLink(Alignment):
    """Its score is the agreement of the two images' edges."""


class Survey(Record):
    """Its entry holds the field."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    centre: tuple[float, float]
    width_px: int
    """The longer side of the field."""
    sharpness: float
    thumbprint: bytes


class FoundDisc(Record):
    """Its entry holds the disc and its crescent."""

    circle: Circle | None


class Answer(Record):
    """Its entry holds a method's probabilities over the view of the field."""

    planes: int
    """1 for the lesion itself, more for classes."""


def disc_masks(planes: Array, field: Field) -> Mask:
    """The disc and its crescent in the file's pixels, from a method's answer."""
    masks = np.zeros((2, *field.mask.shape), bool)
    for mask, plane in zip(masks, unit_range(planes), strict=False):
        outline = field.outline(plane)
        box = bounds(outline)
        mask[box] = outline[box] & ~masks[0][box]
    return masks


def oct_inputs(records: SeriesRecords) -> dict[int, tuple[str, str]]:
    """By visit, the hashes of its volume and of its pixels."""
    return {one.id: (one.oct.volume, one.pixels) for one in records.visits.values() if one.oct and one.oct.volume}


def _oct_view(volume: Volume, scan: Scan) -> Computed[OctView]:
    from fundus_viewer.imaging.en_face import view_en_face  # scipy is slow to import

    found = view_en_face(volume, scan.pixels)
    if found is None:
        return Computed(OctView(placement=None))
    to_fundus = (
        found.placement @ raster_to_fundus(volume.lines, found.slab.shape[1]) if found.slab is not None else None
    )
    view = OctView(
        placement=as_matrix(found.placement),
        confirmed=found.confirmed,
        slab_to_fundus=None if to_fundus is None else as_matrix(to_fundus),
        pit=found.pit,
    )
    return Computed(view, planes=found.slab)


class Findings:
    """Of one series, by visit. Without `images`, what needs them raises `NotComputed`."""

    def __init__(
        self,
        records: SeriesRecords,
        derived: Derived,
        disc_run: ReadyRun,
        images: Images | None,
        progress: Progress = silent,
        volumes: Volumes | None = None,
    ) -> None:
        self.records = records
        self.derived = derived
        self._disc_run = disc_run
        self._images = images
        self._volumes = volumes
        self.progress = progress
        self._scans: dict[int, Scan] = {}
        self._fields: dict[int, Field] = {}
        self._zones: dict[int, Mask] = {}
        self._vessels: dict[int, VesselMap] = {}

    def scan(self, visit: int) -> Scan:
        """With nothing but what the image itself gives."""
        if self._images is None:
            raise NotComputed
        if visit not in self._scans:
            pixels = self._images.read(self.records.visits[visit].pixels)
            self._scans[visit] = Scan.of(pixels, self.records.series.modality)
        return self._scans[visit]

    def field(self, visit: int) -> Field:
        if visit in self._scans:
            return self._scans[visit].field
        if visit not in self._fields:
            mask = self._surveyed[visit].mask
            assert mask is not None
            self._fields[visit] = Field(mask.unpacked())
        return self._fields[visit]

    def zone(self, visit: int) -> Mask:
        """Where no lesion can be."""
        if visit not in self._zones:
            self._zones[visit] = no_lesion_zone(self.discs[visit].masks.unpacked())
        return self._zones[visit]

    def vessel_map(self, visit: int) -> VesselMap:
        if visit not in self._vessels:
            scan = self.scan(visit)
            self._vessels[visit] = map_vessels(scan.pixels, scan.field)
        return self._vessels[visit]

    def _each_image(self, *more_inputs: object) -> dict[int, object]:
        return {visit.id: (visit.pixels, *more_inputs) for visit in self.records.visits.values()}

    def reporting(self, visits: Sequence[int], start: float, end: float, stage: str) -> Iterator[int]:
        return each(visits, part(self.progress, start, end), stage)

    @cached_property
    def _surveyed(self) -> dict[int, Stored[Survey]]:
        def survey(visit: int) -> Computed[Survey]:
            scan = self.scan(visit)
            found = Survey(
                centre=scan.field.centre,
                width_px=max(scan.field.shape),
                sharpness=self.vessel_map(visit).sharpness,
                thumbprint=thumbprint(scan.pixels, scan.field),
            )
            return Computed(found, PackedMask.of(scan.field.mask))

        def survey_all(visits: list[int]) -> Iterable[Computed[Survey]]:
            return in_threads(survey, self.reporting(visits, 0, 0.1, "Reading images"))

        return self.derived.each(Survey, self._each_image(), survey_all)

    @cached_property
    def surveys(self) -> dict[int, Survey]:
        return {visit: stored.value for visit, stored in self._surveyed.items()}

    @cached_property
    def inspections(self) -> dict[int, Inspection]:
        inspector = find_inspector()

        def inspect(visits: list[int]) -> Iterator[Computed[Inspection]]:
            scans = map(self.scan, self.reporting(visits, 0.1, 0.2, "Checking images"))
            return map(Computed, inspector.inspect_all(scans, len(visits)))

        inputs = self._each_image(self.records.series.modality, inspector.version)
        return {visit: stored.value for visit, stored in self.derived.each(Inspection, inputs, inspect).items()}

    def alignments(self, pairs: Mapping[int, int]) -> dict[int, Alignment]:
        """For each visit, the transform to it from the visit that it is paired with."""
        visits = self.records.visits

        def align_one(visit: int) -> Computed[Alignment]:
            return Computed(align(self.vessel_map(pairs[visit]), self.vessel_map(visit)))

        def align_all(missing: list[int]) -> Iterable[Computed[Alignment]]:
            return in_threads(align_one, self.reporting(missing, 0.2, 0.4, "Aligning visits"))

        inputs = {visit: (visits[other].pixels, visits[visit].pixels) for visit, other in pairs.items()}
        return {visit: stored.value for visit, stored in self.derived.each(Alignment, inputs, align_all).items()}

    def link(self, visit: int, others: Findings, other: int) -> Alignment:
        """The transform from a visit to one of another modality."""

        def align_them(_: list[int]) -> list[Computed[ModalityLink]]:
            found = align_modalities(self.vessel_map(visit), others.vessel_map(other))
            return [Computed(ModalityLink(matrix=found.matrix, score=found.score))]

        inputs = self.records.visits[visit].pixels, others.records.visits[other].pixels
        return self.derived.each(ModalityLink, {visit: inputs}, align_them)[visit].value

    @cached_property
    def oct_views(self) -> dict[int, Stored[OctView]]:
        """Of the visits that have a volume."""
        inputs = oct_inputs(self.records)

        def view(visit: int) -> Computed[OctView]:
            if self._volumes is None:
                raise NotComputed
            return _oct_view(Volume.unpacked(self._volumes.content(inputs[visit][0])), self.scan(visit))

        def view_all(visits: list[int]) -> Iterable[Computed[OctView]]:
            return in_threads(view, self.reporting(visits, 0.4, 0.4, "Reading the OCT"))

        return self.derived.each(OctView, inputs, view_all)

    @cached_property
    def discs(self) -> dict[int, Disc]:
        """The reader's label where there is one, with the crescent that the method saw around it."""
        run = self._disc_run

        def find(visits: list[int]) -> Iterator[Computed[FoundDisc]]:
            scans = [self.scan(visit) for visit in visits]
            report = part(self.progress, 0.4, 0.6)
            for scan, planes in zip(
                scans, run.ask(scans, lambda done, _: report(done, "Finding the disc")), strict=True
            ):
                masks = disc_masks(planes, scan.field)
                yield Computed(FoundDisc(circle=fit_circle(masks[0], scan.field)), PackedMask.of(masks))

        found = self.derived.each(FoundDisc, self._each_image(self.records.series.modality, run.run), find)
        labels = self.records.discs

        def labelled(visit: int) -> Computed[FoundDisc]:
            disc = self.records.masks[visit, labels[visit].mask].unpacked()
            proposed = found[visit].mask
            assert proposed is not None
            own_disc, crescent = proposed.unpacked()
            same_disc = (own_disc & disc).any()
            return Computed(
                FoundDisc(circle=labels[visit].circle), PackedMask.of(np.stack([disc, crescent & ~disc & same_disc]))
            )

        inputs = {visit: (found[visit].key, label.mask) for visit, label in labels.items()}
        in_force = found | self.derived.each(FoundDisc, inputs, lambda visits: map(labelled, visits))
        return {visit: self._disc(visit, stored) for visit, stored in in_force.items()}

    def _disc(self, visit: int, stored: Stored[FoundDisc]) -> Disc:
        assert stored.mask is not None
        circle = stored.value.circle
        survey = self.surveys[visit]
        side = (circle[0] - survey.centre[0]) / survey.width_px if circle else 0.0
        return Disc(circle, side, stored.mask, stored.key)

    def prepared_scans(self, frames: Mapping[int, Frame], light: bool) -> dict[int, Scan]:
        """As methods receive them: with all that the study knows."""

        def prepared(visit: int) -> Scan:
            frame = frames[visit]
            return replace(
                self.scan(visit),
                transform=frame.matrix and as_affine(frame.matrix),
                disc=self.zone(visit),
                date=self.records.visits[visit].date,
                um_per_px=frame.um_per_px,
                eye=self.records.series.eye,
            )

        self.discs  # noqa: B018 - found once, before the threads ask for them
        scans = list(in_threads(prepared, frames))
        return dict(zip(frames, even_out(scans) if light else scans, strict=True))

    def answers(self, run: ReadyRun, frames: Mapping[int, Frame]) -> dict[int, Stored[Answer]]:
        method = run.method
        inputs = self._each_image(self.records.series.modality, run.run)
        if method.uses_facts or method.evens_light:
            inputs = {visit: (own, self._facts(visit, frames[visit])) for visit, own in inputs.items()}
        together = method.whole_series or method.evens_light  # the light is evened out over the whole series
        if together:
            everything = digest_of(list(inputs.values()))
            inputs = {visit: (own, everything) for visit, own in inputs.items()}

        def ask(missing: list[int]) -> list[Computed[Answer]]:
            asked = list(frames) if together else missing
            scans = self.prepared_scans({visit: frames[visit] for visit in asked}, method.evens_light)
            planes = dict(zip(asked, run.ask(list(scans.values()), part(self.progress, 0.6, 0.95)), strict=True))
            return [Computed(Answer(planes=len(planes[visit])), planes=planes[visit]) for visit in missing]

        return self.derived.each(Answer, inputs, ask)

    def _facts(self, visit: int, frame: Frame) -> object:
        return (
            self.records.visits[visit].date,
            self.records.series.eye,
            frame.matrix,
            frame.scale,
            self.discs[visit].key,
        )
