"""Even out the light over a series, so that a grey level means the same at every visit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from numpy.polynomial.chebyshev import chebvander

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.imaging.basics import blur, blur_within, dilate, disk, distance_to, grey, resize, sample, sample_mask
from fundus_viewer.imaging.scan import Light, Scan
from fundus_viewer.imaging.two_levels import VIEW, fit_levels, flattened
from fundus_viewer.study.terms import Modality

GRID = (64, 64)
DEGREE = 6
ORDERS = [(i, j) for i in range(DEGREE + 1) for j in range(DEGREE + 1 - i)]
BENDS = np.array([max(i + j - 2, 0) for i, j in ORDERS])
STIFFNESS = 0.005
"""Holds back the terms above the quadratic, which would curl at the field's edge."""

LEAST_CONTRAST = 0.2
"""In log units. A series with nothing this bright is not stretched to look as if it had."""

SHARE_OF_SERIES = 0.55
"""A visit's contrast counts as at least this share of the highest in its series."""

HEALTHY_PERCENTILE = 35
LESION_PERCENTILE = 99
"""Of healthy retina and of the plainest lesion, among an image's levels."""

HEALTHY_LEVEL = 0.2
LESION_LEVEL = 0.85
"""Of healthy retina and of typical lesion in `lesion_contrast`."""

LEAST_PRIOR = 0.3
"""How plausible lesion is at the field's corners and beside the disc, if it is 1 in the macula."""

DISC_REACH = 0.16
"""How far the disc's pale ring and the vessels' trunks reach from it, as a share of the field: 1.4 mm at 30°."""

SHARP_SLOPE = 0.08
"""Atrophy's border climbs this share of the contrast in a pixel of a `VIEW`, or more. Sheen and shadows climb less."""

VESSEL_RADIUS_PX = 3
VESSEL_PAIR_RADIUS_PX = 6
"""In a `VIEW`. On autofluorescence vessels look like lesion, and only the smaller radius spares small foci."""

SATURATED = 0.97
GLARE_TEXTURE = 0.25
"""Glare has less than this share of the image's usual texture."""

REWEIGHTINGS = 8


def even_out(scans: Sequence[Scan]) -> list[Scan]:
    """Set each scan's `light`. A scan that is not aligned is treated as a series of its own.

    A visit's log ratio to the median of the aligned visits is its own light plus growth, and the median
    holds the light that all share. Both are fitted by their slopes, not their levels: a lesion is a step,
    so only its border disagrees with the surface, and even a very large one is not swallowed.
    """
    aligned = [scan for scan in scans if scan.transform is not None]
    lights = dict(zip(aligned, _lights(aligned), strict=True)) if aligned else {}
    return [replace(scan, light=lights[scan] if scan in lights else _lights([scan])[0]) for scan in scans]


def lesion_contrast(scan: Scan, shape: tuple[int, ...], gain: float = 1.0) -> Array:
    """A grey view on [0, 1] with the light evened out and the vessels closed: what unsupervised methods see.

    Atrophy is at the bright end, or on autofluorescence at the dark end. Healthy retina is at 0.2 from the
    other end, and so is whatever cannot be lesion. Each pixel is measured against the healthy retina and the
    lesion near it, so a dim focus and a plain one look alike. A `gain` over 1 saturates the lesion.
    """
    view = _above_light(scan, VIEW)
    prior = _towards_macula() * _away_from_disc(scan)
    levels = fit_levels(view, _readable(scan, VIEW), prior, _sharpness(view, scan.modality))
    share = (flattened(_above_light(scan, shape)) - resize(levels.healthy, shape)) * resize(levels.weight, shape)
    raised = (LESION_LEVEL - HEALTHY_LEVEL) * gain * share * _readable(scan, shape)
    image = np.clip(HEALTHY_LEVEL + raised, 0, 1)
    return np.asarray(image if _lesion_sign(scan) > 0 else 1 - image, np.float32)


def _above_light(scan: Scan, shape: tuple[int, ...]) -> Array:
    """About 0 on healthy retina, and 1 on the plainest lesion."""
    assert scan.light is not None
    difference = _without_vessels(scan, shape) - resize(scan.light.surface, shape)
    return np.asarray(_lesion_sign(scan) * difference / scan.light.contrast, np.float32)


def _towards_macula() -> Array:
    """Fades the field's rim, where nerve fibres, the arcades and errors of the fit look like lesion."""
    y, x = np.ogrid[-1 : 1 : VIEW[0] * 1j, -1 : 1 : VIEW[1] * 1j]
    return np.asarray(np.clip(1.9 - 1.2 * np.hypot(x, y), LEAST_PRIOR, 1), np.float32)


def _away_from_disc(scan: Scan) -> Array:
    """Fades the disc's surroundings, which are often plainer than the lesion."""
    disc = scan.field.inside(VIEW) & ~scan.retina(VIEW)
    if not disc.any():
        return np.ones(VIEW, np.float32)
    away = distance_to(disc) / (DISC_REACH * max(VIEW))
    return np.asarray(np.interp(away, (0, 1), (LEAST_PRIOR, 1)), np.float32)


def _sharpness(view: Array, modality: Modality) -> Array:
    """The slope in units of `SHARP_SLOPE`, leaving out the sides of vessels.

    A photograph's light scatters in the retina and softens true borders too, so all of them pass.
    """
    if modality is Modality.CFP:
        return np.ones_like(view)
    flat = flattened(view)
    if modality is Modality.FAF:
        bare = cv2.morphologyEx(flat, cv2.MORPH_OPEN, disk(VESSEL_RADIUS_PX))
    else:
        bare = cv2.morphologyEx(flat, cv2.MORPH_CLOSE, disk(VESSEL_PAIR_RADIUS_PX))
    return np.asarray(np.hypot(*np.gradient(blur(bare, 0.7))) / SHARP_SLOPE)


def _lesion_sign(scan: Scan) -> int:
    return -1 if scan.modality is Modality.FAF else 1


def _grey_log(scan: Scan, shape: tuple[int, ...]) -> Array:
    """Of a photograph, red shows the bared choroid and green the border. Blue is mostly haze."""
    return np.asarray(scan.log_ratio(shape)[:2].mean(axis=0))


def _without_vessels(scan: Scan, shape: tuple[int, ...]) -> Array:
    log = blur(_grey_log(scan, shape), max(shape) / 400)
    return cv2.morphologyEx(log, cv2.MORPH_CLOSE, disk(max(round(max(shape) / 128), 1)))


def _readable(scan: Scan, shape: tuple[int, ...]) -> Mask:
    """The retina, less glare: pale patches that have lost all texture without being overexposed."""
    retina = scan.retina(shape)
    if scan.modality is not Modality.NIR or not retina.any():
        return retina
    view = grey(scan.view(scan.field.view_shape(256)))
    texture = blur_within(np.abs(view - blur(view, 1)) / (view + 0.05), view < SATURATED, 3)
    glare = (texture < GLARE_TEXTURE * np.median(texture)) & (blur((view >= SATURATED).astype(np.float32), 4) < 0.05)
    return np.asarray(retina & (resize(dilate(glare, 9).astype(np.float32), shape) < 0.5))


def _surfaces(scans: Sequence[Scan], logs: list[Array], usable: list[Mask]) -> list[Array]:
    """Each visit's light, fitted once the detail that the series shares is taken out."""
    if len(scans) == 1:
        return [_fit_slopes(logs[0], usable[0])]
    to_reference = [np.linalg.solve(scan.transform, scan.field.to_file(GRID)) for scan in scans]  # type: ignore[arg-type]
    to_own = [np.linalg.solve(own, to_reference[0]) for own in to_reference]
    seen = np.stack([sample_mask(mask, t, GRID) for mask, t in zip(usable, to_own, strict=True)])
    stack = np.stack([sample(log, t, GRID, None) for log, t in zip(logs, to_own, strict=True)])
    median = np.nanmedian(np.where(seen | ~seen.any(axis=0), stack, np.nan), axis=0)
    detail = median - _fit_slopes(median, seen.min(axis=0))
    return [
        _fit_slopes(log - sample(detail, np.linalg.inv(t), GRID), mask)
        for log, mask, t in zip(logs, usable, to_own, strict=True)
    ]


def _lights(scans: Sequence[Scan]) -> list[Light]:
    logs = [resize(_without_vessels(scan, VIEW), GRID) for scan in scans]
    usable = [_readable(scan, GRID) for scan in scans]
    surfaces = _surfaces(scans, logs, usable)
    sign = _lesion_sign(scans[0])
    contrasts = []
    for scan, log, mask, surface in zip(scans, logs, usable, surfaces, strict=True):
        surface += sign * _percentile(sign * (log - surface), mask, HEALTHY_PERCENTILE)
        heights = sign * (log - surface) * resize(_away_from_disc(scan), GRID)
        contrasts.append(_percentile(heights, mask, LESION_PERCENTILE))
    # Devices stretch each image differently, so each keeps its own contrast, within reach of the series'.
    least = max(SHARE_OF_SERIES * max(contrasts), LEAST_CONTRAST)
    return [Light(surface, float(max(contrast, least))) for surface, contrast in zip(surfaces, contrasts, strict=True)]


def _percentile(image: Array, usable: Mask, percent: float) -> float:
    return float(np.percentile(image[usable], percent)) if usable.any() else 0.0


@cache
def _basis() -> Array:
    powers = chebvander(np.linspace(-1, 1, GRID[0]), DEGREE).T
    return np.stack([np.outer(powers[i], powers[j]) for i, j in ORDERS], axis=-1).astype(np.float32)


def _fit_slopes(image: Array, usable: Mask) -> Array:
    """The polynomial surface whose slopes fit the image's, by reweighted least squares."""
    down = usable[2:] & usable[:-2]
    across = usable[:, 2:] & usable[:, :-2]

    def slopes(planes: Array) -> Array:
        return np.concatenate([(planes[2:] - planes[:-2])[down], (planes[:, 2:] - planes[:, :-2])[across]])

    design = slopes(_basis())
    wanted = slopes(image)
    if not len(wanted):
        return np.zeros(GRID, np.float32)
    weight = np.ones_like(wanted)
    ridge = np.diag(0.01 + STIFFNESS * BENDS * (design**2).sum(axis=0))
    for _ in range(REWEIGHTINGS):
        solution = np.linalg.solve((design.T * weight) @ design + ridge, (design.T * weight) @ wanted)
        error = wanted - design @ solution
        weight = 1 / (1 + (error / (1.48 * np.median(np.abs(error)) + 1e-3)) ** 2) ** 2
    return np.asarray(_basis() @ solution, np.float32)
