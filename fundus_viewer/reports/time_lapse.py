"""An eye at any day between its visits. What lies between two visits is drawn for the eye to follow, never measured."""

from bisect import bisect_right
from functools import cached_property

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.imaging.basics import blur, distance_to
from fundus_viewer.measures.series import SeriesResult, VisitResult
from fundus_viewer.reports import patient_words
from fundus_viewer.reports.pictures import Pictures
from fundus_viewer.study.flags import Flag

LINE = 1 / 400
"""Half the width of an outline, as a share of the picture's side, as are the two below."""
SMOOTHING = 1 / 500
CROSS = 1 / 36
MOST_SHRINK = 0.1
"""Atrophy does not heal, and must not seem to. A visit that is so much larger than the next is not shown."""
TINT = 0.16
WHITE = (255, 255, 255)


def comparable_visits(result: SeriesResult) -> list[VisitResult]:
    """Those that may be shown in order: only the latest where the growth is in doubt, and none where that is too."""
    latest = result.latest
    if latest is None:
        return []
    if result.growth.withheld or latest.transform is None:
        return [latest]
    dated = {one.visit.date: one for one in result.joined if one.visit.date and one.left_out is not Flag.MIXED_METHODS}
    kept: list[VisitResult] = []
    for one in reversed(dated.values()):
        if not kept or _size(one) <= (1 + MOST_SHRINK) * _size(kept[0]):
            kept.insert(0, one)
    return kept or [latest]


def _size(one: VisitResult) -> float:
    return one.lesion.reference_px if one.lesion else 0.0


def _signed_distance(lesion: Mask, grain: float) -> Array:
    """To the border, in pixels: negative inside, and smoothed. Without a lesion it is the picture's side."""
    side = len(lesion)
    distance = np.where(lesion, 0.5 - distance_to(~lesion).clip(max=side), distance_to(lesion).clip(max=side) - 0.5)
    return blur(distance.astype(np.float32), max(SMOOTHING * side, 0.7 * grain))


def _within_reach(distance: Array, other: Array) -> Array:
    """Brought near enough to the other lesion for a new focus to grow from its middle, and not spring up at the end."""
    new = (other < 0) & (distance > 0)
    depth = float(-other[new].min()) if new.any() else 0.0
    return np.where(distance > 0, np.minimum(distance, np.maximum(other + depth, 0) + 1), distance)


class TimeLapse:
    """Of a series with a visit that can be believed. Days are numbered as `date.toordinal` does."""

    def __init__(self, pictures: Pictures) -> None:
        self.pictures = pictures
        self.visits = comparable_visits(pictures.result)
        self.days = [one.visit.date.toordinal() for one in self.visits if one.visit.date and len(self.visits) > 1]
        """Empty for a still picture."""
        self._gains: dict[int, float] = {}
        self._step: tuple[int, Array, Array] | None = None

    def _place(self, day: float) -> tuple[int, float]:
        """The last visit up to that day, and how far it is from there to the next. Before the first, that one."""
        if not self.days or day >= self.days[-1]:
            return len(self.visits) - 1, 0.0
        n = max(bisect_right(self.days, day) - 1, 0)
        return n, max(day - self.days[n], 0) / (self.days[n + 1] - self.days[n])

    def caption(self, day: float) -> str:
        n, share = self._place(day)
        return patient_words.BETWEEN if share else patient_words.month(self.visits[n].visit.date)

    def load(self, n: int) -> tuple[Array, float]:
        """A visit's image, and the gain that makes it as bright as the latest, so that the film does not flicker."""
        image = self.pictures.of(self.visits[n]).image
        if n not in self._gains:
            own, latest = (one[::4, ::4, 1] for one in (image, self.pictures.of(self.visits[-1]).image))
            lit = (own > 0) & (latest > 0)
            self._gains[n] = float(np.median(latest[lit] / own[lit])) if lit.any() else 1.0
        return image, self._gains[n]

    def _distance(self, n: int) -> Array:
        visit = self.visits[n]
        return _signed_distance(self.pictures.lesion(visit), self.pictures.of(visit).grain)

    def distance(self, day: float) -> Array:
        """The signed distance to that day's outline."""
        n, share = self._place(day)
        if not share:
            return self._distance(n)
        if self._step is None or self._step[0] != n:
            before, after = self._distance(n), self._distance(n + 1)
            self._step = n, _within_reach(before, after), _within_reach(after, before)
        _, before, after = self._step
        return cv2.addWeighted(before, 1 - share, after, share, 0)

    @cached_property
    def _first_line(self) -> Array:
        return _line(self._distance(0), 0.4 * LINE)

    def frame(self, day: float) -> Array:
        """8-bit RGB."""
        n, share = self._place(day)
        before, before_gain = self.load(n)
        after, after_gain = self.load(n + 1 if share else n)
        image = cv2.addWeighted(before, (1 - share) * before_gain, after, share * after_gain, 0)
        distance = self.distance(day)
        latest = self.pictures.of(self.visits[-1])
        if n or share:
            image = _painted(image, self._first_line, WHITE)
        image = _painted(image, np.maximum(_line(distance, LINE), np.float32(TINT) * (distance < 0)), latest.colour)
        if latest.fovea:
            _draw_cross(image, np.array(latest.fovea))
        return image


def _line(distance: Array, half_width: float) -> Array:
    """How much of each pixel a smooth line along the border covers."""
    steepness = cv2.magnitude(cv2.Sobel(distance, -1, 1, 0), cv2.Sobel(distance, -1, 0, 1)) / 8
    away = abs(distance) / steepness.clip(0.2)
    return np.asarray((half_width * len(distance) + 0.5 - away).clip(0, 1), np.float32)


def _painted(image: Array, cover: Array, colour: tuple[int, int, int]) -> Array:
    plain = cv2.merge([np.full(cover.shape, level, np.uint8) for level in colour])
    return cv2.blendLinear(image, plain, 1 - cover, cover)


def _draw_cross(image: Array, centre: Array) -> None:
    arm = CROSS * len(image)
    arms = [np.rint([centre - reach, centre + reach]).astype(np.int32) for reach in ((arm, 0), (0, arm))]
    for colour, width in (((0, 0, 0), arm / 3), (WHITE, arm / 7)):
        cv2.polylines(image, arms, False, colour, max(round(width), 1), cv2.LINE_AA)
