"""A visit's OCT as a reader sees it. Points and masks are in the pixels of the visit's own fundus image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.imaging import scan_pattern
from fundus_viewer.imaging.scan_pattern import Extent
from fundus_viewer.measures.series import VisitResult
from fundus_viewer.study.files import VolumeFiles
from fundus_viewer.study.records import Line, as_affine
from fundus_viewer.study.store import Study
from fundus_viewer.study.volumes import Volume

NO_OCT = "This visit has no OCT."
NOT_YET = "This visit's OCT is still being read."


@dataclass(frozen=True, eq=False, repr=False)
class PlacedVolume:
    """A position along a B-scan is 0 at its left edge and 1 at its right."""

    scans: Array
    """uint8 (scans, rows, columns)."""
    lines: Array
    um_per_row: float
    um_per_column: float

    def seen_from(self, transform: Affine) -> PlacedVolume:
        """In the pixels of another image, whose points `transform` takes to this one's."""
        return replace(self, lines=scan_pattern.moved(self.lines, np.linalg.inv(transform)))

    def nearest(self, point: Point) -> tuple[int, float]:
        """The B-scan that passes nearest, and the point's position along it, which may lie beyond its ends."""
        return scan_pattern.nearest_scan(self.lines, point)

    def point(self, scan: int, position: float) -> Point:
        return scan_pattern.point_on(self.lines[scan], position)

    def line(self, scan: int) -> Line:
        return self.point(scan, 0), self.point(scan, 1)

    def extents(self, scan: int, outline: Mask) -> list[Extent]:
        return scan_pattern.extents_along(outline, self.lines[scan])

    def corrected(self, scan: int, outline: Mask, extents: Sequence[Extent]) -> Mask:
        """The outline with these extents along one B-scan. Along the others it keeps its own."""
        return scan_pattern.with_extents(outline, self.lines, scan, extents)


def why_no_volume(shown: VisitResult) -> str | None:
    """A sentence for the reader, or None if `volume_of` gives one. It reads no file."""
    if shown.visit.oct is None:
        return NO_OCT
    return shown.oct_note or (None if shown.oct else NOT_YET)


def volume_of(study: Study, shown: VisitResult) -> PlacedVolume | None:
    """It is read from the disk when it is first asked for. Any thread may ask."""
    name = shown.visit.oct and shown.visit.oct.volume
    placement = shown.oct and shown.oct.view.placement
    if not (name and placement):
        return None
    volume = _read(study.volumes, name)
    lines = scan_pattern.moved(volume.lines, as_affine(placement))
    return PlacedVolume(volume.scans, lines, volume.um_per_row, volume.um_per_column)


@lru_cache(maxsize=3)
def _read(files: VolumeFiles, name: str) -> Volume:
    return Volume.unpacked(files.content(name))


def slab_of(study: Study, shown: VisitResult) -> Array | None:
    """The slab under Bruch's membrane: uint8, and 0 outside the scan. The volume itself is not read."""
    if shown.oct is None or shown.oct.view.slab_to_fundus is None:
        return None
    slab = study.planes(shown.visit.id, shown.oct.key)
    if slab is None:
        return None
    return np.asarray(scan_pattern.on_fundus(slab, as_affine(shown.oct.view.slab_to_fundus), shown.visit.shape))
