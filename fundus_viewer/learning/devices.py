"""Choose where a network trains. A card is tried before it is trusted, and the processor takes over if it fails."""

import os
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from fundus_viewer.errors import UserError
from fundus_viewer.learning.training import DEVICE_VARIABLE, Device

PROCESSOR = torch.device("cpu")
CARDS = {Device.CUDA: "NVIDIA graphics card", Device.MPS: "Apple graphics processor"}
"""In order of preference."""

TRIAL_TOLERANCE = 0.1
"""How far a card's gradient may lie from the processor's, as a share of its size. bfloat16 errs by about 0.01."""

_failures: dict[Device, str] = {}
"""For each card that has failed in this process, a sentence that says how."""


class OutOfMemory(UserError):
    def __init__(self) -> None:
        super().__init__("There is too little memory to train on even one image; close other programs and try again.")


def is_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has an exception of its own for it."""
    said = str(error).lower()
    return isinstance(error, torch.OutOfMemoryError) or "out of memory" in said or "can't allocate memory" in said


def is_present(card: Device) -> bool:
    return torch.cuda.is_available() if card is Device.CUDA else torch.mps.is_available()


def choose_device(wanted: Device = Device.AUTO) -> torch.device:
    """A card that is asked for by name must be there. One that is there and fails gives way to the processor."""
    if wanted is Device.AUTO:
        wanted = Device(os.environ.get(DEVICE_VARIABLE, Device.AUTO))
    if wanted in CARDS and not is_present(wanted):
        raise UserError(f"This computer's torch has no {wanted} device; train on the processor instead.")
    for card in CARDS:
        if wanted in (card, Device.AUTO) and is_present(card):
            _try_out(card)
            if card not in _failures:
                return torch.device(card.value)
    return PROCESSOR


def failures() -> str:
    """Why the processor has taken over from a card, in this process. It is empty if it has not."""
    return " ".join(_failures.values())


def with_processor_in_reserve[T](train: Callable[[], T], wanted: Device) -> T:
    """Call `train`, which chooses its device. If a card fails it, call it once more, and it will get the processor."""
    device = choose_device(wanted)
    try:
        return train()
    except (RuntimeError, OutOfMemory) as error:
        if device == PROCESSOR:
            raise
        too_small = isinstance(error, OutOfMemory) or is_out_of_memory(error)
        _distrust(Device(device.type), "has too little memory" if too_small else f"failed ({_cause(error)})")
    return train()


@cache
def _try_out(card: Device) -> None:
    """torch calls a card available even if it has no code for it."""
    expected = trial_gradient(PROCESSOR)
    try:
        found = trial_gradient(torch.device(card.value))
    except Exception as error:
        _distrust(card, f"failed a short test ({_cause(error)})")
        return
    if not (found - expected).norm() <= TRIAL_TOLERANCE * expected.norm():
        _distrust(card, "gave a wrong result in a short test")


def _distrust(card: Device, what_happened: str) -> None:
    _failures[card] = f"The {CARDS[card]} {what_happened}, so the processor has taken over."


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


@torch.inference_mode(False)
@torch.enable_grad()
def trial_gradient(device: torch.device) -> Tensor:
    """Of one small step, in the layout and the precision of a real one. It leaves torch's seed alone."""
    generator = torch.Generator().manual_seed(0)
    images, target = torch.randn(2, 4, 8, 16, 16, generator=generator).to(device)
    kernel = torch.randn(8, 8, 3, 3, generator=generator).to(device).requires_grad_()
    with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda" and has_bfloat16(device)):
        features = functional.conv2d(images.contiguous(memory_format=torch.channels_last), kernel, padding=1)
        features = functional.batch_norm(features, None, None, training=True)
    (gradient,) = torch.autograd.grad(functional.mse_loss(features.float().tanh(), target), kernel)
    return gradient.cpu()


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"the graphics card ({torch.cuda.get_device_name(device)})"
    return f"the {CARDS[Device.MPS]}" if device.type == "mps" else "the processor"
