"""Real photographs as backgrounds: their colours for a colour image, and their vessels for a laser image."""

from dataclasses import dataclass

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask, Pixels, Point
from fundus_viewer.imaging.basics import blur, blur_within, depth, dilate, disk, distance_to, erode, sample, unit_range
from fundus_viewer.simulation.anatomy import DISC_MM
from fundus_viewer.simulation.texture import Canvas

WIDEST_VESSEL_MM = 0.26
BLACK_LEVEL = 0.03
"""Added before a logarithm, so that the noise of a nearly empty channel does not swamp it."""


@dataclass(frozen=True)
class Background:
    """A photograph laid on a canvas."""

    log_colour: Array
    """(3, rows, columns), about 0 on typical retina."""
    vessels: Array
    """How much light they take, on [0, 1]."""
    texture: Array
    """The red channel's detail in log units, without the vessels and the disc."""
    disc: Array
    """The distance inside its border, in mm."""
    frame: Mask


class Photograph:
    """A colour photograph of an eye without atrophy, whose fovea and disc are known."""

    def __init__(self, pixels: Pixels, field: Mask, disc: Mask, fovea: Point) -> None:
        self.pixels = pixels
        self.fovea = fovea
        rows, columns = np.nonzero(disc)
        to_disc = columns.mean() - fovea[0], rows.mean() - fovea[1]
        self.mm_per_px = float(np.hypot(*DISC_MM) / np.hypot(*to_disc))
        self._mirror = 1 if to_disc[0] > 0 else -1
        field = erode(field, 3)
        log = np.log(unit_range(pixels) + BLACK_LEVEL)
        closing = disk(round(WIDEST_VESSEL_MM / 2 / self.mm_per_px))
        vessels = _vessels(log[..., 1], erode(field, 4), closing)
        red = cv2.morphologyEx(blur(log[..., 0], 1), cv2.MORPH_CLOSE, disk(3))
        retina = field & ~dilate(disc, 8)
        texture = (red - blur_within(red, retina, 1 / self.mm_per_px)) * blur(erode(retina, 4).astype(np.float32), 2)
        planes = np.dstack([vessels, 0.5 + 2 * texture, disc, field])
        self._planes = np.rint(255 * planes.clip(0, 1)).astype(np.uint8)

    def on(self, c: Canvas) -> Background:
        """As a right eye, a little turned and stretched, with its fovea at the canvas's origin."""
        turn = c.rng.normal(0, 0.08)
        rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        stretch = np.diag([self._mirror * c.log_between(0.93, 1.07), c.log_between(0.9, 1.1)])
        mm_to_file = stretch @ rotation / self.mm_per_px
        fine = 2 if c.mm_per_px > 1.3 * self.mm_per_px else 1  # sampled finely and averaged, so as not to alias
        side = fine * c.size
        corner = np.array(c.centre) - c.span / 2 + c.span / side / 2
        to_file = np.column_stack([mm_to_file * c.span / side, mm_to_file @ corner + self.fovea])

        def laid(image: Array, outside: float | None) -> Array:
            sampled = sample(image, to_file, (side, side), outside)
            return unit_range(cv2.resize(sampled, (c.size, c.size), interpolation=cv2.INTER_AREA))

        vessels, texture, disc_share, field = cv2.split(laid(self._planes, 0))
        frame = field > 0.99
        log = np.log(np.stack(cv2.split(laid(self.pixels, None))) + BLACK_LEVEL)
        if frame.any():
            log = (log - log[:, frame].mean(axis=1)[:, None, None]) * frame
        disc = disc_share > 0.5
        inside_disc = np.where(disc, depth(disc) - 0.5, 0.5 - distance_to(disc).clip(max=c.size))
        return Background(log, vessels, (texture - 0.5) / 2 * frame, blur(inside_disc, 1) * c.mm_per_px, frame)


def _vessels(log_green: Array, field: Mask, closing: Array) -> Array:
    """What is darker than its surroundings and shaped like a line, with the finest vessels lifted."""
    smooth = blur(log_green, 0.7)
    darkness = cv2.morphologyEx(smooth, cv2.MORPH_BLACKHAT, closing)
    line = np.zeros_like(smooth)
    for sigma in (1.2, 2.6):
        blurred = blur(log_green, sigma)
        xx, yy, xy = (cv2.Sobel(blurred, -1, dx, dy) for dx, dy in ((2, 0), (0, 2), (1, 1)))
        difference = cv2.magnitude(xx - yy, 2 * xy)
        ridge = np.minimum(xx + yy, difference)  # large only where one curvature is positive and the other small
        line = np.maximum(line, blur(ridge, 0.8) / (np.median(difference[field]) + 1e-6))
    vessels = darkness * blur(np.clip((line - 0.55) / 1.3, 0, 1), 0.7) * field
    return np.asarray(np.tanh(vessels / (np.percentile(vessels[field], 98.5) + 1e-6)) ** 0.8)
