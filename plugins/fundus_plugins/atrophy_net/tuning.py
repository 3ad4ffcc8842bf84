"""Fine-tune the atrophy network on a reader's outlines."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from fundus_plugins.atrophy_net.corrections import disagreement
from fundus_plugins.atrophy_net.planes import CONTRAST_PLANES, INPUTS, PROMPT_PLANES, SIDE
from fundus_plugins.atrophy_net.samples import SHARES, reader_sample, simulated_retakes
from fundus_viewer.learning.batches import Pool, Stream, flip, made_ahead, outline_loss, uniform, warp
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.unet import UNet, load_weights, ready_unet, weights_of
from fundus_viewer.methods import Array, Card, Example, Modality, Model, Training
from fundus_viewer.simulation.chance import pick

BATCH = 4
RATE = 8e-4
LEAST_STEPS = 60
MOST_STEPS = 600
STEPS_AN_IMAGE = 3
"""Each image is then seen six times."""

TAUGHT_WEIGHT = 1.5
UNTAUGHT_WEIGHT = 8.0
"""Of a simulated pixel, against a reader's. A modality that has labels is to change, and the others are to stay."""


def fine_tune(examples: Iterable[Example], start: Model, training: Training) -> Model:
    """Half of each batch is simulated and labelled by `start` itself, so that what it knew is not forgotten."""
    training = replace(training, mixed_on_processor=True)
    parent = ready_unet(start)  # before the seed is set, since only its first building draws random numbers
    device = begin(training)
    inputs = start.card.settings["unet"]["inputs"]
    network = UNet(**start.card.settings["unet"])
    load_weights(network, start)
    network.to(device).eval()  # a few images must not shift the normalisation that all modalities share
    pool = Pool([], device)
    weights = dict.fromkeys(Modality, UNTAUGHT_WEIGHT)
    for example in examples:
        if example.outline is not None:
            pool.add(reader_sample(example))
            weights[example.scan.modality] = TAUGHT_WEIGHT
    replayed = made_ahead(partial(_replayed, parent, inputs, weights), training.seed, together=2)
    replay = Stream(replayed, device, uses=2)

    def draw(count: int) -> Tensor:
        real = warp(pool.draw(count - count // 2), SIDE, (0.65, 1.05), 0.15, 0.1)
        real[:, 2:CONTRAST_PLANES] *= uniform(real, 0.6, 1.4)
        real[::2, :CONTRAST_PLANES] *= uniform(real[::2], 0.3, 1)  # other patients' lesions may be much fainter
        real[:, :CONTRAST_PLANES] *= uniform(real, 0.75, 1.3)
        real = flip(real)
        # A simulated eye is left as the parent saw it, so that it pulls only against change.
        return torch.cat([real, replay.draw(count // 2)]) if count > 1 else real

    def loss(batch: Tensor) -> Tensor:
        return outline_loss(network(batch[:, :inputs]), batch[:, -2:-1], batch[:, -1:])

    usual_steps = min(max(STEPS_AN_IMAGE * len(pool.samples), LEAST_STEPS), MOST_STEPS)
    steps = training.steps(len(pool.samples), BATCH // 2, usual_steps)
    fit(network, [Update(loss, muon_with_adam(network, RATE))], draw, BATCH, steps, training)
    return Model(Card(method="atrophy-net", settings=start.card.settings), weights_of(network))


def _replayed(parent: UNet, inputs: int, weights: Mapping[Modality, float], rng: np.random.Generator) -> Array:
    """A simulated eye, now and then with a click, and the parent's own answer as its target."""
    modality = pick(rng, SHARES)
    eye = simulated_retakes(rng, modality, 1)
    planes = eye[:-1]
    sample = np.concatenate([planes, np.zeros((PROMPT_PLANES + 2, SIDE, SIDE), np.float32)])
    with_click = inputs == INPUTS and rng.random() < 0.3
    if with_click and (correction := disagreement(rng, planes, eye[-1], eye[-1] > 0.5)):
        sample = correction.sample()
    sample[-2] = expit(parent.predict(sample[None, :inputs])[0, 0])
    sample[-1] = weights[modality] * planes[-1]
    return sample
