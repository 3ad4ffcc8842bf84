"""Join the series of one eye: link them, give them one fovea and dividing line, and find each FAF visit's infrared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fundus_viewer.arrays import Affine
from fundus_viewer.measures.series import Link
from fundus_viewer.study.derived import Stored
from fundus_viewer.study.records import Visit, as_affine, as_matrix
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.analysis.findings import Answer, Findings
from fundus_viewer.workflows.analysis.landmarks import InFrame, find_landmarks
from fundus_viewer.workflows.analysis.layout import Layout, with_landmarks
from fundus_viewer.workflows.analysis.ordering import OwnSize
from fundus_viewer.workflows.analysis.proposals import Infrared

FURTHER_PAIRS = 2
"""How many pairs of visits, nearest in time first, are tried once the two references have failed."""


@dataclass(frozen=True)
class Member:
    """A series with all that it shows by itself."""

    findings: Findings
    layout: Layout
    answers: Mapping[int, Stored[Answer]]
    sizes: dict[int, OwnSize]

    @property
    def number(self) -> int:
        return self.findings.records.series.id

    @property
    def modality(self) -> Modality:
        return self.findings.records.series.modality

    @property
    def reference(self) -> Visit:
        return self.findings.records.visits[self.layout.basis.reference]

    @property
    def sound(self) -> list[Visit]:
        """The aligned visits that nothing is wrong with."""
        visits = self.findings.records.visits
        placements = self.layout.placements.items()
        return [visits[n] for n, one in placements if one.frame.matrix and not (one.doubted or visits[n].ungradable)]

    def to_visit(self, visit: Visit) -> Affine:
        """From the reference, for a visit that is aligned."""
        matrix = self.layout.placements[visit.id].frame.matrix
        assert matrix is not None
        return as_affine(matrix)


class LinkedEye:
    """It is the same whichever of its series it was made for."""

    def __init__(self, members: Sequence[Member]) -> None:
        self._members = sorted(members, key=lambda one: (list(Modality).index(one.modality), one.number))
        self._group = {one.number: one.number for one in members}
        self._from_frame: dict[int, Affine] = {one.number: np.eye(3) for one in members}
        """By series, from the frame that its group shares to its reference."""
        for first, second in combinations(self._members, 2):
            if not self._are_linked(first, second) and (link := _link(first, second)) is not None:
                self._merge(first, second, link)

    def _are_linked(self, first: Member, second: Member) -> bool:
        return self._group[first.number] == self._group[second.number]

    def _merge(self, first: Member, second: Member, link: Affine) -> None:
        to_its_frame = np.linalg.inv(self._from_frame[second.number]) @ link @ self._from_frame[first.number]
        for one in [one for one in self._members if self._are_linked(one, second)]:
            self._from_frame[one.number] = self._from_frame[one.number] @ to_its_frame
            self._group[one.number] = self._group[first.number]

    def _between(self, first: Member, second: Member) -> Affine:
        return np.asarray(self._from_frame[second.number] @ np.linalg.inv(self._from_frame[first.number]))

    def _linked_to(self, own: Member) -> list[Member]:
        return [one for one in self._members if one is not own and self._are_linked(own, one)]

    def links(self, own: Member) -> tuple[Link, ...]:
        def link(other: Member) -> Link:
            matrix = as_matrix(self._between(own, other)) if self._are_linked(own, other) else None
            return Link(other.findings.records.series, other.reference, matrix)

        return tuple(link(other) for other in self._members if other is not own)

    def layout(self, own: Member) -> Layout:
        """With the eye's fovea and dividing line."""
        others = [self._in_frame(one) for one in self._linked_to(own)]
        if not others:
            return own.layout
        landmarks = find_landmarks(self._in_frame(own), others)
        return with_landmarks(own.findings, own.layout, landmarks.moved(self._from_frame[own.number]))

    def _in_frame(self, member: Member) -> InFrame:
        own = member.layout.in_frame(member.findings)
        back = np.linalg.inv(self._from_frame[member.number])
        return own._replace(to_frame={visit: back @ transform for visit, transform in own.to_frame.items()})

    def infrared(self, own: Member) -> dict[int, Infrared]:
        """For each visit of an autofluorescence series, the best infrared image of its day."""
        other = next((one for one in self._linked_to(own) if one.modality is Modality.NIR), None)
        if own.modality is not Modality.FAF or other is None:
            return {}
        placements = other.layout.placements
        usable = [one for one in other.sound if one.date and other.answers[one.id].value.planes == 1]
        usable.sort(key=lambda one: (one.preferred, placements[one.id].shows_macula, placements[one.id].quality))
        by_day = {one.date: one for one in usable}
        found = {}
        for visit in own.sound:
            if twin := by_day.get(visit.date):
                transform = other.to_visit(twin) @ self._between(own, other) @ np.linalg.inv(own.to_visit(visit))
                found[visit.id] = Infrared(other.findings, twin.id, other.answers[twin.id], as_matrix(transform))
        return found


def _link(first: Member, second: Member) -> Affine | None:
    """From the first's reference to the second's."""
    for visit, other in _pairs(first, second):
        if matrix := first.findings.link(visit.id, second.findings, other.id).matrix:
            return np.asarray(np.linalg.inv(second.to_visit(other)) @ as_affine(matrix) @ first.to_visit(visit))
    return None


def _pairs(first: Member, second: Member) -> Iterator[tuple[Visit, Visit]]:
    """Years of growth can hide a likeness that two images of one day still show."""
    references = first.reference, second.reference
    yield references
    dated = [
        (abs(visit.date - other.date), visit, other)
        for visit in first.sound
        for other in second.sound
        if visit.date and other.date and (visit, other) != references
    ]
    dated.sort(key=lambda pair: pair[0])
    yield from ((visit, other) for _, visit, other in dated[:FURTHER_PAIRS])
