"""The optic disc from a box, by graph cut (Rother et al. 2004)."""

from collections.abc import Iterable

import cv2
import numpy as np

from fundus_plugins import disc_unet
from fundus_viewer.methods import (
    Array,
    Mask,
    Method,
    Preset,
    PresetParameters,
    Prompts,
    Request,
    Scan,
    Target,
    UserError,
)
from fundus_viewer.methods.toolkit import Window, blur, dilate, eight_bit, erode

PixelBox = tuple[int, int, int, int]

SMALLEST_BOX = 8
PAPER_ITERATIONS = 5
LEAST_COLOUR_SAMPLES = 10

USUAL_FILL = 0.9
"""The share of its box's width that a disc usually spans."""

NETWORK_SURE = 6.0
TRIMAP_SURE = 3.0
STROKE_WEIGHT = 14.0
"""In logits: the most that the network may say, what fixes a pixel in the trimap, and what a stroke says."""

BOX_WEIGHT = 10.0
"""Logits for each half width of the box by which a pixel lies inside the usual disc."""

SMOOTHEST_HARMONIC = 3.3
"""The outline keeps about so many waves around its border."""


class GrabCut(Method[PresetParameters]):
    """`paper` is plain GrabCut from the box on the whole image, as Lu and Chen (2020) use it.

    Colour alone cannot tell a disc from a pale crescent, or find a laser image's dark one. So `quick`
    works on a close-up with the vessels closed, where the shipped disc network and the box give the
    trimap. The graph cut settles the band between them, under the reader's strokes, and the outline is
    then rounded.
    """

    name = "grabcut"
    title = "GrabCut"
    summary = "Turns a box around the optic disc into its outline."
    version = "3"
    target = Target.DISC
    parameters = PresetParameters
    evens_light = False
    uses_facts = False

    def propose(self, request: Request[PresetParameters]) -> Iterable[Array]:
        (scan,) = request.scans
        box = _checked_box(request.prompts, scan)
        cut = _plain if request.parameters.preset is Preset.PAPER else _guided
        return [cut(scan, box, request.prompts)[None]]


def _checked_box(prompts: Prompts, scan: Scan) -> PixelBox:
    if prompts.box is None:
        raise UserError("GrabCut needs a box; draw one around the disc.")
    rows, columns = scan.pixels.shape[:2]
    x0, x1 = sorted(int(np.clip(round(x), 0, columns)) for x in prompts.box[::2])
    y0, y1 = sorted(int(np.clip(round(y), 0, rows)) for y in prompts.box[1::2])
    if min(x1 - x0, y1 - y0) < SMALLEST_BOX or not scan.field.mask[y0:y1, x0:x1].any():
        raise UserError("The box is tiny or off the image; draw it around the whole disc.")
    if (x1 - x0) * (y1 - y0) > 0.95 * rows * columns:
        raise UserError("The box covers the whole image; draw it closely around the disc.")
    if np.ptp(scan.pixels[y0:y1, x0:x1], axis=(0, 1)).max() == 0:
        raise UserError("The image is flat inside the box; draw it around the disc.")
    return x0, y0, x1, y1


def _graph_cut(image: Array, trimap: Array, iterations: int) -> Mask:
    foreground = np.count_nonzero(trimap & 1)
    if min(foreground, trimap.size - foreground) >= LEAST_COLOUR_SAMPLES:
        cv2.setRNGSeed(0)
        colour = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        colour_models = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(colour, trimap, (0, 0, 0, 0), *colour_models, iterations, cv2.GC_INIT_WITH_MASK)
    return np.asarray(trimap & 1 > 0)


def _plain(scan: Scan, box: PixelBox, prompts: Prompts) -> Array:
    x0, y0, x1, y1 = box
    trimap = np.full(scan.pixels.shape[:2], cv2.GC_BGD, np.uint8)
    trimap[y0:y1, x0:x1] = cv2.GC_PR_FGD
    for strokes, label in ((prompts.keep, cv2.GC_FGD), (prompts.remove, cv2.GC_BGD)):
        if strokes is not None:
            trimap[strokes] = label
    disc = _graph_cut(eight_bit(scan.pixels), trimap, PAPER_ITERATIONS)
    return disc[scan.field.box].astype(np.float32)


def _guided(scan: Scan, box: PixelBox, prompts: Prompts) -> Array:
    from fundus_plugins.disc_unet import planes, quick  # imports torch

    x0, y0, x1, y1 = box
    centre = (x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2
    window = Window(centre, planes.CLOSE_UP * USUAL_FILL * max(x1 - x0, y1 - y0), planes.SIDE)
    logits = quick.look(disc_unet.shipped(), scan, window)[0]
    belief = blur(_within_box(logits, window, box).astype(np.float32), 1.5)

    keep, remove = (None if mask is None else window.share(mask) > 0.2 for mask in (prompts.keep, prompts.remove))
    for strokes, sign in ((keep, 1), (remove, -1)):
        if strokes is not None and strokes.any():
            belief += sign * STROKE_WEIGHT * np.minimum(4 * blur(strokes.astype(np.float32), 3), 1)
    cut = _cut_in_doubt(belief, eight_bit(window.view(scan.pixels)))
    disc = _rounded((belief + np.where(cut, TRIMAP_SURE, -TRIMAP_SURE)).astype(np.float32))
    for strokes, value in ((keep, 1), (remove, 0)):
        if strokes is not None:
            disc[strokes] = value
    return window.over_field(disc, scan.field)


def _within_box(logits: Array, window: Window, box: PixelBox) -> Array:
    """The disc lies within the box, give or take a careless edge, and fills most of it.

    Where the network sees no disc of such a size, the box alone speaks.
    """
    x0, y0, x1, y1 = box
    offsets = np.abs(np.arange(window.side, dtype=np.float32) - (window.side - 1) / 2) * window.span / window.side
    across, down = np.meshgrid(2 * offsets / (x1 - x0), 2 * offsets / (y1 - y0))  # 1 at the box's sides
    square = np.maximum(across, down)
    radius = np.hypot(across, down)
    beyond = 40 * (square - 1.02).clip(0) + 200 * (square - 1.07).clip(0) + 20 * (radius - 1.1).clip(0)
    trust = np.clip((np.mean(logits[radius < 0.6] > 0) - 0.3) / 0.5, 0, 1)
    usual = BOX_WEIGHT * (USUAL_FILL - radius)
    usual[usual < 0] *= 1 - trust  # a tight box must not shrink a disc that the network sees
    return np.asarray(trust * logits.clip(-NETWORK_SURE, NETWORK_SURE) + usual - beyond)


def _cut_in_doubt(belief: Array, image: Array) -> Mask:
    """A graph cut of the band in which the belief is weak, on the image with its vessels closed."""
    likely = belief > 0
    trimap = np.where(likely, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    trimap[(belief > TRIMAP_SURE) & erode(likely, 2)] = cv2.GC_FGD
    trimap[(belief < -TRIMAP_SURE) & ~dilate(likely, 2)] = cv2.GC_BGD
    closed = cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    margin = len(belief) // 5
    middle = np.s_[margin:-margin, margin:-margin]
    cut: Mask = likely.copy()
    cut[middle] = _graph_cut(closed[middle].copy(), trimap[middle].copy(), 1)
    return cut


def _rounded(belief: Array) -> Array:
    """The region around the centre, with its radius smoothed along the border."""
    side = len(belief)
    turns = 128
    centre = ((side - 1) / 2, (side - 1) / 2)
    polar = cv2.warpPolar(belief, (side, turns), centre, side / 2, cv2.INTER_LINEAR)
    along = np.cumsum(np.tanh(polar) * np.arange(side), axis=1)
    spectrum = np.fft.rfft((along.argmax(axis=1) + 0.5) / 2)
    radius = np.fft.irfft(spectrum * np.exp(-((np.arange(len(spectrum)) / SMOOTHEST_HARMONIC) ** 4)))
    y, x = np.mgrid[:side, :side] - centre[0]
    border = np.interp(np.arctan2(y, x), np.arange(turns) * 2 * np.pi / turns, radius, period=2 * np.pi)
    return np.asarray(np.clip(0.5 + (border - np.hypot(x, y)) / 2, 0, 1), np.float32)
