"""Train the inspector."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fundus_plugins.inspector.network import CELL, FLAWS, KINDS, SIDE, Answers, Network, cell_centres
from fundus_plugins.inspector.samples import samples_of_one_eye
from fundus_viewer.learning.batches import uniform
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.unet import weights_of
from fundus_viewer.learning.workers import made_by_processes
from fundus_viewer.methods import Array, Card, Model, Training
from fundus_viewer.simulation import Photograph

BATCH = 64
EYES_A_BATCH = 2
POOL = 8000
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
    batches = _Batches(made_by_processes(partial(samples_of_one_eye, photographs), training.seed), rng, device)

    def loss(images: Tensor) -> Tensor:
        return _loss(network(images), images.shape[-1], batches.truths[: len(images)])

    def model() -> Model:
        return Model(Card(method="inspector"), weights_of(network))

    update = Update(loss, muon_with_adam(network, RATE))
    fit(network, [update], batches.draw, BATCH, steps, training, checkpoint=lambda: keep(model()), replayable=True)
    return model()


class _Batches:
    """Mirrored windows on a pool of recent samples."""

    def __init__(self, eyes: Iterator[list[Tensor]], rng: np.random.Generator, device: torch.device) -> None:
        self._eyes = eyes
        self._rng = rng
        self._device = device
        self._pool: deque[tuple[Tensor, Array]] = deque(maxlen=POOL)
        self._refresh(BATCH // 2)
        self.truths = torch.zeros(BATCH, 3 + FLAWS, device=device)
        """About the last batch. It stays in one place, where a replayed step finds it."""

    def _refresh(self, count: int) -> None:
        for planes, truths in islice(self._eyes, count):
            self._pool.extend(zip(planes.half().to(self._device), truths.numpy().copy(), strict=True))

    def draw(self, count: int) -> Tensor:
        self._refresh(EYES_A_BATCH)
        side = int(self._rng.choice(CROPS))
        chosen = [self._pool[n] for n in self._rng.integers(len(self._pool), size=count)]
        windows, truths = zip(*(self._window(planes, truth, side) for planes, truth in chosen), strict=True)
        self.truths[:count] = torch.from_numpy(np.stack(truths))
        images = torch.stack(windows).float()
        images[:, :3] *= uniform(images, 0.85, 1.2)
        return images

    def _window(self, planes: Tensor, truth: Array, side: int) -> tuple[Tensor, Array]:
        left, top = self._rng.integers(SIDE - side + 1, size=2).tolist()
        truth = truth.copy()
        truth[:2] -= left, top
        mirrored = [coordinate for coordinate in (0, 1) if self._rng.random() < 0.5]
        truth[mirrored] = side - 1 - truth[mirrored]
        window = planes[:, top : top + side, left : left + side]
        return window.flip([2 - coordinate for coordinate in mirrored]), truth


def _loss(answers: Answers, side: int, truths: Tensor) -> Tensor:
    foveas = truths[:, :2]
    kinds = truths[:, 2].long()
    flaws = truths[:, 3:]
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
