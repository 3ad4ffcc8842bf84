"""From the network's answers to an inspection."""

from typing import NamedTuple

import numpy as np
import torch

from fundus_plugins.inspector.network import KINDS, MULTIPLE, SIDE, Answers, image_planes, ready_network
from fundus_viewer.methods import Affine, Array, Inspection, Mask, Model, Point, Scan

FINE_SIDE = 352
"""The closer look resolves the small vessels that converge on the fovea."""

RADIUS_PER_ERROR = 2.6
"""The 95% radius, in expected errors."""

LEAST_RADIUS = 0.012
WIDEST_RADIUS = 0.35
"""As shares of the field's width. A fovea that is less sure than the second is not found."""

WRONG_KIND_BELOW = 0.1
"""The probability of the stated modality under which it is doubted."""

POOR_FLAWS = np.array([0.8, 0.7, 0.45])
"""The blur, fading and grain, each of which alone makes an image poor."""

POOR_SATURATION = 0.4
"""So does this share of the field at full white, in the green channel of a photograph."""

WHITE = 0.98
DIM = 0.2
POOR_LEVEL = 0.045
"""Of the brightest channel's upper quartile: where darkness begins to count, and where it makes an image poor."""

NO_RETINA_ABOVE = 0.3


class Look(NamedTuple):
    fovea: Point
    """In the file's pixels, as is `error`, its expected distance from the truth."""
    error: float
    kinds: Array
    """Probabilities, in the order of `KINDS`."""
    flaws: Array
    """Blur, fading and grain, in multiples of `samples.UNIT_DAMAGE`."""
    exposure: Array
    """Saturation and darkness, which need no network. 1 makes an image poor."""


def look(model: Model, scan: Scan) -> Look:
    """The kind and the flaws come from one look. The fovea is its mean with a closer, half-turned one."""
    field = scan.field
    shape = field.view_shape(SIDE, MULTIPLE)
    image = scan.view(shape)
    inside = field.inside(shape)
    wider = _answers(model, image_planes(image, inside))
    place, error = _in_file(wider, field.to_file(shape))
    closer_place, closer_error = _closer(model, scan)

    places = np.array([place, closer_place])
    errors = np.array([error, closer_error])
    weights = errors**-2 / (errors**-2).sum()
    x, y = weights @ places
    error = np.hypot(weights @ errors, weights @ np.linalg.norm(places - (x, y), axis=1))
    kinds = wider.kinds[0].softmax(0).cpu().numpy()
    flaws = 2 ** wider.flaws[0].clamp(0, 5).cpu().numpy() - 1
    return Look((float(x), float(y)), float(error), kinds, flaws, _exposure(image, inside))


def _closer(model: Model, scan: Scan) -> tuple[Array, float]:
    field = scan.field
    shape = field.view_shape(FINE_SIDE if max(field.shape) >= FINE_SIDE else SIDE, MULTIPLE)
    to_file = field.to_file(shape)
    planes = image_planes(scan.view(shape), field.inside(shape))
    half_turn = np.array([[-1, 0, shape[1] - 1], [0, -1, shape[0] - 1], [0, 0, 1]])
    return _in_file(_answers(model, planes[:, ::-1, ::-1]), to_file @ half_turn)


@torch.inference_mode()
def _answers(model: Model, planes: Array) -> Answers:
    network = ready_network(model)
    answers: Answers = network(torch.from_numpy(planes[None].copy()))
    return answers


def _in_file(answers: Answers, to_file: Affine) -> tuple[Array, float]:
    """The fovea and its expected error."""
    place = to_file @ (*answers.fovea[0].tolist(), 1)
    return place[:2], float(answers.log_error.exp().item() * np.abs(to_file[:2, :2]).max())


def _exposure(image: Array, inside: Mask) -> Array:
    pixels = np.atleast_3d(image)[::2, ::2][inside[::2, ::2]]
    if not len(pixels):
        return np.ones(2)
    saturation = np.mean(pixels[:, pixels.shape[1] // 2] > WHITE) / POOR_SATURATION
    level = np.percentile(pixels, 75, axis=0).max()
    darkness = np.log(DIM / np.clip(level, 1e-3, DIM)) / np.log(DIM / POOR_LEVEL)
    return np.array([saturation, darkness])


def judge(seen: Look, scan: Scan) -> Inspection:
    width = max(scan.field.shape)
    damage = float(np.linalg.norm([*seen.flaws / POOR_FLAWS, *seen.exposure]))
    radius = float(np.hypot(RADIUS_PER_ERROR * seen.error, LEAST_RADIUS * width))
    is_retina = seen.kinds[KINDS.index(None)] < NO_RETINA_ABOVE
    wrong_kind = bool(not is_retina or seen.kinds[KINDS.index(scan.modality)] < WRONG_KIND_BELOW)
    found = not wrong_kind and radius < WIDEST_RADIUS * width
    return Inspection(
        fovea=seen.fovea if found else None,
        fovea_error_px=radius if found else None,
        wrong_kind=wrong_kind,
        poor=damage > 1,
        quality=0.5**damage,
    )
