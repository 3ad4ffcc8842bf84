"""An OCT volume seen from the front: the slab under Bruch's membrane, its true place on the fundus image, its pit."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from fundus_viewer.arrays import Affine, Array, Mask, Pixels
from fundus_viewer.imaging.basics import blur_within, grey, resize, unit_range
from fundus_viewer.imaging.layers import Layers, mean_between, trace_layers
from fundus_viewer.imaging.pit import WIDEST_SPACING_UM, find_pit
from fundus_viewer.imaging.scan_pattern import is_raster, moved, on_fundus, raster_to_fundus, spacing_px
from fundus_viewer.study.frames import Fovea
from fundus_viewer.study.terms import FoveaSource
from fundus_viewer.study.volumes import Volume

SLAB_UM = (64, 400)
"""Below Bruch's membrane: the usual slab for hypertransmission."""
SHADOWS_UM = (-40, 400)
"""Around that membrane, vessels cast their shadows and atrophy is bright, as on the infrared image."""
STRIPE_UM = 600
"""A B-scan's brightness is compared with that of its neighbours within this distance."""

SIDE = 384
"""Of the view in which a volume is laid on its fundus image."""
DETAIL_PX = (1.0, 8.0)
FARTHEST_UM = 600
"""How far from its stated place a volume is looked for."""
MATCHED = 0.25
"""The least correlation that shows where a volume lies."""
CLEAR = 1.4
"""How many times better than at any other place it must match there."""
NEXT_PEAK_PX = 8
MOST_TURN_DEGREES = 3
FIELDS_DEGREES = (30, 15, 20, 25, 35, 55)
"""Those of a Spectralis. `Volume.lines` stand for the first where the file gives none."""
UNCHECKED_ERROR_UM = 200
"""Added to the pit's radius where the fundus image does not confirm the stated place. One real export is 260 µm off."""


class EnFace(NamedTuple):
    placement: Affine
    """From where the file says that a point of the volume lies on the fundus image to where it does."""
    confirmed: bool
    """Whether the fundus image shows that. If not, the file is believed."""
    slab: Array | None
    """uint8 from 1, with a row for each B-scan. None unless they are a dense raster."""
    pit: Fovea | None


def view_en_face(volume: Volume, fundus: Pixels) -> EnFace | None:
    """None if neither the file nor the image shows where the volume lies."""
    layers = trace_layers(volume)
    slab = None
    found = None
    if is_raster(volume.lines) and spacing_px(volume.lines) * volume.um_per_px <= WIDEST_SPACING_UM:
        slab = _eight_bit(_projection(volume, layers, SLAB_UM))
        found = _placement(_projection(volume, layers, SHADOWS_UM), volume, fundus)
    if found is None and not volume.field_known:
        return None
    placement = np.eye(3) if found is None else found
    um_per_px = volume.um_per_px / np.linalg.det(placement) ** 0.5
    pit = find_pit(layers, moved(volume.lines, placement), um_per_px)
    fovea = None
    if pit:
        error_um = np.hypot(pit.error_um, UNCHECKED_ERROR_UM if found is None else 0)
        x, y = pit.point
        fovea = Fovea(point=(round(x, 2), round(y, 2)), error_px=round(error_um / um_per_px, 2), source=FoveaSource.OCT)
    return EnFace(placement, found is not None, slab, fovea)


def _projection(volume: Volume, layers: Layers, depths_um: tuple[float, float]) -> Array:
    """The mean between two depths below Bruch's membrane. A dark B-scan is brightened by the retina above."""
    count, _, columns = volume.scans.shape

    def rows(surface: Array) -> Array:
        return np.asarray(resize(surface, (count, columns)) / volume.um_per_row)

    beneath = mean_between(volume.scans, *(rows(layers.bruch + depth) for depth in depths_um))
    retina = mean_between(volume.scans, rows(layers.inner), rows(layers.pigment))
    own = ndimage.median_filter(retina[:, ::4], (1, max(columns // 32, 1)), mode="reflect")
    neighbours = 2 * max(round(STRIPE_UM / (spacing_px(volume.lines) * volume.um_per_px)), 2) + 1
    usual = ndimage.median_filter(own, (neighbours, 1), mode="mirror")
    gain = ndimage.gaussian_filter1d(usual / np.maximum(own, 1), columns / 64).clip(0.5, 3)
    return np.asarray(beneath * resize(gain, beneath.shape), np.float32)


def _eight_bit(slab: Array) -> Array:
    """Black stays black, so that an even slab does not look like a lesion. 0 is kept for outside the scan."""
    white = max(float(np.percentile(slab, 99.8)), 2 * float(np.percentile(slab, 5)), 1)
    return np.asarray(np.rint(slab * (255 / white)).clip(1, 255), np.uint8)


def _placement(shadows: Array, volume: Volume, fundus: Pixels) -> Affine | None:
    """By the correlation of the volume's own vessels and lesion with those of the fundus image."""
    shrink = SIDE / max(fundus.shape[:2])
    shape = round(fundus.shape[0] * shrink), round(fundus.shape[1] * shrink)
    to_view = _zoom(shrink, (-0.5, -0.5))
    view = _detail(resize(unit_range(grey(fundus)), shape), np.ones(shape, bool))
    centre = (fundus.shape[1] - 1) / 2, (fundus.shape[0] - 1) / 2
    best = None
    best_score = MATCHED
    for degrees in FIELDS_DEGREES[:1] if volume.field_known else FIELDS_DEGREES:
        zoom = _zoom(FIELDS_DEGREES[0] / degrees, centre)
        lines = moved(volume.lines, to_view @ zoom)
        reach = int(np.clip(FARTHEST_UM * shrink * zoom[0, 0] / volume.um_per_px, NEXT_PEAK_PX + 2, SIDE // 4))
        score, step = _match(shadows, lines, view, reach)
        if score > best_score:
            best = np.linalg.inv(to_view) @ step @ to_view @ zoom
            best_score = score
    return best


def _zoom(factor: float, centre: tuple[float, float]) -> Affine:
    x, y = np.multiply(centre, 1 - factor)
    return np.array([[factor, 0, x], [0, factor, y], [0, 0, 1]])


def _detail(image: Array, inside: Array) -> Array:
    fine, coarse = (blur_within(image, inside, sigma) for sigma in DETAIL_PX)
    return np.asarray((fine - coarse) * inside, np.float32)


def _match(shadows: Array, lines: Array, view: Array, reach: int) -> tuple[float, Affine]:
    """The correlation at the best shift within reach, or 0 if that does not stand out; and the step to there."""
    placed = on_fundus(shadows, raster_to_fundus(lines, shadows.shape[1]), view.shape)
    inside = placed > 0
    x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
    if min(width, height) < 2 * NEXT_PEAK_PX:
        return 0, np.eye(3)
    template = _detail(placed, inside)
    around = np.pad(view, reach)[y : y + height + 2 * reach, x : x + width + 2 * reach]
    scores = cv2.matchTemplate(around, template[y : y + height, x : x + width], cv2.TM_CCOEFF_NORMED)
    _, score, _, (column, row) = cv2.minMaxLoc(scores)
    peaks = scores == ndimage.maximum_filter(scores, NEXT_PEAK_PX + 1)
    peaks[row, column] = False
    at_the_edge = max(abs(column - reach), abs(row - reach)) == reach
    if at_the_edge or score < CLEAR * scores[peaks].max(initial=0):
        return 0, np.eye(3)
    shift = np.array([[1, 0, column - reach], [0, 1, row - reach], [0, 0, 1]], float)
    return score, _refined(template, inside, view, shift)


def _refined(template: Array, inside: Mask, view: Array, shift: Affine) -> Affine:
    """To a part of a pixel, and with the slight turn by which the eye's tracking may be off."""
    back: Array = np.linalg.inv(shift)[:2].astype(np.float32)
    criteria = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4
    try:
        _, back = cv2.findTransformECC(view, template, back, cv2.MOTION_EUCLIDEAN, criteria, inside.view(np.uint8), 3)
    except cv2.error:  # it did not converge
        return shift
    turn = np.arcsin(back[0, 1])
    is_slight = abs(float(np.degrees(turn))) <= MOST_TURN_DEGREES
    return np.asarray(np.linalg.inv(np.vstack([back, (0, 0, 1)]))) if is_slight else shift
