"""Segmentation by backpropagation (Kanezaki 2018): the third baseline of Royer et al. (2021)."""

from collections.abc import Iterable

from pydantic import Field

from fundus_viewer.methods import Array, ClassParameters, Method, Request, darkest_first, lesion_contrast
from fundus_viewer.methods.toolkit import part

GAIN = 1.7
"""Faint and plain lesion must look alike, or each gets a class of its own."""


class KanezakiParameters(ClassParameters):
    seed: int = Field(default=0, ge=0, le=2**31 - 1, title="Random seed")


class Kanezaki(Method[KanezakiParameters]):
    """A small CNN is trained on each image to agree with itself within SLIC superpixels.

    Its labels merge as it goes, so the number of classes differs between images. `quick` departs from the
    paper's settings with 24 channels for 100, superpixels that follow edges, and a stop at three classes
    or 120 iterations. Both presets drop the classes that hold under 0.2% of the image.
    """

    name = "kanezaki"
    title = "Kanezaki"
    summary = "Trains a small network on each image until a few classes remain."
    version = "2"
    parameters = KanezakiParameters

    def propose(self, request: Request[KanezakiParameters]) -> Iterable[Array]:
        from fundus_plugins.kanezaki.network import RECIPES, SHAPE, segment

        count = len(request.scans)
        recipe = RECIPES[request.parameters.preset]
        for n, scan in enumerate(request.scans):
            image = lesion_contrast(scan, SHAPE, GAIN)
            progress = part(request.progress, n / count, (n + 1) / count)
            yield darkest_first(segment(image, recipe, request.parameters.seed, progress), image)
