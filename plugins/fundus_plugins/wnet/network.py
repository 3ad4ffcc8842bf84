"""Build, train and run the W-net."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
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
CROP = 64
QUICK_STEPS = 150
PAPER_EPOCHS = 250
TUNING_STEPS = 200
GAIN = 1.7
"""Faint and plain lesion must look alike, or the N-cut gives each a class of its own."""


@dataclass(frozen=True)
class Recipe:
    unet: dict[str, Any]
    affinity: Affinity
    rates: tuple[float, float]
    """For the reconstruction and for the N-cut."""


RECIPES = {
    Preset.PAPER: Recipe(
        {"widths": [64, 128, 256, 512, 1024], "separable": True, "dropout": 0.2}, Affinity(1.0), (1e-3, 5e-4)
    ),
    Preset.QUICK: Recipe({"widths": [8, 16, 32]}, Affinity(0.3, 4, 2, 100), (2e-3, 6e-3)),
}


class Network(nn.Module):
    def __init__(self, unet: dict[str, Any]) -> None:
        super().__init__()
        self.encoder = UNet(**unet)
        mirrored: dict[str, Any] = unet | {"inputs": unet["outputs"], "outputs": 1}
        self.decoder = UNet(**mirrored)
        nn.init.zeros_(self.decoder.last[0].get_parameter("bias"))


def updates_of(network: Network, preset: Preset, ncut: Callable[..., Tensor] = soft_ncut) -> list[Update]:
    """The two alternating updates."""
    recipe = RECIPES[preset]
    pooled = {"pooled": True} if preset is Preset.QUICK else {}

    def reconstruction(images: Tensor) -> Tensor:
        rebuilt = network.decoder(network.encoder(images).softmax(1))
        return functional.mse_loss(rebuilt.sigmoid() if preset is Preset.PAPER else rebuilt, images)

    def cut(images: Tensor) -> Tensor:
        classes = functional.avg_pool2d(network.encoder(images).softmax(1), 2)
        return ncut(classes, functional.avg_pool2d(images, 2), recipe.affinity, **pooled)

    return [
        Update(reconstruction, [torch.optim.Adam(network.parameters(), recipe.rates[0])]),
        Update(cut, [torch.optim.Adam(network.encoder.parameters(), recipe.rates[1], weight_decay=1e-5)]),
    ]


def learn_classes(
    scans: Sequence[Scan], preset: Preset, classes: int, start: Model | None, training: Training
) -> Model:
    device = begin(training)
    settings = {"preset": preset, "unet": RECIPES[preset].unet | {"inputs": 1, "outputs": classes}}
    settings = start.card.settings if start else settings
    preset = Preset(str(settings["preset"]))
    network = _network(settings, start, device)
    pool = Pool([_input(scan)[None] for scan in scans], device)
    quick = preset is Preset.QUICK
    steps = training.steps(len(scans), BATCH, QUICK_STEPS if quick else PAPER_EPOCHS * -(-len(scans) // BATCH))

    def draw(count: int) -> Tensor:
        return flip(_crops(pool.draw(count))) if quick else pool.draw_distinct(count)

    fit(network, updates_of(network, preset), draw, BATCH, steps, training, anneal=quick, replayable=True)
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
        samples.append(np.concatenate([*planes, np.broadcast_to(mapped[:, None, None], (count, *SHAPE))]))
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
    fit(network, [update], draw, BATCH, training.steps(len(samples), BATCH, TUNING_STEPS), training, replayable=True)
    return Model(Card(method="wnet", settings=start.card.settings, mappings=start.card.mappings), weights_of(network))


def classify(model: Model, scan: Scan) -> Array:
    logits = ready_unet(model, "encoder.").predict(_input(scan)[None, None])
    return np.asarray(softmax(logits[0], axis=0))


def _input(scan: Scan) -> Array:
    return lesion_contrast(scan, SHAPE, GAIN)


def _network(settings: dict[str, Any], start: Model | None, device: torch.device) -> Network:
    network = Network(settings["unet"])
    if start:
        load_weights(network, start)
    return network.to(device)


def _crops(images: Tensor) -> Tensor:
    """Every other crop is centred on a pixel that is drawn by its distance from the image's usual level."""
    flat = images.flatten(1)
    odds = (flat - flat[:, ::37].median(1, keepdim=True).values).square() + 1e-6
    odds[::2] = 1
    places = torch.multinomial(odds, 1).flatten().tolist()
    corners = (np.clip(np.array(divmod(place, SHAPE[1])) - CROP // 2, 0, SHAPE[0] - CROP) for place in places)
    return torch.stack([image[:, y : y + CROP, x : x + CROP] for image, (y, x) in zip(images, corners, strict=True)])


@torch.no_grad()
def _number_from_darkest(encoder: UNet, images: Sequence[Tensor]) -> None:
    shares = [encoder(image[None].float())[0].softmax(0) for image in images]
    light = torch.stack([(share * image).sum((1, 2)) for share, image in zip(shares, images, strict=True)]).sum(0)
    order = (light / torch.stack(shares).sum((0, 2, 3))).argsort()
    for parameter in encoder.last.parameters():
        parameter.copy_(parameter[order])
