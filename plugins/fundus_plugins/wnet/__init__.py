"""The W-net of Royer et al. (2021), which needs no labels."""

from collections.abc import Iterable
from functools import partial

from pydantic import Field

from fundus_viewer.methods import Array, ClassParameters, Example, Method, Model, Request, Training


class WNetParameters(ClassParameters):
    classes: int = Field(default=3, ge=2, le=8, title="Classes")
    seed: int = Field(default=0, ge=0, le=2**31 - 1, title="Random seed")


class WNet(Method[WNetParameters]):
    """An encoder U-net sorts pixels into classes, from which a decoder U-net must rebuild the image.

    In the paper each step updates both on the reconstruction error, then the encoder on a soft N-cut.

    Departures from the paper, in both presets:

    - The input is `lesion_contrast`: our own joint light correction, with each pixel measured against the
      retina and the lesion near it, vessels closed, and the disc, the frame and glare set to healthy retina.
    - The N-cut's affinity is global and on intensity alone, which is what the authors' code amounts to,
      and it is summed over intensity bins, so its cost is linear in the pixels.
    - Classes are renumbered from the darkest.

    And in the `quick` preset:

    - Widths of 8 to 32 without dropout, on flipped 48² crops, for a fixed number of steps with a falling rate.
    - A smaller decoder, and one update a step on the sum of both losses.
    - A narrower intensity affinity, and a local term that keeps neighbours of like brightness together.
    - Half of the crops are centred on pixels far from healthy retina, and the N-cut is taken over the
      whole batch, so that a crop without lesion is not split in three.
    """

    name = "wnet"
    title = "W-net"
    summary = "Learns three classes from the images alone; you say which is lesion."
    version = "2"
    parameters = WNetParameters

    def propose(self, request: Request[WNetParameters]) -> Iterable[Array]:
        from fundus_plugins.wnet.network import classify

        assert request.model is not None
        return (classify(request.model, scan) for scan in request.each_scan())

    def train(
        self, examples: Iterable[Example], parameters: WNetParameters, start: Model | None, training: Training
    ) -> Model:
        from fundus_plugins.wnet.network import learn_classes, learn_outlines
        from fundus_viewer.learning.devices import with_processor_in_reserve

        examples = list(examples)
        if start and any(example.outline is not None for example in examples):
            learn = partial(learn_outlines, examples, start, training)
        else:
            scans = [example.scan for example in examples]
            learn = partial(learn_classes, scans, parameters.preset, parameters.classes, start, training)
        return with_processor_in_reserve(learn, training.device)
