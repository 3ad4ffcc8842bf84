"""Everything that came in or was decided about one series, as one snapshot."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fundus_viewer.study.frames import Basis
from fundus_viewer.study.packing import PackedMask
from fundus_viewer.study.readings import Reading, Seal
from fundus_viewer.study.records import DiscLabel, Patient, Series, Settings, Treatment, Visit


@dataclass(frozen=True, repr=False)
class SeriesRecords:
    """It needs no study, so it can travel to another process. It has no repr, which Dask would log."""

    series: Series
    patient: Patient
    settings: Settings
    visits: dict[int, Visit]
    """By number, in order of date. Those without one follow in the order of import."""
    treatment: Treatment | None = None
    readings: dict[tuple[int, str | None], Reading] = field(default_factory=dict)
    """The latest version, by visit and grader."""
    discs: dict[int, DiscLabel] = field(default_factory=dict)
    masks: dict[tuple[int, str], PackedMask] = field(default_factory=dict)
    """Of those readings and discs, by visit and digest."""
    siblings: tuple[SeriesRecords, ...] = ()
    """The same eye in its other modalities. They list no siblings of their own."""
    revision: int = field(default=0, compare=False)
    """The patient's, when this was read."""

    def mask_of(self, reading: Reading) -> PackedMask:
        return self.masks[reading.visit, reading.outline.mask]

    @property
    def seals(self) -> list[tuple[int, Seal]]:
        """Every present signature, blind ones too, with its visit. The oldest is first."""
        readings = sorted(self.readings.values(), key=lambda reading: reading.id)
        return [(reading.visit, reading.seal) for reading in readings if reading.seal]

    @property
    def sealed_basis(self) -> Basis | None:
        return next((seal.basis for _, seal in self.seals if seal.basis), None)

    @property
    def corrections(self) -> dict[int, Reading]:
        """By visit, the open readings whose outline a reader has changed."""
        return {
            visit: reading
            for (visit, grader), reading in self.readings.items()
            if grader is None and reading.reviewed and reading.outline.drawn
        }

    # The visits that hold a decision for the whole series, with the latest decision first

    @property
    def pinned(self) -> list[Visit]:
        return self._latest_first(lambda visit: visit.pinned)

    @property
    def calibrated(self) -> list[Visit]:
        return self._latest_first(lambda visit: visit.scale and visit.calibrated)

    @property
    def with_fovea(self) -> list[Visit]:
        return self._latest_first(lambda visit: visit.fovea and visit.fovea.change)

    @property
    def with_divider(self) -> list[Visit]:
        return self._latest_first(lambda visit: visit.divider and visit.divider.change)

    def _latest_first(self, change_of: Callable[[Visit], int | None]) -> list[Visit]:
        changes = {visit.id: change for visit in self.visits.values() if (change := change_of(visit)) is not None}
        return [self.visits[number] for number in sorted(changes, key=lambda number: -changes[number])]
