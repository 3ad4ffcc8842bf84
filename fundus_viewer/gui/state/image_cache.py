"""The open series' images, decoded ahead of the reader in a background thread."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.display import borders, grey_limits
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.study.files import PixelFiles
from fundus_viewer.study.records import Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.editing import with_findings
from fundus_viewer.workflows.outlining import class_map

T = TypeVar("T")
BUDGET = 300_000_000
"""Pixels, summed over all that is kept."""


class Loaded(NamedTuple):
    scan: Scan
    limits: tuple[float, float]


def _load(files: PixelFiles, visit: Visit, modality: Modality) -> Loaded:
    scan = Scan.of(files.read(visit.pixels), modality)
    return Loaded(scan, grey_limits(scan))


class Shelf:
    """Keeps what was used most recently. The database is read on the caller's thread only."""

    def __init__(self, study: Study) -> None:
        self._study, self._pool = study, ThreadPoolExecutor(1)
        self._kept: OrderedDict[Hashable, tuple[Future[Any], int]] = OrderedDict()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _keep(self, key: Hashable, visit: Visit, future: Future[Any]) -> None:
        self._kept[key] = future, visit.shape[0] * visit.shape[1]
        while len(self._kept) > 8 and sum(size for _, size in self._kept.values()) > BUDGET:
            self._kept.popitem(last=False)[1][0].cancel()

    def _get(self, key: Hashable, visit: Visit, make: Callable[[], T]) -> T:
        future = self._kept[key][0] if key in self._kept else None
        if future is None or future.cancel() or future.exception():
            future = Future()
            future.set_result(make())
            self._keep(key, visit, future)
        self._kept.move_to_end(key)
        value: T = future.result()
        return value

    def load_ahead(self, visits: Sequence[Visit], modality: Modality) -> None:
        """In this order, as far as half the budget goes. What is still queued from before is dropped."""
        for key in [key for key, (future, _) in self._kept.items() if future.cancel()]:
            del self._kept[key]
        room = BUDGET // 2
        for visit in visits:
            room -= visit.shape[0] * visit.shape[1]
            if room > 0 and (key := (visit.pixels, modality)) not in self._kept:
                self._keep(key, visit, self._pool.submit(_load, self._study.pixels, visit, modality))

    def loaded(self, visit: Visit, modality: Modality) -> Loaded:
        return self._get((visit.pixels, modality), visit, partial(_load, self._study.pixels, visit, modality))

    def scan(self, visit: Visit, modality: Modality) -> Scan:
        """With its alignment and its disc."""
        key = "scan", visit.id, modality, visit.alignment, self._study.disc(visit)
        return self._get(key, visit, lambda: with_findings(self._study, visit, self.loaded(visit, modality).scan))

    def disc_lines(self, visit: Visit) -> list[Array]:
        label = self._study.disc(visit)
        if label is None or label.circle is None:
            return []
        small = visit.replace(shape=(1, 1))
        return self._get(
            label, small, lambda: [line for mask in self._study.disc_masks(label, visit) for line in borders(mask)]
        )

    def evidence(self, visit: Visit, run: int | None) -> Array | None:
        key, small = ("evidence", visit.id, run), visit.replace(shape=(512, 512))
        planes = self._get(key, small, lambda: self._study.evidence(visit, run))
        if planes is None:
            del self._kept[key]
        return planes

    def classes(self, visit: Visit, modality: Modality, run: int | None) -> Array | None:
        evidence = self.evidence(visit, run)
        if evidence is None or len(evidence) == 1:
            return None
        key = "classes", visit.id, run, self._study.disc(visit)
        return self._get(key, visit, lambda: class_map(evidence, self.scan(visit, modality)))
