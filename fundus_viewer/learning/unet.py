"""The one U-net (Ronneberger et al. 2015) that every learning method builds on."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from fundus_viewer.arrays import Array
from fundus_viewer.learning.model import Model


class UNet(nn.Module):
    """Maps (batch, inputs, rows, columns) to logits of the same size.

    Rows and columns must be multiples of `multiple`. With `stride` 2 the first layer halves the image
    and the last restores it, which quarters the cost. With `separable`, all blocks but the first and
    the last use depthwise-separable convolutions.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        widths: Sequence[int],
        stride: int = 1,
        separable: bool = False,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.multiple = stride * 2 ** (len(widths) - 1)
        top = widths[0]
        stem = nn.Conv2d(inputs, top, 2 + stride, stride, 1, bias=False)
        self.first = nn.Sequential(*_activated(stem, top, dropout), *_layer(top, top, False, dropout))
        self.down = nn.ModuleList(_block(a, b, separable, dropout) for a, b in pairwise(widths))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in pairwise(widths))
        self.up = nn.ModuleList(
            _block(2 * width, width, separable and level > 0, dropout) for level, width in enumerate(widths[:-1])
        )
        self.last = nn.Sequential(nn.Conv2d(top, outputs * stride**2, 1), nn.PixelShuffle(stride))
        nn.init.constant_(self.last[0].get_parameter("bias"), -2.0)  # most of an image is background
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        levels = [self.first(images.contiguous(memory_format=torch.channels_last))]
        for block in self.down:
            levels.append(block(nn.functional.max_pool2d(levels[-1], 2)))
        features = levels.pop()
        for enlarge, block in zip(reversed(self.enlarge), reversed(self.up), strict=True):
            features = block(torch.cat([levels.pop(), enlarge(features)], dim=1))
        logits: Tensor = self.last(features)
        return logits.float().contiguous()

    @torch.inference_mode()
    def predict(self, images: Array) -> Array:
        """Logits for a batch, as numpy arrays on both sides."""
        logits: Tensor = self(torch.from_numpy(images).to(next(self.parameters()).device))
        return logits.cpu().numpy()


def _activated(convolution: nn.Module, width: int, dropout: float) -> list[nn.Module]:
    """Dropout commutes with the ReLU, and before it can work in place, which saves memory."""
    return [convolution, nn.BatchNorm2d(width), nn.Dropout(dropout, inplace=True), nn.ReLU(inplace=True)]


def _layer(inputs: int, width: int, separable: bool, dropout: float) -> list[nn.Module]:
    if not separable:
        return _activated(nn.Conv2d(inputs, width, 3, padding=1, bias=False), width, dropout)
    depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
    return [depthwise, *_activated(nn.Conv2d(inputs, width, 1, bias=False), width, dropout)]


def _block(inputs: int, width: int, separable: bool, dropout: float) -> nn.Module:
    return nn.Sequential(*_layer(inputs, width, separable, dropout), *_layer(width, width, separable, dropout))


def weights_of(network: nn.Module) -> dict[str, Array]:
    """A network's state for a model file. Kernels are kept at half precision."""
    return {
        name: (value.half() if value.ndim == 4 else value).contiguous().cpu().numpy().copy()
        for name, value in network.state_dict().items()
    }


def load_weights(network: nn.Module, model: Model, prefix: str = "") -> None:
    named = {name.removeprefix(prefix): w for name, w in model.weights.items() if name.startswith(prefix)}
    network.load_state_dict({name: torch.tensor(value) for name, value in named.items()})


def fuse_normalisation(network: nn.Module) -> None:
    """Set a network to predict, and fold each batch normalisation into the convolution before it."""
    for block in [module for module in network.eval().modules() if isinstance(module, nn.Sequential)]:
        for n, (convolution, norm) in enumerate(pairwise(list(block))):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[n] = fuse_conv_bn_eval(convolution, norm)
                block[n + 1] = nn.Identity()


@lru_cache(maxsize=4)
def ready_unet(model: Model, prefix: str = "") -> UNet:
    """The U-net of a model, set to predict. Its card's `settings["unet"]` holds the arguments.

    It is on the processor, so that no area depends on a card.
    """
    network = UNet(**model.card.settings["unet"])
    load_weights(network, model, prefix)
    fuse_normalisation(network)
    return network
