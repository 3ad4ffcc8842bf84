"""The optic-disc network of Lu and Chen (2020). docs/models.md is the shipped model's card."""

from collections.abc import Iterable
from functools import cache, partial

from pydantic import Field

from fundus_resources import WEIGHTS
from fundus_viewer.methods import Array, Example, Method, Model, Preset, PresetParameters, Request, Target, Training


@cache
def shipped() -> Model:
    return Model.load(WEIGHTS / "disc-unet.safetensors")


class DiscParameters(PresetParameters):
    crf: bool = Field(default=True, title="Snap to edges", description="Refine the outline with a dense CRF.")


class DiscUNet(Method[DiscParameters]):
    """A U-net that learns from outlines made from boxes, from true outlines, or from both.

    `paper` has the published preprocessing, patches, weighted loss and overlapping prediction. It departs
    where the paper is silent (widths 32 to 128, gamma 1.2, the CRF's settings), and holds images out by
    the workflow's gate instead of taking the last tenth. `quick` sees all colours, finds the disc in the
    whole field, and outlines it in a close-up.
    """

    name = "disc-unet"
    title = "Disc network"
    summary = "Finds and outlines the optic disc with no box."
    version = "3"
    target = Target.DISC
    parameters = DiscParameters
    evens_light = False
    uses_facts = False

    def shipped_model(self) -> Model:
        return shipped()

    def propose(self, request: Request[DiscParameters]) -> Iterable[Array]:
        from fundus_plugins.disc_unet.outline import outline_disc
        from fundus_viewer.learning.parallel import one_to_a_core

        outline = partial(outline_disc, request.model or shipped(), crf=request.parameters.crf)
        return one_to_a_core(outline, request.each_scan(), len(request.scans))

    def train(
        self, examples: Iterable[Example], parameters: DiscParameters, start: Model | None, training: Training
    ) -> Model:
        from fundus_plugins.disc_unet import paper, quick_training, samples

        preset = Preset(start.card.settings["preset"]) if start else parameters.preset
        labelled = [samples.reduced(example) for example in examples if example.outline is not None]
        return (paper.train if preset is Preset.PAPER else quick_training.train)(labelled, start, training)
