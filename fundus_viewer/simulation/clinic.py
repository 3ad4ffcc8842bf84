"""Eyes as varied as a clinic's, for training: with lookalikes, artefacts and, if given, real backgrounds."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fundus_viewer.arrays import Mask, Pixels
from fundus_viewer.imaging.basics import blur
from fundus_viewer.simulation import variants
from fundus_viewer.simulation.anatomy import DISC_MM, Anatomy, random_anatomy
from fundus_viewer.simulation.artefacts import overlaid, shadows
from fundus_viewer.simulation.camera import photograph, random_frame
from fundus_viewer.simulation.chance import pick
from fundus_viewer.simulation.eye import DISC_TRANSLUCENCY, Appearance, SimulatedEye
from fundus_viewer.simulation.lesion import Lesion, Lobule, random_lesion, random_lobules
from fundus_viewer.simulation.lookalikes import lookalikes
from fundus_viewer.simulation.photographs import Background, Photograph
from fundus_viewer.simulation.texture import Canvas
from fundus_viewer.simulation.tissue import Tissue
from fundus_viewer.study.terms import Modality

REAL_SHARE = {Modality.NIR: 0.45, Modality.FAF: 0.4, Modality.CFP: 0.6}
"""How often an eye is built on a photograph, where there are any."""

LEAST_COVER = {Modality.NIR: 0.8, Modality.FAF: 0.8, Modality.CFP: 0.35}
"""The share of the canvas that a photograph must cover to be used."""

LAYOUTS = {
    random_lobules: 0.5,
    variants.crowded: 0.2,
    variants.small_central: 0.08,
    variants.around_the_disc: 0.08,
    variants.at_the_edge: 0.14,
}


class ClinicEye(SimulatedEye):
    """`lookalike_share` scales how often it shows what resembles atrophy. `layout` fixes the kind of lesion."""

    def __init__(
        self,
        canvas: Canvas,
        modality: Modality,
        photographs: Sequence[Photograph] = (),
        lookalike_share: float = 1.0,
        layout: Callable[[Canvas], list[Lobule]] | None = None,
    ) -> None:
        self.background = _background(canvas, modality, photographs)
        self._lookalike_share = lookalike_share
        self._layout = layout
        super().__init__(canvas, modality)
        self.frame: Mask = random_frame(canvas, modality)
        if self.background:
            self.frame = self.frame & self.background.frame

    def image(self, appearance: Appearance, flaws: float | None = None, worn: bool = True) -> Pixels:
        """One sitting. Two of the same appearance are retakes: they differ in all but the eye and the frame.

        `flaws` is 1 for a clinic's usual range. Unless `worn`, it gets no blur or grain beyond those.
        """
        c = self.canvas
        has_own_flaws = self.background is not None and self.modality is Modality.CFP
        if flaws is None:
            flaws = c.between(0, 0.9) if has_own_flaws else min(c.between(0.4, 1.4), 1)
        shaded = appearance.log_image + shadows(c, self.modality)
        return overlaid(c, photograph(c, shaded, self.modality, self.frame, flaws), self.modality, self.frame, worn)

    def _draw_anatomy(self) -> Anatomy:
        c = self.canvas
        drawn = random_anatomy(c, twigs=self.background is None and c.chance(0.9))
        if self.background is None:
            return drawn
        disc = self.background.disc
        crescent = c.zeros() - 9
        if c.chance(0.4):
            crescent = disc + c.log_between(0.08, 0.7) * (c.patches(2.5) * 1.4 - 0.3) + 0.02 * c.noise(0.4)
        cup = disc - c.between(0.3, 0.75) + 0.07 * c.noise(0.4)
        return replace(drawn, disc=disc, cup=cup, crescent=crescent, vessels=self.background.vessels)

    def _draw_lesion(self) -> Lesion:
        layout = self._layout or pick(self.canvas.rng, LAYOUTS)
        walls = 0.9 if layout is variants.crowded else 0.55
        return random_lesion(self.canvas, layout, walls, lasting=self.canvas.between(1, 2.2))

    def _draw_tissue(self, lesion: Lesion) -> Tissue:
        c = self.canvas
        tissue = variants.varied_atrophy(c, super()._draw_tissue(lesion), lesion, self.modality)
        if self.background and self.modality is Modality.CFP:
            tissue = _on_colours(c, tissue, self.background)
        added = lookalikes(c, self.anatomy, self.modality, self._lookalike_share)
        if self.background and self.modality is not Modality.CFP:
            added += self.background.texture * c.between(-0.3, 0.9 if self.modality is Modality.NIR else 0.5)
        return replace(tissue, healthy=tissue.healthy + added, atrophic=tissue.atrophic + 0.5 * added)


def clinic_canvas(rng: np.random.Generator, size: int, modality: Modality, off_centre: float = 0.15) -> Canvas:
    """A field of 15° to 55°: on the macula, now and then on the disc, and with chance `off_centre` anywhere near."""
    c = Canvas(rng, size, 1.0)
    wide = c.chance(0.6 if modality is Modality.CFP else 0.3)
    span = c.between(4.4, 16) if wide else c.log_between(5.2, 10)
    if c.chance(off_centre):
        centre = c.between(-0.3, 0.35) * span, c.between(-0.3, 0.3) * span
    elif c.chance(0.16 if modality is Modality.CFP else 0.07):
        centre = c.near(DISC_MM, 0.5)
    else:
        centre = c.near((c.between(-0.3, 0.14 * span), 0), 0.5)
    return Canvas(rng, size, span, centre)


def _background(c: Canvas, modality: Modality, photographs: Sequence[Photograph]) -> Background | None:
    if not photographs or not c.chance(REAL_SHARE[modality]):
        return None
    background = photographs[int(c.rng.integers(len(photographs)))].on(c)
    return background if background.frame.mean() > LEAST_COVER[modality] else None


def _on_colours(c: Canvas, tissue: Tissue, background: Background) -> Tissue:
    """The photograph itself, with the drawn atrophy and perhaps some of the drawn retina's drusen and pigment."""
    healthy = background.log_colour * c.between(0.85, 1.4) + c.sometimes(0.35, 0.3, 1) * tissue.healthy
    macular_pigment = np.stack(
        [blur(channel, 0.25 / c.mm_per_px) - blur(channel, 1.2 / c.mm_per_px) for channel in healthy]
    )
    atrophic = healthy + tissue.atrophic - tissue.healthy - c.between(0, 0.9) * macular_pigment * c.blob((0, 0), 1.8)
    disc = (1 - DISC_TRANSLUCENCY) * healthy
    return replace(tissue, healthy=healthy, atrophic=atrophic, disc=disc, vessels=c.zeros())
