"""The pictures of a series, all on one square canvas, so that its visits lie over each other."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Point
from fundus_viewer.imaging.basics import sample, sample_mask
from fundus_viewer.imaging.display import borders, date_colours, onset_map, outline_colours, thumbnail
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.study.files import PixelFiles
from fundus_viewer.study.frames import move

SIDE = 560
PLAIN_GREY = 90
CLOSE_UP_ROOM = 1.35
CLOSEST = 0.65
"""A close-up is so many times as wide as what it shows, but never narrower than this share of the field."""


@dataclass(frozen=True)
class Picture:
    """Points are the picture's own."""

    image: Array
    lines: list[Array]
    colour: tuple[int, int, int]
    grain: float
    """How many of its pixels one of the image's spans."""
    fovea: Point | None = None
    px_per_mm: Point | None = None
    """Across and down."""


def square(centre: Point, extent: float, side: int) -> Affine:
    """From the points of a picture to those of an image, of which it shows so many pixels around the centre."""
    step = extent / side
    x, y = np.subtract(centre, step * (side - 1) / 2)
    return np.array([[step, 0, x], [0, step, y], [0, 0, 1]])


class Pictures:
    """Each is made when it is first asked for. It can be used from any thread.

    Without `photographs` the outlines stand on plain grey, so nothing that is burnt into an image can show.
    A `close_up` is of the lesion and the fovea, and not of the whole field.
    """

    def __init__(
        self,
        result: SeriesResult,
        pixels: PixelFiles,
        photographs: bool = True,
        side: int = SIDE,
        close_up: bool = False,
    ) -> None:
        self.result = result
        self.side = side
        self.anchor = result.latest or result.visits[-1]
        """The visit whose field the canvas shows."""
        self._pixels = pixels
        self._close_up = close_up
        self.photographs = photographs
        self._made: dict[int, Picture] = {}

    def _read(self, one: VisitResult) -> Scan:
        return Scan.of(self._pixels.read(one.visit.pixels), self.result.series.modality)

    @cached_property
    def _anchor_scan(self) -> Scan:
        return self._read(self.anchor)

    def _whole_field(self, scan: Scan) -> Affine:
        return square(scan.field.centre, max(scan.field.shape), self.side)

    @cached_property
    def _to_anchor(self) -> Affine:
        field = self._anchor_scan.field
        frame = self.anchor.frame
        points = borders(self.anchor.counted()) if self._close_up else []
        if not points:
            return self._whole_field(self._anchor_scan)
        shown = np.vstack([*points, *([frame.fovea.point] if frame and frame.fovea else [])])
        whole = max(field.shape)
        extent = float(np.clip(CLOSE_UP_ROOM * np.ptp(shown, axis=0).max(), CLOSEST * whole, whole))
        leeway = (whole - extent) / 2
        x, y = np.clip((shown.min(0) + shown.max(0)) / 2 - field.centre, -leeway, leeway) + field.centre
        return square((x, y), extent, self.side)

    def to_file(self, one: VisitResult) -> Affine | None:
        """From the canvas to a visit's points. None for one that cannot be laid on it."""
        if one is self.anchor:
            return self._to_anchor
        if one.transform is None or self.anchor.transform is None:
            return None
        return np.asarray(one.transform @ np.linalg.solve(self.anchor.transform, self._to_anchor))

    def of(self, one: VisitResult) -> Picture:
        """A visit that cannot be laid on the canvas is shown as it is."""
        if one.visit.id not in self._made:
            self._made[one.visit.id] = self._picture(one)
        return self._made[one.visit.id]

    def _picture(self, one: VisitResult) -> Picture:
        scan = self._anchor_scan if one is self.anchor else self._read(one)
        to_file = self.to_file(one)
        if to_file is None:
            to_file = self._whole_field(scan)
        to_picture = np.linalg.inv(to_file)
        grain = float(np.hypot(*to_picture[:2, 0]))
        if self.photographs:
            view = thumbnail(scan, round(max(scan.field.shape) * grain))
        else:
            view = np.full((*scan.field.view_shape(self.side), 3), PLAIN_GREY, np.uint8)
        image = sample(view, np.linalg.solve(scan.field.to_file(view.shape), to_file), (self.side, self.side))
        lines = borders(one.counted(), to_picture) if one.lesion and not one.visit.ungradable else []
        picture = Picture(image, lines, outline_colours(scan.modality)[0], grain)
        frame = one.frame
        if frame and frame.fovea:
            picture = replace(picture, fovea=move(to_picture, frame.fovea.point))
        if scale := one.measured_scale:
            own = scale.through(to_file)
            picture = replace(picture, px_per_mm=(1000 / own.x, 1000 / own.y))
        return picture

    def _placed(self, one: VisitResult) -> tuple[Mask, Affine]:
        to_file = self.to_file(one)
        assert to_file is not None
        return one.counted(), to_file

    def lesion(self, one: VisitResult) -> Mask:
        """Of the anchor or one of `joined`, on the canvas."""
        return sample_mask(*self._placed(one), (self.side, self.side))

    @property
    def joined(self) -> list[VisitResult]:
        """The visits that may be laid over each other on the canvas."""
        return [] if self.anchor.transform is None else self.result.joined

    @cached_property
    def onset(self) -> Picture:
        """Each part of the lesion in the colour of the date on which it was first seen."""
        visits = self.joined
        first_seen = onset_map([self._placed(one) for one in visits], (self.side, self.side))
        colours = np.vstack([(0, 0, 0), date_colours(self.result.timeline(visits))]).astype(np.float32) * 255
        latest = self.of(self.anchor)
        grey = latest.image[..., 1:2]
        image = np.where(first_seen[..., None] > 0, 0.85 * colours[first_seen] + 0.15 * grey, 0.7 * grey)
        return replace(latest, image=image.astype(np.uint8), lines=[])
