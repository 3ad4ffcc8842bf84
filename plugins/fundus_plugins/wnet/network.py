"""Build, train and run the W-net."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor, nn
from torch.nn import functional

from fundus_plugins.wnet.ncut import Affinity, soft_ncut
from fundus_viewer.learning.batches import Pool, flip, outline_loss, warp
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.unet import UNet, load_weights, ready_unet, weights_of
from fundus_viewer.methods import Array, Card, Example, Model, Preset, Scan, Training, lesion_classes, lesion_contrast

SHAPE = (256, 256)
BATCH = 8
CROP = 48
CENTRE_SPACING = 5
"""Crops are centred on a grid of so many pixels. It is odd, so that they meet the pooling in every phase."""

QUICK_STEPS = 120
PAPER_EPOCHS = 250
TUNING_STEPS = 200
GAIN = 1.7
"""Faint and plain lesion must look alike, or the N-cut gives each a class of its own."""

PAPER_RATES = (1e-3, 5e-4)
"""For the reconstruction and for the N-cut."""

QUICK_RATE = 6e-3
"""At 1e-2 a class can die out early."""


@dataclass(frozen=True)
class Recipe:
    unet: dict[str, Any]
    affinity: Affinity
    decoder: dict[str, Any] = field(default_factory=dict)
    """Where the decoder's arguments differ from the encoder's."""


RECIPES = {
    Preset.PAPER: Recipe({"widths": [64, 128, 256, 512, 1024], "separable": True, "dropout": 0.2}, Affinity(1.0)),
    Preset.QUICK: Recipe({"widths": [8, 16, 32]}, Affinity(0.3, 4, 2, 100), {"widths": [8, 16], "stride": 2}),
}


class Network(nn.Module):
    def __init__(self, unet: dict[str, Any], decoder: dict[str, Any] | None = None) -> None:
        super().__init__()
        self.encoder = UNet(**unet)
        mirrored: dict[str, Any] = unet | {"inputs": unet["outputs"], "outputs": 1}
        self.decoder = UNet(**mirrored | (decoder or {}))
        nn.init.zeros_(self.decoder.last[0].get_parameter("bias"))


def paper_updates(network: Network, ncut: Callable[[Tensor, Tensor, Affinity], Tensor] = soft_ncut) -> list[Update]:
    """The two alternating updates."""

    def reconstruction(images: Tensor) -> Tensor:
        rebuilt = network.decoder(network.encoder(images).softmax(1))
        return functional.mse_loss(rebuilt.sigmoid(), images)

    def cut(images: Tensor) -> Tensor:
        classes = network.encoder(images).softmax(1)
        return ncut(_halved(classes), _halved(images), RECIPES[Preset.PAPER].affinity)

    return [
        Update(reconstruction, [torch.optim.Adam(network.parameters(), PAPER_RATES[0])]),
        Update(cut, [torch.optim.Adam(network.encoder.parameters(), PAPER_RATES[1], weight_decay=1e-5)]),
    ]


def quick_updates(network: Network) -> list[Update]:
    """One update on the sum of both losses, which then share a pass through the encoder."""

    def loss(images: Tensor) -> Tensor:
        classes = network.encoder(images).softmax(1)
        reconstruction = functional.mse_loss(network.decoder(classes), images)
        cut = soft_ncut(_halved(classes), _halved(images), RECIPES[Preset.QUICK].affinity, pooled=True)
        return reconstruction + cut

    return [Update(loss, [torch.optim.Adam(network.parameters(), QUICK_RATE)])]


def learn_classes(
    scans: Sequence[Scan], preset: Preset, classes: int, start: Model | None, training: Training
) -> Model:
    device = begin(training)
    recipe = RECIPES[preset]
    settings = {"preset": preset, "unet": recipe.unet | {"inputs": 1, "outputs": classes}, "decoder": recipe.decoder}
    settings = start.card.settings if start else settings
    preset = Preset(str(settings["preset"]))
    network = _network(settings, start, device)
    pool = Pool([_input(scan)[None] for scan in scans], device)
    quick = preset is Preset.QUICK
    steps = training.steps(len(scans), BATCH, QUICK_STEPS if quick else PAPER_EPOCHS * -(-len(scans) // BATCH))

    def draw(count: int) -> Tensor:
        return flip(_crops(pool.draw(count))) if quick else pool.draw_distinct(count)

    updates = quick_updates(network) if quick else paper_updates(network)
    fit(network, updates, draw, BATCH, steps, training, anneal=quick)
    _number_from_darkest(network.encoder, pool.samples[:: -(-len(scans) // 16)])
    return Model(Card(method="wnet", settings=settings), weights_of(network))


def learn_outlines(examples: Sequence[Example], start: Model, training: Training) -> Model:
    """Fine-tune the encoder, so that the classes that are mapped to lesion add up to the reader's outlines."""
    device = begin(training)
    network = _network(start.card.settings, start, device)
    count = start.card.settings["unet"]["outputs"]
    samples = []
    for example in (example for example in examples if example.outline is not None):
        mapped = np.isin(range(count), lesion_classes(start.card.mappings, example.scan.modality, count))
        planes = [_input(example.scan)[None], example.targets(SHAPE)]
        planes.append(np.broadcast_to(mapped[:, None, None], (count, *SHAPE)))
        samples.append(np.concatenate(planes))
    pool = Pool(samples, device)

    def loss(batch: Tensor) -> Tensor:
        logits = network.encoder(batch[:, :1])
        mapped = batch[:, 3:].amax((2, 3), keepdim=True) > 0.5
        lesion = logits.masked_fill(~mapped, -1e4).logsumexp(1, keepdim=True)
        rest = logits.masked_fill(mapped, -1e4).logsumexp(1, keepdim=True)
        return outline_loss(lesion - rest, batch[:, 1:2], batch[:, 2:3])

    def draw(size: int) -> Tensor:
        return flip(warp(pool.draw(size), 128, (0.45, 0.55), 0.2, 0.45))

    update = Update(loss, [torch.optim.Adam(network.encoder.parameters(), 3e-3)])
    fit(network, [update], draw, BATCH, training.steps(len(samples), BATCH, TUNING_STEPS), training)
    return Model(Card(method="wnet", settings=start.card.settings, mappings=start.card.mappings), weights_of(network))


def classify(model: Model, scan: Scan) -> Array:
    logits = ready_unet(model, "encoder.").predict(_input(scan)[None, None])
    return np.asarray(softmax(logits[0], axis=0))


def _input(scan: Scan) -> Array:
    return lesion_contrast(scan, SHAPE, GAIN)


def _network(settings: dict[str, Any], start: Model | None, device: torch.device) -> Network:
    """A card without `decoder`, as those of release 0.1.0, has one that mirrors the encoder."""
    network = Network(settings["unet"], settings.get("decoder"))
    if start:
        load_weights(network, start)
    return network.to(device)


def _halved(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 2)


def _crops(images: Tensor) -> Tensor:
    """Every other crop is centred on a pixel that is drawn by its distance from the image's usual level.

    Nothing is read back from the device, so a card need not be waited for.
    """
    coarse = images[:, 0, ::CENTRE_SPACING, ::CENTRE_SPACING]
    levels = coarse.flatten(1)
    usual = levels.sort(1).values[:, levels.shape[1] // 2, None]
    odds = (levels - usual).square() + 1e-6
    odds[::2] = 1
    running = odds.cumsum(1)
    drawn = torch.rand(len(images), 1, device=images.device) * running[:, -1:]
    places = (running < drawn).sum(1)
    rows = _span(CENTRE_SPACING * (places // coarse.shape[2]), images.shape[2])
    columns = _span(CENTRE_SPACING * (places % coarse.shape[2]), images.shape[3])
    numbers = torch.arange(len(images), device=images.device)
    return images[numbers[:, None, None], 0, rows[:, :, None], columns[:, None, :]][:, None]


def _span(centres: Tensor, length: int) -> Tensor:
    """For each centre, the indices of a crop along one side of the image."""
    starts = (centres - CROP // 2).clamp(0, length - CROP)
    return starts[:, None] + torch.arange(CROP, device=centres.device)


@torch.no_grad()
def _number_from_darkest(encoder: UNet, images: Sequence[Tensor]) -> None:
    shares = [encoder(image[None].float())[0].softmax(0) for image in images]
    light = torch.stack([(share * image).sum((1, 2)) for share, image in zip(shares, images, strict=True)]).sum(0)
    order = (light / torch.stack(shares).sum((0, 2, 3))).argsort()
    for parameter in encoder.last.parameters():
        parameter.copy_(parameter[order])
