"""A network that outlines atrophy out of the box. docs/models.md is its model card."""

from collections.abc import Iterable
from functools import cache, partial

from fundus_plugins.atrophy_net.planes import INPUTS
from fundus_resources import WEIGHTS
from fundus_viewer.methods import Array, Example, Method, Model, Parameters, Request, Training


@cache
def shipped() -> Model:
    return Model.load(WEIGHTS / "atrophy-net.safetensors")


class AtrophyNet(Method[Parameters]):
    """A U-net that learned from simulated lesions, and that clicks can steer."""

    name = "atrophy-net"
    title = "Atrophy network"
    summary = "Outlines atrophy at once, with no training and no labels."
    version = "3"
    parameters = Parameters
    evens_light = False
    takes_clicks = True
    uses_facts = False

    def shipped_model(self) -> Model:
        return shipped()

    def propose(self, request: Request[Parameters]) -> Iterable[Array]:
        from fundus_plugins.atrophy_net.network import predict
        from fundus_viewer.learning.parallel import one_to_a_core

        model = request.model or shipped()
        if request.prompts.clicks and model.card.settings["unet"]["inputs"] < INPUTS:
            model = shipped()  # a model of release 0.1.0 cannot see the outline; the shipped one corrects it
        outline = partial(predict, model, prompts=request.prompts)
        return one_to_a_core(outline, request.each_scan(), len(request.scans))

    def train(
        self, examples: Iterable[Example], parameters: Parameters, start: Model | None, training: Training
    ) -> Model:
        from fundus_plugins.atrophy_net.tuning import fine_tune

        return fine_tune(examples, start or shipped(), training)
