"""Align two kinds of image of one eye, and know when that has failed.

Atrophy is bright on one and dark on the other, and where it fills the field few vessels are left. So the images are
compared by the direction of their edges, whichever side is the brighter, in the manner of normalised gradient fields.
"""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.alignment import align, plausible, robust_affine, similarity
from fundus_viewer.imaging.basics import blur, blur_within, erode, sample, sample_mask
from fundus_viewer.imaging.vessels import VesselMap
from fundus_viewer.study.records import Alignment, as_affine, as_matrix

LINKED = 5.5
"""The least agreement that counts as the same eye. benchmarks/links.py shows what different eyes reach."""
WELL_LINKED = 9
PLENTY = 15
STRETCH_GAIN = 1.1
"""Below plenty of agreement, an image is stretched only if that raises it by this factor."""
BORDER_PERCENT = 15
PATCH_PX = 48
CHANCE_SHIFTS_PX = (6, 20)
LEAST_OVERLAP = 0.3
"""Of the smaller field."""

EDGE_PX = 1.0
SHADING_PX = 21
"""A slope that lasts this far is haze or shadow."""
AROUND_PX = 12
FAINT = 6
"""An edge counts half where its energy is this many times what is usual around it."""

SEARCHES = ((4, 144), (2.5, 180))
"""How far the views are shrunk, and the side of the canvas. The second is for images that share only fine detail."""
ZOOMS = 1.06 ** np.arange(-16, 17)
TURNS_DEGREES = (-12, -8, -4, 0, 4, 8, 12)
GUESSES = 4

BLOCK_PX = 32
LEAST_BLOCKS = 10
ROUNDS = ((2, 6, 1.5), (1, 4, 1.5))
"""For each round of refining: how far the views are shrunk, how far a block may move, and its tolerance."""
POLISHING_STEPS = 3
LONGEST_STEP_PX = 2

STRETCHES = np.eye(6).reshape(6, 2, 3)
_MAGNIFYING = STRETCHES[0] + STRETCHES[4]
_TURNING = STRETCHES[1] - STRETCHES[3]
SIMILARITIES = np.array([_MAGNIFYING, _TURNING, STRETCHES[2], STRETCHES[5]])
"""The ways in which a transform may change: any, or only by magnifying, turning and shifting."""


def align_modalities(first: VesselMap, second: VesselMap) -> Alignment:
    """The affine transform from the first's file to the second's, scored by `_agreement`. Cheap guesses come first."""
    best = None
    best_score = 0.0
    for guess in _guesses(first, second):
        transform, score = _fitted(first, second, guess)
        if score > best_score:
            best = transform
            best_score = score
        if best_score >= WELL_LINKED:
            break
    if best is None or best_score < LINKED:
        return Alignment(matrix=None, score=best_score)
    return Alignment(matrix=as_matrix(second.to_file @ best @ np.linalg.inv(first.to_file)), score=best_score)


def _edges(log: Array, inside: Mask) -> Array:
    """(rows, columns, 2): each edge as a vector at twice its angle, so that opposite slopes are alike.

    Strong edges have length 1. The direction that prevails around a pixel is taken out, or any two streaked choroids
    would match.
    """
    smooth = blur(log, EDGE_PX)
    slopes = (cv2.Sobel(smooth, -1, order, 1 - order) for order in (1, 0))
    dx, dy = (slope - cv2.blur(slope, (SHADING_PX, SHADING_PX)) for slope in slopes)
    inner = erode(inside, 2)
    energy = dx * dx + dy * dy
    usual = blur_within(np.sqrt(energy), inner, AROUND_PX) ** 2
    weight = inner / (energy + FAINT * usual + 1e-6)
    doubled = cv2.merge([(dx * dx - dy * dy) * weight, 2 * dx * dy * weight])
    return np.asarray((doubled - blur(doubled, 5)) * inner[..., None])


def _seen(image: VesselMap, log: Array, transform: Affine, shape: tuple[int, ...]) -> tuple[Array, Mask]:
    inside = sample_mask(image.inside, transform, shape)
    return _edges(sample(log, transform, shape, None), inside), inside


def _pair(first: VesselMap, second: VesselMap, transform: Affine, shrink: float) -> tuple[Array, Array, Mask, Affine]:
    """Both images' edges, no finer than the coarser has them; where both have any; and the way to the first's view."""
    zoom = np.linalg.det(transform) ** 0.5
    step = shrink * max(1, 1 / zoom)
    to_first = np.diag([step, step, 1.0])
    shape = tuple(round(length / step) for length in first.log.shape)
    fixed, inside = _seen(first, _for_step(first, step), to_first, shape)
    moving, other_inside = _seen(second, _for_step(second, step * zoom), transform @ to_first, shape)
    return fixed, moving, inside & other_inside, to_first


def _for_step(image: VesselMap, step: float) -> Array:
    """Blurred enough to be sampled at that step."""
    return blur(image.log, 0.4 * step) if step > 1.2 else image.log


def _guesses(first: VesselMap, second: VesselMap) -> Iterator[Affine]:
    if by_vessels := align(first, second).matrix:
        yield np.linalg.inv(second.to_file) @ as_affine(by_vessels) @ first.to_file
    for shrink, side in SEARCHES:
        yield from _searched(first, second, shrink, side)


def _searched(first: VesselMap, second: VesselMap, shrink: float, side: int) -> list[Affine]:
    """The best shift at every turn and magnification, by cross-correlation of small views."""
    canvas = side, side

    def centred(image: VesselMap, degrees: float, zoom: float) -> Affine:
        turn = cv2.getRotationMatrix2D((0, 0), degrees, zoom * shrink)[:, :2]
        shift = np.divide(image.log.shape[::-1], 2) - turn @ np.divide(canvas, 2)
        return np.vstack([np.column_stack([turn, shift]), (0, 0, 1)])

    def spectrum(image: VesselMap, log: Array, transform: Affine) -> Array:
        return cv2.dft(_seen(image, log, transform, canvas)[0])

    off_centre = np.hypot(*(np.indices(canvas) - side // 2)) / (side / 2)
    likely = 1 / (1 + 2 * off_centre**2)  # both images are usually aimed at the macula
    found = []
    for zoom in ZOOMS:
        own_zoom = max(1, zoom**-0.5)  # the first is reduced, so that a wider second field has room
        to_first = centred(first, 0, own_zoom)
        fixed = spectrum(first, _for_step(first, shrink * own_zoom), to_first)
        log = _for_step(second, shrink * own_zoom * zoom)
        for degrees in TURNS_DEGREES:
            to_second = centred(second, degrees, own_zoom * zoom)
            moving = spectrum(second, log, to_second)
            scores = cv2.idft(cv2.mulSpectrums(moving, fixed, 0, conjB=True))[..., 0]
            _, peak, _, place = cv2.minMaxLoc(np.fft.fftshift(scores) * likely)
            shift = np.eye(3)
            shift[:2, 2] = np.subtract(place, side // 2)
            found.append((peak / (scores.std() + 1e-6), to_second @ shift @ np.linalg.inv(to_first)))
    found.sort(key=lambda guess: -guess[0])
    return [transform for _, transform in found[:GUESSES]]


def _fitted(first: VesselMap, second: VesselMap, guess: Affine) -> tuple[Affine | None, float]:
    """With its agreement. Where few edges are shared, a stretch would mostly follow the noise."""
    rigid = _refine(first, second, guess, similarity, SIMILARITIES)
    stretched = _refine(first, second, guess if rigid is None else rigid, robust_affine, STRETCHES)
    rigid_score, score = (0.0 if one is None else _agreement(first, second, one) for one in (rigid, stretched))
    if score > STRETCH_GAIN * rigid_score or score > max(rigid_score, PLENTY):
        return stretched, score
    return rigid, rigid_score


def _refine(
    first: VesselMap,
    second: VesselMap,
    transform: Affine,
    fit: Callable[[Array, Array, float], Affine | None],
    ways: Array,
) -> Affine | None:
    """Match small blocks, and fit those that agree."""
    for shrink, reach, tolerance in ROUNDS:
        fixed, moving, shared, to_first = _pair(first, second, transform, shrink)
        points, others = _matched_blocks(fixed, moving, shared, reach)
        step = fit(points, others, tolerance) if len(points) >= LEAST_BLOCKS else None
        if step is None or not plausible(transform := transform @ to_first @ step @ np.linalg.inv(to_first)):
            return None
    for _ in range(POLISHING_STEPS):
        fixed, moving, shared, to_first = _pair(first, second, transform, 1)
        if (step := _newton_step(fixed, moving, erode(shared, 3), ways)) is None:
            break
        transform = transform @ to_first @ step @ np.linalg.inv(to_first)
    return transform


def _newton_step(fixed: Array, moving: Array, shared: Mask, ways: Array) -> Affine | None:
    """Towards the greatest correlation. A block on a vessel can slide along it; this lets it. None if there is no peak.

    The curvature is taken between the two images' slopes, so that what only one of them shows cancels.
    """
    y, x = np.nonzero(shared)
    shifts = (ways @ np.stack([x, y, np.ones_like(x)])).astype(np.float32)

    def changes(edges: Array) -> Array:
        dx, dy = (cv2.Scharr(edges, -1, order, 1 - order, scale=1 / 32)[shared] for order in (1, 0))
        return np.asarray((shifts[:, 0, :, None] * dx + shifts[:, 1, :, None] * dy).reshape(len(ways), -1))

    of_fixed, of_moving = changes(fixed), changes(moving)
    curvature = (of_fixed @ of_moving.T).astype(float)
    curvature += curvature.T
    if np.linalg.eigvalsh(curvature).min() <= 0:
        return None
    amounts = np.linalg.solve(curvature, (of_fixed + of_moving) @ (fixed - moving)[shared].ravel())
    if np.abs(np.tensordot(amounts, shifts, 1)).max() > LONGEST_STEP_PX:
        return None
    return np.asarray(np.eye(3) + np.vstack([np.tensordot(amounts, ways, 1), (0, 0, 0)]))


def _matched_blocks(fixed: Array, moving: Array, shared: Mask, reach: int) -> tuple[Array, Array]:
    """The centres of the better half of the blocks, and where each matches best."""
    stride = int(np.clip(np.sqrt(shared.sum()) / 16, 4, BLOCK_PX))
    around = _padded(moving, reach)
    matches = []
    for y in range(0, shared.shape[0] - BLOCK_PX + 1, stride):
        for x in range(0, shared.shape[1] - BLOCK_PX + 1, stride):
            block = np.s_[y : y + BLOCK_PX, x : x + BLOCK_PX]
            if shared[block].mean() < 0.6:
                continue
            window = around[y : y + BLOCK_PX + 2 * reach, x : x + BLOCK_PX + 2 * reach]
            scores = cv2.matchTemplate(window, fixed[block], cv2.TM_CCORR_NORMED)
            _, peak, _, (column, row) = cv2.minMaxLoc(scores)
            if 0 < column < 2 * reach and 0 < row < 2 * reach:
                dx = column - reach + _vertex(scores[row, column - 1 : column + 2])
                dy = row - reach + _vertex(scores[row - 1 : row + 2, column])
                matches.append((peak, x, y, x + dx, y + dy))
    best = np.array(sorted(matches, reverse=True)[: len(matches) // 2 + 1]).reshape(-1, 5)[:, 1:] + (BLOCK_PX - 1) / 2
    return best[:, :2].astype(np.float32), best[:, 2:].astype(np.float32)


def _vertex(three: Array) -> float:
    """Where a parabola through three values peaks, from the middle one."""
    before, middle, after = three
    return float(0.5 * (before - after) / min(before - 2 * middle + after, -1e-9))


def _agreement(first: VesselMap, second: VesselMap, transform: Affine) -> float:
    """How well the edges match here, as a multiple of how well they match by chance at shifts nearby.

    Two eyes can have lesions of one shape, and two pictures the same label. So the borders that both show are left
    out, and so is the patch that matches best.
    """
    fixed, moving, shared, to_first = _pair(first, second, transform, 1)
    smaller_field = min(first.inside.sum(), second.inside.sum() / np.linalg.det(transform))
    if shared.sum() * np.linalg.det(to_first) <= LEAST_OVERLAP * smaller_field:
        return 0.0
    borders = sample(_borders(first), to_first, shared.shape) * sample(
        _borders(second), transform @ to_first, shared.shape
    )
    counted = (shared & (borders <= np.percentile(borders[shared], 100 - BORDER_PERCENT)))[..., None]
    fixed = fixed * counted
    moving = moving * counted
    products = (fixed * moving).sum(axis=2)
    best_patch = cv2.boxFilter(
        products, -1, (PATCH_PX, PATCH_PX), normalize=False, borderType=cv2.BORDER_CONSTANT
    ).max()
    nearest, farthest = CHANCE_SHIFTS_PX
    shifted = cv2.matchTemplate(_padded(moving, farthest), fixed, cv2.TM_CCORR)
    by_chance = shifted[np.hypot(*(np.indices(shifted.shape) - farthest)) > nearest]
    return float((products.sum() - best_patch) / (np.sqrt(np.mean(by_chance**2)) + 1e-6))


def _borders(image: VesselMap) -> Array:
    """The slope of the image without its vessels."""
    levels = cv2.normalize(image.log, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    plain = blur(cv2.medianBlur(levels, 15).astype(np.float32), 2.5)
    return np.asarray(cv2.magnitude(cv2.Sobel(plain, -1, 1, 0), cv2.Sobel(plain, -1, 0, 1)))


def _padded(edges: Array, reach: int) -> Array:
    return np.pad(edges, ((reach, reach), (reach, reach), (0, 0)))
