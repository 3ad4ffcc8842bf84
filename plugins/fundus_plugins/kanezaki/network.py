"""Train Kanezaki's network on one image."""

from dataclasses import dataclass
from functools import partial

import torch
from skimage.segmentation import slic
from torch import Tensor, nn
from torch.nn import functional

from fundus_viewer.learning.devices import with_processor_in_reserve
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.methods import Array, Preset, Training
from fundus_viewer.methods.toolkit import Progress

SHAPE = (256, 256)
SMALLEST_CLASS = 0.002


@dataclass(frozen=True)
class Recipe:
    channels: int
    superpixels: int
    compactness: float
    iterations: int
    fewest_classes: int


RECIPES = {Preset.PAPER: Recipe(100, 10_000, 100, 1000, 2), Preset.QUICK: Recipe(24, 2000, 0.1, 120, 3)}


def network_of(channels: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs in (1, channels):
        layers += [
            nn.Conv2d(inputs, channels, 3, padding=1, padding_mode="replicate"),
            nn.ReLU(True),
            nn.BatchNorm2d(channels),
        ]
    network = nn.Sequential(*layers, nn.Conv2d(channels, channels, 1), nn.BatchNorm2d(channels))
    return network.to(memory_format=torch.channels_last)


def superpixels_of(image: Array, recipe: Recipe) -> Tensor:
    return torch.from_numpy(slic(image, recipe.superpixels, recipe.compactness, channel_axis=None, start_label=0))


def majority(labels: Tensor, superpixels: Tensor, count: int, regions: int) -> Tensor:
    """Give every pixel the commonest of the `count` labels in its superpixel, of which there are `regions`."""
    votes = _counts((superpixels * count + labels).flatten(), regions * count)
    return votes.view(-1, count).argmax(1)[superpixels]


def _counts(values: Tensor, length: int) -> Tensor:
    """Like `torch.bincount`, which on a card waits to learn the largest value."""
    return values.new_zeros(length).scatter_add_(0, values, torch.ones_like(values))


def scores_of(network: nn.Module, image: Tensor) -> Tensor:
    """(pixels, labels)."""
    scores: Tensor = network(image)
    return scores[0].permute(1, 2, 0).flatten(0, 1)


def segment(image: Array, recipe: Recipe, seed: int, progress: Progress) -> Array:
    """The probabilities of the classes that remain: at least two."""
    training = Training(seed=seed, progress=progress)
    return with_processor_in_reserve(partial(_segment, image, recipe, training), training.device)


def _segment(image: Array, recipe: Recipe, training: Training) -> Array:
    """The host waits for the device only to see whether it may stop, once a step."""
    device = begin(training)
    network = network_of(recipe.channels).to(device)
    superpixels = superpixels_of(image, recipe).flatten().to(device)
    regions = int(superpixels.max()) + 1
    batch = torch.from_numpy(image)[None, None].to(device)
    sizes = torch.ones(recipe.channels)

    def loss(data: Tensor) -> Tensor:
        nonlocal sizes
        scores = scores_of(network, data)
        target = majority(scores.detach().argmax(1), superpixels, recipe.channels, regions)
        sizes = _counts(target, recipe.channels) / len(target)
        return functional.cross_entropy(scores, target)

    def classes() -> int:
        return int((sizes >= SMALLEST_CLASS).sum())

    def few_enough() -> bool:
        return classes() <= recipe.fewest_classes

    update = Update(loss, [torch.optim.SGD(network.parameters(), 0.1, momentum=0.9)])
    fit(network, [update], lambda _: batch, 1, recipe.iterations, training, anneal=False, until=few_enough)
    with torch.no_grad():
        kept = scores_of(network.train(), batch)[:, sizes.topk(max(classes(), 2)).indices]
    return kept.softmax(1).T.reshape(-1, *image.shape).cpu().numpy()
