"""The retinal vessels: arcades from the disc around the macula, and their branches."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Point
from fundus_viewer.imaging.basics import resize
from fundus_viewer.simulation.texture import Canvas

STEP_MM = 0.1
AVASCULAR_MM = 0.4

Vessel = tuple[Array, float, float]
"""Its path in mm, its width at the start, and how dark it is."""


def draw_vessels(canvas: Canvas, origin: Point, twigs: bool = False) -> Array:
    """How much light the vessels take from each pixel, on [0, 1]. `twigs` adds those that converge on the fovea."""
    fine = 2 if canvas.mm_per_px > 0.015 else 1
    sheet = np.zeros((canvas.size * fine,) * 2, np.uint8)
    reflex = canvas.sometimes(0.5, 0.2, 0.7)
    tree = _tree(canvas, origin)
    if twigs:
        tree += _macular_twigs(canvas, tree)
    for path, width, strength in sorted(tree, key=lambda vessel: vessel[1]):
        points = np.rint(((canvas.to_pixels(path) + 0.5) * fine - 0.5) * 16).astype(np.int32)
        pieces = 4 if width > 0.04 else 2
        for piece in range(pieces):
            line = [points[len(path) * piece // pieces : len(path) * (piece + 1) // pieces + 1]]
            px = width * (1 - 0.7 * piece / pieces) / canvas.mm_per_px * fine
            shade = 255 * strength * min(px / 1.5, 1) * min(0.35 + width / 0.12, 1)
            cv2.polylines(sheet, line, False, shade, max(round(px - 0.7), 1), cv2.LINE_AA, 4)
            if reflex and px > 5:
                cv2.polylines(sheet, line, False, shade * (1 - reflex), round(px / 5), cv2.LINE_AA, 4)
    softened = cv2.GaussianBlur(sheet, (0, 0), max(0.012 / canvas.mm_per_px * fine, 0.5))
    return resize(softened, (canvas.size, canvas.size)).astype(np.float32) / 255


def _tree(canvas: Canvas, origin: Point) -> list[Vessel]:
    rng = canvas.rng
    calibre = canvas.between(0.75, 1.35)
    winding = canvas.between(0.12, 0.35)
    vessels: list[Vessel] = []

    def grow(start: Array, headings: Array, width: float, strength: float) -> None:
        steps = len(headings)
        wiggle = np.convolve(rng.normal(0, winding, steps + 4), (0.3, 0.6, 0.8, 0.6, 0.3), "valid")
        turned = headings + wiggle * (1.4 if width < 0.06 else 0.7)
        moves = np.cumsum(STEP_MM * np.stack([np.cos(turned), np.sin(turned)], axis=1), axis=0)
        path = np.vstack([start, start + moves])
        too_near = np.flatnonzero(np.hypot(*path.T) < AVASCULAR_MM + 8 * width)
        path = path[: too_near[0]] if len(too_near) else path
        if len(path) < 5:
            return
        vessels.append((path, width, strength))
        if width < 0.03:
            return
        for fork in rng.integers(3, len(path) - 1, 1 + len(path) // 22):
            thinner = width * (1 - 0.5 * fork / steps) * rng.uniform(0.3, 0.62)
            heading = headings[fork] + rng.choice((-1, 1)) * rng.uniform(0.5, 1.4)
            length = int(thinner * rng.uniform(400, 800)) + 5
            grow(path[fork], heading + np.linspace(0, rng.normal(0, 0.5), length), thinner, strength)

    for side in (-1, 1):
        for width, strength in ((0.15, 1.0), (0.11, 0.7)):
            start = rng.normal(origin, 0.08)
            arc = rng.uniform(3.15, 3.6) - rng.uniform(1.8, 2.2) * np.exp(-np.arange(130) / rng.uniform(28, 48))
            grow(start, side * arc, width * calibre, strength)
            nasal = np.linspace(rng.uniform(0.3, 1.4), rng.uniform(0.2, 1.0), 60)
            grow(start, side * nasal, 0.7 * width * calibre, strength)
        grow(np.array(origin), np.full(35, np.pi + side * rng.uniform(0.1, 0.6)), 0.04 * calibre, 0.8)
    return vessels


def _macular_twigs(c: Canvas, tree: list[Vessel]) -> list[Vessel]:
    """Branches that leave the larger vessels, fork, and end in a ring around the avascular zone."""
    trunks = np.concatenate([path for path, width, _ in tree if width > 0.028])
    trunks = trunks[np.hypot(*trunks.T) > 1.8]
    calibre = c.between(0.02, 0.048)
    winding = c.between(0.01, 0.03)
    twigs: list[Vessel] = []

    def path_between(start: Array, end: Array, bow: float) -> Array:
        along = np.linspace(0, 1, max(round(float(np.hypot(*(end - start))) / STEP_MM), 6))[:, None]
        wander = np.cumsum(c.rng.normal(0, winding, (len(along), 2)), axis=0)
        wander += cv2.GaussianBlur(c.rng.normal(0, 5 * winding, wander.shape), (1, 9), 1.5)
        wander -= wander[0]
        sideways = np.array([start[1] - end[1], end[0] - start[0]])
        return np.asarray(
            start + along * (end - start) + bow * along * (1 - along) * sideways + wander - along * wander[-1]
        )

    def ring_point(angle: float, radius: float) -> Array:
        return np.asarray(radius * np.array([np.cos(angle), np.sin(angle)]))

    count = int(c.rng.integers(7, 13))
    for angle in (np.arange(count) + c.rng.normal(0, 0.3, count)) * 2 * np.pi / count:
        source = ring_point(angle + c.rng.normal(0, 0.25), 3.2) + np.array([0.7, 0])
        start = trunks[np.hypot(*(trunks - source).T).argmin()]
        bearing = float(np.arctan2(start[1], start[0]))
        heading = bearing + 0.7 * float(np.angle(np.exp(1j * (angle - bearing))))
        path = path_between(start, ring_point(heading, c.log_between(0.3, 0.9)), c.rng.normal(0, 0.35))
        width = calibre * c.between(0.6, 1.3)
        twigs.append((path, width, 0.9))
        for fork in path[c.rng.integers(len(path) // 5, len(path) * 5 // 6, 3)]:
            turned = float(np.arctan2(fork[1], fork[0])) + c.rng.normal(0, 0.4)
            end = ring_point(turned, max(float(np.hypot(*fork)) * c.between(0.35, 0.9), 0.35))
            twigs.append((path_between(fork, end, c.rng.normal(0, 0.5)), 0.55 * width, 0.9))
    return twigs
