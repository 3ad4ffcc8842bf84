"""Train the quick preset: on a reader's labels, and for the shipped weights."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fundus_plugins.disc_unet.planes import CONTRAST_PLANES, INPUTS, SIDE, WIDTHS
from fundus_plugins.disc_unet.samples import photograph_sample, simulated_sample
from fundus_viewer.learning.batches import Stream, crop, flip, made_ahead, outline_loss, uniform
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.unet import UNet, load_weights, weights_of
from fundus_viewer.methods import Array, Card, Example, Model, Training
from fundus_viewer.simulation import Photograph


class Schedule(NamedTuple):
    steps: int
    rate: float
    batch: int = 8
    uses: float = 2
    """How often a sample is shown, on average."""
    side: int = 128
    """Of the crops, which hold the whole disc of a close-up at two thirds of the cost."""


FROM_NOTHING = Schedule(400, 1e-2)
TUNING = Schedule(200, 1.5e-3)
EXACT_RATE = 5e-4
SHIPPED = Schedule(6500, 3e-3, uses=3, side=SIDE)

CLOSE_SHARE = 0.8
"""Of the windows on a reader's image, so many are close-ups: outlining takes longer to learn than finding."""

REPLAY_SHARE = 0.1
"""Of the samples in fine-tuning, so many are simulated, so that other modalities are not forgotten."""

SETTINGS: dict[str, Any] = {"preset": "quick", "unet": {"inputs": INPUTS, "outputs": 2, "widths": WIDTHS, "stride": 2}}


def train(examples: Sequence[Example], start: Model | None, training: Training) -> Model:
    """On weak and true outlines together; then, if there are both, on the true ones at a lower rate."""
    training = replace(training, mixed_on_processor=True)
    exact = [example for example in examples if example.exact]
    schedule = TUNING if start else FROM_NOTHING
    steps = training.steps(len(examples), schedule.batch, schedule.steps)

    def sampler(chosen: Sequence[Example]) -> Callable[[], Array]:
        def sample(rng: np.random.Generator) -> Array:
            if start and rng.random() < REPLAY_SHARE:
                return simulated_sample(rng)
            return photograph_sample(chosen[int(rng.integers(len(chosen)))], rng, CLOSE_SHARE)

        return made_ahead(sample, training.seed, together=4)

    if 0 < len(exact) < len(examples):
        on_all = schedule._replace(steps=math.ceil(0.9 * steps))
        on_exact = schedule._replace(steps=math.ceil(0.1 * steps), rate=EXACT_RATE)
        model = _fit(sampler(examples), start, on_all, training.part(0, 0.9))
        return _fit(sampler(exact), model, on_exact, training.part(0.9, 1))
    return _fit(sampler(examples), start, schedule._replace(steps=steps), training)


def train_shipped(
    start: Model,
    experts: Sequence[Example],
    model_labelled: Sequence[Example],
    backgrounds: Sequence[Photograph],
    steps: int,
    training: Training,
) -> Model:
    """On from `start`: on simulated eyes in every modality, and on colour photographs in disguises."""
    sample = partial(_shipped_sample, experts, model_labelled, backgrounds, np.random.default_rng(training.seed))
    return _fit(sample, start, SHIPPED._replace(steps=steps), training)


def _shipped_sample(
    experts: Sequence[Example],
    model_labelled: Sequence[Example],
    backgrounds: Sequence[Photograph],
    rng: np.random.Generator,
) -> Array:
    """Model-labelled discs lend their variety to the myopic disguise and to wide views; the experts' set the border."""
    chance = rng.random()
    if chance < 0.34:
        return simulated_sample(rng, backgrounds)
    myopic = chance > 0.6
    by_expert = rng.random() < (0.3 if myopic else 0.85)
    examples = experts if by_expert else model_labelled
    close = 0.5 if myopic else 0.7 if by_expert else 0.0
    return photograph_sample(examples[int(rng.integers(len(examples)))], rng, close, disguise=True, myopic=myopic)


def _fit(sample: Callable[[], Array], start: Model | None, schedule: Schedule, training: Training) -> Model:
    device = begin(training)
    network = UNet(**SETTINGS["unet"])
    if start:
        load_weights(network, start)
    network.to(device)
    stream = Stream(sample, device, schedule.uses, capacity=round(100 * schedule.uses**2))

    def draw(count: int) -> Tensor:
        batch = flip(crop(stream.draw(count), schedule.side))
        batch[:, :CONTRAST_PLANES] *= uniform(batch, 0.65, 1.35)
        batch[:, 2:CONTRAST_PLANES] *= uniform(batch, 0.4, 1.5)
        batch[:, :CONTRAST_PLANES] += uniform(batch, 0, 0.05) * torch.randn_like(batch[:, :1])
        return batch

    def loss(batch: Tensor) -> Tensor:
        return outline_loss(network(batch[:, :INPUTS]), batch[:, -4:-2], batch[:, -2:])

    update = Update(loss, muon_with_adam(network, schedule.rate))
    fit(network, [update], draw, schedule.batch, schedule.steps, training)
    return Model(Card(method="disc-unet", settings=start.card.settings if start else SETTINGS), weights_of(network))
