"""A simulated reader who corrects outlines by clicking, to train on (after Sofiiuk et al. 2022).

The network is seldom far wrong on simulated eyes. So besides its own errors it meets a reader who disagrees
with the image: one who rejects a focus, or sees a region that is too faint to be judged without the click.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from fundus_plugins.atrophy_net.planes import SIDE, distance_from, prompt_planes
from fundus_viewer.methods import Array, Click, Mask
from fundus_viewer.methods.toolkit import blur, deepest, depth, dilate, region_at
from fundus_viewer.simulation import Canvas
from fundus_viewer.simulation.chance import pick

LEAST_ERROR_PX = 1.9
"""How deep an error must be for a reader to click on it."""

LARGEST_REJECTED_PX = 4000
"""A larger focus is rejected whole only if it is a small part of the lesion."""

SMALL_FOCUS_PX = 500
"""A larger focus is rejected only by a click in its very middle."""

FIELD_MM = 8.8
"""Regions are sized as if every field were 30°."""


@dataclass(frozen=True)
class Correction:
    """One image in the middle of being corrected."""

    planes: Array
    target: Array
    outline: Mask
    clicks: tuple[Click, ...] = ()

    def sample(self) -> Array:
        """The inputs, the target, and a weight that is highest around the newest click."""
        shape = self.target.shape
        nearness = np.exp(-np.minimum(distance_from(self.clicks[-1], shape) / 14, 20))
        weight = self.planes[-1] * (0.6 + 10 * nearness)
        prompts = prompt_planes(self.clicks, self.outline.astype(np.float32), shape)
        return np.concatenate([self.planes, prompts, [self.target, weight]], dtype=np.float32)

    def answered(self, lesion: Mask) -> Correction:
        """With the change at the newest click that the network's answer asks for."""
        click = self.clicks[-1]
        change = region_at((lesion == click.inside) & (self.outline != click.inside), click[:2])
        return replace(self, outline=self.outline ^ change)

    def clicked(self, rng: np.random.Generator) -> Correction | None:
        """With one more click, on the deepest error or on any. None if no error is worth one."""
        lesion = self.target > 0.5
        wrong = (lesion != self.outline) & (self.planes[-1] > 0)
        room = np.maximum(depth(wrong & lesion), depth(wrong & ~lesion))
        if room.max() < LEAST_ERROR_PX:
            return None
        least = room.max() if rng.random() < 0.6 else max(LEAST_ERROR_PX, 0.4 * room.max())
        row, column = rng.choice(np.argwhere(room >= least))
        return replace(self, clicks=(*self.clicks, Click(float(column), float(row), bool(lesion[row, column]))))


def disagreement(rng: np.random.Generator, planes: Array, target: Array, outline: Mask) -> Correction | None:
    """A first click on an image for which the network drew `outline`."""
    c = Canvas(rng, SIDE, FIELD_MM)
    start = Correction(planes, target, outline)
    if not (target > 0.5).any():
        return _faint_region(c, start, inside=True)
    shares: dict[Callable[[Canvas, Correction], Correction | None], float] = {
        _rejected_focus: 0.17,
        partial(_faint_region, inside=True): 0.2,
        partial(_faint_region, inside=False): 0.14,
        _false_region: 0.15,
        _faded_part: 0.12,
        _filled_gaps: 0.13,
        _lost_part: 0.09,
    }
    return pick(rng, shares)(c, start)


def _any_point(c: Canvas, mask: Mask) -> tuple[float, float]:
    row, column = c.rng.choice(np.argwhere(mask))
    return float(column), float(row)


def _click_within(c: Canvas, start: Correction, region: Mask, inside: bool, least: float = 0.5) -> Correction | None:
    """At the region's deepest point, or at any that is `least` as deep."""
    room = depth(region)
    if room.max() < LEAST_ERROR_PX:
        return None
    point = deepest(region) if c.chance(0.5) else _any_point(c, room >= least * room.max())
    return replace(start, clicks=(Click(*point, inside),))


def _any_focus(c: Canvas, lesion: Mask) -> Mask:
    """Small foci are chosen as often as their borders are long."""
    return region_at(lesion, _any_point(c, lesion & dilate(~lesion, 1)))


def _blob(c: Canvas, point: tuple[float, float], radius_mm: float, longest: float) -> Array:
    centre = c.grid[0][0, round(point[0])].item(), c.grid[1][round(point[1]), 0].item()
    distance = c.oval_distance(centre, c.between(0, np.pi), c.log_between(1, longest))
    return c.cover(radius_mm - distance + min(radius_mm, 0.6) * (0.1 * c.noise(0.5) + 0.2 * c.noise(1.5)))


def _painted(planes: Array, paint: Array) -> Array:
    planes = planes.copy()
    planes[0] += paint
    planes[1] += 2 * (paint - blur(paint, 8))
    return planes


def _rejected_focus(c: Canvas, start: Correction) -> Correction | None:
    lesion = start.target > 0.5
    focus = _any_focus(c, lesion)
    if focus.sum() > max(LARGEST_REJECTED_PX, 0.3 * lesion.sum()):
        return None
    rejected = replace(start, target=start.target * ~dilate(focus, 1), outline=start.outline | focus)
    return _click_within(c, rejected, focus, inside=False, least=0.5 if focus.sum() < SMALL_FOCUS_PX else 0.85)


def _faint_region(c: Canvas, start: Correction, inside: bool) -> Correction | None:
    """Lesion beside the rest, or living retina within it, painted with too little contrast to be seen unasked."""
    lesion = start.target > 0.5
    field = start.planes[-1]
    hosts = (dilate(lesion, 12) & ~lesion if inside else lesion) if lesion.any() else field > 0
    if not hosts.any():
        return None
    radius = c.log_between(0.1, 1.2) if inside else c.log_between(0.1, 0.8)
    shape = _blob(c, _any_point(c, hosts), radius, 2.5 if inside else 7)
    change = shape * field * (1 - start.target if inside else -start.target)
    paint = change * (c.log_between(0.05, 0.35) * (1 + 0.3 * c.noise(0.8)) + c.between(0, 0.1) * c.noise(0.1))
    changed = replace(
        start, planes=_painted(start.planes, blur(paint, c.between(0.6, 2))), target=start.target + change
    )
    return _click_within(c, changed, (abs(change) > 0.5) & (start.outline != inside), inside)


def _false_region(c: Canvas, start: Correction) -> Correction | None:
    """The outline has spread over a pale patch of living retina beside the lesion."""
    lesion = start.target > 0.5
    shape = _blob(c, _any_point(c, lesion & dilate(~lesion, 1)), c.log_between(0.2, 1.6), 2.5)
    patch = shape * start.planes[-1] * (1 - start.target)
    paint = patch * (c.log_between(0.06, 0.4) * (1 + 0.3 * c.noise(0.8)) + c.between(0, 0.12) * c.noise(0.15))
    planes = _painted(start.planes, blur(paint, c.between(0.6, 3)))
    return _click_within(
        c, replace(start, planes=planes, outline=start.outline | (patch > 0.5)), patch > 0.5, inside=False
    )


def _faded_part(c: Canvas, start: Correction) -> Correction | None:
    """Part of the lesion loses most of its contrast, and is missing from the outline."""
    lesion = start.target > 0.5
    around = dilate(lesion, 6) & ~lesion & (start.planes[-1] > 0)
    part = start.target * _blob(c, _any_point(c, lesion), c.log_between(0.4, 2.5), 2)
    if not around.any() or part.max() < 0.5:
        return None
    contrast = max(float(start.planes[0][part >= 0.5].mean() - start.planes[0][around].mean()), 0)
    planes = _painted(start.planes, -c.between(0.4, 0.8) * contrast * blur(part, 1))
    missed = (part > 0.5) & (c.noise(c.between(0.3, 1.2)) < c.between(0.3, 3))
    return _click_within(c, replace(start, planes=planes, outline=start.outline & ~missed), missed, inside=True)


def _filled_gaps(c: Canvas, start: Correction) -> Correction | None:
    """The outline has swallowed walls and islands of living retina, or has spilled over the border."""
    if c.chance(0.7):
        kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(c.rng.integers(3, 10)) + 1,) * 2)
        outline = cv2.morphologyEx(start.outline.view(np.uint8), cv2.MORPH_CLOSE, kernel).view(bool)
    else:
        outline = start.outline | (_blob(c, _any_point(c, start.planes[-1] > 0), c.log_between(0.2, 1.5), 3) > 0.5)
    return replace(start, outline=outline).clicked(c.rng)


def _lost_part(c: Canvas, start: Correction) -> Correction | None:
    """The outline lacks a plain focus, or everything."""
    focus = _any_focus(c, start.target > 0.5)
    outline = start.outline & ~dilate(focus, 2) if c.chance(0.7) else np.zeros_like(focus)
    return _click_within(c, replace(start, outline=outline), focus, inside=True)
