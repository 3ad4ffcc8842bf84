"""Train the shipped weights of the atrophy network."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fundus_plugins.atrophy_net.curriculum import Curriculum, retake_count
from fundus_plugins.atrophy_net.planes import FINE_SIDE, INPUTS, SIDE, UNET
from fundus_plugins.atrophy_net.samples import simulated_retakes
from fundus_viewer.learning.batches import outline_losses
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.unet import UNet, load_weights, weights_of
from fundus_viewer.learning.workers import made_by_processes
from fundus_viewer.methods import Array, Card, Model, Training
from fundus_viewer.simulation import Photograph

BATCH = 12
TURNS = ((SIDE, 1), (SIDE, 1), (FINE_SIDE, 2))
"""Batches take turns at both sizes that the network looks at: the side, and what the batch is divided by."""

RETAKE_WEIGHT = 0.5
BORDER_WEIGHT = 3.0
OUTLIER_LOSS = 1.5
"""Beyond this a sample counts for ever less: some simulated lesions cannot be seen at all."""

RATE = 2e-3


def train_shipped(
    start: Model, photographs: Sequence[Photograph], steps: int, training: Training, keep: Callable[[Model], None]
) -> Model:
    """On from `start`, a model of release 0.1.0. `keep` gets a checkpoint now and then."""
    device = begin(training)
    network = _grown_from(start).to(device)
    rng = np.random.default_rng(training.seed)

    def curriculum_at(side: int) -> Curriculum:
        eyes = made_by_processes(partial(_eye, photographs, side), training.seed + side)
        return Curriculum(lambda: next(eyes)[0].numpy(), rng, device)

    curricula = {side: curriculum_at(side) for side in (SIDE, FINE_SIDE)}
    turns = cycle(TURNS)

    def draw(count: int) -> Tensor:
        side, divisor = next(turns)
        return curricula[side].draw(count // divisor)

    def loss(batch: Tensor) -> Tensor:
        logits = network(batch[:, :INPUTS])
        curricula[batch.shape[-1]].answers = logits[:, 0] > 0
        return _loss(logits, batch[:, -2:-1], batch[:, -1:])

    def model() -> Model:
        return Model(Card(method="atrophy-net", settings={"unet": UNET}), weights_of(network))

    update = Update(loss, muon_with_adam(network, RATE))
    fit(network, [update], draw, BATCH, steps, training, checkpoint=lambda: keep(model()), replayable=True)
    return model()


def _grown_from(start: Model) -> UNet:
    """The input planes that `start` lacks begin with no weight, and the layers that it lacks begin at random."""
    network = UNet(**UNET)
    stem = start.weights["first.0.weight"]
    widened = np.pad(stem, ((0, 0), (0, INPUTS - stem.shape[1]), (0, 0), (0, 0)))
    load_weights(network, Model(start.card, weights_of(network) | start.weights | {"first.0.weight": widened}))
    return network


def _eye(photographs: Sequence[Photograph], side: int, rng: np.random.Generator) -> tuple[Array]:
    return (simulated_retakes(rng, 2, photographs, side),)


def _loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    retakes = (logits.sigmoid() * weight)[: retake_count(len(logits))]
    losses = outline_losses(logits, target, weight * _border_weight(target))
    outlining = OUTLIER_LOSS * torch.log1p(losses / OUTLIER_LOSS)
    return outlining.mean() + RETAKE_WEIGHT * _false_change(retakes[::2], retakes[1::2])


def _border_weight(target: Tensor) -> Tensor:
    """More for a pixel that is unlike most around it, so that thin walls and small foci are not smoothed away."""
    around = functional.avg_pool2d(functional.avg_pool2d(target, 2), 5, 1, 2, count_include_pad=False)
    return 1 + BORDER_WEIGHT * (target - functional.interpolate(around, scale_factor=2, mode="bilinear")).abs()


def _false_change(first: Tensor, second: Tensor) -> Tensor:
    """How far the probabilities of two retakes differ, pixel by pixel and in area, for the size of the lesion."""
    size = (first + second).sum((1, 2, 3)).detach() + 0.02 * first[0].numel()
    difference = first - second
    return ((difference.square().sum((1, 2, 3)) + 0.5 * difference.sum((1, 2, 3)).abs()) / size).mean()
