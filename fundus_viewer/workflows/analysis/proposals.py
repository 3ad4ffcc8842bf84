"""A series' proposals, in three stored steps, so that a correction redoes only the visits that it reaches."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.basics import sample, sample_mask, unit_range
from fundus_viewer.imaging.crescents import CrescentView, steadied_crescents
from fundus_viewer.imaging.second_opinion import with_infrared
from fundus_viewer.imaging.steadying import VisitView, steady
from fundus_viewer.progress import part
from fundus_viewer.study.derived import Computed, Stored
from fundus_viewer.study.frames import move
from fundus_viewer.study.packing import PackedMask, array_digest, digest_of
from fundus_viewer.study.readings import Outline
from fundus_viewer.study.records import IDENTITY, Matrix, Record, Run, as_affine
from fundus_viewer.workflows.analysis.findings import Answer, Findings
from fundus_viewer.workflows.analysis.layout import Layout
from fundus_viewer.workflows.analysis.ordering import USUAL_FIELD_MM
from fundus_viewer.workflows.analysis.outlines import AnsweredVisit, Proposed, Rules, outline_each, view_of


class Steadied(Record):
    """Its entry holds the new probabilities, if there are any."""

    changed: str | None
    """Their digest."""


class Proposal(Record):
    """Its entry holds the outline as its mask, and any foci that hug the disc as its planes."""

    outline: Outline
    around_disc: str | None
    """The digest of those foci."""


class Crescent(Record):
    pixels: int


class Infrared(NamedTuple):
    """The infrared image of an autofluorescence visit's day."""

    findings: Findings
    visit: int
    answer: Stored[Answer]
    matrix: Matrix
    """From the autofluorescence image."""


@dataclass(frozen=True)
class Proposer:
    findings: Findings
    layout: Layout
    answers: Mapping[int, Stored[Answer]]
    joinable: Sequence[int]
    """The visits that have passed the checks without each other's help, in order."""
    run: Run
    rules: Rules
    infrared: Mapping[int, Infrared]

    def _transform(self, visit: int) -> Affine:
        return as_affine(self.layout.placements[visit].frame.matrix or IDENTITY)

    def _together(self, visits: Sequence[int], inputs: Mapping[int, object]) -> dict[int, object]:
        """The inputs of visits that each depend on all the others."""
        everything = digest_of([(visit, inputs[visit], self.layout.placements[visit].frame.matrix) for visit in visits])
        return dict.fromkeys(visits, everything)

    def _steadied(self) -> dict[int, Stored[Steadied]]:
        records = self.findings.records
        dates = {visit: date for visit in self.joinable if (date := records.visits[visit].date)}
        gives_lesion = all(answer.value.planes == 1 for answer in self.answers.values())
        if not (self.rules.protocol.whole_series and gives_lesion and len(dates) > 1):
            return {}
        corrected = {visit: records.mask_of(reading) for visit, reading in records.corrections.items()}
        drawn = {visit: reading.outline.mask for visit, reading in records.corrections.items()}

        def view(visit: int) -> VisitView:
            outline = corrected[visit].unpacked() if visit in corrected else None
            field = self.findings.field(visit)
            return view_of(
                self.answers[visit].unpacked(), field, self._transform(visit), dates[visit].toordinal(), outline
            )

        def compute(missing: list[int]) -> Iterable[Computed[Steadied]]:
            reported = self.findings.reporting(list(dates), 0.95, 0.96, "Joining visits")
            views = dict(zip(dates, in_threads(view, reported), strict=True))
            probabilities = steady(list(views.values()), part(self.findings.progress, 0.96, 0.97))
            settled = dict(zip(dates, probabilities, strict=True))
            for visit in missing:
                if settled[visit] is views[visit].probability:
                    yield Computed(Steadied(changed=None))
                else:
                    planes = np.rint(255 * settled[visit][None]).astype(np.uint8)
                    yield Computed(Steadied(changed=array_digest(planes)), planes=planes)

        inputs = {visit: (self.answers[visit].key, date, drawn.get(visit)) for visit, date in dates.items()}
        return self.findings.derived.each(Steadied, self._together(list(dates), inputs), compute)

    def proposals(self) -> dict[int, Stored[Proposal]]:
        steadied = {visit: stored for visit, stored in self._steadied().items() if stored.value.changed}
        frames = self.layout.frames
        donors = self._disc_donors()
        rules = self.rules

        helped = self._helped()

        def answered(visit: int) -> AnsweredVisit:
            planes = (steadied.get(visit) or self.answers[visit]).unpacked()
            return AnsweredVisit(
                planes=self._with_infrared(visit, planes, helped[visit]) if visit in helped else planes,
                field=self.findings.field(visit),
                disc=self._zone(visit, donors.get(visit)),
                um_per_px=frames[visit].um_per_px,
                transform=self._transform(visit) if visit in self.joinable else None,
            )

        def compute(missing: list[int]) -> Iterable[Computed[Proposal]]:
            asked = list(frames) if rules.join_previous else missing
            visits = list(in_threads(answered, self.findings.reporting(asked, 0.97, 0.99, "Joining visits")))
            proposed = dict(zip(asked, outline_each(visits, rules), strict=True))
            return in_threads(lambda visit: self._stored(proposed[visit]), missing)

        def own_inputs(visit: int) -> object:
            donor = donors.get(visit)
            borrowed = donor and (self.findings.discs[donor].key, frames[donor].matrix, frames[visit].matrix)
            changed = steadied[visit].value.changed if visit in steadied else None
            um_per_px = round(frames[visit].um_per_px or 0, 6)
            by_rule = rules.mappings.get(rules.modality), rules.protocol.min_focus_um
            return self.answers[visit].key, changed, self.findings.discs[visit].key, borrowed, um_per_px, by_rule

        inputs = {visit: own_inputs(visit) for visit in frames}
        for visit, fovea in helped.items():
            twin = self.infrared[visit]
            inputs[visit] = inputs[visit], twin.answer.key, twin.matrix, fovea
        if rules.join_previous:
            inputs |= self._together(self.joinable, inputs)
        return self.findings.derived.each(Proposal, inputs, compute)

    def _helped(self) -> dict[int, Point]:
        """The visits whose doubts about the fovea an infrared image may settle, with their fovea to the pixel."""
        frames = self.layout.frames
        return {
            visit: (round(fovea.point[0]), round(fovea.point[1]))
            for visit in self.infrared
            if self.rules.protocol.whole_series and self.answers[visit].value.planes == 1
            if (fovea := frames[visit].fovea)
        }

    def _with_infrared(self, visit: int, planes: Array, fovea: Point) -> Array:
        twin = self.infrared[visit]
        field = self.findings.field(visit)
        shape = planes.shape[1:]
        to_file = field.to_file(shape)
        its_field = twin.findings.field(twin.visit)
        its_view = unit_range(twin.answer.unpacked()[0])
        its_view[~its_field.inside(its_view.shape)] = 0.5
        to_its_view = np.linalg.solve(its_field.to_file(its_view.shape), as_affine(twin.matrix) @ to_file)
        um_per_px = self.layout.placements[visit].frame.um_per_px or 1000 * USUAL_FIELD_MM / max(field.shape)
        mm_per_px = um_per_px * to_file[0, 0] / 1000
        x, y = move(np.linalg.inv(to_file), fovea)
        rows, columns = np.indices(shape)
        fovea_mm = mm_per_px * np.hypot(columns - x, rows - y)
        settled = with_infrared(unit_range(planes[0]), sample(its_view, to_its_view, shape, 0.5), fovea_mm, mm_per_px)
        levels = np.rint(255 * settled)
        return np.asarray(levels[None], np.uint8)

    def _disc_donors(self) -> dict[int, int]:
        """Where the method has missed the disc, it is taken from the first visit in which it was found."""
        discs = self.findings.discs
        aligned = [visit for visit, frame in self.layout.frames.items() if frame.matrix]
        donor = next((visit for visit in aligned if discs[visit].circle), None)
        missed = [visit for visit in aligned if not (discs[visit].circle or visit in self.findings.records.discs)]
        return dict.fromkeys(missed, donor) if donor else {}

    def _zone(self, visit: int, donor: int | None) -> Mask:
        if donor is None:
            return self.findings.zone(visit)
        to_donor = self._transform(donor) @ np.linalg.inv(self._transform(visit))
        return sample_mask(self.findings.zone(donor), to_donor, self.findings.records.visits[visit].shape)

    def _stored(self, proposed: Proposed) -> Computed[Proposal]:
        mask = PackedMask.of(proposed.outline)
        outline = Outline(
            mask=mask.digest,
            area_px=int(np.count_nonzero(proposed.outline)),
            run=self.run,
            min_focus_um=self.rules.protocol.min_focus_um,
            classes=proposed.classes,
            flags=proposed.flags,
            doubt=proposed.doubt,
        )
        if not proposed.peripapillary.any():
            return Computed(Proposal(outline=outline, around_disc=None), mask)
        foci = proposed.peripapillary
        return Computed(Proposal(outline=outline, around_disc=array_digest(foci)), mask, foci)

    def crescents(self, proposals: Mapping[int, Stored[Proposal]]) -> dict[int, int | None]:
        """In each visit's own pixels: the disc's crescent with the foci that hug it. None where no disc is in view."""
        discs = self.findings.discs
        circles = {visit: disc.circle for visit, disc in discs.items() if disc.circle}
        pooled = [visit for visit in self.joinable if visit in circles] if self.rules.protocol.whole_series else []
        pooled = pooled if len(pooled) > 1 else []

        def view(visit: int) -> CrescentView:
            disc, crescent = discs[visit].masks.unpacked()
            if proposals[visit].value.around_disc:
                crescent |= proposals[visit].unpacked()
            return CrescentView(disc, crescent, self.findings.field(visit).mask, circles[visit], self._transform(visit))

        def compute(missing: list[int]) -> Iterable[Computed[Crescent]]:
            asked = pooled if set(missing) & set(pooled) else []
            steady_px = dict(zip(asked, steadied_crescents(map(view, asked)), strict=True)) if asked else {}
            for visit in missing:
                pixels = steady_px[visit] if visit in steady_px else int(np.count_nonzero(view(visit).crescent))
                yield Computed(Crescent(pixels=pixels))

        inputs: dict[int, object] = {visit: (discs[visit].key, proposals[visit].value.around_disc) for visit in circles}
        found = self.findings.derived.each(Crescent, inputs | self._together(pooled, inputs), compute)
        return {visit: found[visit].value.pixels if visit in found else None for visit in discs}
