"""A fully connected conditional random field (Krähenbühl and Koltun 2011) for two labels."""

import numpy as np
import torch
from torch import Tensor

from fundus_viewer.methods import Array

LEVELS = 12
GRID_PX = 6
ITERATIONS = 4
FARTHEST = 14
"""In squared standard deviations. The kernels end here, since tinier weights make slow, denormal numbers."""

APPEARANCE = 1.0
APPEARANCE_PX = 8.0
SMOOTHNESS = 3.0
SMOOTHNESS_PX = 2.5
"""Each kernel's weight in logits, and its reach."""


@torch.inference_mode()
def dense_crf(logits: Array, image: Array) -> Array:
    """Logits after mean-field updates in which every pixel hears every other, by nearness and likeness.

    The appearance kernel is evaluated on a bilateral grid: each pixel is spread over a few grey levels,
    and each level is blurred on its way to a coarse grid and again on its way back.
    """
    unary = torch.from_numpy(np.ascontiguousarray(logits))
    grey = torch.from_numpy(np.ascontiguousarray(image))
    grey = (grey - grey.min()) / (grey.max() - grey.min() + 1e-6) * (LEVELS - 1)
    membership = torch.exp(-(grey - torch.arange(LEVELS)[:, None, None]).square().clamp(max=FARTHEST))
    down, across = (_gaussian(length, APPEARANCE_PX / 2**0.5)[::GRID_PX] for length in unary.shape)
    narrow = [_gaussian(length, SMOOTHNESS_PX) for length in unary.shape]

    def alike(values: Tensor) -> Tensor:
        grid = down @ (membership * values) @ across.T
        return (membership * (down.T @ grid @ across)).sum(0)

    total = alike(torch.ones_like(unary))
    belief = unary
    for _ in range(ITERATIONS):
        vote = torch.tanh(belief / 2)
        belief = unary + APPEARANCE * alike(vote) / total + SMOOTHNESS * (narrow[0] @ vote @ narrow[1].T)
    return belief.numpy()


def _gaussian(size: int, sigma: float) -> Tensor:
    """The matrix that blurs along one axis."""
    places = torch.arange(float(size))
    squared = ((places[:, None] - places) / sigma).square()
    weights = torch.exp(-0.5 * squared.clamp(max=FARTHEST)) * (squared < FARTHEST)
    return weights / weights.sum(1, keepdim=True)
