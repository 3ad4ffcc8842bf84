"""A patch of retina in millimetres, and the random textures that are drawn on it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Point
from fundus_viewer.imaging.basics import blur


@dataclass(frozen=True)
class Canvas:
    """A square of `size` pixels over `span` mm of a right eye. The fovea is at (0, 0), the disc at x > 0."""

    rng: np.random.Generator
    size: int
    span: float
    centre: Point = (0.0, 0.0)

    @property
    def mm_per_px(self) -> float:
        return self.span / self.size

    @cached_property
    def grid(self) -> tuple[Array, Array]:
        """x and y of every pixel, in mm."""
        steps = (np.arange(self.size, dtype=np.float32) - (self.size - 1) / 2) * np.float32(self.mm_per_px)
        x, y = np.meshgrid(steps + np.float32(self.centre[0]), steps + np.float32(self.centre[1]))
        return x, y

    def to_pixels(self, points: Array) -> Array:
        return np.asarray((points - self.centre) / self.mm_per_px + (self.size - 1) / 2)

    def zeros(self) -> Array:
        return np.zeros((self.size, self.size), np.float32)

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log_between(self, low: float, high: float) -> float:
        return float(np.exp(self.rng.uniform(np.log(low), np.log(high))))

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def sometimes(self, probability: float, low: float, high: float) -> float:
        """A strength between `low` and `high` with the given probability, else 0."""
        return self.between(low, high) if self.chance(probability) else 0.0

    def near(self, point: Point, spread: float) -> Point:
        dx, dy = self.rng.normal(0, spread, 2)
        return point[0] + float(dx), point[1] + float(dy)

    def anywhere(self) -> Point:
        dx, dy = self.rng.uniform(-0.5, 0.5, 2) * self.span
        return self.centre[0] + float(dx), self.centre[1] + float(dy)

    def distance(self, point: Point) -> Array:
        x, y = self.grid
        return cv2.magnitude(x - point[0], y - point[1])

    def oval_distance(self, point: Point, tilt: float, oval: float) -> Array:
        """A distance whose contours are ellipses, `oval` times as tall as wide and turned by `tilt` radians."""
        x = self.grid[0] - point[0]
        y = self.grid[1] - point[1]
        across = x * np.cos(tilt).item() + y * np.sin(tilt).item()
        along = y * np.cos(tilt).item() - x * np.sin(tilt).item()
        return np.asarray(cv2.magnitude(across * oval**0.5, along / oval**0.5))

    def blob(self, point: Point, radius: float) -> Array:
        radii = self.distance(point) / radius
        exponent = np.maximum(-(radii**2), -30)
        return np.asarray(np.exp(exponent))

    def cover(self, inside_by: Array, softness: float | Array = 0.0) -> Array:
        """How much of each pixel a region covers, from the distance inside its border."""
        return np.asarray(0.5 + 0.5 * np.tanh(inside_by / (0.45 * self.mm_per_px + softness)))

    def noise(self, grain: float) -> Array:
        """Smooth noise of about unit variance, with features `grain` mm across."""
        cells = int(np.clip(1.6 * self.span / grain, 1, self.size)) + 4
        coarse = cv2.GaussianBlur(self.rng.standard_normal((cells, cells), np.float32), (5, 5), 0.8) * 2.8
        return cv2.resize(coarse[1:-1, 1:-1], (self.size, self.size), interpolation=cv2.INTER_CUBIC)

    def patches(self, grain: float) -> Array:
        """Smooth noise on [0, 1]."""
        return np.asarray(0.5 + 0.5 * np.tanh(1.2 * self.noise(grain)))

    def streaks(self, width: float, length: float) -> Array:
        """Noise drawn out along a gently turning direction, like the vessels of the choroid."""
        x, y = self.grid
        angle = self.between(0, np.pi)
        bend = self.between(0.15, 0.6)
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        across = (x * cos + y * sin + bend * self.noise(3.0) + 0.04 * self.noise(0.6)) / width
        along = (y * cos - x * sin) / length
        tile = self.rng.standard_normal((96, 96), np.float32) * 1.2
        return cv2.remap(tile, across % 96, along % 96, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)

    def threads(self, width: float, length: float) -> Array:
        """Winding lines on [0, 1], like single large vessels of the choroid."""
        return np.asarray(np.exp(-np.minimum(self.between(4, 16) * self.streaks(3 * width, length) ** 2, 30)))

    def spots(self, count: int, radius: float, spread: float) -> Array:
        """Round spots of height up to about 1, scattered around the fovea."""
        sigma = max(radius / self.mm_per_px / 1.5, 0.55)
        places = np.rint(self.to_pixels(self.rng.normal(0, spread, (count, 2)))).astype(int)
        x, y = places[((places >= 0) & (places < self.size)).all(axis=1)].T
        impulses = self.zeros()
        impulses[y, x] = self.rng.uniform(0.4, 2.0, len(x)) * 2 * np.pi * sigma**2
        return np.asarray(np.tanh(blur(impulses, sigma)))
