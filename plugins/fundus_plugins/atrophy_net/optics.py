"""Show a simulated image as another camera might, on the device, so that no one texture comes to mean atrophy."""

import torch
from torch import Tensor
from torch.nn import functional

from fundus_plugins.atrophy_net.planes import CONTRAST_PLANES, IMAGE_PLANES
from fundus_viewer.learning.batches import uniform


def through_other_optics(images: Tensor) -> Tensor:
    """Each of a batch of image planes gets a focus, a grain, a tone curve, colours and a light of its own."""
    planes = images[:, :CONTRAST_PLANES]
    inside = images[:, IMAGE_PLANES - 1 : IMAGE_PLANES]
    planes = planes + _sometimes(planes, -1.2, 1) * (_softened(planes) - planes)
    grain = torch.randn_like(inside).lerp(3 * _softened(torch.randn_like(inside)), uniform(planes, 0, 1))
    grain *= _sometimes(planes, 0, 0.06)
    planes[:, :1] += grain
    planes[:, 1:2] += 2 * grain
    planes[:, :2] *= 1 + _sometimes(planes, -0.3, 0.3) * (1.5 * planes[:, :1]).tanh()
    planes[:, 2:3] *= uniform(planes, 0.5, 1.4)
    planes[:, 3:4] *= uniform(planes, 0.3, 1.5)
    planes *= uniform(planes, 0.65, 1.3)
    light = functional.interpolate(torch.randn_like(inside[..., :3, :3]), inside.shape[2:], mode="bicubic")
    planes[:, :1] += _sometimes(planes, 0, 0.2) * light
    return torch.cat([planes * inside, images[:, CONTRAST_PLANES:]], dim=1)


def _sometimes(batch: Tensor, low: float, high: float) -> Tensor:
    """0 for half of the samples."""
    return uniform(batch, low, high) * (uniform(batch, 0, 1) < 0.5)


def _softened(planes: Tensor) -> Tensor:
    return functional.avg_pool2d(planes, 3, 1, 1, count_include_pad=False)
