"""The soft normalised cut (Xia and Kulis 2017) at a cost that is linear in the pixels.

The affinity of two pixels is exp(−ΔI²/σ_I²) · (1 + gain · exp(−d²/σ_X²) · [d ≤ radius]).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

BINS = 64


@dataclass(frozen=True)
class Affinity:
    sigma_intensity: float
    sigma_distance: float = 4.0
    radius: int = 0
    gain: float = 0.0


def soft_ncut(probabilities: Tensor, image: Tensor, affinity: Affinity, pooled: bool = False) -> Tensor:
    """K less the sum, over K classes, of the share of a class's affinity that stays within it.

    `probabilities` is (batch, K, rows, columns) and `image` (batch, 1, rows, columns) on [0, 1]. The
    batch's mean is returned or, with `pooled`, the cut of all its pixels as one graph.
    """
    with torch.autocast(image.device.type, enabled=False):
        within, total = _global_sums(probabilities, image, affinity, pooled)
        if affinity.gain:
            near_within, near_total = _local_sums(probabilities, image, affinity)
            gain = affinity.gain
            within = within + gain * (near_within.sum(0) if pooled else near_within)
            total = total + gain * (near_total.sum(0) if pooled else near_total)
        return probabilities.shape[1] - (within / (total + 1e-8)).sum(-1).mean()


def _global_sums(probabilities: Tensor, image: Tensor, affinity: Affinity, pooled: bool) -> tuple[Tensor, Tensor]:
    """Each pixel is shared between its two nearest intensity bins, and the bins are paired instead."""
    p = probabilities.flatten(2)
    place = (image.flatten(2) * (BINS - 1)).expand_as(p)
    lower = place.floor().clamp(0, BINS - 2)
    upper_share = place - lower
    mass = p.new_zeros(*p.shape[:2], BINS).scatter_add(2, lower.long(), p * (1 - upper_share))
    mass = mass.scatter_add(2, lower.long() + 1, p * upper_share)
    mass = mass.sum(0, keepdim=True) if pooled else mass
    levels = torch.linspace(0, 1, BINS, device=image.device)
    reach = mass @ torch.exp(-((levels[:, None] - levels) / affinity.sigma_intensity).square())
    return (reach * mass).sum(2), (reach * mass.sum(1, keepdim=True)).sum(2)


def _local_sums(p: Tensor, image: Tensor, affinity: Affinity) -> tuple[Tensor, Tensor]:
    """A sum over shifts. Each pair of pixels is met once, and counted both ways."""
    within = p.square().sum((2, 3))
    total = p.sum((2, 3))
    rows, columns = p.shape[2:]
    radius = affinity.radius
    for dy in range(radius + 1):
        for dx in range(-radius if dy else 1, radius + 1):
            if dx * dx + dy * dy > radius * radius:
                continue
            a = (..., slice(0, rows - dy), slice(max(-dx, 0), columns - max(dx, 0)))
            b = (..., slice(dy, rows), slice(max(dx, 0), columns - max(-dx, 0)))
            exponent = ((image[a] - image[b]) / affinity.sigma_intensity).square()
            weight = torch.exp(-exponent - (dx * dx + dy * dy) / affinity.sigma_distance**2)
            within = within + 2 * (weight * p[a] * p[b]).sum((2, 3))
            total = total + (weight * (p[a] + p[b])).sum((2, 3))
    return within, total


def dense_ncut(probabilities: Tensor, image: Tensor, affinity: Affinity) -> Tensor:
    """The definition, with a matrix of all pairs of pixels: the reference for tests and benchmarks."""
    p = probabilities.flatten(2)
    levels = image.flatten(1)
    weight = torch.exp(-((levels[:, :, None] - levels[:, None]) / affinity.sigma_intensity).square())
    if affinity.gain:
        places = torch.cartesian_prod(*(torch.arange(float(n)) for n in image.shape[2:]))
        squared = (places[:, :1] - places[:, 0]).square() + (places[:, 1:] - places[:, 1]).square()
        local = affinity.gain * torch.exp(-squared / affinity.sigma_distance**2) * (squared <= affinity.radius**2)
        weight = weight * (1 + local)
    reach = p @ weight
    return p.shape[1] - ((reach * p).sum(2) / reach.sum(2)).sum(1).mean()
