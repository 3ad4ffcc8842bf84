"""Find the retina in a file, and move between the file's pixels and a small view of the retina."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask, Pixels, Point
from fundus_viewer.imaging.basics import eight_bit, resize, sample

BAR_ROWS = 100
"""Height of the information bar below the square image of a Heidelberg export."""

MARK_PX = 72
"""The corner above that bar which holds the burnt-in 200 µm mark."""

MARK_UM = 200
MARK_CUT_PX = 0.5
"""An arm is cut down to whole pixels, so on average it is drawn this much short."""
MARK_WHITE = 215
MARK_SHORTEST_PX = 8
MARK_THICKEST_PX = 3
MARK_INSET_PX = 24

BAR_BLACK = 16
BORDER_ROWS = (5, 60)
WIDE = 1.5
"""An export with a second image beside the first is at least this many times as wide as that."""
SEAM_REACH = 12

SMALLEST_PART = 0.02
"""The share of a picture that a lit part must have to be retina."""
STRIP_ELONGATION = 8
LABEL_WHITE = 240


@dataclass(frozen=True)
class Field:
    """The pixels of a file that show retina. A *view* is their bounding box, at any resolution."""

    mask: Mask

    @cached_property
    def box(self) -> tuple[slice, slice]:
        x, y, width, height = cv2.boundingRect(self.mask.view(np.uint8))
        return slice(y, y + height), slice(x, x + width)

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, columns) of the bounding box."""
        return tuple(self.mask[self.box].shape)

    @property
    def centre(self) -> Point:
        rows, columns = self.box
        return (columns.start + columns.stop - 1) / 2, (rows.start + rows.stop - 1) / 2

    def view_shape(self, side: int, multiple: int = 1) -> tuple[int, int]:
        """The shape of a view whose longer side is `side`."""
        rows, columns = (max(round(length * side / max(self.shape) / multiple), 1) * multiple for length in self.shape)
        return rows, columns

    def view(self, image: Array, shape: tuple[int, ...]) -> Array:
        return resize(image[self.box], shape)

    def inside(self, shape: tuple[int, ...]) -> Mask:
        """The pixels of a view that are wholly retina."""
        return self.view(self.mask.view(np.uint8) * np.uint8(255), shape) > 250

    def to_file(self, shape: tuple[int, ...]) -> Affine:
        """From the points of a view to those of the file."""
        rows, columns = self.box
        sy = self.shape[0] / shape[0]
        sx = self.shape[1] / shape[1]
        return np.array([[sx, 0, columns.start + (sx - 1) / 2], [0, sy, rows.start + (sy - 1) / 2], [0, 0, 1]])

    def restore(self, view: Array) -> Array:
        """A view at the file's resolution and in its coordinates; 0 off the field."""
        whole = np.zeros(self.mask.shape, view.dtype)
        np.copyto(whole[self.box], resize(view, self.shape), where=self.mask[self.box])
        return whole

    def outline(self, probability: Array) -> Mask:
        """Where a view of probabilities, enlarged to the file's resolution, is over one half."""
        whole = np.zeros(self.mask.shape, bool)
        x, y, width, height = cv2.boundingRect((probability > 0.5).view(np.uint8))
        to_file = self.to_file(probability.shape)
        corners = (to_file @ [[x - 1, x + width + 1], [y - 1, y + height + 1], [1, 1]]).clip(0).astype(int)
        (left, right), (top, bottom) = corners[:2]
        part = np.s_[top : bottom + 1, left : right + 1]
        if width and whole[part].size:
            to_view = np.linalg.solve(to_file, [[1, 0, left], [0, 1, top], [0, 0, 1]])
            enlarged = sample(probability.astype(np.float32), to_view, whole[part].shape, None)
            whole[part] = (enlarged > 0.5) & self.mask[part]
        return whole

    @cached_property
    def rim(self) -> tuple[Array, Array]:
        """Rows and columns of a closed line just inside the field's edge."""
        inset = 1 + max(self.shape) // 300
        inner = cv2.erode(self.mask.view(np.uint8), np.ones((2 * inset + 1,) * 2), borderValue=(0,))
        lines, _ = cv2.findContours(inner, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        columns, rows = np.concatenate([np.zeros((0, 1, 2), int), *lines]).reshape(-1, 2).T
        return rows, columns


def export_side(image: Array) -> int | None:
    """The side of the square fundus image in a grey Heidelberg export; None for any other picture.

    Such an export has an information bar below the square, another image to its right, or both.
    """
    if image.ndim == 3:
        return None
    rows, columns = image.shape
    side = rows - BAR_ROWS
    if side > BAR_ROWS and (columns == side or columns >= WIDE * side):
        bar = np.median(image[side:, :side])
        # The image's last rows may be a black border. A round photograph has no straight edge at all.
        is_lit_above = max(np.median(image[side - reach : side, :side]) for reach in BORDER_ROWS) > bar + 4
        has_straight_edge = np.percentile(image[side + 1 : side + 4, :side], 90) < BAR_BLACK
        if bar < BAR_BLACK and (columns == side or (is_lit_above and has_straight_edge)):
            return int(side)
    if columns >= WIDE * rows:
        around_seam = image[::4, rows - SEAM_REACH : rows + SEAM_REACH].astype(np.int16)
        steps = np.abs(np.diff(around_seam, axis=1)).mean(axis=0)
        if steps[SEAM_REACH - 1] > 3 * np.median(steps) + 8:
            return int(rows)
    return None


def right_half_alone(pixels: Pixels) -> Pixels:
    """The second of two images side by side. The first is blacked out, so that points keep the file's coordinates."""
    alone = pixels.copy()
    alone[:, : pixels.shape[1] // 2] = 0
    return alone


def _blacked_out(pixels: Pixels) -> int:
    """The columns that `right_half_alone` has blacked out, or 0."""
    rows, columns = pixels.shape[:2]
    half = columns // 2
    is_pair = pixels.ndim == 2 and rows - half in (0, BAR_ROWS)
    return half if is_pair and not pixels[:, :half].any() else 0


def read_mark(pixels: Pixels) -> float | None:
    """µm per pixel by an export's burnt-in 200 µm mark: a white L with equal arms, at the lower left."""
    image = eight_bit(pixels[:, _blacked_out(pixels) :])
    if (side := export_side(image)) is None:
        return None
    corner = image[max(side - 2 * MARK_PX, 0) : side, : 2 * MARK_PX]
    _, regions, boxes, _ = cv2.connectedComponentsWithStats((corner > MARK_WHITE).view(np.uint8), connectivity=4)
    for number, (x, y, width, height, area) in enumerate(boxes[1:], 1):
        mark = regions[y : y + height, x : x + width] == number
        is_thin = area <= MARK_THICKEST_PX * (width + height) and min(width, height) >= MARK_SHORTEST_PX
        is_an_l = abs(width - height) <= 2 and mark[:, 0].all() and mark[-1].all()
        if is_thin and is_an_l and x < MARK_INSET_PX:
            return round(MARK_UM / (float(width + height) / 2 + MARK_CUT_PX), 3)
    return None


def find_field(pixels: Pixels) -> Field:
    """Leave out black borders, the information bar, the scale mark, an OCT scan and a film's edge.

    The field is convex, so that a black disc or lesion at the frame stays inside it.
    """
    if left := _blacked_out(pixels):
        return Field(np.pad(find_field(np.ascontiguousarray(pixels[:, left:])).mask, ((0, 0), (left, 0))))
    image = eight_bit(pixels)
    is_grey = image.ndim == 2
    level = image if is_grey else cv2.max(image[..., 0], cv2.max(image[..., 1], image[..., 2]))
    side = export_side(image)
    mask = np.zeros(image.shape[:2], np.uint8)
    if parts := _retina_parts(level[:side, :side], is_grey):
        cv2.fillConvexPoly(mask, cv2.convexHull(np.concatenate(parts)), 1)
    else:
        mask[:side, :side] = 1
    if side and side > 6 * MARK_PX:
        mask[side - MARK_PX :, :MARK_PX] = 0
    return Field(mask.view(bool))


def _retina_parts(level: Array, is_grey: bool) -> list[Array]:
    """The contours of what is lit, without the strips and labels that lie apart from the retina."""
    darkest, typical = np.percentile(level[::4, ::4], [1, 75])
    black = min(darkest, 0.15 * typical)
    # Light scatters beyond a camera's aperture; a laser image's border is computed, and clean.
    threshold = black + (0.02 if is_grey else 0.15) * (typical - black)
    lit = cv2.morphologyEx((level > threshold).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    parts = [part for part in contours if cv2.contourArea(part) > SMALLEST_PART * lit.size]
    parts.sort(key=cv2.contourArea, reverse=True)
    # Black atrophy can cut a grey image in pieces, but nothing in a colour photograph is that dark.
    return parts[:1] + [part for part in parts[1:] if is_grey and not _is_strip_or_label(level, part)]


def _is_strip_or_label(level: Array, part: Array) -> bool:
    x, y, width, height = cv2.boundingRect(part)
    is_strip = max(width, height) > STRIP_ELONGATION * min(width, height)
    return bool(is_strip or np.median(level[y : y + height, x : x + width]) > LABEL_WHITE)
