"""Run and train the atrophy network."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from fundus_plugins.atrophy_net.planes import FINE_SIDE, IMAGE_PLANES, MULTIPLE, SIDE, UNET, click_planes, image_planes
from fundus_plugins.atrophy_net.samples import reader_sample, simulated_sample
from fundus_viewer.imaging.basics import resize
from fundus_viewer.learning.batches import Pool, Stream, flip, outline_loss, uniform, warp
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.unet import UNet, load_weights, ready_unet, weights_of
from fundus_viewer.methods import Array, Card, Click, Example, Model, Scan, Training
from fundus_viewer.study.frames import move

BATCH = 8
TUNING_STEPS = 110
MEMORY = 2
"""The weight of a simulated pixel in fine-tuning, against a reader's."""


def predict(model: Model, scan: Scan, click: Click | None = None) -> Array:
    """The mean of two looks, one of them turned and, where the image has the detail, closer.

    A click must answer at once, so it gets a single look.
    """
    if click:
        return _look(model, scan, SIDE, click)[None]
    closer = _look(model, scan, FINE_SIDE if max(scan.field.shape) >= FINE_SIDE else SIDE, turned=True)
    return np.asarray((closer + resize(_look(model, scan, SIDE), closer.shape))[None] / 2)


def _look(model: Model, scan: Scan, side: int, click: Click | None = None, turned: bool = False) -> Array:
    shape = scan.field.view_shape(side, MULTIPLE)
    click = click and Click(*move(np.linalg.inv(scan.field.to_file(shape)), click[:2]), click.inside)
    planes = np.concatenate([image_planes(scan, shape), click_planes(click, shape)])
    axes = (-2, -1) if turned else ()
    logits = ready_unet(model).predict(np.flip(planes, axes)[None].copy())
    return np.asarray(expit(np.flip(logits[0, 0], axes)))


def train_shipped(steps: int, start: Model | None, training: Training) -> Model:
    """From simulated eyes alone: from nothing, or on from `start` with subtler samples at a lower rate."""
    device, rng = begin(training), np.random.default_rng(training.seed)
    stream = Stream(lambda: simulated_sample(rng, subtle=start is not None), device, uses=3.5)
    network = UNet(**UNET)
    if start:
        load_weights(network, start)
    return _fit(network.to(device), stream.draw, steps, 2.5e-3 if start else 5e-3, training)


def fine_tune(examples: Iterable[Example], start: Model, training: Training) -> Model:
    """Half of each batch is simulated and labelled by `start` itself, so that what it knew is not forgotten."""
    device, rng = begin(training), np.random.default_rng(training.seed)
    network = UNet(**start.card.settings["unet"])
    load_weights(network, start)
    network.to(device).eval()  # a few images must not shift the normalisation that all modalities share
    pool = Pool([reader_sample(example) for example in examples if example.outline is not None], device)

    def remembered() -> Array:
        sample = simulated_sample(rng)
        sample[-2] = expit(ready_unet(start).predict(sample[None, :-2])[0, 0])
        sample[-1] *= MEMORY
        return sample

    stream = Stream(remembered, device, uses=4)

    def draw(count: int) -> Tensor:
        real = warp(pool.draw(count - count // 2), SIDE, (0.65, 1.05), 0.15, 0.1)
        real[:, 2:IMAGE_PLANES] *= uniform(real, 0.6, 1.4)
        real[::2, :IMAGE_PLANES] *= uniform(real[::2], 0.3, 1)  # other patients' lesions may be much fainter
        return torch.cat([real, stream.draw(count // 2)]) if count > 1 else real

    return _fit(network, draw, training.steps(len(pool.samples), BATCH // 2, TUNING_STEPS), 1.3e-3, training)


def _fit(network: UNet, draw: Callable[[int], Tensor], steps: int, rate: float, training: Training) -> Model:
    def varied(count: int) -> Tensor:
        batch = flip(draw(count))
        batch[:, :IMAGE_PLANES] *= uniform(batch, 0.75, 1.3)
        return batch

    def loss(batch: Tensor) -> Tensor:
        return outline_loss(network(batch[:, :-2]), batch[:, -2:-1], batch[:, -1:])

    fit(network, [Update(loss, muon_with_adam(network, rate))], varied, BATCH, steps, training)
    return Model(Card(method="atrophy-net", settings={"unet": UNET}), weights_of(network))
