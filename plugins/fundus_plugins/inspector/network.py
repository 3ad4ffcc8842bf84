"""One small network that places the fovea, names the kind of image and judges its flaws."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fundus_viewer.learning.unet import fuse_normalisation, load_weights
from fundus_viewer.methods import Array, Mask, Modality, Model
from fundus_viewer.methods.toolkit import blur_within, grey, log_ratio

SIDE = 256
MULTIPLE = 32
CELL = 8
"""Each square of so many pixels votes on where the fovea is."""

INPUTS = 6
WIDTHS = (16, 24, 48, 80, 112)
KINDS = (Modality.NIR, Modality.FAF, Modality.CFP, None)
"""None is a picture of no retina."""

FLAWS = 3
NEIGHBOURHOOD = 3.0
"""The votes that are averaged lie within about so many cells of the best supported place."""


def image_planes(image: Array, inside: Mask) -> Array:
    """Brightness, its detail, two colour differences, the exposure, and where the field ends.

    The network is not told the modality.
    """
    channels = log_ratio(image, inside)
    planes = np.zeros((INPUTS, *inside.shape), np.float32)
    brightness = channels[len(channels) // 2]
    planes[0] = 1.5 * brightness
    planes[1] = np.tanh(5 * (brightness - blur_within(brightness, inside, 3))) * 2 * inside
    if len(channels) == 3:
        planes[2] = 3 * (channels[0] - brightness)
        planes[3] = (image[..., 0] - image[..., 2]) / (image[..., 0] + image[..., 2] + 0.02) * inside
    planes[4] = (2 * grey(image) - 1) * inside
    planes[5] = inside
    return planes


class Answers(NamedTuple):
    """For a batch. Places are (x, y) in the input's pixels."""

    support: Tensor
    """(batch, cells): the log of each cell's share of the say."""
    votes: Tensor
    """(batch, cells, 2)."""
    fovea: Tensor
    log_error: Tensor
    """The log of the expected distance to the true fovea."""
    kinds: Tensor
    """Logits, in the order of `KINDS`."""
    flaws: Tensor
    """Blur, fading and grain, on the scales of `samples.flaw_scores`."""


def _layer(inputs: int, width: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, width, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True))


def cell_centres(rows: int, columns: int, device: torch.device) -> Tensor:
    """(cells, 2), for an input of so many pixels."""
    down, across = (torch.arange(length // CELL, device=device) * CELL + (CELL - 1) / 2 for length in (rows, columns))
    return torch.cartesian_prod(down, across).flip(1)


class Network(nn.Module):
    """An encoder to 1/32 of the image, and a decoder back to 1/8. Rows and columns must be multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        eighth, sixteenth, deepest = WIDTHS[2:]
        self.stem = _layer(INPUTS, WIDTHS[0], 2)
        self.down = nn.ModuleList(nn.Sequential(_layer(a, b, 2), _layer(b, b)) for a, b in pairwise(WIDTHS))
        self.context = _layer(deepest, deepest, dilation=2)
        self.narrow = nn.ModuleList([_layer(deepest, sixteenth), _layer(sixteenth, eighth)])
        self.up = nn.ModuleList([_layer(sixteenth, sixteenth), _layer(eighth, eighth)])
        self.last_votes = nn.Conv2d(eighth, 3, 1)
        self.last_error = nn.Sequential(nn.Linear(eighth + 2, 32), nn.ReLU(), nn.Linear(32, 1))
        pooled = sum(WIDTHS[1:]) + deepest
        self.last_whole = nn.Sequential(nn.Linear(pooled, 96), nn.ReLU(), nn.Linear(96, len(KINDS) + FLAWS))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Answers:
        features = self.stem(images.contiguous(memory_format=torch.channels_last))
        levels = []
        for block in self.down:
            features = block(features)
            levels.append(features)
        features = deepest = features + self.context(features)
        for narrow, up, skip in zip(self.narrow, self.up, (levels[2], levels[1]), strict=True):
            features = up(skip + functional.interpolate(narrow(features), scale_factor=2))
        pooled = [_mean_within(level, images[:, -1:]) for level in levels] + [deepest.amax((2, 3)).float()]
        with torch.autocast(images.device.type, enabled=False):
            whole = self.last_whole(torch.cat(pooled, 1))
            places = self._place(features.float(), cell_centres(images.shape[2], images.shape[3], images.device))
        return Answers(*places, whole[:, : len(KINDS)], whole[:, len(KINDS) :])

    def _place(self, features: Tensor, centres: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        cells = self.last_votes(features).flatten(2)
        support = cells[:, 0].log_softmax(1)
        votes = centres + CELL * cells[:, 1:].transpose(1, 2)
        share = support.detach().exp()
        best = centres[share.argmax(1)]
        nearness = -((centres - best[:, None]) / (NEIGHBOURHOOD * CELL)).square().sum(2).square()
        fovea = ((support + nearness.clamp(min=-40)).softmax(1)[..., None] * votes).sum(1)
        scatter = (share * (votes - fovea[:, None]).detach().norm(dim=2)).sum(1, keepdim=True).add(0.5).log()
        entropy = -(share * support.detach()).sum(1, keepdim=True)
        described = (features.detach().flatten(2) * share[:, None]).sum(2)
        log_error = scatter + self.last_error(torch.cat([described, scatter, entropy - 2], 1))
        return support, votes, fovea, log_error[:, 0]


def _mean_within(features: Tensor, inside: Tensor) -> Tensor:
    step = inside.shape[2] // features.shape[2]
    weight = inside[:, :, step // 2 :: step, step // 2 :: step]
    return (features * weight.to(features.dtype)).sum((2, 3), dtype=torch.float32) / (weight.sum((2, 3)) + 1)


@lru_cache(maxsize=1)
def ready_network(model: Model) -> Network:
    network = Network()
    load_weights(network, model)
    fuse_normalisation(network)
    return network
