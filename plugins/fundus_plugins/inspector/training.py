"""Train the inspector."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fundus_plugins.inspector.network import CELL, KINDS, SIDE, Answers, Network, cell_centres
from fundus_plugins.inspector.samples import Sample, samples
from fundus_viewer.learning.batches import uniform
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.unet import weights_of
from fundus_viewer.methods import Card, Model, Training
from fundus_viewer.simulation import Photograph

BATCH = 16
FRESH_A_BATCH = 3
POOL = 4000
RATE = 4e-3
CROPS = (160, 192, 192, 224, 256)
"""The sides of the windows that batches are cut to. They also put the fovea off centre."""


def train_shipped(
    photographs: Sequence[Photograph], steps: int, training: Training, keep: Callable[[Model], None]
) -> Model:
    """From nothing. `keep` gets a checkpoint now and then."""
    device = begin(training)
    rng = np.random.default_rng(training.seed)
    network = Network().to(device)
    batches = _Batches(samples(rng, photographs), rng, device)

    def loss(images: Tensor) -> Tensor:
        return _loss(network(images), images.shape[-1], batches.foveas, batches.kinds, batches.flaws)

    def model() -> Model:
        return Model(Card(method="inspector"), weights_of(network))

    update = Update(loss, muon_with_adam(network, RATE))
    fit(network, [update], batches.draw, BATCH, steps, training, checkpoint=lambda: keep(model()))
    return model()


class _Batches:
    """Mirrored windows on a pool of recent samples. The attributes hold the truth about the last batch."""

    def __init__(self, source: Iterator[Sample], rng: np.random.Generator, device: torch.device) -> None:
        self._source = source
        self._rng = rng
        self._device = device
        self._pool: deque[tuple[Tensor, Sample]] = deque(maxlen=POOL)
        self._refresh(8 * BATCH)
        self.foveas = self.kinds = self.flaws = torch.zeros(0)

    def _refresh(self, count: int) -> None:
        for sample in islice(self._source, count):
            self._pool.append((torch.from_numpy(sample.planes).half(), sample._replace(planes=np.zeros(0))))

    def draw(self, count: int) -> Tensor:
        self._refresh(FRESH_A_BATCH)
        side = int(self._rng.choice(CROPS))
        chosen = [self._pool[n] for n in self._rng.integers(len(self._pool), size=count)]
        windows, foveas = zip(*(self._window(planes, sample, side) for planes, sample in chosen), strict=True)
        self.foveas = torch.stack(foveas).to(self._device)
        self.kinds = torch.tensor([sample.kind for _, sample in chosen], device=self._device)
        self.flaws = torch.from_numpy(np.stack([sample.flaws for _, sample in chosen])).to(self._device)
        images = torch.stack(windows).to(self._device).float()
        images[:, :3] *= uniform(images, 0.85, 1.2)
        return images

    def _window(self, planes: Tensor, sample: Sample, side: int) -> tuple[Tensor, Tensor]:
        left, top = self._rng.integers(SIDE - side + 1, size=2)
        window = planes[:, top : top + side, left : left + side]
        fovea = torch.tensor(sample.fovea - (left, top), dtype=torch.float32)
        for coordinate, axis in ((0, 2), (1, 1)):
            if self._rng.random() < 0.5:
                window = window.flip(axis)
                fovea[coordinate] = side - 1 - fovea[coordinate]
        return window, fovea


def _loss(answers: Answers, side: int, foveas: Tensor, kinds: Tensor, flaws: Tensor) -> Tensor:
    is_retina = (kinds != KINDS.index(None)).float()
    centres = cell_centres(side, side, foveas.device)
    nearest_in_view = foveas.clamp(0, side - 1)
    wanted = (-(centres - nearest_in_view[:, None]).square().sum(2) / (0.9 * CELL) ** 2).clamp(min=-40).softmax(1)
    choosing = -(wanted * answers.support).sum(1)
    voting = (wanted * torch.log1p((answers.votes - foveas[:, None]).norm(dim=2) / CELL)).sum(1)
    error = (answers.fovea - foveas).norm(dim=1)
    placing = torch.log1p(error / 3)
    doubting = answers.log_error + error.detach() / answers.log_error.exp()  # the likelihood of a gamma distribution
    judging = (answers.flaws - flaws).square().sum(1)  # a mean, unlike a median, moves with slight flaws too
    of_retinas = is_retina * (0.6 * choosing + voting + 0.9 * placing + 0.3 * doubting + 1.5 * judging)
    total: Tensor = of_retinas.mean() + functional.cross_entropy(answers.kinds, kinds, label_smoothing=0.01)
    return total
