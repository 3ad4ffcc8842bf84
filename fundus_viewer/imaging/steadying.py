"""Let the visits of a series settle each other's doubtful regions."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fundus_viewer.arrays import Affine, Array, Mask
from fundus_viewer.imaging.basics import blur, dilate, disk, sample

SURE = 3.5
"""No single visit's logit counts for more than this."""

ONSET_COST = 1.0
"""What it takes to believe that a pixel changed during the series."""

READER = 50.0


@dataclass(frozen=True)
class Sighting:
    """One visit, as views of its own field."""

    probability: Array
    inside: Mask
    to_reference: Affine
    day: int
    corrected: Array | None = None
    """Each pixel's share of the reader's outline."""


def steady(sightings: Sequence[Sighting]) -> list[Array]:
    """New probabilities for visits that come in order of date.

    Atrophy does not heal, so each pixel has one onset, and all visits vote on it. Forcing that on the
    borders would turn their jitter into growth and smooth away a change of pace. So only regions are
    changed, where a visit disagrees with the vote over more than a sliver; borders stay each visit's own.
    """
    if len(sightings) < 2:
        return [sighting.probability for sighting in sightings]
    rows, columns = sightings[0].probability.shape
    margin = rows // 6
    shape = rows + 2 * margin, columns + 2 * margin
    canvas = sightings[0].to_reference @ np.array([[1, 0, -margin], [0, 1, -margin], [0, 0, 1]])
    to_own = [np.linalg.solve(sighting.to_reference, canvas) for sighting in sightings]

    own = [_logit(sighting.probability) * sighting.inside for sighting in sightings]
    votes = np.stack([sample(logits, t, shape) for logits, t in zip(own, to_own, strict=True)])
    lessons = [
        (n, sample(_lesson(own[n], s.corrected), t, shape), sample((2 * s.corrected - 1) * s.inside, t, shape))
        for n, (s, t) in enumerate(zip(sightings, to_own, strict=True))
        if s.corrected is not None
    ]
    if lessons:
        added, removed = (pick([lesson for _, lesson, _ in lessons], axis=0) for pick in (np.max, np.min))
        votes += (added.clip(0) + removed.clip(max=0)) * (votes != 0)
    for n, _, outline in lessons:
        votes[n] = READER * outline

    days = np.array([sighting.day for sighting in sightings])
    agreed = _lesion_by(votes, np.r_[True, days[1:] != days[:-1]])
    return [
        _settle(sighting.probability, sample(vote, np.linalg.inv(t), sighting.inside.shape, -1.0))
        for sighting, vote, t in zip(sightings, agreed, to_own, strict=True)
    ]


def _logit(probability: Array) -> Array:
    bounded = probability.clip(1e-3, 1 - 1e-3)
    return np.asarray(np.log(bounded / (1 - bounded)).clip(-SURE, SURE), np.float32)


def _lesson(logits: Array, corrected: Array) -> Array:
    """The shift that the method's logits need in the regions where the reader overruled it.

    What fooled the method at one visit will fool it at the others.
    """
    differs = (corrected > 0.5) != (logits > 0)
    wrong = differs & dilate(_regions(differs), 2)
    return np.asarray(wrong * (np.where(corrected > 0.5, 1.5, -1.5) - logits), np.float32)


def _lesion_by(votes: Array, may_begin: Mask) -> Array:
    """For each visit and pixel, the probability that the onset has come."""
    active = np.flatnonzero(votes.max(axis=0) > 0)
    scores = np.cumsum(votes.reshape(len(votes), -1)[::-1, active], axis=0)[::-1]
    scores[1:] -= ONSET_COST
    scores[~may_begin] = -np.inf
    best = np.maximum(scores.max(axis=0), 0)
    odds = np.cumsum(np.exp(np.maximum(scores - best, -40)), axis=0)
    lesion = np.zeros_like(votes)
    lesion.reshape(len(votes), -1)[:, active] = odds / (odds[-1] + np.exp(-np.minimum(best, 40)))
    return lesion


def _regions(mask: Mask) -> Mask:
    """The mask without its slivers."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, disk(2)).view(bool)


def _settle(own: Array, agreed: Array) -> Array:
    disputed = _regions((agreed >= 0) & ((own > 0.5) != (agreed > 0.5)))
    if not disputed.any():
        return own
    share = blur(dilate(disputed, 4).astype(np.float32), 1) * (agreed >= 0)
    return np.asarray(own + share * (agreed - own))
