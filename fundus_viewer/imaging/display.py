"""Pictures for people: stretched images, outlines as lines, and the onset map."""

from collections.abc import Sequence

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import eight_bit, resize, sample_mask
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.study.terms import Modality

AMBER_RGB = (255, 216, 56)
BLUE_RGB = (60, 190, 255)
"""They stay apart for colour-blind readers."""

SMOOTHING_REACH = 3
SHORTEST_SMOOTHED = 10
"""In pixels along a border. A speck or a pinhole with a shorter one is drawn as it is."""


def outline_colours(modality: Modality) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    """For the lesion, and for an outline to compare it with. Amber would vanish on a colour photograph."""
    return (BLUE_RGB, (255, 255, 255)) if modality is Modality.CFP else (AMBER_RGB, BLUE_RGB)


def grey_limits(scan: Scan) -> tuple[float, float]:
    """Black and white for showing a scan, in its own pixel values."""
    some = scan.pixels[::4, ::4][scan.field.mask[::4, ::4]]
    low, high = np.percentile(some, (0.3, 99.9)) if some.size else (0, 255)
    return (0.0 if scan.pixels.ndim == 3 else float(low)), float(max(high, low + 1))


def thumbnail(scan: Scan, side: int) -> Array:
    """The field alone, stretched, as 8-bit RGB. Nothing that is burnt in beside it shows."""
    shape = scan.field.view_shape(side)
    low, high = grey_limits(scan)
    view = ((scan.field.view(scan.pixels, shape) - np.float32(low)) * np.float32(255 / (high - low))).clip(0, 255)
    view[~scan.field.inside(shape)] = 0
    return as_rgb(view.astype(np.uint8))


def as_rgb(image: Array) -> Array:
    return eight_bit(image) if image.ndim == 3 else cv2.cvtColor(eight_bit(image), cv2.COLOR_GRAY2RGB)


def fitted(image: Array, side: int) -> Array:
    zoom = side / max(image.shape[:2])
    return resize(image, (max(round(image.shape[0] * zoom), 1), max(round(image.shape[1] * zoom), 1)))


def borders(mask: Mask, transform: Affine | None = None) -> list[Array]:
    """Closed lines of (x, y) around every focus and hole."""
    lines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return moved_lines([line[:, 0] for line in lines], np.eye(3) if transform is None else transform)


def smooth_borders(mask: Mask) -> list[Array]:
    """As `borders`, but along the pixels' outer edge and without their steps, so that they bear any zoom."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return []
    crop = mask[top : top + height, left : left + width].astype(np.uint8)
    lines, _ = cv2.findContours(crop, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE, offset=(left, top))
    return [_smoothed(line[:, 0].astype(np.float32)) for line in lines]


def _smoothed(line: Array) -> Array:
    """The line runs through the middles of a region's last pixels, with the region on its left."""
    if len(line) < SHORTEST_SMOOTHED:
        corners = line[:, None] + np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)], np.float32)
        return np.asarray(cv2.convexHull(corners.reshape(-1, 2))[:, 0])
    wrapped = np.concatenate([line[-SMOOTHING_REACH:], line, line[:SMOOTHING_REACH]])
    smooth = cv2.GaussianBlur(wrapped, (1, 2 * SMOOTHING_REACH + 1), 0)[SMOOTHING_REACH:-SMOOTHING_REACH]
    along = np.roll(smooth, -1, axis=0) - np.roll(smooth, 1, axis=0)
    outward = along[:, ::-1] * (-1, 1) / np.hypot(*along.T).clip(1e-6)[:, None]
    return np.asarray(smooth + 0.5 * outward, np.float32)


def moved_lines(lines: Sequence[Array], transform: Affine) -> list[Array]:
    return [line @ transform[:2, :2].T + transform[:2, 2] for line in lines]


def outlined(scan: Scan, side: int, outline: Mask, other: Mask | None = None) -> Array:
    """A thumbnail with an outline on it, over another to compare it with."""
    picture = thumbnail(scan, side)
    to_view = np.linalg.inv(scan.field.to_file(picture.shape))
    first, second = outline_colours(scan.modality)
    for mask, colour in ([] if other is None else [(other, second)]) + [(outline, first)]:
        lines = [np.rint(line * 16).astype(np.int32) for line in borders(mask, to_view)]
        cv2.polylines(picture, lines, True, colour, 1, cv2.LINE_AA, 4)
    return picture


def onset_map(outlines: Sequence[tuple[Mask, Affine]], shape: tuple[int, ...]) -> Array:
    """For each pixel the number, from 1, of the first outline that holds it; 0 for none.

    Each transform leads from the map's points to that outline's.
    """
    onset = np.zeros(shape, np.uint16)
    for number, (outline, transform) in reversed(list(enumerate(outlines, 1))):
        onset[sample_mask(outline, transform, shape)] = number
    return onset


def date_colours(shares: Sequence[float]) -> Array:
    """RGB on [0, 1] for places between the first date (0) and the last (1)."""
    levels = np.rint(40 + 215 * np.array(shares, float)).astype(np.uint8)[:, None]
    return np.asarray(cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS)[:, 0, ::-1] / 255)


def circle_line(radius: float) -> Array:
    angles = np.linspace(0, 2 * np.pi, 73)
    return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])


def etdrs_lines(radii: Sequence[float]) -> list[Array]:
    """Three circles and four spokes around (0, 0), in the units of the radii."""
    circles = [circle_line(radius) for radius in radii]
    spokes = [np.outer((radii[0], radii[-1]), (x, y)) / np.sqrt(2) for x in (-1, 1) for y in (-1, 1)]
    return circles + spokes
