"""Training samples for the inspector: sound images, spoiled ones, and pictures of no retina."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fundus_plugins.inspector.network import FLAWS, KINDS, SIDE, image_planes
from fundus_viewer.methods import Array, Mask, Modality, Pixels
from fundus_viewer.methods.toolkit import grey, unit_range
from fundus_viewer.simulation import NO_LESION, Canvas, ClinicEye, Photograph, clinic_canvas
from fundus_viewer.simulation.camera import random_frame
from fundus_viewer.simulation.chance import pick
from fundus_viewer.simulation.other_pictures import other_picture
from fundus_viewer.simulation.spoiling import Damage, spoiled

SHARES = {Modality.NIR: 0.46, Modality.FAF: 0.28, Modality.CFP: 0.26}
RED_FREE_SHARE = 0.1
UNIT_DAMAGE = Damage(blur_mm=0.1, fading=0.7, grain=0.1)
"""Each of these scores 1."""


class Sample(NamedTuple):
    planes: Array
    fovea: Array
    """(x, y) in pixels, perhaps outside the image."""
    kind: int
    flaws: Array


def flaw_scores(damage: Damage) -> Array:
    """0 for none and 1 for `UNIT_DAMAGE`. Beyond that they rise ever more slowly."""
    blur = damage.blur_mm / UNIT_DAMAGE.blur_mm
    fading = np.log(max(1 - damage.fading, 0.03)) / np.log(1 - UNIT_DAMAGE.fading)
    grain = damage.grain / UNIT_DAMAGE.grain
    return np.asarray(np.log2(1 + np.minimum([blur, fading, grain], 5)), np.float32)


def samples(rng: np.random.Generator, photographs: Sequence[Photograph]) -> Iterator[Sample]:
    """Without end. Each eye is seen with and without its lesion, and some a third time, spoiled."""
    while True:
        modality = pick(rng, SHARES)
        c = clinic_canvas(rng, SIDE, modality, off_centre=0.45)
        eye = ClinicEye(c, modality, photographs, lookalike_share=0.6)
        fovea = c.to_pixels(np.zeros(2)).astype(np.float32)
        kind = KINDS.index(modality)
        appearances = eye.appearance(NO_LESION), eye.appearance(c.between(-0.1, 0.3))
        for appearance in appearances:
            pixels = eye.image(appearance, c.between(0, 0.75), worn=False)
            if modality is Modality.CFP and c.chance(RED_FREE_SHARE):
                pixels = np.ascontiguousarray(grey(pixels))
            yield Sample(_planes(pixels, eye.frame), fovea, kind, np.zeros(FLAWS, np.float32))
            if c.chance(0.27):
                pixels, damage = spoiled(c, pixels, eye.frame)
                yield Sample(_planes(pixels, eye.frame), fovea, kind, flaw_scores(damage))
        if c.chance(0.22):
            yield _no_retina(Canvas(rng, SIDE, c.span))


def _no_retina(c: Canvas) -> Sample:
    frame = random_frame(c, Modality.CFP if c.chance(0.15) else Modality.NIR)
    return Sample(
        _planes(other_picture(c), frame), np.zeros(2, np.float32), KINDS.index(None), np.zeros(FLAWS, np.float32)
    )


def _planes(pixels: Pixels, frame: Mask) -> Array:
    return image_planes(unit_range(pixels), frame)
