"""What a sitting adds to an eye: uneven light, shadows, glare, blur, noise and a frame."""

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask, Pixels
from fundus_viewer.imaging.basics import blur, resize
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.study.terms import Modality


def photograph(c: Canvas, log_image: Array, modality: Modality, frame: Mask, flaws: float) -> Pixels:
    """An 8-bit image of (channels, rows, columns) in log units. `flaws` is 1 for a clinic's usual range."""
    linear = np.exp(log_image + flaws * _light(c, modality))
    linear /= np.median(linear[:, ::4, ::4][:, frame[::4, ::4]], axis=1)[:, None, None]
    linear += flaws * c.sometimes(0.7 if modality is Modality.FAF else 0.35, 0, 0.45)  # cataract
    if c.chance(0.2 * flaws):  # glare wipes out the detail beneath it
        glare = c.cover(c.between(0.05, 0.16) * c.span - c.distance(near_edge(c)), c.between(0.01, 0.05) * c.span)
        linear += glare * (c.between(0.7, 2.2) - linear)
    if modality is Modality.CFP:
        linear = _colour_cast(c, linear, flaws)
    else:
        linear **= c.log_between(1 - 0.3 * flaws, 1 + 0.35 * flaws)
        exposure = c.between(0.42 - 0.2 * flaws, 0.42 + (0.3 if modality is Modality.FAF else 0.18) * flaws)
        linear *= exposure / np.median(linear[0][frame])
    image = np.ascontiguousarray(np.moveaxis(linear, 0, -1).squeeze())
    image = blur(image, max(c.log_between(0.006, 0.012 + 0.035 * flaws) / c.mm_per_px, 0.3))
    grain = blur(c.rng.standard_normal(image.shape, np.float32), c.between(0.3, 0.8))
    image += grain * c.log_between(0.008, 0.015 + 0.05 * flaws) * np.sqrt(image + 0.02)
    if c.chance(flaws * (0.5 if modality is Modality.CFP else 0.1)):  # a small or much reduced file
        side = round(c.size * c.between(0.4, 0.8))
        image = resize(resize(image, (side, side)), image.shape)
    pixels = (image * 255).clip(4, 255).astype(np.uint8)
    pixels[~frame] = 0
    return _burn_in_mark(c, pixels) if modality is not Modality.CFP and c.chance(0.15 * flaws) else pixels


def random_frame(c: Canvas, modality: Modality) -> Mask:
    """The part of the canvas that the camera sees: a round aperture, a shifted square, or all."""
    x = c.grid[0] - c.centre[0]
    y = c.grid[1] - c.centre[1]
    if c.chance(0.85 if modality is Modality.CFP else 0.6 if c.span > 12 else 0.03):
        return np.asarray(cv2.magnitude(x, y) < c.span * c.between(0.49, 0.58))
    if c.chance(0.7):
        return np.ones(x.shape, bool)
    turn = c.between(-0.09, 0.09)
    dx, dy = c.near((0, 0), 0.012 * c.span)
    return np.asarray(np.maximum(abs(x + turn * y - dx), abs(y - turn * x - dy)) < 0.485 * c.span)


def near_edge(c: Canvas) -> tuple[float, float]:
    angle = c.between(0, 2 * np.pi)
    reach = c.between(0.48, 0.66) * c.span
    return c.centre[0] + reach * np.cos(angle).item(), c.centre[1] + reach * np.sin(angle).item()


def _light(c: Canvas, modality: Modality) -> Array:
    light = c.between(0.03, 0.25) * c.noise(c.span * c.between(0.5, 1.2))
    light -= c.between(0, 0.9) * (c.distance(c.near(c.centre, 0.1 * c.span)) / (0.7 * c.span)) ** c.between(2, 4)
    if c.chance(0.4):  # the pupil or a lid cuts off one side
        light -= c.between(0.3, 1.6) * c.blob(near_edge(c), c.between(0.12, 0.35) * c.span)
    if c.chance(0.3):  # a floater
        shape = c.between(0.1, 0.7) - c.distance(c.anywhere()) + 0.25 * c.noise(0.9)
        light -= c.between(0.15, 0.7) * c.cover(shape, c.between(0.18, 0.4))
    if modality is not Modality.FAF and c.chance(0.4):  # the lens reflects the lamp
        light += c.between(0.15, 0.7) * c.blob(c.near(c.centre, 0.08 * c.span), c.log_between(0.1, 1.3))
    if modality is Modality.FAF and c.chance(0.25):  # averaged frames fade out at one side
        from_edge = c.span / 2 - c.rng.choice((-1, 1)).item() * (c.grid[0] - c.centre[0])
        light -= 3 * c.cover(c.between(0.01, 0.09) * c.span - from_edge, 0.025 * c.span)
    return np.asarray(light)


def _colour_cast(c: Canvas, linear: Array, flaws: float) -> Array:
    red = c.between(0.4, 0.95)
    green = red * c.between(0.3, 0.68)
    balance = np.array([red, green, green * c.log_between(0.1, 0.9)], np.float32)[:, None, None]
    linear = balance * (linear / np.median(linear[:, ::4, ::4], axis=(1, 2), keepdims=True)) ** c.between(0.7, 1.25)
    if c.chance(0.55 * flaws):  # a bluish or yellow haze creeps in from one side of the aperture
        offset = c.distance(c.near(c.centre, 0.07 * c.span)) - c.between(0.42, 0.58) * c.span
        haze = c.cover(offset, c.log_between(0.015, 0.15) * c.span)
        linear += haze * c.between(0.2, 0.8) * c.rng.uniform((0, 0.3, 0.2), 1).astype(np.float32)[:, None, None]
    return np.asarray(linear)


def _burn_in_mark(c: Canvas, pixels: Pixels) -> Pixels:
    x = round(0.015 * c.size)
    y = round(0.985 * c.size)
    arm = max(round(0.2 / c.mm_per_px), 2)
    shade = 255 if c.chance(0.7) else 0
    cv2.polylines(pixels, [np.array([(x, y - arm), (x, y), (x + arm, y)])], False, shade)
    cv2.putText(pixels, "200 um", (x + 3, y - 3), cv2.FONT_HERSHEY_PLAIN, c.size / 600, shade)
    return pixels
