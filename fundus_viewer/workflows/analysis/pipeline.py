"""The whole analysis of one series. It touches no study, so any process can do it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.basics import sample_mask
from fundus_viewer.imaging.crescents import CrescentView, steadied_crescents
from fundus_viewer.imaging.regions import no_lesion_zone
from fundus_viewer.measures.series import AnswerKey, Disc
from fundus_viewer.progress import Progress, silent
from fundus_viewer.study.derived import Computed, Derived, NotComputed, Stored
from fundus_viewer.study.history import Version
from fundus_viewer.study.packing import PackedMask, digest_of, unpack
from fundus_viewer.study.readings import Outline
from fundus_viewer.study.records import Record, as_affine
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.workflows.analysis.findings import Answer, Findings, Images
from fundus_viewer.workflows.analysis.layout import Layout, lay_out
from fundus_viewer.workflows.analysis.ordering import OwnSize, check_order
from fundus_viewer.workflows.analysis.outlines import AnsweredVisit, Proposed, Rules, own_size, propose_outlines
from fundus_viewer.workflows.analysis.runs import ReadyRun


@dataclass(frozen=True, repr=False)
class Task:
    """It has no repr, which Dask would log with the patient's name in it."""

    records: SeriesRecords
    run: ReadyRun
    disc_run: ReadyRun
    derived: Derived
    images: Images | None = None

    @property
    def rules(self) -> Rules:
        join_previous = bool(self.run.run.parameters.get("join_previous"))
        return Rules(self.records.series.modality, self.run.mappings, self.records.settings.protocol, join_previous)


class Proposal(Record):
    """Its entry holds the outline."""

    outline: Outline
    crescent_px: int | None
    """None where no disc is in view."""


@dataclass
class Analysis:
    """By visit. It is filled in this order, and stops at the first step that is not stored and may not be computed."""

    discs: dict[int, Disc] = field(default_factory=dict)
    layout: Layout | None = None
    answers: dict[int, AnswerKey] = field(default_factory=dict)
    sizes: dict[int, OwnSize] = field(default_factory=dict)
    proposals: dict[int, Version] = field(default_factory=dict)
    crescents_px: dict[int, int | None] = field(default_factory=dict)
    complete: bool = False


def analyse(task: Task, progress: Progress = silent) -> Analysis:
    analysis = Analysis()
    with suppress(NotComputed):
        _Steps(task, progress).fill(analysis)
    return analysis


class _Steps:
    def __init__(self, task: Task, progress: Progress) -> None:
        self.task = task
        self.records = task.records
        self.findings = Findings(task.records, task.derived, task.disc_run, task.images, progress)
        self.zone = cache(self._zone)

    def fill(self, analysis: Analysis) -> None:
        layout = lay_out(self.findings)
        if layout.fixed:
            analysis.layout = layout
        analysis.discs = self.findings.discs
        answers = self.findings.answers(self.task.run, layout.frames)
        sizes = self._own_sizes(answers)

        # Only now can the reference be seen to be out of order. A reader's strokes never move it.
        order = check_order(self.records, layout, sizes)
        if layout.basis.reference in order.flags and order.decided and not layout.fixed:
            layout = lay_out(self.findings, barred=order.flags)
            answers = self.findings.answers(self.task.run, layout.frames)
            sizes = self._own_sizes(answers)
        analysis.layout = layout
        analysis.answers = {visit: AnswerKey(answer.key, self.task.run.run) for visit, answer in answers.items()}
        analysis.sizes = sizes

        for visit, proposal in self._proposals(layout, answers, sizes).items():
            assert proposal.mask is not None
            analysis.proposals[visit] = Version(proposal.value.outline, proposal.mask)
            analysis.crescents_px[visit] = proposal.value.crescent_px
        analysis.complete = True

    def _zone(self, visit: int) -> Mask:
        return no_lesion_zone(self.findings.discs[visit].masks.unpacked())

    def _own_sizes(self, answers: Mapping[int, Stored[Answer]]) -> dict[int, OwnSize]:
        rules = self.task.rules
        classes = {visit: rules.classes(answer.value.planes) for visit, answer in answers.items()}

        def measure(visit: int) -> Computed[OwnSize]:
            return Computed(
                own_size(_planes(answers[visit]), self.findings.field(visit), self.zone(visit), classes[visit])
            )

        inputs = {
            visit: (answer.key, self.findings.discs[visit].key, classes[visit]) for visit, answer in answers.items()
        }
        found = self.task.derived.each(OwnSize, inputs, lambda visits: in_threads(measure, visits))
        return {visit: stored.value for visit, stored in found.items()}

    def _joinable(self, layout: Layout, sizes: Mapping[int, OwnSize]) -> list[int]:
        """The visits that have passed the checks without each other's help."""
        corrected = {visit: OwnSize.of(reading.outline) for visit, reading in self.records.corrections.items()}
        order = check_order(self.records, layout, {**sizes, **corrected})
        return [
            visit
            for visit, placement in layout.placements.items()
            if order.decided
            and visit not in order.flags
            and placement.frame.matrix
            and not placement.doubted
            and not self.records.visits[visit].ungradable
        ]

    def _proposals(
        self, layout: Layout, answers: Mapping[int, Stored[Answer]], sizes: Mapping[int, OwnSize]
    ) -> dict[int, Stored[Proposal]]:
        records = self.records
        rules = self.task.rules
        joinable = self._joinable(layout, sizes)
        steadied = rules.protocol.whole_series and all(answer.value.planes == 1 for answer in answers.values())
        corrections = {
            visit: reading for visit, reading in records.corrections.items() if steadied and visit in joinable
        }
        each_visit = [
            (
                visit,
                answers[visit].key,
                self.findings.discs[visit].key,
                records.visits[visit].date,
                frame.matrix,
                frame.scale,
            )
            for visit, frame in layout.frames.items()
        ]
        everything = digest_of(
            each_visit,
            joinable,
            sorted((visit, reading.outline.mask) for visit, reading in corrections.items()),
            rules.mappings.get(rules.modality),
            rules.protocol.min_focus_um,
            rules.protocol.whole_series,
        )

        def answered(visit: int) -> AnsweredVisit:
            frame = layout.placements[visit].frame
            date = records.visits[visit].date
            return AnsweredVisit(
                planes=_planes(answers[visit]),
                field=self.findings.field(visit),
                disc=self._zone_in_series(visit, layout),
                um_per_px=frame.um_per_px,
                transform=as_affine(frame.matrix) if frame.matrix and visit in joinable else None,
                day=date.toordinal() if date else None,
                corrected=records.mask_of(corrections[visit]).unpacked() if visit in corrections else None,
            )

        def propose(missing: list[int]) -> Iterable[Computed[Proposal]]:
            visits = dict(zip(records.visits, in_threads(answered, records.visits), strict=True))
            proposed = dict(zip(visits, propose_outlines(list(visits.values()), rules), strict=True))
            crescents = self._crescents(visits, proposed)
            return in_threads(lambda visit: self._stored(proposed[visit], crescents[visit]), missing)

        return self.task.derived.each(Proposal, dict.fromkeys(records.visits, everything), propose)

    def _zone_in_series(self, visit: int, layout: Layout) -> Mask:
        """Where the method has missed the disc, it is taken from a visit in which it was found."""
        discs = self.findings.discs
        frames = layout.frames
        own = frames[visit].matrix
        if discs[visit].circle or visit in self.records.discs or own is None:
            return self.zone(visit)
        for other, frame in frames.items():
            if discs[other].circle and frame.matrix:
                to_other = as_affine(frame.matrix) @ np.linalg.inv(as_affine(own))
                return sample_mask(self.zone(other), to_other, self.records.visits[visit].shape)
        return self.zone(visit)

    def _crescents(
        self, visits: Mapping[int, AnsweredVisit], proposed: Mapping[int, Proposed]
    ) -> dict[int, int | None]:
        areas: dict[int, int | None] = {}
        views = {}
        for number, visit in visits.items():
            found = self.findings.discs[number]
            disc, crescent = found.masks.unpacked()
            crescent |= proposed[number].peripapillary
            areas[number] = int(np.count_nonzero(crescent)) if found.circle else None
            if found.circle and visit.transform is not None:
                views[number] = CrescentView(disc, crescent, visit.field.mask, found.circle, visit.transform)
        if len(views) > 1 and self.records.settings.protocol.whole_series:
            areas.update(zip(views, steadied_crescents(list(views.values())), strict=True))
        return areas

    def _stored(self, proposed: Proposed, crescent_px: int | None) -> Computed[Proposal]:
        mask = PackedMask.of(proposed.outline)
        outline = Outline(
            mask=mask.digest,
            area_px=int(np.count_nonzero(proposed.outline)),
            run=self.task.run.run,
            min_focus_um=self.records.settings.protocol.min_focus_um,
            classes=proposed.classes,
            flags=proposed.flags,
            doubt=proposed.doubt,
        )
        return Computed(Proposal(outline=outline, crescent_px=crescent_px), mask)


def _planes(answer: Stored[Answer]) -> Array:
    assert answer.planes is not None
    return unpack(answer.planes)
