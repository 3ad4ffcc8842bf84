"""The paper's preset: patches of the enhanced green channel."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import cv2
import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor, nn
from torch.nn import functional

from fundus_plugins.disc_unet.planes import whole_field
from fundus_viewer.learning.batches import Pool, crop
from fundus_viewer.learning.loop import Update, begin, fit
from fundus_viewer.learning.unet import UNet, load_weights, ready_unet, weights_of
from fundus_viewer.methods import Array, Card, Example, Model, Scan, Training
from fundus_viewer.methods.toolkit import Window, grey, unit_range

SIDE = 500
PATCH = 300
PATCHES_AN_IMAGE = 50
BATCH = 32
EPOCHS = 30
BETA = 0.9
"""The weight of the disc's pixels in the cross-entropy."""

GAMMA = 1.2
SETTINGS: dict[str, Any] = {"preset": "paper", "unet": {"inputs": 1, "outputs": 1, "widths": [32, 64, 128]}}


def enhanced(scan: Scan, window: Window) -> Array:
    """The green channel after z-scoring, CLAHE and gamma."""
    green = unit_range(window.view(grey(scan.pixels)))
    scores = (green - green.mean()) / (green.std() + 1e-6)
    stretched = np.rint(255 * (scores - scores.min()) / (np.ptp(scores) + 1e-6)).astype(np.uint8)
    return np.asarray(unit_range(cv2.createCLAHE(2.0, (8, 8)).apply(stretched)) ** (1 / GAMMA))


def find(model: Model, scan: Scan) -> tuple[Window, Array]:
    """Each pixel's probability is the mean over the overlapping patches that cover it."""
    window = whole_field(scan, SIDE)
    image = enhanced(scan, window)
    total = np.zeros_like(image)
    count = np.zeros_like(image)
    for y, x in product((0, (SIDE - PATCH) // 2, SIDE - PATCH), repeat=2):
        patch = np.s_[y : y + PATCH, x : x + PATCH]
        total[patch] += expit(ready_unet(model).predict(image[patch][None, None].copy())[0, 0])
        count[patch] += 1
    return window, logit((total / count).clip(1e-4, 1 - 1e-4))[None]


def train(examples: Sequence[Example], start: Model | None, training: Training) -> Model:
    """On all outlines; then, if some are weak and some true, on the true ones."""
    exact = [example for example in examples if example.exact]
    if 0 < len(exact) < len(examples):
        return _fit(exact, _fit(examples, start, training.part(0, 0.9)), training.part(0.9, 1))
    return _fit(examples, start, training)


def _sample(example: Example) -> Array:
    assert example.outline is not None
    window = whole_field(example.scan, SIDE)
    sure = 1 - window.share(example.unsure) if example.unsure is not None else np.ones((SIDE, SIDE))
    return np.stack([enhanced(example.scan, window), window.share(example.outline), sure])


def _fit(examples: Sequence[Example], start: Model | None, training: Training) -> Model:
    device = begin(training)
    network = UNet(**SETTINGS["unet"])
    if start:
        load_weights(network, start)
    else:
        for kernel in (value for value in network.parameters() if value.ndim == 4):
            nn.init.xavier_uniform_(kernel)
    network.to(device)
    pool = Pool([_sample(example) for example in examples], device)

    def draw(count: int) -> Tensor:
        return crop(pool.draw(count), PATCH)

    def loss(batch: Tensor) -> Tensor:
        image, target, sure = batch.split(1, dim=1)
        weight = sure * (BETA * target + (1 - BETA) * (1 - target))
        return functional.binary_cross_entropy_with_logits(network(image), target, weight)

    patches = PATCHES_AN_IMAGE * len(examples)
    steps = training.steps(patches, BATCH, EPOCHS * -(-patches // BATCH))
    update = Update(loss, [torch.optim.Adam(network.parameters(), 1e-3)])
    fit(network, [update], draw, BATCH, steps, training, anneal=False)
    return Model(Card(method="disc-unet", settings=SETTINGS), weights_of(network))
