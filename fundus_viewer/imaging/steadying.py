"""Let the visits of a series settle what each image leaves in doubt, and nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import blur, dilate, disk, sample
from fundus_viewer.progress import Progress, each, silent

SURE = 3.5
"""No single visit's logit counts for more than this."""

ONSET_COST = 1.0
"""What it takes to believe that a pixel changed during the series."""

REACHES = (3.0, 2.0, 1.0, 0.5)
"""How far the other visits may move a logit. The first is tried first, and cannot overturn 95% certainty."""

MOST_CHANGE = 0.04
"""The share by which steadying may change the area of a plainly visible lesion."""

PLAIN_LOGIT = 2.0
PLAIN_SHARE = 0.5
"""A lesion is plainly visible if half of it has a logit over this, which is 88% certainty."""


@dataclass(frozen=True)
class VisitView:
    """One visit, as views of its own field."""

    probability: Array
    inside: Mask
    to_reference: Affine
    day: int
    corrected: Array | None = None
    """Each pixel's share of the reader's outline."""


def steady(views: Sequence[VisitView], progress: Progress = silent) -> list[Array]:
    """New probabilities for visits that come in order of date.

    Atrophy does not heal, so each pixel has one onset, and all visits vote on it. Forcing that on the
    borders would turn their jitter into growth and smooth away a change of pace. So only regions are
    changed, where a visit disagrees with the vote over more than a sliver; borders stay each visit's own.
    """
    if len(views) < 2:
        return [view.probability for view in views]
    rows, columns = views[0].probability.shape
    margin = rows // 6
    shape = rows + 2 * margin, columns + 2 * margin
    canvas = views[0].to_reference @ np.array([[1, 0, -margin], [0, 1, -margin], [0, 0, 1]])
    to_own = [np.linalg.solve(view.to_reference, canvas) for view in views]
    logits = [_logit(view.probability).clip(-SURE, SURE) * view.inside for view in views]
    votes = np.stack([sample(own, transform, shape) for own, transform in zip(logits, to_own, strict=True)])

    added = {}
    removed = {}
    for n, view in enumerate(views):
        if view.corrected is not None:
            added[n], removed[n] = (
                sample(part, to_own[n], shape) > 0.5 for part in _overruled(logits[n], view.corrected)
            )
            votes[n][added[n] | removed[n]] = 0  # the reader's word travels by itself, and in one direction

    days = np.array([view.day for view in views])
    agreed = _lesion_by(votes, may_begin=np.r_[True, days[1:] != days[:-1]])
    for n, regions in added.items():
        agreed[np.searchsorted(days, days[n]) :, regions] = 1
    for n, regions in removed.items():
        agreed[: np.searchsorted(days, days[n], "right"), regions] = 0
    return [
        _settle(view.probability, sample(vote, np.linalg.inv(transform), view.inside.shape, -1.0))
        for view, vote, transform in zip(each(views, progress, "Joining visits"), agreed, to_own, strict=True)
    ]


def _logit(probability: Array) -> Array:
    bounded = probability.clip(1e-3, 1 - 1e-3)
    odds = bounded / (1 - bounded)
    return np.asarray(np.log(odds), np.float32)


def _overruled(logits: Array, corrected: Array) -> tuple[Array, Array]:
    """The regions that the reader added, and those that they removed."""
    outline = corrected > 0.5
    differs = outline != (logits > 0)
    regions = differs & dilate(_without_slivers(differs), 2)
    return (regions & outline).astype(np.float32), (regions & ~outline).astype(np.float32)


def _lesion_by(votes: Array, may_begin: Mask) -> Array:
    """For each visit and pixel, the probability that the onset has come."""
    active = np.flatnonzero(votes.max(axis=0) > 0)
    scores = np.cumsum(votes.reshape(len(votes), -1)[::-1, active], axis=0)[::-1]
    scores[1:] -= ONSET_COST
    scores[~may_begin] = -np.inf
    best = np.maximum(scores.max(axis=0), 0)
    below_best = np.maximum(scores - best, -40)
    odds = np.exp(below_best).cumsum(axis=0)
    lesion = np.zeros_like(votes)
    lesion.reshape(len(votes), -1)[:, active] = odds / (odds[-1] + np.exp(-np.minimum(best, 40)))
    return lesion


def _without_slivers(mask: Mask) -> Mask:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disk(2)).view(bool)


def _settle(own: Array, agreed: Array) -> Array:
    """Move the disputed regions towards the vote, as far as this image's own doubt allows."""
    seen = agreed >= 0
    disputed = _without_slivers(seen & ((own > 0.5) != (agreed > 0.5)))
    if not disputed.any():
        return own
    share = blur(dilate(disputed, 4).astype(np.float32), 1) * seen
    logits = _logit(own)
    pull = _logit(own + share * (agreed - own)) - logits
    area = np.count_nonzero(logits > 0)
    plain = np.count_nonzero(logits > PLAIN_LOGIT) > PLAIN_SHARE * area
    for reach in REACHES:
        moved = logits + pull.clip(-reach, reach)
        if not plain or abs(np.count_nonzero(moved > 0) - area) <= MOST_CHANGE * area:
            return np.asarray(1 / (1 + np.exp(-moved)))
    return own
