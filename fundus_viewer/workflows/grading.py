"""Signing, and two readers who grade blind to each other."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fundus_viewer.measures.agreement import Limits, bland_altman, icc
from fundus_viewer.measures.lesion import counted, mm2_per_pixel
from fundus_viewer.measures.overlap import dice, mean_of
from fundus_viewer.study import history
from fundus_viewer.study.records import Reading, Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Status

LEAST_DICE = 0.8
MOST_AREA_GAP = 0.1
"""Of the larger area. Readings that differ by more, or overlap by less than `LEAST_DICE`, go to a third."""


class Pair(NamedTuple):
    """A visit that both blind readers have signed."""

    visit: Visit
    readings: tuple[Reading, ...]
    dice: float
    areas_px: tuple[int, ...]

    @property
    def agrees(self) -> bool:
        return self.dice >= LEAST_DICE and np.ptp(self.areas_px) <= MOST_AREA_GAP * max(self.areas_px)


@dataclass(frozen=True)
class Agreement:
    visits: int
    dice: float | None
    icc: float | None
    limits: Limits | None
    """In mm², over the visits that have a scale, as is the ICC."""
    queue: list[Pair]
    """The large disagreements that nobody has settled, worst first."""


def pair_of(study: Study, visit: Visit) -> Pair | None:
    readings = tuple(
        r for grader in study.protocol.graders if (r := study.reading(visit, grader)) and r.status is Status.SIGNED
    )
    if len(readings) != 2:
        return None
    a, b = (counted(study.outline(reading, visit), reading.frame) for reading in readings)
    return Pair(visit, readings, dice(a, b), (int(np.count_nonzero(a)), int(np.count_nonzero(b))))


def sign(study: Study, visit: Visit, shown: Reading) -> Reading:
    """When the second blind reader signs and the two agree, the first one's outline becomes the one that counts."""
    with study.transaction():
        signed, counting = history.sign(study, visit, shown), study.reading(visit, "")
        open_to_it = counting is None or counting.status is Status.PROPOSED or counting.action == "agreed"
        if signed.grader and open_to_it and (pair := pair_of(study, visit)) and pair.agrees:
            first = pair.readings[0]
            agreed = first.replace(grader="", action="agreed", undo=None, redo=None)
            study.add_reading(agreed, study.outline(first, visit))
        return signed


def agreement(study: Study) -> Agreement:
    numbers = study.database.rows("SELECT DISTINCT visit FROM readings WHERE grader != '' AND status = 'signed'")
    visits = [visit for (number,) in numbers if (visit := study.visit(number)).series and not visit.ungradable]
    pairs = [pair for visit in visits if (pair := pair_of(study, visit))]
    scaled = [(pair, mm2) for pair in pairs if (mm2 := mm2_per_pixel(pair.readings[0].frame))]
    areas = np.array([np.multiply(pair.areas_px, mm2) for pair, mm2 in scaled]).reshape(-1, 2)

    def settled(pair: Pair) -> bool:
        counting = study.reading(pair.visit, "")
        return bool(counting and counting.status is Status.SIGNED and counting.id > max(r.id for r in pair.readings))

    queue = sorted((pair for pair in pairs if not pair.agrees and not settled(pair)), key=lambda pair: pair.dice)
    return Agreement(len(pairs), mean_of([pair.dice for pair in pairs]), icc(areas), bland_altman(areas), queue)
