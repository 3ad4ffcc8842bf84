"""Align two visits of one eye by their vessels, and know when that has failed."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Point
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import blur, sample, sample_mask
from fundus_viewer.imaging.vessels import VesselMap
from fundus_viewer.study.records import Alignment, as_matrix

ALIGNED = 0.25
"""The least correlation of the vessel maps that counts as the same eye."""

WELL_ALIGNED = 0.33
LEAST_OVERLAP = 0.15


def align(reference: VesselMap, visit: VesselMap) -> Alignment:
    """The affine transform from the reference's file to the visit's.

    Guesses are tried from cheap to dear. Each is refined by tracking landmarks and judged by the
    correlation of the vessel maps, since a count of matches cannot tell two eyes apart.
    """
    best = None
    best_score = 0.0
    for guess in _guesses(reference, visit):
        transform = _refine(reference, visit, guess)
        score = 0.0 if transform is None else _correlation(reference, visit, transform)
        if score > best_score:
            best = transform
            best_score = score
        if best_score >= WELL_ALIGNED:
            break
    if best is None or best_score < ALIGNED:
        return Alignment(matrix=None, score=best_score)
    return Alignment(matrix=as_matrix(visit.to_file @ best @ np.linalg.inv(reference.to_file)), score=best_score)


def from_landmarks(in_reference: Sequence[Point], in_visit: Sequence[Point]) -> Alignment:
    """The shift, turn and magnification that best lay a reader's pairs of points on each other."""
    transform = similarity(np.array(in_reference, np.float32), np.array(in_visit, np.float32), 1e6)
    if transform is None or not plausible(transform):
        raise UserError("Those points do not fit together; click the same three places, far apart, in both visits.")
    return Alignment(matrix=as_matrix(transform), by_hand=True)


def _guesses(reference: VesselMap, visit: VesselMap) -> Iterator[Affine]:
    yield _best_shift(reference, visit, turns=(0,))
    yield _best_shift(reference, visit, turns=(-12, -8, -4, 4, 8, 12))
    (points, descriptors) = reference.features
    (others, other_descriptors) = visit.features
    if descriptors is None or other_descriptors is None or len(others) < 2:
        return
    pairs = cv2.BFMatcher().knnMatch(descriptors, other_descriptors, 2)
    good = [best for best, second in pairs if best.distance < 0.85 * second.distance]
    if len(good) >= 4:
        guess = similarity(points[[m.queryIdx for m in good]], others[[m.trainIdx for m in good]], 3)
        if guess is not None and plausible(guess):
            yield guess


def similarity(points: Array, others: Array, tolerance: float) -> Affine | None:
    matrix, _ = cv2.estimateAffinePartial2D(points, others, ransacReprojThreshold=tolerance, maxIters=5000)
    return None if matrix is None else np.vstack([matrix, (0, 0, 1)])


def _best_shift(reference: VesselMap, visit: VesselMap, turns: Sequence[float]) -> Affine:
    """By cross-correlation at a third of the size."""
    enlarge = np.diag([3.0, 3.0, 1.0])
    canvas = (192, 192)

    def spectrum(vessels: VesselMap, transform: Affine) -> Array:
        smooth = blur(vessels.strength.astype(np.float32), 2)
        return np.fft.rfft2(sample((smooth - blur(smooth, 12)) * vessels.inside, transform @ enlarge, canvas))

    fixed = spectrum(reference, np.eye(3)).conj()
    candidates = []
    rows, columns = visit.strength.shape
    for angle in turns:
        turn = np.vstack([cv2.getRotationMatrix2D((columns / 2, rows / 2), angle, 1), (0, 0, 1)])
        _, peak, _, place = cv2.minMaxLoc(np.fft.fftshift(np.fft.irfft2(fixed * spectrum(visit, turn))))
        shift = np.eye(3)
        shift[:2, 2] = 3 * (np.array(place) - canvas[0] / 2)
        candidates.append((peak, turn @ shift))
    return np.asarray(max(candidates, key=lambda candidate: candidate[0])[1])


def _refine(reference: VesselMap, visit: VesselMap, transform: Affine) -> Affine | None:
    """Track landmarks and fit those that agree. The ones on a growing lesion do not."""
    if len(reference.landmarks) < 12:
        return None
    for levels, tolerance in ((2, 2.5), (1, 1.5), (0, 1.5)):
        moved = sample(visit.strength, transform, reference.strength.shape)
        seen = cv2.erode(sample_mask(visit.inside, transform, moved.shape).view(np.uint8), np.ones((15, 15)))
        x, y = reference.landmarks[:, 0].astype(int).T
        points = reference.landmarks[seen[y, x] > 0]
        if len(points) < 12:
            return None
        tracked, found, _ = cv2.calcOpticalFlowPyrLK(
            reference.strength, moved, points, points.copy(), winSize=(21, 21), maxLevel=levels
        )
        points = points[found.ravel() > 0, 0]
        tracked = tracked[found.ravel() > 0, 0]
        step = robust_affine(points, tracked, tolerance) if len(points) >= 12 else None
        if step is None or not plausible(transform := transform @ step):
            return None
    return transform


def robust_affine(points: Array, others: Array, tolerance: float) -> Affine | None:
    """RANSAC, then reweighted least squares whose scale follows the images' own precision."""
    matrix, inliers = cv2.estimateAffine2D(points, others, ransacReprojThreshold=tolerance)
    if matrix is None:
        return None
    design = np.column_stack([points, np.ones(len(points))])
    for _ in range(5):
        error = np.hypot(*(design @ matrix.T - others).T)
        root_weight = (1 / (1 + (error / (2 * np.median(error[inliers.ravel() > 0]) + 0.02)) ** 2))[:, None]
        matrix = np.linalg.lstsq(design * root_weight, others * root_weight)[0].T
    return np.vstack([matrix, (0, 0, 1)])


def plausible(transform: Affine) -> bool:
    """Not mirrored, hardly sheared, and between a fifth and five times the size."""
    longest, shortest = np.linalg.svd(transform[:2, :2], compute_uv=False)
    return bool(np.linalg.det(transform) > 0 and shortest > 0.2 and longest < min(5, 1.2 * shortest))


def _correlation(reference: VesselMap, visit: VesselMap, transform: Affine) -> float:
    overlap = reference.inside & sample_mask(visit.inside, transform, reference.inside.shape)
    if overlap.sum() < LEAST_OVERLAP * reference.inside.sum():
        return 0.0
    pair = reference.strength, sample(visit.strength, transform, overlap.shape)
    a, b = ((image - blur(image.astype(np.float32), 6))[overlap] for image in pair)
    return float((a * b).sum() / (np.sqrt((a * a).sum() * (b * b).sum()) + 1e-6))
