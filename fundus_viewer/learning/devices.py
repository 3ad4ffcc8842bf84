"""Choose where a network runs."""

import torch

from fundus_viewer.errors import UserError
from fundus_viewer.learning.training import Device


def choose_device(wanted: Device = Device.AUTO) -> torch.device:
    present = {Device.CUDA: torch.cuda.is_available(), Device.MPS: torch.mps.is_available(), Device.CPU: True}
    if wanted is Device.AUTO:
        wanted = next(device for device, found in present.items() if found)
    if not present[wanted]:
        raise UserError(f"This computer's torch has no {wanted} device; use --device cpu or see docs/training.md.")
    return torch.device(wanted.value)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"the graphics card ({torch.cuda.get_device_name(device)})"
    return "the Apple graphics processor" if device.type == "mps" else "the processor"
