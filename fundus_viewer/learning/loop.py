"""The one training loop."""

import importlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fundus_viewer.errors import UserError
from fundus_viewer.learning.devices import OutOfMemory, choose_device, has_bfloat16, is_out_of_memory
from fundus_viewer.learning.training import Training

CHECKPOINT_STEPS = 500
WARM_UP = 0.03
DECAY = 0.7
"""The shares of the steps over which the learning rate rises at the start, and falls at the end."""


@dataclass(frozen=True)
class Update:
    """One loss, and the optimisers that follow it."""

    loss: Callable[[Tensor], Tensor]
    optimisers: Sequence[torch.optim.Optimizer]


def begin(training: Training) -> torch.device:
    """Seed torch and choose the device. Call it before building the network and its data."""
    _import_compiler_without_triton()
    torch.manual_seed(training.seed)
    return choose_device(training.device)


def _import_compiler_without_triton() -> None:
    """torch's optimisers import its compiler, and that imports Triton, though nothing is compiled.

    Triton's LLVM crashes a process in which OpenGL has loaded Mesa's, and it prints pages of warnings on exit.
    """
    if "triton" in sys.modules:
        return
    sys.modules["triton"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("torch._dynamo")
    finally:
        del sys.modules["triton"]


def fit(
    network: nn.Module,
    updates: Sequence[Update],
    draw: Callable[[int], Tensor],
    batch: int,
    steps: int,
    training: Training,
    anneal: bool = True,
    until: Callable[[], bool] = lambda: False,
    checkpoint: Callable[[], None] | None = None,
) -> None:
    """Make each update in turn on every batch that `draw(size)` gives.

    With `anneal` the learning rates warm up briefly and fall to zero. A CUDA device that has bfloat16
    trains in mixed precision, and so does such a processor if `training` asks for it. When a device runs out of
    memory the batch is halved. `checkpoint` is called every `CHECKPOINT_STEPS`.
    """
    device = next(network.parameters()).device
    mixed = has_bfloat16(device) and (device.type == "cuda" or training.mixed_on_processor)
    optimisers = [optimiser for update in updates for optimiser in update.optimisers]
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    step = 0
    while step < steps and not until():
        training.progress(step / steps, "Training")
        if anneal:
            for group, rate in groups:
                group["lr"] = rate * min((step + 1) / (WARM_UP * steps), 1, (1 - step / steps) / DECAY)
        try:
            loss = _step(network, updates, draw(batch), mixed)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            if batch == 1:
                raise OutOfMemory from None
            batch //= 2
            continue
        step += 1
        if training.on_loss and step % max(steps // 200, 1) == 0:
            training.on_loss(loss.item())
        if checkpoint and step % CHECKPOINT_STEPS == 0:
            checkpoint()
    if not all(value.isfinite().all() for value in network.parameters()):
        raise UserError("Training diverged and gave no usable model; check the labels, or try another seed.")
    network.eval()


def _step(network: nn.Module, updates: Sequence[Update], data: Tensor, mixed: bool) -> Tensor:
    total = data.new_zeros(())
    for update in updates:
        network.zero_grad()
        with torch.autocast(data.device.type, torch.bfloat16, enabled=mixed):
            loss = update.loss(data)
        loss.backward()
        with torch.autocast(data.device.type, torch.bfloat16, enabled=mixed):  # for Muon's matrix products
            for optimiser in update.optimisers:
                optimiser.step()
        total += loss.detach()
    return total
