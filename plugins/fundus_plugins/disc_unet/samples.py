"""Training samples for the quick network: inputs, the disc and its crescent, and a weight for each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fundus_plugins.disc_unet.disguises import disguised
from fundus_plugins.disc_unet.planes import SIDE, close_up, image_planes, whole_field
from fundus_viewer.methods import Array, Example, Field, Mask, Modality, Scan
from fundus_viewer.methods.toolkit import Window, blur, unit_range
from fundus_viewer.simulation import NO_LESION, Canvas, ClinicEye, Photograph, clinic_canvas
from fundus_viewer.simulation.anatomy import DISC_MM
from fundus_viewer.simulation.chance import pick
from fundus_viewer.simulation.variants import around_the_disc

LARGEST = 1024
CLOSE_UP_MM = 4.3
SHARES = {Modality.NIR: 0.36, Modality.FAF: 0.3, Modality.CFP: 0.34}


def simulated_sample(rng: np.random.Generator, photographs: Sequence[Photograph] = ()) -> Array:
    """A whole field, a close-up of the disc, or one of a macular lesion, which must not be taken for a disc.

    In many, atrophy reaches or surrounds the disc.
    """
    modality = pick(rng, SHARES)
    view = rng.choice(("field", "disc", "macula"), p=(0.4, 0.1, 0.5) if modality is Modality.CFP else (0.5, 0.42, 0.08))
    is_close = view == "disc"
    if view == "field":
        c = clinic_canvas(rng, SIDE, modality)
        c = replace(c, centre=c.near(DISC_MM, 0.2 * c.span)) if c.chance(0.15) else c
    else:
        x, y = rng.normal(DISC_MM, 0.15) if is_close else rng.normal(0, 0.4, 2)
        c = Canvas(rng, SIDE, float(rng.uniform(3.3, 5.6 if is_close else 9)), (float(x), float(y)))
    layout = around_the_disc if view != "macula" and c.chance(0.45) else None
    eye = ClinicEye(c, modality, () if is_close else photographs, 0.5, layout)
    if is_close:
        eye.frame = _cut_by_frame(c)
    appearance = eye.appearance(NO_LESION if view != "macula" and c.chance(0.25) else c.between(0, 0.3))
    inside = eye.frame
    planes = image_planes(unit_range(eye.image(appearance, 0.55 if is_close else None)), inside)
    return np.concatenate([planes, [appearance.disc * inside, appearance.crescent * inside, inside, inside]])


def reduced(example: Example) -> Example:
    """The example's field, at no more detail than training can use."""
    field = example.scan.field
    shape = field.view_shape(min(max(field.shape), LARGEST))

    def view(mask: Mask | None) -> Mask | None:
        return None if mask is None else field.view(mask.astype(np.float32), shape) > 0.5

    scan = Scan(field.view(example.scan.pixels, shape).copy(), example.scan.modality, Field(field.inside(shape)))
    return Example(scan, view(example.outline), view(example.unsure), example.exact)


def photograph_sample(
    example: Example, rng: np.random.Generator, close: float, disguise: bool = False, myopic: bool = False
) -> Array:
    """A random window on a labelled image: a close-up with probability `close`, else a wide one.

    With `disguise` it may be given a crescent, a laser image's dark disc, or a frame that cuts it. If it is
    also `myopic`, the disc is tilted and dull, and lies in atrophy.
    """
    assert example.outline is not None
    c = Canvas(rng, SIDE, CLOSE_UP_MM)
    scan = example.scan
    is_close = bool(example.outline.any()) and c.chance(close)
    window = _random_window(c, example, is_close, disguise, myopic)
    image = unit_range(window.view(scan.pixels))
    disc = window.share(example.outline)
    inside = window.share(scan.field.mask) > 0.98
    weight = np.ones_like(disc) if example.unsure is None else 1 - window.share(example.unsure)
    crescent = np.zeros_like(disc)
    if disguise and image.ndim == 3:
        inside &= _cut_by_frame(c) if is_close else True
        image, crescent = disguised(c, image, disc, myopic)
    image = image ** rng.uniform(0.85, 1.2, image.shape[2:]).astype(np.float32)
    weight *= inside
    near_disc = blur(disc, 0.5 * np.sqrt(disc.sum()) + 1) > 0.05  # a real crescent may lie there, unlabelled
    targets = [disc * inside, crescent * inside, weight, weight * np.maximum(crescent, ~near_disc | (disc > 0.5))]
    return np.concatenate([image_planes(image, inside), targets], dtype=np.float32)


def _random_window(c: Canvas, example: Example, is_close: bool, disguise: bool, myopic: bool) -> Window:
    assert example.outline is not None
    if is_close:
        base = close_up(example.outline)
        zoom = c.log_between(0.8, 1.6 if myopic else 1.25)
        shift = 0.06 if myopic else 0.035
    else:
        base = whole_field(example.scan)
        zoom = c.between(0.45 if disguise else 0.75, 1.1)
        shift = 0.05 + max(1 - zoom, 0) * (0.1 if myopic else 0.35)
        if myopic:  # towards the disc, to keep it in view
            x, y = np.array(base.centre) + max(1.1 - zoom, 0) * np.subtract(
                close_up(example.outline).centre, base.centre
            )
            base = replace(base, centre=(float(x), float(y)))
    squeeze = 1 + (c.sometimes(0.8, 0, 0.9) if myopic else c.sometimes(0.4, 0, 0.2))  # a tilted disc
    turn = c.rng.normal(0, 0.15)
    return Window(c.near(base.centre, shift * base.span), zoom * base.span, SIDE, turn, squeeze, c.rng.normal(0, 0.3))


def _cut_by_frame(c: Canvas) -> Mask:
    if c.chance(0.7):
        return np.ones((SIDE, SIDE), bool)
    x = c.grid[0] - c.centre[0]
    y = c.grid[1] - c.centre[1]
    return np.asarray(x + c.rng.normal(0, 0.1) * y < c.between(-0.1, 0.3) * c.span)
