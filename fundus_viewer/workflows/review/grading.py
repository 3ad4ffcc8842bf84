"""How well two readers agree who grade blind to each other, and what is left for a third to settle."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fundus_viewer.measures.agreement import Limits, bland_altman, icc
from fundus_viewer.measures.overlap import mean_of
from fundus_viewer.measures.series import title_of
from fundus_viewer.study.consensus import Pair, pairs_of
from fundus_viewer.study.listing import blindly_signed
from fundus_viewer.study.records import Visit
from fundus_viewer.study.series_records import SeriesRecords
from fundus_viewer.study.store import Study


class Disagreement(NamedTuple):
    title: str
    visit: Visit
    pair: Pair


@dataclass(frozen=True)
class StudyAgreement:
    visits: int
    dice: float | None
    icc: float | None
    limits: Limits | None
    """In mm², over the visits that have a scale, as is the ICC."""
    queue: list[Disagreement]
    """The large disagreements that nobody has settled, worst first."""


def areas_mm2(pair: Pair) -> list[float | None]:
    return [reading.seal.measures.area_mm2 for reading in (pair.first, pair.second) if reading.seal]


def _unsettled(records: SeriesRecords, pairs: dict[int, Pair]) -> dict[int, Pair]:
    def is_settled(visit: int, pair: Pair) -> bool:
        third = records.readings.get((visit, None))
        return bool(third and third.seal and third.id > max(pair.first.id, pair.second.id))

    return {visit: pair for visit, pair in pairs.items() if not (pair.agreement.close or is_settled(visit, pair))}


def disputes(study: Study, records: SeriesRecords) -> dict[int, Pair]:
    """By visit, the large disagreements that nobody has settled. A blind reader is told of none."""
    if study.grader or all(grader is None for _, grader in records.readings):
        return {}
    return _unsettled(records, pairs_of(records, study.derived(records, to_compute=False)))


def agreement(study: Study) -> StudyAgreement:
    pairs: list[Pair] = []
    queue = []
    for records in map(study.records, blindly_signed(study)):
        own = pairs_of(records, study.derived(records, to_compute=False))
        pairs += own.values()
        title = title_of(records.patient, records.series)
        queue += [Disagreement(title, records.visits[visit], pair) for visit, pair in _unsettled(records, own).items()]
    areas = np.array([both for both in map(areas_mm2, pairs) if None not in both]).reshape(-1, 2)
    queue.sort(key=lambda entry: entry.pair.agreement.dice)
    dice = mean_of([pair.agreement.dice for pair in pairs])
    return StudyAgreement(len(pairs), dice, icc(areas), bland_altman(areas), queue)
