"""The optic disc from a box, by graph cut (Rother et al. 2004)."""

from collections.abc import Iterable

import cv2
import numpy as np

from fundus_plugins import disc_unet
from fundus_viewer.imaging.basics import blur, dilate, eight_bit, erode
from fundus_viewer.imaging.window import Window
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

SMALLEST_BOX = 8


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
    target = Target.DISC
    parameters = PresetParameters
    evens_light = False

    def propose(self, request: Request[PresetParameters]) -> Iterable[Array]:
        (scan,) = request.scans
        box = _checked_box(request.prompts, scan)
        cut = _plain if request.parameters.preset is Preset.PAPER else _guided
        return [cut(scan, box, request.prompts)[None]]


def _checked_box(prompts: Prompts, scan: Scan) -> tuple[int, int, int, int]:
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


def _graph_cut(image: Array, trimap: Array, keep: Mask | None, remove: Mask | None, iterations: int) -> Mask:
    for strokes, label in ((keep, cv2.GC_FGD), (remove, cv2.GC_BGD)):
        if strokes is not None:
            trimap[strokes] = label
    if min(np.count_nonzero(trimap & 1), np.count_nonzero(~trimap & 1)) >= 10:  # each colour model needs samples
        cv2.setRNGSeed(0)
        colour = image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        cv2.grabCut(
            colour, trimap, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), iterations, cv2.GC_INIT_WITH_MASK
        )
    return np.asarray(trimap & 1 > 0)


def _plain(scan: Scan, box: tuple[int, int, int, int], prompts: Prompts) -> Array:
    x0, y0, x1, y1 = box
    trimap = np.full(scan.pixels.shape[:2], cv2.GC_BGD, np.uint8)
    trimap[y0:y1, x0:x1] = cv2.GC_PR_FGD
    return _graph_cut(eight_bit(scan.pixels), trimap, prompts.keep, prompts.remove, 5)[scan.field.box].astype(
        np.float32
    )


def _guided(scan: Scan, box: tuple[int, int, int, int], prompts: Prompts) -> Array:
    from fundus_plugins.disc_unet import planes, quick  # imports torch

    x0, y0, x1, y1 = box
    centre, half = np.array([x0 + x1 - 1, y0 + y1 - 1]) / 2, np.array([x1 - x0, y1 - y0]) / 2
    window = Window((centre[0], centre[1]), planes.CLOSE_UP * 2 * half.max() / 1.18, planes.SIDE)
    steps = (np.arange(window.side, dtype=np.float32) - (window.side - 1) / 2) * window.span / window.side
    u, v = np.meshgrid(np.abs(steps) / half[0], np.abs(steps) / half[1])
    # The disc lies within the box, give or take a careless edge, and fills at least its middle.
    prior = 40 * np.minimum(1.02 - np.maximum(u, v), 0) + 20 * np.minimum(1.1 - np.hypot(u, v), 0)
    prior += 200 * np.minimum(1.07 - np.maximum(u, v), 0) + 30 * np.maximum(0.55 - np.hypot(u, v), 0)
    belief = blur((quick.look(disc_unet.shipped(), scan, window)[0].clip(-6, 6) + prior).astype(np.float32), 1.5)

    keep, remove = (None if s is None else window.share(s) > 0.2 for s in (prompts.keep, prompts.remove))
    for strokes, sign in ((keep, 1), (remove, -1)):
        if strokes is not None and strokes.any():
            belief += sign * 14 * np.minimum(4 * blur(strokes.astype(np.float32), 3), 1)
    likely = belief > 0
    trimap = np.where(likely, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    trimap[(belief > 3) & erode(likely, 2)], trimap[(belief < -3) & ~dilate(likely, 2)] = (cv2.GC_FGD, cv2.GC_BGD)
    middle = np.s_[window.side // 5 : -window.side // 5, window.side // 5 : -window.side // 5]
    image = cv2.morphologyEx(eight_bit(window.view(scan.pixels)), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
    cut = likely.copy()
    cut[middle] = _graph_cut(image[middle].copy(), trimap[middle].copy(), None, None, 1)
    disc = _rounded((belief + np.where(cut, 3, -3)).astype(np.float32))
    for strokes, value in ((keep, 1), (remove, 0)):
        if strokes is not None:
            disc[strokes] = value
    return window.over_field(disc, scan.field)


def _rounded(belief: Array) -> Array:
    """The region around the centre, with its radius smoothed along the border."""
    side, turns = len(belief), 128
    centre = ((side - 1) / 2, (side - 1) / 2)
    polar = cv2.warpPolar(belief, (side, turns), centre, side / 2, cv2.INTER_LINEAR)
    along = np.cumsum(np.tanh(polar) * np.arange(side), axis=1)
    spectrum = np.fft.rfft((along.argmax(axis=1) + 0.5) / 2)
    radius = np.fft.irfft(spectrum * np.exp(-((np.arange(len(spectrum)) / 3.3) ** 4)))
    y, x = np.mgrid[:side, :side] - centre[0]
    border = np.interp(np.arctan2(y, x), np.arange(turns) * 2 * np.pi / turns, radius, period=2 * np.pi)
    return np.asarray(np.clip(0.5 + (border - np.hypot(x, y)) / 2, 0, 1), np.float32)
