"""Pictures that show no retina, but may lie in a clinic's folder."""

import string

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Pixels
from fundus_viewer.imaging.basics import blur
from fundus_viewer.simulation.texture import Canvas


def other_picture(c: Canvas) -> Pixels:
    """A texture, a page, a scene, scattered things, an OCT scan or the front of an eye; grey or in colour."""
    kinds = (_texture, _page, _scene, _scene, _things, _rough, _oct_scan, _front_of_eye)
    image = kinds[int(c.rng.integers(len(kinds)))](c)
    if c.chance(0.55):
        image = image.mean(axis=2)
    image = blur(np.ascontiguousarray(image, np.float32), c.log_between(0.3, 1.5))
    image += c.log_between(0.002, 0.04) * c.rng.standard_normal(image.shape, np.float32)
    return np.asarray((255 * image).clip(3, 255), np.uint8)


def _colour(c: Canvas) -> Array:
    if c.chance(0.4):  # as warm as a fundus, like skin or wood
        return np.asarray(c.between(0.2, 0.95) * np.cumprod([1, c.between(0.35, 0.9), c.between(0.3, 0.9)]), np.float32)
    return np.asarray(c.between(0.05, 0.95) + c.rng.normal(0, 0.15, 3), np.float32).clip(0, 1)


def _texture(c: Canvas) -> Array:
    """Noise of one to three sizes, stripes, or a plain gradient."""
    pattern = c.between(-1, 1) * c.grid[int(c.rng.integers(2))] / c.span
    for _ in range(int(c.rng.integers(0, 4))):
        grain = c.log_between(0.003, 0.3) * c.span
        pattern = pattern + c.log_between(0.1, 1) * (c.noise(grain) if c.chance(0.75) else c.streaks(grain, 9 * grain))
    share = (0.5 + 0.5 * np.tanh(c.log_between(0.3, 3) * pattern))[..., None]
    return np.asarray(share * _colour(c) + (1 - share) * _colour(c))


def _rough(c: Canvas) -> Array:
    """Noise of every size, as in photographs of nature; by chance folded into ridges or cut into patches."""
    falling = c.between(0, 0.9)
    pattern = sum(share**falling * c.noise(share * c.span) for share in (0.5, 0.2, 0.08, 0.03, 0.012))
    pattern = np.asarray(pattern / np.std(pattern))
    pattern = np.sin(c.between(1, 4) * pattern) if c.chance(0.4) else np.tanh(c.log_between(0.3, 6) * pattern)
    share = (0.5 + 0.5 * pattern)[..., None]
    return np.asarray(share * _colour(c) + (1 - share) * _colour(c))


def _things(c: Canvas) -> Array:
    """Textured discs, or straight lines, on a plain ground."""
    ground = (_colour(c) * (1 + c.between(0, 0.3) * c.noise(c.span))[..., None]).astype(np.float32)
    sheet = np.zeros((c.size, c.size), np.uint8)
    are_round = c.chance(0.5)
    radius = c.log_between(0.02, 0.15) * c.size
    for _ in range(int(c.log_between(3, 60))):
        start, end = c.rng.integers(0, c.size, (2, 2)).tolist()
        if are_round:
            cv2.circle(sheet, start, round(radius * c.between(0.7, 1.2)), 255, -1, cv2.LINE_AA)
        else:
            cv2.line(sheet, start, end, 255, int(c.rng.integers(1, 4)), cv2.LINE_AA)
    return np.asarray(ground + sheet[..., None] / 255 * (_rough(c) - ground))


def _page(c: Canvas) -> Array:
    paper, ink = (255, 20) if c.chance(0.7) else (20, 230)
    page = np.full((c.size, c.size), paper, np.uint8)
    height = int(c.rng.integers(6, 26))
    for row in range(height, c.size, height):
        words = "".join(c.rng.choice(list(string.ascii_letters + string.digits + " " * 12), int(c.rng.integers(70))))
        cv2.putText(page, words, (int(c.rng.integers(30)), row), cv2.FONT_HERSHEY_SIMPLEX, height / 40, ink)
    light = c.between(0.5, 1) * (1 + c.between(0, 0.25) * c.noise(c.span))
    return np.dstack([page / np.float32(255) * light] * 3)


def _scene(c: Canvas) -> Array:
    """Shaded shapes that cover each other."""
    image = np.ascontiguousarray(_texture(c), np.float32)
    for _ in range(int(c.log_between(2, 120))):
        centre = c.rng.integers(0, c.size, 2)
        reach = c.log_between(0.02, 0.35) * c.size
        if c.chance(0.5):
            corners = (centre + c.rng.normal(0, reach, (4, 2))).astype(np.int32)
            cv2.fillConvexPoly(image, corners, _colour(c).tolist())
        else:
            axes = round(reach), round(reach * c.between(0.2, 1))
            cv2.ellipse(image, centre.tolist(), axes, c.between(0, 180), 0, 360, _colour(c).tolist(), -1)
    image += c.sometimes(0.6, 0.2, 0.7) * (_rough(c) - image) * c.patches(c.span / 3)[..., None]
    shading = 1 + c.between(0, 0.25) * c.noise(c.span / 3) + c.between(0, 0.15) * c.noise(c.span / 40)
    return np.asarray(image * shading[..., None])


def _oct_scan(c: Canvas) -> Array:
    """Speckled layers on black."""
    x = (c.grid[0] - c.centre[0]) / c.span
    y = (c.grid[1] - c.centre[1]) / c.span
    bend = c.between(-0.4, 0.4) * x**2 + c.between(-0.2, 0.2) * x + c.between(-0.2, 0.1)
    thickness = c.between(0.1, 0.35) * (1 - c.between(0, 0.5) * np.exp(-np.minimum((x / 0.08) ** 2, 30)))
    levels = [0.05, 0.05, *c.rng.uniform(0.15, 0.8, 7), 0.95, 0.4, 0.25, 0.06]
    layers = np.interp((y - bend) / thickness, [-9, *np.linspace(-1, 0.1, 10), 0.4, 1], levels)
    return np.dstack([layers * (1 + c.between(0.1, 0.35) * c.noise(c.span / 200))] * 3)


def _front_of_eye(c: Canvas) -> Array:
    centre = c.near(c.centre, 0.07 * c.span)
    iris = c.between(0.15, 0.45) * c.span
    distance = c.distance(centre)
    angle = np.arctan2(c.grid[1] - centre[1], c.grid[0] - centre[0])
    fibres = np.interp(angle, np.linspace(-np.pi, np.pi, 90), c.rng.normal(1, 0.15, 90)) + 0.1 * c.noise(iris / 8)
    opening = c.between(0.7, 1.3) * iris - c.oval_distance(centre, 0, c.between(0.3, 0.6)) / 1.5
    parts = [
        (c.cover(iris - distance, 0.04 * iris), 0.7 * _colour(c) * fibres[..., None]),
        (c.cover(c.between(0.2, 0.7) * iris - distance), np.float32(c.between(0.02, 0.3))),
        (c.cover(0.06 * iris - c.distance(c.near(centre, 0.2 * iris))), np.float32(1)),
        (c.cover(-opening, 0.05 * iris), _colour(c) * (1 + 0.1 * c.streaks(iris / 10, iris))[..., None]),
    ]
    image: Array = np.full((c.size, c.size, 3), c.between(0.5, 0.95), np.float32)
    for cover, colour in parts:
        image = image + cover[..., None] * (colour - image)
    light = 1 + 0.15 * c.noise(c.span / 2)
    lit: Array = image * light[..., None]
    return lit
