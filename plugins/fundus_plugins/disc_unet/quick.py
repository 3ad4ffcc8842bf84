"""The quick preset: one small U-net that finds the disc in the whole field and outlines it in a close-up."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from fundus_plugins.disc_unet.planes import IMAGE_PLANES, INPUTS, WIDTHS, close_up, whole_field, window_planes
from fundus_plugins.disc_unet.samples import photograph_sample, simulated_sample
from fundus_viewer.arrays import Array, Mask
from fundus_viewer.imaging.scan import Scan
from fundus_viewer.imaging.window import Window
from fundus_viewer.learning.batches import Stream, flip, outline_loss, uniform
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.model import Card, Model
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.training import Training
from fundus_viewer.learning.unet import UNet, load_weights, ready_unet, weights_of
from fundus_viewer.methods.interface import Example

BATCH = 8
SETTINGS: dict[str, Any] = {"preset": "quick", "unet": {"inputs": INPUTS, "outputs": 2, "widths": WIDTHS, "stride": 2}}


def look(model: Model, scan: Scan, window: Window) -> Array:
    """Logits of the disc and its crescent in a window, averaged with those of its half turn."""
    planes = window_planes(scan, window)
    logits = ready_unet(model).predict(np.stack([planes, planes[:, ::-1, ::-1]]))
    return np.where(planes[-1] > 0, (logits[0] + logits[1, :, ::-1, ::-1]) / 2, -8)


def find(model: Model, scan: Scan) -> tuple[Window, Array] | None:
    """A close-up of the disc with its logits, or None if the field shows no disc."""
    window = whole_field(scan)
    for threshold in (0.3, 0.5):
        logits = look(model, scan, window)
        if (disc := likeliest(expit(logits[0]), threshold)) is None:
            return None
        closer = close_up(disc, window)
        if 0.9 < closer.span / window.span < 1.1:
            return window, logits
        window = closer
    return window, look(model, scan, window)


def likeliest(probability: Array, threshold: float = 0.5) -> Mask | None:
    count, regions = cv2.connectedComponents((probability > threshold).view(np.uint8))
    mass = np.bincount(regions.ravel(), probability.ravel() ** 2)[1:]
    return None if count == 1 or mass.max() < 4 else np.asarray(regions == mass.argmax() + 1)


def train(examples: Sequence[Example], start: Model | None, training: Training) -> Model:
    """On weak and true outlines together; then, if there are both, on the true ones at a lower rate."""
    rng, exact = np.random.default_rng(training.seed), [example for example in examples if example.exact]
    steps = training.steps(len(examples), BATCH, 250 if start else 620)

    def sampler(chosen: Sequence[Example]) -> Callable[[], Array]:
        def sample() -> Array:
            if start and rng.random() < 0.1:
                return simulated_sample(rng)
            return photograph_sample(chosen[int(rng.integers(len(chosen)))], rng, close=0.65)

        return sample

    rate = 1.5e-3 if start else 6e-3
    if 0 < len(exact) < len(examples):
        model = _fit(sampler(examples), start, -(-steps * 9 // 10), rate, 1, training.part(0, 0.9))
        return _fit(sampler(exact), model, -(-steps // 10), 5e-4, 1, training.part(0.9, 1))
    return _fit(sampler(examples), start, steps, rate, 1, training)


def train_shipped(photographs: Sequence[Example], steps: int, training: Training) -> Model:
    """From simulated eyes in every modality, and from colour photographs in disguises."""
    rng = np.random.default_rng(training.seed)

    def sample() -> Array:
        if rng.random() < 0.5:
            return simulated_sample(rng)
        return photograph_sample(photographs[int(rng.integers(len(photographs)))], rng, close=0.62, disguise=True)

    return _fit(sample, None, steps, 5e-3, 3, training).described(settings=SETTINGS | {"crescent": True})


def _fit(
    sample: Callable[[], Array], start: Model | None, steps: int, rate: float, uses: float, training: Training
) -> Model:
    device = begin(training)
    network = UNet(**SETTINGS["unet"])
    if start:
        load_weights(network, start)
    network.to(device)
    stream = Stream(sample, device, uses, capacity=round(100 * uses**2))

    def draw(count: int) -> Tensor:
        batch = flip(stream.draw(count))
        batch[:, :IMAGE_PLANES] *= uniform(batch, 0.65, 1.35)
        batch[:, 2:IMAGE_PLANES] *= uniform(batch, 0.4, 1.5)
        batch[:, :IMAGE_PLANES] += uniform(batch, 0, 0.05) * torch.randn_like(batch[:, :1])
        return batch

    def loss(batch: Tensor) -> Tensor:
        return outline_loss(network(batch[:, :INPUTS]), batch[:, -4:-2], batch[:, -2:])

    fit(network, [Update(loss, muon_with_adam(network, rate))], draw, BATCH, steps, training)
    return Model(Card(method="disc-unet", settings=start.card.settings if start else SETTINGS), weights_of(network))
