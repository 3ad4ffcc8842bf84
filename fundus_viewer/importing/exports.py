"""Take a picture apart: its fundus image or two, an OCT scan beside it, the information bar and the scale mark."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Pixels
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import eight_bit, grey
from fundus_viewer.imaging.field import BAR_ROWS, export_side, read_mark, right_half_alone
from fundus_viewer.importing import limits
from fundus_viewer.importing.bar import Bar, read_bar
from fundus_viewer.importing.kinds import Kind, OtherKind
from fundus_viewer.importing.pages import Page, PassedOver
from fundus_viewer.importing.pixels import as_pixels
from fundus_viewer.importing.records import Half, Image
from fundus_viewer.importing.scan_lines import without_scan_lines
from fundus_viewer.study.files import hash_of
from fundus_viewer.study.records import Facts, Scale
from fundus_viewer.study.terms import Modality, ScaleSource

LAYERED = 1.8
"""How many times faster than across it an image must change downwards to be an OCT scan. A fundus has 0.8 to 1.5."""
LAYERED_UNDER_VITREOUS = 1.3
VITREOUS = 0.25
"""Of the retina's brightness."""
GRAINIER = 2
"""Autofluorescence is so faint that it has at least this many times the grain of the infrared image beside it."""


def images_in(page: Page) -> list[tuple[Image, Pixels] | UserError]:
    """The one or two fundus images of a page, each with its pixels."""
    limits.check_image(*page.pixels.shape[:2])
    pixels = as_pixels(without_scan_lines(page.pixels))
    picture = grey(eight_bit(pixels))
    side = export_side(picture)
    if side is None:
        return [_image(pixels, page.header)]
    bar = read_bar(picture[side:, :]) if len(picture) == side + BAR_ROWS else None
    if pixels.ndim == 3:
        return [_image(pixels, page.header, bar)]
    first = picture[:side, :side]
    second = picture[:side, side:]
    names_oct = bool(bar and bar.names_oct)
    if second.shape == first.shape and not names_oct and _is_fundus(first) and _is_fundus(second):
        return _pair(pixels, page.header, bar, side)
    beside_oct = second.size > 0 and _is_fundus(first)
    return [_image(pixels, page.header, bar, read_mark(pixels), beside_oct=beside_oct)]


def _pair(pixels: Pixels, header: Facts, bar: Bar | None, side: int) -> list[tuple[Image, Pixels] | UserError]:
    picture = eight_bit(pixels)
    looks = _infrared_and_autofluorescence(picture[:side, :side], picture[:side, side:])
    bars = _bars_of_pair(bar, read_bar(picture[side:, side:]), looks)
    halves = pixels, right_half_alone(pixels)
    marks = [read_mark(half) for half in halves]
    return [
        _image(half, header.replace(modality=None), own_bar, mark or marks[0] or marks[1], half=half_of_pair)
        for half, own_bar, mark, half_of_pair in zip(
            halves, bars, marks, [Half(looks=look, said=header.modality) for look in looks], strict=True
        )
    ]


def _bars_of_pair(left: Bar | None, right: Bar | None, looks: list[Modality | None]) -> list[Bar | None]:
    """A bar for each half, from one under each or from one that names both kinds."""
    if left is None:
        return [None, right]
    if right:
        return [left, right.replace(dates=right.dates or left.dates, eye=right.eye or left.eye)]
    if len(left.kinds) != 2:
        return [left, left.replace(kinds=())]
    kinds = left.kinds[::-1] if list(left.kinds[::-1]) == looks else left.kinds
    return [left.replace(kinds=(kind,)) for kind in kinds]


def _image(
    pixels: Pixels,
    header: Facts,
    bar: Bar | None = None,
    mark: float | None = None,
    half: Half | None = None,
    beside_oct: bool = False,
) -> tuple[Image, Pixels] | UserError:
    kinds: tuple[Kind, ...] = bar.kinds if bar else ()
    for kind in kinds:
        if isinstance(kind, OtherKind):
            return PassedOver(kind.reason)
    if bar and (bar.degrees or 0) > limits.WIDEST_DEGREES:
        mark = None
    if header.scale and header.scale.mean * min(pixels.shape[:2]) > limits.WIDEST_RETINA_UM:
        header = header.replace(scale=None)
    seen = Facts(modality=Modality.CFP if pixels.ndim == 3 else None, scale=Scale.square(mark, ScaleSource.MARK))
    image = Image(
        hash=hash_of(pixels),
        shape=pixels.shape[:2],
        header=header,
        seen=seen,
        bar=bar,
        half=half,
        beside_oct=beside_oct,
    )
    return image, pixels


def _is_fundus(square: Array) -> bool:
    """Neither empty nor an OCT scan, whose layers lie across it below the dark vitreous."""
    small = cv2.resize(square, (64, 64), interpolation=cv2.INTER_AREA).astype(np.float32)[4:-4, 4:-4]
    downwards = np.abs(np.diff(small, axis=0)).mean()
    across = np.abs(np.diff(small, axis=1)).mean()
    has_dark_top = np.median(small[:4]) < VITREOUS * np.percentile(small, 90)
    return bool(downwards < (LAYERED_UNDER_VITREOUS if has_dark_top else LAYERED) * across)


def _infrared_and_autofluorescence(left: Array, right: Array) -> list[Modality | None]:
    """Which is which, if the two are of those kinds and the grain leaves no doubt."""
    if _grain(right) > GRAINIER * _grain(left):
        return [Modality.NIR, Modality.FAF]
    if _grain(left) > GRAINIER * _grain(right):
        return [Modality.FAF, Modality.NIR]
    return [None, None]


def _grain(square: Array) -> float:
    border = len(square) // 8
    middle = square[border:-border, border:-border].astype(np.float32) + 5  # black has no grain to speak of
    return float(np.median(np.abs(middle / cv2.blur(middle, (3, 3)) - 1)))
