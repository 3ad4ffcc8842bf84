"""A fully connected conditional random field (Krähenbühl and Koltun 2011) for two labels."""

import numpy as np
import torch
from torch import Tensor

from fundus_viewer.arrays import Array

LEVELS = 12
ITERATIONS = 4
FARTHEST = 14
"""Caps the kernels' exponents: products of tinier weights are denormal numbers, which are slow."""

APPEARANCE, APPEARANCE_PX = 1.0, 8.0
SMOOTHNESS, SMOOTHNESS_PX = 3.0, 2.5


@torch.inference_mode()
def dense_crf(logits: Array, image: Array) -> Array:
    """Logits after mean-field updates in which every pixel hears every other, by nearness and likeness.

    The appearance kernel is evaluated on a bilateral grid: each pixel is spread over a few grey levels,
    and each level is blurred.
    """
    unary, grey = (torch.from_numpy(np.ascontiguousarray(logits)), torch.from_numpy(np.ascontiguousarray(image)))
    grey = (grey - grey.min()) / (grey.max() - grey.min() + 1e-6) * (LEVELS - 1)
    membership = torch.exp(-(grey - torch.arange(LEVELS)[:, None, None]).square().clamp(max=FARTHEST))
    wide, narrow = ([_gaussian(n, sigma) for n in unary.shape] for sigma in (APPEARANCE_PX, SMOOTHNESS_PX))

    def alike(values: Tensor) -> Tensor:
        return (membership * (wide[0] @ (membership * values) @ wide[1].T)).sum(0)

    total, belief = alike(torch.ones_like(unary)), unary
    for _ in range(ITERATIONS):
        vote = torch.tanh(belief / 2)
        belief = unary + APPEARANCE * alike(vote) / total + SMOOTHNESS * (narrow[0] @ vote @ narrow[1].T)
    return belief.numpy()


def _gaussian(size: int, sigma: float) -> Tensor:
    """The matrix that blurs along one axis."""
    places = torch.arange(float(size))
    weights = torch.exp(-0.5 * ((places[:, None] - places) / sigma).square().clamp(max=FARTHEST))
    return weights / weights.sum(1, keepdim=True)
