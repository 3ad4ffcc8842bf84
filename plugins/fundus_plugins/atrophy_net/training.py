"""Train the shipped weights of the atrophy network."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fundus_plugins.atrophy_net.corrections import Correction, disagreement
from fundus_plugins.atrophy_net.planes import CONTRAST_PLANES, IMAGE_PLANES, INPUTS, SIDE, UNET
from fundus_plugins.atrophy_net.samples import SHARES, simulated_retakes
from fundus_viewer.learning.batches import Stream, flip, outline_losses, uniform
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.unet import UNet, load_weights, weights_of
from fundus_viewer.methods import Array, Card, Model, Training
from fundus_viewer.simulation import Photograph
from fundus_viewer.simulation.chance import pick

BATCH = 8
PAIRS = 3
"""Of a batch for the shipped weights, so many pairs are retakes of one eye. The rest are corrections."""

RETAKE_WEIGHT = 0.3
BORDER_WEIGHT = 3.0
OUTLIER_LOSS = 1.5
"""Beyond this a sample counts for ever less: some simulated lesions cannot be seen at all."""

SHIPPED_RATE = 2e-3


def train_shipped(
    start: Model, photographs: Sequence[Photograph], steps: int, training: Training, keep: Callable[[Model], None]
) -> Model:
    """On from `start`, whose missing input planes begin with no weight. `keep` gets a checkpoint now and then."""
    device = begin(training)
    network = UNet(**UNET)
    stem = start.weights["first.0.weight"]
    widened = np.pad(stem, ((0, 0), (0, INPUTS - stem.shape[1]), (0, 0), (0, 0)))
    load_weights(network, Model(start.card, start.weights | {"first.0.weight": widened}))
    network.to(device)
    curriculum = _Curriculum(network, photographs, np.random.default_rng(training.seed), device)

    def model() -> Model:
        return Model(Card(method="atrophy-net", settings={"unet": UNET}), weights_of(network))

    update = Update(curriculum.loss, muon_with_adam(network, SHIPPED_RATE))
    fit(network, [update], curriculum.draw, BATCH, steps, training, checkpoint=lambda: keep(model()))
    return model()


class _Curriculum:
    """Batches of retakes and corrections. The network's answers to one batch are corrected in the next."""

    def __init__(
        self, network: UNet, photographs: Sequence[Photograph], rng: np.random.Generator, device: torch.device
    ) -> None:
        self._network = network
        self._rng = rng
        self._device = device
        self._eyes = Stream(
            lambda: simulated_retakes(rng, pick(rng, SHARES), 2, photographs), device, uses=3.5, capacity=900
        )
        self._outlined: deque[Correction] = deque(maxlen=4 * BATCH)
        self._unfinished: deque[Correction] = deque(maxlen=BATCH)
        self._in_batch: list[Correction] = []

    def draw(self, count: int) -> Tensor:
        eyes = flip(self._eyes.draw(PAIRS))
        batch = eyes.new_zeros(count, INPUTS + 2, SIDE, SIDE)
        retakes = batch[: 2 * PAIRS]
        retakes[:, :IMAGE_PLANES] = eyes[:, :-1].reshape(2 * PAIRS, IMAGE_PLANES, SIDE, SIDE)
        retakes[:, :CONTRAST_PLANES] *= uniform(retakes, 0.7, 1.3)
        retakes[:, -2] = eyes[:, -1].repeat_interleave(2, dim=0)
        retakes[:, -1] = retakes[:, IMAGE_PLANES - 1]
        self._in_batch = [self._next_correction() for _ in range(count - 2 * PAIRS)] if self._outlined else []
        for n, correction in enumerate(self._in_batch, 2 * PAIRS):
            batch[n] = torch.from_numpy(correction.sample()).to(self._device)
        return batch

    def loss(self, batch: Tensor) -> Tensor:
        logits = self._network(batch[:, :INPUTS])
        target = batch[:, -2:-1]
        weight = batch[:, -1:]
        self._remember(batch.cpu().numpy(), (logits[:, 0] > 0).cpu().numpy())
        retakes = (logits.sigmoid() * weight)[: 2 * PAIRS]
        losses = outline_losses(logits, target, weight * _border_weight(target))
        outlining = OUTLIER_LOSS * torch.log1p(losses / OUTLIER_LOSS)
        return outlining.mean() + RETAKE_WEIGHT * _false_change(retakes[::2], retakes[1::2])

    def _remember(self, batch: Array, outlines: Array) -> None:
        for sample, outline in zip(batch[: 2 * PAIRS], outlines, strict=False):
            planes = sample[:IMAGE_PLANES]
            self._outlined.append(Correction(planes, sample[-2], outline & (planes[-1] > 0)))
        for correction, outline in zip(self._in_batch, outlines[2 * PAIRS :], strict=False):
            self._unfinished.append(correction.answered(outline))

    def _next_correction(self) -> Correction:
        """A further click, a first click on the network's own error, or a reader's disagreement."""
        rng = self._rng
        while True:
            chance = rng.random()
            fresh = self._outlined[int(rng.integers(len(self._outlined)))]
            if chance < 0.33 and self._unfinished:
                correction = self._unfinished.pop().clicked(rng)
            elif chance < 0.58:
                correction = fresh.clicked(rng)
            else:
                correction = disagreement(rng, fresh.planes, fresh.target, fresh.outline)
            if correction:
                return correction


def _border_weight(target: Tensor) -> Tensor:
    """More for a pixel that is unlike most around it, so that thin walls and small foci are not smoothed away."""
    around = functional.avg_pool2d(functional.avg_pool2d(target, 2), 5, 1, 2, count_include_pad=False)
    return 1 + BORDER_WEIGHT * (target - functional.interpolate(around, scale_factor=2, mode="bilinear")).abs()


def _false_change(first: Tensor, second: Tensor) -> Tensor:
    """How far the probabilities of two retakes differ, pixel by pixel and in area, for the size of the lesion."""
    size = (first + second).sum((1, 2, 3)).detach() + 0.02 * first[0].numel()
    difference = first - second
    return ((difference.square().sum((1, 2, 3)) + 0.5 * difference.sum((1, 2, 3)).abs()) / size).mean()
