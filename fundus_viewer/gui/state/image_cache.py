"""The open series' images and what is drawn from them, decoded ahead of the reader in a background thread."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fundus_viewer.arrays import Array
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.display import grey_limits, smooth_borders
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.study.files import PixelFiles
from fundus_viewer.study.records import Visit
from fundus_viewer.study.store import Study
from fundus_viewer.study.terms import Modality
from fundus_viewer.workflows.analysis.outlines import class_map
from fundus_viewer.workflows.review.corrections import with_findings

BUDGET_PX = 300_000_000
"""Summed over all that is kept."""

UNREADABLE = (
    "This image cannot be read. Check that the study's disk is connected. "
    "If the image is lost, import it again or restore a backup."
)
LEAST_KEPT = 8
PLANES_PX = 512 * 512
LINES_PX = 100_000


class Loaded(NamedTuple):
    scan: Scan
    levels: tuple[float, float, float]
    """The values for black, of the usual retina, and for white."""
    fault: str = ""
    """Why the image is blank."""


class Lines(NamedTuple):
    """Around an outline's parts."""

    counted: list[Array]
    apart: list[Array]
    """What lies beyond the dividing line."""


def _load(files: PixelFiles, visit: Visit, modality: Modality) -> Loaded:
    scan = Scan.of(files.read(visit.pixels), modality)
    black, white = grey_limits(scan)
    return Loaded(scan, (black, float(np.median(scan.pixels[::16, ::16])), white))


def _lines(one: VisitResult) -> Lines:
    whole = one.mask()
    counted = one.frame.counted(whole) if one.frame else whole
    return Lines(smooth_borders(counted), [] if counted is whole else smooth_borders(whole & ~counted))


def _size(visit: Visit) -> int:
    return visit.shape[0] * visit.shape[1]


class ImageCache:
    """Keeps what was used most recently, under the keys of its inputs. The study is read on the caller's thread."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._pool = ThreadPoolExecutor(1)
        self._kept: OrderedDict[Hashable, tuple[Future[Any], int]] = OrderedDict()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _keep(self, key: Hashable, size: int, future: Future[Any]) -> None:
        self._kept[key] = future, size
        while len(self._kept) > LEAST_KEPT and sum(size for _, size in self._kept.values()) > BUDGET_PX:
            _, (oldest, _) = self._kept.popitem(last=False)
            oldest.cancel()

    def _get[T](self, key: Hashable, size: int, make: Callable[[], T]) -> T:
        future = self._kept[key][0] if key in self._kept else None
        if future is None or future.cancel() or future.exception():
            future = Future()
            future.set_result(make())
            self._keep(key, size, future)
        self._kept.move_to_end(key)
        value: T = future.result()
        return value

    def load_ahead(self, visits: Sequence[Visit], modality: Modality) -> None:
        """In this order, as far as half the budget goes. What is still queued from before is dropped."""
        for key in [key for key, (future, _) in self._kept.items() if future.cancel()]:
            del self._kept[key]
        room = BUDGET_PX // 2
        for visit in visits:
            room -= _size(visit)
            if room > 0 and (key := (visit.pixels, modality)) not in self._kept:
                self._keep(key, _size(visit), self._pool.submit(_load, self._study.pixels, visit, modality))

    def loaded(self, visit: Visit, modality: Modality) -> Loaded:
        return self._get((visit.pixels, modality), _size(visit), partial(_load, self._study.pixels, visit, modality))

    def to_show(self, visit: Visit, modality: Modality) -> Loaded:
        """A blank one if it cannot be read, so that the last image does not stay under this visit's name."""
        try:
            return self.loaded(visit, modality)
        except UserError, OSError:
            blank = Scan(np.zeros(visit.shape, np.uint8), modality, Field(np.ones(visit.shape, bool)))
            return Loaded(blank, (0, 0, 255), UNREADABLE)

    def scan(self, one: VisitResult, modality: Modality) -> Scan:
        """With its alignment and its disc."""
        visit = one.visit
        key = "scan", visit.pixels, modality, visit.date, one.frame, one.disc and one.disc.key
        return self._get(key, _size(visit), lambda: with_findings(self.loaded(visit, modality).scan, one))

    def lines(self, one: VisitResult) -> Lines:
        key = "lines", one.outline and one.outline.mask, one.frame and one.frame.divider
        return self._get(key, LINES_PX, lambda: _lines(one))

    def disc_lines(self, one: VisitResult) -> list[Array]:
        disc = one.disc
        if disc is None or disc.circle is None:
            return []
        masks = disc.masks
        return self._get(
            disc.key, LINES_PX, lambda: [line for mask in masks.unpacked() for line in smooth_borders(mask)]
        )

    def planes(self, one: VisitResult) -> Array | None:
        """The method's probabilities."""
        answer = one.answer
        if answer is None:
            return None
        planes = self._get(answer.key, PLANES_PX, lambda: self._study.planes(one.visit.id, answer.key))
        if planes is None:
            del self._kept[answer.key]
        return planes

    def classes(self, one: VisitResult, modality: Modality) -> Array | None:
        planes = self.planes(one)
        if one.answer is None or planes is None or len(planes) == 1 or self.to_show(one.visit, modality).fault:
            return None
        scan = self.scan(one, modality)
        key = "classes", one.answer.key, one.disc and one.disc.key
        return self._get(key, _size(one.visit), lambda: class_map(planes, scan.field, scan.disc))
