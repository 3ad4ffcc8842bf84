"""Training samples for the quick network: inputs, the disc and its crescent, and a weight for each."""

from dataclasses import replace

import numpy as np

from fundus_plugins.disc_unet.planes import SIDE, close_up, image_planes, whole_field
from fundus_viewer.arrays import Array, Mask
from fundus_viewer.imaging.basics import blur, distance_to, resize, unit_range
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.imaging.window import Window
from fundus_viewer.methods.interface import Example
from fundus_viewer.simulation import Canvas, SimulatedEye, random_canvas, random_visit
from fundus_viewer.simulation.anatomy import DISC_MM
from fundus_viewer.study.terms import Modality

LARGEST = 1024


def simulated_sample(rng: np.random.Generator) -> Array:
    modality = list(Modality)[rng.choice(3, p=(0.5, 0.25, 0.25))]
    if rng.random() < 0.45:
        c = random_canvas(rng, SIDE)
        c = replace(c, centre=c.near(DISC_MM, 0.2 * c.span)) if c.chance(0.2) else c
        visit = random_visit(c, modality, healthy=0.4)
        inside = np.asarray(np.atleast_3d(visit.pixels).any(axis=2))
    else:
        x, y = rng.normal(DISC_MM, 0.15)
        c = Canvas(rng, SIDE, float(rng.uniform(3.3, 5.6)), (float(x), float(y)))
        visit = SimulatedEye(c, modality).visit(0.0 if c.chance(0.5) else -50.0, 0.55, np.eye(3))
        inside = _cut_by_frame(c)
    planes = image_planes(unit_range(visit.pixels), inside)
    return np.concatenate([planes, [visit.disc * inside, visit.crescent * inside, inside, inside]])


def reduced(example: Example) -> Example:
    """The example's field, at no more detail than training can use."""
    field = example.scan.field
    shape = field.view_shape(min(max(field.shape), LARGEST))

    def view(mask: Mask | None) -> Mask | None:
        return None if mask is None else field.view(mask.astype(np.float32), shape) > 0.5

    scan = Scan(field.view(example.scan.pixels, shape).copy(), example.scan.modality, Field(field.inside(shape)))
    return Example(scan, view(example.outline), view(example.unsure), example.exact)


def photograph_sample(example: Example, rng: np.random.Generator, close: float, disguise: bool = False) -> Array:
    """A random window on a labelled image: a close-up with probability `close`, else a wide one.

    With `disguise` it may be given a crescent, a laser image's dark disc, or a frame that cuts it.
    """
    assert example.outline is not None
    c, scan = Canvas(rng, SIDE, 4.3), example.scan
    if is_close := example.outline.any() and c.chance(close):
        base, zoom, shift = close_up(example.outline), c.log_between(0.8, 1.25), 0.035
    else:
        base, zoom = whole_field(scan), c.between(0.45 if disguise else 0.75, 1.1)
        shift = 0.05 + max(1 - zoom, 0) * 0.35
    window = Window(c.near(base.centre, shift * base.span), zoom * base.span, SIDE, c.rng.normal(0, 0.15))
    image, disc = unit_range(window.view(scan.pixels)), window.share(example.outline)
    inside = window.share(scan.field.mask) > 0.98
    weight = np.ones_like(disc) if example.unsure is None else 1 - window.share(example.unsure)
    crescent = np.zeros_like(disc)
    if disguise and image.ndim == 3:
        inside &= _cut_by_frame(c) if is_close else True
        image, crescent = _disguised(c, image, disc)
    if c.chance(0.4):  # a tilted disc
        rows = round(SIDE * c.between(1, 1.2))
        taller = (resize(plane, (rows, SIDE))[(rows - SIDE) // 2 :][:SIDE] for plane in (image, disc, crescent, weight))
        image, disc, crescent, weight = taller
        inside = resize(inside.astype(np.float32), (rows, SIDE))[(rows - SIDE) // 2 :][:SIDE] > 0.98
    image = image ** rng.uniform(0.85, 1.2, image.shape[2:]).astype(np.float32)
    weight *= inside
    near_disc = blur(disc, 0.5 * np.sqrt(disc.sum()) + 1) > 0.05  # a real crescent may lie there, unlabelled
    targets = [disc * inside, crescent * inside, weight, weight * np.maximum(crescent, ~near_disc | (disc > 0.5))]
    return np.concatenate([image_planes(image, inside), targets], dtype=np.float32)


def _cut_by_frame(c: Canvas) -> Mask:
    if c.chance(0.7):
        return np.ones((SIDE, SIDE), bool)
    x, y = c.grid[0] - c.centre[0], c.grid[1] - c.centre[1]
    return np.asarray(x + c.rng.normal(0, 0.1) * y < c.between(-0.1, 0.3) * c.span)


def _disguised(c: Canvas, image: Array, disc: Array) -> tuple[Array, Array]:
    crescent, radius = np.zeros_like(disc), float(np.sqrt(disc.sum() / np.pi))
    if radius > 4 and c.chance(0.35):
        dx, dy = c.rng.normal(0, 0.2 * radius, 2).round().astype(int)
        moved = np.roll(disc > 0.5, (dy, dx), (0, 1))
        reach = radius * (c.between(0, 0.3) + c.between(0.01, 0.06) * c.noise(0.5))
        crescent = np.clip(reach + 1 - distance_to(moved), 0, 1) * (1 - disc)
        gain = c.between(0.15, 0.7) * blur(crescent, c.between(0.5, 1.5)) * (1 + 0.2 * c.noise(0.2))
        rim = blur(crescent + disc, 0.07 * radius + 0.5) * (1 - crescent - disc) * c.sometimes(0.6, 0.2, 1.2)
        tint = np.array([c.between(0.3, 0.8), 1, c.between(0.8, 1.6)], np.float32)
        image = np.minimum(image * np.exp(gain[..., None] * tint - (rim * c.patches(0.7))[..., None]), 1)
    if radius > 4 and c.chance(0.45):  # a soft halo, pale or pigmented, that is no crescent
        halo = np.exp(-((distance_to(disc > 0.5) / (radius * c.between(0.1, 0.6))) ** 2)) * (1 - disc)
        shade = c.between(-0.15, 0.35) * c.rng.uniform((0.2, 0.7, 0.7), (1, 1, 1.8)).astype(np.float32)
        image = np.minimum(image * np.exp((halo * (0.3 + c.patches(1.2)))[..., None] * shade), 1)
    if radius > 4 and c.chance(0.35):  # a rim hardly paler than the retina
        image = image * np.exp(-c.between(0.05, 0.25) * blur(disc, 0.04 * radius + 0.5) * c.patches(2))[..., None]
    if c.chance(0.4):  # a darker eye, whose choroid shows
        pattern = c.between(0.02, 0.12) * np.tanh(c.streaks(0.004 * radius + 0.02, 0.5)) * (1 - disc)
        darker = c.between(0, 0.5) * (1 - blur(disc + crescent, 0.05 * radius + 0.5))
        image = image * np.exp(pattern[..., None] * np.array([1, 0.5, 0.2], np.float32) - darker[..., None])
    if c.chance(0.25):
        mix = c.between(0.4, 1)
        laser = mix * image[..., 1] + (1 - mix) * image[..., 0]
        if radius > 1:
            level = np.average(laser, weights=disc) / (
                np.average(laser, weights=blur(disc, radius) * (1 - disc)) + 0.01
            )
            dark = blur(disc, radius * c.between(0.02, 0.09) + 0.3) * (np.log(max(level, 1)) + c.between(0.25, 1.6))
            cup = np.clip((laser / (np.average(laser, weights=disc) + 0.01) - 1) * 4, 0, 1) * disc
            laser = laser * np.exp(c.sometimes(0.6, 0.3, 1.5) * cup * blur(disc, radius / 2) ** 2 - dark)
        image = laser.astype(np.float32)
    if c.chance(0.3):
        side = round(SIDE * c.log_between(0.22, 0.8))
        image = resize(resize(image, (side, side)), image.shape)
    return image, crescent
