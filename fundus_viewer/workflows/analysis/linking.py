"""Choose a series' reference, and link every visit to it: directly, by a reader's hand, or through another visit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fundus_viewer.study.records import IDENTITY, Alignment, Matrix, as_affine, as_matrix
from fundus_viewer.workflows.analysis.findings import Findings

MOST_REFERENCES = 3
"""How many visits are tried as the reference, where each leaves most of the others unaligned."""

STEPPING_STONES = 2
"""How many aligned visits, nearest in time first, a visit is tried against once the reference has failed."""

NOT_ALIGNED = Alignment(matrix=None, score=0)


class Links(NamedTuple):
    reference: int
    alignments: dict[int, Alignment]
    """From the reference, for every visit."""
    contested: bool = False
    """Whether as many other visits match each other, and not these."""

    @property
    def aligned(self) -> dict[int, Matrix]:
        return {visit: alignment.matrix for visit, alignment in self.alignments.items() if alignment.matrix}


def link_best(findings: Findings, candidates: Sequence[int]) -> Links:
    """With the first candidate as the reference, unless it is of another eye than most of the visits."""
    tried: list[Links] = []
    unmatched = set(findings.records.visits)
    for candidate in candidates:
        largest = max((len(links.aligned) for links in tried), default=0)
        if len(tried) == MOST_REFERENCES or len(unmatched) < max(largest, 2 if tried else 1):
            break
        if candidate in unmatched:
            tried.append(link(findings, candidate))
            unmatched -= tried[-1].aligned.keys()
    best = max(tried, key=lambda links: len(links.aligned))
    rivals = [links for links in tried if links.aligned.keys().isdisjoint(best.aligned)]
    return best._replace(contested=any(len(links.aligned) == len(best.aligned) > 1 for links in rivals))


def link(findings: Findings, reference: int) -> Links:
    """A signed visit keeps the alignment that it was signed with."""
    records = findings.records
    settled = {visit: seal.alignment for visit, seal in records.seals}
    settled[reference] = Alignment(matrix=IDENTITY)
    by_hand = _by_hand(findings)
    follow_a_hand = {visit for visit, _ in by_hand if records.visits[visit].by_hand} | {
        visit for visit, other in by_hand if other == reference
    }
    direct = findings.alignments(
        {visit: reference for visit in records.visits if visit not in {*settled, *follow_a_hand}}
    )
    found = dict.fromkeys(records.visits, NOT_ALIGNED) | direct | settled
    order = list(records.visits)
    waiting = [visit for visit in order if visit not in settled and found[visit].matrix is None]
    waiting.sort(key=lambda visit: abs(order.index(visit) - order.index(reference)))
    for visit in [*waiting, *waiting]:  # twice, since a visit may be linked through one that comes after it
        if found[visit].matrix is None:
            found[visit] = _through_others(findings, visit, found, by_hand, reference) or found[visit]
    return Links(reference, found)


def _by_hand(findings: Findings) -> dict[tuple[int, int], Matrix]:
    """For (visit, other), the transform from the other to the visit. Each hand alignment serves both ways."""
    visits = findings.records.visits
    forth = {(one.id, one.by_hand.other): one.by_hand.matrix for one in visits.values() if one.by_hand}
    forth = {pair: matrix for pair, matrix in forth.items() if pair[1] in visits}
    back = {(other, visit): as_matrix(np.linalg.inv(as_affine(matrix))) for (visit, other), matrix in forth.items()}
    return back | forth


def _through_others(
    findings: Findings, visit: int, found: dict[int, Alignment], by_hand: dict[tuple[int, int], Matrix], reference: int
) -> Alignment | None:
    """Years of change can hide a likeness that the visit next in time still shows."""
    order = list(findings.records.visits)
    aligned = {other: alignment.matrix for other, alignment in found.items() if alignment.matrix}
    for other, so_far in aligned.items():
        if (visit, other) in by_hand:
            return Alignment(matrix=_chained(so_far, by_hand[visit, other]), by_hand=True)
    nearest = sorted(
        aligned.keys() - {reference}, key=lambda other: (abs(order.index(other) - order.index(visit)), other)
    )
    for other in [reference, *nearest[:STEPPING_STONES]]:
        step = findings.alignments({visit: other})[visit]
        if step.matrix:
            return step.replace(matrix=_chained(aligned[other], step.matrix))
    return None


def _chained(first: Matrix, then: Matrix) -> Matrix:
    return as_matrix(as_affine(then) @ as_affine(first))
