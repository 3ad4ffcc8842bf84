"""Correct an outline by a click. A method proposes the change, and this module keeps it within bounds."""

from collections.abc import Sequence

import cv2
import numpy as np

from fundus_viewer.arrays import Array, Mask
from fundus_viewer.errors import UserError
from fundus_viewer.imaging.basics import depth, dilate, disk, grey, region_at, resize
from fundus_viewer.imaging.field import Field
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.learning.model import Model
from fundus_viewer.methods.interface import AnyMethod, Click, Prompts, Request

VIEW_SIDE = 384
"""The change is chosen on a view of this size. Lengths named `_PX` are its pixels."""

SPOT_PX = 1.5
"""Within this radius the reader is right, whatever the method says."""

SURE_NEAR = 0.5
SURE_FAR = 0.85
REACH_PX = 30
"""The probability that a change needs rises from `SURE_NEAR` at the click towards `SURE_FAR`, over about this
distance. Too small a change costs a second click; too large a one costs an undo."""

LARGEST_REJECTED = 0.05
MIDDLE = 0.75
"""One click may reject a whole focus of up to that share of the field, 4 mm² of a 30° image, if it lies this
deep in it, as a share of the focus's greatest depth."""

CRUMB_SHARE = 0.02
"""A focus or hole narrower than this share of the field is a crumb: 175 µm of a 30° image."""


def apply_click(
    method: AnyMethod, model: Model | None, scan: Scan, outline: Mask, earlier: Sequence[Click], click: Click
) -> Mask:
    """The outline with the region at the click added or removed, up to its natural border.

    The change is one region at the click. It leaves no crumb or pinhole, adds nothing on the disc unless the
    click is there, and keeps to every earlier click that the outline still agrees with.
    """
    if not on_image(click, outline):
        raise UserError(f"The point ({click.x:g}, {click.y:g}) is outside the image; give it in the file's pixels.")
    if outline[_pixel(click)] == click.inside or not scan.field.mask[_pixel(click)]:
        return outline
    standing = [
        other
        for other in earlier
        if on_image(other, outline) and outline[_pixel(other)] == other.inside and _pixel(other) != _pixel(click)
    ]
    prompts = Prompts(clicks=(*standing, click), outline=outline)
    (planes,) = method.propose(Request([scan], method.parameters(), model, prompts))

    allowed = scan.field.mask
    if click.inside and scan.disc is not None and not scan.disc[_pixel(click)]:
        allowed = allowed & ~scan.disc
    clicked_side = outline if click.inside else ~outline
    belief = planes[0] if click.inside else 1 - planes[0]
    change = _believed_region(belief, clicked_side, scan.field, click) & allowed & ~clicked_side
    change[_pixel(click)] = True
    opposed = [other for other in standing if other.inside != click.inside]
    if not click.inside:
        focus = region_at(outline, click[:2])
        if not any(focus[_pixel(other)] for other in opposed) and _rejects_whole(focus, change, scan, click):
            change = focus
    return np.asarray(outline ^ _tidied(change, clicked_side, allowed, scan.field, click, opposed))


def _pixel(click: Click) -> tuple[int, int]:
    return round(click.y), round(click.x)


def on_image(click: Click, image: Array) -> bool:
    if not np.isfinite(click[:2]).all():
        return False
    row, column = _pixel(click)
    return bool(0 <= row < image.shape[0] and 0 <= column < image.shape[1])


def _distance(click: Click, shape: tuple[int, ...]) -> Array:
    down = np.arange(shape[0], dtype=np.float32)[:, None] - click.y
    across = np.arange(shape[1], dtype=np.float32) - click.x
    return np.asarray(np.sqrt(down**2 + across**2))


def _believed_region(belief: Array, clicked_side: Mask, field: Field, click: Click) -> Mask:
    """Where the method sides with the click, without the slivers that would carry the change along a border."""
    shape = field.view_shape(VIEW_SIDE)
    x, y, _ = click.moved(np.linalg.inv(field.to_file(shape)))
    point = Click(float(np.clip(x, 0, shape[1] - 1)), float(np.clip(y, 0, shape[0] - 1)), click.inside)
    distance = _distance(point, shape)
    needed = SURE_FAR - (SURE_FAR - SURE_NEAR) * np.exp(-distance / REACH_PX)
    spot = distance <= SPOT_PX
    belief = np.maximum(resize(belief.astype(np.float32), shape), spot)
    open_to_change = field.view(clicked_side.view(np.uint8) * np.uint8(255), shape) < 192
    sure = ((belief > needed) & open_to_change).view(np.uint8)
    core = region_at(cv2.morphologyEx(sure, cv2.MORPH_OPEN, disk(1)).view(bool) | spot, point[:2])
    return field.outline(belief * dilate(core, 3))


def _rejects_whole(focus: Mask, given_up: Mask, scan: Scan, click: Click) -> bool:
    """Whether a click lies in the very middle of a small focus, and finds no living retina there to cut out."""
    field = scan.field
    if np.count_nonzero(focus) > LARGEST_REJECTED * np.prod(field.shape):
        return False
    room = depth(focus)
    if room[_pixel(click)] < MIDDLE * room.max():
        return False
    shape = field.view_shape(VIEW_SIDE)
    whole, part = (field.view(mask.view(np.uint8) * np.uint8(255), shape) > 127 for mask in (focus, given_up))
    places = part & whole, whole & ~part, dilate(whole, 6) & ~whole & field.inside(shape)
    if not all(place.any() for place in places):
        return False
    brightness = grey(scan.view(shape))
    own, lesion, living = (float(brightness[place].mean()) for place in places)
    return abs(own - lesion) < abs(own - living)


def _tidied(
    change: Mask, clicked_side: Mask, allowed: Mask, field: Field, click: Click, opposed: Sequence[Click]
) -> Mask:
    """The change without what contradicts the `opposed` clicks, and with no crumb of either kind beside it."""
    crumb_radius = max(CRUMB_SHARE * max(field.shape) / 2, 1)
    crumb_area = np.pi * crumb_radius**2
    left, top, width, height = cv2.boundingRect(change.view(np.uint8))
    margin = round(6 * crumb_radius)
    corner = max(left - margin, 0), max(top - margin, 0)
    box = np.s_[corner[1] : top + height + margin, corner[0] : left + width + margin]
    to_box = np.array([[1, 0, -corner[0]], [0, 1, -corner[1]], [0, 0, 1]])
    click = click.moved(to_box)
    side = clicked_side[box]
    free = allowed[box] & ~side
    part = change[box] & free
    distance = _distance(click, part.shape)

    if np.count_nonzero(region_at(side | part, click[:2])) < crumb_area:
        part |= free & (distance <= crumb_radius + 0.5)
    opposed = [moved for other in opposed if on_image(moved := other.moved(to_box), part)]
    for other in opposed:
        if part[_pixel(other)]:  # the two clicks share the ground between them
            part &= distance < _distance(other, part.shape)
            part[_pixel(other)] = False
    part[_pixel(click)] = True
    part = region_at(part, click[:2])

    count, numbers, stats, _ = cv2.connectedComponentsWithStats((~(side | part)).view(np.uint8), connectivity=4)
    remains: Array = numbers
    is_crumb = np.zeros(count, bool)
    is_crumb[remains[dilate(part, 1)]] = True
    is_crumb &= stats[:, cv2.CC_STAT_AREA] < crumb_area
    is_crumb[[0, *(remains[_pixel(other)] for other in opposed)]] = False
    tidied = np.zeros_like(change)
    tidied[box] = part | (is_crumb[remains] & free)
    return tidied
