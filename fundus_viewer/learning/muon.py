"""The Muon optimiser (Jordan et al. 2024) for convolution kernels.

torch's own takes matrices only and works in bfloat16, which most processors emulate slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made orthogonal, and scaled so that Adam's learning rates carry over."""

    def __init__(self, kernels: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 0.1)
                update = _orthogonal(kernel.grad.lerp(momentum, 0.9).flatten(1))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Five Newton–Schulz steps towards the nearest matrix whose singular values are all 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def muon_with_adam(network: nn.Module, lr: float, weight_decay: float = 0.03) -> list[torch.optim.Optimizer]:
    """Muon for the hidden kernels; Adam for the output layer, biases and normalisation."""
    named = dict(network.named_parameters())
    hidden = {name for name, value in named.items() if value.ndim == 4 and not name.startswith("last")}
    rest = [value for name, value in named.items() if name not in hidden]
    return [Muon([named[name] for name in sorted(hidden)], lr, weight_decay), torch.optim.Adam(rest, lr)]
