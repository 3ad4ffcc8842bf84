"""Training data that lives on the device, and its augmentation there.

A sample is one stack of planes: the network's inputs, then its targets, then each target's weight.
"""

import itertools
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fundus_viewer.arrays import Array
from fundus_viewer.execution.threads import in_threads


class Pool:
    """Samples of one size, drawn at random."""

    def __init__(self, samples: Iterable[Array], device: torch.device) -> None:
        self._device = device
        self.samples = [self._stored(sample) for sample in samples]

    def _stored(self, sample: Array) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(sample)).half().to(self._device)

    def add(self, sample: Array) -> None:
        self.samples.append(self._stored(sample))

    def draw(self, count: int) -> Tensor:
        return torch.stack([self.samples[n] for n in torch.randint(len(self.samples), (count,)).tolist()]).float()

    def draw_distinct(self, count: int) -> Tensor:
        """None of them twice, and so no more than there are."""
        return torch.stack([self.samples[n] for n in torch.randperm(len(self.samples))[:count]]).float()


class Stream(Pool):
    """A pool that replaces its oldest samples, so that each is drawn `uses` times on average."""

    def __init__(self, make: Callable[[], Array], device: torch.device, uses: float, capacity: int = 800) -> None:
        super().__init__((make() for _ in range(16)), device)
        self._make = make
        self._uses = uses
        self._capacity = capacity
        self._owed = 0.0

    def draw(self, count: int) -> Tensor:
        self._owed += count / self._uses
        while self._owed >= 1:
            self._owed -= 1
            self.add(self._make())
            del self.samples[: -self._capacity]
        return super().draw(count)


def made_ahead(make: Callable[[np.random.Generator], Array], seed: int, together: int) -> Callable[[], Array]:
    """For a `Stream`: samples that threads have made before they are needed, each thread so many `together`.

    Each sample has a generator of its own, so their sequence follows from the seed, however many threads there are.
    `make` must leave torch's random numbers alone.
    """

    def several(first: int) -> list[Array]:
        return [make(np.random.default_rng([seed, number])) for number in range(first, first + together)]

    return partial(next, itertools.chain.from_iterable(in_threads(several, itertools.count(step=together))))


def uniform(batch: Tensor, low: float, high: float) -> Tensor:
    """One random number for each sample, shaped to multiply its planes."""
    return torch.empty(len(batch), 1, 1, 1, device=batch.device).uniform_(low, high)


def flip(batch: Tensor) -> Tensor:
    """Mirror each sample at random: left and right eyes, and upper and lower halves, look alike."""
    turns = ((), (1,), (2,), (1, 2))
    chosen = torch.randint(4, (len(batch),)).tolist()
    return torch.stack([sample.flip(turns[n]) for sample, n in zip(batch, chosen, strict=True)])


def crop(batch: Tensor, side: int) -> Tensor:
    """A square of `side` pixels from anywhere in each sample."""
    corners = torch.randint(min(batch.shape[2:]) - side + 1, (len(batch), 2)).tolist()
    return torch.stack([sample[:, y : y + side, x : x + side] for sample, (y, x) in zip(batch, corners, strict=True)])


def warp(batch: Tensor, side: int, zoom: tuple[float, float], turn: float, shift: float) -> Tensor:
    """Random square windows of `side` pixels, each `zoom` of the sample across.

    `turn` is the largest rotation in radians, and `shift` the largest offset in half samples. What lies
    beyond a sample is 0 on every plane, so it has no weight.
    """
    scale = uniform(batch, *zoom).flatten()
    angle = uniform(batch, -turn, turn).flatten()
    dx, dy = (uniform(batch, -shift, shift).flatten() for _ in "xy")
    cos = scale * angle.cos()
    sin = scale * angle.sin()
    matrices = torch.stack([cos, -sin, dx, sin, cos, dy], dim=1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, [len(batch), 1, side, side], align_corners=False)
    return functional.grid_sample(batch, grid, align_corners=False)


def outline_loss(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """The mean of `outline_losses`."""
    return outline_losses(logits, target, weight).mean()


def outline_losses(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    """For each sample, cross-entropy plus a soft Dice loss that stays defined for an image with nothing in it."""
    entropy = functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="none").mean((1, 2, 3))
    probability = logits.sigmoid()
    missed = ((probability - target).square() * weight).sum((2, 3))
    size = ((probability.square() + target.square()) * weight).sum((2, 3))
    return entropy + 0.5 * (missed / (size + 0.004 * logits[0, 0].numel())).mean(1)
