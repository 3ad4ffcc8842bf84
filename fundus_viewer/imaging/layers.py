"""Trace the retina's surfaces in B-scans, and average what lies between them.

Each surface is the best path across a B-scan by dynamic programming, as in most classical segmentation of OCT.
They serve to place the slab and to find the pit. No thickness is reported.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import resize
from fundus_viewer.study.volumes import Volume

COLUMN_UM = 35
ROW_UM = 7.8
"""The size of a pixel in which surfaces are traced."""
AT_ONCE = 64
"""How many B-scans are traced together."""

TISSUE = 0.27
"""Of the way from the vitreous to the brightest band: what is brighter is tissue."""
MEMBRANE_UM = 20
"""So much tissue may float above the retina, as the back of the vitreous does."""
STEEPEST_ROWS = 5
BEND_COST = 0.035
THINNEST_UM = 24
THICKEST_UM = 750
"""From the inner surface to the pigment epithelium."""
FIBRES = 0.6
"""The nerve fibres reach down as far as the retina stays this bright."""
CHOROID_UM = 55
"""A bright band with another this far above it is not the pigment epithelium."""
DRUSEN_UM = 1300
"""Bruch's membrane passes beneath what is raised over less than this width."""
PIGMENT_UM = 10
"""From the middle of the brightest band to the membrane."""


@dataclass(frozen=True, eq=False)
class Layers:
    """Surfaces are (scans, columns) of the reduced scans, in µm below the top."""

    scans: Array
    """float32, reduced: 0 is the vitreous and 1 the brightest band."""
    um_per_column: float
    inner: Array
    """The inner limiting membrane."""
    pigment: Array
    """The pigment epithelium or, in atrophy, the membrane that it lay on."""
    bruch: Array

    def mean(self, top: Array, bottom: Array) -> Array:
        return mean_between(self.scans, top / ROW_UM, bottom / ROW_UM)


def mean_between(scans: Array, top: Array, bottom: Array) -> Array:
    """(scans, columns): the mean of each A-scan between two rows."""
    rows = scans.shape[1]
    first = np.rint(top).astype(int).clip(0, rows - 1)
    last = np.rint(bottom).astype(int).clip(first + 1, rows)
    columns = np.arange(scans.shape[2])
    means = np.empty(first.shape, np.float32)
    for n, scan in enumerate(scans):
        sums = np.diff(cv2.integral(scan, sdepth=cv2.CV_64F), axis=1)
        means[n] = (sums[last[n], columns] - sums[first[n], columns]) / (last[n] - first[n])
    return means


def trace_layers(volume: Volume) -> Layers:
    _, rows, columns = volume.scans.shape
    shape = max(round(rows * volume.um_per_row / ROW_UM), 8), max(round(columns * volume.um_per_column / COLUMN_UM), 8)
    scans = np.stack([_normalised(resize(scan, shape)) for scan in volume.scans])
    inner, pigment = np.concatenate([_paths(scans[n : n + AT_ONCE]) for n in range(0, len(scans), AT_ONCE)], axis=1)
    inner_um, pigment_um = (
        ROW_UM * ndimage.gaussian_filter1d(path + 0.5, 1, mode="nearest") for path in (inner, pigment)
    )
    um_per_column = columns * volume.um_per_column / shape[1]
    return Layers(scans, um_per_column, inner_um, pigment_um, _lower_envelope(pigment_um) + PIGMENT_UM)


def _paths(scans: Array) -> Array:
    """The rows of the inner surface and of the pigment epithelium."""
    inner = _best_path(np.stack([_inner_score(scan) for scan in scans]))
    pigment = _best_path(np.stack([_pigment_score(scan, top) for scan, top in zip(scans, inner, strict=True)]))
    return np.stack([inner, pigment])


def _normalised(scan: Array) -> Array:
    """Each by itself, since a blink or a floater darkens single B-scans."""
    smooth = cv2.GaussianBlur(scan.astype(np.float32), (3, 3), 0.7)
    measured = smooth[::2, ::2][scan[::2, ::2] > 0]
    dark = np.percentile(measured, 15) if measured.size else 0
    bright = np.median(smooth.max(axis=0))
    return np.asarray((smooth - dark) / max(bright - dark, 1), np.float32)


def _above_and_below(image: Array, um: float) -> tuple[Array, Array]:
    """The mean over that depth, just above each pixel and from it downwards."""
    rows = round(um / ROW_UM)
    below = cv2.blur(image, (1, rows), anchor=(0, 0), borderType=cv2.BORDER_REPLICATE)
    above = cv2.blur(image, (1, rows), anchor=(0, rows - 1), borderType=cv2.BORDER_REPLICATE)
    return np.vstack([above[:1], above[:-1]]), below


def _inner_score(scan: Array) -> Array:
    """A step from dark to tissue, with hardly any tissue above it."""
    tissue = ((scan - TISSUE) / 0.2 + 0.5).clip(0, 1)
    above, below = _above_and_below(tissue, 24)
    _, deep = _above_and_below(tissue, 60)
    overlying_um = ROW_UM * (np.cumsum(tissue, axis=0) - tissue)
    return np.asarray(0.5 * (below + deep) - above - ((overlying_um - MEMBRANE_UM) / 60).clip(0, 1.5))


def _pigment_score(scan: Array, inner: Array) -> Array:
    """The first bright band below the dark outer nuclei. The nerve fibres and the sclera can be as bright."""
    band = cv2.blur(scan, (1, 3))
    above, _ = _above_and_below(scan, 110)
    _, below = _above_and_below(scan, 70)
    depth_um = ROW_UM * (np.arange(len(scan))[:, None] - inner)
    darkest_above = np.minimum.accumulate(np.where(depth_um > 2 * ROW_UM, band, 1), axis=0)
    dip = band - 0.12
    in_fibres = darkest_above > dip.clip(max=FIBRES)
    outer = np.where((depth_um > THINNEST_UM) & ~in_fibres, band, 0)
    brightest_above = np.roll(np.maximum.accumulate(outer, axis=0), round(CHOROID_UM / ROW_UM), axis=0)
    in_sclera = (brightest_above - 0.55).clip(0) * (depth_um > THINNEST_UM + CHOROID_UM)
    score = band + 0.6 * (band - above) + 0.5 * (band - below) - in_fibres - 1.5 * in_sclera
    return np.asarray(score - 2 * ((depth_um < THINNEST_UM) | (depth_um > THICKEST_UM)), np.float32)


def _best_path(scores: Array) -> Array:
    """(scans, columns): the row in each column, for the greatest sum of scores less the cost of climbing."""
    count, rows, columns = scores.shape
    steps = np.arange(-STEEPEST_ROWS, STEEPEST_ROWS + 1)
    costs = (BEND_COST * np.abs(steps) ** 1.5).astype(np.float32)
    totals = np.full((columns, count, rows + 2 * STEEPEST_ROWS), -np.inf, np.float32)
    inside = np.s_[STEEPEST_ROWS : STEEPEST_ROWS + rows]
    totals[:, :, inside] = scores.transpose(2, 0, 1)
    for column in range(1, columns):
        best = totals[column - 1, :, inside].copy()
        for start, cost in enumerate(costs):
            reached = totals[column - 1, :, start : start + rows] - cost
            np.maximum(best, reached, out=best)
        totals[column, :, inside] += best
    path = np.empty((count, columns), int)
    path[:, -1] = totals[-1, :, inside].argmax(axis=1)
    for column in range(columns - 2, -1, -1):
        reachable = np.take_along_axis(totals[column], path[:, column + 1, None] + steps + STEEPEST_ROWS, axis=1)
        path[:, column] = path[:, column + 1] + steps[(reachable - costs).argmax(axis=1)]
    return path


def _lower_envelope(pigment: Array) -> Array:
    """The eye's own curve is taken out first, so that only drusen and detachments are bridged."""
    x = np.linspace(-1, 1, pigment.shape[1])
    curve = np.polynomial.polynomial.polyval(x, np.polynomial.polynomial.polyfit(x, pigment.T, 2))
    steady = ndimage.median_filter(pigment - curve, (1, 7), mode="nearest")
    bridged = ndimage.grey_closing(steady, (1, round(DRUSEN_UM / COLUMN_UM)), mode="nearest")
    return np.asarray(curve + ndimage.gaussian_filter1d(bridged, 4, mode="nearest"))
