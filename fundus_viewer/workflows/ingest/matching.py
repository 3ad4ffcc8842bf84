"""Find the eye in a study that a new image's vessels match. A reader decides what follows from that."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from fundus_viewer.arrays import Array, Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.execution.threads import in_threads
from fundus_viewer.imaging.alignment import align
from fundus_viewer.imaging.field import find_field
from fundus_viewer.imaging.sketches import Sketches, sketch
from fundus_viewer.imaging.vessels import VesselMap, map_vessels
from fundus_viewer.progress import Progress, each, silent
from fundus_viewer.study.derived import Computed, Purpose
from fundus_viewer.study.packing import unpack
from fundus_viewer.study.patients import folded, may_be
from fundus_viewer.study.records import Facts, Patient, Record, Series, Visit
from fundus_viewer.study.store import Study

SAME_EYE = 0.18
"""The least correlation of aligned vessels at which an eye is offered. It is less than measuring needs."""

OWN_VISITS = 3
"""How many visits of the eye that an image is filed under are tried, before the whole study is."""


class Sketch(Record):
    """Its entry holds `imaging.sketches.sketch`."""


class KnownEye(NamedTuple):
    """A visit of the study, and whose it is."""

    patient: Patient
    series: Series
    visit: Visit


def is_patient(patient: Patient, facts: Facts) -> bool:
    return folded(patient.code) == folded(facts.patient or "") and may_be(patient, facts)


def vessels_of(pixels: Pixels) -> VesselMap:
    return map_vessels(pixels, find_field(pixels))


def same_eye(known: VesselMap, new: VesselMap) -> bool:
    return align(known, new).score >= SAME_EYE


class Gallery:
    """A study's eyes. Each series is known by its latest visit that is not marked ungradable."""

    def __init__(self, study: Study, progress: Progress = silent) -> None:
        self._pixels = study.pixels
        with study.snapshot():
            patients = {patient.id: patient for patient in study.patients()}
            series = {one.id: one for one in study.all_series()}
            visits = study.all_visits()
        visits.sort(key=lambda visit: (not visit.ungradable, visit.date is not None, visit.date, visit.id))
        self._by_pixels: dict[str, KnownEye] = {}
        self._by_code: dict[str, list[KnownEye]] = defaultdict(list)
        latest = {}
        for visit in visits:
            known = KnownEye(patients[series[visit.series].patient], series[visit.series], visit)
            self._by_pixels[visit.pixels] = known
            self._by_code[folded(known.patient.code)].insert(0, known)
            latest[visit.series] = known
        self.eyes = list(latest.values())
        self._sketches = Sketches(self._stored_sketches(study, progress))

    def _stored_sketches(self, study: Study, progress: Progress) -> list[Array]:
        visits = {known.visit.id: known.visit for known in self.eyes}

        def draw(visit: int) -> Computed[Sketch]:
            vessels = self._vessels(visits[visit])
            return Computed(Sketch(), planes=None if vessels is None else sketch(vessels))

        def draw_all(missing: list[int]) -> Iterable[Computed[Sketch]]:
            return in_threads(draw, each(missing, progress, "Learning the study's eyes"))

        derived = study.derived_for(Purpose.MATCHING)
        stored = derived.each(Sketch, {number: visit.pixels for number, visit in visits.items()}, draw_all)
        drawn = {number: one.planes for number, one in stored.items() if one.planes}
        derived.used = {(number, key) for number, key in derived.new if number in drawn}
        if derived.used:
            study.keep_derived(derived, Purpose.MATCHING)
        self.eyes = [known for known in self.eyes if known.visit.id in drawn]
        return [unpack(drawn[known.visit.id]) for known in self.eyes]

    def pixels_of(self, visit: Visit) -> Pixels | None:
        """One damaged image of the study must not stop every import."""
        try:
            return self._pixels.read(visit.pixels)
        except UserError, OSError:
            return None

    def _vessels(self, visit: Visit) -> VesselMap | None:
        pixels = self.pixels_of(visit)
        return None if pixels is None else vessels_of(pixels)

    def with_pixels(self, name: str) -> KnownEye | None:
        return self._by_pixels.get(name)

    def filed_under(self, facts: Facts) -> list[KnownEye]:
        """The visits of the eye that the facts name: those of their modality first, and the latest first."""
        of_patient = [one for one in self._by_code.get(folded(facts.patient or ""), ()) if may_be(one.patient, facts)]
        of_eye = [one for one in of_patient if facts.eye in (None, one.series.eye)]
        return sorted(of_eye, key=lambda one: one.series.modality != facts.modality)

    def match(self, vessels: VesselMap, facts: Facts) -> KnownEye | None:
        tried = set()
        for known in chain(self.filed_under(facts)[:OWN_VISITS], self._candidates(vessels)):
            if known.visit.id not in tried:
                tried.add(known.visit.id)
                stored = self._vessels(known.visit)
                if stored and same_eye(stored, vessels):
                    return known
        return None

    def _candidates(self, vessels: VesselMap) -> Iterator[KnownEye]:
        return (self.eyes[place] for place in self._sketches.candidates(vessels))
