"""Which reading counts: a reader's own, or what two blind readers agree on at present."""

from typing import NamedTuple

import numpy as np

from fundus_viewer.study.derived import Computed, Derived, NotComputed
from fundus_viewer.study.readings import Reading
from fundus_viewer.study.records import Record
from fundus_viewer.study.series_records import SeriesRecords

LEAST_DICE = 0.8
MOST_AREA_GAP = 0.1
"""Of the larger area. Graders reach a Dice of 0.94 among themselves (Spaide et al. 2023), so readings that
differ by more than this, or overlap by less than `LEAST_DICE`, go to a third reader."""


class Agreement(Record):
    dice: float
    areas_px: tuple[int, int]

    @property
    def close(self) -> bool:
        first, second = self.areas_px
        return self.dice >= LEAST_DICE and abs(first - second) <= MOST_AREA_GAP * max(first, second)


class Pair(NamedTuple):
    """The present readings of a visit that both blind readers have signed."""

    first: Reading
    second: Reading
    agreement: Agreement


def pairs_of(records: SeriesRecords, derived: Derived) -> dict[int, Pair]:
    """By visit. An agreement that is not stored is quick enough to compute on the spot."""
    seated: dict[int, dict[int, Reading]] = {}
    for reading in sorted(records.readings.values(), key=lambda reading: reading.id):
        if reading.seal and reading.seal.seat is not None:
            seated.setdefault(reading.visit, {})[reading.seal.seat] = reading
    both = {visit: (seats[0], seats[1]) for visit, seats in seated.items() if len(seats) == 2}
    inputs = {visit: (first.id, second.id) for visit, (first, second) in both.items()}

    def compare(visits: list[int]) -> list[Computed[Agreement]]:
        return [Computed(_agreement(records, *both[visit])) for visit in visits]

    try:
        found = derived.each(Agreement, inputs, compare)
    except NotComputed:
        found = Derived().each(Agreement, inputs, compare)
    return {visit: Pair(*both[visit], stored.value) for visit, stored in found.items()}


def _agreement(records: SeriesRecords, *readings: Reading) -> Agreement:
    first, second = (one.seal.frame.counted(records.mask_of(one).unpacked()) for one in readings if one.seal)
    areas = int(np.count_nonzero(first)), int(np.count_nonzero(second))
    shared = np.count_nonzero(first & second)
    return Agreement(dice=2 * shared / sum(areas) if any(areas) else 1.0, areas_px=areas)


def counting_readings(records: SeriesRecords, derived: Derived, grader: str | None) -> dict[int, Reading]:
    """By visit, the reviewed reading that a grader sees. In the open, an agreed one counts where there is no other."""
    own = {visit: one for (visit, name), one in records.readings.items() if name == grader and one.reviewed}
    if grader is not None:
        return own
    agreed = {visit: pair.first for visit, pair in pairs_of(records, derived).items() if pair.agreement.close}
    return agreed | own
