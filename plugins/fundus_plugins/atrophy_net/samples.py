"""Training samples: simulated eyes, simulated clicks, and readers' outlines."""

import cv2
import numpy as np

from fundus_plugins.atrophy_net.planes import FINE_SIDE, SIDE, click_planes, image_planes
from fundus_viewer.arrays import Array
from fundus_viewer.imaging.basics import blur, deepest, depth, dilate, region_at
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.methods.interface import Click, Example
from fundus_viewer.simulation import Canvas, SimulatedEye, random_canvas
from fundus_viewer.study.terms import Modality

SHAPE = (SIDE, SIDE)
SHARES = {Modality.NIR: 0.48, Modality.FAF: 0.28, Modality.CFP: 0.24}


def simulated_sample(rng: np.random.Generator, subtle: bool = True) -> Array:
    """`subtle` is for a network that knows the task: lesions at any stage, and clicks on fine detail."""
    canvas = random_canvas(rng, SIDE)
    modality = list(SHARES)[rng.choice(len(SHARES), p=list(SHARES.values()))]
    eye = SimulatedEye(canvas, modality)
    visit = eye.visit(-50.0 if canvas.chance(0.15) else canvas.between(-0.2, 0.35) if subtle else 0.0)
    scan = Scan.of(visit.pixels, visit.modality)
    # The canvas is used whole: cropping it to the field would blur the exact outline.
    planes = np.zeros((7, *SHAPE), np.float32)
    rows, columns = scan.field.shape
    planes[:, *scan.field.box] = image_planes(scan, (rows, columns))
    target, click = visit.lesion, None
    if subtle and canvas.chance(0.3):
        click = _click_on_detail(canvas, planes, target)
    elif canvas.chance(0.12 if subtle else 0.3):
        target, click = _simulate_click(canvas, planes, target)
    return np.concatenate([planes, click_planes(click, SHAPE), target[None], planes[-1:]])


def reader_sample(example: Example) -> Array:
    """At the finer of the two sizes that the network looks at; training cuts windows from it."""
    shape = FINE_SIDE, FINE_SIDE
    return np.concatenate([image_planes(example.scan, shape), click_planes(None, shape), example.targets(shape)])


def _click_on_detail(c: Canvas, planes: Array, target: Array) -> Click | None:
    """A true click where outlines go wrong: in a gap, on a small focus, or where the brightness misleads."""
    lesion, inside = target > 0.5, c.chance(0.45)
    side = lesion if inside else ~lesion & (planes[-1] > 0)
    if not lesion.any() or not side.any():
        return None
    room = depth(side)
    narrow = side & ~dilate(room > c.log_between(2, 10), round(c.log_between(3, 12)))
    misleading = np.exp((-4 if inside else 4) * blur(planes[1], 1.5).clip(-1, 1))
    odds = (side * dilate(lesion, 12) * (room >= 1) * room.clip(0, 3) * misleading * (1 + 30 * narrow)).astype(float)
    if not odds.any():
        return None
    row, column = divmod(int(c.rng.choice(odds.size, p=odds.ravel() / odds.sum())), SIDE)
    return Click(column, row, inside)


def _simulate_click(c: Canvas, planes: Array, target: Array) -> tuple[Array, Click | None]:
    """A click, and the outline that it asks for.

    The network is seldom wrong on simulated eyes, so most clicks are given something to settle: a focus
    that the reader rejects, or a region painted into `planes` too faintly to be judged without the click.
    """
    lesion = target > 0.5
    if lesion.any() and c.chance(0.45):
        rows, columns = np.nonzero(lesion)
        pick = c.rng.choice(len(rows), p=(odds := 1 / (1 + depth(lesion)[lesion])) / odds.sum())
        point = float(columns[pick]), float(rows[pick])
        region = region_at(lesion, point)
        if region.sum() < 0.4 * lesion.sum() or region.sum() < 1500:
            return target * ~dilate(region, 1), Click(*deepest(region), False)
        return target, Click(*point, True)

    inside = not lesion.any() or c.chance(0.6)
    hosts = np.argwhere((dilate(lesion, 25) & ~lesion if inside else lesion) if lesion.any() else planes[-1] > 0)
    if not len(hosts):
        return target, None
    row, column = c.rng.choice(hosts)
    x, y = (axis - axis[row, column] + 0.06 * c.noise(0.5) + 0.1 * c.noise(1.5) for axis in c.grid)
    angle, stretch = c.between(0, np.pi), c.log_between(1, 1.6 if inside else 2.8)
    cos, sin = np.cos(angle).item(), np.sin(angle).item()
    radius = c.log_between(0.15, 1.3) if inside else c.log_between(0.12, 0.7)
    shape = c.cover(radius - cv2.magnitude((x * cos + y * sin) / stretch, (y * cos - x * sin) * stretch))
    change = shape * planes[-1] * (1 - target if inside else -target)
    if not (abs(change) > 0.5).any():
        return target, None
    paint = change * (c.log_between(0.05, 0.35) * (1 + 0.3 * c.noise(0.8)) + c.between(0, 0.1) * c.noise(0.1))
    paint = cv2.GaussianBlur(paint, (0, 0), c.between(0.6, 2))
    planes[0] += paint
    planes[1] += 2 * (paint - cv2.GaussianBlur(paint, (0, 0), 8))
    return target + change, Click(*c.near(deepest(abs(change) > 0.5), 0.15 * radius / c.mm_per_px), inside)
