"""The quick preset: one small U-net that finds the disc in the whole field and outlines it in a close-up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from fundus_plugins.disc_unet.planes import CONTRAST_PLANES, INPUTS, WIDTHS, close_up, whole_field, window_planes
from fundus_plugins.disc_unet.samples import photograph_sample, simulated_sample
from fundus_viewer.learning.batches import Stream, flip, made_ahead, outline_loss, uniform
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.muon import muon_with_adam
from fundus_viewer.learning.unet import UNet, load_weights, ready_unet, weights_of
from fundus_viewer.methods import Array, Card, Example, Mask, Model, Scan, Training
from fundus_viewer.methods.toolkit import Window
from fundus_viewer.simulation import Photograph

BATCH = 8
STEPS = 620
TUNING_STEPS = 250
REPLAY_SHARE = 0.1
"""Of the samples in fine-tuning, so many are simulated, so that other modalities are not forgotten."""

LEAST_DISC_PX = 4
FINE_SIDE = 256
HINT = 0.3
"""The probability at which a place is worth a closer look."""

FITS = 0.1
"""A window fits if its span is within this share of a close-up's."""

SETTINGS: dict[str, Any] = {"preset": "quick", "unet": {"inputs": INPUTS, "outputs": 2, "widths": WIDTHS, "stride": 2}}


def look(model: Model, scan: Scan, window: Window) -> Array:
    """Logits of the disc and its crescent in a window, averaged with those of its half turn."""
    planes = window_planes(scan, window)
    logits = ready_unet(model).predict(np.stack([planes, planes[:, ::-1, ::-1]]))
    mean = (logits[0] + logits[1, :, ::-1, ::-1]) / 2
    return np.asarray(np.where(planes[-1] > 0, mean, -8))


def find(model: Model, scan: Scan) -> tuple[Window, Array] | None:
    """A close-up of the disc with its logits, or None if the field shows no disc.

    In a photograph a dull disc shows only by its vessels, so one that has none at first is searched more finely.
    """
    found = _approach(model, scan, whole_field(scan))
    if found is None and scan.pixels.ndim == 3 and max(scan.field.shape) >= FINE_SIDE:
        return _approach(model, scan, whole_field(scan, FINE_SIDE))
    return found


def _approach(model: Model, scan: Scan, window: Window) -> tuple[Window, Array] | None:
    """Close in on the likeliest disc until the window fits it. A first hint may be weak, but must be borne out."""
    for threshold in (HINT, 0.5):
        logits = look(model, scan, window)
        if (disc := likeliest(expit(logits[0]), threshold)) is None:
            return None
        closer = close_up(disc, window)
        if abs(closer.span / window.span - 1) < FITS:
            return window, logits
        window = closer
    return window, look(model, scan, window)


def likeliest(probability: Array, threshold: float = 0.5) -> Mask | None:
    """The region over the threshold that holds most probability, unless it is a speck."""
    count, regions = cv2.connectedComponents((probability > threshold).view(np.uint8))
    mass = np.bincount(regions.ravel().astype(np.intp), probability.ravel() ** 2)[1:]
    return None if count == 1 or mass.max() < LEAST_DISC_PX else np.asarray(regions == mass.argmax() + 1)


def train(examples: Sequence[Example], start: Model | None, training: Training) -> Model:
    """On weak and true outlines together; then, if there are both, on the true ones at a lower rate."""
    training = replace(training, mixed_on_processor=True)
    exact = [example for example in examples if example.exact]
    steps = training.steps(len(examples), BATCH, TUNING_STEPS if start else STEPS)

    def sampler(chosen: Sequence[Example]) -> Callable[[], Array]:
        def sample(rng: np.random.Generator) -> Array:
            if start and rng.random() < REPLAY_SHARE:
                return simulated_sample(rng)
            return photograph_sample(chosen[int(rng.integers(len(chosen)))], rng, close=0.65)

        return made_ahead(sample, training.seed, together=BATCH)

    rate = 1.5e-3 if start else 6e-3
    if 0 < len(exact) < len(examples):
        model = _fit(sampler(examples), start, -(-steps * 9 // 10), rate, 1, training.part(0, 0.9))
        return _fit(sampler(exact), model, -(-steps // 10), 5e-4, 1, training.part(0.9, 1))
    return _fit(sampler(examples), start, steps, rate, 1, training)


def train_shipped(
    start: Model,
    experts: Sequence[Example],
    model_labelled: Sequence[Example],
    backgrounds: Sequence[Photograph],
    steps: int,
    training: Training,
) -> Model:
    """On from `start`: on simulated eyes in every modality, and on colour photographs in disguises.

    Model-labelled discs lend their variety to the myopic disguise and to wide views; the experts' set the border.
    """
    rng = np.random.default_rng(training.seed)

    def sample() -> Array:
        chance = rng.random()
        if chance < 0.34:
            return simulated_sample(rng, backgrounds)
        myopic = chance > 0.6
        by_expert = rng.random() < (0.3 if myopic else 0.85)
        examples = experts if by_expert else model_labelled
        close = 0.5 if myopic else 0.7 if by_expert else 0.0
        return photograph_sample(examples[int(rng.integers(len(examples)))], rng, close, disguise=True, myopic=myopic)

    return _fit(sample, start, steps, 3e-3, 3, training)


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
        batch[:, :CONTRAST_PLANES] *= uniform(batch, 0.65, 1.35)
        batch[:, 2:CONTRAST_PLANES] *= uniform(batch, 0.4, 1.5)
        batch[:, :CONTRAST_PLANES] += uniform(batch, 0, 0.05) * torch.randn_like(batch[:, :1])
        return batch

    def loss(batch: Tensor) -> Tensor:
        return outline_loss(network(batch[:, :INPUTS]), batch[:, -4:-2], batch[:, -2:])

    fit(network, [Update(loss, muon_with_adam(network, rate))], draw, BATCH, steps, training, replayable=True)
    return Model(Card(method="disc-unet", settings=start.card.settings if start else SETTINGS), weights_of(network))
